//! Corpus-level BLEU-1 to BLEU-4.

use rayon::prelude::*;

use super::ngrams::{Clip, ORDERS, WordId, count_ngrams, index_of, ngrams};

/// BLEU-n = brevity penalty × the geometric mean of the clipped precisions of orders 1 to n.
pub(super) fn bleu(clips: &[Clip<Vec<WordId>>]) -> [f64; ORDERS] {
    let length = clips.iter().map(|clip| clip.hypothesis.len()).sum();
    let reference_length = clips.iter().map(closest_reference_length).sum();
    let brevity_penalty = (1.0 - 1.0 / smoothed_ratio(length, reference_length)).exp().min(1.0);
    let matches: Vec<_> = clips.par_iter().map(clipped_matches).collect();
    let mut product = 1.0;
    std::array::from_fn(|index| {
        let order = index + 1;
        let matched = matches.iter().map(|of_clip| of_clip[index]).sum();
        let total = clips.iter().map(|clip| clip.hypothesis.windows(order).len()).sum();
        product *= smoothed_ratio(matched, total);
        brevity_penalty * product.powf(1.0 / order as f64)
    })
}

/// With coco-caption's guards against zero.
fn smoothed_ratio(numerator: usize, denominator: usize) -> f64 {
    (numerator as f64 + 1e-15) / (denominator as f64 + 1e-9)
}

/// Ties go to the shorter.
fn closest_reference_length(clip: &Clip<Vec<WordId>>) -> usize {
    let lengths = clip.references.iter().map(Vec::len);
    lengths.min_by_key(|&length| (length.abs_diff(clip.hypothesis.len()), length)).unwrap_or(0)
}

/// For each order. An n-gram counts at most as often as it occurs in one reference.
fn clipped_matches(clip: &Clip<Vec<WordId>>) -> [usize; ORDERS] {
    let mut alike = Vec::from_iter(&clip.references);
    std::array::from_fn(|index| {
        let order = index + 1;
        let candidates = count_ngrams(&clip.hypothesis, order);
        let (mut allowed, mut found) = (vec![0; candidates.len()], vec![0; candidates.len()]);
        // A reference that shares no n-gram with the caption shares no longer one.
        alike.retain(|reference| {
            found.fill(0);
            for at in ngrams(reference, order).filter_map(|ngram| index_of(&candidates, ngram)) {
                found[at] += 1;
                allowed[at] = found[at].max(allowed[at]);
            }
            found.iter().any(|&count| count > 0)
        });
        candidates.iter().zip(allowed).map(|(candidate, allowed)| candidate.1.min(allowed)).sum()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ngrams::tests::clip;

    #[test]
    fn counts_are_clipped_by_the_best_single_reference() {
        // Two of four words and one of three bigrams match.
        let scores = bleu(&[clip("aaaa", &["aabc", "abcd"])]);
        assert!((scores[0] - 0.5).abs() < 1e-8);
        assert!((scores[1] - (0.5_f64 / 3.0).sqrt()).abs() < 1e-8);
    }

    #[test]
    fn only_a_caption_shorter_than_its_closest_reference_is_penalised() {
        assert!((bleu(&[clip("ab", &["abcd"])])[0] - (-1.0_f64).exp()).abs() < 1e-8);
        assert!((bleu(&[clip("abc", &["abcd", "ab"])])[0] - 1.0).abs() < 1e-8);
    }
}
