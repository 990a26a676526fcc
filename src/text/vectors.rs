//! A vector of length 1 for each concept, from the corpus or from a file.

use std::collections::BTreeMap;

use nalgebra::{DMatrix, RowDVector};
use rand::Rng;
use serde::{Deserialize, Serialize};

use crate::config::settings;
use crate::random;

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
    /// The leading components of the positive pointwise mutual information between concepts that
    /// share a sentence. Concepts that turn up together end up close, so that what one label
    /// teaches reaches the concepts that usually come with it.
    pub(crate) fn from_sentences(
        sentences: &[Vec<u32>],
        concepts: usize,
        width: usize,
        seed: u64,
    ) -> Self {
        let mut together = DMatrix::<f32>::identity(concepts, concepts);
        for sentence in sentences {
            for &first in sentence {
                for &second in sentence {
                    together[(first as usize, second as usize)] += 1.0;
                }
            }
        }
        let totals = together.column_sum();
        // The power keeps rare contexts from dominating.
        let contexts = totals.map(|total| total.powf(0.75));
        let all_contexts = contexts.sum();
        let information = together.map_with_location(|row, column, count| {
            (count * all_contexts / (totals[row] * contexts[column])).ln().max(0.0)
        });
        let components = leading_components(&information, width.min(concepts), seed);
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
            match known
                .map(|vector| RowDVector::from_row_slice(vector))
                .reduce(|sum, vector| sum + vector)
            {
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

/// The rows of `matrix` along its `count` strongest directions (U·Σ), by subspace iteration.
fn leading_components(matrix: &DMatrix<f32>, count: usize, seed: u64) -> DMatrix<f32> {
    let transposed = matrix.transpose();
    let mut directions = random_matrix(matrix.ncols(), count, seed);
    for _ in 0..5 {
        directions = (&transposed * (matrix * directions)).qr().q();
    }
    matrix * directions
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
    fn compounds_average_their_words_and_unknown_names_are_listed() {
        let table =
            BTreeMap::from([("video".into(), vec![3.0, 0.0]), ("game".into(), vec![0.0, 4.0])]);
        let (vectors, unknown) = WordVectors::from_table(&table, &["video game", "zorb"], 1);
        assert_eq!((&vectors.values[..2], unknown), (&[0.6, 0.8][..], vec!["zorb"]));
    }
}
