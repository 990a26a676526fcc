//! Adds adjectives, counts and a second subject to a tree, where they raise its score. The corpus
//! says which of these a noun can have, and the clip's retrieved sentences choose among them.

use super::wording::is_countable;
use super::{ChosenTree, Grower, Tree};
use crate::concepts::Evidence;

impl Grower<'_> {
    pub(super) fn detail(
        &self,
        mut best: ChosenTree,
        evidence: &Evidence,
        rank: impl Fn(Tree) -> ChosenTree,
    ) -> ChosenTree {
        let improve = |best: ChosenTree, tried: Vec<Tree>| {
            let better = |best: ChosenTree, next: ChosenTree| {
                if next.score > best.score { next } else { best }
            };
            tried.into_iter().map(&rank).fold(best, better)
        };
        for noun in best.tree.concepts() {
            let described = self.with_details(&best.tree, noun);
            best = improve(best, described);
        }
        let joined = self.with_partners(&best.tree, evidence);
        improve(best, joined)
    }

    fn with_partners(&self, tree: &Tree, evidence: &Evidence) -> Vec<Tree> {
        // In "a man in a hat and a woman", it would not be clear what is joined.
        let subject = tree.noun.filter(|_| tree.verb.is_some() && tree.of_noun.is_empty());
        let Some(subject) = subject else { return vec![] };
        let named = tree.concepts();
        let is_kept = |noun| evidence.kept.iter().any(|kept| kept.concept == noun);
        let partners = self.graph.concept(subject).wording.partners.iter();
        let partners = partners.filter(|&&noun| is_kept(noun) && !named.contains(&noun));
        partners.map(|&noun| Tree { partner: Some(noun), ..tree.clone() }).collect()
    }

    fn with_details(&self, tree: &Tree, noun: u32) -> Vec<Tree> {
        let concept = self.graph.concept(noun);
        let whole = concept.wording.details.iter().filter(|phrase| {
            phrase.plural || !phrase.determiner.is_empty() || !is_countable(concept)
        });
        let described = |phrase: &_| {
            let mut tree = tree.clone();
            tree.details.push((noun, Clone::clone(phrase)));
            tree
        };
        whole.map(described).collect()
    }
}
