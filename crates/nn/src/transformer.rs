//! Transformer layers in T5's form: a norm before each part, ReLU, and no biases.

use std::sync::Arc;

use base::{Error, Result};
use candle_core::Tensor;
use serde::{Deserialize, Serialize};

use super::attention::{DistanceBias, Pattern};
use super::{Dropout, Linear, Norm, Parameters, Sequences, Spans, rows, spans_of};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StackSizes {
    pub width: usize,
    pub hidden: usize,
    pub heads: usize,
    pub layers: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Encoder,
    /// Self-attention, and cross-attention to a memory.
    CrossAttending,
    /// Causal self-attention, and cross-attention to a memory.
    Decoder,
}

/// The projections of multi-head attention.
pub struct MultiHead {
    heads: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
}

/// Rows projected to keys and values.
pub struct KeyValues {
    keys: Tensor,
    values: Tensor,
}

struct Layer {
    self_attention: (Norm, MultiHead),
    cross_attention: Option<(Norm, MultiHead)>,
    feed_forward: (Norm, Linear, Linear),
}

pub struct Stack {
    role: Role,
    layers: Vec<Layer>,
    norm: Norm,
    /// T5's relative position bias. Without it, sinusoidal positions are added to the input.
    pub bias: Option<Arc<DistanceBias>>,
}

/// The key-value cache of each layer: for the memory, and for the words decoded so far.
pub struct Cache {
    memory: Vec<Option<KeyValues>>,
    spans: Spans,
    earlier: Vec<KeyValues>,
    pub length: usize,
}

impl MultiHead {
    pub fn new(
        parameters: &mut Parameters,
        name: &str,
        width: usize,
        heads: usize,
    ) -> Result<Self> {
        if heads == 0 || !width.is_multiple_of(heads) {
            return Err(Error::Invalid(format!(
                "a width of {width} cannot be shared among {heads} heads; make it a multiple of them"
            )));
        }
        let [query, key, value, output] = ["query", "key", "value", "output"]
            .map(|part| Linear::without_bias(parameters, &format!("{name}.{part}"), width, width));
        Ok(Self { heads, query: query?, key: key?, value: value?, output: output? })
    }

    fn keys(&self, rows: &Tensor) -> Result<KeyValues> {
        Ok(KeyValues { keys: self.key.forward(rows)?, values: self.value.forward(rows)? })
    }

    fn pattern(&self, queries: Spans, keys: Spans) -> Pattern {
        Pattern { heads: self.heads, queries, keys, causal: false, bias: None }
    }

    fn attend(&self, rows: &Tensor, memory: &KeyValues, pattern: &Pattern) -> Result<Tensor> {
        let attended = pattern.attend(&self.query.forward(rows)?, &memory.keys, &memory.values)?;
        Ok(self.output.forward(&attended)?)
    }

    /// Sequence i of `queries` attends to sequence i of `memory`.
    pub fn forward(&self, queries: &Sequences, memory: &Sequences) -> Result<Tensor> {
        let pattern = self.pattern(queries.spans.clone(), memory.spans.clone());
        self.attend(&queries.rows, &self.keys(&memory.rows)?, &pattern)
    }
}

impl Layer {
    fn new(parameters: &mut Parameters, name: &str, sizes: StackSizes, role: Role) -> Result<Self> {
        let StackSizes { width, hidden, heads, .. } = sizes;
        let mut attention = |part: &str| -> Result<_> {
            let name = format!("{name}.{part}");
            let norm = Norm::new(parameters, &name, width)?;
            Ok((norm, MultiHead::new(parameters, &name, width, heads)?))
        };
        let self_attention = attention("own")?;
        let cross_attention = (role != Role::Encoder).then(|| attention("memory")).transpose()?;
        let norm = Norm::new(parameters, &format!("{name}.feed"), width)?;
        let widen = Linear::without_bias(parameters, &format!("{name}.feed.widen"), width, hidden)?;
        let narrow =
            Linear::without_bias(parameters, &format!("{name}.feed.narrow"), hidden, width)?;
        Ok(Self {
            self_attention,
            cross_attention,
            feed_forward: (norm, widen.then_relu(), narrow),
        })
    }

    /// Cross-attention, if the layer has it, and the feed-forward part.
    fn after_self_attention(
        &self,
        mut rows: Tensor,
        memory: Option<&KeyValues>,
        spans: &Spans,
        memory_spans: &Spans,
        dropout: &mut Dropout,
    ) -> Result<Tensor> {
        if let Some(((norm, attention), keys)) = self.cross_attention.as_ref().zip(memory) {
            let pattern = attention.pattern(spans.clone(), memory_spans.clone());
            let attended = attention.attend(&norm.forward(&rows)?, keys, &pattern)?;
            rows = (dropout.apply(&attended)? + rows)?;
        }
        let (norm, widen, narrow) = &self.feed_forward;
        Ok((dropout.apply(&narrow.forward(&widen.forward(&norm.forward(&rows)?)?)?)? + rows)?)
    }
}

impl Stack {
    pub fn new(
        parameters: &mut Parameters,
        name: &str,
        sizes: StackSizes,
        role: Role,
    ) -> Result<Self> {
        let layer = |number| Layer::new(parameters, &format!("{name}.{number}"), sizes, role);
        let layers = (0..sizes.layers).map(layer).collect::<Result<_>>()?;
        Ok(Self { role, layers, norm: Norm::new(parameters, name, sizes.width)?, bias: None })
    }

    fn self_pattern(&self, attention: &MultiHead, queries: Spans, keys: Spans) -> Pattern {
        let causal = self.role == Role::Decoder;
        Pattern { causal, bias: self.bias.clone(), ..attention.pattern(queries, keys) }
    }

    fn memory_keys(&self, memory: Option<&Sequences>) -> Result<Vec<Option<KeyValues>>> {
        let keys = |layer: &Layer| {
            let both = layer.cross_attention.as_ref().zip(memory);
            both.map(|((_, attention), memory)| attention.keys(&memory.rows)).transpose()
        };
        self.layers.iter().map(keys).collect()
    }

    /// Looks the sentences' words up in `table`, and adds their positions.
    pub fn embed(&self, table: &Tensor, sentences: &[Vec<u32>]) -> Result<Sequences> {
        let spans = spans_of(sentences.iter().map(Vec::len));
        let offsets = Vec::from_iter(spans.iter().flat_map(|span| 0..span.len() as u32));
        Ok(Sequences {
            rows: self.with_positions(rows(table, &sentences.concat())?, 0, &offsets)?,
            spans,
        })
    }

    /// Adds to row i the encoding of position `first + offsets[i]`, unless the stack has a bias.
    pub fn with_positions(
        &self,
        embedded: Tensor,
        first: usize,
        offsets: &[u32],
    ) -> Result<Tensor> {
        if self.bias.is_some() {
            return Ok(embedded);
        }
        let width = embedded.dim(1)?;
        let last = offsets.iter().max().map_or(0, |&last| last as usize);
        let waves = sinusoids(first..first + last + 1, width);
        let positions = rows(&Tensor::from_vec(waves, ((), width), embedded.device())?, offsets)?;
        Ok(((embedded * (width as f64).sqrt())? + positions)?)
    }

    pub fn forward(
        &self,
        input: &Sequences,
        memory: Option<&Sequences>,
        dropout: &mut Dropout,
    ) -> Result<Sequences> {
        let (mut rows, spans) = (dropout.apply(&input.rows)?, &input.spans);
        let memory_spans = memory.map_or(spans, |memory| &memory.spans);
        for (layer, memory) in self.layers.iter().zip(self.memory_keys(memory)?) {
            let (norm, attention) = &layer.self_attention;
            let normed = norm.forward(&rows)?;
            let pattern = self.self_pattern(attention, spans.clone(), spans.clone());
            let found = attention.attend(&normed, &attention.keys(&normed)?, &pattern)?;
            rows = (dropout.apply(&found)? + rows)?;
            rows =
                layer.after_self_attention(rows, memory.as_ref(), spans, memory_spans, dropout)?;
        }
        Ok(input.with(self.norm.forward(&rows)?))
    }

    pub fn cache(&self, memory: &Sequences) -> Result<Cache> {
        let spans = memory.spans.clone();
        Ok(Cache { memory: self.memory_keys(Some(memory))?, spans, earlier: vec![], length: 0 })
    }

    /// Row i of `input` continues row `parents[i]` of the last step, and reads memory `memories[i]`.
    pub fn step(
        &self,
        cache: &mut Cache,
        mut input: Tensor,
        parents: &Tensor,
        memories: &[u32],
    ) -> Result<Tensor> {
        let ((count, width), length) = (input.dims2()?, cache.length);
        let groups = || memories.chunk_by(|a, b| a == b);
        let query_spans = spans_of(groups().map(<[u32]>::len));
        let key_spans =
            Vec::from_iter(groups().map(|group| cache.spans[group[0] as usize].clone()));
        let (new_rows, all_rows) = (spans_of(vec![1; count]), spans_of(vec![length + 1; count]));
        let extended = |earlier: &Tensor, new: Tensor| {
            let kept = earlier.reshape(((), length * width))?.index_select(parents, 0)?;
            Tensor::cat(&[kept, new.detach()], 1)?.reshape(((), width))
        };
        let mut earlier = std::mem::take(&mut cache.earlier).into_iter();
        for (layer, memory) in self.layers.iter().zip(&cache.memory) {
            let (norm, attention) = &layer.self_attention;
            let normed = norm.forward(&input)?;
            let KeyValues { keys, values } = attention.keys(&normed)?;
            let all = match earlier.next() {
                Some(old) => KeyValues {
                    keys: extended(&old.keys, keys)?,
                    values: extended(&old.values, values)?,
                },
                None => KeyValues { keys: keys.detach(), values: values.detach() },
            };
            let pattern = self.self_pattern(attention, new_rows.clone(), all_rows.clone());
            let found = (attention.attend(&normed, &all, &pattern)? + input)?;
            let (memory, off) = (memory.as_ref(), &mut Dropout::off());
            input =
                layer.after_self_attention(found, memory, &query_spans, &key_spans, off)?.detach();
            cache.earlier.push(all);
        }
        cache.length += 1;
        Ok(self.norm.forward(&input)?)
    }
}

/// A row for each position p: sin and cos of p / 10000^(2i/width).
fn sinusoids(positions: std::ops::Range<usize>, width: usize) -> Vec<f32> {
    let value = |position: usize, column: usize| {
        let angle = position as f32 / 1e4_f32.powf((column / 2 * 2) as f32 / width as f32);
        if column.is_multiple_of(2) { angle.sin() } else { angle.cos() }
    };
    positions.flat_map(|position| (0..width).map(move |column| value(position, column))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{loss_and_gradients, new_parameters, wavy_sum};

    #[test]
    fn the_number_of_threads_changes_no_bit_of_a_stack_s_gradients() {
        let [one, sixteen] = [1, 16].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| {
                let mut parameters = new_parameters();
                let sizes = StackSizes { width: 96, hidden: 32, heads: 2, layers: 1 };
                let stack = Stack::new(&mut parameters, "stack", sizes, Role::Decoder).unwrap();
                let rows = parameters.uniform("rows", (420, sizes.width), 1.0).unwrap();
                let input = Sequences::of_length(rows, 7).unwrap();
                // Sequences that share a memory add to the same keys' gradients.
                let memory = input.select((0..60).map(|sequence| sequence / 3 * 3));
                let mut generator = base::random::stream(0, "", 0);
                let dropout = &mut Dropout::new(0.1, &mut generator);
                let output = stack.forward(&input, Some(&memory), dropout).unwrap();
                loss_and_gradients(&parameters, &wavy_sum(Ok(output.rows)))
            })
        });
        assert!(one == sixteen);
    }
}
