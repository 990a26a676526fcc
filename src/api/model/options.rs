//! What one call of a model captions, and how.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base::{Error, Result};

use crate::encoders::features::{FeatureStore, source_clips};
use crate::inputs::media::{Clip, Footage, Frame};
use crate::model::Detail;
use crate::run::config::Settings;
use crate::run::{Config, KnownLabels};
use crate::transfer::Route;

/// The settings that can still change after training.
const OPEN_SETTINGS: [&str; 12] = [
    "translator.model",
    "streams.audio",
    "streams.video",
    "backbone.model",
    "clips.image_folders",
    "captioner.beam",
    "captioner.min_words",
    "captioner.max_words",
    "captioner.length_penalty",
    "captioner.pool_weight",
    "captioner.guided",
    "captioner.neutral_people",
];

/// The clips to caption. An unreadable clip is skipped, but with `Windows` it is an error.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Clips<'a> {
    /// Videos, images, folders of frames, and folders of any of those.
    Files(&'a [PathBuf]),
    /// One video, in segments of so many seconds. A last segment of under half that length joins
    /// the one before.
    Windows(&'a Path, f64),
    /// The clips of a store that these ids name, or else all.
    Stored(&'a FeatureStore, Option<&'a [String]>),
    /// Each clip's frames in order, which are sampled as a folder's are. Their ids count from "0".
    Frames(&'a [Vec<Frame>]),
}

impl Clips<'_> {
    /// The files that a store's clips were extracted from, by id.
    pub(super) fn stored_footage(self) -> Result<BTreeMap<String, Footage>> {
        let Self::Stored(store, _) = self else { return Ok(BTreeMap::new()) };
        let entry = |(clip, fingerprint): (Clip, String)| {
            (clip.id.clone(), Footage { clip, fingerprint: Some(fingerprint) })
        };
        Ok(source_clips(store.path())?.map(entry).collect())
    }
}

/// Where to cut videos.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Cut {
    /// After each so many seconds, as [`Clips::Windows`] does.
    Windows(f64),
    /// Where the shot changes, and within a shot of over 12 seconds. Neighbours with the same
    /// caption are joined, and blank stretches are left out.
    Shots,
}

/// How to caption. The default is the run's own language and search.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CaptionOptions {
    /// One of the model's [`languages`](super::Model::languages).
    pub language: Option<String>,
    /// How captions reach a language that was added.
    pub route: Route,
    /// The labels of files or of stored clips, to condition their captions on.
    pub labels: KnownLabels,
    /// How much a caption says.
    pub detail: Detail,
    /// Cuts each video of [`Clips::Files`] into segments, which are captioned as clips.
    pub cut: Option<Cut>,
    /// A web page to write, with each clip's frames, caption, confidence and the reason for each word.
    pub report: Option<PathBuf>,
    changes: BTreeMap<String, String>,
}

impl CaptionOptions {
    /// Changes how captions are searched for (`captioner.beam`, `min_words`, `max_words`,
    /// `length_penalty`, `pool_weight` and `guided`), whether people are neutral
    /// (`captioner.neutral_people`), or how files are found: `backbone.model`, to
    /// name a folder with the run's backbone, `streams.video`, `streams.audio` and
    /// `translator.model` likewise, and `clips.image_folders`.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        if !OPEN_SETTINGS.contains(&key) {
            let open = OPEN_SETTINGS.join(", ");
            let problem = format!("cannot set {key}: a trained model takes only {open}");
            return Err(Error::Invalid(problem));
        }
        Config::default().set(key, value)?;
        self.changes.insert(key.into(), value.into());
        Ok(())
    }

    /// Equal for options that give the same rows.
    pub(super) fn fingerprint(&self) -> String {
        let Self { language, route, labels, detail, cut, changes, .. } = self;
        let search =
            Vec::from_iter(changes.iter().filter(|change| change.0.starts_with("captioner.")));
        format!("{language:?} {route:?} {labels:?} {detail:?} {cut:?} {search:?}")
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.changes.contains_key(key)
    }

    pub(super) fn applied_to(&self, settings: Settings) -> Result<Settings> {
        let mut config = Config(settings);
        self.changes.iter().try_for_each(|(key, value)| config.set(key, value))?;
        Ok(config.0)
    }
}
