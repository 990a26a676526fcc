//! X-CLIP's text encoder, which is CLIP's. The prompts that X-CLIP adds for each video are left out,
//! so that a sentence has one vector.

use std::path::Path;

use base::{Error, Result};
use nn::kernels::add_scaled;
use rayon::prelude::*;
use tokenizers::Tokenizer;

use super::NAMES;
use crate::encoders::TextEncoder;
use crate::encoders::backend::Backend;
use crate::encoders::checkpoint::{Checkpoint, ModelConfig};
use crate::encoders::layers::{Dense, DenseWeights, Norm};
use crate::encoders::text_tower::token_ids;
use crate::encoders::transformer::{Encoder, Output};
use crate::job::storage;

const POSITIONS: &str = "text_model.embeddings.position_embedding.weight";
const WORDS: &str = "text_model.embeddings.token_embedding.weight";

struct Text {
    checkpoint: Checkpoint,
    tokenizer: Tokenizer,
    positions: Vec<f32>,
    encoder: Encoder,
    norm: Norm,
    projection: Dense,
    width: usize,
}

pub(in crate::encoders) fn text_encoder(
    checkpoint: Checkpoint,
    tokenizer: &Path,
    backend: Backend,
) -> Result<Option<Box<dyn TextEncoder>>> {
    let tokenizer =
        Tokenizer::from_file(tokenizer).map_err(|cause| storage::damaged(tokenizer, cause))?;
    let heads = checkpoint.config.text_config.as_ref().and_then(|own| own.num_attention_heads);
    let config = ModelConfig::of_layers(heads.or(Some(8)), Some(1e-5));
    let mut encoder =
        Encoder::load(&checkpoint, "text_model.encoder.layers", &NAMES, Some(&config), &backend)?;
    encoder.is_causal = true;
    let ([length, _], [width, _]) =
        (checkpoint.shape(POSITIONS)?, checkpoint.shape("text_projection.weight")?);
    Ok(Some(Box::new(Text {
        positions: checkpoint.values(POSITIONS, length * encoder.width)?,
        norm: Norm::load(&checkpoint, "text_model.final_layer_norm", encoder.width, 1e-5)?,
        projection: DenseWeights::load(&checkpoint, "text_projection", encoder.width, width)?
            .into(),
        checkpoint,
        tokenizer,
        encoder,
        width,
    })))
}

impl TextEncoder for Text {
    fn width(&self) -> usize {
        self.width
    }

    fn tokenize(&self, sentence: &str) -> Result<Vec<u32>> {
        token_ids(&self.tokenizer, sentence, self.positions.len() / self.encoder.width)
    }

    fn encode(&self, sentences: &[Vec<u32>]) -> Result<Vec<f32>> {
        let width = self.encoder.width;
        let embed = |ids: &Vec<u32>| {
            let mut tokens = self.positions[..ids.len() * width].to_vec();
            for (token, &id) in tokens.chunks_exact_mut(width).zip(ids) {
                let word = self.checkpoint.row(WORDS, id as usize).filter(|own| own.len() == width);
                let problem =
                    "the video encoder's tokenizer.json is of another model; copy its own";
                add_scaled(token, 1.0, &word.ok_or_else(|| Error::Invalid(problem.into()))?);
            }
            let last = self.encoder.forward(tokens, ids.len(), Output::Last)?;
            Ok(self.projection.forward(&self.norm.forward(&last)))
        };
        Ok(sentences.par_iter().map(embed).collect::<Result<Vec<_>>>()?.concat())
    }
}
