//! The Transformer of every tower: x += attention(norm(x)), then x += MLP(norm(x)), in each layer.

use std::borrow::Cow;
use std::ops::Range;

use base::Result;
use candle_core::{Device, Tensor};
use nn::fused::values;
use nn::kernels::{softmax, vectorised};
use nn::matrix::Matrix;
use nn::packed::Packed;

use super::backend::{Backend, TensorDense};
use super::checkpoint::{Checkpoint, ModelConfig};
use super::layers::{Dense, DenseWeights, Gelu, Norm};

/// What a family of models calls a layer's parts.
pub(super) struct Names {
    pub(super) norms: [&'static str; 2],
    /// The queries, keys, values and output.
    pub(super) attention: [&'static str; 4],
    /// The MLP's two layers.
    pub(super) mlp: [&'static str; 2],
    /// The factors of the two residual branches, if it has any.
    pub(super) scales: Option<[&'static str; 2]>,
    pub(super) gelu: Gelu,
}

pub(super) struct Encoder {
    pub(super) width: usize,
    pub(super) heads: usize,
    pub(super) epsilon: f32,
    /// How many sequences in a row are the frames of one clip, and exchange messages.
    pub(super) frames: usize,
    /// Whether a token attends only to those up to itself.
    pub(super) is_causal: bool,
    /// As in BERT: x = norm(x + attention(x)), then x = norm(x + MLP(x)).
    pub(super) is_post_norm: bool,
    gelu: Gelu,
    layers: Layers,
}

enum Layers {
    Fused(Vec<Layer<Dense>>),
    Tensors(Vec<Layer<TensorDense>>, Device),
}

struct Layer<D> {
    /// X-CLIP's: each sequence's first token is mapped to a message, a clip's messages attend to
    /// each other, and each replaces its sequence's last token.
    message: Option<(D, Attention<D>)>,
    attention: Attention<D>,
    norm: Norm,
    widen: D,
    narrow: D,
}

struct Attention<D> {
    norm: Norm,
    /// To the queries, keys and values, side by side. The queries are divided by √size.
    project: D,
    merge: D,
}

/// Which tokens of a sequence are wanted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Output {
    All,
    First,
    Last,
}

impl Output {
    fn among(self, length: usize) -> Range<usize> {
        match self {
            Self::All => 0..length,
            Self::First => 0..1,
            Self::Last => length - 1..length,
        }
    }
}

impl Encoder {
    /// Loads the layers `{prefix}.0`, `{prefix}.1`, and so on.
    pub(super) fn load(
        checkpoint: &Checkpoint,
        prefix: &str,
        names: &Names,
        config: Option<&ModelConfig>,
        backend: &Backend,
    ) -> Result<Self> {
        let [_, width] = checkpoint.shape(&format!("{prefix}.0.{}.weight", names.mlp[0]))?;
        let heads = config.and_then(|config| config.num_attention_heads).unwrap_or(12);
        let epsilon = config.and_then(|config| config.layer_norm_eps).unwrap_or(1e-6);
        if !width.is_multiple_of(heads) {
            return Err(checkpoint.misfit("the config's num_attention_heads"));
        }
        let loaded = (0..)
            .map(|number| format!("{prefix}.{number}"))
            .take_while(|layer| checkpoint.has(&format!("{layer}.{}.weight", names.norms[0])))
            .map(|layer| Layer::load(checkpoint, &layer, names, width, heads, epsilon));
        let layers = match backend {
            Backend::Fused(numbers) => {
                let dense = |weights| Ok(Dense::new(weights, *numbers));
                Layers::Fused(loaded.map(|layer| layer?.convert(dense)).collect::<Result<_>>()?)
            }
            Backend::Tensors(device, number, _) => {
                let dense = |weights| TensorDense::new(weights, device, *number);
                let layers = loaded.map(|layer| layer?.convert(dense));
                Layers::Tensors(layers.collect::<Result<_>>()?, device.clone())
            }
        };
        Ok(Self {
            width,
            heads,
            epsilon,
            frames: 1,
            is_causal: false,
            is_post_norm: false,
            gelu: names.gelu,
            layers,
        })
    }

    /// `tokens` are rows, `length` for each sequence.
    pub(super) fn forward(
        &self,
        tokens: Vec<f32>,
        length: usize,
        output: Output,
    ) -> Result<Vec<f32>> {
        match &self.layers {
            Layers::Fused(layers) => Ok(self.fused(layers, tokens, length, output)),
            Layers::Tensors(_, device) => {
                let tokens =
                    self.of_tensor(Tensor::from_vec(tokens, ((), length, self.width), device)?)?;
                let wanted = output.among(length);
                Ok(values(&tokens.narrow(1, wanted.start, wanted.len())?)?)
            }
        }
    }

    /// `tokens` are (sequences, length, width).
    pub(super) fn of_tensor(&self, tokens: Tensor) -> candle_core::Result<Tensor> {
        let Layers::Tensors(layers, _) = &self.layers else {
            candle_core::bail!("this tower's weights are not on the device")
        };
        let tokens =
            layers.iter().try_fold(tokens, |tokens, layer| self.tensor_layer(layer, tokens))?;
        if layers.iter().any(|layer| layer.narrow.may_overflow())
            && !values(&tokens.sum(2)?)?.iter().all(|total| total.is_finite())
        {
            candle_core::bail!(
                "the model's values are too large for 16 bits; use `--set backbone.precision=f32`"
            );
        }
        Ok(tokens)
    }

    fn fused(
        &self,
        layers: &[Layer<Dense>],
        mut tokens: Vec<f32>,
        length: usize,
        output: Output,
    ) -> Vec<f32> {
        let width = self.width;
        let of_each = |rows: &[f32], output: Output| -> Vec<f32> {
            let Range { start, end } = output.among(length);
            rows.chunks_exact(length * width)
                .flat_map(|own| &own[start * width..end * width])
                .copied()
                .collect()
        };
        for (layer, number) in layers.iter().zip(1..) {
            if let Some((compose, exchange)) = &layer.message {
                let mut messages = compose.forward(&of_each(&tokens, Output::First));
                let heard = self.attended(exchange, &messages, self.frames);
                exchange.merge.add_to(&mut messages, &heard);
                let last_tokens = tokens.chunks_exact_mut(width).skip(length - 1).step_by(length);
                last_tokens
                    .zip(messages.chunks_exact(width))
                    .for_each(|(token, message)| token.copy_from_slice(message));
            }
            let mut attended = self.attended(&layer.attention, &tokens, length);
            // After the last attention, no token affects another.
            if number == layers.len() && output != Output::All {
                (tokens, attended) = (of_each(&tokens, output), of_each(&attended, output));
            }
            layer.attention.merge.add_to(&mut tokens, &attended);
            tokens = self.after(&layer.attention.norm, tokens);
            let mut hidden = layer.widen.forward(&self.before(&layer.norm, &tokens));
            self.gelu.apply(&mut hidden);
            layer.narrow.add_to(&mut tokens, &hidden);
            tokens = self.after(&layer.norm, tokens);
        }
        tokens
    }

    /// What a residual branch reads.
    fn before<'a>(&self, norm: &Norm, tokens: &'a [f32]) -> Cow<'a, [f32]> {
        if self.is_post_norm { tokens.into() } else { norm.forward(tokens).into() }
    }

    /// What becomes of the sum with a residual branch.
    fn after(&self, norm: &Norm, tokens: Vec<f32>) -> Vec<f32> {
        if self.is_post_norm { norm.forward(&tokens) } else { tokens }
    }

    /// x + branch(norm(x)), or norm(x + branch(x)).
    fn residual(
        &self,
        norm: &Norm,
        tokens: Tensor,
        branch: impl Fn(&Tensor) -> candle_core::Result<Tensor>,
    ) -> candle_core::Result<Tensor> {
        match self.is_post_norm {
            true => norm.of_tensor(&(&tokens + branch(&tokens)?)?),
            false => &tokens + branch(&norm.of_tensor(&tokens)?)?,
        }
    }

    /// The heads' results, before they are merged.
    fn attended(&self, attention: &Attention<Dense>, tokens: &[f32], length: usize) -> Vec<f32> {
        let projected = attention.project.forward(&self.before(&attention.norm, tokens));
        let (mut attended, size) = (vec![0.0; tokens.len()], self.width * length);
        for (projected, attended) in
            projected.chunks_exact(3 * size).zip(attended.chunks_exact_mut(size))
        {
            self.attend(projected, attended, length);
        }
        attended
    }

    /// softmax(Q·Kᵀ/√size)·V of one sequence, head by head.
    fn attend(&self, projected: &[f32], attended: &mut [f32], length: usize) {
        let (width, size, stride) = (self.width, self.width / self.heads, 3 * self.width);
        for first in (0..width).step_by(size) {
            let part = |part: usize| &projected[part * width + first..];
            let [queries, keys, values] =
                [0, 1, 2].map(|at| Matrix::strided(part(at), (length, size), stride));
            let mut weights = vec![0.0; length * length];
            Packed::new(keys.transposed()).add_strided_product(queries, &mut weights, length);
            vectorised(
                #[inline(always)]
                || {
                    for (token, row) in weights.chunks_exact_mut(length).enumerate() {
                        let (seen, later) =
                            row.split_at_mut(if self.is_causal { token + 1 } else { length });
                        softmax(seen);
                        later.fill(0.0);
                    }
                },
            );
            let weights = Matrix::new(&weights, length);
            Packed::new(values).add_strided_product(weights, &mut attended[first..], width);
        }
    }

    fn tensor_layer(
        &self,
        layer: &Layer<TensorDense>,
        mut tokens: Tensor,
    ) -> candle_core::Result<Tensor> {
        if let Some((compose, exchange)) = &layer.message {
            let messages = compose.forward(&tokens.narrow(1, 0, 1)?.contiguous()?)?;
            let by_clip = messages.reshape(((), self.frames, self.width))?;
            let messages = self.with_attention(exchange, by_clip)?.reshape(messages.shape())?;
            tokens = Tensor::cat(&[tokens.narrow(1, 0, tokens.dim(1)? - 1)?, messages], 1)?
                .contiguous()?;
        }
        let tokens = self.with_attention(&layer.attention, tokens)?;
        self.residual(&layer.norm, tokens, |rows| {
            layer.narrow.forward(&self.gelu.of_tensor(&layer.widen.forward(rows)?)?)
        })
    }

    fn with_attention(
        &self,
        attention: &Attention<TensorDense>,
        tokens: Tensor,
    ) -> candle_core::Result<Tensor> {
        self.residual(&attention.norm, tokens, |rows| self.tensor_attention(attention, rows))
    }

    fn tensor_attention(
        &self,
        attention: &Attention<TensorDense>,
        tokens: &Tensor,
    ) -> candle_core::Result<Tensor> {
        let (sequences, length, _) = tokens.dims3()?;
        let projected = (attention.project.forward(tokens)?)
            .reshape((sequences, length, 3, self.heads, ()))?
            .permute((2, 0, 3, 1, 4))?
            .contiguous()?;
        let mut scores = projected.get(0)?.matmul(&projected.get(1)?.t()?)?;
        if self.is_causal {
            let seen = Tensor::tril2(length, scores.dtype(), scores.device())?;
            scores = scores.broadcast_add(&seen.affine(1e30, -1e30)?)?;
        }
        let weights = candle_nn::ops::softmax_last_dim(&scores)?;
        let attended =
            weights.matmul(&projected.get(2)?)?.transpose(1, 2)?.reshape(tokens.shape())?;
        attention.merge.forward(&attended)
    }
}

impl Layer<DenseWeights> {
    fn load(
        checkpoint: &Checkpoint,
        layer: &str,
        names: &Names,
        width: usize,
        heads: usize,
        epsilon: f32,
    ) -> Result<Self> {
        let dense = |part: &str, inputs, outputs| {
            DenseWeights::load(checkpoint, &format!("{layer}.{part}"), inputs, outputs)
        };
        let scaled = |dense: DenseWeights, branch: usize| match names.scales {
            Some(scales) => checkpoint
                .values(&format!("{layer}.{}", scales[branch]), width)
                .map(|factors| dense.scaled(&factors)),
            None => Ok(dense),
        };
        let norm = |part: &str| Norm::load(checkpoint, &format!("{layer}.{part}"), width, epsilon);
        let attention = |before: &str, [queries, keys, values, output]: [&str; 4]| -> Result<_> {
            let mut project = DenseWeights { weight: vec![], bias: vec![] };
            for part in [queries, keys, values] {
                let DenseWeights { weight, bias } = dense(part, width, width)?;
                project.weight.extend(weight);
                project.bias.extend(bias);
            }
            Ok(Attention {
                norm: norm(before)?,
                project: project.scaled(&vec![((width / heads) as f32).sqrt().recip(); width]),
                merge: scaled(dense(output, width, width)?, 0)?,
            })
        };
        let mut message = None;
        if checkpoint.has(&format!("{layer}.message_fc.weight")) {
            let parts = ["q", "k", "v", "out"].map(|part| format!("message_attn.{part}_proj"));
            let exchange = attention("message_ln", parts.each_ref().map(String::as_str))?;
            message = Some((dense("message_fc", width, width)?, exchange));
        }
        let [hidden, _] = checkpoint.shape(&format!("{layer}.{}.weight", names.mlp[0]))?;
        Ok(Self {
            message,
            attention: attention(names.norms[0], names.attention)?,
            norm: norm(names.norms[1])?,
            widen: dense(names.mlp[0], width, hidden)?,
            narrow: scaled(dense(names.mlp[1], hidden, width)?, 1)?,
        })
    }

    fn convert<D>(self, convert: impl Fn(DenseWeights) -> Result<D>) -> Result<Layer<D>> {
        let attention = |Attention { norm, project, merge }| -> Result<_> {
            Ok(Attention { norm, project: convert(project)?, merge: convert(merge)? })
        };
        let message =
            |(compose, exchange)| -> Result<_> { Ok((convert(compose)?, attention(exchange)?)) };
        Ok(Layer {
            message: self.message.map(message).transpose()?,
            attention: attention(self.attention)?,
            norm: self.norm,
            widen: convert(self.widen)?,
            narrow: convert(self.narrow)?,
        })
    }
}
