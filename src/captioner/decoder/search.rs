//! The recurrence as beam search drives it on the CPU. A beam's sentences share their clip, and
//! often their parent or their word, so each product is taken once for all that share its input.
//! The products are in 16-bit integers, where those are faster.

use std::ops::Range;

use candle_core::{Device, Result, Tensor};
use nn::Linear;
use nn::frozen::{Frozen, Numbers};
use nn::fused::{values, with_values};
use nn::kernels::{add_scaled, vectorised};
use nn::matrix::Matrix;
use nn::shortlist::Shortlisting;
use rayon::prelude::*;

use super::cells::{Attention, lstm};
use super::fused::{MIN_THREAD_ROWS, frozen, row};
use super::{Decoder, Memory, Precise, Sizes};
use crate::captioner::BOUNDARY;
use crate::captioner::beam::Stepper;

pub(super) struct Search<'a> {
    decoder: &'a Decoder,
    spans: &'a [Range<usize>],
    word_gates: Frozen,
    /// What the last language state, and the last attention state, add to the attention LSTM's gates.
    recurrent_gates: [Frozen; 2],
    /// What the attention state, and the last language state, add to the language LSTM's.
    language_gates: [Frozen; 2],
    query: Frozen,
    output: Output,
    clip_gates: Vec<f32>,
    /// What each feature would add to the language LSTM's gates if it had all the attention.
    feature_gates: Vec<f32>,
    keys: Vec<f32>,
    relevance: Vec<f32>,
    language_bias: Vec<f32>,
    attention: Cells,
    language: Cells,
}

enum Output {
    Whole { weight: Frozen, bias: Vec<f32> },
    Shortlisting(Shortlisting),
}

/// An LSTM after the last step, a row for each sentence.
#[derive(Clone)]
struct Cells {
    state: Vec<f32>,
    cell: Vec<f32>,
}

/// The distinct `numbers`, and the index of each number among them.
fn distinct(numbers: &[u32]) -> (Vec<u32>, Vec<usize>) {
    let mut sorted = numbers.to_vec();
    sorted.sort_unstable();
    sorted.dedup();
    let indices =
        numbers.iter().map(|number| sorted.partition_point(|other| other < number)).collect();
    (sorted, indices)
}

fn rows_of(matrix: &[f32], indices: &[u32], width: usize) -> Vec<f32> {
    Vec::from_iter(indices.iter().map(|&index| row(matrix, index as usize, width))).concat()
}

impl<'a> Search<'a> {
    pub(super) fn new(decoder: &'a Decoder, memory: &'a Memory, precise: Precise) -> Result<Self> {
        let Sizes { hidden, feature, .. } = decoder.sizes;
        let frozen = |weight: &Tensor| frozen(weight, false, Numbers::reduced());
        let language = &decoder.language_gates.weight;
        let halves = |weight: &Tensor, first: usize| -> Result<_> {
            let [upper, lower] =
                [first, first + hidden].map(|start| frozen(&weight.narrow(0, start, hidden)?));
            Ok([upper?, lower?])
        };
        let zeros = Cells { state: vec![0.0; hidden], cell: vec![0.0; hidden] };
        Ok(Self {
            decoder,
            spans: &memory.spans,
            word_gates: frozen(&decoder.word_gates)?,
            recurrent_gates: halves(&decoder.recurrent_gates, 0)?,
            language_gates: halves(language, feature)?,
            query: frozen(&decoder.query)?,
            output: Output::new(&decoder.output, precise)?,
            clip_gates: values(&memory.gates)?,
            feature_gates: frozen(&language.narrow(0, 0, feature)?)?
                .times(&values(&memory.features)?),
            keys: values(&memory.keys)?,
            relevance: values(&decoder.relevance)?,
            language_bias: values(&decoder.language_gates.bias)?,
            attention: zeros.clone(),
            language: zeros,
        })
    }
}

impl Output {
    fn new(Linear { weight, bias, .. }: &Linear, precise: Precise) -> Result<Self> {
        let bias = values(bias)?;
        Ok(match precise {
            Precise::AllWords => {
                Self::Whole { weight: frozen(weight, false, Numbers::reduced())?, bias }
            }
            Precise::Likeliest => Self::Shortlisting(with_values([weight], |[weight]| {
                Shortlisting::new(Matrix::new(weight, bias.len()), bias, BOUNDARY as usize)
            })?),
        })
    }

    fn logits(&self, states: &[f32], rows: usize) -> Vec<f32> {
        match self {
            Self::Whole { weight, bias } => {
                let mut logits = bias.repeat(rows);
                weight.add_product(states, &mut logits);
                logits
            }
            Self::Shortlisting(layer) => layer.logits(states),
        }
    }
}

impl Cells {
    /// `gates_of` fills in a row's gates. Mark it `#[inline(always)]`.
    fn advance(
        &self,
        parents: &[u32],
        hidden: usize,
        gates_of: impl Fn(usize, &mut [f32]) + Sync,
    ) -> Self {
        let mut state = vec![0.0; parents.len() * hidden];
        let mut cell = state.clone();
        let rows = state.par_chunks_mut(hidden).zip(cell.par_chunks_mut(hidden)).enumerate();
        rows.with_min_len(MIN_THREAD_ROWS).for_each_init(
            || vec![0.0; 4 * hidden],
            |gates, (index, (state, cell))| {
                vectorised(
                    #[inline(always)]
                    || {
                        gates_of(index, gates);
                        lstm(gates, row(&self.cell, parents[index] as usize, hidden), cell, state);
                    },
                );
            },
        );
        Self { state, cell }
    }
}

impl Stepper for Search<'_> {
    fn device(&self) -> Device {
        Device::Cpu
    }

    fn step(&mut self, parents: &Tensor, words: &Tensor, clips: &[u32]) -> base::Result<Tensor> {
        // Entering the pool costs as much as a small product, so it is done once for them all.
        Ok(rayon::scope(|_| self.advance(parents, words, clips))?)
    }
}

impl Search<'_> {
    fn advance(&mut self, parents: &Tensor, words: &Tensor, clips: &[u32]) -> Result<Tensor> {
        let Sizes { embedding, hidden, attention, .. } = self.decoder.sizes;
        let (width, parents) = (4 * hidden, parents.to_vec1()?);
        let (distinct_parents, of_parent) = distinct(&parents);
        let (distinct_words, of_word) = distinct(&words.to_vec1()?);
        let last_language = rows_of(&self.language.state, &distinct_parents, hidden);
        let last_attention = rows_of(&self.attention.state, &distinct_parents, hidden);
        let embedded = with_values([&self.decoder.embedding], |[table]| {
            rows_of(table, &distinct_words, embedding)
        })?;

        let word_gates = self.word_gates.times(&embedded);
        let mut carried = self.recurrent_gates[0].times(&last_language);
        self.recurrent_gates[1].add_product(&last_attention, &mut carried);
        self.attention = self.attention.advance(
            &parents,
            hidden,
            #[inline(always)]
            |index, gates| {
                gates.copy_from_slice(row(&carried, of_parent[index], width));
                add_scaled(gates, 1.0, row(&word_gates, of_word[index], width));
                add_scaled(gates, 1.0, row(&self.clip_gates, clips[index] as usize, width));
            },
        );

        let queries = self.query.times(&self.attention.state);
        let attention_gates = self.language_gates[0].times(&self.attention.state);
        let mut carried = self.language_bias.repeat(distinct_parents.len());
        self.language_gates[1].add_product(&last_language, &mut carried);
        self.language = self.language.advance(
            &parents,
            hidden,
            #[inline(always)]
            |index, gates| {
                gates.copy_from_slice(row(&carried, of_parent[index], width));
                add_scaled(gates, 1.0, row(&attention_gates, index, width));
                let span = &self.spans[clips[index] as usize];
                let view = Attention {
                    query: row(&queries, index, attention),
                    keys: &self.keys[span.start * attention..span.end * attention],
                    features: &self.feature_gates[span.start * width..span.end * width],
                    relevance: &self.relevance,
                };
                view.forward(gates);
            },
        );

        let logits = self.output.logits(&self.language.state, clips.len());
        Tensor::from_vec(logits, (clips.len(), ()), &Device::Cpu)
    }
}
