//! CIDEr-D: the likeness of tf-idf n-gram vectors, with clipped counts and a length penalty.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::ngrams::{Clip, ORDERS, WordId, count_ngrams, look_up};

/// The width of the Gaussian length penalty.
const SIGMA: f64 = 6.0;

/// In how many documents each n-gram occurs.
pub(super) struct DocumentFrequencies<'a> {
    counts: FxHashMap<&'a [WordId], usize>,
    log_documents: f64,
}

/// The n-grams of one order in one sentence.
struct Vector<'a> {
    weights: Vec<(&'a [WordId], f64)>,
    norm: f64,
}

impl<'a> DocumentFrequencies<'a> {
    /// A document is all the references of one clip.
    pub(super) fn of_references(clips: &'a [Clip<Vec<WordId>>]) -> Self {
        Self::new(clips.iter().map(|clip| clip.references.as_slice()))
    }

    /// A document is one sentence.
    pub(super) fn of_sentences(sentences: &'a [Vec<WordId>]) -> Self {
        Self::new(sentences.chunks(1))
    }

    fn new(documents: impl ExactSizeIterator<Item = &'a [Vec<WordId>]>) -> Self {
        let log_documents = (documents.len().max(1) as f64).ln();
        let mut counts = FxHashMap::default();
        for document in documents {
            let distinct: FxHashSet<&[WordId]> = document
                .iter()
                .flat_map(|sentence| (1..=ORDERS).flat_map(|order| sentence.windows(order)))
                .collect();
            for ngram in distinct {
                *counts.entry(ngram).or_default() += 1;
            }
        }
        Self { counts, log_documents }
    }

    /// weight = count × (ln N − ln max(1, df))
    fn vector<'s>(&self, sentence: &'s [WordId], order: usize) -> Vector<'s> {
        let weigh = |(ngram, count): (&'s [WordId], usize)| {
            let frequency = self.counts.get(ngram).copied().unwrap_or(1) as f64;
            (ngram, count as f64 * (self.log_documents - frequency.ln()))
        };
        let weights: Vec<_> = count_ngrams(sentence, order).into_iter().map(weigh).collect();
        let norm = weights.iter().map(|(_, weight)| weight * weight).sum::<f64>().sqrt();
        Vector { weights, norm }
    }

    /// Each clip's score: 10 × the mean over orders and references.
    pub(super) fn cider(&self, clips: &[Clip<Vec<WordId>>]) -> Vec<f64> {
        clips.par_iter().map(|clip| self.cider_of_clip(clip)).collect()
    }

    fn cider_of_clip(&self, clip: &Clip<Vec<WordId>>) -> f64 {
        let mut total = 0.0;
        for order in 1..=ORDERS {
            let hypothesis = self.vector(&clip.hypothesis, order);
            for reference in &clip.references {
                total += similarity(&hypothesis, &self.vector(reference, order))
                    * length_penalty(&clip.hypothesis, reference);
            }
        }
        10.0 * total / (ORDERS * clip.references.len().max(1)) as f64
    }
}

/// Σ min(w_hyp, w_ref) · w_ref over both norms.
fn similarity(hypothesis: &Vector, reference: &Vector) -> f64 {
    if hypothesis.norm == 0.0 || reference.norm == 0.0 {
        return 0.0;
    }
    let products = hypothesis.weights.iter().filter_map(|&(ngram, weight)| {
        look_up(&reference.weights, ngram).map(|other| weight.min(other) * other)
    });
    products.sum::<f64>() / (hypothesis.norm * reference.norm)
}

/// coco-caption measures length in bigrams.
fn length_penalty(hypothesis: &[WordId], reference: &[WordId]) -> f64 {
    let difference = hypothesis.windows(2).len().abs_diff(reference.windows(2).len()) as f64;
    (-difference * difference / (2.0 * SIGMA * SIGMA)).exp()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::ngrams::tests::clip;

    #[test]
    fn a_copy_scores_ten_and_a_part_its_cosine() {
        let clips = [clip("abcd", &["abcd"]), clip("x", &["xy"])];
        let scores = DocumentFrequencies::of_references(&clips).cider(&clips);
        assert!((scores[0] - 10.0).abs() < 1e-12);
        // One order of four has a cosine of 1/√2, and the lengths differ by one.
        assert!((scores[1] - 2.5 * 0.5_f64.sqrt() * (-1.0_f64 / 72.0).exp()).abs() < 1e-12);
    }

    #[test]
    fn an_ngram_in_every_document_weighs_nothing() {
        let clips = [clip("a", &["ab"]), clip("a", &["ac"])];
        assert_eq!(DocumentFrequencies::of_references(&clips).cider(&clips), [0.0, 0.0]);
    }
}
