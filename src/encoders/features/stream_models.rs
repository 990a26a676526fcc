//! The models that make a clip's streams besides its frames: motion, video and sound.

use std::path::Path;

use base::Result;
use candle_core::Device;
use serde::{Deserialize, Serialize};

use super::array_names::Stream;
use super::stacked::StoreMetadata;
use super::{UNNAMED, grid_flow, motion};
use crate::encoders::{BackboneSettings, ClipEncoder, Pretrained, Whisper};
use crate::job::{Events, settings};

settings! {
    /// What is extracted from a video besides its frames.
    StreamSettings {
        /// Optical flow: where the actor is, and how it moves. Actions then attend to the actor.
        motion: bool = true;
        /// A video encoder: its name on the hub, or a folder with its files. Empty for none. "auto"
        /// is "microsoft/xclip-base-patch32" beside a SigLIP from the hub, and otherwise none.
        video: String = AUTO.into();
        /// A Whisper model for the sound around each key frame, as "openai/whisper-tiny", or a
        /// folder with its files. Empty for none. Other languages and captioner.encoder = "streams"
        /// read it.
        audio: String = String::new();
    }
}

pub(super) const AUTO: &str = "auto";
/// The moments of a clip at which motion is measured, and that a video encoder sees.
pub(super) const KEY_FRAMES: usize = 8;

/// What makes a stream.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StreamModel {
    pub(super) stream: Stream,
    pub(super) name: String,
}

/// A [`StreamModel`], loaded.
pub(crate) enum StreamEncoder {
    Motion,
    GridFlow,
    Video { name: String, encoder: Box<dyn ClipEncoder> },
    Sound(Box<Whisper>),
}

impl StreamEncoder {
    /// With the name that stores record, wherever the model's files are.
    pub(super) fn model(&self) -> StreamModel {
        match self {
            Self::Motion => StreamModel::motion(),
            Self::GridFlow => StreamModel::new(Stream::Motion, grid_flow::NAME),
            Self::Video { name, .. } => StreamModel::new(Stream::Video, name),
            Self::Sound(whisper) => StreamModel::new(Stream::Audio, &whisper.name),
        }
    }
}

impl StreamModel {
    pub(super) fn new(stream: Stream, name: &str) -> Self {
        Self { stream, name: name.into() }
    }

    pub(super) fn motion() -> Self {
        Self::new(Stream::Motion, motion::NAME)
    }

    pub(crate) fn stream_name(&self) -> &'static str {
        self.stream.name()
    }

    /// The pretrained model that makes it, if one does.
    pub(crate) fn pretrained(&self) -> Option<&str> {
        (self.stream != Stream::Motion).then_some(&self.name)
    }

    /// Of its store, beside one that has `frames` of each clip.
    pub(super) fn metadata(&self, frames: usize) -> StoreMetadata {
        match self.stream {
            Stream::Video => StoreMetadata::growing(&self.name, 1, KEY_FRAMES),
            _ if *self == Self::motion() => {
                StoreMetadata::growing(&self.name, motion::GRID, KEY_FRAMES)
            }
            _ => StoreMetadata::growing(&self.name, 1, frames),
        }
    }

    /// The model that extracts this stream from new files; `None` if the stream was imported.
    /// Weights that are not taken from the hub are sought where the `settings` say.
    pub(crate) fn for_files(&self, settings: &StreamSettings) -> Option<Self> {
        let name = match self.stream {
            Stream::Audio if self.name.contains('@') && !settings.audio.is_empty() => {
                &settings.audio
            }
            Stream::Video if Path::new(&settings.video).is_dir() => &settings.video,
            _ => &self.name,
        };
        (self.name != UNNAMED).then(|| Self::new(self.stream, name))
    }

    /// A video encoder computes as the `backbone` does.
    pub(crate) fn load(
        &self,
        backbone: &BackboneSettings,
        device: &Device,
        events: &mut Events,
    ) -> Result<StreamEncoder> {
        Ok(match self.stream {
            Stream::Audio => {
                StreamEncoder::Sound(Whisper::load(&self.name, device, events)?.into())
            }
            Stream::Video => {
                let model = Pretrained::for_video(&self.name, backbone, events)?;
                let encoder = model.clip_encoder(1, device, events)?;
                StreamEncoder::Video { name: model.name, encoder }
            }
            _ if self.name == grid_flow::NAME => StreamEncoder::GridFlow,
            _ => StreamEncoder::Motion,
        })
    }
}
