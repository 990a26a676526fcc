//! The sizes and rates of a transfer that are not settings.

use nn::transformer::StackSizes;

use super::{InjectionSettings, TranslatorSettings};

/// The standard deviation of the noise on the slots in training, so that inexact slots decode well.
pub(crate) const SLOT_NOISE: f32 = 0.3;
/// Unpaired target sentences used for denoising, per parallel pair.
pub(crate) const DENOISED_PER_PAIR: f32 = 0.25;
/// The beam with which a caption is translated.
pub(crate) const PIPELINE_BEAM: usize = 5;
/// α: the weight of the adversarial and cycle losses beside the L1 loss.
pub(crate) const ADVERSARIAL_WEIGHT: f32 = 0.1;
/// The target sentences that are retrieved for a clip.
pub(crate) const RETRIEVED_TARGETS: usize = 1000;

/// What follows from the translator's width.
pub(crate) struct Recipe {
    pub(crate) sizes: StackSizes,
    pub(crate) subwords: usize,
    pub(crate) dropout: f32,
    /// The highest learning rates: of the translator, of alignment, and through the decoder.
    pub(crate) rates: [f32; 3],
    /// Epochs that train the MCE, if the run has none.
    pub(crate) encoder_epochs: usize,
    /// The fewest steps of a stage of injection.
    pub(crate) injection_steps: usize,
}

impl TranslatorSettings {
    pub(crate) fn recipe(&self) -> Recipe {
        let width = self.width;
        let (widening, heads, layers, subwords, dropout, rates, encoder_epochs) = match width {
            ..=64 => (2, 2, 2, 4000, 0.0, [0.005, 0.001, 0.004], 2),
            65..=256 => (3, 4, 2, 4000, 0.1, [0.003, 0.001, 0.001], 2),
            _ => (4, 8, 6, 16_000, 0.1, [0.0007, 0.0002, 0.001], 10),
        };
        let sizes = StackSizes { width, hidden: widening * width, heads, layers };
        let injection_steps = self.min_steps.min(200);
        Recipe { sizes, subwords, dropout, rates, encoder_epochs, injection_steps }
    }
}

impl InjectionSettings {
    /// Target sentences drawn for a clip in an epoch.
    pub(crate) fn draws(&self) -> usize {
        self.sentences.min(4)
    }
}
