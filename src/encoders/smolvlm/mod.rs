//! SmolVLM2, a small vision-language model that answers a question about a picture.

mod llama;

use base::{Error, Result};
use candle_core::Device;
use rayon::prelude::*;
use tokenizers::Tokenizer;

use super::backend::Backend;
use super::checkpoint::{Checkpoint, Origin, Purpose, WEIGHTS_FILE};
use super::layers::{Dense, Norm};
use super::patches::Patches;
use super::transformer::{Encoder, Output};
use super::{BackboneSettings, siglip};
use crate::inputs::media::Picture;
use crate::job::{Events, cancel, storage};
use llama::{Llama, Past, Projection};

pub(crate) const SMOLVLM: &str = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct";
const WRITING: Purpose =
    Purpose { accepts: |kind| kind == "smolvlm", option: "--set text.writer", examples: SMOLVLM };
const WORDS: &str = "model.text_model.embed_tokens.weight";
/// The chat template: before the picture, between it and the question, and after that.
const TEMPLATE: [&str; 3] = [
    "<|im_start|>User:<fake_token_around_image><global-img>",
    "<fake_token_around_image>",
    "<end_of_utterance>\nAssistant:",
];
const ENDS: [&str; 2] = ["<end_of_utterance>", "."];
/// A longer sentence is cut off.
const MAX_TOKENS: usize = 28;
/// Answers that one thread writes together. A step for six costs as much as a step for one.
const GROUP: usize = 6;

pub(crate) struct SmolVlm {
    checkpoint: Checkpoint,
    tokenizer: Tokenizer,
    vision: Vision,
    language: Llama,
}

struct Vision {
    patches: Patches<Dense>,
    across: usize,
    positions: Vec<f32>,
    encoder: Encoder,
    norm: Norm,
    /// A square of this many patches a side becomes one token of the language model.
    merged: usize,
    connector: Projection,
}

impl SmolVlm {
    pub(crate) fn needs_download(model: &str) -> Result<bool> {
        Ok(Origin::new(model, WRITING)?.must_fetch(WEIGHTS_FILE))
    }

    /// It computes as the `backbone` does.
    pub(crate) fn load(
        model: &str,
        backbone: &BackboneSettings,
        device: &Device,
        events: &mut Events,
    ) -> Result<Self> {
        let (origin, backend) = (Origin::new(model, WRITING)?, Backend::new(backbone, device));
        let checkpoint = Checkpoint::open(&origin, events)?;
        let path = origin.file("tokenizer.json", events)?;
        let tokenizer =
            Tokenizer::from_file(&path).map_err(|cause| storage::damaged(&path, cause))?;
        events.stage(format!("loading {model}"), 0);
        let language = Llama::load(&checkpoint, &backend.with_wide_range())?;
        let vision = Vision::load(&checkpoint, language.width, &backend)?;
        Ok(Self { checkpoint, tokenizer, vision, language })
    }

    /// The pixels along one side of the square pictures that it takes.
    pub(crate) fn side(&self) -> usize {
        self.vision.across * self.vision.patches.size
    }

    /// The first sentence of the answer to each question about a picture, by greedy decoding.
    pub(crate) fn answer(&self, questions: &[(Picture, String)]) -> Result<Vec<String>> {
        let size = questions.len().div_ceil(rayon::current_num_threads()).clamp(1, GROUP);
        let groups = questions.par_chunks(size).with_max_len(1);
        let answers: Result<Vec<_>> =
            groups.map(cancel::inherited(|group| self.answer_together(group))).collect();
        cancel::check().and(answers).map(|answers| answers.concat())
    }

    fn answer_together(&self, questions: &[(Picture, String)]) -> Result<Vec<String>> {
        let ends = ENDS.map(|end| self.tokenizer.token_to_id(end));
        let is_open = |ids: &[u32]| ids.len() < MAX_TOKENS && !ends.contains(&ids.last().copied());
        let mut texts = Vec::new();
        for (picture, question) in questions {
            if cancel::is_asked() {
                return Err(Error::Interrupted);
            }
            let mut past = Past::default();
            let logits =
                self.language.advance(&mut [&mut past], self.prompt(picture, question)?)?;
            texts.push((past, vec![likeliest(&logits)]));
        }
        while texts.iter().any(|text| is_open(&text.1)) {
            let open = texts.iter_mut().filter(|text| is_open(&text.1));
            let (mut pasts, ids): (Vec<_>, Vec<_>) = open.map(|(past, ids)| (past, ids)).unzip();
            let last = Vec::from_iter(ids.iter().map(|ids| ids[ids.len() - 1]));
            let logits = self.language.advance(&mut pasts, self.embedded(&last)?)?;
            for (ids, logits) in ids.into_iter().zip(logits.chunks(logits.len() / last.len())) {
                ids.push(likeliest(logits));
            }
        }
        let spelt = |(_, ids): &(Past, Vec<u32>)| self.tokenizer.decode(ids, true).map_err(failed);
        texts.iter().map(spelt).collect()
    }

    fn prompt(&self, picture: &[u8], question: &str) -> Result<Vec<f32>> {
        let [start, middle, end] = TEMPLATE;
        let text = |text: &str| {
            self.embedded(self.tokenizer.encode_fast(text, false).map_err(failed)?.get_ids())
        };
        // The question may hold a user's label, which must not spell a token of the template.
        let question = format!("{middle}{}{end}", question.replace(['<', '>'], " "));
        Ok([text(start)?, self.vision.tokens(picture)?, text(&question)?].concat())
    }

    fn embedded(&self, ids: &[u32]) -> Result<Vec<f32>> {
        let fits = |row: &Vec<f32>| row.len() == self.language.width;
        let row = |&id: &u32| self.checkpoint.row(WORDS, id as usize).filter(fits);
        let rows: Option<Vec<_>> = ids.iter().map(row).collect();
        Ok(rows.ok_or_else(|| self.checkpoint.misfit(WORDS))?.concat())
    }
}

fn likeliest(logits: &[f32]) -> u32 {
    logits.iter().zip(0..).max_by(|a, b| a.0.total_cmp(b.0)).map_or(0, |best| best.1)
}

fn failed(cause: tokenizers::Error) -> Error {
    Error::Compute(format!("the writer's tokenizer failed: {cause}"))
}

impl Vision {
    fn load(checkpoint: &Checkpoint, outputs: usize, backend: &Backend) -> Result<Self> {
        const CONNECTOR: &str = "model.connector.modality_projection.proj";
        let name = |part: &str| format!("model.vision_model.{part}");
        let config = checkpoint.config.vision_config.as_deref();
        let encoder =
            Encoder::load(checkpoint, &name("encoder.layers"), &siglip::NAMES, config, backend)?;
        let (width, positions) = (encoder.width, name("embeddings.position_embedding.weight"));
        let across = checkpoint.shape::<2>(&positions)?[0].isqrt();
        let [rows, inputs] = checkpoint.shape(&format!("{CONNECTOR}.weight"))?;
        let merged = (inputs / width).isqrt();
        if rows != outputs || merged * merged * width != inputs || !across.is_multiple_of(merged) {
            return Err(checkpoint.misfit(CONNECTOR));
        }
        let (patches, colours) = (name("embeddings.patch_embedding"), [(0.5, 0.5); 3]);
        Ok(Self {
            patches: Patches::load(checkpoint, &patches, width, colours, &|own| Ok(own.into()))?,
            across,
            positions: checkpoint.values(&positions, across * across * width)?,
            norm: Norm::load(checkpoint, &name("post_layernorm"), width, encoder.epsilon)?,
            encoder,
            merged,
            connector: Projection::load(checkpoint, &[CONNECTOR.into()], inputs, backend)?,
        })
    }

    fn tokens(&self, picture: &[u8]) -> Result<Vec<f32>> {
        let (across, merged, width) = (self.across, self.merged, self.encoder.width);
        let mut patches = self.positions.clone();
        self.patches.add_to(&mut patches, picture, across);
        let patches =
            self.norm.forward(&self.encoder.forward(patches, across * across, Output::All)?);
        let mut squares = Vec::with_capacity(patches.len());
        for top in (0..across).step_by(merged) {
            for left in (0..across).step_by(merged) {
                for row in top..top + merged {
                    squares.extend(&patches[(row * across + left) * width..][..merged * width]);
                }
            }
        }
        self.connector.forward(&squares)
    }
}
