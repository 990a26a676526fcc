//! The top-down decoder. At each word:
//!
//! - the attention LSTM reads [global feature; last word; the language LSTM's last state];
//! - its state h weighs the relation-aware features aᵢ by softmax(w·tanh(W_a aᵢ + W_h h));
//! - the language LSTM reads [weighted feature; h], and its state predicts the next word.
//!
//! Whatever does not depend on the last step is computed here, once, for all steps. The
//! recurrence is implemented for the CPU (`fused`, `search`) and the `gpu`; tests compare these
//! with `plain`.

mod backward;
mod cells;
mod fused;
mod gpu;
mod layout;
#[cfg(test)]
mod plain;
mod search;
#[cfg(test)]
mod tests;

use std::ops::Range;

use base::Result;
use candle_core::Tensor;
use nn::gpu::is_used;
use nn::{Dropout, Linear, Parameters, Sequences, rows};

use super::beam::Stepper;
pub(super) use layout::Layout;

#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub(super) vocabulary: usize,
    pub(super) embedding: usize,
    pub(super) global: usize,
    pub(super) feature: usize,
    pub(super) hidden: usize,
    pub(super) attention: usize,
}

/// The words whose logits a stepper's caller relies on. On a CPU, the others' are within a few
/// hundredths, which is faster.
#[derive(Clone, Copy)]
pub(super) enum Precise {
    AllWords,
    Likeliest,
}

/// Gates are laid out as input, forget, candidate, output.
pub(super) struct Decoder {
    sizes: Sizes,
    embedding: Tensor,
    word_gates: Tensor,
    global_gates: Linear,
    /// [language state; attention state] → the attention LSTM's gates.
    recurrent_gates: Tensor,
    key: Linear,
    query: Tensor,
    relevance: Tensor,
    /// [weighted feature; attention state; language state] → the language LSTM's gates.
    language_gates: Linear,
    output: Linear,
}

/// An encoded batch of clips, with the projections that do not depend on the words.
pub(super) struct Memory {
    /// (clips, 4·hidden): the global feature's share of the attention LSTM's gates.
    gates: Tensor,
    /// (features, attention): W_a aᵢ.
    keys: Tensor,
    /// (features, feature): aᵢ.
    features: Tensor,
    /// Each clip's rows of `keys` and `features`; never empty.
    spans: Vec<Range<usize>>,
}

impl Decoder {
    pub(super) fn new(parameters: &mut Parameters, sizes: Sizes) -> Result<Self> {
        let Sizes { vocabulary, embedding, global, feature, hidden, attention } = sizes;
        let gates = 4 * hidden;
        // Wide enough for a word to move the gates by about 1 from the first step.
        let word_bound = 3.0 / (embedding as f32).sqrt();
        let inputs = feature + 2 * hidden;
        Ok(Self {
            sizes,
            embedding: parameters.uniform("decoder.embedding", (vocabulary, embedding), 1.0)?,
            word_gates: parameters.uniform("decoder.word_gates", (embedding, gates), word_bound)?,
            global_gates: Linear::new(parameters, "decoder.global_gates", global, gates)?,
            recurrent_gates: parameters.matrix("decoder.recurrent_gates", 2 * hidden, gates)?,
            key: Linear::new(parameters, "decoder.key", feature, attention)?,
            query: parameters.matrix("decoder.query", hidden, attention)?,
            relevance: parameters.matrix("decoder.relevance", attention, 1)?,
            language_gates: Linear::new(parameters, "decoder.language_gates", inputs, gates)?,
            output: Linear::new(parameters, "decoder.output", hidden, vocabulary)?,
        })
    }

    pub(super) fn memory(&self, global: &Tensor, features: Sequences) -> Result<Memory> {
        let Sequences { rows: features, spans } = features;
        let (gates, keys) = (self.global_gates.forward(global)?, self.key.forward(&features)?);
        Ok(Memory { gates, keys, features, spans })
    }

    /// The mean of −log p over the words of `sentences`, each given the words before it.
    pub(super) fn loss(
        &self,
        memory: &Memory,
        sentences: &Layout,
        dropout: &mut Dropout,
    ) -> Result<Tensor> {
        let device = memory.gates.device();
        let words = Tensor::new(&sentences.inputs[..], device)?;
        let gates = self.input_gates(memory, &words, &sentences.clips, dropout)?;
        let form = if is_used(device) { gpu::loss } else { backward::loss };
        Ok(form(self, memory, sentences, &gates, dropout.mask())?)
    }

    pub(super) fn stepper<'a>(
        &'a self,
        memory: &'a Memory,
        precise: Precise,
    ) -> Result<Box<dyn Stepper + 'a>> {
        Ok(if is_used(memory.gates.device()) {
            Box::new(gpu::Recurrence::new(self, memory))
        } else {
            Box::new(search::Search::new(self, memory, precise)?)
        })
    }

    /// The attention LSTM's gates from the global feature and the last word, a row for each word.
    fn input_gates(
        &self,
        memory: &Memory,
        words: &Tensor,
        clips: &[u32],
        dropout: &mut Dropout,
    ) -> candle_core::Result<Tensor> {
        let embedded = dropout.apply(&self.embedding.index_select(words, 0)?)?;
        embedded.matmul(&self.word_gates)? + rows(&memory.gates, clips)?
    }
}
