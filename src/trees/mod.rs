//! From a clip's concepts to pseudo sentences: roots, growth, wording and selection.

mod best;
mod pool;
mod roots;
mod sampled;
#[cfg(test)]
mod tests;
mod tree;
mod wording;

use serde::{Deserialize, Serialize};

use crate::concepts::{Evidence, Source};
use crate::config::settings;
use crate::kg::{Graph, Head, LinkScorer, Triplet};
use crate::nn::kernels::sigmoid;
use crate::random::Generator;
pub(crate) use pool::SentenceIndex;
pub(crate) use roots::Root;
pub(crate) use tree::{Branch, Tree};
pub(crate) use wording::FUNCTION_WORDS;

settings! {
    /// Roots, trees and the choice among them.
    TreeSettings {
        /// "sampled": many trees are drawn by corpus counts, concept scores and RotatE.
        /// "best": as in the paper, each root gets the links that RotatE scores best.
        growth: Growth = Growth::Sampled;
        /// "pool": trees are ranked by agreement with the corpus sentences that suit the clip.
        /// "links": by the sum of their RotatE scores.
        selection: Selection = Selection::Pool;
        /// The most noun–verb pairs tried as roots.
        roots: usize = 40, 1..=10_000;
        /// δ: a root whose attention maps are farther apart is rejected. 1 rejects none.
        max_distance: f32 = 1.0, 0.0..=1.0;
        /// A root's weight falls by exp(−this × how much nearer the verb's nearest noun is).
        consistency: f32 = 0.5, 0.0..=100.0;
        /// Trees drawn for a clip.
        candidates: usize = 250, 1..=100_000;
        /// β: draws are weighted by count × exp(β × the concept's log-likelihood ratio).
        sharpness: f32 = 1.1, 0.0..=10.0;
        /// A link's weight is multiplied by σ(its RotatE score) to this power.
        link_weight: f32 = 1.0, 0.0..=10.0;
        /// The share of draws left to links that RotatE accepts and the corpus lacks.
        unseen_links: f32 = 0.02, 0.0..=1.0;
        /// Corpus sentences in a clip's pool.
        pool: usize = 4000, 1..=1_000_000;
        /// How much more the pool's best sentences count.
        pool_sharpness: f32 = 0.8, 0.0..=100.0;
        /// How much a tree's worth falls if the corpus seldom has its root or its links.
        fluency: f32 = 0.7, 0.0..=10.0;
        /// Trees kept for a clip in each iteration.
        keep: usize = 5, 1..=100;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Growth {
    Sampled,
    Best,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Selection {
    Pool,
    Links,
}

/// What grew for one clip.
#[derive(Clone, Default)]
pub(crate) struct Grove {
    /// Every root that was tried, the rejected too.
    pub(crate) roots: Vec<Root>,
    /// The best first.
    pub(crate) trees: Vec<ChosenTree>,
}

#[derive(Clone)]
pub(crate) struct ChosenTree {
    pub(crate) tree: Tree,
    pub(crate) sentence: String,
    /// What it was ranked by.
    pub(crate) worth: f32,
}

#[derive(Clone, Copy)]
pub(crate) struct Grower<'a> {
    pub(crate) graph: &'a Graph,
    pub(crate) links: &'a LinkScorer,
    pub(crate) corpus: &'a SentenceIndex,
    pub(crate) settings: &'a TreeSettings,
}

impl Grower<'_> {
    /// Grows one clip's trees. `caption_roots` are the roots of its last caption.
    pub(crate) fn grow(
        &self,
        evidence: &Evidence,
        caption_roots: &[(u32, u32)],
        generator: &mut Generator,
    ) -> Grove {
        let roots = self.roots(evidence, caption_roots);
        let accepted: Vec<&Root> = roots.iter().filter(|root| root.accepted).collect();
        let candidates = match self.settings.growth {
            Growth::Sampled => self.sample(&accepted, evidence, generator),
            Growth::Best => {
                accepted.iter().map(|&root| (root, self.best_tree(root, evidence))).collect()
            }
        };
        let trees = self.select(candidates, evidence);
        Grove { roots, trees }
    }

    fn select(&self, candidates: Vec<(&Root, Tree)>, evidence: &Evidence) -> Vec<ChosenTree> {
        let pool = (self.settings.selection == Selection::Pool)
            .then(|| self.corpus.pool(&evidence.lifts, &evidence.nearest, self.settings));
        let mut worded: Vec<_> = candidates
            .into_iter()
            .map(|(root, tree)| (tree.sentence(self.graph), root, tree))
            .collect();
        worded.sort_by(|a, b| a.0.cmp(&b.0));
        worded.dedup_by(|a, b| a.0 == b.0);
        let rank = |(sentence, root, tree): (String, &Root, Tree)| {
            let worth = match &pool {
                Some(pool) => {
                    let trust =
                        root.consistency * self.support(root, &tree).powf(self.settings.fluency);
                    trust * (pool.agreement(&sentence) + certainty(&tree, evidence))
                }
                None => tree.links().iter().map(|(_, branch)| branch.score).sum(),
            };
            ChosenTree { tree, sentence, worth }
        };
        let mut trees: Vec<ChosenTree> = worded.into_iter().map(rank).collect();
        trees.sort_by(|a, b| b.worth.total_cmp(&a.worth));

        // The label is the one thing known to be true, so the best tree that names it stays.
        let labels = || evidence.kept.iter().filter(|kept| kept.source == Source::Label);
        let names_label = |chosen: &ChosenTree| {
            labels().any(|label| chosen.tree.concepts().contains(&label.concept))
        };
        if let Some(place) =
            trees.iter().position(names_label).filter(|&place| place >= self.settings.keep)
        {
            trees.swap(place, self.settings.keep - 1);
        }
        trees.truncate(self.settings.keep);
        trees
    }

    /// From 0 to 1: how well the corpus bears a tree out. Agreement alone would reward any string
    /// of the right words, such as "a pot is cooking a dish", which some misparse once gave.
    fn support(&self, root: &Root, tree: &Tree) -> f32 {
        let of_head = |count: f32, head: Option<u32>| {
            let uses = head.map_or(0, |head| self.graph.concept_node(head).usage.count) as f32;
            if uses == 0.0 { 1.0 } else { count / (count + 1.0 + uses / 200.0) }
        };
        let links = tree.links().into_iter().map(|(head, link)| {
            let last = head.parts().1;
            let triplet =
                Triplet { head: Head::Single(last), relation: link.relation, tail: link.tail };
            of_head(self.graph.count(triplet) as f32 + sigmoid(link.score), Some(last))
        });
        of_head(root.count, root.verb.or(root.noun)) * links.product::<f32>()
    }
}

/// Σ p² over a tree's concepts. It is slight unless the models are sure of a concept, and then it
/// gets that concept named even if no corpus sentence has it.
fn certainty(tree: &Tree, evidence: &Evidence) -> f32 {
    let concepts = tree.concepts();
    evidence
        .kept
        .iter()
        .filter(|kept| concepts.contains(&kept.concept))
        .map(|kept| kept.probability.powi(2))
        .sum()
}
