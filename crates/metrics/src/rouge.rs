//! ROUGE-L: an F-score on the longest common subsequence.

use super::ngrams::{Clip, WordId};

const BETA: f64 = 1.2;

/// (1 + β²)PR / (R + β²P), where P and R are each the best over the references.
pub(super) fn rouge_l(clip: &Clip<Vec<WordId>>) -> f64 {
    let (mut precision, mut recall) = (0.0_f64, 0.0_f64);
    for reference in &clip.references {
        let common = longest_common_subsequence(&clip.hypothesis, reference) as f64;
        precision = precision.max(common / clip.hypothesis.len().max(1) as f64);
        recall = recall.max(common / reference.len().max(1) as f64);
    }
    if precision == 0.0 {
        return 0.0;
    }
    (1.0 + BETA * BETA) * precision * recall / (recall + BETA * BETA * precision)
}

fn longest_common_subsequence(first: &[WordId], second: &[WordId]) -> usize {
    let mut row = vec![0; second.len() + 1];
    for word in first {
        let mut diagonal = 0;
        for (column, other) in second.iter().enumerate() {
            let above = row[column + 1];
            row[column + 1] = if word == other { diagonal + 1 } else { above.max(row[column]) };
            diagonal = above;
        }
    }
    row[second.len()]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ngrams::tests::clip;

    #[test]
    fn a_subsequence_may_have_gaps() {
        // "acd" gives P = 3/4 and R = 3/6.
        let expected = 2.44 * 0.75 * 0.5 / (0.5 + 1.44 * 0.75);
        assert!((rouge_l(&clip("abcd", &["axcydb"])) - expected).abs() < 1e-12);
    }

    #[test]
    fn precision_and_recall_may_come_from_different_references() {
        assert!((rouge_l(&clip("abc", &["a", "abcdef"])) - 1.0).abs() < 1e-12);
    }
}
