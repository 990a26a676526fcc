//! One clip's records, with each tree as nodes and edges, and the pseudo sentences so far.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Provenance, Reason};
use crate::inputs::ConceptKind::{self, Action, Object};
use crate::knowledge::{Fact, Head, Triplet};
use crate::model::WordSource;
use crate::refine::{
    ClipRecord, ConceptRecord, LinkRecord, Origin, PseudoSentence, RootRecord, TreeRecord,
};
use crate::run::{ClipCaptions, ClipHistory, FinalCaptions};

#[derive(Serialize)]
pub(crate) struct ClipTrace {
    pub(super) clip: String,
    pub(super) labels: Vec<String>,
    pub(super) written_labels: Vec<String>,
    /// What `caption` gives it, if the run is finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) captions: Option<ClipCaptions>,
    pub(super) iterations: Vec<Trace>,
    /// By the name of each edge's fact.
    pub(super) reasons: BTreeMap<String, Reason>,
}

#[derive(Serialize)]
pub(crate) struct Trace {
    /// None for a new clip.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) iteration: Option<usize>,
    pub(super) concepts: Vec<ConceptRecord>,
    pub(super) roots: Vec<RootRecord>,
    pub(super) trees: Vec<Tree>,
    pub(super) sentences: Vec<TrainingSentence>,
    pub(super) caption: Option<String>,
    pub(super) runners_up: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct Tree {
    pub(super) sentence: String,
    #[serde(rename = "worth")]
    pub(super) score: f32,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) details: Vec<String>,
    /// The verb, or else the noun.
    pub(super) root: Node,
}

#[derive(Serialize)]
pub(super) struct Node {
    pub(super) concept: String,
    pub(super) kind: ConceptKind,
    /// The edge from its parent; `None` for the root.
    #[serde(flatten)]
    pub(super) edge: Option<Edge>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) children: Vec<Node>,
}

#[derive(Serialize)]
pub(super) struct Edge {
    pub(super) relation: String,
    #[serde(rename = "fact")]
    pub(super) name: String,
    /// `None` if the graph lacks its concepts or relation, which happens only in a damaged record.
    #[serde(skip)]
    fact: Option<Fact>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) score: Option<f32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) pinned: bool,
}

#[derive(Clone, Serialize)]
pub(super) struct TrainingSentence {
    #[serde(flatten)]
    pub(super) pseudo: PseudoSentence,
    /// The iteration that first produced it.
    pub(super) since: usize,
    /// Steering excludes it from training.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) withdrawn: bool,
    /// Who made it, if it was retrieved, or repeats one that is not the corpus's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) author: Option<WordSource>,
}

impl ClipHistory {
    pub(crate) fn last(&self) -> &ClipRecord {
        &self.0[self.0.len() - 1].1
    }

    pub(super) fn record(&self, iteration: usize) -> Option<&ClipRecord> {
        self.0.iter().find(|step| step.0 == iteration).map(|step| &step.1)
    }

    /// The clip's pseudo sentences up to an iteration. A correction lapses with its rule.
    pub(super) fn sentences(&self, iteration: usize) -> Vec<TrainingSentence> {
        let mut sentences: Vec<TrainingSentence> = Vec::new();
        let withdrawn = self.record(iteration).map_or(&[][..], |record| &record.withdrawn);
        for &(since, ref record) in self.0.iter().filter(|step| step.0 <= iteration) {
            for pseudo in record.pseudo_sentences.clone() {
                match sentences.iter_mut().find(|known| known.pseudo.sentence == pseudo.sentence) {
                    Some(known) if pseudo.source == Origin::Correction => known.pseudo = pseudo,
                    Some(_) => {}
                    None => sentences.push(TrainingSentence {
                        pseudo,
                        since,
                        withdrawn: false,
                        author: None,
                    }),
                }
            }
        }
        let current = self.record(iteration).map_or(&[][..], |record| &record.pseudo_sentences);
        for TrainingSentence { pseudo, withdrawn: is_withdrawn, .. } in &mut sentences {
            let has_lapsed = pseudo.source == Origin::Correction
                && current.iter().all(|now| now.sentence != pseudo.sentence);
            *is_withdrawn = has_lapsed || withdrawn.contains(&pseudo.sentence);
        }
        // Corrections first, then by MBR utility, and withdrawn sentences last.
        let rank =
            |entry: &TrainingSentence| (entry.withdrawn, entry.pseudo.source != Origin::Correction);
        sentences.sort_by(|a, b| {
            rank(a).cmp(&rank(b)).then(b.pseudo.utility.total_cmp(&a.pseudo.utility))
        });
        sentences
    }

    /// The sentences that an iteration trained on, the best first.
    pub(super) fn training_sentences(&self, iteration: usize) -> Vec<String> {
        let all = self.sentences(iteration).into_iter();
        all.filter(|entry| !entry.withdrawn).map(|entry| entry.pseudo.sentence).collect()
    }

    pub(crate) fn traces(&self, shown: &[usize], provenance: &Provenance) -> Vec<Trace> {
        let steps = self.0.iter().filter(|step| shown.contains(&step.0));
        let credited = |entry: TrainingSentence| {
            let author = provenance.author(&entry.pseudo.sentence);
            let is_known = match entry.pseudo.source {
                Origin::Tree | Origin::Caption => author != WordSource::Corpus,
                origin => origin == Origin::Corpus,
            };
            TrainingSentence { author: is_known.then_some(author), ..entry }
        };
        let trace = |(iteration, record): &(usize, ClipRecord)| Trace {
            iteration: Some(*iteration),
            sentences: self.sentences(*iteration).into_iter().map(credited).collect(),
            ..Trace::new(record, provenance)
        };
        steps.map(trace).collect()
    }
}

impl ClipCaptions {
    pub(crate) fn credited(&self, provenance: &Provenance) -> Self {
        let Self { with_label, without_label } = self.clone();
        let with_label = with_label.map(|own| provenance.credited(own));
        Self { with_label, without_label: provenance.credited(without_label) }
    }
}

impl ClipTrace {
    pub(super) fn new(
        records: &ClipHistory,
        shown: &[usize],
        captions: &FinalCaptions,
        provenance: &Provenance,
    ) -> Self {
        let (last, iterations) = (records.last(), records.traces(shown, provenance));
        Self {
            clip: last.clip.clone(),
            labels: last.labels.clone(),
            written_labels: last.written_labels.clone(),
            captions: shown
                .iter()
                .find_map(|&own| captions.of(&last.clip, own))
                .map(|own| own.credited(provenance)),
            reasons: reasons(&iterations, provenance),
            iterations,
        }
    }
}

pub(super) fn reasons(traces: &[Trace], provenance: &Provenance) -> BTreeMap<String, Reason> {
    let facts = traces.iter().flat_map(Trace::facts);
    facts.map(|(fact, score)| (provenance.name(fact), provenance.reason(fact, score))).collect()
}

impl Trace {
    pub(super) fn new(record: &ClipRecord, provenance: &Provenance) -> Self {
        let tree = |tree| Tree::new(tree, &record.roots, provenance);
        Self {
            iteration: None,
            concepts: record.concepts.clone(),
            roots: record.roots.clone(),
            trees: record.trees.iter().map(tree).collect(),
            sentences: vec![],
            caption: record.caption.clone(),
            runners_up: record.runners_up.clone(),
        }
    }

    /// Every edge of its trees, with RotatE's score.
    pub(crate) fn facts(&self) -> impl Iterator<Item = (Fact, Option<f32>)> {
        let nodes = self.trees.iter().flat_map(|tree| tree.root.all());
        nodes.filter_map(|node| node.edge.as_ref().and_then(|edge| Some((edge.fact?, edge.score))))
    }
}

impl Tree {
    fn new(tree: &TreeRecord, roots: &[RootRecord], provenance: &Provenance) -> Self {
        let number = |kind, name: &Option<String>| provenance.number(kind, name.as_ref()?);
        let (noun, verb) = (number(Object, &tree.noun), number(Action, &tree.verb));
        let mut subject = tree.noun.as_ref().map(|name| {
            Node::new(name, Object, noun.map(Head::Single), &tree.noun_links, provenance)
        });
        if let Some((subject, name)) = subject.as_mut().zip(tree.partner.as_ref()) {
            let pair = noun.zip(number(Object, &tree.partner));
            let fact = pair.map(|(noun, partner)| Fact::Partners(noun, partner));
            let mut partner = Node::new(name, Object, None, &[], provenance);
            partner.edge = Some(Edge::new("and", fact, provenance));
            subject.children.insert(0, partner);
        }
        let root = match (&tree.verb, subject) {
            (None, Some(subject)) => subject,
            (name, subject) => {
                let head =
                    verb.map(|verb| noun.map_or(Head::Single(verb), |noun| Head::Pair(noun, verb)));
                let concept = name.as_deref().unwrap_or_default();
                let mut root = Node::new(concept, Action, head, &tree.verb_links, provenance);
                let pinned = roots.iter().any(|root| {
                    (&root.noun, &root.verb) == (&tree.noun, name) && root.ruling.is_some()
                });
                let fact = noun.zip(verb).map(|(noun, verb)| Fact::Root(noun, verb));
                let edge = Some(Edge { pinned, ..Edge::new("subject", fact, provenance) });
                root.children.splice(..0, subject.map(|subject| Node { edge, ..subject }));
                root
            }
        };
        let (sentence, details) = (tree.sentence.clone(), tree.details.clone());
        Self { sentence, score: tree.score, details, root }
    }
}

impl Node {
    fn new(
        concept: &str,
        kind: ConceptKind,
        head: Option<Head>,
        links: &[LinkRecord],
        provenance: &Provenance,
    ) -> Self {
        let child = |link: &LinkRecord| {
            let tail = provenance.number(Object, &link.tail);
            let relation =
                provenance.graph.relations.iter().position(|relation| *relation == link.relation);
            let fact = || {
                Some(Fact::Link(Triplet { head: head?, relation: relation? as u32, tail: tail? }))
            };
            let edge = Edge::new(&link.relation, fact(), provenance);
            let edge = Some(Edge { score: Some(link.score), pinned: link.pinned, ..edge });
            let node =
                Self::new(&link.tail, Object, tail.map(Head::Single), &link.links, provenance);
            Self { edge, ..node }
        };
        let children = links.iter().map(child).collect();
        Self { concept: concept.into(), kind, edge: None, children }
    }

    /// This node and its descendants.
    fn all(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.children.iter().flat_map(Self::all)).collect()
    }
}

impl Edge {
    fn new(relation: &str, fact: Option<Fact>, provenance: &Provenance) -> Self {
        let name = fact.map_or(String::new(), |fact| provenance.name(fact));
        Self { relation: relation.into(), name, fact, score: None, pinned: false }
    }
}
