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
    /// Attends to a memory too.
    Reader,
    /// The same, and sees no later position.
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

/// Rows as attention reads them.
pub struct Keys {
    keys: Tensor,
    values: Tensor,
}

struct Layer {
    own: (Norm, MultiHead),
    of_memory: Option<(Norm, MultiHead)>,
    feed: (Norm, Linear, Linear),
}

pub struct Stack {
    role: Role,
    layers: Vec<Layer>,
    norm: Norm,
    /// With one, rows need no positions added.
    pub bias: Option<Arc<DistanceBias>>,
}

/// What a decoder keeps between words. For each layer: the memory's keys, and its sentences' own.
pub struct Cache {
    memory: Vec<Option<Keys>>,
    spans: Spans,
    earlier: Vec<Keys>,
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
        let mut part =
            |part| Linear::without_bias(parameters, &format!("{name}.{part}"), width, width);
        Ok(Self {
            heads,
            query: part("query")?,
            key: part("key")?,
            value: part("value")?,
            output: part("output")?,
        })
    }

    fn keys(&self, rows: &Tensor) -> Result<Keys> {
        Ok(Keys { keys: self.key.forward(rows)?, values: self.value.forward(rows)? })
    }

    fn pattern(&self, queries: Spans, keys: Spans) -> Pattern {
        Pattern { heads: self.heads, queries, keys, causal: false, bias: None }
    }

    fn attend(
        &self,
        rows: &Tensor,
        Keys { keys, values }: &Keys,
        pattern: &Pattern,
    ) -> Result<Tensor> {
        Ok(self.output.forward(&pattern.attend(&self.query.forward(rows)?, keys, values)?)?)
    }

    /// What each sequence of `queries` finds in the same of `memory`.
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
            Ok((
                Norm::new(parameters, &name, width)?,
                MultiHead::new(parameters, &name, width, heads)?,
            ))
        };
        Ok(Self {
            own: attention("own")?,
            of_memory: (role != Role::Encoder).then(|| attention("memory")).transpose()?,
            feed: (
                Norm::new(parameters, &format!("{name}.feed"), width)?,
                Linear::without_bias(parameters, &format!("{name}.feed.widen"), width, hidden)?
                    .then_relu(),
                Linear::without_bias(parameters, &format!("{name}.feed.narrow"), hidden, width)?,
            ),
        })
    }

    /// All that follows the layer's attention to its own rows.
    fn finish(
        &self,
        mut rows: Tensor,
        memory: Option<&Keys>,
        spans: [&Spans; 2],
        dropout: &mut Dropout,
    ) -> Result<Tensor> {
        if let Some(((norm, attention), keys)) = self.of_memory.as_ref().zip(memory) {
            let pattern = attention.pattern(spans[0].clone(), spans[1].clone());
            rows =
                (dropout.apply(&attention.attend(&norm.forward(&rows)?, keys, &pattern)?)? + rows)?;
        }
        let (norm, widen, narrow) = &self.feed;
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

    fn own_pattern(&self, attention: &MultiHead, queries: Spans, keys: Spans) -> Pattern {
        Pattern {
            causal: self.role == Role::Decoder,
            bias: self.bias.clone(),
            ..attention.pattern(queries, keys)
        }
    }

    fn memory_keys(&self, memory: Option<&Sequences>) -> Result<Vec<Option<Keys>>> {
        let keys = |layer: &Layer| {
            let both = layer.of_memory.as_ref().zip(memory);
            both.map(|((_, attention), memory)| attention.keys(&memory.rows)).transpose()
        };
        self.layers.iter().map(keys).collect()
    }

    /// The rows of a table for some sentences, ready for this stack.
    pub fn embed(&self, table: &Tensor, sentences: &[Vec<u32>]) -> Result<Sequences> {
        let spans = spans_of(sentences.iter().map(Vec::len));
        let places = Vec::from_iter(spans.iter().flat_map(|span| 0..span.len() as u32));
        Ok(Sequences { rows: self.placed(rows(table, &sentences.concat())?, 0, &places)?, spans })
    }

    /// Embedded words, with their positions: `first` + their `places`.
    pub fn placed(&self, embedded: Tensor, first: usize, places: &[u32]) -> Result<Tensor> {
        if self.bias.is_some() {
            return Ok(embedded);
        }
        let (width, last) =
            (embedded.dim(1)?, places.iter().max().map_or(0, |&last| last as usize));
        let waves = sinusoids(first..first + last + 1, width);
        let positions = rows(&Tensor::from_vec(waves, ((), width), embedded.device())?, places)?;
        Ok(((embedded * (width as f64).sqrt())? + positions)?)
    }

    pub fn forward(
        &self,
        input: &Sequences,
        memory: Option<&Sequences>,
        dropout: &mut Dropout,
    ) -> Result<Sequences> {
        let (mut rows, spans) = (dropout.apply(&input.rows)?, &input.spans);
        let both = [spans, memory.map_or(spans, |memory| &memory.spans)];
        for (layer, memory) in self.layers.iter().zip(self.memory_keys(memory)?) {
            let (normed, attention) = (layer.own.0.forward(&rows)?, &layer.own.1);
            let pattern = self.own_pattern(attention, spans.clone(), spans.clone());
            let found = attention.attend(&normed, &attention.keys(&normed)?, &pattern)?;
            rows =
                layer.finish((dropout.apply(&found)? + rows)?, memory.as_ref(), both, dropout)?;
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
        let readers = spans_of(groups().map(<[u32]>::len));
        let read: Spans = groups().map(|group| cache.spans[group[0] as usize].clone()).collect();
        let extended = |earlier: &Tensor, new: Tensor| {
            let kept = earlier.reshape(((), length * width))?.index_select(parents, 0)?;
            Tensor::cat(&[kept, new.detach()], 1)?.reshape(((), width))
        };
        let mut earlier = std::mem::take(&mut cache.earlier).into_iter();
        for (layer, memory) in self.layers.iter().zip(&cache.memory) {
            let (normed, attention) = (layer.own.0.forward(&input)?, &layer.own.1);
            let Keys { keys, values } = attention.keys(&normed)?;
            let all = match earlier.next() {
                Some(old) => Keys {
                    keys: extended(&old.keys, keys)?,
                    values: extended(&old.values, values)?,
                },
                None => Keys { keys: keys.detach(), values: values.detach() },
            };
            let pattern = self.own_pattern(
                attention,
                spans_of(vec![1; count]),
                spans_of(vec![length + 1; count]),
            );
            let found = (attention.attend(&normed, &all, &pattern)? + input)?;
            input = layer
                .finish(found, memory.as_ref(), [&readers, &read], &mut Dropout::off())?
                .detach();
            cache.earlier.push(all);
        }
        cache.length += 1;
        Ok(self.norm.forward(&input)?)
    }
}

/// A row for each position p: sin and cos of p / 10000^(2i/width).
fn sinusoids(positions: std::ops::Range<usize>, width: usize) -> Vec<f32> {
    let value = |position: usize, place: usize| {
        let angle = position as f32 / 1e4_f32.powf((place / 2 * 2) as f32 / width as f32);
        if place.is_multiple_of(2) { angle.sin() } else { angle.cos() }
    };
    positions.flat_map(|position| (0..width).map(move |place| value(position, place))).collect()
}
