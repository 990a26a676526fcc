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
/// Each clip scores them all.
const MOST_MEMBERS: usize = 100_000;
/// Words that begin alike are mostly forms of one word.
const STEM_LETTERS: usize = 5;

pub(crate) struct TargetRetriever {
    /// The members, and then the anchors, as they are scored.
    lines: Vec<String>,
    vectors: NamedTensors,
    estimates: Estimates,
    discounts: Vec<f32>,
    pub(super) index: SentenceIndex,
    /// The members as they were written. They are needed only for lessons, and are not stored.
    spellings: FxHashMap<String, String>,
    sharpness: f32,
}

/// What places a sentence: its words' stems or, in a language without spaces, its words and characters.
fn cues(lines: &[String], language: &Language) -> Vec<String> {
    let of_line = |line: &String| {
        let mut cues = String::with_capacity(line.len());
        for word in line.split(' ') {
            cues.extend(word.chars().take(STEM_LETTERS).chain([' ']));
            if language.is_unspaced() {
                cues.extend(word.chars().flat_map(|letter| [letter, ' ']));
            }
        }
        cues.pop();
        cues
    };
    lines.par_iter().map(of_line).collect()
}

impl TargetRetriever {
    /// The `anchors` have known vectors. `None` if they share no word.
    pub(super) fn fit(
        members: Vec<String>,
        anchors: Vec<String>,
        known: &[f32],
        data: &InjectionData,
    ) -> Result<Option<Self>> {
        let InjectionData { model, source, metadata, .. } = *data;
        let rows = Vec::from_iter(data.clips.iter().map(|clip| clip.row));
        let (language, width) = (&metadata.language, model.metadata.backbone.frame_width);
        let stride = members.len().div_ceil(MOST_MEMBERS).max(1);
        let members: Vec<String> = members.into_iter().step_by(stride).collect();
        let lines: Vec<String> =
            members.par_iter().chain(&anchors).map(|text| words_of(text, language)).collect();
        let (cues, numbers) =
            (cues(&lines, language), Vec::from_iter(members.len() as u32..lines.len() as u32));
        let mut vectors = Estimates::fit(&cues, &numbers, known, width)?;
        let Some(estimates) = Estimates::load(&vectors, &cues, width, source.device) else {
            return Ok(None);
        };
        let logits = |rows| {
            estimates.cosines(
                &source.batch(rows)?.frames,
                model.settings.text.sharpness,
                members.len(),
            )
        };
        vectors.insert(
            HUBNESS.into(),
            Tensor::new(neighbours::hubness(rows.chunks(BATCH).map(logits))?, &Device::Cpu)?,
        );
        let spellings = lines.iter().cloned().zip(members).collect();
        Ok(Self::new(lines, vectors, model, metadata).map(|pool| Self { spellings, ..pool }))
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
        let members = lines.get(..hubness.len()).filter(|members| !members.is_empty())?.to_vec();
        let (estimates, index) = rayon::join(
            || Estimates::load(&vectors, &cues(&lines, &metadata.language), width, model.device()),
            || SentenceIndex::without_concepts(members, settings.trees.retrieval()),
        );
        Some(Self {
            estimates: estimates?,
            discounts: neighbours::discounts(&hubness),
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

    /// The pool of each clip of `frames`.
    pub(super) fn retrieve(&self, frames: &Tensor) -> Result<Vec<Retrieved<'_>>> {
        let pool = |mut weights: Vec<f32>| {
            neighbours::weigh(&mut weights, &self.discounts);
            self.index
                .retrieve(&[], &neighbours::nearest((0..).zip(weights), RETRIEVED_TARGETS, 1.0))
        };
        Ok(self
            .estimates
            .cosines(frames, self.sharpness, self.discounts.len())?
            .into_par_iter()
            .map(pool)
            .collect())
    }

    pub(super) fn spelt<'a>(&'a self, words: &'a str) -> &'a str {
        self.spellings.get(words).map_or(words, String::as_str)
    }
}
