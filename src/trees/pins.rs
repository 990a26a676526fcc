//! Makes trees take the links that a user has pinned.

use super::{Branch, Grower, Tree};
use crate::knowledge::{Head, OBJECT, Triplet, Voice};

impl Grower<'_> {
    /// Each pinned link joins a tree that has its head, in place of any by the same relation.
    pub(super) fn with_pinned_links(&self, mut tree: Tree) -> Tree {
        for Triplet { head, relation, tail } in self.rules.pinned_links() {
            let (noun, last) = head.parts();
            let is_subject = tree.noun == Some(noun) || noun == last;
            let own_head = tree.predicate().filter(|_| tree.verb == Some(last) && is_subject);
            let has_head = own_head.is_some()
                || (self.graph.is_object(last) && tree.concepts().contains(&last));
            if !has_head || tree.noun == Some(tail) {
                continue;
            }
            let score =
                self.link_scores(own_head.unwrap_or(Head::Single(last)), &[relation], tail)[0];
            let mut changed = tree.clone();
            prune(&mut changed.of_noun, tail);
            prune(&mut changed.of_verb, tail);
            if own_head.is_some() && relation == OBJECT && changed.voice == Voice::Passive {
                changed.voice = Voice::Progressive;
            }
            let branches = match own_head {
                Some(_) => Some(&mut changed.of_verb),
                None if changed.noun == Some(last) => Some(&mut changed.of_noun),
                None => branches_of(&mut changed.of_noun, last)
                    .or(branches_of(&mut changed.of_verb, last)),
            };
            let Some(branches) = branches else { continue };
            branches.retain(|branch| branch.relation != relation);
            branches.push(Branch { relation, tail, score, branches: vec![] });
            branches.sort_by_key(|branch| branch.relation != OBJECT);
            tree = changed;
        }
        tree
    }
}

/// A tree names a noun only once.
fn prune(branches: &mut Vec<Branch>, noun: u32) {
    branches.retain(|branch| branch.tail != noun);
    branches.iter_mut().for_each(|branch| prune(&mut branch.branches, noun));
}

fn branches_of(branches: &mut [Branch], noun: u32) -> Option<&mut Vec<Branch>> {
    branches.iter_mut().find_map(|Branch { tail, branches, .. }| {
        if *tail == noun { Some(branches) } else { branches_of(branches, noun) }
    })
}
