//! The paper's growth: each of the clip's other nouns hangs from the root by RotatE's best link.

use super::{Branch, Grower, Root, Tree};
use crate::concepts::Evidence;
use crate::knowledge::{Fact, Head, OBJECT, Triplet};

/// The most links of a tree, beyond which a sentence reads as a list.
const MAX_LINKS: usize = 3;

impl Grower<'_> {
    pub(super) fn best_tree(&self, root: &Root, evidence: &Evidence) -> Tree {
        let mut tree = Tree::new(root.noun, root.verb);
        let Some(head) = tree.predicate().or(root.noun.map(Head::Single)) else { return tree };
        // Only a verb takes an object.
        let relations: Vec<u32> =
            (u32::from(root.verb.is_none())..self.graph.relations.len() as u32).collect();
        let mut links = Vec::new();
        for tail in self.kept_nouns(evidence).filter(|&tail| root.noun != Some(tail)) {
            for (&relation, score) in relations.iter().zip(self.link_scores(head, &relations, tail))
            {
                if score >= 0.0 && !self.rules.bans(Fact::Link(Triplet { head, relation, tail })) {
                    links.push(Branch { relation, tail, score, branches: vec![] });
                }
            }
        }
        links.sort_by(|a, b| b.score.total_cmp(&a.score));

        let chosen = if root.verb.is_some() { &mut tree.of_verb } else { &mut tree.of_noun };
        for link in links {
            let clashes =
                |other: &Branch| other.tail == link.tail || other.relation == link.relation;
            if chosen.len() < MAX_LINKS && !chosen.iter().any(clashes) {
                chosen.push(link);
            }
        }
        chosen.sort_by_key(|link| link.relation != OBJECT);
        tree
    }
}
