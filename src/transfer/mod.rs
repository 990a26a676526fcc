//! Captions in another language without paired data (UVC-VI).
//!
//! A translator is trained on parallel text, and sums each sentence up in a few slots. The visual
//! injection module (VIM) learns to fill those slots from a clip, so that the translator's decoder
//! captions it with no sentence in between.

mod alignment;
mod files;
mod injector;
mod lessons;
mod pool;
mod pretraining;
mod showcase;
mod speaking;
mod subwords;
#[cfg(test)]
mod tests;
mod translating;
mod translator;
mod tuning;

use crate::config::settings;
pub(crate) use alignment::align;
pub(crate) use files::{Description, LanguageFolder};
pub(crate) use injector::Injector;
pub(crate) use lessons::{Lessons, Pupil, Teacher};
pub(crate) use pool::TargetPool;
pub(crate) use pretraining::train_encoder;
pub(crate) use showcase::{Showcase, Shown};
pub use speaking::Route;
pub(crate) use speaking::Speaker;
pub(crate) use translating::Texts;
pub(crate) use translator::Translator;
pub(crate) use tuning::tune;

settings! {
    /// The translator from the run's language to another.
    TranslatorSettings {
        /// Empty to train one on the parallel text. Otherwise "google-t5/t5-small", a folder with a
        /// T5 model, or a run's languages/LANG folder, whose translator is reused.
        model: String = String::new();
        /// The subwords of each language. Every character is one in any case.
        subwords: usize = 4000, 10..=100_000;
        /// The width of its states.
        width: usize = 128, 2..=4096;
        /// The width of its feed-forward layers.
        hidden: usize = 384, 1..=16_384;
        /// The heads of its attention.
        heads: usize = 4, 1..=64;
        /// The layers of its encoder, and of its decoder.
        layers: usize = 2, 1..=48;
        /// The vectors in which it sums up a sentence, and which a clip must fill.
        slots: usize = 8, 1..=64;
        /// The spread of the noise on the slots in training, so that near misses can be read.
        noise: f32 = 0.3, 0.0..=10.0;
        /// The dropout after each of its parts.
        dropout: f32 = 0.1, 0.0..=0.95;
        /// Sentences of the target text that it rebuilds from a damaged copy, for each pair.
        rebuilding: f32 = 0.25, 0.0..=10.0;
        /// Passes over the parallel text.
        epochs: usize = 8, 1..=10_000;
        /// With little text, passes are added to reach this many steps.
        min_steps: usize = 1000, 0..=10_000_000;
        /// Sentences in a step.
        batch: usize = 64, 1..=8192;
        /// The highest learning rate.
        learning_rate: f32 = 0.003, 0.0..=1.0;
        /// The width of its search in the pipeline.
        beam: usize = 5, 1..=100;
    }
}

settings! {
    /// Visual injection.
    InjectionSettings {
        /// The most of a clip's captions or pseudo sentences that are used, the best first.
        sentences: usize = 5, 1..=1000;
        /// Clips in a step.
        batch: usize = 16, 1..=8192;
        /// With few clips, a stage that has any passes gets more, to reach this many steps.
        min_steps: usize = 200, 0..=10_000_000;
        /// Passes that train the MCE in the run's language, if the run has none.
        encoder_epochs: usize = 2, 0..=10_000;
        /// Passes of the L1 loss between a clip's injected slots and its sentences'.
        pseudo_epochs: usize = 2, 0..=10_000;
        /// Passes that add the adversarial and cycle losses.
        adversarial_epochs: usize = 1, 0..=10_000;
        /// The weight of those beside the L1 loss.
        adversarial: f32 = 0.1, 0.0..=1000.0;
        /// The weight of the cycle loss beside the adversarial ones. With 0 there is no TIM.
        cycle: f32 = 10.0, 0.0..=1000.0;
        /// The learning rate of those two stages.
        learning_rate: f32 = 0.001, 0.0..=1.0;
        /// Passes of the loss through the decoder, on translations of each clip's sentences.
        decoder_epochs: usize = 6, 0..=10_000;
        /// Their highest learning rate.
        decoder_rate: f32 = 0.001, 0.0..=1.0;
        /// Sentences drawn for a clip in each of them.
        draws: usize = 4, 1..=1000;
        /// They are drawn by their agreement with the clip's pool and translations, to this power.
        preference: f32 = 2.0, 0.0..=16.0;
        /// In those passes, train the MCE too, and a copy of the decoder unless it is pretrained.
        tune: bool = true;
        /// How many typical sentences of its pool a clip learns, besides its translations.
        native_sentences: usize = 5, 0..=100;
        /// The sentences of the target language in a clip's pool.
        pool: usize = 1000, 1..=1_000_000;
        /// The weight of agreement with that pool in the choice among the beam's captions.
        pool_weight: f32 = 10.0, 0.0..=1000.0;
        /// The width of the beam.
        beam: usize = 16, 1..=100;
    }
}
