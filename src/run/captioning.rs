//! Opens a run's model, and captions files with it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::folder;
use crate::events::Event;
use crate::kg::MODEL_FOLDER;
use crate::media::Clip;
use crate::model::{Candidate, Model, best_captions};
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
    /// For each clip that could not be read, a message with its file, the cause and the fix.
    pub skipped: Vec<String>,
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
        mut on_event: impl FnMut(&Event),
    ) -> Result<Captioned> {
        self.caption_clips(&self.find_files(paths, &mut on_event)?, on_event)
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
        if !(SHORTEST_WINDOW..f64::INFINITY).contains(&seconds) {
            return Err(Error::Invalid(format!(
                "a window cannot last {seconds} seconds; give {SHORTEST_WINDOW} or more"
            )));
        }
        let clips = Clip::windows(video.as_ref(), seconds)?;
        let Captioned { mut captions, skipped, .. } = self.caption_clips(&clips, on_event)?;
        let cue = |clip: Clip| {
            let times = clip.window?.seconds;
            Some(Cue { start: times.start, end: times.end, caption: captions.remove(&clip.id)? })
        };
        let cues: Option<Vec<Cue>> = clips.into_iter().map(cue).collect();
        cues.ok_or_else(|| Error::Invalid(skipped.into_iter().next().unwrap_or_default()))
    }

    fn caption_clips(&self, clips: &[Clip], mut on_event: impl FnMut(&Event)) -> Result<Captioned> {
        let (candidates, skipped) =
            self.with_features(clips, &mut on_event, |features, on_event| {
                self.candidates(features, features.ids(), on_event)
            })?;
        Ok(Captioned { captions: best_captions(&candidates), candidates, skipped })
    }
}
