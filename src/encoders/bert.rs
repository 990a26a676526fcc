//! A multilingual sentence encoder: BERT, with the mean of its last states as a sentence's vector.

use base::Result;
use candle_core::Device;
use nn::frozen::Numbers;
use nn::kernels::{add_scaled, sum_rows, unit_length};
use rayon::prelude::*;
use tokenizers::Tokenizer;

use super::checkpoint::{Checkpoint, Origin, Purpose};
use super::layers::{Gelu, Norm};
use super::text_tower::{TOKENIZER_FILE, TextTower, token_ids};
use super::transformer::{Encoder, Names, Output};
use super::{Backend, TextEncoder};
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

pub(crate) struct Bert {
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
        // Only this model's vectors are known to survive the rounding to bytes.
        let numbers = if model == MULTILINGUAL { Numbers::coarse() } else { Numbers::reduced() };
        Self::of_bert(model, &Backend::for_small_model(numbers, device), events)
    }

    pub(super) fn of_bert(model: &str, backend: &Backend, events: &mut Events) -> Result<Self> {
        let bert = Bert::load(model, backend, events)?;
        let weights = bert.checkpoint.fingerprint.clone() + backend.suffix();
        Ok(Self::new(Box::new(bert), &weights, BATCH))
    }
}

impl Bert {
    pub(crate) fn multilingual(device: &Device, events: &mut Events) -> Result<Self> {
        Self::load(MULTILINGUAL, &Backend::for_small_model(Numbers::reduced(), device), events)
    }

    fn load(model: &str, backend: &Backend, events: &mut Events) -> Result<Self> {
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
        Ok(Self { checkpoint, tokenizer, positions, norm, encoder })
    }

    /// A unit vector for each subword, in its context.
    pub(crate) fn subwords(&self, sentence: &str) -> Result<Vec<Vec<f32>>> {
        let (ids, width) = (self.tokenize(sentence)?, self.encoder.width);
        let states = unit_length(self.states(&[&ids])?, width);
        // The first and the last token only mark the ends.
        let inner = states.chunks_exact(width).take(ids.len() - 1).skip(1);
        Ok(inner.map(Vec::from).collect())
    }

    /// A row for each token. The `sentences` have one length.
    fn states(&self, sentences: &[&Vec<u32>]) -> Result<Vec<f32>> {
        let (width, length) = (self.encoder.width, sentences[0].len());
        let mut tokens = self.positions[..length * width].repeat(sentences.len());
        for (token, &id) in tokens.chunks_exact_mut(width).zip(sentences.iter().copied().flatten())
        {
            let word = self.checkpoint.row(WORDS, id as usize).filter(|own| own.len() == width);
            add_scaled(token, 1.0, &word.ok_or_else(|| self.checkpoint.misfit("tokenizer.json"))?);
        }
        self.encoder.forward(self.norm.forward(&tokens), length, Output::All)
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
            let (width, length) = (self.encoder.width, sentences[group[0]].len());
            let states = self.states(&Vec::from_iter(group.iter().map(|&at| &sentences[at])))?;
            Ok(Vec::from_iter(states.chunks_exact(length * width).map(|own| sum_rows(own, width))))
        };
        let encoded =
            groups.par_iter().with_max_len(1).map(of_group).collect::<Result<Vec<_>>>()?;
        let mut vectors = Vec::from_iter(order.iter().zip(encoded.into_iter().flatten()));
        vectors.sort_by_key(|entry| entry.0);
        Ok(vectors.into_iter().flat_map(|entry| entry.1).collect())
    }
}
