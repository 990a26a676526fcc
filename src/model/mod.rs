//! The trained stages joined: from a clip's features, through concepts, retrieval and trees, to its
//! caption.

mod analysis;
mod decoding;
mod files;
mod prediction;
mod reasons;
mod revision;
mod topics;

use base::{Error, Result};

use crate::captioner::{Captioner, CaptionerSettings, MceSettings, Search};
use crate::concepts::classes::Classes;
use crate::concepts::{ConceptModel, ConceptSettings, TextModel, TextSettings};
use crate::encoders::features::{ClipSource, FeatureStore};
use crate::knowledge::{Graph, Lexicon, LinkScorer, Names};
use crate::retrieval::{Proofreader, SentenceIndex};
use crate::trees::TreeSettings;
use crate::trees::steering::Steering;
pub(crate) use analysis::{Analysis, ClipRequest};
pub(crate) use files::ModelMetadata;
pub(crate) use prediction::{Given, Prediction};
pub(crate) use reasons::{Reasoned, WordReason, WordSource};
pub use revision::Detail;
pub(crate) use revision::{Revision, Style};

/// The part of a config that a model is built from.
pub(crate) struct ModelSettings {
    pub(crate) seed: u64,
    pub(crate) text: TextSettings,
    pub(crate) concepts: ConceptSettings,
    pub(crate) trees: TreeSettings,
    pub(crate) captioner: CaptionerSettings,
    pub(crate) mce: MceSettings,
}

/// Captions features in the run's own language. Only training changes it, through its parameters.
pub(crate) struct CaptionModel {
    pub(crate) settings: ModelSettings,
    pub(crate) metadata: ModelMetadata,
    pub(crate) graph: Graph,
    pub(crate) lexicon: Lexicon,
    links: LinkScorer,
    pub(crate) corpus: SentenceIndex,
    /// For each word of the vocabulary, its number in the corpus.
    corpus_words: Vec<Option<u32>>,
    donors: revision::Donors,
    pub(crate) concepts: ConceptModel,
    pub(crate) text: Option<TextModel>,
    pub(crate) classes: Option<Classes>,
    pub(crate) captioner: Captioner,
    pub(crate) steering: Steering,
}

/// A caption that the search found for a clip.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Candidate {
    /// In English, lower-case words with spaces between. In another language, a sentence as it
    /// is written.
    pub caption: String,
    /// What a clip's candidates are ranked by: their log-probability, corrected for length, plus
    /// their weighted MBR utility against the corpus sentences that were retrieved for the clip.
    /// With a text tower, their cosine with the clip counts too.
    pub score: f32,
    /// The decoder's natural logarithm of its probability.
    pub log_probability: f32,
}

impl CaptionModel {
    /// The analyses of new clips, and the best caption of each.
    pub(crate) fn caption(
        &self,
        source: ClipSource,
        rows: &[usize],
    ) -> Result<(Vec<Analysis>, Vec<String>)> {
        let analyses =
            self.analyse(source, &Vec::from_iter(rows.iter().map(|&row| self.new_clip(row))))?;
        let captions = self.best_captions(source, rows, &analyses)?;
        Ok((analyses, captions))
    }

    /// The best caption of each analysed clip, in the search and style that it was trained with.
    pub(crate) fn best_captions(
        &self,
        source: ClipSource,
        rows: &[usize],
        analyses: &[Analysis],
    ) -> Result<Vec<String>> {
        let search = &self.search();
        let drafts = self.drafts(source, rows, analyses, search)?;
        let revised =
            self.revise((source, rows), analyses, drafts, &|_, _| true, (search, self.style()))?;
        Ok(revised.into_iter().map(|(mut found, _)| found.swap_remove(0).caption).collect())
    }

    /// The search that it was trained with.
    pub(crate) fn search(&self) -> Search {
        self.settings.captioner.search(self.text.is_some())
    }

    pub(crate) fn device(&self) -> &candle_core::Device {
        self.concepts.parameters.device()
    }

    /// Restores a caption's capitals and punctuation. English stays in lower case.
    pub(crate) fn written(&self, words: &str) -> String {
        let (language, spellings) = (&self.settings.captioner.language, &self.metadata.spellings);
        if language.is_english() {
            return words.into();
        }
        let spelt = words.split(' ').map(|word| spellings.get(word).map_or(word, String::as_str));
        language.written(&Vec::from_iter(spelt).join(" "))
    }

    pub(crate) fn proofreader(&self) -> Proofreader<'_> {
        Proofreader { graph: &self.graph, lexicon: &self.lexicon }
    }

    pub(crate) fn names(&self) -> Names<'_> {
        Names { graph: &self.graph, lexicon: &self.lexicon }
    }

    pub(crate) fn source<'a>(&'a self, store: &'a FeatureStore) -> Result<ClipSource<'a>> {
        let (given, own) = (&store.backbone, &self.metadata.backbone);
        if !own.accepts(given) {
            let problem = format!(
                "these features are from {given}, but the model reads {own}; use features from the model's backbone"
            );
            return Err(Error::in_file(store.path(), problem));
        }
        self.metadata.centring.check(store)?;
        Ok(ClipSource { store, centring: &self.metadata.centring, device: self.device() })
    }

    /// Concept models like this model's, untrained.
    pub(crate) fn new_concept_model(&self) -> Result<ConceptModel> {
        self.metadata.concept_model(&self.settings, self.device())
    }
}
