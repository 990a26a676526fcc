//! From clips to a store.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::catalogue::{Catalogue, Source};
use super::stacked::{DESCRIPTION_FILE, Description, GROWING};
use super::writer::StoreWriter;
use super::{FeatureStore, StreamModel, array_files, import};
use crate::backbone::{Pretrained, SIGLIP, VisionTower};
use crate::data::arrays::Array;
use crate::events::{Event, Events};
use crate::media::{self, Clip, Frames, Layout};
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

    fn skip_clip(&mut self, clip: &Clip, fault: &Error, events: &mut Events) {
        self.skip(fault, events);
        self.skipped_ids.push(clip.id.clone());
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
    let backbone =
        Pretrained::find(&settings.backbone, stored.as_deref().unwrap_or(SIGLIP), events)?;
    let (grid, frames) = (settings.backbone.grid, settings.clips.frames);
    Extractor {
        backbone: &backbone,
        grid,
        frames,
        streams: settings.streams.models(),
        device: &device.open()?,
    }
    .run(clips, out, events)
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
        let (new, outcome) = sort(clips, &catalogue, &mut Events(&mut |_| {}));
        Ok((new.into_iter().map(|entry| entry.0).collect(), outcome.skipped))
    }

    fn description(&self) -> Description {
        let backbone = self.backbone.name.clone();
        Description {
            version: GROWING,
            backbone,
            grid: self.grid,
            sampled_frames: Some(self.frames),
        }
    }

    pub(crate) fn run(
        &self,
        clips: &[Clip],
        store: &Path,
        events: &mut Events,
    ) -> Result<Extraction> {
        // A store is begun only once the tools work, so that a wrong name leaves nothing behind.
        let mut tower = None;
        if Catalogue::read(store, &self.description())?.rows.is_empty() {
            tower = Some(self.tools(clips.iter(), events)?);
        }
        let mut writer = StoreWriter::open(store, &self.description())?;
        let (new, mut outcome) = sort(clips, &writer.catalogue, events);
        if outcome.present > 0 {
            events.note(format!(
                "{} of the {} clips are already extracted",
                outcome.present,
                clips.len()
            ));
        }
        if !new.is_empty() {
            let tower =
                tower.map_or_else(|| self.tools(new.iter().map(|entry| entry.0), events), Ok)?;
            self.add(&new, &tower, &mut writer, &mut outcome, events)?;
        }
        let stored: Vec<&Clip> =
            clips.iter().filter(|clip| !outcome.skipped_ids.contains(&clip.id)).collect();
        self.streams.iter().try_for_each(|model| model.add(&stored, self, store, events))?;
        Ok(outcome)
    }

    fn tools<'c>(
        &self,
        mut clips: impl Iterator<Item = &'c Clip>,
        events: &mut Events,
    ) -> Result<VisionTower> {
        if clips.any(Clip::needs_ffmpeg) {
            media::require_ffmpeg()?;
        }
        self.backbone.vision_tower(self.grid, self.device, events)
    }

    /// The next clips are decoded while the model reads a batch.
    fn add(
        &self,
        new: &[(&Clip, Source)],
        tower: &VisionTower,
        writer: &mut StoreWriter,
        outcome: &mut Extraction,
        events: &mut Events,
    ) -> Result<()> {
        events.stage(format!("extracting the features of {} clips", new.len()), new.len());
        let (size, decoders) =
            (ranks::leaders(tower.batch())?, rayon::current_num_threads().div_ceil(2));
        let mut pictures = 0;
        let is_last = |(clip, _): &(&Clip, Source)| {
            pictures = if pictures >= size { 0 } else { pictures }
                + if clip.is_still() { 1 } else { self.frames };
            pictures >= size
        };
        let batches = Vec::from_iter(new.split_inclusive(is_last));
        let own = Vec::from_iter(
            ranks::own_turns(&batches).flat_map(|batch| batch.iter().map(|entry| entry.0)),
        );
        let (ahead, mut done) = (size.div_ceil(self.frames * decoders), 0);
        let decode =
            |clip: &&Clip| clip.frames(self.frames, tower.side).map_err(|fault| fault.to_string());
        media::prefetched(&own, decoders, ahead, decode, |decoded| {
            let of_batch = |batch: &&[_]| {
                let embedded = embed(tower, decoded.take(batch.len()).collect());
                // The signal may have cut ffmpeg short too, so the batch is not trusted.
                interruption::check().and(embedded)
            };
            ranks::in_turns(&batches, of_batch, |batch, embedded| {
                for ((clip, source), found) in batch.iter().zip(embedded) {
                    match found.map(|found| (writer.fault(&found.arrays), found)) {
                        Ok((None, Embedded { arrays, blank })) => {
                            writer.add(Source { blank, ..source.clone() }, &arrays)?;
                            outcome.added += 1;
                        }
                        Ok((Some(fault), _)) => {
                            return Err(Error::in_file(
                                &clip.path,
                                format!("this backbone's result {fault}"),
                            ));
                        }
                        Err(fault) => outcome.skip_clip(clip, &Error::Invalid(fault), events),
                    }
                }
                done += batch.len();
                writer.commit().map(|()| events.progress(done, None))
            })
        })
    }
}

/// The clips that a store lacks, and a count of the others.
pub(super) fn sort<'c>(
    clips: impl IntoIterator<Item = &'c Clip>,
    catalogue: &Catalogue,
    events: &mut Events,
) -> (Vec<(&'c Clip, Source)>, Extraction) {
    let source = |clip: &Clip| Ok(Source::new(&clip.id, &clip.path, clip.fingerprint()?));
    let clips = Vec::from_iter(clips);
    let sources: Vec<Result<Source>> = clips.par_iter().copied().map(source).collect();
    let (mut new, mut outcome) = (Vec::new(), Extraction::default());
    for (clip, source) in clips.into_iter().zip(sources) {
        match source.and_then(|source| Ok((catalogue.has(&source)?, source))) {
            Ok((true, _)) => outcome.present += 1,
            Ok((false, source)) => new.push((clip, source)),
            Err(fault) => outcome.skip_clip(clip, &fault, events),
        }
    }
    (new, outcome)
}

/// What was made of a clip, or why it could not be read.
type OfClip<T> = std::result::Result<T, String>;

#[derive(serde::Serialize, serde::Deserialize)]
struct Embedded {
    /// A vector for each frame, and the regions of the first.
    arrays: [Array; 2],
    blank: bool,
}

fn embed(tower: &VisionTower, clips: Vec<OfClip<Frames>>) -> Result<Vec<OfClip<Embedded>>> {
    let pictures = clips.iter().flatten().flat_map(|frames| {
        frames.pictures.iter().enumerate().map(|(number, picture)| (&picture[..], number == 0))
    });
    let mut vectors = tower.embed(&Vec::from_iter(pictures))?.into_iter();
    let array =
        |values: Vec<f32>| Array { shape: vec![values.len() / tower.width, tower.width], values };
    let mut arrays = |frames: Frames| {
        let own = Vec::from_iter(vectors.by_ref().take(frames.pictures.len()));
        let of_frames = frames.order.iter().flat_map(|&picture| &own[picture][..tower.width]);
        let arrays = [array(of_frames.copied().collect()), array(own[0][tower.width..].to_vec())];
        Embedded { arrays, blank: frames.is_blank() }
    };
    Ok(clips.into_iter().map(|frames| frames.map(&mut arrays)).collect())
}
