//! A whole model: the way from a clip's features, through concepts and trees, to its caption.

mod files;
mod reading;
mod topics;
mod verdicts;
mod writing;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::captioner::{Captioner, CaptionerSettings};
use crate::classes::Classes;
use crate::concepts::{ConceptModel, TextModel};
use crate::config::Settings;
use crate::events::{Event, Events, examples};
use crate::features::{ClipSource, FeatureStore, StreamKind};
use crate::kg::{Graph, Lexicon, LinkScorer, Names};
use crate::stages::in_batches;
use crate::steering::Steering;
use crate::trees::{Proofreader, SentenceIndex};
use crate::{Error, Result};
pub(crate) use files::Description;
pub(crate) use reading::{Reading, Seed};
pub(crate) use verdicts::{Given, Verdict};

/// A trained captioner.
///
/// ```no_run
/// use capsprout::{Device, FeatureStore, Model};
///
/// let model = Model::load("run", Device::Auto)?;
/// let features = FeatureStore::open("features")?;
/// let captions = model.caption(&features, features.ids(), |_| {})?;
/// # Ok::<(), capsprout::Error>(())
/// ```
pub struct Model {
    pub(crate) folder: PathBuf,
    pub(crate) settings: Settings,
    pub(crate) description: Description,
    pub(crate) graph: Graph,
    pub(crate) lexicon: Lexicon,
    links: LinkScorer,
    pub(crate) corpus: SentenceIndex,
    /// For each word of the vocabulary, its number in the corpus.
    corpus_words: Vec<Option<u32>>,
    pub(crate) concepts: ConceptModel,
    pub(crate) text: Option<TextModel>,
    pub(crate) classes: Option<Classes>,
    pub(crate) captioner: Captioner,
    pub(crate) steering: Steering,
    pub(crate) voice: Option<Box<dyn Voice>>,
    /// The settings that its user has set since it was loaded.
    pub(crate) changed: BTreeSet<String>,
}

/// Captions in another language than the model's own.
pub(crate) trait Voice: Send + Sync {
    fn candidates(
        &self,
        model: &Model,
        source: ClipSource,
        rows: &[usize],
    ) -> Result<Vec<Vec<Candidate>>>;

    /// Whether its [`candidates`](Self::candidates) are written straight from the clip.
    fn is_direct(&self) -> bool;

    fn translate(&self, model: &Model, captions: &[&str]) -> Result<Vec<Vec<Candidate>>>;

    fn beam(&self, model: &Model) -> usize;

    /// Those that it reads, if not the model's.
    fn streams(&self) -> Option<&[StreamKind]>;
}

/// A caption that the search found for a clip.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Candidate {
    /// In English, lower-case words with spaces between. In another language, a sentence as it is written.
    pub caption: String,
    /// What a clip's candidates are ranked by: their log-probability, corrected for length, plus
    /// their weighted agreement with the corpus sentences that suit the clip.
    pub score: f32,
    /// The decoder's natural logarithm of its probability.
    pub log_probability: f32,
}

pub(crate) fn best_captions(
    candidates: &BTreeMap<String, Vec<Candidate>>,
) -> BTreeMap<String, String> {
    candidates.iter().map(|(id, found)| (id.clone(), found[0].caption.clone())).collect()
}

impl Model {
    /// Captions the clips of `features` that `ids` names. A clip's caption does not depend on its
    /// id or on the other clips. That of a blank clip is empty.
    ///
    /// # Errors
    ///
    /// If an id is not in the store, or the store is from another backbone than the model's.
    pub fn caption(
        &self,
        features: &FeatureStore,
        ids: &[String],
        on_event: impl FnMut(&Event),
    ) -> Result<BTreeMap<String, String>> {
        Ok(best_captions(&self.candidates(features, ids, on_event)?))
    }

    /// As [`caption`](Self::caption), with all that the search found for each clip, the best
    /// first: at least one caption, and at most `captioner.beam`.
    pub fn candidates(
        &self,
        features: &FeatureStore,
        ids: &[String],
        mut on_event: impl FnMut(&Event),
    ) -> Result<BTreeMap<String, Vec<Candidate>>> {
        let (given, events) = (&BTreeMap::new(), &mut Events(&mut on_event));
        self.verdicts(features, ids, given, true, events, |verdict| verdict.candidates)
    }

    /// By id, what `finish` makes of each clip's verdict. Unless it `may_translate`, that is in the
    /// model's own language.
    pub(crate) fn verdicts<T>(
        &self,
        features: &FeatureStore,
        ids: &[String],
        given: &BTreeMap<String, Given>,
        may_translate: bool,
        events: &mut Events,
        finish: impl Fn(Verdict) -> T,
    ) -> Result<BTreeMap<String, T>> {
        let (source, rows) = (self.source(features)?, self.rows_to_caption(features, ids, events)?);
        let blank = ids.iter().zip(&rows).filter(|clip| self.is_blank(source, *clip.1));
        let blank = Vec::from_iter(blank.map(|clip| clip.0));
        if !blank.is_empty() {
            let (count, examples) = (blank.len(), examples(&blank));
            events
                .warn(format!("{count} clips are blank, so their captions are empty ({examples})"));
        }
        let given = ids.iter().map(|id| given.get(id).unwrap_or(&Given::Nothing));
        let clips = Vec::from_iter(rows.into_iter().zip(given));
        let found = in_batches("captioning", &clips, events, |clips| {
            Ok(self.verdicts_of(source, clips, may_translate)?.into_iter().map(&finish).collect())
        })?;
        Ok(ids.iter().cloned().zip(found).collect())
    }

    /// The readings and the candidates of clips of which nothing is known, in the model's own words.
    pub(crate) fn captions_of(
        &self,
        source: ClipSource,
        rows: &[usize],
    ) -> Result<(Vec<Reading>, Vec<Vec<Candidate>>)> {
        let readings =
            self.read(source, &rows.iter().map(|&row| self.new_seed(row)).collect::<Vec<_>>())?;
        let found = self.write(source, rows, &readings, &self.search())?;
        Ok((readings, found))
    }

    /// English stays in lower case.
    pub(crate) fn written(&self, words: &str) -> String {
        let (language, spellings) =
            (&self.settings.captioner.language, &self.description.spellings);
        if language.is_english() {
            return words.into();
        }
        let spelt = words.split(' ').map(|word| spellings.get(word).map_or(word, String::as_str));
        language.written(&Vec::from_iter(spelt).join(" "))
    }

    /// Refuses what cannot be captioned, and says what is odd.
    fn rows_to_caption(
        &self,
        features: &FeatureStore,
        ids: &[String],
        events: &mut Events,
    ) -> Result<Vec<usize>> {
        let CaptionerSettings { min_words, max_words, .. } = self.settings.captioner;
        if min_words > max_words {
            return Err(Error::Invalid(format!(
                "a caption cannot have at least {min_words} words and at most {max_words}; raise captioner.max_words"
            )));
        }
        if features.backbone.name != self.description.backbone.name {
            let own = &self.description.backbone.name;
            events.warn(format!(
                "{} names no backbone, and is taken to be from {own}",
                features.path().display()
            ));
        }
        for kind in self.streams().iter().filter(|kind| !kind.is_in(features)) {
            events.note(format!(
                "these clips are captioned without the {} that the model can use",
                kind.model.stream_name()
            ));
        }
        let missing: Vec<&String> = ids.iter().filter(|id| features.row(id).is_none()).collect();
        if !missing.is_empty() {
            let (count, all, examples) = (missing.len(), ids.len(), examples(&missing));
            let problem = format!(
                "there are no features for {count} of the {all} ids ({examples}); the store's ids.txt lists its clips"
            );
            return Err(Error::in_file(features.path(), problem));
        }
        Ok(ids.iter().filter_map(|id| features.row(id)).collect())
    }

    /// The width of the search, and so the most candidates that a clip has.
    pub fn beam(&self) -> usize {
        self.voice.as_ref().map_or(self.search().beam, |voice| voice.beam(self))
    }

    pub(crate) fn streams(&self) -> &[StreamKind] {
        self.voice.as_ref().and_then(|voice| voice.streams()).unwrap_or(&self.description.streams)
    }

    pub(crate) fn run(&self) -> &Path {
        self.folder.parent().unwrap_or(&self.folder)
    }

    pub(crate) fn proofreader(&self) -> Proofreader<'_> {
        Proofreader { graph: &self.graph, lexicon: &self.lexicon }
    }

    pub(crate) fn names(&self) -> Names<'_> {
        Names { graph: &self.graph, lexicon: &self.lexicon }
    }

    pub(crate) fn search(&self) -> CaptionerSettings {
        self.settings.captioner.with_beam(self.text.is_some())
    }

    pub(crate) fn source<'a>(&'a self, store: &'a FeatureStore) -> Result<ClipSource<'a>> {
        let (given, own) = (&store.backbone, &self.description.backbone);
        if !own.accepts(given) {
            let problem = format!(
                "these features are from {given}, but the model reads {own}; use features from the model's backbone"
            );
            return Err(Error::in_file(store.path(), problem));
        }
        Ok(ClipSource {
            store,
            centring: &self.description.centring,
            device: self.concepts.parameters.device(),
        })
    }

    /// Concept models like this model's, untrained.
    pub(crate) fn new_concept_model(&self) -> Result<ConceptModel> {
        self.description.concept_model(&self.settings, self.concepts.parameters.device())
    }
}
