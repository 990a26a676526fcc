//! A frozen Llama language model that continues several texts at once.

use base::Result;
use candle_core::{Device, Tensor};
use nn::fused::values;
use nn::kernels::{add_scaled, dot, sigmoid, softmax, vectorised};

use crate::encoders::backend::{Backend, TensorDense};
use crate::encoders::checkpoint::{Checkpoint, ModelConfig};
use crate::encoders::layers::{Dense, DenseWeights};

const LAYERS: &str = "model.text_model.layers";

/// A dense layer from rows on the host to rows on the host, wherever its weights are.
pub(super) enum Projection {
    Fused(Dense),
    Tensors(TensorDense, Device, usize),
}

impl Projection {
    /// The layers `names`, which have no bias, side by side.
    pub(super) fn load(
        checkpoint: &Checkpoint,
        names: &[String],
        inputs: usize,
        backend: &Backend,
    ) -> Result<Self> {
        let mut weight = Vec::new();
        for name in names.iter().map(|name| format!("{name}.weight")) {
            let [outputs, _] = checkpoint.shape(&name)?;
            weight.extend(checkpoint.values(&name, outputs * inputs)?);
        }
        let weights = DenseWeights { bias: vec![0.0; weight.len() / inputs], weight };
        Ok(match backend {
            Backend::Fused(numbers) => Self::Fused(Dense::new(weights, *numbers)),
            Backend::Tensors(device, number, _) => {
                Self::Tensors(TensorDense::new(weights, device, *number)?, device.clone(), inputs)
            }
        })
    }

    pub(super) fn forward(&self, rows: &[f32]) -> Result<Vec<f32>> {
        match self {
            Self::Fused(dense) => Ok(dense.forward(rows)),
            Self::Tensors(dense, device, inputs) => {
                Ok(values(&dense.forward(&Tensor::from_slice(rows, (1, (), *inputs), device)?)?)?)
            }
        }
    }
}

pub(super) struct Llama {
    pub(super) width: usize,
    heads: usize,
    /// The width of a token's keys. Several heads share each head of keys and values.
    key_width: usize,
    epsilon: f32,
    /// The angle by which each pair of a head's values turns, for each position.
    frequencies: Vec<f32>,
    layers: Vec<Layer>,
    norm: Vec<f32>,
    output: Projection,
}

struct Layer {
    norms: [Vec<f32>; 2],
    /// To the queries, keys and values, side by side.
    project: Projection,
    merge: Projection,
    /// To the gates and what they let through, side by side.
    widen: Projection,
    narrow: Projection,
}

/// One text's KV cache: for each layer, every token's keys and then its values.
#[derive(Default)]
pub(super) struct Past(Vec<Vec<f32>>);

impl Llama {
    pub(super) fn load(checkpoint: &Checkpoint, backend: &Backend) -> Result<Self> {
        let defaults = ModelConfig::default();
        let config = checkpoint.config.text_config.as_deref().unwrap_or(&defaults);
        let shape = |part: &str| checkpoint.shape::<2>(&format!("{LAYERS}.0.{part}.weight"));
        let ([key_width, width], [hidden, _]) = (shape("self_attn.k_proj")?, shape("mlp.up_proj")?);
        let heads = config.num_attention_heads.unwrap_or(0);
        let size = width.checked_div(heads).filter(|&size| size > 0 && size * heads == width);
        let fits = |&size: &usize| {
            size.is_multiple_of(2)
                && key_width.is_multiple_of(size)
                && width.is_multiple_of(key_width)
        };
        let size = size.filter(fits).ok_or_else(|| checkpoint.misfit("num_attention_heads"))?;
        let layer = |name: String| {
            let dense = |parts: &[&str], inputs, outputs: usize| {
                let names = Vec::from_iter(parts.iter().map(|part| format!("{name}.{part}")));
                let rows = |name: &String| Ok(checkpoint.shape::<2>(&format!("{name}.weight"))?[0]);
                if names.iter().map(rows).sum::<Result<usize>>()? != outputs {
                    return Err(checkpoint.misfit(&names[0]));
                }
                Projection::load(checkpoint, &names, inputs, backend)
            };
            let norm = |part: &str| checkpoint.values(&format!("{name}.{part}.weight"), width);
            let attention = ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"];
            Ok(Layer {
                norms: [norm("input_layernorm")?, norm("post_attention_layernorm")?],
                project: dense(&attention, width, width + 2 * key_width)?,
                merge: dense(&["self_attn.o_proj"], width, width)?,
                widen: dense(&["mlp.gate_proj", "mlp.up_proj"], width, 2 * hidden)?,
                narrow: dense(&["mlp.down_proj"], hidden, width)?,
            })
        };
        let names = (0..).map(|number| format!("{LAYERS}.{number}"));
        let names = names.take_while(|name| checkpoint.has(&format!("{name}.mlp.up_proj.weight")));
        let base =
            config.rope_parameters.as_deref().unwrap_or(config).rope_theta.unwrap_or(10_000.0);
        let frequency = |pair: usize| base.powf(-2.0 * pair as f32 / size as f32);
        Ok(Self {
            width,
            heads,
            key_width,
            epsilon: config.rms_norm_eps.unwrap_or(1e-6),
            frequencies: (0..size / 2).map(frequency).collect(),
            layers: names.map(layer).collect::<Result<_>>()?,
            norm: checkpoint.values("model.text_model.norm.weight", width)?,
            output: Projection::load(checkpoint, &["lm_head".into()], width, backend)?,
        })
    }

    /// Adds as many of the `tokens` to each text, and returns a row for each: its next token's logits.
    pub(super) fn advance(
        &self,
        texts: &mut [&mut Past],
        mut tokens: Vec<f32>,
    ) -> Result<Vec<f32>> {
        let (width, count) = (self.width, tokens.len() / self.width);
        let each = count / texts.len();
        texts.iter_mut().for_each(|past| past.0.resize(self.layers.len(), vec![]));
        for (number, layer) in self.layers.iter().enumerate() {
            let mut projected = layer.project.forward(&self.normed(&tokens, &layer.norms[0]))?;
            let mut attended = vec![0.0; tokens.len()];
            let rows = projected.chunks_exact_mut(width + 2 * self.key_width);
            for (row, (own, attended)) in rows.zip(attended.chunks_exact_mut(width)).enumerate() {
                self.attend(own, &mut texts[row / each].0[number], attended);
            }
            add_scaled(&mut tokens, 1.0, &layer.merge.forward(&attended)?);
            let wide = layer.widen.forward(&self.normed(&tokens, &layer.norms[1]))?;
            add_scaled(&mut tokens, 1.0, &layer.narrow.forward(&gated(&wide, count))?);
        }
        let last = tokens.chunks_exact(width).skip(each - 1).step_by(each);
        self.output.forward(&self.normed(&Vec::from_iter(last).concat(), &self.norm))
    }

    /// RMS normalisation.
    fn normed(&self, rows: &[f32], gains: &[f32]) -> Vec<f32> {
        let mut output = Vec::with_capacity(rows.len());
        for row in rows.chunks_exact(self.width) {
            let scale = (dot(row, row) / self.width as f32 + self.epsilon).sqrt().recip();
            output.extend(row.iter().zip(gains).map(|(value, gain)| value * scale * gain));
        }
        output
    }

    /// Adds a token's keys and values to the `past`, to which its queries then attend.
    fn attend(&self, token: &mut [f32], past: &mut Vec<f32>, attended: &mut [f32]) {
        let (size, stride) = (self.width / self.heads, 2 * self.key_width);
        let position = (past.len() / stride) as f32;
        let turns = Vec::from_iter(self.frequencies.iter().map(|own| (position * own).sin_cos()));
        for head in token[..self.width + self.key_width].chunks_exact_mut(size) {
            let (firsts, seconds) = head.split_at_mut(size / 2);
            for ((x, y), (sin, cos)) in firsts.iter_mut().zip(seconds).zip(&turns) {
                (*x, *y) = (*x * cos - *y * sin, *y * cos + *x * sin);
            }
        }
        past.extend_from_slice(&token[self.width..]);
        let (sharing, scale) = (self.width / self.key_width, (size as f32).sqrt().recip());
        let mut weights = vec![0.0; past.len() / stride];
        vectorised(
            #[inline(always)]
            || {
                for (head, result) in attended.chunks_exact_mut(size).enumerate() {
                    let (query, first) = (&token[head * size..][..size], head / sharing * size);
                    for (weight, earlier) in weights.iter_mut().zip(past.chunks_exact(stride)) {
                        *weight = scale * dot(query, &earlier[first..][..size]);
                    }
                    softmax(&mut weights);
                    for (&weight, earlier) in weights.iter().zip(past.chunks_exact(stride)) {
                        add_scaled(result, weight, &earlier[self.key_width + first..][..size]);
                    }
                }
            },
        );
    }
}

/// SwiGLU: g·σ(g)·x, where each of `count` rows has its gates g and then its values x.
fn gated(wide: &[f32], count: usize) -> Vec<f32> {
    let hidden = wide.len() / count / 2;
    let mut output = vec![0.0; count * hidden];
    vectorised(
        #[inline(always)]
        || {
            for (output, row) in output.chunks_exact_mut(hidden).zip(wide.chunks_exact(2 * hidden))
            {
                for ((output, &gate), value) in output.iter_mut().zip(row).zip(&row[hidden..]) {
                    *output = gate * sigmoid(gate) * value;
                }
            }
        },
    );
    output
}
