//! Draws many trees. A link's weight is its share in the corpus × sigmoid(its RotatE score)
//! × exp(β × its tail's lift).

use base::random::Generator;
use nn::kernels::sigmoid;
use rand::Rng;
use rustc_hash::FxHashMap;

use super::{Branch, Grower, Root, Ruling, SHARPNESS, Tree, UNSEEN_LINKS};
use crate::concepts::Evidence;
use crate::knowledge::{Fact, Head, OBJECT, Triplet, Usage, Voice};

/// A pair's counts are smoothed with this many clauses of its verb alone.
const BACK_OFF: f32 = 5.0;
/// The most relations tried for a head, commonest first.
const MAX_RELATIONS: usize = 8;
/// The most prepositional phrases of a verb.
const MAX_PHRASES: usize = 2;
/// A voice, or a verb without its object, is ungrammatical if it is rarer than this.
const LEAST_SHARE: f32 = 0.2;
/// A verb with this many prepositional phrases for each use must have one.
const NEEDED_SHARE: f32 = 0.75;
/// A tenth as many trees again are drawn with `INSISTENCE` added to the labels' lifts.
const LABEL_DRAWS: usize = 10;
const INSISTENCE: f32 = 8.0;

/// A link that a head may take, and its weight before the clip's evidence.
struct Offer {
    branch: Branch,
    share: f32,
}

struct Sampler<'a> {
    grower: &'a Grower<'a>,
    nouns: Vec<u32>,
    /// exp(β·lift) of the kept concepts.
    factors: Vec<f32>,
    offers: FxHashMap<Head, Vec<Offer>>,
    generator: &'a mut Generator,
}

impl Grower<'_> {
    /// Never empty, if there is a root.
    pub(super) fn sample<'r>(
        &self,
        roots: &[&'r Root],
        evidence: &Evidence,
        generator: &mut Generator,
    ) -> Vec<(&'r Root, Tree)> {
        let (nouns, offers) = (self.kept_nouns(evidence).collect(), FxHashMap::default());
        let mut sampler = Sampler { grower: self, nouns, factors: vec![], offers, generator };
        let extra_draws = self.settings.candidates.div_ceil(LABEL_DRAWS);
        let mut trees = sampler.trees(roots, &evidence.lifts, self.settings.candidates);
        for &root in roots.iter().filter(|root| root.ruling == Some(Ruling::Pinned)) {
            trees.extend(sampler.trees(&[root], &evidence.lifts, extra_draws));
            trees.push((root, Tree::new(root.noun, root.verb)));
        }
        let labels: Vec<_> = evidence.kept.iter().filter(|kept| self.is_given(kept)).collect();
        if !labels.is_empty() {
            let mut lifts = evidence.lifts.clone();
            labels.iter().for_each(|label| lifts[label.concept as usize] += INSISTENCE);
            trees.extend(sampler.trees(roots, &lifts, extra_draws));
        }
        // A bare root is better than no sentence, or than none that names the label.
        for label in labels.iter().map(|label| Some(label.concept)).chain([None]) {
            let is_named = |tree: &Tree| label.is_none_or(|label| tree.concepts().contains(&label));
            if !trees.iter().any(|(_, tree)| is_named(tree)) {
                let mut bare = roots.iter().map(|&root| (root, Tree::new(root.noun, root.verb)));
                trees.extend(bare.find(|(_, tree)| is_named(tree)));
            }
        }
        trees
    }

    /// The links from `head` to the clip's nouns that the corpus has or RotatE accepts.
    fn offers(&self, head: Head, nouns: &[u32]) -> Vec<Offer> {
        let (noun, last) = head.parts();
        let general = self.graph.concept_node(last);
        let known = &general.relations[..general.relations.len().min(MAX_RELATIONS)];
        let relations: Vec<u32> = known.iter().map(|entry| entry.0).collect();
        let pair = self.graph.node(head).filter(|_| noun != last);
        let (uses, pair_uses) =
            (general.usage.count.max(1) as f32, pair.map_or(0.0, |pair| pair.usage.count as f32));

        let mut offers = Vec::new();
        for &tail in nouns.iter().filter(|&&tail| tail != noun) {
            let scores = self.link_scores(head, &relations, tail);
            for (&(relation, relation_uses), score) in known.iter().zip(scores) {
                if self.rules.bans(Fact::Link(Triplet { head, relation, tail })) {
                    continue;
                }
                let count = |head| self.graph.count(Triplet { head, relation, tail }) as f32;
                let general_share = count(Head::Single(last)) / uses;
                let share = if general_share > 0.0 {
                    (pair.map_or(0.0, |_| count(head)) + BACK_OFF * general_share)
                        / (pair_uses + BACK_OFF)
                } else if self.settings.rotate && score >= 0.0 {
                    UNSEEN_LINKS * relation_uses as f32 / uses / nouns.len() as f32
                } else {
                    continue;
                };
                let power = f32::from(self.settings.rotate);
                let branch = Branch { relation, tail, score, branches: vec![] };
                offers.push(Offer { branch, share: share * sigmoid(score).powf(power) });
            }
        }
        offers
    }

    /// The share of a head's uses that `part` counts, smoothed with its verb's.
    fn share(&self, head: Head, part: impl Fn(&Usage) -> u32) -> f32 {
        let general = self.graph.concept_node(head.parts().1).usage;
        let own = self.graph.node(head).map(|node| node.usage).unwrap_or_default();
        (part(&own) as f32 + BACK_OFF * part(&general) as f32 / general.count.max(1) as f32)
            / (own.count as f32 + BACK_OFF)
    }
}

impl Sampler<'_> {
    fn trees<'r>(
        &mut self,
        roots: &[&'r Root],
        lifts: &[f32],
        draws: usize,
    ) -> Vec<(&'r Root, Tree)> {
        self.factors =
            lifts.iter().map(|lift| (SHARPNESS * lift).clamp(-30.0, 30.0).exp()).collect();
        let log_weight = |root: &&Root| root.log_weight(lifts) + root.consistency.ln();
        let logs: Vec<f32> = roots.iter().map(log_weight).collect();
        let largest = logs.iter().copied().fold(f32::MIN, f32::max);
        let weights: Vec<f32> = logs.iter().map(|log| (log - largest).exp()).collect();
        let draw = |_| {
            let root = roots[choose(&weights, 0.0, self.generator)?];
            Some((root, self.tree(root)?))
        };
        (0..draws).filter_map(draw).collect()
    }

    /// `None` if the clip lacks something that the verb needs.
    fn tree(&mut self, root: &Root) -> Option<Tree> {
        let mut tree = Tree::new(root.noun, root.verb);
        let mut used: Vec<u32> = root.noun.into_iter().collect();
        tree.of_noun.extend(root.noun.and_then(|noun| self.noun_link(noun, &mut used)));
        let Some(head) = tree.predicate() else { return Some(tree) };
        let grower = self.grower;
        if grower.graph.concept_node(head.parts().1).usage.count == 0 {
            return Some(tree);
        }
        let voices = [Voice::Progressive, Voice::Simple, Voice::Passive];
        let shares = voices.map(|voice| grower.share(head, |usage| usage.voices[voice as usize]));
        let shares = shares.map(|share| if share < LEAST_SHARE { 0.0 } else { share });
        tree.voice = voices[choose(&shares, 0.0, self.generator)?];

        if tree.voice == Voice::Passive {
            tree.ongoing = self.generator.random();
        } else {
            let with = grower.share(head, |usage| usage.with_object);
            let without = grower.share(head, |usage| usage.without_object);
            let optional = without >= LEAST_SHARE * (with + without);
            let stop = if optional { without } else { 0.0 };
            let object = self.link(head, |relation| relation == OBJECT, stop, &mut used);
            tree.of_verb.extend(if optional { object } else { Some(object?) });
        }
        let bare = 1.0 - grower.share(head, |usage| usage.linked);
        let general = grower.graph.concept_node(head.parts().1);
        let phrases =
            general.relations.iter().filter(|entry| entry.0 != OBJECT).map(|entry| entry.1 as f32);
        let needs_phrase = phrases.sum::<f32>() >= NEEDED_SHARE * general.usage.count as f32;
        for phrase in 0..MAX_PHRASES {
            // "a man is looking" and "a woman is putting food" need one; "a man sings" does not.
            let needed = phrase == 0
                && (needs_phrase || (tree.of_verb.is_empty() && bare < LEAST_SHARE / 2.0));
            let is_new = |relation| {
                relation != OBJECT && tree.of_verb.iter().all(|branch| branch.relation != relation)
            };
            match self.link(head, is_new, if needed { 0.0 } else { 0.5 }, &mut used) {
                Some(phrase) => tree.of_verb.push(phrase),
                None if needed => return None,
                None => break,
            }
        }
        for branch in &mut tree.of_verb {
            branch.branches.extend(self.noun_link(branch.tail, &mut used));
        }
        Some(tree)
    }

    /// "group" nearly always takes a link, and "man" seldom.
    fn noun_link(&mut self, noun: u32, used: &mut Vec<u32>) -> Option<Branch> {
        let bare = 1.0 - self.grower.share(Head::Single(noun), |usage| usage.linked);
        self.link(Head::Single(noun), |_| true, bare, used)
    }

    /// Draws a link to a noun that is not yet used, or, with weight `stop`, none.
    fn link(
        &mut self,
        head: Head,
        allowed: impl Fn(u32) -> bool,
        stop: f32,
        used: &mut Vec<u32>,
    ) -> Option<Branch> {
        let offers =
            self.offers.entry(head).or_insert_with(|| self.grower.offers(head, &self.nouns));
        let weight = |Offer { branch, share }: &Offer| {
            let is_open = allowed(branch.relation) && !used.contains(&branch.tail);
            if is_open { share * self.factors[branch.tail as usize] } else { 0.0 }
        };
        let weights: Vec<f32> = offers.iter().map(weight).collect();
        let branch = offers[choose(&weights, stop, self.generator)?].branch.clone();
        used.push(branch.tail);
        Some(branch)
    }
}

/// An index drawn by weight or, with weight `stop`, none.
fn choose(weights: &[f32], stop: f32, generator: &mut Generator) -> Option<usize> {
    let mut left = generator.random::<f32>() * (weights.iter().sum::<f32>() + stop);
    weights.iter().position(|weight| {
        left -= weight;
        left < 0.0
    })
}
