//! The MBR utility of a sentence: its weighted mean CIDEr-D against a clip's retrieved sentences.

use rustc_hash::FxHashMap;

use super::ngrams::{Number, ORDERS};
use super::{Proofreader, SentenceIndex};

/// The width of CIDEr-D's length penalty.
const SIGMA: f32 = 6.0;
/// A pool's typical sentences are sought among so many of its heaviest.
const HEAVIEST: usize = 300;

/// Sentences summed into one vector, so that agreement with all of them is one dot product.
pub(crate) struct Retrieved<'a> {
    pub(super) index: &'a SentenceIndex,
    pub(super) total: FxHashMap<u32, f32>,
    /// The weight of the sentences of each length.
    pub(super) lengths: Vec<f32>,
    pub(super) caution: f32,
    /// Its corpus sentences by number, with weights. One may come twice.
    pub(super) members: Vec<(u32, f32)>,
}

impl<'a> Retrieved<'a> {
    /// At most `count` of its fit sentences that agree best with the others, and how well.
    pub(crate) fn typical(
        &self,
        count: usize,
        is_fit: impl Fn(&str) -> bool,
    ) -> Vec<(&'a str, f32)> {
        self.most_agreed(count, |weight, _| weight, is_fit)
    }

    /// The same, where a sentence that the corpus repeats is borne out by its other copies.
    pub(crate) fn central(
        &self,
        count: usize,
        is_fit: impl Fn(&str) -> bool,
    ) -> Vec<(&'a str, f32)> {
        self.most_agreed(count, |weight, copies| weight / copies, is_fit)
    }

    /// `own_share` gives the part of a sentence's weight that does not count for it.
    fn most_agreed(
        &self,
        count: usize,
        own_share: impl Fn(f32, f32) -> f32,
        is_fit: impl Fn(&str) -> bool,
    ) -> Vec<(&'a str, f32)> {
        if count == 0 {
            return vec![];
        }
        let mut weights: FxHashMap<&str, (f32, f32)> = FxHashMap::default();
        for &(number, weight) in &self.members {
            let entry = weights.entry(&self.index.sentences[number as usize]).or_default();
            *entry = (entry.0 + weight, entry.1 + 1.0);
        }
        let keep_best = |sentences: &mut Vec<(&str, f32)>| {
            sentences.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(b.0)));
            sentences.truncate(HEAVIEST);
        };
        let mut sentences = Vec::from_iter(weights.iter().map(|(&text, entry)| (text, entry.0)));
        keep_best(&mut sentences);
        for (sentence, figure) in &mut sentences {
            // Each agrees with itself by about 10.
            *figure =
                (self.utility(sentence) - 10.0 * own_share(*figure, weights[sentence].1)).max(0.0);
        }
        keep_best(&mut sentences);
        sentences.into_iter().filter(|entry| is_fit(entry.0)).take(count).collect()
    }

    /// From 0 to 10, as CIDEr-D. The length penalty is averaged apart from the likeness.
    /// A pool of the corpus lowers it for what the corpus would not say.
    pub(crate) fn utility(&self, sentence: &str) -> f32 {
        self.utility_of(&self.index.numbered(sentence), true)
    }

    /// The same for a sentence or its beginning, by its words' [numbers](SentenceIndex::word).
    pub(crate) fn utility_of(&self, words: &[Number], is_whole: bool) -> f32 {
        let ngrams = self.index.ngrams.of(words);
        let vector = self.index.vector(&ngrams, true);
        let likeness: f32 = vector
            .weights
            .iter()
            .filter_map(|(ngram, weight)| Some(weight * self.total.get(ngram)?))
            .sum();
        let penalty = |(length, weight): (usize, &f32)| {
            weight * (-(length.abs_diff(vector.words) as f32 / SIGMA).powi(2) / 2.0).exp()
        };
        let trust = (-self.caution * self.index.ngrams.oddness(&ngrams, is_whole)).exp();
        10.0 / ORDERS as f32
            * trust
            * likeness
            * self.lengths.iter().enumerate().map(penalty).sum::<f32>()
    }

    /// The factor by which so many grammatical `slips` lower a sentence's utility.
    pub(crate) fn penalty(&self, slips: f32) -> f32 {
        (-self.caution * slips).exp()
    }

    /// A whole sentence's utility, lowered for its slips.
    pub(crate) fn proofread_utility(&self, sentence: &str, proofreader: Proofreader) -> f32 {
        self.utility(sentence)
            * self.penalty(proofreader.slips(&Vec::from_iter(sentence.split(' '))))
    }
}
