//! What one iteration made of one clip, in words: a line of the iteration's file.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::ClipState;
use super::lessons::{Lesson, Origin};
use crate::concepts::Source;
use crate::data::ConceptKind;
use crate::kg::Graph;
use crate::model::Reading;
use crate::trees::{Branch, ChosenTree, Root};

#[derive(Serialize, Deserialize)]
pub(crate) struct ClipRecord {
    pub(super) clip: String,
    pub(crate) labels: Vec<String>,
    concepts: Vec<ConceptRecord>,
    roots: Vec<RootRecord>,
    trees: Vec<TreeRecord>,
    #[serde(default)]
    lessons: Vec<Lesson>,
    pub(super) caption: Option<String>,
    #[serde(default)]
    pub(super) runners_up: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct ConceptRecord {
    name: String,
    kind: ConceptKind,
    source: Source,
    probability: f32,
    lift: f32,
}

#[derive(Serialize, Deserialize)]
struct RootRecord {
    noun: Option<String>,
    verb: Option<String>,
    distance: Option<f32>,
    accepted: bool,
    from_caption: bool,
}

#[derive(Serialize, Deserialize)]
struct TreeRecord {
    sentence: String,
    worth: f32,
    noun: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    partner: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    details: Vec<String>,
    verb: Option<String>,
    noun_links: Vec<LinkRecord>,
    verb_links: Vec<LinkRecord>,
}

#[derive(Serialize, Deserialize)]
struct LinkRecord {
    relation: String,
    tail: String,
    score: f32,
    links: Vec<LinkRecord>,
}

pub(super) fn rounded(value: f32) -> f32 {
    (value * 1e4).round() / 1e4
}

impl ClipRecord {
    pub(super) fn new(
        clip: &ClipState,
        reading: &Reading,
        lessons: Vec<Lesson>,
        graph: &Graph,
    ) -> Self {
        let name = |concept: u32| graph.concept(concept).name.clone();
        let concepts = reading.kept.iter().map(|kept| ConceptRecord {
            name: name(kept.concept),
            kind: graph.concept(kept.concept).kind,
            source: kept.source,
            probability: rounded(kept.probability),
            lift: rounded(kept.lift),
        });
        let roots = reading.grove.roots.iter().map(
            |&Root { noun, verb, distance, accepted, from_caption, .. }| RootRecord {
                noun: noun.map(name),
                verb: verb.map(name),
                distance: distance.map(rounded),
                accepted,
                from_caption,
            },
        );
        let trees =
            reading.grove.trees.iter().map(|ChosenTree { tree, sentence, worth }| TreeRecord {
                sentence: sentence.clone(),
                worth: rounded(*worth),
                noun: tree.noun.map(name),
                partner: tree.partner.map(name),
                details: tree
                    .details
                    .iter()
                    .map(|(_, phrase)| {
                        format!("{} {}", phrase.determiner, phrase.described()).trim_start().into()
                    })
                    .collect(),
                verb: tree.verb.map(name),
                noun_links: links(&tree.of_noun, graph),
                verb_links: links(&tree.of_verb, graph),
            });
        Self {
            clip: clip.given.id.clone(),
            labels: clip.given.labels.iter().copied().map(name).collect(),
            concepts: concepts.collect(),
            roots: roots.collect(),
            trees: trees.collect(),
            lessons,
            caption: clip.captions.first().cloned(),
            runners_up: clip.captions.iter().skip(1).cloned().collect(),
        }
    }

    /// A record of format 1 states none: they were its trees, and perhaps the caption before.
    pub(super) fn lessons(&self, last_caption: Option<&String>) -> Vec<Lesson> {
        if !self.lessons.is_empty() {
            return self.lessons.clone();
        }
        let trees = self.trees.iter().map(|tree| (&tree.sentence, Origin::Tree));
        let all = trees.chain(last_caption.map(|caption| (caption, Origin::Caption)));
        all.map(|(sentence, source)| Lesson { sentence: sentence.clone(), source, agreement: 0.0 })
            .collect()
    }
}

fn links(branches: &[Branch], graph: &Graph) -> Vec<LinkRecord> {
    let record = |branch: &Branch| LinkRecord {
        relation: graph.relations[branch.relation as usize].clone(),
        tail: graph.concept(branch.tail).name.clone(),
        score: rounded(branch.score),
        links: links(&branch.branches, graph),
    };
    branches.iter().map(record).collect()
}

/// The steps from the label to the caption, for people to read.
impl fmt::Display for ClipRecord {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 4;
        let mut step = |name: &str, lines: Vec<String>| {
            let names = std::iter::once(name).chain(std::iter::repeat(""));
            names.zip(lines).try_for_each(|(name, line)| writeln!(out, "  {name:<9} {line}"))
        };
        step("clip", vec![self.clip.escape_debug().to_string()])?;
        step("label", vec![self.labels.join(", ")])?;
        for (name, kind) in [("objects", ConceptKind::Object), ("actions", ConceptKind::Action)] {
            let concepts = self.concepts.iter().filter(|concept| concept.kind == kind).take(SHOWN);
            step(
                name,
                vec![
                    concepts
                        .map(|concept| format!("{} {:.2}", concept.name, concept.probability))
                        .collect::<Vec<_>>()
                        .join(", "),
                ],
            )?;
        }
        let roots = self.roots.iter().take(SHOWN).map(|root| {
            let distance = root
                .distance
                .map_or(String::new(), |distance| format!(", attention {distance:.2} apart"));
            format!(
                "{}: {}{distance}",
                root_name(&root.noun, &root.verb),
                if root.accepted { "accepted" } else { "rejected" }
            )
        });
        step("roots", roots.collect())?;
        if let Some(tree) = self.trees.first() {
            let mut lines = vec![root_name(&tree.noun, &tree.verb)];
            link_lines(tree.noun.as_deref().unwrap_or_default(), &tree.noun_links, &mut lines);
            link_lines(tree.verb.as_deref().unwrap_or_default(), &tree.verb_links, &mut lines);
            step("best tree", lines)?;
        }
        step("sentences", self.trees.iter().map(|tree| tree.sentence.clone()).collect())?;
        step("caption", self.caption.iter().cloned().collect())
    }
}

fn root_name(noun: &Option<String>, verb: &Option<String>) -> String {
    noun.iter().chain(verb).map(String::as_str).collect::<Vec<_>>().join(" + ")
}

fn link_lines(head: &str, links: &[LinkRecord], lines: &mut Vec<String>) {
    for LinkRecord { relation, tail, score, links } in links {
        lines.push(format!("  {head} –{relation}→ {tail}, link score {score:.1}"));
        link_lines(tail, links, lines);
    }
}
