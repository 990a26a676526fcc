//! The two towers of SigLIP and SigLIP 2, whose vectors share one space.

use std::path::Path;
use std::sync::OnceLock;

use base::{Error, Result};
use candle_core::Tensor;
use nn::kernels::{add_scaled, dot, softmax};
use rayon::prelude::*;
use tokenizers::Tokenizer;

use super::backend::{Backend, TensorDense};
use super::checkpoint::Checkpoint;
use super::layers::{Dense, DenseWeights, Gelu, Maker, Norm};
use super::patches::Patches;
use super::transformer::{Encoder, Names, Output};
use super::vision_tower::{ImageModel, OnCpu, OnGpu, VisionTower};
use super::{ClipEncoder, TextEncoder};
use crate::job::storage;

pub(super) const NAMES: Names = Names {
    norms: ["layer_norm1", "layer_norm2"],
    attention: ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "self_attn.out_proj"],
    mlp: ["mlp.fc1", "mlp.fc2"],
    scales: None,
    gelu: Gelu::Tanh,
};
/// Ends a sentence.
const END: u32 = 1;

struct Vision<D> {
    patches: Patches<D>,
    across: usize,
    positions: Vec<f32>,
    encoder: Encoder,
    norm: Norm,
    head: Head<D>,
}

/// Pools patches by attention with one learnt query.
struct Head<D> {
    query: Vec<f32>,
    /// To the keys and values, side by side.
    project: D,
    merge: D,
    norm: Norm,
    widen: D,
    narrow: D,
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
        const POSITIONS: &str = "vision_model.embeddings.position_embedding.weight";
        const PATCHES: &str = "vision_model.embeddings.patch_embedding";
        let config = checkpoint.config.vision_config.as_deref();
        let encoder =
            Encoder::load(checkpoint, "vision_model.encoder.layers", &NAMES, config, backend)?;
        let (width, across) = (encoder.width, checkpoint.shape::<2>(POSITIONS)?[0].isqrt());
        Ok(Self {
            patches: Patches::load(checkpoint, PATCHES, width, [(0.5, 0.5); 3], dense)?,
            across,
            positions: checkpoint.values(POSITIONS, across * across * width)?,
            norm: Norm::load(checkpoint, "vision_model.post_layernorm", width, encoder.epsilon)?,
            head: Head::load(checkpoint, width, encoder.epsilon, dense)?,
            encoder,
        })
    }

    fn sizes(&self) -> [usize; 3] {
        [self.across, self.patches.size, self.encoder.width]
    }
}

impl OnGpu for Vision<TensorDense> {
    fn embed(&self, pictures: &Tensor, cells: &Tensor) -> candle_core::Result<Tensor> {
        let (head, heads, device) = (&self.head, self.encoder.heads, pictures.device());
        let positions = Tensor::from_slice(&self.positions, ((), self.encoder.width), device)?;
        let tokens = self.patches.tokens(pictures)?.broadcast_add(&positions)?;
        let tokens = self.norm.of_tensor(&self.encoder.of_tensor(tokens)?)?;

        let (count, length, width) = tokens.dims3()?;
        let projected = head.project.forward(&tokens)?.reshape((count, length, 2, heads, ()))?;
        let projected = projected.permute((2, 0, 3, 1, 4))?.contiguous()?;
        let query = (Tensor::from_slice(&head.query, (heads, 1, ()), device)?
            / ((width / heads) as f64).sqrt())?;
        let scores = projected.get(0)?.broadcast_mul(&query)?.sum(3)?.unsqueeze(2)?;
        let masks = cells.affine(1e30, -1e30)?.pad_with_zeros(0, 1, 0)?;
        let weights = candle_nn::ops::softmax_last_dim(&scores.broadcast_add(&masks)?)?;
        let attended =
            weights.matmul(&projected.get(1)?)?.transpose(1, 2)?.reshape((count, (), width))?;
        let pooled = head.merge.forward(&attended)?;
        let hidden = NAMES.gelu.of_tensor(&head.widen.forward(&head.norm.of_tensor(&pooled)?)?)?;
        pooled + head.narrow.forward(&hidden)?
    }
}

impl OnCpu for Vision<Dense> {
    /// The picture's vector, then one for each cell: the same head, attending to its patches alone.
    fn embed(&self, picture: &[u8], cells: &[Vec<usize>]) -> Result<Vec<f32>> {
        let (width, length) = (self.encoder.width, self.across * self.across);
        let mut tokens = self.positions.clone();
        self.patches.add_to(&mut tokens, picture, self.across);
        let tokens = self.norm.forward(&self.encoder.forward(tokens, length, Output::All)?);

        let (head, size) = (&self.head, width / self.encoder.heads);
        let (projected, whole) = (head.project.forward(&tokens), (0..length).collect());
        let mut attended = vec![0.0; (1 + cells.len()) * width];
        let patch_sets = [&whole].into_iter().chain(cells);
        for (attended, patches) in attended.chunks_exact_mut(width).zip(patch_sets) {
            for first in (0..width).step_by(size) {
                let part = |patch: usize, part: usize| {
                    &projected[(2 * patch + part) * width + first..][..size]
                };
                let score = |&patch: &usize| {
                    dot(&head.query[first..][..size], part(patch, 0)) / (size as f32).sqrt()
                };
                let mut weights: Vec<f32> = patches.iter().map(score).collect();
                softmax(&mut weights);
                for (&patch, weight) in patches.iter().zip(weights) {
                    add_scaled(&mut attended[first..][..size], weight, part(patch, 1));
                }
            }
        }
        let mut pooled = head.merge.forward(&attended);
        let mut hidden = head.widen.forward(&head.norm.forward(&pooled));
        NAMES.gelu.apply(&mut hidden);
        head.narrow.add_to(&mut pooled, &hidden);
        Ok(pooled)
    }
}

impl<D> Head<D> {
    fn load(checkpoint: &Checkpoint, width: usize, epsilon: f32, make: Maker<D>) -> Result<Self> {
        let name = |part: &str| format!("vision_model.head.{part}");
        let dense = |part, inputs, outputs| {
            DenseWeights::load(checkpoint, &name(part), inputs, outputs).and_then(make)
        };
        let mut weight = checkpoint.values(&name("attention.in_proj_weight"), 3 * width * width)?;
        let mut bias = checkpoint.values(&name("attention.in_proj_bias"), 3 * width)?;
        let project =
            DenseWeights { weight: weight.split_off(width * width), bias: bias.split_off(width) };
        let [hidden, _] = checkpoint.shape(&name("mlp.fc1.weight"))?;
        Ok(Self {
            query: Dense::from(DenseWeights { weight, bias })
                .forward(&checkpoint.values(&name("probe"), width)?),
            project: make(project)?,
            merge: dense("attention.out_proj", width, width)?,
            norm: Norm::load(checkpoint, &name("layernorm"), width, epsilon)?,
            widen: dense("mlp.fc1", width, hidden)?,
            narrow: dense("mlp.fc2", hidden, width)?,
        })
    }
}

struct TextTower {
    checkpoint: Checkpoint,
    backend: Backend,
    tokenizer: Tokenizer,
    positions: usize,
    width: usize,
    /// Loaded at first use, since the cache may have every sentence.
    weights: OnceLock<Text>,
}

/// Sentences that one thread takes at a time.
const GROUP: usize = 3;
const TEXT_POSITIONS: &str = "text_model.embeddings.position_embedding.weight";
const TEXT_WORDS: &str = "text_model.embeddings.token_embedding.weight";
const TEXT_HEAD: &str = "text_model.head.bias";

pub(super) fn text_encoder(
    checkpoint: Checkpoint,
    tokenizer: &Path,
    backend: Backend,
) -> Result<Option<Box<dyn TextEncoder>>> {
    let Ok([width]) = checkpoint.shape(TEXT_HEAD) else { return Ok(None) };
    let mut tokenizer =
        Tokenizer::from_file(tokenizer).map_err(|cause| storage::damaged(tokenizer, cause))?;
    tokenizer.with_padding(None);
    let [positions, _] = checkpoint.shape(TEXT_POSITIONS)?;
    let weights = OnceLock::new();
    Ok(Some(Box::new(TextTower { checkpoint, backend, tokenizer, positions, width, weights })))
}

impl TextEncoder for TextTower {
    fn width(&self) -> usize {
        self.width
    }

    /// The tower was trained on unmasked padding, and gives other vectors without it.
    fn tokenize(&self, sentence: &str) -> Result<Vec<u32>> {
        let failed = |cause| Error::Compute(format!("the backbone's tokenizer failed: {cause}"));
        // SigLIP pads with its end token. SigLIP 2 has Gemma's tokenizer, which has a token for
        // padding and does not lower the case itself.
        let is_gemma = self.tokenizer.token_to_id("<eos>") == Some(END);
        let (sentence, padding) =
            if is_gemma { (&*sentence.to_lowercase(), 0) } else { (sentence, END) };
        let mut ids =
            self.tokenizer.encode_fast(sentence, false).map_err(failed)?.get_ids().to_vec();
        ids.truncate(self.positions - 1);
        ids.push(END);
        ids.resize(self.positions, padding);
        Ok(ids)
    }

    fn encode(&self, sentences: &[Vec<u32>]) -> Result<Vec<f32>> {
        let weights = match self.weights.get() {
            Some(weights) => weights,
            None => Text::load(&self.checkpoint, &self.backend)
                .map(|own| self.weights.get_or_init(|| own))?,
        };
        let group = if matches!(self.backend, Backend::Fused(_)) { GROUP } else { sentences.len() };
        let groups = sentences
            .par_chunks(group)
            .with_max_len(1)
            .map(|group| weights.embed(&self.checkpoint, group));
        Ok(groups.collect::<Result<Vec<_>>>()?.concat())
    }
}

struct Text {
    positions: Vec<f32>,
    encoder: Encoder,
    norm: Norm,
    head: Dense,
}

impl Text {
    fn load(checkpoint: &Checkpoint, backend: &Backend) -> Result<Self> {
        let config = checkpoint.config.text_config.as_deref();
        let encoder =
            Encoder::load(checkpoint, "text_model.encoder.layers", &NAMES, config, backend)?;
        let width = encoder.width;
        let [length, _] = checkpoint.shape(TEXT_POSITIONS)?;
        let [outputs] = checkpoint.shape(TEXT_HEAD)?;
        Ok(Self {
            positions: checkpoint.values(TEXT_POSITIONS, length * width)?,
            norm: Norm::load(checkpoint, "text_model.final_layer_norm", width, encoder.epsilon)?,
            head: DenseWeights::load(checkpoint, "text_model.head", width, outputs)?.into(),
            encoder,
        })
    }

    /// A row for each sentence, read from its last position.
    fn embed(&self, checkpoint: &Checkpoint, sentences: &[Vec<u32>]) -> Result<Vec<f32>> {
        let width = self.encoder.width;
        let mut tokens = self.positions.repeat(sentences.len());
        for (token, &id) in tokens.chunks_exact_mut(width).zip(sentences.iter().flatten()) {
            let word = checkpoint.row(TEXT_WORDS, id as usize).filter(|word| word.len() == width);
            let problem = "the backbone's tokenizer.json is of another model; copy its own";
            add_scaled(token, 1.0, &word.ok_or_else(|| Error::Invalid(problem.into()))?);
        }
        let last = self.encoder.forward(tokens, self.positions.len() / width, Output::Last)?;
        Ok(self.head.forward(&self.norm.forward(&last)))
    }
}
