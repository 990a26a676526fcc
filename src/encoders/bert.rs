//! A multilingual sentence encoder: BERT, with the mean of its last states as a sentence's vector.

use base::Result;
use candle_core::Device;
use nn::kernels::{add_scaled, sum_rows};
use rayon::prelude::*;
use tokenizers::Tokenizer;

use super::checkpoint::{Checkpoint, Origin, Purpose};
use super::layers::{Gelu, Norm};
use super::text_tower::{TOKENIZER_FILE, TextTower, token_ids};
use super::transformer::{Encoder, Names, Output};
use super::{BackboneSettings, Backend, TextEncoder};
use crate::job::{Events, storage};

pub(crate) const MULTILINGUAL: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";
const COMPARING: Purpose =
    Purpose { accepts: |kind| kind == "bert", option: "--text-encoder", examples: MULTILINGUAL };
const NAMES: Names = Names {
    norms: ["attention.output.LayerNorm", "output.LayerNorm"],
    attention: [
        "attention.self.query",
        "attention.self.key",
        "attention.self.value",
        "attention.output.dense",
    ],
    mlp: ["intermediate.dense", "output.dense"],
    scales: None,
    gelu: Gelu::Exact,
};
const WORDS: &str = "embeddings.word_embeddings.weight";
const POSITIONS: &str = "embeddings.position_embeddings.weight";
const SEGMENTS: &str = "embeddings.token_type_embeddings.weight";
const MOST_TOKENS: usize = 128;
/// Sentences of one length that a thread encodes together, so that its products are large.
const GROUP: usize = 16;
/// Sentences between two writes to the cache.
const BATCH: usize = 2048;

struct Bert {
    checkpoint: Checkpoint,
    tokenizer: Tokenizer,
    /// With the first segment's vector added.
    positions: Vec<f32>,
    norm: Norm,
    encoder: Encoder,
}

impl TextTower {
    /// `model` is a name on the hub, or a folder.
    pub(crate) fn multilingual(model: &str, device: &Device, events: &mut Events) -> Result<Self> {
        Self::of_bert(model, &Backend::new(&BackboneSettings::default(), device), events)
    }

    pub(super) fn of_bert(model: &str, backend: &Backend, events: &mut Events) -> Result<Self> {
        let origin = Origin::new(model, COMPARING)?;
        let (checkpoint, path) =
            (Checkpoint::open(&origin, events)?, origin.file(TOKENIZER_FILE, events)?);
        events.stage(format!("loading {model}"), 0);
        let tokenizer =
            Tokenizer::from_file(&path).map_err(|cause| storage::damaged(&path, cause))?;
        let mut encoder =
            Encoder::load(&checkpoint, "encoder.layer", &NAMES, Some(&checkpoint.config), backend)?;
        encoder.is_post_norm = true;
        let ([length, _], width) = (checkpoint.shape(POSITIONS)?, encoder.width);
        let segment = checkpoint.row(SEGMENTS, 0).filter(|row| row.len() == width);
        let segment = segment.ok_or_else(|| checkpoint.misfit(SEGMENTS))?;
        let mut positions = checkpoint.values(POSITIONS, length * width)?;
        positions.truncate(MOST_TOKENS * width);
        positions.chunks_exact_mut(width).for_each(|row| add_scaled(row, 1.0, &segment));
        let norm = Norm::load(&checkpoint, "embeddings.LayerNorm", width, encoder.epsilon)?;
        let weights = checkpoint.fingerprint.clone() + backend.suffix();
        Ok(Self::new(
            Box::new(Bert { checkpoint, tokenizer, positions, norm, encoder }),
            &weights,
            BATCH,
        ))
    }
}

impl Bert {
    /// The `sentences` have one length.
    fn of_group(&self, sentences: &[&Vec<u32>]) -> Result<Vec<Vec<f32>>> {
        let (width, length) = (self.encoder.width, sentences[0].len());
        let mut tokens = self.positions[..length * width].repeat(sentences.len());
        for (token, &id) in tokens.chunks_exact_mut(width).zip(sentences.iter().copied().flatten())
        {
            let word = self.checkpoint.row(WORDS, id as usize).filter(|own| own.len() == width);
            add_scaled(token, 1.0, &word.ok_or_else(|| self.checkpoint.misfit("tokenizer.json"))?);
        }
        let states = self.encoder.forward(self.norm.forward(&tokens), length, Output::All)?;
        Ok(states.chunks_exact(length * width).map(|own| sum_rows(own, width)).collect())
    }
}

impl TextEncoder for Bert {
    fn width(&self) -> usize {
        self.encoder.width
    }

    fn tokenize(&self, sentence: &str) -> Result<Vec<u32>> {
        token_ids(&self.tokenizer, sentence, self.positions.len() / self.encoder.width)
    }

    fn encode(&self, sentences: &[Vec<u32>]) -> Result<Vec<f32>> {
        let mut order = Vec::from_iter(0..sentences.len());
        order.sort_by_key(|&index| sentences[index].len());
        let alike = order.chunk_by(|&one, &other| sentences[one].len() == sentences[other].len());
        let groups = Vec::from_iter(alike.flat_map(|run| run.chunks(GROUP)));
        let of_group = |group: &&[usize]| {
            self.of_group(&Vec::from_iter(group.iter().map(|&index| &sentences[index])))
        };
        let encoded =
            groups.par_iter().with_max_len(1).map(of_group).collect::<Result<Vec<_>>>()?;
        let mut vectors = Vec::from_iter(order.iter().zip(encoded.into_iter().flatten()));
        vectors.sort_by_key(|entry| entry.0);
        Ok(vectors.into_iter().flat_map(|entry| entry.1).collect())
    }
}
