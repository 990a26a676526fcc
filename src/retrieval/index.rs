//! A corpus as CIDEr-D vectors, from which sentences are retrieved for a clip.

use nn::kernels::softmax;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::ngrams::{Ngrams, Number, ORDERS};
use super::sums::{CorpusVectors, Sum};
use super::{Nearest, RetrievalSettings, Retrieved};
use crate::knowledge::Lexicon;

/// The most sentences that are retrieved by a clip's concepts.
pub(crate) const RETRIEVED_BY_CONCEPTS: usize = 4000;

/// A corpus's sentences as concepts and as tf-idf vectors.
pub(crate) struct SentenceIndex {
    pub(super) ngrams: Ngrams,
    settings: RetrievalSettings,
    inverse_frequencies: Vec<f32>,
    /// The idf of an n-gram that the corpus has once or never.
    rarest: f32,
    pub(crate) sentences: Vec<String>,
    pub(crate) concepts: Vec<Vec<u32>>,
    vectors: CorpusVectors,
}

/// A sentence's tf-idf weights by n-gram, scaled to length 1 within each n-gram order.
pub(super) struct Vector {
    pub(super) weights: Vec<(u32, f32)>,
    pub(super) words: usize,
}

impl SentenceIndex {
    /// `sentences` are lower-case words with spaces between.
    pub(crate) fn new(
        sentences: Vec<String>,
        lexicon: &Lexicon,
        settings: RetrievalSettings,
    ) -> Self {
        let concepts =
            |sentence: &String| lexicon.concepts(&sentence.split(' ').collect::<Vec<_>>());
        let concepts = sentences.par_iter().map(concepts).collect();
        Self { concepts, ..Self::without_concepts(sentences, settings) }
    }

    /// An index for which `retrieve` returns only the `nearest` sentences that it is given.
    pub(crate) fn without_concepts(sentences: Vec<String>, settings: RetrievalSettings) -> Self {
        let (ngrams, references) = (Ngrams::new(&sentences), settings.references);
        let inverse = |count: u32| {
            let rarity = (sentences.len() + 1) as f32 / count as f32;
            // −log(1 − (1 − p)ⁿ). The floor keeps a weight for a word that is everywhere.
            let missing = (1.0 - f64::from(rarity).recip()).powi(references as i32);
            if references == 1 { rarity.ln() } else { (-(-missing).ln_1p() as f32).max(0.01) }
        };
        let inverse_frequencies = ngrams.counts.iter().map(|counts| inverse(counts[0])).collect();
        let mut index = Self {
            ngrams,
            settings,
            inverse_frequencies,
            rarest: inverse(1),
            concepts: vec![],
            sentences,
            vectors: CorpusVectors::new(vec![], std::iter::empty()),
        };
        let vectors = index.sentences.par_iter().map(|sentence| index.reference(sentence));
        let counts = index.ngrams.counts.iter().map(|counts| counts[0]);
        index.vectors = CorpusVectors::new(vectors.collect(), counts);
        index
    }

    pub(crate) fn word(&self, word: &str) -> Number {
        self.ngrams.word(word)
    }

    pub(super) fn numbered(&self, sentence: &str) -> Vec<Number> {
        sentence.split(' ').map(|word| self.word(word)).collect()
    }

    /// How much the corpus avoids a whole sentence's n-grams: 0 if it has them all.
    pub(crate) fn oddness(&self, sentence: &str) -> f32 {
        self.ngrams.oddness(&self.ngrams.of(&self.numbered(sentence)), true)
    }

    fn reference(&self, sentence: &str) -> Vector {
        self.vector(&self.ngrams.of(&self.numbered(sentence)), false)
    }

    /// The [`members`](Self::members) as references.
    pub(crate) fn retrieve(&self, lifts: &[f32], nearest: &[(u32, f32)]) -> Retrieved<'_> {
        let members = self.members(lifts, nearest);
        Retrieved::new(self, self.vectors.sum(&members), members, self.settings.caution)
    }

    /// The numbers of the `count` distinct `members` with the largest weights, the largest first.
    pub(crate) fn heaviest(&self, mut members: Nearest, count: usize) -> Vec<u32> {
        members.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let mut seen = FxHashSet::default();
        let numbers = members.into_iter().map(|member| member.0);
        numbers.filter(|&own| seen.insert(&self.sentences[own as usize])).take(count).collect()
    }

    /// `lifts` are the concepts' log-likelihood ratios, log p(concept | clip) − log p(concept).
    /// Retrieves the best sentences by Σ lift / √(number of concepts), weighted by a softmax of
    /// that score, and joins them to the `nearest` ones. The weights add up to 1.
    pub(crate) fn members(&self, lifts: &[f32], nearest: &[(u32, f32)]) -> Nearest {
        let score = |concepts: &[u32]| {
            concepts.iter().map(|&concept| lifts[concept as usize]).sum::<f32>()
                / (concepts.len() as f32).sqrt()
        };
        let left = 1.0 - nearest.iter().map(|entry| entry.1).sum::<f32>();
        let scanned = if left > 1e-3 { &self.concepts[..] } else { &[] };
        let sentences = scanned.iter().zip(0..).filter(|(concepts, _)| !concepts.is_empty());
        let mut scored: Vec<(f32, u32)> =
            sentences.map(|(concepts, number)| (score(concepts), number)).collect();
        if scored.len() > RETRIEVED_BY_CONCEPTS {
            let best_first =
                |a: &(f32, u32), b: &(f32, u32)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
            scored.select_nth_unstable_by(RETRIEVED_BY_CONCEPTS, best_first);
            scored.truncate(RETRIEVED_BY_CONCEPTS);
            scored.sort_unstable_by_key(|entry| entry.1);
        }
        let mut weights: Vec<f32> =
            scored.iter().map(|entry| self.settings.sharpness * entry.0).collect();
        softmax(&mut weights);
        let by_concepts =
            scored.iter().zip(weights).map(|(entry, weight)| (entry.1, left * weight));
        by_concepts.chain(nearest.iter().copied()).collect()
    }

    /// Moves a `share` of the weight to the sentences that name one of the `labels`, if any does.
    pub(crate) fn favour(&self, nearest: &mut [(u32, f32)], labels: &[u32], share: f32) {
        if labels.is_empty() {
            return;
        }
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

    /// Takes any sentences as references, with equal weights.
    pub(crate) fn references_of(&self, sentences: &[String]) -> Retrieved<'_> {
        let vectors = Vec::from_iter(sentences.iter().map(|sentence| self.reference(sentence)));
        self.sum(vectors.iter().map(|vector| (vector, (vectors.len() as f32).recip())))
    }

    /// Each sentence's MBR utility, with the other sentences as its references.
    pub(crate) fn consensus(&self, sentences: &[String]) -> Vec<f32> {
        let vectors = Vec::from_iter(sentences.iter().map(|sentence| self.reference(sentence)));
        let utility = |index: usize| {
            let weight = ((vectors.len() - 1) as f32).recip();
            let others = vectors[..index].iter().chain(&vectors[index + 1..]);
            self.sum(others.map(|vector| (vector, weight))).utility(&sentences[index])
        };
        (0..sentences.len()).map(utility).collect()
    }

    fn sum<'v>(&self, sentences: impl Iterator<Item = (&'v Vector, f32)>) -> Retrieved<'_> {
        Retrieved::new(self, Sum::of(sentences), vec![], 0.0)
    }

    /// A `clipped` vector gains nothing by repeating an n-gram, as in CIDEr-D.
    pub(super) fn vector(&self, orders: &[Vec<Number>; ORDERS], clipped: bool) -> Vector {
        let mut weights = Vec::with_capacity(ORDERS * orders[0].len());
        let mut known: Vec<u32> = Vec::with_capacity(orders[0].len());
        for ngrams in orders {
            known.clear();
            known.extend(ngrams.iter().flatten());
            known.sort_unstable();
            let start = weights.len();
            let mut squares = (ngrams.len() - known.len()) as f32 * self.rarest.powi(2);
            for run in known.chunk_by(|a, b| a == b) {
                let once = self.inverse_frequencies[run[0] as usize];
                squares += (once * run.len() as f32).powi(2);
                weights.push((run[0], if clipped { once } else { once * run.len() as f32 }));
            }
            let length = squares.sqrt().max(1e-9);
            weights[start..].iter_mut().for_each(|entry| entry.1 /= length);
        }
        Vector { weights, words: orders[0].len() }
    }
}
