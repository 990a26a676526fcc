//! Says why a tree has an edge, from the graph and the corpus sentences behind it.

use std::collections::BTreeMap;
use std::path::Path;

use base::Result;
use serde::Serialize;

use crate::concepts::Priors;
use crate::inputs::ConceptKind;
use crate::knowledge::{Fact, Graph, Head, Sources, Term};
use crate::model::ModelMetadata;
use crate::run::{History, Progress};

pub(crate) struct Provenance {
    pub(crate) graph: Graph,
    /// Each concept's name as facts spell it: "dog", "to run".
    pub(crate) entities: Vec<String>,
    pub(super) sources: Sources,
    pub(super) priors: Priors,
    numbers: BTreeMap<Term, u32>,
}

#[derive(Clone, Serialize)]
pub(crate) struct Reason<Sentence = String> {
    pub(crate) basis: Basis,
    /// How often the corpus has the edge; 0 for joined subjects, which are not counted.
    pub(crate) count: u32,
    pub(crate) sentences: Vec<Sentence>,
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
        Ok(Self { sources: Sources::load(model)?, graph, entities, priors, numbers })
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
        let is_made = !sentences.is_empty()
            && sentences.iter().all(|own| self.sources.templates.contains(own));
        Reason { basis: if is_made { Basis::Label } else { basis }, count: count(fact), sentences }
    }
}
