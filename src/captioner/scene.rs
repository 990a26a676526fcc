//! A clip's trees merged into one graph. Given a single tree, a decoder learns only to copy it.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::concepts::Kept;
use crate::trees::ChosenTree;

/// The relations that the knowledge graph lacks, numbered before its own.
const IN_CLIP: u32 = 0;
const SUBJECT: u32 = 1;
pub(super) const EXTRA_RELATIONS: u32 = 2;

/// A node's scalar features: its lift (a log-likelihood ratio), its probability, the share of
/// trees that have it, and whether the best tree has it.
pub(super) const CUES: usize = 4;

#[derive(Clone, Default)]
pub(crate) struct Scene {
    /// By concept.
    pub(super) nodes: BTreeMap<u32, [f32; CUES]>,
    /// (head, relation, tail) → the share of trees that have the edge
    pub(super) edges: BTreeMap<[u32; 3], f32>,
}

/// Scenes as one graph: all concept nodes, in the order of their concepts, then the clip nodes.
#[derive(Default)]
pub(crate) struct SceneBatch {
    /// Each concept node's (clip, concept).
    pub(crate) concepts: Vec<(u32, u32)>,
    pub(super) cues: Vec<[f32; CUES]>,
    pub(super) heads: Vec<u32>,
    pub(super) relations: Vec<u32>,
    pub(super) tails: Vec<u32>,
    pub(super) support: Vec<f32>,
    /// Each clip's edges.
    pub(super) spans: Vec<Range<usize>>,
}

impl Scene {
    pub(crate) fn new(trees: &[ChosenTree], kept: &[Kept]) -> Self {
        let mut scene = Self::default();
        let share = (trees.len() as f32).recip();
        for (rank, ChosenTree { tree, .. }) in trees.iter().enumerate() {
            let concepts = tree.concepts();
            for kept in kept.iter().filter(|kept| concepts.contains(&kept.concept)) {
                let (lift, probability) = (kept.lift.clamp(-4.0, 8.0), kept.probability.min(0.5));
                let first_cues = [lift, 10.0 * probability, 0.0, 2.0 * f32::from(rank == 0)];
                scene.nodes.entry(kept.concept).or_insert(first_cues)[2] += 2.0 * share;
            }
            let nouns = tree.noun.into_iter().chain(tree.partner);
            let subjects = nouns.filter_map(|noun| Some([noun, SUBJECT, tree.verb?]));
            let links = tree.links().into_iter();
            let links = links
                .map(|(head, link)| [head.parts().1, link.relation + EXTRA_RELATIONS, link.tail]);
            subjects.chain(links).for_each(|edge| *scene.edges.entry(edge).or_default() += share);
        }
        scene
    }
}

impl SceneBatch {
    pub(crate) fn new(scenes: &[Scene]) -> Self {
        let mut nodes: Vec<(u32, u32)> = Vec::new();
        for (scene, clip) in scenes.iter().zip(0..) {
            nodes.extend(scene.nodes.keys().map(|&concept| (concept, clip)));
        }
        nodes.sort_unstable();
        let concepts = nodes.iter().map(|&(concept, clip)| (clip, concept)).collect();
        let cues = nodes.iter().map(|(concept, clip)| scenes[*clip as usize].nodes[concept]);
        let mut batch = Self { concepts, cues: cues.collect(), ..Self::default() };
        for (scene, clip) in scenes.iter().zip(0..) {
            let node = |concept: u32| nodes.partition_point(|&node| node < (concept, clip)) as u32;
            let start = batch.heads.len();
            let edges = scene.edges.iter();
            let own = edges
                .map(|(&[head, relation, tail], &share)| (node(head), relation, node(tail), share));
            // Without an edge, a node would get no messages and become a constant.
            let to_clip = scene.nodes.iter().map(|(&concept, cues)| {
                (node(concept), IN_CLIP, nodes.len() as u32 + clip, cues[2] / 2.0)
            });
            for (head, relation, tail, share) in own.chain(to_clip) {
                batch.heads.push(head);
                batch.relations.push(relation);
                batch.tails.push(tail);
                batch.support.push(share);
            }
            batch.spans.push(start..batch.heads.len());
        }
        batch
    }
}
