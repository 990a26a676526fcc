//! A dependency tree over concepts.

use serde::{Deserialize, Serialize};

use crate::knowledge::{Head, Phrase, Voice};

/// A noun, a verb or both, with what hangs from each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tree {
    pub(crate) noun: Option<u32>,
    /// A second subject: "a man and a woman".
    pub(crate) partner: Option<u32>,
    pub(crate) verb: Option<u32>,
    pub(crate) voice: Voice,
    /// In the passive: "is being played", not "is played".
    pub(crate) ongoing: bool,
    pub(crate) of_noun: Vec<Branch>,
    /// The object, if there is one, comes first.
    pub(crate) of_verb: Vec<Branch>,
    /// The nouns that have an adjective or a count, and how each is written.
    pub(crate) details: Vec<(u32, Phrase)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Branch {
    pub(crate) relation: u32,
    pub(crate) tail: u32,
    /// RotatE's score of the link.
    pub(crate) score: f32,
    /// The tail's own links.
    pub(crate) branches: Vec<Branch>,
}

impl Tree {
    pub(super) fn new(noun: Option<u32>, verb: Option<u32>) -> Self {
        Self {
            noun,
            verb,
            voice: Voice::Progressive,
            ongoing: false,
            of_noun: vec![],
            of_verb: vec![],
            partner: None,
            details: vec![],
        }
    }

    /// The head of the verb's links in the graph: the verb, paired with its subject if it has one.
    pub(crate) fn predicate(&self) -> Option<Head> {
        self.verb.map(|verb| self.noun.map_or(Head::Single(verb), |noun| Head::Pair(noun, verb)))
    }

    /// Every link with its head, the root's own first.
    pub(crate) fn links(&self) -> Vec<(Head, &Branch)> {
        let tops =
            [(self.noun.map(Head::Single), &self.of_noun), (self.predicate(), &self.of_verb)];
        let tops = tops.into_iter().filter_map(|(head, branches)| Some((head?, branches)));
        let mut links = Vec::new();
        for (head, branches) in tops {
            links.extend(branches.iter().map(|branch| (head, branch)));
        }
        let mut next = 0;
        while let Some(&(_, parent)) = links.get(next) {
            links.extend(parent.branches.iter().map(|branch| (Head::Single(parent.tail), branch)));
            next += 1;
        }
        links
    }

    pub(crate) fn concepts(&self) -> Vec<u32> {
        let tails = self.links().into_iter().map(|(_, branch)| branch.tail);
        self.noun.into_iter().chain(self.partner).chain(self.verb).chain(tails).collect()
    }
}
