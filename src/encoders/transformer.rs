//! The Transformer of every tower: x += attention(norm(x)), then x += MLP(norm(x)), in each layer.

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
    gelu: Gelu,
    layers: Layers,
}

enum Layers {
    Fused(Vec<Layer<Dense>>),
    Tensors(Vec<Layer<TensorDense>>, Device),
}

struct Layer<D> {
    norms: [Norm; 2],
    /// To the queries, keys and values, side by side. The queries are divided by √size.
    project: D,
    merge: D,
    widen: D,
    narrow: D,
}

/// Which tokens of a sequence are wanted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Output {
    All,
    Last,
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
            Backend::Fused(kernel) => {
                let dense = |weights| Ok(Dense::new(weights, *kernel));
                Layers::Fused(loaded.map(|layer| layer?.convert(dense)).collect::<Result<_>>()?)
            }
            Backend::Tensors(device, number, _) => {
                let dense = |weights| TensorDense::new(weights, device, *number);
                let layers = loaded.map(|layer| layer?.convert(dense));
                Layers::Tensors(layers.collect::<Result<_>>()?, device.clone())
            }
        };
        Ok(Self { width, heads, epsilon, gelu: names.gelu, layers })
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
                let first = if output == Output::Last { length - 1 } else { 0 };
                Ok(values(&tokens.narrow(1, first, length - first)?)?)
            }
        }
    }

    /// `tokens` are (sequences, length, width).
    pub(super) fn of_tensor(&self, tokens: Tensor) -> candle_core::Result<Tensor> {
        match &self.layers {
            Layers::Tensors(layers, _) => {
                layers.iter().try_fold(tokens, |tokens, layer| self.tensor_layer(layer, tokens))
            }
            Layers::Fused(_) => candle_core::bail!("this tower's weights are not on the device"),
        }
    }

    fn fused(
        &self,
        layers: &[Layer<Dense>],
        mut tokens: Vec<f32>,
        length: usize,
        output: Output,
    ) -> Vec<f32> {
        let width = self.width;
        let last_of_each = |rows: Vec<f32>| -> Vec<f32> {
            rows.chunks_exact(width).skip(length - 1).step_by(length).flatten().copied().collect()
        };
        for (layer, number) in layers.iter().zip(1..) {
            let projected = layer.project.forward(&layer.norms[0].forward(&tokens));
            let mut attended = vec![0.0; tokens.len()];
            let sequences = projected.chunks_exact(3 * width * length);
            for (projected, attended) in sequences.zip(attended.chunks_exact_mut(width * length)) {
                self.attend(projected, attended, length);
            }
            // After the last attention, no token affects another.
            if number == layers.len() && output == Output::Last {
                (tokens, attended) = (last_of_each(tokens), last_of_each(attended));
            }
            layer.merge.add_to(&mut tokens, &attended);
            let mut hidden = layer.widen.forward(&layer.norms[1].forward(&tokens));
            self.gelu.apply(&mut hidden);
            layer.narrow.add_to(&mut tokens, &hidden);
        }
        tokens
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
                    for row in weights.chunks_exact_mut(length) {
                        softmax(row);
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
        tokens: Tensor,
    ) -> candle_core::Result<Tensor> {
        let (sequences, length, _) = tokens.dims3()?;
        let projected = (layer.project.forward(&layer.norms[0].of_tensor(&tokens)?)?)
            .reshape((sequences, length, 3, self.heads, ()))?
            .permute((2, 0, 3, 1, 4))?
            .contiguous()?;
        let scores = projected.get(0)?.matmul(&projected.get(1)?.t()?)?;
        let weights = candle_nn::ops::softmax_last_dim(&scores)?;
        let attended =
            weights.matmul(&projected.get(2)?)?.transpose(1, 2)?.reshape(tokens.shape())?;
        let tokens = (tokens + layer.merge.forward(&attended)?)?;
        let hidden = layer.widen.forward(&layer.norms[1].of_tensor(&tokens)?)?;
        tokens + layer.narrow.forward(&self.gelu.of_tensor(&hidden)?)?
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
        let mut project = DenseWeights { weight: vec![], bias: vec![] };
        for part in &names.attention[..3] {
            let DenseWeights { weight, bias } = dense(part, width, width)?;
            project.weight.extend(weight);
            project.bias.extend(bias);
        }
        let [hidden, _] = checkpoint.shape(&format!("{layer}.{}.weight", names.mlp[0]))?;
        Ok(Self {
            norms: [norm(names.norms[0])?, norm(names.norms[1])?],
            project: project.scaled(&vec![((width / heads) as f32).sqrt().recip(); width]),
            merge: scaled(dense(names.attention[3], width, width)?, 0)?,
            widen: dense(names.mlp[0], width, hidden)?,
            narrow: scaled(dense(names.mlp[1], hidden, width)?, 1)?,
        })
    }

    fn convert<D>(self, convert: impl Fn(DenseWeights) -> Result<D>) -> Result<Layer<D>> {
        Ok(Layer {
            norms: self.norms,
            project: convert(self.project)?,
            merge: convert(self.merge)?,
            widen: convert(self.widen)?,
            narrow: convert(self.narrow)?,
        })
    }
}
