//! What one iteration made of one clip, in words: a line of the iteration's file.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::pseudo_sentences::PseudoSentence;
use super::{ClipState, HeldOut};
use crate::concepts::Source;
use crate::inputs::ConceptKind::{self, Action, Object};
use crate::knowledge::{Fact, Head, Phrase, Triplet};
use crate::model::{Analysis, CaptionModel};
use crate::trees::steering::ClipRules;
use crate::trees::{Branch, ChosenTree, Ruling};

/// Before there are trees, a clip is summarised by this many concepts of each kind.
const LIKELIEST: usize = 3;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ClipRecord {
    pub(crate) clip: String,
    pub(crate) labels: Vec<String>,
    pub(crate) written_labels: Vec<String>,
    pub(crate) concepts: Vec<ConceptRecord>,
    pub(crate) roots: Vec<RootRecord>,
    pub(crate) trees: Vec<TreeRecord>,
    #[serde(rename = "lessons")]
    pub(crate) pseudo_sentences: Vec<PseudoSentence>,
    /// Earlier pseudo sentences that the steering rules now exclude from training.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) withdrawn: Vec<String>,
    pub(crate) caption: Option<String>,
    pub(crate) runners_up: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) held_out: Option<HeldOut>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ConceptRecord {
    pub(crate) name: String,
    pub(crate) kind: ConceptKind,
    pub(crate) source: Source,
    pub(crate) probability: f32,
    pub(crate) lift: f32,
    pub(crate) attention: Vec<f32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RootRecord {
    pub(crate) noun: Option<String>,
    pub(crate) verb: Option<String>,
    pub(crate) distance: Option<f32>,
    pub(crate) accepted: bool,
    pub(crate) from_caption: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) ruling: Option<Ruling>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TreeRecord {
    pub(crate) sentence: String,
    /// The score by which the tree was ranked.
    #[serde(rename = "worth")]
    pub(crate) score: f32,
    pub(crate) noun: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) partner: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) details: Vec<String>,
    pub(crate) verb: Option<String>,
    pub(crate) noun_links: Vec<LinkRecord>,
    pub(crate) verb_links: Vec<LinkRecord>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct LinkRecord {
    pub(crate) relation: String,
    pub(crate) tail: String,
    pub(crate) score: f32,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) pinned: bool,
    pub(crate) links: Vec<LinkRecord>,
}

pub(super) fn rounded(value: f32) -> f32 {
    (value * 1e4).round() / 1e4
}

impl ClipRecord {
    pub(super) fn new(
        clip: &ClipState,
        analysis: &Analysis,
        pseudo_sentences: Vec<PseudoSentence>,
        model: &CaptionModel,
    ) -> Self {
        let is_withdrawn =
            |sentence: &&String| clip.training_sentences().iter().all(|own| own.0 != **sentence);
        let name = |&label: &u32| model.graph.concept(label).name.clone();
        Self {
            clip: clip.given.id.clone(),
            labels: clip.given.labels.iter().map(name).collect(),
            written_labels: clip.given.written_labels().map(str::to_owned).collect(),
            pseudo_sentences,
            withdrawn: clip
                .sentences
                .iter()
                .map(|own| &own.0)
                .filter(is_withdrawn)
                .cloned()
                .collect(),
            ..Self::of_analysis(analysis, &clip.captions, model)
        }
    }

    /// Without an id, labels or pseudo sentences. `captions` are the best first.
    pub(crate) fn of_analysis(
        analysis: &Analysis,
        captions: &[String],
        model: &CaptionModel,
    ) -> Self {
        let name = |concept: u32| model.graph.concept(concept).name.clone();
        let concepts = analysis.kept.iter().map(|kept| ConceptRecord {
            name: name(kept.concept),
            kind: model.graph.concept(kept.concept).kind,
            source: kept.source,
            probability: rounded(kept.probability),
            lift: rounded(kept.lift),
            attention: kept.attention.iter().map(|weight| (weight * 1e3).round() / 1e3).collect(),
        });
        let roots = analysis.grown.roots.iter().map(|root| RootRecord {
            noun: root.noun.map(name),
            verb: root.verb.map(name),
            distance: root.distance.map(rounded),
            accepted: root.accepted,
            from_caption: root.from_caption,
            ruling: root.ruling,
        });
        let rules = model.rules(analysis);
        let spelt = |(_, phrase): &(u32, Phrase)| {
            format!("{} {}", phrase.determiner, phrase.described()).trim_start().to_owned()
        };
        let tree = |ChosenTree { tree, sentence, score }: &ChosenTree| TreeRecord {
            sentence: sentence.clone(),
            score: rounded(*score),
            noun: tree.noun.map(name),
            partner: tree.partner.map(name),
            details: tree.details.iter().map(spelt).collect(),
            verb: tree.verb.map(name),
            noun_links: links(tree.noun.map(Head::Single), &tree.of_noun, model, rules),
            verb_links: links(tree.predicate(), &tree.of_verb, model, rules),
        };
        Self {
            concepts: concepts.collect(),
            roots: roots.collect(),
            trees: analysis.grown.trees.iter().map(tree).collect(),
            caption: captions.first().cloned(),
            runners_up: captions.iter().skip(1).cloned().collect(),
            ..Self::default()
        }
    }

    /// The labels as the user wrote them; in older records, their concepts.
    pub(crate) fn shown_labels(&self) -> &[String] {
        if self.written_labels.is_empty() { &self.labels } else { &self.written_labels }
    }

    pub(crate) fn all_labels(&self) -> impl Iterator<Item = &str> {
        self.written_labels.iter().chain(&self.labels).map(String::as_str)
    }

    /// The concepts of its labels, and of its trees or else the likeliest.
    pub(crate) fn named_concepts(&self) -> BTreeSet<(ConceptKind, &str)> {
        let mut named = BTreeSet::new();
        for kind in [Object, Action] {
            let concepts = self.concepts.iter().filter(|concept| concept.kind == kind).enumerate();
            let is_named = |(rank, concept): &(usize, &ConceptRecord)| {
                concept.source == Source::Label || (self.trees.is_empty() && *rank < LIKELIEST)
            };
            named.extend(concepts.filter(is_named).map(|(_, own)| (kind, own.name.as_str())));
        }
        for tree in &self.trees {
            named.extend(tree.verb.as_deref().map(|verb| (Action, verb)));
            named.extend(tree.noun.iter().chain(&tree.partner).map(|noun| (Object, noun.as_str())));
            let mut links: Vec<&LinkRecord> =
                tree.noun_links.iter().chain(&tree.verb_links).collect();
            while let Some(link) = links.pop() {
                named.insert((Object, &link.tail));
                links.extend(&link.links);
            }
        }
        named
    }
}

fn links(
    head: Option<Head>,
    branches: &[Branch],
    model: &CaptionModel,
    rules: &ClipRules,
) -> Vec<LinkRecord> {
    let record = |&Branch { relation, tail, score, ref branches }: &Branch| LinkRecord {
        relation: model.graph.relations[relation as usize].clone(),
        tail: model.graph.concept(tail).name.clone(),
        score: rounded(score),
        pinned: head.is_some_and(|head| rules.pins(Fact::Link(Triplet { head, relation, tail }))),
        links: links(Some(Head::Single(tail)), branches, model, rules),
    };
    branches.iter().map(record).collect()
}
