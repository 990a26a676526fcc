//! Captions in another language without paired data (UVC-VI).
//!
//! A translator is trained on parallel text, and pools each sentence into a few vectors, its slots.
//! The visual injection module (VIM) learns to fill those slots from a clip, so that the
//! translator's decoder captions the clip with no sentence in between. Without parallel text, a
//! multilingual encoder pairs sentences that say about the same (`bridge`). Every caption is checked
//! against the run's own (`checking`).

mod alignment;
mod bridge;
mod checking;
mod coverage;
mod decoding;
mod dictionary;
mod glossary;
mod injector;
mod judge;
mod measuring;
mod pretraining;
mod recipe;
mod retriever;
mod sentences;
mod showcase;
mod subwords;
#[cfg(test)]
mod tests;
mod translating;
mod translator;
mod tuning;

use std::collections::BTreeMap;

use english::language::Language;
use serde::{Deserialize, Serialize};

use crate::captioner::MceSettings;
use crate::encoders::features::StreamKind;
use crate::job::settings;
pub(crate) use alignment::align;
pub(crate) use bridge::{Bridge, spread};
pub(crate) use checking::Checker;
pub(crate) use coverage::Coverage;
pub use decoding::Route;
pub(crate) use decoding::{Searches, Source, TargetDecoder};
pub(crate) use dictionary::Dictionary;
pub(crate) use glossary::Glossary;
pub(crate) use injector::Injector;
pub(crate) use judge::Judge;
pub use measuring::Fidelity;
pub(crate) use measuring::best_captions;
pub(crate) use pretraining::train_encoder;
pub(crate) use recipe::*;
pub(crate) use retriever::TargetRetriever;
pub(crate) use sentences::{InjectionClip, InjectionData, TargetSentences};
pub(crate) use showcase::{Showcase, Shown};
pub(crate) use translating::Texts;
pub(crate) use translator::Translator;
pub(crate) use tuning::tune;

settings! {
    /// The translator from the run's language to another.
    TranslatorSettings {
        /// Empty to train one on the parallel text. Otherwise "google-t5/t5-small", a folder with a
        /// T5 model, or a run's languages/LANG folder, whose translator is reused.
        model: String = String::new();
        /// The width of its states. Its other sizes and the learning rates follow: up to 64 is a
        /// tiny model, and over 256 is Transformer-base.
        width: usize = 128, 2..=4096;
        /// The vectors into which it pools a sentence, and which a clip must fill.
        slots: usize = 8, 1..=64;
        /// Epochs over the parallel text.
        epochs: usize = 8, 1..=10_000;
        /// With little text, epochs are added to reach this many steps. Each stage of
        /// injection gets up to 200 of them.
        min_steps: usize = 1000, 0..=10_000_000;
        /// Sentences in a step.
        batch: usize = 64, 1..=8192;
    }
}

settings! {
    /// Visual injection.
    InjectionSettings {
        /// The most of a clip's captions or pseudo sentences that are used, the best first.
        sentences: usize = 5, 1..=1000;
        /// Clips in a step.
        batch: usize = 16, 1..=8192;
        /// Epochs of the L1 loss between a clip's injected slots and its sentences'.
        pseudo_epochs: usize = 2, 0..=10_000;
        /// Epochs that add the paper's adversarial and cycle losses.
        adversarial_epochs: usize = 0, 0..=10_000;
        /// The weight of the cycle loss beside the adversarial losses. With 0 there is no TIM.
        cycle: f32 = 10.0, 0.0..=1000.0;
        /// Epochs of the loss through the decoder, on translations of each clip's sentences.
        decoder_epochs: usize = 6, 0..=10_000;
        /// In those epochs, sentences are drawn by their MBR utility to this power.
        preference: f32 = 2.0, 0.0..=16.0;
        /// In those epochs, train the MCE too, and a copy of the decoder unless it is pretrained.
        tune: bool = true;
        /// How many of its retrieved target sentences a clip trains on, besides its translations.
        native_sentences: usize = 5, 0..=100;
        /// The weight of the MBR utility against the retrieved sentences when the beam is reranked.
        pool_weight: f32 = 10.0, 0.0..=1000.0;
        /// The width of the beam.
        beam: usize = 16, 1..=100;
    }
}

/// The part of a config that a transfer reads.
#[derive(Clone, Default)]
pub(crate) struct TransferSettings {
    pub(crate) seed: u64,
    pub(crate) mce: MceSettings,
    pub(crate) translator: TranslatorSettings,
    pub(crate) injection: InjectionSettings,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct LanguageMetadata {
    pub(crate) language: Language,
    /// The SHA-256 of each input, by its role.
    pub(crate) inputs: BTreeMap<String, String>,
    pub(crate) streams: Vec<StreamKind>,
    /// Whether the language has a [`TargetRetriever`].
    pub(crate) has_pool: bool,
    /// CIDEr on the validation references: directly, and by the pipeline. Without a direct route,
    /// both are the pipeline's.
    pub(crate) validation: Option<[f64; 2]>,
    /// The default. The fields from here on are new in version 2.
    #[serde(default = "direct")]
    pub(crate) route: Route,
    #[serde(default)]
    pub(crate) is_pipeline_only: bool,
    /// Whether the dictionary rests on more than the translator's own word.
    #[serde(default)]
    pub(crate) has_judge: bool,
    /// Whether captions that lose their class or their meaning are refused, where that can be told.
    #[serde(default = "checked")]
    pub(crate) is_checked: bool,
    /// On held-out clips: directly, and by the pipeline.
    #[serde(default)]
    pub(crate) fidelity: [Option<Fidelity>; 2],
    /// The classes that it has no words for.
    #[serde(default)]
    pub(crate) lacking_classes: Vec<String>,
    /// The round of steering at which it was last measured.
    #[serde(default)]
    pub(crate) round: usize,
    /// The multilingual encoder that it learnt with, if that is on the hub.
    #[serde(default)]
    pub(crate) text_encoder: Option<String>,
    #[serde(skip)]
    pub(crate) settings: TransferSettings,
}

fn checked() -> bool {
    true
}

fn direct() -> Route {
    Route::Direct
}

impl LanguageMetadata {
    /// Of a language that is yet to be trained.
    pub(crate) fn new(
        language: Language,
        inputs: BTreeMap<String, String>,
        settings: TransferSettings,
    ) -> Self {
        Self {
            language,
            inputs,
            streams: vec![],
            has_pool: false,
            validation: None,
            route: Route::Direct,
            is_pipeline_only: false,
            has_judge: false,
            is_checked: false,
            fidelity: [None; 2],
            lacking_classes: vec![],
            round: 0,
            text_encoder: None,
            settings,
        }
    }
}
