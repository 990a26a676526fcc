//! Ranks a clip's trees, and keeps the best.

use nn::kernels::sigmoid;

use super::{ChosenTree, FLUENCY, Grower, Root, Selection, Tree};
use crate::concepts::Evidence;
use crate::knowledge::{Head, Names, Triplet};
use crate::retrieval::Retrieved;

/// Details are tried on this many times the trees that are kept.
const DETAILED: usize = 2;

impl Grower<'_> {
    pub(super) fn select(
        &self,
        candidates: Vec<(&Root, Tree)>,
        evidence: &Evidence,
        retrieved: &Retrieved,
    ) -> Vec<ChosenTree> {
        let settings = self.settings;
        let rank = |root: &Root, tree: Tree, sentence: String| {
            let score = match settings.selection {
                Selection::Mbr => {
                    let trust = root.consistency * self.support(root, &tree).powf(FLUENCY);
                    trust * (retrieved.utility(&sentence) + certainty(&tree, evidence))
                }
                Selection::Links => tree.links().iter().map(|(_, branch)| branch.score).sum(),
                Selection::None => 0.0,
            };
            ChosenTree { tree, sentence, score }
        };
        let worded = candidates.into_iter().enumerate();
        let worded =
            worded.map(|(draw, (root, tree))| (tree.sentence(self.graph), draw, root, tree));
        let mut worded = Vec::from_iter(worded);
        worded.sort_by(|a, b| a.0.cmp(&b.0));
        worded.dedup_by(|a, b| a.0 == b.0);
        // The captioner needs a tree, so if all break the rules, those that break the fewest stay.
        let names = Names { graph: self.graph, lexicon: self.lexicon };
        let violations = |sentence: &str| {
            let of_rules = self.rules.violations(sentence, names).unwrap_or(usize::MAX);
            (of_rules, !(self.is_on_topic)(sentence))
        };
        let fewest = worded.iter().map(|entry| violations(&entry.0)).min().unwrap_or_default();
        worded.retain(|entry| violations(&entry.0) == fewest);
        if settings.selection == Selection::None {
            worded.sort_by_key(|entry| entry.1);
        }
        let ranked = worded.into_iter().map(|(text, _, root, tree)| (root, rank(root, tree, text)));
        let mut ranked: Vec<(&Root, ChosenTree)> = ranked.collect();
        ranked.sort_by(|a, b| b.1.score.total_cmp(&a.1.score));

        let detailed = if settings.details { DETAILED * settings.keep } else { 0 };
        let detail = |(index, (root, chosen)): (usize, (&Root, ChosenTree))| {
            let worded = |tree: Tree| {
                let sentence = tree.sentence(self.graph);
                if violations(&sentence) > fewest {
                    return ChosenTree { tree, sentence, score: f32::MIN };
                }
                rank(root, tree, sentence)
            };
            if index < detailed { self.detail(chosen, evidence, worded) } else { chosen }
        };
        let mut trees: Vec<ChosenTree> = ranked.into_iter().enumerate().map(detail).collect();
        trees.sort_by(|a, b| b.score.total_cmp(&a.score));
        let mut seen = rustc_hash::FxHashSet::default();
        trees.retain(|chosen| seen.insert(chosen.sentence.clone()));

        // The label is the one thing known to be true, so the best tree that names it stays.
        let labels = || evidence.kept.iter().filter(|kept| self.is_given(kept));
        let names_label = |chosen: &ChosenTree| {
            labels().any(|label| chosen.tree.concepts().contains(&label.concept))
        };
        if let Some(index) = trees.iter().position(names_label).filter(|&at| at >= settings.keep) {
            trees.swap(index, settings.keep - 1);
        }
        trees.truncate(settings.keep);
        trees
    }

    /// From 0 to 1: how well the corpus attests a tree's root and links. The utility alone would
    /// reward any string of the right words, such as "a pot is cooking a dish" from one misparse.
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
    let named = evidence.kept.iter().filter(|kept| concepts.contains(&kept.concept));
    named.map(|kept| kept.probability.powi(2)).sum()
}
