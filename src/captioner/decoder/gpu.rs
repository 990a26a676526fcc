//! The recurrence on a GPU: matrix products, and the kernels in `cuda/decoder.cuh` between them.
//! It follows `fused.rs` and `backward.rs`, and never waits for a result.

use candle_core::{Device, Result, Tensor};
use nn::gpu::{self, zeros};
use nn::{Dropout, Mask, cross_entropy_on_gpu};

use super::{Decoder, Layout, Memory, Sizes};
use crate::captioner::beam::Stepper;

/// What one LSTM read and computed in one step, a row for each sentence.
struct Layer {
    input: Tensor,
    gates: Tensor,
    last_cell: Tensor,
    cell: Tensor,
    state: Tensor,
}

struct Step {
    attention: Layer,
    /// Each row's first feature, and the end of its features.
    spans: Tensor,
    queries: Tensor,
    language: Layer,
}

/// The state and the cell of the attention LSTM, then of the language LSTM.
type State = [Tensor; 4];

pub(super) struct Recurrence<'a> {
    decoder: &'a Decoder,
    memory: &'a Memory,
    device: &'a Device,
    last: Option<Step>,
}

impl Step {
    /// The state, with `choose` selecting the rows of each part.
    fn state(&self, choose: impl Fn(&Tensor) -> Result<Tensor>) -> Result<State> {
        let Self { attention, language, .. } = self;
        let parts = [&attention.state, &attention.cell, &language.state, &language.cell];
        let [attention, attention_cell, language, language_cell] = parts.map(choose);
        Ok([attention?, attention_cell?, language?, language_cell?])
    }
}

impl<'a> Recurrence<'a> {
    pub(super) fn new(decoder: &'a Decoder, memory: &'a Memory) -> Self {
        Self { decoder, memory, device: memory.gates.device(), last: None }
    }

    fn zero_state(&self, rows: usize) -> Result<State> {
        let part = || zeros((rows, self.decoder.sizes.hidden), self.device);
        Ok([part()?, part()?, part()?, part()?])
    }

    fn spans(&self, clips: &[u32]) -> Result<Tensor> {
        let spans = clips.iter().map(|&clip| &self.memory.spans[clip as usize]);
        gpu::check_indices(spans.clone().map(|span| span.end), self.memory.keys.dim(0)?)?;
        let ends = spans.flat_map(|span| [span.start as u32, span.end as u32]);
        Tensor::from_vec(ends.collect(), (clips.len(), 2), self.device)
    }

    fn advance(&self, last: State, gates: &Tensor, spans: Tensor) -> Result<Step> {
        let (Self { decoder, memory, .. }, rows) = (self, gates.dim(0)?);
        let Sizes { hidden, feature, attention: query_width, .. } = decoder.sizes;
        let [last_attention, attention_cell, last_language, language_cell] = last;
        let input = Tensor::cat(&[&last_language, &last_attention], 1)?;
        let attention =
            self.layer(input, &decoder.recurrent_gates, gates, 4 * hidden, attention_cell)?;
        let queries = attention.state.matmul(&decoder.query.detach())?;
        let weighted = zeros((rows, feature), self.device)?;
        let inputs = [&spans, &queries, &memory.keys, &decoder.relevance, &memory.features];
        gpu::for_rows("weigh", rows, &[&query_width, &feature], &inputs, &[&weighted])?;
        let input = Tensor::cat(&[&weighted, &attention.state, &last_language], 1)?;
        let gates = &decoder.language_gates;
        let language = self.layer(input, &gates.weight, &gates.bias, 0, language_cell)?;
        Ok(Step { attention, spans, queries, language })
    }

    /// One LSTM step with gates = input · weight + added. With a `stride` of 0, `added` is a bias.
    fn layer(
        &self,
        input: Tensor,
        weight: &Tensor,
        added: &Tensor,
        stride: usize,
        last_cell: Tensor,
    ) -> Result<Layer> {
        let gates = input.matmul(&weight.detach())?;
        let (cell, state) = (last_cell.zeros_like()?, last_cell.zeros_like()?);
        let (count, hidden) = (cell.elem_count(), self.decoder.sizes.hidden);
        let outputs = [&gates, &cell, &state];
        gpu::for_elements("lstm", count, &[&hidden, &stride], &[added, &last_cell], &outputs)?;
        Ok(Layer { input, gates, last_cell, cell, state })
    }

    /// Leaves in the layer's gates their gradient, and returns that of its input.
    fn layer_backward(
        &self,
        layer: &Layer,
        weight: &Tensor,
        of_state: &Tensor,
        of_cell: &Tensor,
    ) -> Result<Tensor> {
        let (count, hidden) = (layer.cell.elem_count(), self.decoder.sizes.hidden);
        let (inputs, outputs) =
            ([&layer.last_cell, &layer.cell], [&layer.gates, of_state, of_cell]);
        gpu::for_elements("lstm_backward", count, &[&hidden], &inputs, &outputs)?;
        layer.gates.matmul(&weight.detach().t()?)
    }

    /// Adds `hidden` columns of `source`, from `first` on, to the first rows of `total`.
    fn add(&self, total: &Tensor, source: &Tensor, first: usize) -> Result<()> {
        let ((rows, stride), hidden) = (source.dims2()?, self.decoder.sizes.hidden);
        let count = rows * hidden;
        gpu::for_elements("add_columns", count, &[&hidden, &stride, &first], &[source], &[total])
    }

    /// Returns the gradients of the queries, the keys, the relevance and the features.
    fn backward(
        &self,
        steps: &[Step],
        sentences: &Layout,
        of_outputs: &Tensor,
    ) -> Result<[Tensor; 4]> {
        let Self { decoder, memory: Memory { keys, features, .. }, .. } = self;
        let Sizes { hidden, feature, attention, .. } = decoder.sizes;
        let Decoder { relevance, language_gates, recurrent_gates, .. } = decoder;
        let of_all_queries = zeros((sentences.inputs.len(), attention), self.device)?;
        let (of_keys, of_relevance, of_features) =
            (keys.zeros_like()?, relevance.zeros_like()?, features.zeros_like()?);
        let [of_attention, of_attention_cell, of_language, of_language_cell] =
            &self.zero_state(sentences.steps[0].len())?;
        for (step, rows) in steps.iter().zip(&sentences.steps).rev() {
            let own_rows = |all: &Tensor| all.narrow(0, rows.start, rows.len());
            self.add(of_language, &own_rows(of_outputs)?, 0)?;
            let (layer, weight) = (&step.language, &language_gates.weight);
            let of_input = self.layer_backward(layer, weight, of_language, of_language_cell)?;
            let of_queries = own_rows(&of_all_queries)?;
            let sizes: [&dyn gpu::Argument; 3] = [&attention, &feature, &of_input.dim(1)?];
            let inputs =
                [&step.spans, &step.queries, keys, relevance, features, &layer.input, &of_input];
            let outputs = [&of_queries, &of_keys, &of_relevance, &of_features];
            gpu::for_rows("weigh_backward", rows.len(), &sizes, &inputs, &outputs)?;
            self.add(of_attention, &of_input, feature)?;
            self.add(of_language, &of_input, feature + hidden)?;
            self.add(of_attention, &of_queries.matmul(&decoder.query.detach().t()?)?, 0)?;
            let (layer, weight) = (&step.attention, recurrent_gates);
            let of_input = self.layer_backward(layer, weight, of_attention, of_attention_cell)?;
            self.add(of_language, &of_input, 0)?;
            self.add(of_attention, &of_input, hidden)?;
        }
        Ok([of_all_queries, of_keys, of_relevance, of_features])
    }
}

pub(super) fn loss(
    decoder: &Decoder,
    memory: &Memory,
    sentences: &Layout,
    gates: &Tensor,
    mask: Mask,
) -> Result<Tensor> {
    let recurrence = Recurrence::new(decoder, memory);
    let (spans, mut steps) = (recurrence.spans(&sentences.clips)?, Vec::<Step>::new());
    for rows in &sentences.steps {
        let last = match steps.last() {
            Some(last) => last.state(|all| all.narrow(0, 0, rows.len()))?,
            None => recurrence.zero_state(rows.len())?,
        };
        let own_rows = |all: &Tensor| all.detach().narrow(0, rows.start, rows.len());
        steps.push(recurrence.advance(last, &own_rows(gates)?, own_rows(&spans)?)?);
    }
    let stacked =
        |part: fn(&Step) -> &Tensor| Tensor::cat(&Vec::from_iter(steps.iter().map(part)), 0);
    let (language, output) = (&decoder.language_gates, &decoder.output);
    let outputs = mask.apply(&stacked(|step| &step.language.state)?)?;
    let of_logits = output.forward(&outputs)?.detach();
    let loss = cross_entropy_on_gpu(&of_logits, &sentences.targets, 0.0)?;
    let of_outputs = mask.apply(&of_logits.matmul(&output.weight.detach().t()?)?)?;
    let [of_queries, of_keys, of_relevance, of_features] =
        recurrence.backward(&steps, sentences, &of_outputs)?;

    let of_attention_gates = stacked(|step| &step.attention.gates)?;
    let of_language_gates = stacked(|step| &step.language.gates)?;
    let of_weight =
        |inputs: fn(&Step) -> &Tensor, of_outputs| stacked(inputs)?.t()?.matmul(of_outputs);
    let of_recurrent = of_weight(|step| &step.attention.input, &of_attention_gates)?;
    let gradients = [
        (&output.weight, outputs.t()?.matmul(&of_logits)?),
        (&output.bias, of_logits.sum(0)?),
        (&language.weight, of_weight(|step| &step.language.input, &of_language_gates)?),
        (&language.bias, of_language_gates.sum(0)?),
        (&decoder.query, of_weight(|step| &step.attention.state, &of_queries)?),
        (&decoder.relevance, of_relevance),
        (&decoder.recurrent_gates, of_recurrent),
        (&memory.keys, of_keys),
        (&memory.features, of_features),
        (gates, of_attention_gates.clone()),
    ];
    gpu::loss_with_gradients(loss, gradients)
}

impl Stepper for Recurrence<'_> {
    fn device(&self) -> Device {
        self.device.clone()
    }

    fn step(&mut self, parents: &Tensor, words: &Tensor, clips: &[u32]) -> base::Result<Tensor> {
        let gates = self.decoder.input_gates(self.memory, words, clips, &mut Dropout::off())?;
        let last = match &self.last {
            Some(last) => last.state(|all| all.index_select(parents, 0))?,
            None => self.zero_state(clips.len())?,
        };
        let step = self.advance(last, &gates, self.spans(clips)?)?;
        Ok(self.decoder.output.forward(&self.last.insert(step).language.state)?.detach())
    }
}
