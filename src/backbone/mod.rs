//! Pretrained models that turn pictures, sounds and sentences into vectors. They are never trained here.

mod checkpoint;
mod dinov2;
mod encoder;
mod form;
mod hub;
mod layers;
mod patches;
mod siglip;
mod spectrogram;
mod t5;
#[cfg(test)]
pub(crate) mod tests;
mod text_cache;
mod text_tower;
mod vision_tower;
mod whisper;

use candle_core::Device;

use crate::config::settings;
use crate::events::Events;
use crate::{Error, Result};
pub(crate) use checkpoint::check_unasked;
use checkpoint::{Checkpoint, FRAMES, Origin};
use form::{Form, Precision};
pub(crate) use hub::is_model_name;
pub(crate) use t5::T5;
pub(crate) use vision_tower::VisionTower;
pub(crate) use whisper::Whisper;

pub(crate) const SIGLIP: &str = "google/siglip-base-patch16-224";
pub(crate) const DINOV2: &str = "facebook/dinov2-small";

settings! {
    /// The pretrained model that reads frames.
    BackboneSettings {
        /// A SigLIP or DINOv2 model: its name on the Hugging Face hub, or a folder with its files.
        /// "facebook/dinov2-small" is faster, and has no text tower. If empty: that of the stored
        /// features, or else "google/siglip-base-patch16-224".
        model: String = String::new();
        /// Regions along one side of a frame.
        grid: usize = 4, 1..=14;
        /// "reduced" multiplies in 16 bits, which is about twice as fast: in integers on an x86
        /// CPU, and in bf16 on a GPU. "f32" does not.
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
    /// What stores and runs know it by, wherever its files are.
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
        let is_at_hand = hub::is_model_name(otherwise) && !otherwise.starts_with("capsprout/");
        if named.is_empty() && !is_at_hand {
            return Err(Error::Invalid(format!(
                "the backbone {} is not on the hub; give --backbone a folder with its files, or \
                 give stored features with --features",
                crate::data::quoted(otherwise)
            )));
        }
        let origin = Origin::new(if named.is_empty() { otherwise } else { named }, FRAMES)?;
        if named.is_empty() {
            check_unasked(otherwise, FRAMES.option)?;
        }
        Ok(Self { name: origin.identity(events)?, origin, settings: settings.clone() })
    }

    pub(crate) fn needs_download(&self) -> bool {
        self.origin.needs_download()
    }

    pub(crate) fn vision_tower(
        &self,
        grid: usize,
        device: &Device,
        events: &mut Events,
    ) -> Result<VisionTower> {
        let checkpoint = Checkpoint::open(&self.origin, events)?;
        events.stage(format!("loading {}", self.name), 0);
        VisionTower::load(&checkpoint, grid, &Form::new(&self.settings, device))
    }
}
