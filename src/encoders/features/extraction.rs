//! From clips to a store.

use std::collections::BTreeSet;
use std::path::Path;

use base::{Error, Result};

use super::catalogue::Catalogue;
use super::sorting::{Sorted, sort};
use super::stacked::{GROWING, METADATA_FILE, StoreMetadata};
use super::writer::StoreWriter;
use super::{StreamModel, embedding};
use crate::encoders::Pretrained;
use crate::inputs::media::{self, Clip};
use crate::job::{Events, cancel};

/// What [`extract`] did.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Extraction {
    /// How many clips were added, or replaced because their file had changed.
    pub added: usize,
    /// How many the store already had.
    pub present: usize,
    /// For each clip that could not be read, a message with its file, the cause and the fix.
    pub skipped: Vec<String>,
    /// The ids of the skipped clips, for those that are media files.
    #[serde(skip)]
    pub(crate) skipped_ids: Vec<String>,
}

impl Extraction {
    pub(super) fn skip(&mut self, error: &Error, events: &mut Events) {
        events.warn(format!("skipped {error}"));
        self.skipped.push(error.to_string());
    }

    pub(super) fn skip_clip(&mut self, clip: &Clip, error: &Error, events: &mut Events) {
        self.skip(error, events);
        self.skipped_ids.push(clip.id.clone());
    }

    fn stored_among<'c>(&self, clips: &'c [Clip]) -> Vec<&'c Clip> {
        let skipped = BTreeSet::from_iter(&self.skipped_ids);
        clips.iter().filter(|clip| !skipped.contains(&clip.id)).collect()
    }
}

pub(crate) struct Extractor<'a> {
    pub(crate) backbone: Pretrained,
    pub(crate) grid: usize,
    pub(crate) frames: usize,
    pub(crate) streams: Vec<StreamModel>,
    pub(crate) device: &'a candle_core::Device,
}

impl Extractor<'_> {
    /// The name of the backbone that a store was begun with.
    pub(crate) fn backbone_of(store: &Path) -> Result<Option<String>> {
        let path = store.join(METADATA_FILE);
        path.exists().then(|| Ok(StoreMetadata::read(&path)?.backbone)).transpose()
    }

    /// A dry [`run`](Self::run): the clips that it would encode, and the errors known beforehand.
    pub(crate) fn plan<'c>(
        &self,
        clips: &'c [Clip],
        store: &Path,
    ) -> Result<(Vec<&'c Clip>, Vec<String>)> {
        let catalogue = Catalogue::read(store, &self.metadata())?;
        let Sorted { new, outcome, .. } =
            sort(clips, self.frames, &catalogue, &mut Events(&mut |_| {}));
        Ok((new.into_iter().map(|entry| entry.0).collect(), outcome.skipped))
    }

    fn metadata(&self) -> StoreMetadata {
        metadata(&self.backbone.name, self.grid, self.frames)
    }

    /// Adds the clips that a store lacks. The backbone is loaded only if it is needed.
    pub(crate) fn run(
        &self,
        clips: &[Clip],
        store: &Path,
        events: &mut Events,
    ) -> Result<Extraction> {
        let (metadata, count) = (&self.metadata(), self.frames);
        let tools = |needs_ffmpeg: bool, events: &mut Events| {
            if needs_ffmpeg {
                media::require_ffmpeg()?;
            }
            self.backbone.clip_encoder(self.grid, self.device, events)
        };
        // Load the backbone before a store is begun, so that a wrong name leaves nothing behind.
        let mut encoder = None;
        if Catalogue::read(store, metadata)?.rows.is_empty() {
            encoder = Some(tools(clips.iter().any(Clip::needs_ffmpeg), events)?);
        }
        let mut writer = StoreWriter::open(store, metadata)?;
        let Sorted { mut new, fuller, mut outcome } = sort(clips, count, &writer.catalogue, events);
        writer.update_sources(&fuller)?;
        if outcome.present > 0 {
            let (present, all) = (outcome.present, clips.len());
            events.note(format!("{present} of the {all} clips are already extracted"));
        }
        if writer.is_read_only {
            // A clip that cannot be read was never in the store, and needs no room in it.
            for (clip, source) in std::mem::take(&mut new) {
                let probed = clip.probe();
                cancel::check()?;
                match probed {
                    Ok(()) => writer.admit(&source.id)?,
                    Err(error) => outcome.skip_clip(clip, &error, events),
                }
            }
        }
        new.iter().try_for_each(|(clip, _)| writer.admit(&clip.id))?;
        if !new.is_empty() {
            let needs_ffmpeg = new.iter().any(|(clip, _)| clip.needs_ffmpeg());
            let encoder = encoder.map_or_else(|| tools(needs_ffmpeg, events), Ok)?;
            embedding::add(&new, count, &*encoder, &mut writer, &mut outcome, events)?;
        }
        let stored = outcome.stored_among(clips);
        for model in &self.streams {
            model.add(&stored, count, self.device, store, events)?;
        }
        Ok(outcome)
    }
}

pub(super) fn metadata(backbone: &str, grid: usize, frames: usize) -> StoreMetadata {
    let sampled_frames = Some(frames);
    StoreMetadata { version: GROWING, backbone: backbone.into(), grid, sampled_frames }
}
