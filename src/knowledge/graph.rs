//! The knowledge graph: concepts and noun–verb pairs as nodes, triplets as edges.

use std::collections::BTreeMap;
use std::path::Path;

use base::Result;
use petgraph::graph::{DiGraph, EdgeIndex, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::Term;
use super::triplets::{Head, INFINITIVE, Triplet, TripletSet};
use crate::inputs::ConceptKind;
use crate::job::storage;

const VERSION: u32 = 2;
pub(crate) const GRAPH_FILE: &str = "graph.json";

/// The index of the relation from a verb to its object. All other relations are prepositions.
pub(crate) const OBJECT: u32 = 0;

/// An object or an action, with the ways in which the corpus writes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Concept {
    pub(crate) name: String,
    pub(crate) kind: ConceptKind,
    /// Its spellings in running text, with their counts.
    pub(crate) forms: Vec<(String, u32)>,
    #[serde(flatten)]
    pub(crate) wording: Wording,
}

/// How the corpus phrases a concept, for turning trees into sentences.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Wording {
    /// A noun's commonest phrase anywhere.
    pub(crate) phrase: Option<Phrase>,
    /// For each relation that leads to a noun: the relation, how often, and the commonest phrase.
    pub(crate) as_tail: Vec<(u32, u32, Phrase)>,
    /// "his", "her", "its" or "their", as used in the clauses whose subject the noun is.
    pub(crate) possessive: Option<String>,
    /// A verb's commonest form in each [`Voice`]: "playing", "plays", "played".
    pub(crate) inflections: [Option<String>; 3],
    /// A noun's commonest phrases that have an adjective or a count.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) details: Vec<Phrase>,
    /// The nouns that most often follow it, after "and", in a subject.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) partners: Vec<u32>,
}

/// A noun as written, and how often it was written so.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Phrase {
    pub(crate) determiner: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) adjective: Option<String>,
    pub(crate) form: String,
    pub(crate) plural: bool,
    pub(crate) count: u32,
}

impl Phrase {
    /// The adjective, if any, and the noun.
    pub(crate) fn described(&self) -> String {
        self.adjective.iter().map(|adjective| format!("{adjective} ")).collect::<String>()
            + &self.form
    }
}

/// "is playing", "plays" or "is played".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Voice {
    Progressive,
    Simple,
    Passive,
}

/// How the corpus uses a noun, a verb or a pair.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Node {
    pub(crate) head: Head,
    /// The commonest phrase of the noun as a subject.
    pub(crate) subject: Option<Phrase>,
    /// How often each relation leaves it, commonest first.
    pub(crate) relations: Vec<(u32, u32)>,
    #[serde(flatten)]
    pub(crate) usage: Usage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Usage {
    /// Noun phrases, or clauses, that it heads.
    pub(crate) count: u32,
    /// How many of those have a link or another complement.
    pub(crate) linked: u32,
    /// Clauses with no verb whose subject it is.
    pub(crate) verbless: u32,
    /// Active clauses with an object, and active clauses with no complement at all.
    pub(crate) with_object: u32,
    pub(crate) without_object: u32,
    /// Clauses in each [`Voice`].
    pub(crate) voices: [u32; 3],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Edge {
    #[serde(flatten)]
    pub(crate) triplet: Triplet,
    pub(crate) count: u32,
    /// The tail's commonest phrase here.
    pub(crate) phrase: Phrase,
}

/// The graph as lists, which is how it is stored.
#[derive(Serialize, Deserialize)]
pub(super) struct Lists {
    pub(super) concepts: Vec<Concept>,
    pub(super) relations: Vec<String>,
    pub(super) nodes: Vec<Node>,
    pub(super) edges: Vec<Edge>,
}

/// Concepts are indexed objects first, and each has a node of the same index. A clause's links
/// are counted twice: from its noun–verb pair, and from its verb alone.
pub(crate) struct Graph {
    pub(crate) concepts: Vec<Concept>,
    pub(crate) relations: Vec<String>,
    network: DiGraph<Node, Edge>,
    nodes: FxHashMap<Head, NodeIndex>,
    edges: FxHashMap<Triplet, EdgeIndex>,
}

impl Lists {
    fn is_consistent(&self) -> bool {
        let concept = |number: u32| (number as usize) < self.concepts.len();
        let relation = |number: u32| (number as usize) < self.relations.len();
        let head = |head: Head| concept(head.parts().0) && concept(head.parts().1);
        let heads: FxHashSet<Head> = self.nodes.iter().map(|node| node.head).collect();
        let wording_fits = |Concept { wording, .. }: &Concept| {
            wording.as_tail.iter().all(|entry| relation(entry.0))
                && wording.partners.iter().all(|&noun| concept(noun))
        };
        let node_fits = |it: &Node| head(it.head) && it.relations.iter().all(|it| relation(it.0));
        let first_heads = self.nodes.iter().take(self.concepts.len()).map(|node| node.head);
        self.concepts.is_sorted_by_key(|concept| concept.kind)
            && self.concepts.iter().all(wording_fits)
            && first_heads.eq((0..self.concepts.len() as u32).map(Head::Single))
            && self.nodes.iter().all(node_fits)
            && self.edges.iter().all(|Edge { triplet, .. }| {
                heads.contains(&triplet.head) && relation(triplet.relation) && concept(triplet.tail)
            })
    }
}

impl Graph {
    pub(super) fn new(Lists { concepts, relations, nodes, edges }: Lists) -> Self {
        let mut network = DiGraph::new();
        let nodes: FxHashMap<_, _> =
            nodes.into_iter().map(|node| (node.head, network.add_node(node))).collect();
        let edges = edges.into_iter().map(|edge| {
            let (head, tail) = (nodes[&edge.triplet.head], edge.triplet.tail as usize);
            (edge.triplet, network.add_edge(head, NodeIndex::new(tail), edge))
        });
        let edges = edges.collect();
        Self { concepts, relations, network, nodes, edges }
    }

    pub(crate) fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(GRAPH_FILE);
        let lists: Lists = storage::read_versioned(&path, VERSION)?;
        if !lists.is_consistent() {
            let problem = "it refers to concepts or relations that it lacks";
            return Err(storage::damaged(&path, problem));
        }
        Ok(Self::new(lists))
    }

    pub(crate) fn save(&self, folder: &Path) -> Result<()> {
        let lists = Lists {
            concepts: self.concepts.clone(),
            relations: self.relations.clone(),
            nodes: self.nodes().cloned().collect(),
            edges: self.edges().cloned().collect(),
        };
        storage::write_versioned(&folder.join(GRAPH_FILE), VERSION, &lists)
    }

    pub(crate) fn concept(&self, number: u32) -> &Concept {
        &self.concepts[number as usize]
    }

    pub(super) fn relation(&self, name: &str) -> Option<u32> {
        self.relations.iter().position(|relation| relation == name).map(|index| index as u32)
    }

    /// How many of the concepts are objects.
    pub(crate) fn objects(&self) -> usize {
        self.concepts.partition_point(|concept| concept.kind == ConceptKind::Object)
    }

    pub(crate) fn is_object(&self, number: u32) -> bool {
        self.concept(number).kind == ConceptKind::Object
    }

    pub(crate) fn node(&self, head: Head) -> Option<&Node> {
        self.nodes.get(&head).map(|&index| &self.network[index])
    }

    pub(crate) fn concept_node(&self, number: u32) -> &Node {
        &self.network[NodeIndex::new(number as usize)]
    }

    pub(crate) fn edge(&self, triplet: Triplet) -> Option<&Edge> {
        self.edges.get(&triplet).map(|&index| &self.network[index])
    }

    pub(crate) fn count(&self, triplet: Triplet) -> u32 {
        self.edge(triplet).map_or(0, |edge| edge.count)
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.network.node_weights()
    }

    pub(crate) fn edges(&self) -> impl ExactSizeIterator<Item = &Edge> {
        self.network.raw_edges().iter().map(|edge| &edge.weight)
    }

    pub(crate) fn concept_indices(&self) -> BTreeMap<Term, u32> {
        self.concepts.iter().map(|concept| (concept.kind, concept.name.clone())).zip(0..).collect()
    }

    /// A distinct name for each concept: "dance" is the object, "to dance" the action.
    pub(crate) fn entity_names(&self) -> Vec<String> {
        let name = |concept: &Concept| match concept.kind {
            ConceptKind::Object => concept.name.clone(),
            ConceptKind::Action => format!("{INFINITIVE}{}", concept.name),
        };
        self.concepts.iter().map(name).collect()
    }

    pub(crate) fn triplet_set(&self) -> TripletSet {
        let train = self.edges().map(|edge| (edge.triplet, edge.count)).collect();
        let relations = self.relations.clone();
        TripletSet { entities: self.entity_names(), relations, train, valid: vec![] }
    }
}
