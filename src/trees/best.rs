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
        let tails = evidence
            .kept
            .iter()
            .map(|kept| kept.concept)
            .filter(|&tail| self.graph.is_object(tail) && root.noun != Some(tail));
        let mut links: Vec<Branch> = tails
            .flat_map(|tail| {
                let scored = self.link_scores(head, &relations, tail).into_iter().zip(&relations);
                scored.map(move |(score, &relation)| Branch {
                    relation,
                    tail,
                    score,
                    branches: vec![],
                })
            })
            .filter(|&Branch { relation, tail, score, .. }| {
                score >= 0.0 && !self.directions.bans(Fact::Link(Triplet { head, relation, tail }))
            })
            .collect();
        links.sort_by(|a, b| b.score.total_cmp(&a.score));

        let chosen = if root.verb.is_some() { &mut tree.of_verb } else { &mut tree.of_noun };
        for link in links {
            if chosen.len() < MAX_LINKS
                && chosen
                    .iter()
                    .all(|other| other.tail != link.tail && other.relation != link.relation)
            {
                chosen.push(link);
            }
        }
        chosen.sort_by_key(|link| link.relation != OBJECT);
        tree
    }
}
