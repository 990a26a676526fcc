//! A clip's pool is the corpus sentences that suit it best, with weights. They stand in for the
//! references that it lacks: a sentence is worth its weighted mean CIDEr-D against them.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::TreeSettings;
use super::ngrams::{Ngrams, Number, ORDERS};
use crate::kg::Lexicon;
use crate::nn::kernels::softmax;

/// The width of CIDEr-D's length penalty.
const SIGMA: f32 = 6.0;
/// A pool's typical sentences are sought among so many of its heaviest.
const HEAVIEST: usize = 300;

/// A corpus's sentences as concepts and as tf-idf vectors.
pub(crate) struct SentenceIndex {
    ngrams: Ngrams,
    inverse_frequencies: Vec<f32>,
    /// That of an n-gram seen once or never.
    rarest: f32,
    pub(crate) sentences: Vec<String>,
    pub(crate) concepts: Vec<Vec<u32>>,
    vectors: Vec<Vector>,
}

/// Scaled to length 1 in each order.
struct Vector {
    weights: Vec<(u32, f32)>,
    words: usize,
}

/// Sentences summed into one vector, so that agreement with all of them is one dot product.
pub(crate) struct Pool<'a> {
    index: &'a SentenceIndex,
    total: FxHashMap<u32, f32>,
    /// The weight of the sentences of each length.
    lengths: Vec<f32>,
    caution: f32,
    /// Its corpus sentences by number, with weights. One may come twice.
    members: Vec<(u32, f32)>,
}

impl SentenceIndex {
    /// `sentences` are lower-case words with spaces between.
    /// CIDEr counts an n-gram by the clips that have it; a clip is taken to have so many `references`.
    pub(crate) fn new(sentences: Vec<String>, lexicon: &Lexicon, references: u32) -> Self {
        let concepts =
            |sentence: &String| lexicon.concepts(&sentence.split(' ').collect::<Vec<_>>());
        let concepts = sentences.par_iter().map(concepts).collect();
        Self { concepts, ..Self::without_concepts(sentences, references) }
    }

    /// Its pools are of the nearest sentences alone.
    pub(crate) fn without_concepts(sentences: Vec<String>, references: u32) -> Self {
        let ngrams = Ngrams::new(&sentences);
        let inverse = |count: u32| {
            let rarity = (sentences.len() + 1) as f32 / count as f32;
            // −log(1 − (1 − p)ⁿ). The floor keeps a weight for a word that is everywhere.
            let missing = (1.0 - f64::from(rarity).recip()).powi(references as i32);
            if references == 1 { rarity.ln() } else { (-(-missing).ln_1p() as f32).max(0.01) }
        };
        let inverse_frequencies = ngrams.counts.iter().map(|counts| inverse(counts[0])).collect();
        let mut index = Self {
            ngrams,
            inverse_frequencies,
            rarest: inverse(1),
            concepts: vec![],
            sentences,
            vectors: vec![],
        };
        index.vectors =
            index.sentences.par_iter().map(|sentence| index.reference(sentence)).collect();
        index
    }

    pub(crate) fn word(&self, word: &str) -> Number {
        self.ngrams.word(word)
    }

    fn numbered(&self, sentence: &str) -> Vec<Number> {
        sentence.split(' ').map(|word| self.word(word)).collect()
    }

    fn reference(&self, sentence: &str) -> Vector {
        self.vector(&self.ngrams.of(&self.numbered(sentence)), false)
    }

    /// The best sentences by Σ lift / √(number of concepts), weighted by a softmax of that.
    /// They share what weight the `nearest` sentences leave.
    pub(crate) fn pool(
        &self,
        lifts: &[f32],
        nearest: &[(u32, f32)],
        settings: &TreeSettings,
    ) -> Pool<'_> {
        let score = |concepts: &[u32]| {
            concepts.iter().map(|&concept| lifts[concept as usize]).sum::<f32>()
                / (concepts.len() as f32).sqrt()
        };
        let left = 1.0 - nearest.iter().map(|entry| entry.1).sum::<f32>();
        let scanned = if left > 1e-3 { &self.concepts[..] } else { &[] };
        let sentences = scanned.iter().zip(0..).filter(|(concepts, _)| !concepts.is_empty());
        let mut scored: Vec<(f32, u32)> =
            sentences.map(|(concepts, number)| (score(concepts), number)).collect();
        if scored.len() > settings.pool {
            scored.select_nth_unstable_by(settings.pool, |a, b| {
                b.0.total_cmp(&a.0).then(a.1.cmp(&b.1))
            });
            scored.truncate(settings.pool);
            scored.sort_unstable_by_key(|entry| entry.1);
        }
        let mut weights: Vec<f32> =
            scored.iter().map(|entry| settings.pool_sharpness * entry.0).collect();
        softmax(&mut weights);
        let by_concepts =
            scored.iter().zip(weights).map(|(entry, weight)| (entry.1, left * weight));
        let members: Vec<(u32, f32)> = by_concepts.chain(nearest.iter().copied()).collect();
        let pool = self
            .sum(members.iter().map(|&(number, weight)| (&self.vectors[number as usize], weight)));
        Pool { members, caution: settings.caution, ..pool }
    }

    /// Moves a `share` of the weight to the sentences that name one of the `labels`, if any does.
    pub(crate) fn favour(&self, nearest: &mut [(u32, f32)], labels: &[u32], share: f32) {
        let names = |number: u32| {
            self.concepts[number as usize].iter().any(|concept| labels.contains(concept))
        };
        let naming: f32 = nearest.iter().filter(|entry| names(entry.0)).map(|entry| entry.1).sum();
        if naming > 0.0 {
            let moved = share * nearest.iter().map(|entry| entry.1).sum::<f32>();
            for (number, weight) in nearest {
                *weight = (1.0 - share) * *weight
                    + if names(*number) { moved * (*weight / naming) } else { 0.0 };
            }
        }
    }

    /// Any sentences, with equal weights.
    pub(crate) fn pool_of(&self, sentences: &[String]) -> Pool<'_> {
        let vectors: Vec<Vector> =
            sentences.iter().map(|sentence| self.reference(sentence)).collect();
        self.sum(vectors.iter().map(|vector| (vector, (vectors.len() as f32).recip())))
    }

    /// Each sentence's agreement with the others.
    pub(crate) fn consensus(&self, sentences: &[String]) -> Vec<f32> {
        let vectors: Vec<Vector> =
            sentences.iter().map(|sentence| self.reference(sentence)).collect();
        let others = |own: usize| {
            vectors[..own]
                .iter()
                .chain(&vectors[own + 1..])
                .map(|vector| (vector, ((vectors.len() - 1) as f32).recip()))
        };
        sentences
            .iter()
            .enumerate()
            .map(|(own, sentence)| self.sum(others(own)).agreement(sentence))
            .collect()
    }

    fn sum<'v>(&self, sentences: impl Iterator<Item = (&'v Vector, f32)>) -> Pool<'_> {
        let mut pool = Pool {
            index: self,
            total: FxHashMap::default(),
            lengths: vec![],
            members: vec![],
            caution: 0.0,
        };
        pool.total.reserve(12 * sentences.size_hint().0);
        for (vector, weight) in sentences {
            vector.weights.iter().for_each(|&(ngram, value)| {
                *pool.total.entry(ngram).or_default() += weight * value
            });
            pool.lengths.resize(pool.lengths.len().max(vector.words + 1), 0.0);
            pool.lengths[vector.words] += weight;
        }
        pool
    }

    /// A `clipped` vector gains nothing by repeating an n-gram, as in CIDEr-D.
    fn vector(&self, orders: &[Vec<Number>; ORDERS], clipped: bool) -> Vector {
        let mut weights = Vec::with_capacity(ORDERS * orders[0].len());
        for ngrams in orders {
            let mut known: Vec<u32> = ngrams.iter().flatten().copied().collect();
            known.sort_unstable();
            let (start, mut squares) =
                (weights.len(), (ngrams.len() - known.len()) as f32 * self.rarest.powi(2));
            for run in known.chunk_by(|a, b| a == b) {
                let once = self.inverse_frequencies[run[0] as usize];
                squares += (once * run.len() as f32).powi(2);
                weights.push((run[0], if clipped { once } else { once * run.len() as f32 }));
            }
            weights[start..].iter_mut().for_each(|entry| entry.1 /= squares.sqrt().max(1e-9));
        }
        Vector { weights, words: orders[0].len() }
    }
}

impl<'a> Pool<'a> {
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
            *figure = (self.agreement(sentence) - 10.0 * own_share(*figure, weights[sentence].1))
                .max(0.0);
        }
        keep_best(&mut sentences);
        sentences.into_iter().filter(|entry| is_fit(entry.0)).take(count).collect()
    }

    /// From 0 to 10, as CIDEr-D. The length penalty is averaged apart from the likeness.
    /// A pool of the corpus lowers it for what the corpus would not say.
    pub(crate) fn agreement(&self, sentence: &str) -> f32 {
        self.agreement_of(&self.index.numbered(sentence), true)
    }

    /// The same for a sentence or its beginning, by its words' [numbers](SentenceIndex::word).
    pub(crate) fn agreement_of(&self, words: &[Number], is_whole: bool) -> f32 {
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
}
