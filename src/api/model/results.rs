//! What captioning returns.

use std::collections::BTreeMap;

use crate::api::Cue;
use crate::inputs::media::Clip;
use crate::model::{Candidate, Prediction};

/// What [`Model::caption_with`](super::Model::caption_with) made of its clips.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Captioned {
    /// By id. A file's id is its stem, with its folder's name before it if two would be equal.
    pub captions: BTreeMap<String, String>,
    /// By id, the beam's candidates, as [`Model::candidates`](super::Model::candidates) gives them.
    pub candidates: BTreeMap<String, Vec<Candidate>>,
    /// Each clip's caption with its class and confidence, in the order in which the clips were found.
    pub rows: Vec<CaptionRow>,
    /// For each clip that could not be read, a message with its file, the cause and the fix.
    pub skipped: Vec<String>,
}

/// One clip's caption.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct CaptionRow {
    /// As in [`Captioned::captions`].
    pub id: String,
    /// Its file or folder; `None` for stored features, and for frames from memory.
    pub path: Option<String>,
    /// Its path from the folder that was named, or as it was given. Hugging Face's `datasets` finds a
    /// file by this field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_name: Option<String>,
    /// Empty for a blank clip.
    pub caption: String,
    /// The class that the caption names, as the user spells it.
    pub label: Option<String>,
    /// From 0 to 1: the probability that the label is right, or without one, that the likeliest
    /// class is. A model without classes gives its decoder's mean probability of a word.
    pub confidence: f64,
    /// Where a segment of a video starts, in seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<f64>,
    /// Where it ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<f64>,
}

impl CaptionRow {
    pub(super) fn new(id: &str, clip: Option<&Clip>, prediction: &Prediction) -> Self {
        let (file, seconds) =
            (clip.filter(|clip| clip.given.is_empty()), clip.and_then(Clip::seconds));
        let milliseconds = |seconds: f64| (1000.0 * seconds).round() / 1000.0;
        Self {
            id: id.into(),
            path: file.map(|clip| clip.path.to_string_lossy().into()),
            file_name: file.map(Clip::file_name),
            caption: prediction.candidates[0].caption.clone(),
            label: prediction.label.clone(),
            confidence: (f64::from(prediction.confidence) * 1e4).round() / 1e4,
            start: seconds.as_ref().map(|seconds| milliseconds(seconds.start)),
            end: seconds.map(|seconds| milliseconds(seconds.end)),
        }
    }

    pub(in crate::api) fn cue(&self) -> Option<Cue> {
        Some(Cue { start: self.start?, end: self.end?, caption: self.caption.clone() })
    }
}

impl Captioned {
    pub(super) fn add(&mut self, id: &str, clip: Option<&Clip>, prediction: Prediction) {
        self.rows.push(CaptionRow::new(id, clip, &prediction));
        self.captions.insert(id.into(), prediction.candidates[0].caption.clone());
        self.candidates.insert(id.into(), prediction.candidates);
    }

    /// The rows of segments, as subtitles.
    pub fn cues(&self) -> Vec<Cue> {
        self.rows.iter().filter_map(CaptionRow::cue).collect()
    }
}
