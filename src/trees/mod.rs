//! From a clip's concepts to pseudo sentences: roots, growth, wording and selection.

mod best;
mod details;
mod pins;
mod roots;
mod sampled;
mod selection;
pub(crate) mod steering;
#[cfg(test)]
mod tests;
mod tree;
mod wording;

use base::random::Generator;
use serde::{Deserialize, Serialize};

use crate::concepts::{Evidence, Kept, Source};
use crate::job::settings;
use crate::knowledge::{Fact, Graph, Head, Lexicon, LinkScorer};
use crate::retrieval::{RetrievalSettings, Retrieved};
use crate::trees::steering::ClipRules;
pub(crate) use roots::{Root, Ruling};
pub(crate) use tree::{Branch, Tree};
pub(crate) use wording::FUNCTION_WORDS;

settings! {
    /// Roots, trees and the choice among them.
    TreeSettings {
        /// "sampled": many trees are drawn by corpus counts, concept scores and RotatE.
        /// "best": as in the paper, each root gets the links that RotatE scores best.
        growth: Growth = Growth::Sampled;
        /// "pool": trees are ranked by MBR utility, their mean CIDEr-D against the corpus sentences
        /// retrieved for the clip. "links": by the sum of their RotatE scores. "none": as drawn.
        selection: Selection = Selection::Mbr;
        /// δ: a noun and a verb form no root if the Jensen–Shannon divergence of their attention
        /// maps exceeds this. 1 rejects none.
        max_distance: f32 = 1.0, 0.0..=1.0;
        /// A root's weight is multiplied by exp(−this × (its divergence − the least for its verb)).
        consistency: f32 = 0.5, 0.0..=100.0;
        /// Trees drawn for a clip.
        candidates: usize = 250, 1..=100_000;
        /// Consult RotatE. If false, only the corpus's counts weigh links.
        rotate: bool = true;
        /// Sentences retrieved by concepts are weighted by a softmax of this × their score.
        pool_sharpness: f32 = 0.8, 0.0..=100.0;
        /// The MBR utility weighs n-grams as CIDEr would if each clip had this many captions. The
        /// more, the less a phrase such as "a man is" counts.
        references: u32 = 10, 1..=1000;
        /// How much the MBR utility falls for n-grams that the corpus avoids, and for a caption
        /// whose subject is implausible for its verb, or differs from it in number.
        caution: f32 = 0.15, 0.0..=10.0;
        /// Add adjectives, counts and a second subject where they raise a tree's score.
        details: bool = true;
        /// Trees kept for a clip in each iteration.
        keep: usize = 5, 1..=100;
    }
}

/// The most noun–verb pairs tried as roots.
pub(crate) const MAX_ROOTS: usize = 40;
/// β: a concept is drawn with weight count × exp(β × its log-likelihood ratio).
pub(crate) const SHARPNESS: f32 = 1.1;
/// The share of draws left to links that RotatE accepts and the corpus lacks.
pub(crate) const UNSEEN_LINKS: f32 = 0.02;
/// A tree's score is multiplied by its support in the corpus to this power.
pub(crate) const FLUENCY: f32 = 0.7;

impl TreeSettings {
    pub(crate) fn retrieval(&self) -> RetrievalSettings {
        let Self { pool_sharpness: sharpness, references, caution, .. } = *self;
        RetrievalSettings { sharpness, references, caution }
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
    #[serde(rename = "pool")]
    Mbr,
    Links,
    None,
}

/// What grew for one clip.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct GrownTrees {
    /// Every root that was tried, the rejected too.
    pub(crate) roots: Vec<Root>,
    /// The best first.
    pub(crate) trees: Vec<ChosenTree>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ChosenTree {
    pub(crate) tree: Tree,
    pub(crate) sentence: String,
    #[serde(rename = "worth")]
    pub(crate) score: f32,
}

#[derive(Clone, Copy)]
pub(crate) struct Grower<'a> {
    pub(crate) graph: &'a Graph,
    pub(crate) lexicon: &'a Lexicon,
    pub(crate) links: &'a LinkScorer,
    pub(crate) rules: &'a ClipRules,
    /// Whether a sentence names the clip's class, and no other.
    pub(crate) is_on_topic: &'a dyn Fn(&str) -> bool,
    pub(crate) settings: &'a TreeSettings,
}

impl Grower<'_> {
    /// Grows one clip's trees. `caption_roots` are the roots of its last caption.
    pub(crate) fn grow(
        &self,
        evidence: &Evidence,
        retrieved: &Retrieved,
        caption_roots: &[(u32, u32)],
        generator: &mut Generator,
    ) -> GrownTrees {
        let mut roots = self.roots(evidence, caption_roots);
        let accepted: Vec<&Root> = roots.iter().filter(|root| root.accepted).collect();
        let candidates = match self.settings.growth {
            Growth::Sampled => self.sample(&accepted, evidence, generator),
            Growth::Best => {
                accepted.iter().map(|&root| (root, self.best_tree(root, evidence))).collect()
            }
        };
        let pinned =
            candidates.into_iter().map(|(root, tree)| (root, self.with_pinned_links(tree)));
        let mut trees = self.select(pinned.collect(), evidence, retrieved);
        // Training holds every clip's trees, and these vectors had room for hundreds of candidates.
        roots.shrink_to_fit();
        trees.shrink_to_fit();
        GrownTrees { roots, trees }
    }

    /// Whether a concept is a label or pinned, so that the clip is known to show it.
    fn is_given(&self, kept: &Kept) -> bool {
        kept.source == Source::Label || self.rules.pins(Fact::Concept(kept.concept))
    }

    fn kept_nouns(&self, evidence: &Evidence) -> impl Iterator<Item = u32> {
        evidence.kept.iter().map(|kept| kept.concept).filter(|&kept| self.graph.is_object(kept))
    }

    /// RotatE's scores of the links from `head` to `tail`; all 0 if RotatE is turned off.
    fn link_scores(&self, head: Head, relations: &[u32], tail: u32) -> Vec<f32> {
        if self.settings.rotate {
            self.links.scores(head, relations, tail)
        } else {
            vec![0.0; relations.len()]
        }
    }
}
