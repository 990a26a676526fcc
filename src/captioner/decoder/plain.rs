//! The recurrence in tensor operations: the reference for the other forms.

use candle_core::{DType, Device, Result, Tensor};
use candle_nn::ops::{sigmoid, softmax};
use nn::{Dropout, Mask, rows};

use super::{Decoder, Layout, Memory};
use crate::captioner::beam::Stepper;

pub(super) fn loss(
    decoder: &Decoder,
    memory: &Memory,
    sentences: &Layout,
    gates: &Tensor,
    mask: Mask,
) -> Result<Tensor> {
    let mut recurrence = Recurrence::new(decoder, memory)?;
    let mut outputs = Vec::new();
    for (index, step) in sentences.steps.iter().enumerate() {
        let parents: Vec<u32> =
            (0..step.len() as u32).map(|row| if index == 0 { 0 } else { row }).collect();
        let gates = gates.narrow(0, step.start, step.len())?;
        outputs.push(recurrence.advance(&parents, &gates, &sentences.clips[step.clone()])?);
    }
    let outputs = mask.apply(&Tensor::cat(&outputs, 0)?)?;
    let targets = Tensor::new(&sentences.targets[..], gates.device())?;
    candle_nn::loss::cross_entropy(&decoder.output.forward(&outputs)?, &targets)
}

pub(super) struct Recurrence<'a> {
    decoder: &'a Decoder,
    memory: &'a Memory,
    /// The memory, padded to (clips, most features, width).
    keys: Tensor,
    features: Tensor,
    /// (clips, most features): 0, or hugely negative for padding.
    padding: Tensor,
    /// State and cell of the attention LSTM, then of the language LSTM.
    state: [Tensor; 4],
}

impl<'a> Recurrence<'a> {
    pub(super) fn new(decoder: &'a Decoder, memory: &'a Memory) -> Result<Self> {
        let (clips, device) = (memory.spans.len(), memory.gates.device());
        let most = memory.spans.iter().map(|span| span.len()).max().unwrap_or(0);
        let pad = |row, end| if row < end { (row as u32, 0.0) } else { (0, -1e9) };
        let slots = memory
            .spans
            .iter()
            .flat_map(|span| (span.start..).take(most).map(move |row| pad(row, span.end)));
        let (indices, padding): (Vec<u32>, Vec<f32>) = slots.unzip();
        let padded = |table: &Tensor| rows(table, &indices)?.reshape((clips, most, ()));
        let zeros = Tensor::zeros((1, decoder.sizes.hidden), DType::F32, device)?;
        Ok(Self {
            decoder,
            memory,
            keys: padded(&memory.keys)?,
            features: padded(&memory.features)?,
            padding: Tensor::from_vec(padding, (clips, most), device)?,
            state: std::array::from_fn(|_| zeros.clone()),
        })
    }

    /// Continues the given rows of the last step by one word, and returns the language state.
    fn advance(&mut self, parents: &[u32], gates: &Tensor, clips: &[u32]) -> Result<Tensor> {
        let decoder = self.decoder;
        let last = |part: usize| rows(&self.state[part], parents);
        let last_language = last(2)?;
        let recurrent =
            Tensor::cat(&[&last_language, &last(0)?], 1)?.matmul(&decoder.recurrent_gates)?;
        let (attention, attention_cell) = lstm(&(gates + recurrent)?, &last(1)?)?;

        let query = attention.matmul(&decoder.query)?.unsqueeze(1)?;
        let matches = rows(&self.keys, clips)?.broadcast_add(&query)?.tanh()?;
        let relevance =
            matches.flatten_to(1)?.matmul(&decoder.relevance)?.reshape((clips.len(), ()))?;
        let weights = softmax(&(relevance + rows(&self.padding, clips)?)?, 1)?;
        let weighted = weights.unsqueeze(1)?.matmul(&rows(&self.features, clips)?)?.squeeze(1)?;

        let input = Tensor::cat(&[&weighted, &attention, &last_language], 1)?;
        let (language, language_cell) = lstm(&decoder.language_gates.forward(&input)?, &last(3)?)?;
        self.state = [attention, attention_cell, language.clone(), language_cell];
        Ok(language)
    }
}

/// c′ = σ(f)·c + σ(i)·tanh(g);  h = σ(o)·tanh(c′)
fn lstm(gates: &Tensor, cell: &Tensor) -> Result<(Tensor, Tensor)> {
    let gates = gates.chunk(4, 1)?;
    let opened = |gate: usize| sigmoid(&gates[gate].contiguous()?);
    let cell = ((opened(1)? * cell)? + (opened(0)? * gates[2].tanh()?)?)?;
    Ok(((opened(3)? * cell.tanh()?)?, cell))
}

impl Stepper for Recurrence<'_> {
    fn device(&self) -> Device {
        self.keys.device().clone()
    }

    fn step(&mut self, parents: &Tensor, words: &Tensor, clips: &[u32]) -> base::Result<Tensor> {
        let gates = self.decoder.input_gates(self.memory, words, clips, &mut Dropout::off())?;
        let language = self.advance(&parents.to_vec1()?, &gates, clips)?;
        Ok(self.decoder.output.forward(&language)?)
    }
}
