//! CIDEr-D: the cosine of tf-idf n-gram vectors, with clipped counts and a length penalty.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::ngrams::{Clip, Ngram, ORDERS, WordId, count_ngrams, index_of, ngrams};

/// The width of the Gaussian length penalty.
const SIGMA: f64 = 6.0;

/// In how many documents each n-gram occurs.
pub(super) struct DocumentFrequencies {
    /// For each order, ln df of the n-grams with df > 1. Most have df = 1, and are left out.
    log_counts: Vec<FxHashMap<Ngram, f64>>,
    log_documents: f64,
}

/// The n-grams of one order in one sentence.
struct Vector {
    weights: Vec<(Ngram, f64)>,
    norm: f64,
}

impl DocumentFrequencies {
    /// A document is all the references of one clip.
    pub(super) fn of_references(clips: &[Clip<Vec<WordId>>]) -> Self {
        Self::new(&Vec::from_iter(clips.iter().map(|clip| clip.references.as_slice())))
    }

    /// A document is one sentence.
    pub(super) fn of_sentences(sentences: &[Vec<WordId>]) -> Self {
        Self::new(&Vec::from_iter(sentences.chunks(1)))
    }

    fn new(documents: &[&[Vec<WordId>]]) -> Self {
        let of_order = |order| {
            // Each n-gram's document count, and the last document that had it.
            let mut counts = FxHashMap::<Ngram, (u32, usize)>::default();
            for (index, document) in documents.iter().enumerate() {
                for ngram in document.iter().flat_map(|sentence| ngrams(sentence, order)) {
                    let (count, last) = counts.entry(ngram).or_insert((1, index));
                    *count += u32::from(std::mem::replace(last, index) != index);
                }
            }
            let shared = counts.into_iter().filter(|(_, (count, _))| *count > 1);
            shared.map(|(ngram, (count, _))| (ngram, f64::from(count).ln())).collect()
        };
        let log_counts = (1..ORDERS + 1).into_par_iter().with_max_len(1).map(of_order).collect();
        Self { log_counts, log_documents: (documents.len().max(1) as f64).ln() }
    }

    /// weight = count × (ln N − ln max(1, df))
    fn vector(&self, sentence: &[WordId], order: usize) -> Vector {
        let weigh = |(ngram, count): (Ngram, usize)| {
            let log_count = self.log_counts[order - 1].get(&ngram).unwrap_or(&0.0);
            (ngram, count as f64 * (self.log_documents - log_count))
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
        let (mut total, mut alike) = (0.0, Vec::from_iter(&clip.references));
        for order in 1..=ORDERS {
            let hypothesis = self.vector(&clip.hypothesis, order);
            // A reference that shares no n-gram with the hypothesis shares no longer one.
            alike.retain(|reference| {
                ngrams(reference, order).any(|ngram| index_of(&hypothesis.weights, ngram).is_some())
            });
            for reference in &alike {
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
        let other = reference.weights[index_of(&reference.weights, ngram)?].1;
        Some(weight.min(other) * other)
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
    use crate::ngrams::tests::clip;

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
