//! DINOv2: a frame's vector is its class token, and a region's the mean of its patches.

use base::Result;
use candle_core::Tensor;
use nn::kernels::add_scaled;

use super::ClipEncoder;
use super::backend::{Backend, TensorDense};
use super::checkpoint::Checkpoint;
use super::layers::{Dense, Gelu, Maker, Norm};
use super::patches::{IMAGENET, Patches};
use super::transformer::{Encoder, Names, Output};
use super::vision_tower::{ImageModel, OnCpu, OnGpu, VisionTower};

const NAMES: Names = Names {
    norms: ["norm1", "norm2"],
    attention: [
        "attention.attention.query",
        "attention.attention.key",
        "attention.attention.value",
        "attention.output.dense",
    ],
    mlp: ["mlp.fc1", "mlp.fc2"],
    scales: Some(["layer_scale1.lambda1", "layer_scale2.lambda1"]),
    gelu: Gelu::Exact,
};
/// Patches a side, which makes a picture of 224 pixels.
const ACROSS: usize = 16;

struct Vision<D> {
    patches: Patches<D>,
    /// The class token, then each patch's position.
    start: Vec<f32>,
    encoder: Encoder,
    norm: Norm,
}

pub(super) fn clip_encoder(
    checkpoint: &Checkpoint,
    grid: usize,
    backend: &Backend,
) -> Result<Box<dyn ClipEncoder>> {
    VisionTower::load::<Vision<Dense>, Vision<TensorDense>>(checkpoint, grid, backend)
}

impl<D: Send + Sync> ImageModel<D> for Vision<D> {
    fn load(checkpoint: &Checkpoint, backend: &Backend, dense: Maker<D>) -> Result<Self> {
        const POSITIONS: &str = "embeddings.position_embeddings";
        const PATCHES: &str = "embeddings.patch_embeddings.projection";
        let config = Some(&checkpoint.config);
        let encoder = Encoder::load(checkpoint, "encoder.layer", &NAMES, config, backend)?;
        let width = encoder.width;
        let trained = (checkpoint.shape::<3>(POSITIONS)?[1] - 1).isqrt().max(1);
        let positions = checkpoint.values(POSITIONS, (1 + trained * trained) * width)?;
        let mut start = checkpoint.values("embeddings.cls_token", width)?;
        add_scaled(&mut start, 1.0, &positions[..width]);
        for patch in 0..ACROSS * ACROSS {
            let mut position = vec![0.0; width];
            for (row, above) in bicubic(patch / ACROSS, trained) {
                for (column, beside) in bicubic(patch % ACROSS, trained) {
                    let known = &positions[(1 + row * trained + column) * width..];
                    add_scaled(&mut position, above * beside, known);
                }
            }
            start.extend(position);
        }
        Ok(Self {
            patches: Patches::load(checkpoint, PATCHES, width, IMAGENET, dense)?,
            start,
            norm: Norm::load(checkpoint, "layernorm", width, encoder.epsilon)?,
            encoder,
        })
    }

    fn sizes(&self) -> [usize; 3] {
        [ACROSS, self.patches.size, self.encoder.width]
    }
}

impl OnGpu for Vision<TensorDense> {
    fn embed(&self, pictures: &Tensor, cells: &Tensor) -> candle_core::Result<Tensor> {
        let start = Tensor::from_slice(&self.start, ((), self.encoder.width), pictures.device())?;
        let tokens =
            self.patches.tokens(pictures)?.pad_with_zeros(1, 1, 0)?.broadcast_add(&start)?;
        let tokens = self.norm.of_tensor(&self.encoder.of_tensor(tokens)?)?;
        let means = cells.broadcast_div(&cells.sum_keepdim(1)?)?.pad_with_zeros(1, 1, 0)?;
        Tensor::cat(&[tokens.narrow(1, 0, 1)?, means.broadcast_matmul(&tokens)?], 1)
    }
}

impl OnCpu for Vision<Dense> {
    fn embed(&self, picture: &[u8], cells: &[Vec<usize>]) -> Result<Vec<f32>> {
        let (width, mut tokens) = (self.encoder.width, self.start.clone());
        self.patches.add_to(&mut tokens[width..], picture, ACROSS);
        let tokens =
            self.norm.forward(&self.encoder.forward(tokens, 1 + ACROSS * ACROSS, Output::All)?);
        let mut vectors = tokens[..width].to_vec();
        vectors.resize((1 + cells.len()) * width, 0.0);
        for (mean, cell) in vectors[width..].chunks_exact_mut(width).zip(cells) {
            for patch in cell {
                add_scaled(mean, (cell.len() as f32).recip(), &tokens[(1 + patch) * width..]);
            }
        }
        Ok(vectors)
    }
}

/// Resizes an axis of `trained` position embeddings to [`ACROSS`]: the four sources of the one at
/// `index`, with their weights, by PyTorch's cubic kernel (a = −0.75).
fn bicubic(index: usize, trained: usize) -> [(usize, f32); 4] {
    const A: f32 = -0.75;
    let source = (index as f32 + 0.5) * trained as f32 / ACROSS as f32 - 0.5;
    [-1.0, 0.0, 1.0, 2.0].map(|offset| {
        let near = source.floor() + offset;
        let x = (source - near).abs();
        let weight = if x <= 1.0 {
            ((A + 2.0) * x - (A + 3.0)) * x * x + 1.0
        } else {
            A * (((x - 5.0) * x + 8.0) * x - 4.0)
        };
        (near.clamp(0.0, (trained - 1) as f32) as usize, weight)
    })
}
