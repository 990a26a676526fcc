//! Frozen pretrained models that turn clips, sounds and sentences into vectors, and the store that
//! keeps the vectors. To add a backbone, implement [`ClipEncoder`] in a new file and list it in
//! [`FAMILIES`].

mod backend;
#[cfg(feature = "bench")]
pub(crate) mod bench;
mod bert;
mod checkpoint;
mod dinov2;
pub(crate) mod features;
mod hub;
mod layers;
mod patches;
pub(crate) mod pixels;
mod shipped_vectors;
mod siglip;
mod smolvlm;
mod spectrogram;
mod t5;
#[cfg(test)]
mod tests;
mod text_cache;
mod text_tower;
mod transformer;
mod vision_tower;
mod whisper;
mod xclip;

use std::path::Path;

use base::{Error, Result};
use candle_core::Device;
use serde::{Deserialize, Serialize};

use crate::inputs::arrays::Array;
use crate::inputs::media::Frames;
use crate::job::{Events, settings};
use backend::{Backend, Precision};
pub(crate) use bert::{Bert, MULTILINGUAL};
pub(crate) use checkpoint::check_unasked;
use checkpoint::{Checkpoint, FRAMES, Origin, VIDEO};
pub(crate) use hub::{is_model_name, licence};
pub(crate) use smolvlm::{SMOLVLM, SmolVlm};
pub(crate) use t5::T5;
pub(crate) use text_tower::TextTower;
pub(crate) use whisper::Whisper;

pub(crate) const SIGLIP: &str = "google/siglip-base-patch16-224";
const SIGLIP_2: &str = "google/siglip2-base-patch16-224";
pub(crate) const XCLIP: &str = "microsoft/xclip-base-patch32";
pub(crate) const DINOV2: &str = "facebook/dinov2-small";

/// The kinds of backbone.
const FAMILIES: [Family; 3] = [
    Family { model_type: "siglip", clips: siglip::clip_encoder, text: Some(siglip::text_encoder) },
    Family { model_type: "dinov2", clips: dinov2::clip_encoder, text: None },
    Family { model_type: "xclip", clips: xclip::clip_encoder, text: Some(xclip::text_encoder) },
];

struct Family {
    /// As `config.json` has it, and as the names of its models contain it.
    model_type: &'static str,
    /// Loads the clip encoder, given the regions along one side of a frame.
    clips: fn(&Checkpoint, usize, &Backend) -> Result<Box<dyn ClipEncoder>>,
    text: Option<LoadText>,
}

/// Loads a text encoder, given the path of `tokenizer.json`. `None` if the weights have none.
type LoadText = fn(Checkpoint, &Path, Backend) -> Result<Option<Box<dyn TextEncoder>>>;

/// Turns clips into vectors. It gets each clip whole and in order, so it may look across frames.
pub(crate) trait ClipEncoder: Send + Sync {
    /// The pixels along one side of the square frames that it takes.
    fn side(&self) -> usize;
    /// How many frames to encode at once.
    fn batch(&self) -> usize;
    fn encode(&self, clips: &[&Frames], regions: RegionSpan) -> Result<Vec<ClipFeatures>>;
}

/// The frames of a clip that its regions are taken from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RegionSpan {
    /// As in stores and models that do not say.
    #[default]
    FirstFrame,
    /// Each region is its mean over time, so an actor is in every region that it passes through.
    AllFrames,
}

impl RegionSpan {
    fn is_first_frame(&self) -> bool {
        *self == Self::FirstFrame
    }
}

/// What a [`ClipEncoder`] makes of a clip.
#[derive(Serialize, Deserialize)]
pub(crate) struct ClipFeatures {
    /// (time, width)
    pub(crate) frames: Array,
    /// (regions, width), row by row.
    pub(crate) regions: Array,
}

impl ClipFeatures {
    fn shapes(&self) -> [Vec<usize>; 2] {
        [self.frames.shape.clone(), self.regions.shape.clone()]
    }

    fn values(&self) -> impl Iterator<Item = f32> {
        self.frames.values.iter().chain(&self.regions.values).copied()
    }
}

/// Turns sentences into vectors in the space of a [`ClipEncoder`]'s frames.
trait TextEncoder: Sync {
    fn width(&self) -> usize;
    /// Vectors are cached by these ids.
    fn tokenize(&self, sentence: &str) -> Result<Vec<u32>>;
    /// A row for each sentence.
    fn encode(&self, sentences: &[Vec<u32>]) -> Result<Vec<f32>>;
}

/// Whether the backbone of this name has a [`TextEncoder`], as far as that is known without its files.
pub(crate) fn has_text_encoder(name: &str) -> bool {
    let name = name.to_lowercase();
    FAMILIES.iter().any(|family| family.text.is_some() && name.contains(family.model_type))
}

fn is_siglip_of_hub(name: &str) -> bool {
    hub::is_model_name(name) && name.to_lowercase().contains("siglip")
}

settings! {
    /// The pretrained model that reads frames.
    BackboneSettings {
        /// A SigLIP, SigLIP 2 or DINOv2 model: its name on the hub, or a folder with its files.
        /// "facebook/dinov2-small" is faster, and has no text tower. If empty: that of the stored
        /// features, or else "google/siglip-base-patch16-224".
        model: String = String::new();
        /// Regions along one side of a frame.
        grid: usize = 4, 1..=14;
        /// "reduced" multiplies in 16 bits, which is about twice as fast: in integers on an x86
        /// CPU, and in f16 on a GPU. SigLIP's text tower uses bytes on a CPU. "f32" does neither.
        precision: Precision = Precision::Reduced;
        /// Pictures or sentences that a GPU reads at once.
        batch: usize = 64, 1..=4096;
    }
}

impl BackboneSettings {
    pub(crate) fn of(model: &str) -> Self {
        Self { model: model.into(), ..Self::default() }
    }
}

/// A model that has been found, and not yet loaded.
pub(crate) struct Pretrained {
    origin: Origin,
    settings: BackboneSettings,
    /// The name that stores and runs record, wherever the model's files are.
    pub(crate) name: String,
}

impl Pretrained {
    /// The model that the user named or, if none, `otherwise`, which a run or a store names.
    pub(crate) fn find(
        settings: &BackboneSettings,
        otherwise: &str,
        events: &mut Events,
    ) -> Result<Self> {
        let named = settings.model.as_str();
        if named.is_empty() && !hub::is_model_name(otherwise) {
            return Err(Error::Invalid(format!(
                "the backbone {} is not on the hub; give --backbone a folder with its files, or \
                 give stored features with --features",
                base::quoted(otherwise)
            )));
        }
        let origin = Origin::new(if named.is_empty() { otherwise } else { named }, FRAMES)?;
        if named.is_empty() && otherwise != pixels::NAME {
            check_unasked(otherwise, FRAMES.option)?;
        }
        Ok(Self { name: origin.identity(events)?, origin, settings: settings.clone() })
    }

    /// The encoder of the video stream, which computes as the `backbone` does.
    pub(crate) fn for_video(
        model: &str,
        backbone: &BackboneSettings,
        events: &mut Events,
    ) -> Result<Self> {
        let origin = Origin::new(model, VIDEO)?;
        Ok(Self { name: origin.identity(events)?, origin, settings: backbone.clone() })
    }

    pub(crate) fn needs_download(&self) -> bool {
        self.name != pixels::NAME && self.origin.must_fetch(checkpoint::WEIGHTS_FILE)
    }

    /// The regions along one side.
    pub(crate) fn grid(&self) -> usize {
        match self.name.as_str() {
            pixels::NAME => pixels::GRID,
            name if name.to_lowercase().contains("xclip") => 1,
            _ => self.settings.grid,
        }
    }

    pub(crate) fn clip_encoder(
        &self,
        grid: usize,
        device: &Device,
        events: &mut Events,
    ) -> Result<Box<dyn ClipEncoder>> {
        if self.name == pixels::NAME {
            return Ok(Box::new(pixels::Pixels));
        }
        let (checkpoint, family) = self.open(events)?;
        events.stage(format!("loading {}", self.name), 0);
        (family.clips)(&checkpoint, grid, &Backend::new(&self.settings, device))
    }

    fn open(&self, events: &mut Events) -> Result<(Checkpoint, &'static Family)> {
        let checkpoint = Checkpoint::open(&self.origin, events)?;
        let family =
            FAMILIES.iter().find(|family| family.model_type == checkpoint.config.model_type);
        let family = family.ok_or_else(|| checkpoint.misfit("model_type"))?;
        Ok((checkpoint, family))
    }
}
