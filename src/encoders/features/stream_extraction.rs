//! Adds clips' motion and sound to a store that has their frames.

use std::path::Path;

use base::Result;
use candle_core::Device;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::array_names::Stream;
use super::embedding::OfClip;
use super::extraction::metadata;
use super::sorting::{Sorted, sort};
use super::sources::Source;
use super::stacked::StoreMetadata;
use super::writer::StoreWriter;
use super::{UNNAMED, motion};
use crate::encoders::{ClipFeatures, Whisper};
use crate::inputs::arrays::Array;
use crate::inputs::media::Clip;
use crate::job::{Events, cancel, ranks, settings};

settings! {
    /// What is extracted besides the frames. Other languages and captioner.encoder = "streams" read it.
    StreamSettings {
        /// Optical flow around each key frame.
        motion: bool = false;
        /// A Whisper model for the sound around each key frame, as "openai/whisper-tiny", or a
        /// folder with its files. Empty for none.
        audio: String = String::new();
    }
}

const CLIPS_PER_THREAD: usize = 4;

/// What makes a stream.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StreamModel {
    pub(super) stream: Stream,
    pub(super) name: String,
}

/// A [`StreamModel`], loaded.
pub(crate) struct StreamEncoder {
    pub(super) stream: Stream,
    whisper: Option<Whisper>,
}

impl StreamEncoder {
    pub(super) fn metadata(&self, count: usize) -> StoreMetadata {
        metadata(self.whisper.as_ref().map_or(motion::NAME, |whisper| &whisper.name), 1, count)
    }

    /// `count` vectors for each clip that has the stream, as a store's frames and regions.
    pub(super) fn encode(
        &self,
        clips: &[&Clip],
        count: usize,
    ) -> Result<Vec<OfClip<Option<ClipFeatures>>>> {
        let vectors = |clip: &Clip| match &self.whisper {
            _ if clip.is_still() => Ok(None),
            Some(whisper) => {
                let sound = clip.sound(count, whisper.samples_of_each(count))?;
                sound.map(|sound| whisper.embed(&sound, count)).transpose()
            }
            None => Ok(Some(motion::vectors(&clip.frames_with_neighbours(count, motion::SIDE)?))),
        };
        // Every store has regions, so a side stream's gets a placeholder.
        let features = |values: Vec<f32>| ClipFeatures {
            frames: Array { shape: vec![count, values.len() / count], values },
            regions: Array::of_rows(vec![0.0], 1),
        };
        let of_clip = cancel::inherited(|clip: &&Clip| {
            Ok(vectors(clip).map_err(|error| error.to_string())?.map(features))
        });
        let found = clips.par_iter().with_max_len(1).map(of_clip).collect();
        cancel::check().map(|()| found)
    }
}

impl StreamSettings {
    pub(crate) fn models(&self) -> Vec<StreamModel> {
        let model = |stream, name: &str| StreamModel { stream, name: name.into() };
        let motion = self.motion.then(|| model(Stream::Motion, motion::NAME));
        let audio = (!self.audio.is_empty()).then(|| model(Stream::Audio, &self.audio));
        motion.into_iter().chain(audio).collect()
    }
}

impl StreamModel {
    pub(crate) fn stream_name(&self) -> &'static str {
        self.stream.name()
    }

    /// The pretrained model that makes it, if one does.
    pub(crate) fn pretrained(&self) -> Option<&str> {
        (self.stream == Stream::Audio).then_some(&self.name)
    }

    /// The model that extracts this stream from new files; `None` if the stream was imported.
    /// Weights that have no name on the hub are sought where the `settings` say.
    pub(crate) fn for_files(&self, settings: &StreamSettings) -> Option<Self> {
        let is_named =
            self.stream == Stream::Audio && self.name.contains('@') && !settings.audio.is_empty();
        let name = if is_named { &settings.audio } else { &self.name };
        (self.name != UNNAMED).then(|| Self { stream: self.stream, name: name.clone() })
    }

    pub(crate) fn load(&self, device: &Device, events: &mut Events) -> Result<StreamEncoder> {
        let whisper = self.pretrained().map(|name| Whisper::load(name, device, events));
        Ok(StreamEncoder { stream: self.stream, whisper: whisper.transpose()? })
    }

    /// A clip that lacks the stream, or whose stream cannot be read, goes without.
    pub(super) fn add(
        &self,
        clips: &[&Clip],
        count: usize,
        device: &Device,
        store: &Path,
        events: &mut Events,
    ) -> Result<()> {
        let clips = clips.iter().copied().filter(|clip| !clip.is_still());
        if clips.clone().next().is_none() {
            return Ok(());
        }
        let (name, encoder) = (self.stream.name(), self.load(device, events)?);
        let mut writer = StoreWriter::open(&store.join(name), &encoder.metadata(count))?;
        let Sorted { new, fuller, .. } = sort(clips, count, &writer.catalogue, events);
        writer.update_sources(&fuller)?;
        events.stage(format!("extracting the {name} of {} clips", new.len()), new.len());
        let size = ranks::leaders(CLIPS_PER_THREAD * rayon::current_num_threads())?;
        let of_batch = |batch: &&[(&Clip, Source)]| {
            encoder.encode(&Vec::from_iter(batch.iter().map(|entry| entry.0)), count)
        };
        let (mut done, mut lacking) = (0, 0);
        ranks::in_turns(&Vec::from_iter(new.chunks(size)), of_batch, |batch, found| {
            for ((_, source), values) in batch.iter().zip(found) {
                match values {
                    Ok(Some(features)) => writer.add(source.clone(), &features)?,
                    Ok(None) => lacking += 1,
                    Err(error) => events.warn(format!("no {name} for {error}")),
                }
            }
            done += batch.len();
            events.progress(done, None);
            writer.commit()
        })?;
        if lacking > 0 {
            events.note(format!("{lacking} clips have no sound"));
        }
        Ok(())
    }
}
