//! Says why a tree has an edge, from the graph and the corpus sentences behind it.

use std::collections::BTreeMap;
use std::path::Path;

use base::{Counter, Result};
use serde::Serialize;

use crate::concepts::Priors;
use crate::inputs::ConceptKind;
use crate::knowledge::{Fact, Graph, Head, Lexicon, Sources, Term};
use crate::model::{ModelMetadata, Reasoned, WordSource};
use crate::run::{History, Progress};

pub(crate) struct Provenance {
    pub(crate) graph: Graph,
    /// Each concept's name as facts spell it: "dog", "to run".
    pub(crate) entities: Vec<String>,
    pub(super) sources: Sources,
    pub(super) priors: Priors,
    numbers: BTreeMap<Term, u32>,
    /// For each concept, the sentences from classes' names that have it.
    made: Counter<u32>,
}

#[derive(Clone, Serialize)]
pub(crate) struct Reason<Sentence = String> {
    pub(crate) basis: Basis,
    /// How often the corpus has the edge, not counting classes' names; 0 for joined subjects, which are not counted.
    pub(crate) count: u32,
    pub(crate) sentences: Vec<Sentence>,
    /// Who made each of the `sentences`.
    pub(crate) authors: Vec<WordSource>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Basis {
    Corpus,
    /// The corpus has the link from this verb, but not with this subject.
    OtherSubjects,
    /// Only sentences generated from a class's name have the edge.
    Label,
    /// The corpus lacks the edge, and RotatE's score is above 0.
    Predicted,
    Unseen,
}

impl Provenance {
    pub(crate) fn load(model: &Path) -> Result<Self> {
        let (ModelMetadata { priors, .. }, graph) = ModelMetadata::load(model)?;
        let (entities, numbers) = (graph.entity_names(), graph.concept_indices());
        let (sources, lexicon) = (Sources::load(model)?, Lexicon::new(&graph));
        let concepts = |sentence: &String| lexicon.concepts(&Vec::from_iter(sentence.split(' ')));
        let made = sources.templates.iter().flat_map(concepts).collect();
        Ok(Self { sources, graph, entities, priors, numbers, made })
    }

    /// Whether a sentence is the corpus's, was made from a class's name, or was written from a clip.
    pub(crate) fn author(&self, sentence: &str) -> WordSource {
        match () {
            () if self.sources.templates.iter().any(|made| made == sentence) => {
                WordSource::ClassName
            }
            () if self.sources.written.contains(sentence) => WordSource::Written,
            () => WordSource::Corpus,
        }
    }

    /// With the true author of each sentence that it quotes.
    pub(crate) fn credited(&self, mut reasoned: Reasoned) -> Reasoned {
        for reason in reasoned.words.iter_mut().filter(|own| own.source == WordSource::Corpus) {
            reason.source = self.author(reason.quote.as_deref().unwrap_or_default());
        }
        reasoned
    }

    /// How many of the corpus's own sentences have a concept. Only the parser's count covers a common
    /// word in its rare part of speech, and it has each sentence from a name twice.
    pub(crate) fn uses(&self, concept: u32) -> u32 {
        let (spelt, made) = (self.priors.counts[concept as usize], self.made.get(&concept));
        let parsed = self.graph.concept_node(concept).usage.count;
        spelt.saturating_sub(made).max(parsed.saturating_sub(2 * made))
    }

    pub(crate) fn is_in_a_name(&self, concept: u32) -> bool {
        self.made.get(&concept) > 0
    }

    /// `None` until the run's first iteration has ended.
    pub(super) fn of_run(history: &History, progress: &Progress) -> Result<Option<Self>> {
        (!progress.iterations.is_empty()).then(|| Self::load(&history.model())).transpose()
    }

    pub(super) fn number(&self, kind: ConceptKind, name: &str) -> Option<u32> {
        self.numbers.get(&(kind, name.to_owned())).copied()
    }

    pub(crate) fn name(&self, fact: Fact) -> String {
        fact.name(&self.entities, &self.graph.relations)
    }

    /// `score` is RotatE's, for a link.
    pub(crate) fn reason(&self, fact: Fact, score: Option<f32>) -> Reason {
        let count = |fact: Fact| match fact {
            Fact::Link(link) => self.graph.count(link),
            Fact::Root(noun, verb) => {
                self.graph.node(Head::Pair(noun, verb)).map_or(0, |pair| pair.usage.count)
            }
            Fact::Concept(_) | Fact::Partners(..) => 0,
        };
        let (basis, fact) = match fact {
            // A second subject is only ever taken from the corpus.
            Fact::Partners(..) => (Basis::Corpus, fact),
            _ if count(fact) > 0 => (Basis::Corpus, fact),
            _ if count(fact.without_subject()) > 0 => {
                (Basis::OtherSubjects, fact.without_subject())
            }
            _ if score.is_some_and(|score| score > 0.0) => (Basis::Predicted, fact),
            _ => (Basis::Unseen, fact),
        };
        let sentences: Vec<String> = self.sources.of(fact).into_iter().map(str::to_owned).collect();
        let authors = sentences.iter().map(|sentence| self.author(sentence)).collect();
        let own = self.sources.without_names(fact, count(fact));
        let basis = if own == 0 && count(fact) > 0 { Basis::Label } else { basis };
        Reason { basis, count: own, sentences, authors }
    }
}
