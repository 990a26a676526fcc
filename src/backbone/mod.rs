//! Pretrained models that turn pictures, sounds and sentences into vectors. They are never trained here.

mod checkpoint;
mod dinov2;
mod encoder;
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
mod whisper;

use candle_core::Device;

use crate::config::settings;
use crate::events::Events;
use crate::nn::kernels::unit_length;
use crate::{Error, Result};
use checkpoint::{Checkpoint, FRAMES, Origin};
pub(crate) use t5::T5;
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
    }
}

/// A model that has been found, and not yet loaded.
pub(crate) struct Pretrained {
    origin: Origin,
    /// What stores and runs know it by, wherever its files are.
    pub(crate) name: String,
}

impl Pretrained {
    /// The model that the user named or, if none, `otherwise`.
    pub(crate) fn find(named: &str, otherwise: &str, events: &mut Events) -> Result<Self> {
        let is_at_hand = hub::is_model_name(otherwise) && !otherwise.starts_with("capsprout/");
        if named.is_empty() && !is_at_hand {
            return Err(Error::Invalid(format!(
                "the backbone {} is not on the hub; give --backbone a folder with its files, or \
                 give stored features with --features",
                crate::data::quoted(otherwise)
            )));
        }
        let origin = Origin::new(if named.is_empty() { otherwise } else { named }, FRAMES)?;
        Ok(Self { name: origin.identity(events)?, origin })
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
        VisionTower::load(&checkpoint, grid, plain_on(device))
    }
}

/// The CPU has a faster form than tensor operations.
fn plain_on(device: &Device) -> Option<&Device> {
    (!device.is_cpu()).then_some(device)
}

pub(crate) struct VisionTower {
    family: Family,
    /// The patches of each region.
    cells: Vec<Vec<usize>>,
    /// The pixels along one side of the pictures that it reads.
    pub(crate) side: usize,
    pub(crate) width: usize,
}

enum Family {
    Siglip(Box<siglip::Vision>),
    Dinov2(Box<dinov2::Vision>),
}

impl VisionTower {
    fn load(checkpoint: &Checkpoint, grid: usize, plain_on: Option<&Device>) -> Result<Self> {
        let (across, patch, width, family) = if checkpoint.config.model_type == "siglip" {
            let tower = siglip::Vision::load(checkpoint, plain_on)?;
            (tower.across, tower.patches.size, tower.width(), Family::Siglip(tower.into()))
        } else {
            let tower = dinov2::Vision::load(checkpoint, plain_on)?;
            (dinov2::ACROSS, tower.patches.size, tower.width(), Family::Dinov2(tower.into()))
        };
        Ok(Self { family, cells: patches::cells(across, grid), side: across * patch, width })
    }

    /// Rows of length 1, on this thread: the RGB picture's, and then each region's if wanted.
    pub(crate) fn embed(&self, picture: &[u8], with_regions: bool) -> Result<Vec<f32>> {
        let cells = if with_regions { &self.cells[..] } else { &[] };
        let vectors = match &self.family {
            Family::Siglip(tower) => tower.embed(picture, cells)?,
            Family::Dinov2(tower) => tower.embed(picture, cells)?,
        };
        Ok(unit_length(vectors, self.width))
    }
}
