//! Opens a run's model, and captions files with it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::folder;
use crate::backbone::Pretrained;
use crate::events::{Event, Events};
use crate::features::{Extractor, FeatureStore};
use crate::kg::MODEL_FOLDER;
use crate::media::{Layout, find_clips};
use crate::model::Model;
use crate::{Device, Error, Result};

/// What [`Model::caption_files`] made of its files.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Captioned {
    /// By id. A file's id is its stem, with its folder's name before it if two would be equal.
    pub captions: BTreeMap<String, String>,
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

    /// Changes a setting of how [`caption_files`](Self::caption_files) finds things:
    /// `backbone.model`, to name a folder with the run's backbone, or `clips.image_folders`.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        if !["backbone.model", "clips.image_folders"].contains(&key) {
            return Err(Error::Invalid(format!(
                "cannot set {key}: a trained model takes only backbone.model and clips.image_folders"
            )));
        }
        let mut config = crate::Config(self.settings.clone());
        config.set(key, value)?;
        self.settings = config.0;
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
        let (settings, own, events) =
            (&self.settings, &self.description.backbone, &mut Events(&mut on_event));
        let clips = find_clips(
            paths,
            Layout { image_folders: settings.clips.image_folders, has_classes: false },
            events,
        )?;
        let backbone = Pretrained::find(&settings.backbone.model, &own.name, events)?;
        if backbone.name != own.name {
            let (own, given) = (&own.name, &backbone.name);
            return Err(Error::Invalid(format!(
                "the model reads features from {own}, not from {given}; give --backbone a folder with its files"
            )));
        }
        let frames = self.description.sampled_frames.unwrap_or(settings.clips.frames);
        let scratch = TempDir::new().map_err(Error::io(&std::env::temp_dir()))?;
        let extractor = Extractor {
            backbone: &backbone,
            grid: own.grid,
            frames,
            device: self.concepts.parameters.device(),
        };
        let outcome = extractor.run(&clips, scratch.path(), events)?;
        let mut captioned = Captioned { captions: BTreeMap::new(), skipped: outcome.skipped };
        if outcome.added > 0 {
            let features = FeatureStore::open(scratch.path())?;
            captioned.captions = self.caption(&features, features.ids(), on_event)?;
        }
        Ok(captioned)
    }
}
