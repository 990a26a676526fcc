//! The graph as the page shows it: each concept's commonest edges, their reasons, and a map.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use base::Result;
use serde::Serialize;

use super::map;
use crate::inspect::{Provenance, Reason};
use crate::knowledge::{Fact, Graph, Head, LinkModel};

/// The most incoming edges of a concept, and the most outgoing.
const EDGES_A_SIDE: usize = 12;
const MOST_CONCEPTS: usize = 4000;
const MOST_MAPPED: usize = 1000;

#[derive(Default, Serialize)]
pub(super) struct Atlas {
    /// The commonest first.
    concepts: Vec<Concept>,
    /// By the name of their fact, with indices into `sentences`.
    reasons: BTreeMap<String, Reason<usize>>,
    sentences: Vec<String>,
    /// The spellings of each concept.
    forms: Vec<Vec<String>>,
}

#[derive(Serialize)]
struct Concept {
    name: String,
    /// The corpus's own sentences that have it.
    count: u32,
    is_in_a_name: bool,
    /// Its position on the t-SNE map.
    place: Option<[f32; 2]>,
    incoming: Vec<Neighbour>,
    outgoing: Vec<Neighbour>,
}

#[derive(Serialize)]
struct Neighbour {
    concept: String,
    relation: String,
    fact: String,
    count: u32,
    score: Option<f32>,
}

/// For each name of a concept, the name and then its other spellings, as noun and as verb.
pub(super) fn forms(graph: &Graph) -> Vec<Vec<String>> {
    let mut by_name: BTreeMap<&String, BTreeSet<&String>> = BTreeMap::new();
    for concept in &graph.concepts {
        let others = concept.forms.iter().map(|form| &form.0).filter(|&form| *form != concept.name);
        by_name.entry(&concept.name).or_default().extend(others);
    }
    by_name
        .into_iter()
        .map(|(name, others)| [name].into_iter().chain(others).cloned().collect())
        .collect()
}

impl Atlas {
    /// `facts` are those of the trees that are shown, with their scores.
    pub(super) fn new(
        provenance: &Provenance,
        mut facts: BTreeMap<Fact, Option<f32>>,
        model: &Path,
    ) -> Result<Self> {
        let graph = &provenance.graph;
        let links = LinkModel::load_for(graph, model)?.scorer()?;
        // (count, fact, from, relation, to)
        let roots = graph.nodes().filter_map(|node| match node.head {
            Head::Pair(noun, verb) => {
                Some((node.usage.count, Fact::Root(noun, verb), noun, "does", verb))
            }
            Head::Single(_) => None,
        });
        let edges = graph.edges().filter_map(|edge| {
            let (Head::Single(head), link) = (edge.triplet.head, edge.triplet) else { return None };
            let relation = graph.relations[link.relation as usize].as_str();
            Some((edge.count, Fact::Link(link), head, relation, link.tail))
        });
        let mut edges: Vec<_> = roots.chain(edges).collect();
        edges.sort_by_key(|edge| (Reverse(edge.0), edge.1));

        let count = |concept: u32| graph.concept_node(concept).usage.count;
        let mut order: Vec<u32> = (0..graph.concepts.len() as u32).collect();
        order.sort_by_key(|&concept| Reverse(count(concept)));
        order.truncate(MOST_CONCEPTS);
        let embeddings: Vec<Vec<f32>> =
            order.iter().take(MOST_MAPPED).map(|&concept| links.embedding(concept)).collect();
        let positions = map::positions(&embeddings);
        let concept = |(rank, &number): (usize, &u32)| Concept {
            name: provenance.entities[number as usize].clone(),
            count: provenance.uses(number),
            is_in_a_name: provenance.is_in_a_name(number),
            place: positions.get(rank).copied(),
            incoming: vec![],
            outgoing: vec![],
        };
        let mut concepts: Vec<Concept> = order.iter().enumerate().map(concept).collect();
        let ranks: BTreeMap<u32, usize> = order.iter().copied().zip(0..).collect();
        for (all, fact, from, relation, to) in edges {
            for (own, other, leaves) in [(from, to, true), (to, from, false)] {
                let Some(&rank) = ranks.get(&own) else { continue };
                let Concept { incoming, outgoing, .. } = &mut concepts[rank];
                let side = if leaves { outgoing } else { incoming };
                if side.len() < EDGES_A_SIDE {
                    let score = match fact {
                        Fact::Link(link) => Some((links.score(link) * 10.0).round() / 10.0),
                        _ => None,
                    };
                    facts.insert(fact, score);
                    let count = provenance.sources.without_names(fact, all);
                    let concept = provenance.entities[other as usize].clone();
                    let (relation, fact) = (relation.into(), provenance.name(fact));
                    side.push(Neighbour { concept, relation, fact, count, score });
                }
            }
        }
        let mut atlas = Self { concepts, forms: forms(graph), ..Self::default() };
        atlas.add_reasons(facts, provenance);
        Ok(atlas)
    }

    fn add_reasons(&mut self, facts: BTreeMap<Fact, Option<f32>>, provenance: &Provenance) {
        let mut indices = BTreeMap::new();
        for (fact, score) in facts {
            let Reason { basis, count, sentences, authors } = provenance.reason(fact, score);
            let index = |sentence: String| {
                *indices.entry(sentence).or_insert_with_key(|sentence| {
                    self.sentences.push(sentence.clone());
                    self.sentences.len() - 1
                })
            };
            let sentences = sentences.into_iter().map(index).collect();
            self.reasons.insert(provenance.name(fact), Reason { basis, count, sentences, authors });
        }
    }
}
