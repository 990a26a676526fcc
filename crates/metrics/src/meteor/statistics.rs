//! METEOR's formula, and the sums that it is applied to.

use super::align::Alignment;
use super::parameters::Parameters;
use crate::ngrams::WordId;

/// Of one hypothesis and one reference, or the sum over many such pairs.
#[derive(Clone, Copy, Default)]
pub(super) struct Statistics {
    hypothesis: Coverage,
    reference: Coverage,
    chunks: usize,
}

#[derive(Clone, Copy, Default)]
struct Coverage {
    weight: f64,
    matched_weight: f64,
    matched_words: usize,
}

impl Coverage {
    fn plus(self, other: Self) -> Self {
        Self {
            weight: self.weight + other.weight,
            matched_weight: self.matched_weight + other.matched_weight,
            matched_words: self.matched_words + other.matched_words,
        }
    }
}

impl Statistics {
    pub(super) fn new(
        hypothesis: &[WordId],
        reference: &[WordId],
        alignment: &Alignment,
        is_function_word: &[bool],
        parameters: &Parameters,
    ) -> Self {
        let delta = parameters.delta;
        let weigh = |words: &[WordId]| -> f64 {
            let weight = |&id| if is_function_word[id as usize] { 1.0 - delta } else { delta };
            words.iter().map(weight).sum()
        };
        let mut sides = [hypothesis, reference]
            .map(|words| Coverage { weight: weigh(words), ..Coverage::default() });
        for found in &alignment.matches {
            let spans =
                [&hypothesis[found.hypothesis.clone()], &reference[found.reference.clone()]];
            for (side, words) in sides.iter_mut().zip(spans) {
                side.matched_weight += parameters.weight(found.matcher) * weigh(words);
                side.matched_words += words.len();
            }
        }
        // Sentences that match wholly in one chunk are not fragmented at all.
        let is_whole = sides.map(|side| side.matched_words) == [hypothesis.len(), reference.len()];
        let chunks = if is_whole && alignment.chunks == 1 { 0 } else { alignment.chunks };
        Self { hypothesis: sides[0], reference: sides[1], chunks }
    }

    pub(super) fn plus(self, other: &Self) -> Self {
        Self {
            hypothesis: self.hypothesis.plus(other.hypothesis),
            reference: self.reference.plus(other.reference),
            chunks: self.chunks + other.chunks,
        }
    }

    /// PR / (αP + (1 − α)R) × (1 − γ (chunks / mean matched words)^β)
    pub(super) fn score(&self, &Parameters { alpha, beta, gamma, .. }: &Parameters) -> f64 {
        let matched_words = self.hypothesis.matched_words + self.reference.matched_words;
        if matched_words == 0 {
            return 0.0;
        }
        let precision = self.hypothesis.matched_weight / self.hypothesis.weight;
        let recall = self.reference.matched_weight / self.reference.weight;
        let fragmentation = self.chunks as f64 / (matched_words as f64 / 2.0);
        precision * recall / (alpha * precision + (1.0 - alpha) * recall)
            * (1.0 - gamma * fragmentation.powf(beta))
    }
}
