//! The recurrence on slices, forward: three matrix products a step, and no tensors in between.

use std::ops::Range;

use candle_core::{Device, Result, Tensor};
use rayon::prelude::*;

use super::cells::{Attention, lstm};
use super::{Decoder, Memory, Sizes};
use crate::captioner::beam::Stepper;
use crate::nn::Dropout;
use crate::nn::fused::{values, with_values};
use crate::nn::kernels::vectorised;
use crate::nn::matrix::Matrix;
use crate::nn::packed::Packed;

/// Rows that are worth waking a thread for.
pub(super) const ROWS_OF_A_THREAD: usize = 16;

/// The decoder's weights and a batch's memory, as slices.
pub(super) struct Recurrence<'a> {
    pub(super) sizes: Sizes,
    recurrent_gates: Packed,
    query: Packed,
    pub(super) relevance: Vec<f32>,
    language_gates: Packed,
    language_bias: Vec<f32>,
    pub(super) keys: Vec<f32>,
    pub(super) features: Vec<f32>,
    pub(super) spans: &'a [Range<usize>],
}

/// What one LSTM read and computed in one step, a row for each sentence.
#[derive(Default)]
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
    pub(super) language: Layer,
}

pub(super) fn row(matrix: &[f32], index: usize, width: usize) -> &[f32] {
    &matrix[index * width..][..width]
}

pub(super) fn row_mut(matrix: &mut [f32], index: usize, width: usize) -> &mut [f32] {
    &mut matrix[index * width..][..width]
}

pub(super) fn packed(weight: &Tensor, is_transposed: bool) -> Result<Packed> {
    let width = weight.dim(1)?;
    with_values([weight], |[values]| {
        let matrix = Matrix::new(values, width);
        Packed::new(if is_transposed { matrix.transposed() } else { matrix })
    })
}

impl Step {
    /// One row of zeros, the parent of every sentence's first step.
    pub(super) fn start(hidden: usize) -> Self {
        let zeros =
            || Layer { cell: vec![0.0; hidden], state: vec![0.0; hidden], ..Layer::default() };
        Self { attention: zeros(), queries: vec![], language: zeros() }
    }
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

    /// Continues the rows `parents` of `last` by one word, whose share of the gates is `gates`.
    pub(super) fn advance(
        &self,
        last: &Step,
        parents: &[u32],
        gates: Vec<f32>,
        clips: &[u32],
    ) -> Step {
        let Sizes { hidden, feature, attention: query_width, .. } = self.sizes;
        let mut input = Vec::with_capacity(parents.len() * 2 * hidden);
        for &parent in parents {
            input.extend(row(&last.language.state, parent as usize, hidden));
            input.extend(row(&last.attention.state, parent as usize, hidden));
        }
        let attention = self.layer(input, &self.recurrent_gates, gates, &last.attention, parents);
        let queries = self.query.times(&attention.state);

        let mut input = vec![0.0; parents.len() * (feature + 2 * hidden)];
        input
            .par_chunks_mut(feature + 2 * hidden)
            .enumerate()
            .with_min_len(ROWS_OF_A_THREAD)
            .for_each(|(index, input)| {
                let (weighted, states) = input.split_at_mut(feature);
                let view = self.attention(row(&queries, index, query_width), clips[index]);
                vectorised(
                    #[inline(always)]
                    || view.forward(weighted),
                );
                states[..hidden].copy_from_slice(row(&attention.state, index, hidden));
                states[hidden..].copy_from_slice(row(
                    &last.language.state,
                    parents[index] as usize,
                    hidden,
                ));
            });
        let gates = self.language_bias.repeat(parents.len());
        let language = self.layer(input, &self.language_gates, gates, &last.language, parents);
        Step { attention, queries, language }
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

    fn layer(
        &self,
        input: Vec<f32>,
        weight: &Packed,
        mut gates: Vec<f32>,
        last: &Layer,
        parents: &[u32],
    ) -> Layer {
        let hidden = self.sizes.hidden;
        weight.add_product(&input, &mut gates);
        let last_cell = parents.iter().map(|&parent| row(&last.cell, parent as usize, hidden));
        let last_cell = last_cell.collect::<Vec<_>>().concat();
        let (mut cell, mut state) = (vec![0.0; last_cell.len()], vec![0.0; last_cell.len()]);
        let rows = (
            gates.par_chunks_mut(4 * hidden),
            last_cell.par_chunks(hidden),
            cell.par_chunks_mut(hidden),
            state.par_chunks_mut(hidden),
        );
        rows.into_par_iter().with_min_len(ROWS_OF_A_THREAD).for_each(
            |(gates, last_cell, cell, state)| {
                vectorised(
                    #[inline(always)]
                    || lstm(gates, last_cell, cell, state),
                );
            },
        );
        Layer { input, gates, last_cell, cell, state }
    }
}

/// The recurrence as beam search drives it.
pub(super) struct Search<'a> {
    decoder: &'a Decoder,
    memory: &'a Memory,
    recurrence: Recurrence<'a>,
    output: (Packed, Vec<f32>),
    last: Step,
}

impl<'a> Search<'a> {
    pub(super) fn new(decoder: &'a Decoder, memory: &'a Memory) -> Result<Self> {
        let recurrence = Recurrence::new(decoder, memory)?;
        let output = (packed(&decoder.output.weight, false)?, values(&decoder.output.bias)?);
        Ok(Self { decoder, memory, recurrence, output, last: Step::start(decoder.sizes.hidden) })
    }
}

impl Stepper for Search<'_> {
    fn device(&self) -> Device {
        Device::Cpu
    }

    fn step(&mut self, parents: &Tensor, words: &Tensor, clips: &[u32]) -> crate::Result<Tensor> {
        let gates = self.decoder.input_gates(self.memory, words, clips, &mut Dropout::off())?;
        self.last =
            self.recurrence.advance(&self.last, &parents.to_vec1()?, values(&gates)?, clips);
        let mut logits = self.output.1.repeat(clips.len());
        self.output.0.add_product(&self.last.language.state, &mut logits);
        Ok(Tensor::from_vec(logits, (clips.len(), ()), &Device::Cpu)?)
    }
}
