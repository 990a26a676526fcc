//! Spatial consistency: a noun and a verb form a root if they attend to the same place.

use serde::{Deserialize, Serialize};

use super::{Grower, Growth, MAX_ROOTS, SHARPNESS};
use crate::concepts::{Evidence, Kept};
use crate::knowledge::{Fact, Head};

/// At least this many roots that contain a label or a pin are tried, however rare they are.
const ROOTS_OF_A_LABEL: usize = 3;
/// The count of a root that the corpus never shows, as a last resort.
const UNSEEN: f32 = 0.01;

/// A noun and a verb, or one alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Root {
    pub(crate) noun: Option<u32>,
    pub(crate) verb: Option<u32>,
    /// The Jensen–Shannon divergence of the noun's and the verb's attention maps.
    pub(crate) distance: Option<f32>,
    pub(crate) accepted: bool,
    /// The last caption has it, so it is accepted at any distance.
    pub(crate) from_caption: bool,
    /// A steering rule for this root, which settles whether it is accepted.
    pub(crate) ruling: Option<Ruling>,
    /// How often the corpus has it.
    pub(super) count: f32,
    /// 1 for the noun nearest to the verb, and less for the others.
    pub(super) consistency: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Ruling {
    Banned,
    Pinned,
}

impl Root {
    /// log count + β × Σ lift
    pub(super) fn log_weight(&self, lifts: &[f32]) -> f32 {
        let concepts = self.noun.iter().chain(&self.verb);
        self.count.ln() + SHARPNESS * concepts.map(|&concept| lifts[concept as usize]).sum::<f32>()
    }

    fn has(&self, concept: u32) -> bool {
        self.noun == Some(concept) || self.verb == Some(concept)
    }
}

impl Grower<'_> {
    /// The likeliest roots first. At least one is accepted.
    pub(super) fn roots(&self, evidence: &Evidence, caption_roots: &[(u32, u32)]) -> Vec<Root> {
        let mut roots = self.likely_roots(evidence, caption_roots);
        let map = |concept: Option<u32>| {
            let kept = evidence.kept.iter().find(|kept| Some(kept.concept) == concept)?;
            Some(&kept.attention)
        };
        for root in &mut roots {
            root.distance =
                map(root.noun).zip(map(root.verb)).map(|(noun, verb)| jensen_shannon(noun, verb));
            let is_near =
                root.distance.is_none_or(|distance| distance <= self.settings.max_distance);
            root.accepted =
                root.ruling.map_or(root.from_caption || is_near, |ruling| ruling == Ruling::Pinned);
        }
        let allowed = roots.iter().filter(|root| root.ruling != Some(Ruling::Banned));
        let distances =
            Vec::from_iter(allowed.filter_map(|root| Some((root.verb, root.distance?))));
        for root in &mut roots {
            let Some(distance) = root.distance.filter(|_| root.ruling.is_none()) else { continue };
            let rivals = distances.iter().filter(|rival| rival.0 == root.verb);
            let nearest = rivals.fold(distance, |least, rival| least.min(rival.1));
            root.consistency = (-self.settings.consistency * (distance - nearest)).exp();
        }

        // A concept with no partner stands alone: "there is a dog", "someone is cooking".
        let none_accepted = !roots.iter().any(|root| root.accepted);
        for kept in &evidence.kept {
            let must_stand = none_accepted || self.is_given(kept);
            if must_stand && !roots.iter().any(|root| root.accepted && root.has(kept.concept)) {
                roots.push(self.alone(kept, UNSEEN));
            }
        }
        roots
    }

    fn likely_roots(&self, evidence: &Evidence, caption_roots: &[(u32, u32)]) -> Vec<Root> {
        let objects = evidence.kept.partition_point(|kept| self.graph.is_object(kept.concept));
        let (nouns, verbs) = evidence.kept.split_at(objects);
        let mut roots = Vec::new();
        for noun in nouns {
            for verb in verbs {
                let from_caption = caption_roots.contains(&(noun.concept, verb.concept));
                let count = self.pair_count(noun.concept, verb.concept);
                let ruling = self.ruling(Fact::Root(noun.concept, verb.concept));
                let is_wanted = from_caption || ruling == Some(Ruling::Pinned);
                if count > 0.0 || is_wanted || self.settings.growth == Growth::Best {
                    let alone = self.alone(noun, count.max(UNSEEN));
                    roots.push(Root { verb: Some(verb.concept), from_caption, ruling, ..alone });
                }
            }
            let verbless = self.graph.concept_node(noun.concept).usage.verbless;
            if verbless > 0 && self.settings.growth == Growth::Sampled {
                roots.push(self.alone(noun, verbless as f32));
            }
        }
        let weight = |root: &Root| root.log_weight(&evidence.lifts);
        roots.sort_by(|a, b| weight(b).total_cmp(&weight(a)));

        let labels = Vec::from_iter(evidence.kept.iter().filter(|kept| self.is_given(kept)));
        let (mut rank, mut with_label) = (0, 0);
        roots.retain(|root| {
            let has_label = labels.iter().any(|label| root.has(label.concept));
            (rank, with_label) = (rank + 1, with_label + usize::from(has_label));
            rank <= MAX_ROOTS
                || root.from_caption
                || root.ruling == Some(Ruling::Pinned)
                || (has_label && with_label <= ROOTS_OF_A_LABEL)
        });
        roots
    }

    fn ruling(&self, root: Fact) -> Option<Ruling> {
        let banned = self.rules.bans(root).then_some(Ruling::Banned);
        banned.or(self.rules.pins(root).then_some(Ruling::Pinned))
    }

    /// A verb that the corpus lacks takes any noun, as often as that noun is a subject.
    fn pair_count(&self, noun: u32, verb: u32) -> f32 {
        if self.graph.concept_node(verb).usage.count == 0 {
            let subject = self.graph.concept_node(noun).subject.as_ref();
            return subject.map_or(0.0, |subject| UNSEEN * subject.count as f32);
        }
        self.graph.node(Head::Pair(noun, verb)).map_or(0.0, |pair| pair.usage.count as f32)
    }

    fn alone(&self, kept: &Kept, count: f32) -> Root {
        let is_noun = self.graph.is_object(kept.concept);
        let (noun, verb) = (is_noun.then_some(kept.concept), (!is_noun).then_some(kept.concept));
        Root {
            noun,
            verb,
            distance: None,
            accepted: true,
            from_caption: false,
            ruling: None,
            count,
            consistency: 1.0,
        }
    }
}

/// The Jensen–Shannon divergence in bits: 0 for equal maps, 1 for maps that do not overlap.
pub(super) fn jensen_shannon(first: &[f32], second: &[f32]) -> f32 {
    let term = |p: f32, mean: f32| if p > 0.0 { p * (p / mean).log2() } else { 0.0 };
    let terms = |(&p, &q): (&f32, &f32)| term(p, (p + q) / 2.0) + term(q, (p + q) / 2.0);
    let total: f32 = first.iter().zip(second).map(terms).sum();
    (total / 2.0).clamp(0.0, 1.0)
}
