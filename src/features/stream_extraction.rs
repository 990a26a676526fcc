//! Adds clips' motion and sound to a store that has their frames.

use std::path::Path;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::array_names::Stream;
use super::extraction::description;
use super::sorting::{Sorted, sort};
use super::sources::Source;
use super::writer::StoreWriter;
use super::{UNNAMED, motion};
use crate::backbone::Whisper;
use crate::config::settings;
use crate::data::arrays::Array;
use crate::events::Events;
use crate::media::Clip;
use crate::{Result, interruption, ranks};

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

const CLIPS_A_THREAD: usize = 4;

/// What makes a stream.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StreamModel {
    pub(super) stream: Stream,
    pub(super) name: String,
}

impl StreamSettings {
    pub(crate) fn models(&self) -> Vec<StreamModel> {
        let motion = self.motion.then_some((Stream::Motion, motion::NAME));
        let audio = (!self.audio.is_empty()).then_some((Stream::Audio, self.audio.as_str()));
        motion
            .into_iter()
            .chain(audio)
            .map(|(stream, name)| StreamModel { stream, name: name.into() })
            .collect()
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

    /// What gives this stream for a new file; nothing if it was imported. Weights that have no name
    /// on the hub are sought where the `settings` say.
    pub(crate) fn for_files(&self, settings: &StreamSettings) -> Option<Self> {
        let is_named =
            self.stream == Stream::Audio && self.name.contains('@') && !settings.audio.is_empty();
        let name = if is_named { &settings.audio } else { &self.name };
        (self.name != UNNAMED).then(|| Self { stream: self.stream, name: name.clone() })
    }

    /// A clip that lacks the stream, or whose stream cannot be read, goes without.
    pub(super) fn add(
        &self,
        clips: &[&Clip],
        count: usize,
        device: &candle_core::Device,
        store: &Path,
        events: &mut Events,
    ) -> Result<()> {
        let clips = clips.iter().copied().filter(|clip| !clip.is_still());
        if clips.clone().next().is_none() {
            return Ok(());
        }
        let whisper =
            (self.stream == Stream::Audio).then(|| Whisper::load(&self.name, device, events));
        let whisper = whisper.transpose()?;
        let backbone = whisper.as_ref().map_or(motion::NAME, |whisper| &whisper.name);
        let description = description(backbone, 1, count);
        let mut writer = StoreWriter::open(&store.join(self.stream.name()), &description)?;
        let vectors = |clip: &Clip| match &whisper {
            Some(whisper) => {
                let sound = clip.sound(count, whisper.samples_of_each(count))?;
                sound.map(|sound| whisper.embed(&sound, count)).transpose()
            }
            None => Ok(Some(motion::vectors(&clip.frames_with_neighbours(count, motion::SIDE)?))),
        };
        let Sorted { new, fuller, .. } = sort(clips, count, &writer.catalogue, events);
        writer.update_sources(&fuller)?;
        events.stage(
            format!("extracting the {} of {} clips", self.stream.name(), new.len()),
            new.len(),
        );
        let size = ranks::leaders(CLIPS_A_THREAD * rayon::current_num_threads())?;
        let of_batch = |batch: &&[(&Clip, Source)]| {
            let clips = batch.par_iter().with_max_len(1);
            let found = clips
                .map(|entry| vectors(entry.0).map_err(|fault| fault.to_string()))
                .collect::<Vec<_>>();
            interruption::check().map(|()| found)
        };
        let (mut done, mut lacking) = (0, 0);
        ranks::in_turns(&Vec::from_iter(new.chunks(size)), of_batch, |batch, found| {
            for ((_, source), values) in batch.iter().zip(found) {
                match values {
                    Ok(Some(values)) => {
                        // A store has regions, for which these have no use.
                        let unused = Array { shape: vec![1, 1], values: vec![0.0] };
                        writer.add(
                            source.clone(),
                            &[Array { shape: vec![count, values.len() / count], values }, unused],
                        )?;
                    }
                    Ok(None) => lacking += 1,
                    Err(fault) => events.warn(format!("no {} for {fault}", self.stream.name())),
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
