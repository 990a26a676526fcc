//! From clips to a store.

use std::collections::BTreeMap;
use std::path::Path;

use base::{Error, Result};

use super::StreamSettings;
use super::array_names::Stream;
use super::catalogue::Catalogue;
use super::embedding::{Embedded, Encoders};
use super::sorting::{Sorted, sort};
use super::sources::Source;
use super::stacked::StoreMetadata;
use super::stream_stores::GrowingStream;
use super::writer::StoreWriter;
use crate::encoders::{ClipEncoder, ClipFeatures, Pretrained, RegionSpan};
use crate::inputs::media::{self, Clip, ClipSettings};
use crate::job::{Events, cancel};

/// What `extract` did.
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
}

pub(crate) struct Extractor<'a> {
    pub(crate) backbone: Pretrained,
    pub(crate) clips: &'a ClipSettings,
    pub(crate) streams: &'a StreamSettings,
    pub(crate) device: &'a candle_core::Device,
}

/// One decoding of some clips that lack the same things.
struct Pass<'a> {
    clips: Vec<&'a (&'a Clip, Source)>,
    /// `None` if the store has these clips' frames.
    backbone: Option<(&'a dyn ClipEncoder, &'a mut StoreWriter)>,
    streams: Vec<&'a mut GrowingStream>,
}

impl Extractor<'_> {
    /// The name of the backbone that a store was begun with.
    pub(crate) fn backbone_of(store: &Path) -> Result<Option<String>> {
        Ok(StoreMetadata::of(store)?.map(|stored| stored.backbone))
    }

    /// How many frames of a clip the backbone reads, for this store or for a new one.
    pub(crate) fn frames(&self, store: Option<&Path>) -> Result<usize> {
        let stored = store.map(StoreMetadata::of).transpose()?.flatten();
        let stored = stored.and_then(|stored| stored.sampled_frames);
        Ok(self.clips.frames(stored, self.video_model(store)?.is_some()))
    }

    /// A dry [`run`](Self::run): the clips that it would encode, and the errors known beforehand.
    pub(crate) fn plan<'c>(
        &self,
        clips: &'c [Clip],
        store: &Path,
    ) -> Result<(Vec<&'c Clip>, Vec<String>)> {
        let (catalogue, count) =
            (Catalogue::read(store, &self.metadata(store)?)?, self.frames(Some(store))?);
        let Sorted { new, outcome, .. } = sort(clips, count, &catalogue, &mut Events(&mut |_| {}));
        Ok((new.into_iter().map(|entry| entry.0).collect(), outcome.skipped))
    }

    /// A store that has been begun goes on with the regions that it has.
    fn metadata(&self, store: &Path) -> Result<StoreMetadata> {
        let regions =
            StoreMetadata::of(store)?.map_or(RegionSpan::AllFrames, |stored| stored.regions);
        let (name, grid) = (&self.backbone.name, self.backbone.grid());
        Ok(StoreMetadata {
            regions,
            ..StoreMetadata::growing(name, grid, self.frames(Some(store))?)
        })
    }

    /// Adds the clips and the streams that a store lacks. Models are loaded only if they are needed.
    pub(crate) fn run(
        &self,
        clips: &[Clip],
        store: &Path,
        events: &mut Events,
    ) -> Result<Extraction> {
        let (metadata, count) = (&self.metadata(store)?, self.frames(Some(store))?);
        let tools = |needs_ffmpeg: bool, events: &mut Events| {
            if needs_ffmpeg {
                media::require_ffmpeg()?;
            }
            self.backbone.clip_encoder(metadata.grid, self.device, events)
        };
        // Load the backbone before a store is begun, so that a wrong name leaves nothing behind.
        let mut encoder = None;
        if Catalogue::read(store, metadata)?.rows.is_empty() {
            encoder = Some(tools(clips.iter().any(Clip::needs_ffmpeg), events)?);
        }
        let mut writer = StoreWriter::open(store, metadata)?;
        let Sorted { new, mut present, fuller, mut outcome } =
            sort(clips, count, &writer.catalogue, events);
        writer.update_sources(&fuller)?;
        if outcome.present > 0 {
            let (present, all) = (outcome.present, clips.len());
            events.note(format!("{present} of the {all} clips are already extracted"));
        }
        if writer.is_read_only {
            // A clip that cannot be read was never in the store, and needs no room in it.
            for (clip, source) in new {
                let probed = clip.probe();
                cancel::check()?;
                match probed {
                    Ok(()) => writer.admit(&source.id)?,
                    Err(error) => outcome.skip_clip(clip, &error, events),
                }
            }
            let lacks_motion = self.streams.motion && !store.join(Stream::Motion.name()).exists();
            if lacks_motion && !clips.iter().all(Clip::is_still) {
                events.warn("this store is read-only, so it stays without the clips' motion");
            }
            return Ok(outcome);
        }
        new.iter().try_for_each(|(clip, _)| writer.admit(&clip.id))?;
        if !new.is_empty() && encoder.is_none() {
            encoder = Some(tools(new.iter().any(|(clip, _)| clip.needs_ffmpeg()), events)?);
        }
        // Stored videos can be trained on where there is no ffmpeg, with the streams that they have.
        if present.iter().any(|entry| entry.0.needs_ffmpeg()) && media::require_ffmpeg().is_err() {
            events.warn("there is no ffmpeg, so the stored videos cannot gain streams");
            present.retain(|entry| !entry.0.needs_ffmpeg());
        }
        let all = Vec::from_iter(new.iter().chain(&present));
        let mut streams = self.growing_streams(&all, count, store, events)?;
        // New clips go through every encoder, which leaves out the streams that a still cannot have.
        let mut by_needs =
            BTreeMap::from([((false, vec![true; streams.len()]), Vec::from_iter(&new))]);
        for entry in &present {
            let lacks = Vec::from_iter(streams.iter().map(|own| own.lacking.contains(&entry.0.id)));
            if lacks.contains(&true) {
                by_needs.entry((true, lacks)).or_default().push(entry);
            }
        }
        for ((is_present, lacks), clips) in by_needs.into_iter().filter(|own| !own.1.is_empty()) {
            let backbone = encoder.as_deref().filter(|_| !is_present).map(|own| (own, &mut writer));
            let streams =
                streams.iter_mut().zip(lacks).filter(|own| own.1).map(|own| own.0).collect();
            Pass { clips, backbone, streams }.run(count, metadata.regions, &mut outcome, events)?;
        }
        Ok(outcome)
    }
}

impl Pass<'_> {
    /// Commits batch by batch. A clip that lacks a stream, or whose stream cannot be read, goes without.
    fn run(
        self,
        frames: usize,
        regions: RegionSpan,
        outcome: &mut Extraction,
        events: &mut Events,
    ) -> Result<()> {
        let ((backbone, mut writer), clips) = (self.backbone.unzip(), self.clips);
        let (streams, mut sides): (Vec<_>, Vec<_>) =
            self.streams.into_iter().map(|own| (&own.encoder, &mut own.writer)).unzip();
        let names = Vec::from_iter(streams.iter().map(|own| own.model().stream_name()));
        let what = if backbone.is_some() { "features".into() } else { names.join(" and ") };
        events.stage(format!("extracting the {what} of {} clips", clips.len()), clips.len());
        let (mut waiting, mut silent) = (clips.iter(), 0);
        let encoders = Encoders { backbone, frames, regions, streams };
        encoders.encode_all(&Vec::from_iter(clips.iter().map(|entry| entry.0)), |batch| {
            for (found, (clip, source)) in batch.into_iter().zip(waiting.by_ref()) {
                let Embedded { is_blank, features, streams } = match found {
                    Ok(embedded) => embedded,
                    Err(error) if writer.is_none() => {
                        events.warn(format!("no {what} for {error}"));
                        continue;
                    }
                    Err(error) => {
                        outcome.skip_clip(clip, &Error::Invalid(error), events);
                        continue;
                    }
                };
                if let Some((writer, features)) = writer.as_mut().zip(features) {
                    add(writer, Source { blank: is_blank, ..source.clone() }, &features)?;
                    outcome.added += 1;
                }
                for ((side, name), found) in sides.iter_mut().zip(&names).zip(streams) {
                    match found {
                        Ok(Some(features)) => add(side, source.clone(), &features)?,
                        Ok(None) => silent += usize::from(!clip.is_still()),
                        Err(error) => events.warn(format!("no {name} for {error}")),
                    }
                }
            }
            writer.iter_mut().chain(&mut sides).try_for_each(|own| own.commit())?;
            events.progress(clips.len() - waiting.len(), None);
            Ok(())
        })?;
        if silent > 0 {
            events.note(format!("{silent} clips have no sound"));
        }
        Ok(())
    }
}

fn add(writer: &mut StoreWriter, source: Source, features: &ClipFeatures) -> Result<()> {
    match writer.problem_with(features) {
        Some(problem) => {
            Err(Error::in_file(source.path.as_ref(), format!("this backbone's result {problem}")))
        }
        None => writer.add(source, features),
    }
}
