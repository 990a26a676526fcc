//! The MBR utility of a sentence: its weighted mean CIDEr-D against a clip's retrieved sentences.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::ngrams::{Number, ORDERS};
use super::sums::Sum;
use super::{Nearest, Proofreader, SentenceIndex};

/// The width of CIDEr-D's length penalty.
const SIGMA: f32 = 6.0;
/// That penalty, for each difference in words. Beyond these it is under 1e-24.
static LENGTH_PENALTIES: LazyLock<[f32; 64]> =
    LazyLock::new(|| std::array::from_fn(|words| (-(words as f32 / SIGMA).powi(2) / 2.0).exp()));
/// Only this many retrieved sentences, those with the largest weights, can be chosen as typical.
const HEAVIEST: usize = 300;

/// Sentences with their scores, the best first.
type Ranking<'a> = Vec<(&'a str, f32)>;

/// Weighted references summed into one vector, so that a mean over them is one dot product.
pub(crate) struct Retrieved<'a> {
    index: &'a SentenceIndex,
    total: Sum<'a>,
    caution: f32,
    /// The corpus sentences by number, with weights. A sentence may be listed twice.
    members: Nearest,
}

impl<'a> Retrieved<'a> {
    pub(super) fn new(
        index: &'a SentenceIndex,
        total: Sum<'a>,
        members: Nearest,
        caution: f32,
    ) -> Self {
        Self { index, total, caution, members }
    }

    /// See [`SentenceIndex::heaviest`].
    pub(crate) fn heaviest(&self, count: usize) -> Vec<u32> {
        self.index.heaviest(self.members.clone(), count)
    }

    /// At most `count` valid sentences with the highest utility against the rest, and that utility.
    pub(crate) fn typical(&self, count: usize, is_valid: impl Fn(&str) -> bool) -> Ranking<'a> {
        self.ranking(count, |weight, _| weight, is_valid)
    }

    /// As `typical`, but a sentence's other copies in the corpus count among its references.
    pub(crate) fn typical_with_copies(
        &self,
        count: usize,
        is_valid: impl Fn(&str) -> bool,
    ) -> Ranking<'a> {
        self.ranking(count, |weight, copies| weight / copies, is_valid)
    }

    /// From a sentence's total weight and its number of copies, `own_share` gives the weight that
    /// is left out of its references.
    fn ranking(
        &self,
        count: usize,
        own_share: impl Fn(f32, f32) -> f32,
        is_valid: impl Fn(&str) -> bool,
    ) -> Ranking<'a> {
        if count == 0 {
            return vec![];
        }
        let mut weights: FxHashMap<&str, (f32, f32)> = FxHashMap::default();
        weights.reserve(self.members.len());
        for &(number, weight) in &self.members {
            let entry = weights.entry(&self.index.sentences[number as usize]).or_default();
            *entry = (entry.0 + weight, entry.1 + 1.0);
        }
        let keep_best = |sentences: &mut Vec<(&str, f32)>| {
            let best_first =
                |a: &(&str, f32), b: &(&str, f32)| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(b.0));
            if sentences.len() > HEAVIEST {
                sentences.select_nth_unstable_by(HEAVIEST, best_first);
                sentences.truncate(HEAVIEST);
            }
            sentences.sort_unstable_by(best_first);
        };
        let mut sentences = Vec::from_iter(weights.iter().map(|(&text, entry)| (text, entry.0)));
        keep_best(&mut sentences);
        for (sentence, score) in &mut sentences {
            // A sentence's CIDEr-D against itself is about 10.
            let against_itself = 10.0 * own_share(*score, weights[sentence].1);
            *score = (self.utility(sentence) - against_itself).max(0.0);
        }
        keep_best(&mut sentences);
        sentences.into_iter().filter(|entry| is_valid(entry.0)).take(count).collect()
    }

    /// From 0 to 10, as CIDEr-D, but with the length penalty and the cosine averaged separately.
    /// Against corpus sentences, it is also multiplied by exp(−caution × the sentence's oddness).
    pub(crate) fn utility(&self, sentence: &str) -> f32 {
        self.utility_of(&self.index.numbered(sentence), true)
    }

    /// The utility of a sentence or a prefix, from its words' [numbers](SentenceIndex::word).
    pub(crate) fn utility_of(&self, words: &[Number], is_whole: bool) -> f32 {
        let ngrams = self.index.ngrams.of(words);
        let vector = self.index.vector(&ngrams, true);
        let cosines: f32 = vector.weights.iter().map(|own| own.1 * self.total.get(own.0)).sum();
        let penalties = &*LENGTH_PENALTIES;
        let penalty = |(length, weight): (usize, &f32)| {
            Some(weight * penalties.get(length.abs_diff(vector.words))?)
        };
        let length_penalty: f32 = self.total.lengths.iter().enumerate().filter_map(penalty).sum();
        let fluency = self.penalty(self.index.ngrams.oddness(&ngrams, is_whole));
        10.0 / ORDERS as f32 * fluency * cosines * length_penalty
    }

    /// The factor by which oddness, or the cost of grammar errors, lowers a sentence's utility.
    pub(crate) fn penalty(&self, cost: f32) -> f32 {
        (-self.caution * cost).exp()
    }

    /// A whole sentence's utility, lowered for its grammar errors.
    pub(crate) fn proofread_utility(&self, sentence: &str, proofreader: Proofreader) -> f32 {
        let cost = proofreader.error_cost(&Vec::from_iter(sentence.split(' ')));
        self.utility(sentence) * self.penalty(cost)
    }
}
