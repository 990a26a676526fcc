//! Finds the clips that a trained model is asked about, and extracts them as its own were.

use std::path::{Path, PathBuf};

use crate::backbone::{Pretrained, check_unasked};
use crate::events::{Event, Events};
use crate::features::{self, Extraction, Extractor, FeatureStore, pixels};
use crate::media::{Clip, Layout, find_clips};
use crate::model::Model;
use crate::{Error, Result, demo, interruption};

impl Model {
    pub(crate) fn find_files(
        &self,
        paths: &[PathBuf],
        on_event: &mut dyn FnMut(&Event),
    ) -> Result<Vec<Clip>> {
        let layout =
            Layout { image_folders: self.settings.clips.image_folders, has_classes: false };
        find_clips(paths, layout, &mut Events(on_event))
    }

    /// What `read` makes of the clips' features, and a message for each clip that has none.
    pub(crate) fn with_features<T: Default>(
        &self,
        clips: &[Clip],
        on_event: &mut dyn FnMut(&Event),
        read: impl FnOnce(&FeatureStore, &mut dyn FnMut(&Event)) -> Result<T>,
    ) -> Result<(T, Vec<String>)> {
        let (scratch, events) = (features::temporary_folder()?, &mut Events(on_event));
        let outcome = if self.description.backbone.name == pixels::NAME {
            features::extract_pixels(clips, demo::FRAMES, scratch.path(), events)?
        } else {
            self.extract(clips, scratch.path(), events)?
        };
        let read =
            (outcome.added > 0).then(|| read(&FeatureStore::open(scratch.path())?, events.0));
        interruption::check()?;
        Ok((read.transpose()?.unwrap_or_default(), outcome.skipped))
    }

    fn extract(&self, clips: &[Clip], store: &Path, events: &mut Events) -> Result<Extraction> {
        let (settings, own) = (&self.settings, &self.description.backbone);
        let backbone = Pretrained::find(&settings.backbone, &own.name, events)?;
        if backbone.name != own.name {
            let (own, given) = (&own.name, &backbone.name);
            return Err(Error::Invalid(format!(
                "the model reads features from {own}, not from {given}; give --backbone a folder with its files"
            )));
        }
        let frames = self.description.sampled_frames.unwrap_or(settings.clips.frames);
        let extractor = Extractor {
            backbone: &backbone,
            grid: own.grid,
            frames,
            streams: self
                .streams()
                .iter()
                .filter_map(|kind| kind.model.for_files(&settings.streams))
                .collect(),
            device: self.concepts.parameters.device(),
        };
        let named = self.changed.contains("streams.audio").then_some(&*settings.streams.audio);
        for model in extractor.streams.iter().filter_map(|stream| stream.pretrained()) {
            if Some(model) != named && !clips.iter().all(Clip::is_still) {
                check_unasked(model, "--set streams.audio")?;
            }
        }
        extractor.run(clips, store, events)
    }
}
