//! Sentences of the target language, and which of them suit a clip.

use std::path::Path;

use base::Result;
use candle_core::{Device, Tensor};
use english::language::Language;
use metrics::words_of;
use nn::NamedTensors;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{InjectionData, LanguageMetadata, RETRIEVED_TARGETS};
use crate::job::{BATCH, storage};
use crate::model::CaptionModel;
use crate::retrieval::{Estimates, Retrieved, SentenceIndex, neighbours};

const SENTENCES_FILE: &str = "sentences.txt";
const VECTORS_FILE: &str = "sentences.safetensors";
const HUBNESS: &str = "crowding";
/// The most sentences to retrieve from. Each clip scores them all.
const MAX_CANDIDATES: usize = 100_000;
/// Words that begin alike are mostly forms of one word.
const STEM_LETTERS: usize = 5;

pub(crate) struct TargetRetriever {
    /// The candidates, and then the anchors, tokenised as for the metrics.
    lines: Vec<String>,
    vectors: NamedTensors,
    estimates: Estimates,
    hubness_penalties: Vec<f32>,
    pub(super) index: SentenceIndex,
    /// Each candidate's original text. It is needed only for training, and is not stored.
    spellings: FxHashMap<String, String>,
    sharpness: f32,
}

/// The tokens whose vectors sum to a sentence's: stems, plus characters in a language without spaces.
fn tokens(lines: &[String], language: &Language) -> Vec<String> {
    let of_line = |line: &String| {
        let mut tokens = String::with_capacity(line.len());
        for word in line.split(' ') {
            tokens.extend(word.chars().take(STEM_LETTERS).chain([' ']));
            if language.is_unspaced() {
                tokens.extend(word.chars().flat_map(|letter| [letter, ' ']));
            }
        }
        tokens.pop();
        tokens
    };
    lines.par_iter().map(of_line).collect()
}

impl TargetRetriever {
    /// Fits word vectors to the `anchors`, sentences whose vectors are `known`, and so estimates
    /// those of the `candidates`. `None` if the anchors share no word.
    pub(super) fn fit(
        candidates: Vec<String>,
        anchors: Vec<String>,
        known: &[f32],
        data: &InjectionData,
    ) -> Result<Option<Self>> {
        let InjectionData { model, source, metadata, .. } = *data;
        let rows = Vec::from_iter(data.clips.iter().map(|clip| clip.row));
        let (language, width) = (&metadata.language, model.metadata.backbone.frame_width);
        let stride = candidates.len().div_ceil(MAX_CANDIDATES).max(1);
        let candidates: Vec<String> = candidates.into_iter().step_by(stride).collect();
        let lines: Vec<String> =
            candidates.par_iter().chain(&anchors).map(|text| words_of(text, language)).collect();
        let tokens = tokens(&lines, language);
        let numbers = Vec::from_iter(candidates.len() as u32..lines.len() as u32);
        let mut vectors = Estimates::fit(&tokens, &numbers, known, width)?;
        let Some(estimates) = Estimates::load(&vectors, &tokens, width, source.device) else {
            return Ok(None);
        };
        let (sharpness, count) = (model.settings.text.sharpness, candidates.len());
        let logits = |rows| estimates.cosines(&source.frames(rows)?, sharpness, count);
        let hubness = neighbours::hubness(rows.chunks(BATCH).map(logits))?;
        vectors.insert(HUBNESS.into(), Tensor::new(hubness, &Device::Cpu)?);
        let spellings = lines.iter().cloned().zip(candidates).collect();
        Ok(Self::new(lines, vectors, model, metadata).map(|new| Self { spellings, ..new }))
    }

    /// `None` if the sizes do not fit.
    fn new(
        lines: Vec<String>,
        vectors: NamedTensors,
        model: &CaptionModel,
        metadata: &LanguageMetadata,
    ) -> Option<Self> {
        let (settings, width) = (&model.settings, model.metadata.backbone.frame_width);
        let hubness: Vec<f32> = vectors.get(HUBNESS)?.to_vec1().ok()?;
        let candidates =
            lines.get(..hubness.len()).filter(|candidates| !candidates.is_empty())?.to_vec();
        let (estimates, index) = rayon::join(
            || {
                Estimates::load(
                    &vectors,
                    &tokens(&lines, &metadata.language),
                    width,
                    model.device(),
                )
            },
            || SentenceIndex::without_concepts(candidates, settings.trees.retrieval()),
        );
        Some(Self {
            estimates: estimates?,
            hubness_penalties: neighbours::hubness_penalties(&hubness),
            spellings: FxHashMap::default(),
            sharpness: settings.text.sharpness,
            index,
            lines,
            vectors,
        })
    }

    pub(crate) fn save(&self, folder: &Path) -> Result<()> {
        storage::write_lines(&folder.join(SENTENCES_FILE), &self.lines)?;
        storage::write_tensors(&folder.join(VECTORS_FILE), self.vectors.clone())
    }

    pub(crate) fn load(
        folder: &Path,
        model: &CaptionModel,
        metadata: &LanguageMetadata,
    ) -> Result<Self> {
        let lines =
            storage::read_text(&folder.join(SENTENCES_FILE))?.lines().map(String::from).collect();
        let path = folder.join(VECTORS_FILE);
        Self::new(lines, storage::read_tensors(&path)?, model, metadata)
            .ok_or_else(|| storage::damaged(&path, "its sizes do not fit the sentences"))
    }

    /// The retrieved sentences of each clip of `frames`.
    pub(super) fn retrieve(&self, frames: &Tensor) -> Result<Vec<Retrieved<'_>>> {
        let retrieve = |mut weights: Vec<f32>| {
            neighbours::weigh(&mut weights, &self.hubness_penalties);
            let nearest = neighbours::nearest((0..).zip(weights), RETRIEVED_TARGETS, 1.0);
            self.index.retrieve(&[], &nearest)
        };
        let logits =
            self.estimates.cosines(frames, self.sharpness, self.hubness_penalties.len())?;
        Ok(logits.into_par_iter().map(retrieve).collect())
    }

    pub(super) fn spelt<'a>(&'a self, words: &'a str) -> &'a str {
        self.spellings.get(words).map_or(words, String::as_str)
    }
}
