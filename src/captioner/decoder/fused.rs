//! The recurrence on slices, forward: three matrix products a step, and no tensors in between.

use std::ops::Range;

use candle_core::{Result, Tensor};
use nn::frozen::{Frozen, Numbers};
use nn::fused::{values, with_values};
use nn::kernels::vectorised;
use nn::matrix::{Matrix, WORTH_ROUNDING};
use rayon::prelude::*;

use super::cells::{Attention, Weighing, lstm};
use super::{Decoder, Memory, Sizes};

/// Rows that are worth handing to another thread. Two default shards then make 16 pieces.
pub(super) const MIN_THREAD_ROWS: usize = 4;

/// The decoder's weights and a batch's memory, as slices.
pub(super) struct Recurrence<'a> {
    pub(super) sizes: Sizes,
    recurrent_gates: Frozen,
    query: Frozen,
    pub(super) relevance: Vec<f32>,
    language_gates: Frozen,
    language_bias: Vec<f32>,
    pub(super) keys: Vec<f32>,
    pub(super) features: Vec<f32>,
    pub(super) spans: &'a [Range<usize>],
}

/// What one LSTM read and computed in one step, a row for each sentence.
pub(super) struct Layer {
    pub(super) input: Vec<f32>,
    pub(super) gates: Vec<f32>,
    pub(super) last_cell: Vec<f32>,
    pub(super) cell: Vec<f32>,
    pub(super) state: Vec<f32>,
}

pub(super) struct Step {
    pub(super) attention: Layer,
    pub(super) queries: Vec<f32>,
    pub(super) weighings: Vec<Weighing>,
    pub(super) language: Layer,
}

pub(super) fn row(matrix: &[f32], index: usize, width: usize) -> &[f32] {
    &matrix[index * width..][..width]
}

pub(super) fn row_mut(matrix: &mut [f32], index: usize, width: usize) -> &mut [f32] {
    &mut matrix[index * width..][..width]
}

pub(super) fn frozen(weight: &Tensor, is_transposed: bool, numbers: Numbers) -> Result<Frozen> {
    let width = weight.dim(1)?;
    with_values([weight], |[values]| {
        let matrix = Matrix::new(values, width);
        Frozen::new(if is_transposed { matrix.transposed() } else { matrix }, numbers)
    })
}

/// A weight for the length of one training step.
pub(super) fn packed(weight: &Tensor, is_transposed: bool) -> Result<Frozen> {
    // It is rounded for few rows, so it must be larger than most to be worth that.
    let is_large = weight.dims().iter().all(|&size| size > 2 * WORTH_ROUNDING);
    frozen(weight, is_transposed, if is_large { Numbers::reduced() } else { Numbers::F32 })
}

impl<'a> Recurrence<'a> {
    pub(super) fn new(decoder: &Decoder, memory: &'a Memory) -> Result<Self> {
        Ok(Self {
            sizes: decoder.sizes,
            recurrent_gates: packed(&decoder.recurrent_gates, false)?,
            query: packed(&decoder.query, false)?,
            relevance: values(&decoder.relevance)?,
            language_gates: packed(&decoder.language_gates.weight, false)?,
            language_bias: values(&decoder.language_gates.bias)?,
            keys: values(&memory.keys)?,
            features: values(&memory.features)?,
            spans: &memory.spans,
        })
    }

    /// Takes one step from the first rows of `last`, or from a zero state. `gates` has the part of
    /// the attention LSTM's gates that comes from the word and the global feature.
    pub(super) fn advance(&self, last: Option<&Step>, mut gates: Vec<f32>, clips: &[u32]) -> Step {
        let Sizes { hidden, feature, attention: query_width, .. } = self.sizes;
        let mut input = vec![0.0; clips.len() * 2 * hidden];
        if let Some(last) = last {
            for (index, input) in input.chunks_exact_mut(2 * hidden).enumerate() {
                input[..hidden].copy_from_slice(row(&last.language.state, index, hidden));
                input[hidden..].copy_from_slice(row(&last.attention.state, index, hidden));
            }
            self.recurrent_gates.add_product(&input, &mut gates);
        }
        let attention = self.layer(input, gates, last.map(|last| &last.attention));
        let queries = self.query.times(&attention.state);

        let mut input = vec![0.0; clips.len() * (feature + 2 * hidden)];
        let rows = input.par_chunks_mut(feature + 2 * hidden).enumerate();
        let weighings = rows.with_min_len(MIN_THREAD_ROWS).map(|(index, input)| {
            let (weighted, states) = input.split_at_mut(feature);
            states[..hidden].copy_from_slice(row(&attention.state, index, hidden));
            states[hidden..].copy_from_slice(&row(&attention.input, index, 2 * hidden)[..hidden]);
            let view = self.attention(row(&queries, index, query_width), clips[index]);
            vectorised(
                #[inline(always)]
                || view.forward(weighted),
            )
        });
        let weighings = weighings.collect();
        let mut gates = self.language_bias.repeat(clips.len());
        self.language_gates.add_product(&input, &mut gates);
        let language = self.layer(input, gates, last.map(|last| &last.language));
        Step { attention, queries, weighings, language }
    }

    pub(super) fn attention<'b>(&'b self, query: &'b [f32], clip: u32) -> Attention<'b> {
        let (span, sizes) = (&self.spans[clip as usize], self.sizes);
        Attention {
            query,
            keys: &self.keys[span.start * sizes.attention..span.end * sizes.attention],
            features: &self.features[span.start * sizes.feature..span.end * sizes.feature],
            relevance: &self.relevance,
        }
    }

    fn layer(&self, input: Vec<f32>, mut gates: Vec<f32>, last: Option<&Layer>) -> Layer {
        let (hidden, size) = (self.sizes.hidden, gates.len() / 4);
        let last_cell = last.map_or_else(|| vec![0.0; size], |last| last.cell[..size].to_vec());
        let (mut cell, mut state) = (vec![0.0; last_cell.len()], vec![0.0; last_cell.len()]);
        let rows = (
            gates.par_chunks_mut(4 * hidden),
            last_cell.par_chunks(hidden),
            cell.par_chunks_mut(hidden),
            state.par_chunks_mut(hidden),
        );
        let rows = rows.into_par_iter().with_min_len(MIN_THREAD_ROWS);
        rows.for_each(|(gates, last_cell, cell, state)| {
            vectorised(
                #[inline(always)]
                || lstm(gates, last_cell, cell, state),
            );
        });
        Layer { input, gates, last_cell, cell, state }
    }
}
