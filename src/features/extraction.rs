//! From clips to a store.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::catalogue::Catalogue;
use super::embedding::{self, Embedder, Pixels};
use super::sorting::{Sorted, sort};
use super::stacked::{DESCRIPTION_FILE, Description, GROWING};
use super::writer::StoreWriter;
use super::{FeatureStore, StreamModel, array_files, import, pixels};
use crate::backbone::{Pretrained, SIGLIP};
use crate::events::{Event, Events};
use crate::media::{self, Clip, Layout};
use crate::{Config, Device, Error, Result, interruption, ranks};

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
    /// The ids of those that are files.
    #[serde(skip)]
    pub(crate) skipped_ids: Vec<String>,
}

impl Extraction {
    pub(super) fn skip(&mut self, fault: &Error, events: &mut Events) {
        events.warn(format!("skipped {fault}"));
        self.skipped.push(fault.to_string());
    }

    pub(super) fn skip_clip(&mut self, clip: &Clip, fault: &Error, events: &mut Events) {
        self.skip(fault, events);
        self.skipped_ids.push(clip.id.clone());
    }

    fn stored_among<'c>(&self, clips: &'c [Clip]) -> Vec<&'c Clip> {
        let skipped = BTreeSet::from_iter(&self.skipped_ids);
        clips.iter().filter(|clip| !skipped.contains(&clip.id)).collect()
    }
}

/// Adds the features of videos, images, folders of frames, and folders of any of those to the
/// store `out`, by the config's `backbone` and `clips` settings. If `paths` hold arrays instead
/// (npy, npz, HDF5 or safetensors), they are imported as features of the backbone so named.
///
/// Clips that the store has are not read again, and one that cannot be read stops nothing.
///
/// # Errors
///
/// If a path holds no clips, ffmpeg or the backbone is missing, or `out` holds other files or
/// features of another kind.
pub fn extract(
    paths: &[PathBuf],
    out: impl AsRef<Path>,
    config: &Config,
    device: Device,
    mut on_event: impl FnMut(&Event),
) -> Result<Extraction> {
    let (out, settings, events) = (out.as_ref(), &config.0, &mut Events(&mut on_event));
    if let Some(store) = paths.iter().find(|path| FeatureStore::is_stacked(path)) {
        return Err(Error::in_file(
            store,
            "this is a feature store already; give it to --features as it is",
        ));
    }
    let layout = Layout { image_folders: settings.clips.image_folders, has_classes: false };
    let found = if paths.iter().any(|path| array_files::is_array_file(path)) {
        Err(Error::Invalid("give arrays or clips, not both".into()))
    } else {
        media::find_clips(paths, layout, events)
    };
    let clips = match found {
        Ok(clips) => clips,
        Err(fault) => {
            let files =
                paths.iter().map(|path| array_files::find(path)).collect::<Result<Vec<_>>>()?;
            if files.is_empty() || files.iter().any(Vec::is_empty) {
                return Err(fault);
            }
            let import = || import::import(&files.concat(), &settings.backbone.model, out, events);
            return ranks::lead(import);
        }
    };
    extract_clips(&clips, out, config, device, events)
}

/// Adds clips that have been found already to the store `out`.
pub(crate) fn extract_clips(
    clips: &[Clip],
    out: &Path,
    config: &Config,
    device: Device,
    events: &mut Events,
) -> Result<Extraction> {
    let (settings, stored) = (&config.0, Extractor::backbone_of(out)?);
    let (grid, frames) = (settings.backbone.grid, settings.clips.frames);
    let (streams, device) = (settings.streams.models(), &device.open()?);
    let otherwise = stored.as_deref().unwrap_or(SIGLIP);
    let named = Some(settings.backbone.model.as_str()).filter(|name| !name.is_empty());
    if named.unwrap_or(otherwise) == pixels::NAME {
        let outcome = extract_pixels(clips, frames, out, events)?;
        let stored = outcome.stored_among(clips);
        streams.iter().try_for_each(|model| model.add(&stored, frames, device, out, events))?;
        return Ok(outcome);
    }
    let backbone = &Pretrained::find(&settings.backbone, otherwise, events)?;
    Extractor { backbone, grid, frames, streams, device }.run(clips, out, events)
}

pub(crate) struct Extractor<'a> {
    pub(crate) backbone: &'a Pretrained,
    pub(crate) grid: usize,
    pub(crate) frames: usize,
    pub(crate) streams: Vec<StreamModel>,
    pub(crate) device: &'a candle_core::Device,
}

impl Extractor<'_> {
    /// The name of the backbone that a store was begun with.
    pub(crate) fn backbone_of(store: &Path) -> Result<Option<String>> {
        let path = store.join(DESCRIPTION_FILE);
        path.exists().then(|| Ok(Description::read(&path)?.backbone)).transpose()
    }

    /// The clips that [`run`](Self::run) would read, and the faults that it would find before.
    pub(crate) fn plan<'c>(
        &self,
        clips: &'c [Clip],
        store: &Path,
    ) -> Result<(Vec<&'c Clip>, Vec<String>)> {
        let catalogue = Catalogue::read(store, &self.description())?;
        let Sorted { new, outcome, .. } =
            sort(clips, self.frames, &catalogue, &mut Events(&mut |_| {}));
        Ok((new.into_iter().map(|entry| entry.0).collect(), outcome.skipped))
    }

    fn description(&self) -> Description {
        description(&self.backbone.name, self.grid, self.frames)
    }

    pub(crate) fn run(
        &self,
        clips: &[Clip],
        store: &Path,
        events: &mut Events,
    ) -> Result<Extraction> {
        let tower =
            |events: &mut Events| self.backbone.vision_tower(self.grid, self.device, events);
        let outcome = fill(store, &self.description(), self.frames, clips, tower, events)?;
        let stored = outcome.stored_among(clips);
        for model in &self.streams {
            model.add(&stored, self.frames, self.device, store, events)?;
        }
        Ok(outcome)
    }
}

/// Adds the demo's kind of features, which come from `count` frames' pixels without a model.
pub(crate) fn extract_pixels(
    clips: &[Clip],
    count: usize,
    store: &Path,
    events: &mut Events,
) -> Result<Extraction> {
    let description = description(pixels::NAME, pixels::GRID, count);
    fill(store, &description, count, clips, |_| Ok(Pixels), events)
}

pub(super) fn description(backbone: &str, grid: usize, frames: usize) -> Description {
    Description { version: GROWING, backbone: backbone.into(), grid, sampled_frames: Some(frames) }
}

/// Adds the clips that a store lacks, from `count` frames each. The model is loaded only if needed.
fn fill<E: Embedder>(
    store: &Path,
    description: &Description,
    count: usize,
    clips: &[Clip],
    load: impl Fn(&mut Events) -> Result<E>,
    events: &mut Events,
) -> Result<Extraction> {
    let tools = |needs_ffmpeg: bool, events: &mut Events| {
        if needs_ffmpeg {
            media::require_ffmpeg()?;
        }
        load(events)
    };
    // A store is begun only once the tools work, so that a wrong name leaves nothing behind.
    let mut embedder = None;
    if Catalogue::read(store, description)?.rows.is_empty() {
        embedder = Some(tools(clips.iter().any(Clip::needs_ffmpeg), events)?);
    }
    let mut writer = StoreWriter::open(store, description)?;
    let Sorted { mut new, fuller, mut outcome } = sort(clips, count, &writer.catalogue, events);
    writer.update_sources(&fuller)?;
    if outcome.present > 0 {
        let (present, all) = (outcome.present, clips.len());
        events.note(format!("{present} of the {all} clips are already extracted"));
    }
    if writer.is_read_only() {
        // A clip that cannot be read was never in the store, and needs no room in it.
        for (clip, source) in std::mem::take(&mut new) {
            let probed = clip.probe();
            interruption::check()?;
            match probed {
                Ok(()) => writer.admit(&source.id)?,
                Err(fault) => outcome.skip_clip(clip, &fault, events),
            }
        }
    }
    new.iter().try_for_each(|(clip, _)| writer.admit(&clip.id))?;
    if !new.is_empty() {
        let needs_ffmpeg = new.iter().any(|(clip, _)| clip.needs_ffmpeg());
        let embedder = embedder.map_or_else(|| tools(needs_ffmpeg, events), Ok)?;
        embedding::add(&new, count, &embedder, &mut writer, &mut outcome, events)?;
    }
    Ok(outcome)
}
