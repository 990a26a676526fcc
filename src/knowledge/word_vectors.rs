//! A vector of length 1 for each concept, from the corpus or from a file.

mod sparse;

use std::collections::BTreeMap;

use base::random;
use nalgebra::{DMatrix, DVector, RowDVector};
use rand::Rng;
use serde::{Deserialize, Serialize};

use crate::job::settings;
use sparse::SparseMatrix;

/// Up to here a dense matrix takes at most 64 MiB, and its blocked product is fast. Beyond, a sparse
/// one keeps time and memory linear in the pairs of concepts that share a sentence.
const MAX_DENSE_CONCEPTS: usize = 4096;

settings! {
    /// Word vectors.
    WordSettings {
        /// A GloVe, word2vec or fastText text file. If empty, vectors are made from the corpus.
        file: String = String::new();
        /// The width of vectors made from the corpus.
        dimensions: usize = 128, 1..=1024;
    }
}

/// One row for each concept.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WordVectors {
    pub(crate) values: Vec<f32>,
    pub(crate) width: usize,
}

impl WordVectors {
    /// The leading components of the positive pointwise mutual information (PPMI) between concepts
    /// that share a sentence. Concepts that co-occur end up close, so training on one label also
    /// reaches the concepts that usually come with it.
    pub(crate) fn from_sentences(
        sentences: &[Vec<u32>],
        concepts: usize,
        width: usize,
        seed: u64,
    ) -> Self {
        let ppmi = mutual_information(sentences, concepts);
        let start = random_matrix(concepts, width.min(concepts), seed);
        let components = if concepts <= MAX_DENSE_CONCEPTS {
            let matrix = ppmi.to_dense();
            let transposed = matrix.transpose();
            leading_components(start, |other| &matrix * other, |other| &transposed * other)
        } else {
            let transposed = ppmi.transpose();
            leading_components(start, |other| ppmi.times(other), |other| transposed.times(other))
        };
        Self::from_rows(components.resize_horizontally(width, 0.0))
    }

    /// A name of several words gets the mean of theirs. Also returns the names with no known
    /// word, whose vectors are random.
    pub(crate) fn from_table<'a>(
        table: &BTreeMap<String, Vec<f32>>,
        names: &[&'a str],
        seed: u64,
    ) -> (Self, Vec<&'a str>) {
        let width = table.values().next().map_or(1, Vec::len);
        let mut rows = random_matrix(names.len(), width, seed);
        let mut unknown = Vec::new();
        for (mut row, &name) in rows.row_iter_mut().zip(names) {
            let known = name.split(' ').filter_map(|word| table.get(word));
            let known = known.map(|vector| RowDVector::from_row_slice(vector));
            match known.reduce(|sum, vector| sum + vector) {
                Some(sum) => row.copy_from(&sum),
                None => unknown.push(name),
            }
        }
        (Self::from_rows(rows), unknown)
    }

    fn from_rows(mut rows: DMatrix<f32>) -> Self {
        for mut row in rows.row_iter_mut() {
            row /= row.norm().max(1e-12);
        }
        Self { width: rows.ncols(), values: rows.transpose().as_slice().to_vec() }
    }
}

/// Positive pointwise mutual information, for the pairs of concepts that share a sentence.
fn mutual_information(sentences: &[Vec<u32>], concepts: usize) -> SparseMatrix {
    let mut together: Vec<BTreeMap<u32, f32>> =
        (0..concepts as u32).map(|concept| BTreeMap::from([(concept, 1.0)])).collect();
    for sentence in sentences {
        for &first in sentence {
            for &second in sentence {
                *together[first as usize].entry(second).or_default() += 1.0;
            }
        }
    }
    let totals =
        DVector::from_iterator(concepts, together.iter().map(|row| row.values().sum::<f32>()));
    // The power keeps rare contexts from dominating.
    let contexts = totals.map(|total| total.powf(0.75));
    let all_contexts = contexts.sum();
    let of_row = |(counts, total): (BTreeMap<u32, f32>, &f32)| {
        let entries = counts.into_iter().map(|(column, count)| {
            (column, (count * all_contexts / (total * contexts[column as usize])).ln())
        });
        entries.filter(|entry| entry.1 > 0.0).collect()
    };
    SparseMatrix { rows: together.into_iter().zip(&totals).map(of_row).collect() }
}

/// Truncated SVD: U·Σ up to a rotation, by subspace iteration from random `directions`. The
/// closures multiply by the matrix and by its transpose.
fn leading_components(
    mut directions: DMatrix<f32>,
    times: impl Fn(&DMatrix<f32>) -> DMatrix<f32>,
    transposed_times: impl Fn(&DMatrix<f32>) -> DMatrix<f32>,
) -> DMatrix<f32> {
    for _ in 0..5 {
        directions = transposed_times(&times(&directions)).qr().q();
    }
    times(&directions)
}

fn random_matrix(rows: usize, columns: usize, seed: u64) -> DMatrix<f32> {
    let mut generator = random::stream(seed, "word vectors", 0);
    DMatrix::from_fn(rows, columns, |_, _| generator.random_range(-1.0..1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn concepts_that_share_sentences_are_close() {
        let sentences = [vec![vec![0, 1]; 20], vec![vec![2, 3]; 20]].concat();
        let vectors = WordVectors::from_sentences(&sentences, 4, 6, 1);
        let rows: Vec<_> = vectors.values.chunks(6).map(RowDVector::from_row_slice).collect();
        assert!(rows[0].dot(&rows[1]) > 0.9 && rows[0].dot(&rows[2]).abs() < 0.01);
    }

    #[test]
    fn information_follows_its_formula() {
        // With the identity, the counts are [[2, 1, 0], [1, 2, 0], [0, 0, 1]].
        let all_contexts = 2.0 * 3f32.powf(0.75) + 1.0;
        let own = (2.0 * all_contexts / (3.0 * 3f32.powf(0.75))).ln();
        let expected = DMatrix::from_diagonal(&DVector::from(vec![own, own, all_contexts.ln()]));
        assert!((mutual_information(&[vec![0, 1]], 3).to_dense() - expected).norm() < 1e-6);
    }

    #[test]
    fn a_hundred_thousand_concepts_need_no_square_matrix() {
        // A square one would take 40 GB.
        let sentences = [vec![vec![0, 1]; 20], vec![vec![2, 3]; 20]].concat();
        let vectors = WordVectors::from_sentences(&sentences, 100_000, 4, 1);
        let rows: Vec<_> = vectors.values.chunks(4).map(RowDVector::from_row_slice).collect();
        assert!(rows.len() == 100_000 && rows[0].dot(&rows[1]) > 0.99);
    }

    #[test]
    fn compounds_average_their_words_and_unknown_names_are_listed() {
        let table =
            BTreeMap::from([("video".into(), vec![3.0, 0.0]), ("game".into(), vec![0.0, 4.0])]);
        let (vectors, unknown) = WordVectors::from_table(&table, &["video game", "zorb"], 1);
        assert_eq!((&vectors.values[..2], unknown), (&[0.6, 0.8][..], vec!["zorb"]));
    }
}
