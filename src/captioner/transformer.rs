//! A Transformer that decodes a sentence from a memory of any length.

use base::Result;
use candle_core::{Device, Tensor};
use nn::transformer::{Cache, Role, Stack, StackSizes};
use nn::{Dropout, Parameters, Sequences, word_loss};

use super::beam::Stepper;
use super::vocabulary::BOUNDARY;

const SMOOTHING: f32 = 0.1;

pub(crate) struct TransformerDecoder {
    pub(crate) stack: Stack,
    /// (words, width): the input embeddings.
    pub(crate) embedding: Tensor,
    /// The output embeddings. They are tied to the input's, except in a pretrained model.
    pub(crate) output: Tensor,
}

pub(crate) struct Search<'a> {
    decoder: &'a TransformerDecoder,
    cache: Cache,
}

impl TransformerDecoder {
    pub(crate) fn new(
        parameters: &mut Parameters,
        words: usize,
        sizes: StackSizes,
    ) -> Result<Self> {
        let embedding = parameters.embeddings("decoder.embedding", words, sizes.width)?;
        let stack = Stack::new(parameters, "decoder", sizes, Role::Decoder)?;
        Ok(Self { stack, output: embedding.clone(), embedding })
    }

    /// The mean cross-entropy over the words of `sentences`, each of which has its own `memory`.
    pub(crate) fn loss(
        &self,
        memory: &Sequences,
        sentences: &[impl AsRef<[u32]>],
        dropout: &mut Dropout,
    ) -> Result<Tensor> {
        let (inputs, targets): (Vec<_>, Vec<_>) = (sentences.iter().map(AsRef::as_ref))
            .map(|words| ([&[BOUNDARY], words].concat(), [words, &[BOUNDARY]].concat()))
            .unzip();
        let embedded = self.stack.embed(&self.embedding, &inputs)?;
        let states = self.stack.forward(&embedded, Some(memory), dropout)?;
        Ok(word_loss(&states.rows, &self.output, &targets.concat(), SMOOTHING)?)
    }

    pub(crate) fn stepper(&self, memory: &Sequences) -> Result<Search<'_>> {
        Ok(Search { decoder: self, cache: self.stack.cache(memory)? })
    }
}

impl Stepper for Search<'_> {
    fn device(&self) -> Device {
        self.decoder.embedding.device().clone()
    }

    fn step(&mut self, parents: &Tensor, words: &Tensor, clips: &[u32]) -> Result<Tensor> {
        let TransformerDecoder { stack, embedding, output } = self.decoder;
        let embedded = embedding.index_select(words, 0)?;
        let embedded = stack.with_positions(embedded, self.cache.length, &vec![0; clips.len()])?;
        let states = stack.step(&mut self.cache, embedded, parents, clips)?;
        Ok(states.detach().matmul(&output.detach().t()?)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::captioner::beam::with_logits;
    use nn::fused::values;
    use nn::testing::{assert_close, new_parameters};

    #[test]
    fn word_by_word_it_equals_whole_sentences_when_rows_branch_and_end() {
        let mut parameters = new_parameters();
        let sizes = StackSizes { width: 8, hidden: 12, heads: 2, layers: 2 };
        let decoder = TransformerDecoder::new(&mut parameters, 6, sizes).unwrap();
        let rows = parameters.uniform("memory", (5, 8), 1.0).unwrap();
        let memory = Sequences { rows, spans: vec![0..2, 2..5] };
        let mut search = decoder.stepper(&memory).unwrap();
        let mut step = |parents: &[u32], words: &[u32], clips: &[u32]| {
            with_logits(&mut search, parents, words, clips, |rows| rows.concat()).unwrap()
        };
        step(&[0, 0], &[0, 0], &[0, 1]);
        step(&[0, 1, 1], &[2, 3, 4], &[0, 1, 1]);
        let stepped = step(&[2], &[5], &[1]);

        let embedded = decoder.stack.embed(&decoder.embedding, &[vec![0, 4, 5]]).unwrap();
        let states =
            decoder.stack.forward(&embedded, Some(&memory.select([1])), &mut Dropout::off());
        let whole =
            values(&states.unwrap().rows.matmul(&decoder.output.t().unwrap()).unwrap()).unwrap();
        assert_close(&stepped, &whole[12..], "the third word");
    }
}
