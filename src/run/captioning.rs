//! Opens a run's model, and captions files with it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::folder;
use super::known_labels::{Known, KnownLabels};
use crate::data::Label;
use crate::events::{Event, Events};
use crate::features::FeatureStore;
use crate::kg::MODEL_FOLDER;
use crate::media::Clip;
use crate::model::{Candidate, Model, Verdict};
use crate::{Cue, Device, Error, Result};

/// The settings that training leaves open.
const OPEN_SETTINGS: [&str; 10] = [
    "translator.model",
    "streams.audio",
    "backbone.model",
    "clips.image_folders",
    "captioner.beam",
    "captioner.min_words",
    "captioner.max_words",
    "captioner.length_penalty",
    "captioner.pool_weight",
    "captioner.guided",
];
const SHORTEST_WINDOW: f64 = 0.1;

/// What [`Model::caption_files`] made of its files.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Captioned {
    /// By id. A file's id is its stem, with its folder's name before it if two would be equal.
    pub captions: BTreeMap<String, String>,
    /// By id, all that the search found, as [`Model::candidates`] gives them.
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
    /// Its file or folder; `None` for stored features.
    pub path: Option<String>,
    /// Empty for a blank clip.
    pub caption: String,
    /// The class that the caption names, as the user spells it.
    pub label: Option<String>,
    /// From 0 to 1: the probability that the label is right, or without one, that the likeliest
    /// class is. A model without classes gives its decoder's mean probability of a word.
    pub confidence: f64,
    /// In seconds, for a stretch of a video.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<f64>,
    /// The same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<f64>,
}

impl Captioned {
    fn add(&mut self, id: &str, clip: Option<&Clip>, verdict: &Verdict) {
        let (caption, seconds) = (&verdict.candidates[0].caption, clip.and_then(Clip::seconds));
        self.captions.insert(id.into(), caption.clone());
        self.candidates.insert(id.into(), verdict.candidates.clone());
        self.rows.push(CaptionRow {
            id: id.into(),
            path: clip.map(|clip| clip.path.to_string_lossy().into()),
            caption: caption.clone(),
            label: verdict.label.clone(),
            confidence: (f64::from(verdict.confidence) * 1e4).round() / 1e4,
            start: seconds.as_ref().map(|seconds| seconds.start),
            end: seconds.map(|seconds| seconds.end),
        });
    }

    /// The rows of stretches, as subtitles.
    pub fn cues(&self) -> Vec<Cue> {
        let cue = |row: &CaptionRow| {
            Some(Cue { start: row.start?, end: row.end?, caption: row.caption.clone() })
        };
        self.rows.iter().filter_map(cue).collect()
    }
}

impl Model {
    /// Opens the best iteration so far of a run folder.
    pub fn load(run: impl AsRef<Path>, device: Device) -> Result<Self> {
        let (mut config, folder) =
            (folder::stored_config(run.as_ref())?, run.as_ref().join(MODEL_FOLDER));
        if !Self::is_trained(&folder) {
            return Err(Error::in_file(
                run.as_ref(),
                "this run has no captioner yet; run its `capsprout train` command again to go on",
            ));
        }
        // On another machine the backbone's folder may be gone, and its name must serve.
        if !Path::new(&config.0.backbone.model).is_dir() {
            config.0.backbone.model.clear();
        }
        let model = Self::untrained(&folder, &config.0, &device.open()?)?;
        model.load_weights(&folder)?;
        Ok(model)
    }

    /// Changes how captions are searched for (`captioner.beam`, `min_words`, `max_words`,
    /// `length_penalty`, `pool_weight` and `guided`), or how files are found: `backbone.model`, to name a
    /// folder with the run's backbone, `streams.audio` and `translator.model` likewise, and
    /// `clips.image_folders`.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        if !OPEN_SETTINGS.contains(&key) {
            let open = OPEN_SETTINGS.join(", ");
            return Err(Error::Invalid(format!(
                "cannot set {key}: a trained model takes only {open}"
            )));
        }
        let mut config = crate::Config(self.settings.clone());
        config.set(key, value)?;
        self.settings = config.0;
        self.changed.insert(key.into());
        Ok(())
    }

    /// Captions videos, images, folders of frames, and folders of any of those, through the
    /// backbone and the frame sampling that the model was trained with. A clip that cannot be read
    /// stops nothing.
    ///
    /// # Errors
    ///
    /// If a path holds no clips, or ffmpeg or the model's backbone cannot be had.
    pub fn caption_files(
        &self,
        paths: &[PathBuf],
        on_event: impl FnMut(&Event),
    ) -> Result<Captioned> {
        self.caption_labelled(paths, &KnownLabels::None, on_event)
    }

    /// As [`caption_files`](Self::caption_files), for clips whose labels are known.
    ///
    /// # Errors
    ///
    /// Also if the labels cannot be read, or are of none of the clips.
    pub fn caption_labelled(
        &self,
        paths: &[PathBuf],
        labels: &KnownLabels,
        mut on_event: impl FnMut(&Event),
    ) -> Result<Captioned> {
        self.caption_clips(labels.of_files(paths, self, &mut Events(&mut on_event))?, on_event)
    }

    /// The same for the clips of a store that `ids` names, or else for all.
    ///
    /// # Errors
    ///
    /// Those of [`caption`](Self::caption), or if the labels cannot be read.
    pub fn caption_stored(
        &self,
        features: &FeatureStore,
        ids: Option<&[String]>,
        labels: &KnownLabels,
        mut on_event: impl FnMut(&Event),
    ) -> Result<Captioned> {
        let events = &mut Events(&mut on_event);
        let Known { clips, labels, skipped } = labels.of_store(features, ids, self, events)?;
        let verdicts = self.verdicts_by_labels(features, &clips, &labels, events)?;
        let mut captioned = Captioned { skipped, ..Captioned::default() };
        clips.iter().for_each(|id| captioned.add(id, None, &verdicts[id]));
        Ok(captioned)
    }

    /// Captions each stretch of so many `seconds` of one video as a clip of its own. A last
    /// stretch of under half that length joins the one before.
    ///
    /// # Errors
    ///
    /// If any part of the video cannot be read, or ffmpeg or the model's backbone cannot be had.
    pub fn caption_windows(
        &self,
        video: impl AsRef<Path>,
        seconds: f64,
        on_event: impl FnMut(&Event),
    ) -> Result<Vec<Cue>> {
        Ok(self.caption_stretches(video, seconds, on_event)?.cues())
    }

    /// As [`caption_windows`](Self::caption_windows), with each stretch's class and confidence.
    ///
    /// # Errors
    ///
    /// The same.
    pub fn caption_stretches(
        &self,
        video: impl AsRef<Path>,
        seconds: f64,
        on_event: impl FnMut(&Event),
    ) -> Result<Captioned> {
        if !(SHORTEST_WINDOW..f64::INFINITY).contains(&seconds) {
            return Err(Error::Invalid(format!(
                "a window cannot last {seconds} seconds; give {SHORTEST_WINDOW} or more"
            )));
        }
        let clips = Clip::windows(video.as_ref(), seconds)?;
        let captioned = self.caption_clips(Known::unlabelled(clips), on_event)?;
        captioned.skipped.first().cloned().map_or(Ok(captioned), |fault| Err(Error::Invalid(fault)))
    }

    fn caption_clips(
        &self,
        Known { clips, labels, mut skipped }: Known<Clip>,
        mut on_event: impl FnMut(&Event),
    ) -> Result<Captioned> {
        let (verdicts, unread) =
            self.with_features(&clips, &mut on_event, |features, on_event| {
                self.verdicts_by_labels(features, features.ids(), &labels, &mut Events(on_event))
            })?;
        skipped.extend(unread);
        let mut captioned = Captioned { skipped, ..Captioned::default() };
        for clip in &clips {
            verdicts.get(&clip.id).inspect(|verdict| captioned.add(&clip.id, Some(clip), verdict));
        }
        Ok(captioned)
    }

    fn verdicts_by_labels(
        &self,
        features: &FeatureStore,
        ids: &[String],
        labels: &BTreeMap<String, Vec<Label>>,
        events: &mut Events,
    ) -> Result<BTreeMap<String, Verdict>> {
        // A reading is large, and there may be many clips.
        let unread = |verdict| Verdict { reading: None, ..verdict };
        self.verdicts(features, ids, &self.given(labels, events)?, true, events, unread)
    }
}
