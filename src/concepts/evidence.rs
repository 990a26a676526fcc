//! The concept models' outputs for a clip: scores, kept concepts and their attention maps.

use base::Result;
use candle_core::Tensor;
use nn::kernels::softmax;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{ConceptModel, Readout, TextModel};
use crate::encoders::features::ClipBatch;
use crate::retrieval::Nearest;

/// Low enough that no sentence that names the concept is retrieved.
const BANNED_LIFT: f32 = -20.0;

/// Concepts that are kept, or left out, whatever the models say.
#[derive(Clone, Default)]
pub(crate) struct Hints {
    pub(crate) labels: Vec<u32>,
    pub(crate) last_caption: Vec<u32>,
    /// Pinned by the user. They get the bonus of a class's concepts.
    pub(crate) pinned: Vec<u32>,
    /// The tails of pinned links, which any tree may need.
    pub(crate) tails: Vec<u32>,
    pub(crate) banned: Vec<u32>,
}

/// A clip's concept scores, and the sentences that the text tower retrieves for it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Assessment {
    /// The log-probability of every concept.
    pub(crate) scores: Vec<f32>,
    pub(crate) nearest: Nearest,
}

pub(crate) struct Evidence {
    /// Each concept's *lift*: the log-likelihood ratio log p(concept | clip) − log p(concept).
    pub(crate) lifts: Vec<f32>,
    pub(crate) nearest: Nearest,
    /// Objects, then actions; the likeliest first.
    pub(crate) kept: Vec<Kept>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Kept {
    pub(crate) concept: u32,
    pub(crate) source: Source,
    pub(crate) probability: f32,
    pub(crate) lift: f32,
    /// Its weight on each region.
    pub(crate) attention: Vec<f32>,
}

/// Why a concept was kept.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Source {
    Label,
    Pin,
    Caption,
    Model,
}

impl ConceptModel {
    /// For each clip, the log-probability of every concept.
    pub(crate) fn log_probabilities(&self, batch: &ClipBatch) -> Result<Vec<Vec<f32>>> {
        let [objects, actions] = self.kinds.each_ref().map(|kind| match self.settings.readout {
            Readout::Ranked => Ok(self.ranked(kind, batch)?.to_vec2()?),
            Readout::Threshold => kind.self_recognition(batch),
        });
        let clips = objects?.into_iter().zip(actions?);
        Ok(clips.map(|(objects, actions)| [objects, actions].concat()).collect())
    }

    /// Mixes the text tower's scores, if there is one, into the concept models' `scores`.
    pub(crate) fn assess(
        &self,
        frames: &Tensor,
        scores: Vec<Vec<f32>>,
        text: Option<&TextModel>,
    ) -> Result<Vec<Assessment>> {
        let (scores, nearest) = match text {
            Some(text) => {
                let (features, nearest): (Vec<_>, _) =
                    text.features(self, frames, &scores)?.into_iter().unzip();
                (text.mixed(self, &features)?, nearest)
            }
            None => (scores, vec![vec![]; frames.dim(0)?]),
        };
        let assessment =
            |(scores, nearest)| Assessment { scores: self.beside_classes(scores), nearest };
        Ok(scores.into_iter().zip(nearest).map(assessment).collect())
    }

    /// A class's name leaves out who acts and where, so models trained on classes learn that no
    /// other object is ever there. The other objects are therefore rescaled to their prior total.
    fn beside_classes(&self, mut scores: Vec<f32>) -> Vec<f32> {
        if !self.classes.is_empty() {
            let is_other =
                |concept: &usize| self.classes.binary_search(&(*concept as u32)).is_err();
            let others: Vec<usize> = self.kinds[0].concepts.clone().filter(is_other).collect();
            let log_total = |logs: &[f32]| {
                softmax(&mut others.iter().map(|&concept| logs[concept]).collect::<Vec<_>>())
            };
            let shift = log_total(&self.log_priors) - log_total(&scores);
            others.iter().for_each(|&concept| scores[concept] += shift);
        }
        scores
    }

    /// Keeps each clip's concepts, and finds where they are.
    pub(crate) fn evidence(
        &self,
        batch: &ClipBatch,
        assessments: Vec<Assessment>,
        hints: &[Hints],
    ) -> Result<Vec<Evidence>> {
        let clips = assessments.into_par_iter().zip(hints);
        let mut clips: Vec<_> = clips.map(|(clip, hints)| self.keep(clip, hints)).collect();
        let mut kept: Vec<(u32, &mut Kept)> = Vec::new();
        for (evidence, clip) in clips.iter_mut().zip(0..) {
            kept.extend(evidence.kept.iter_mut().map(|kept| (clip, kept)));
        }
        kept.sort_by_key(|(_, kept)| kept.concept);
        let pairs = Vec::from_iter(kept.iter().map(|(clip, kept)| (*clip, kept.concept)));
        let mut maps = Vec::with_capacity(pairs.len());
        for (kind, pairs) in self.by_kind(&pairs) {
            maps.extend(kind.attend(batch, pairs)?.0.to_vec2()?);
        }
        kept.into_iter().zip(maps).for_each(|((_, kept), map)| kept.attention = map);
        Ok(clips)
    }

    /// log p(concept | clip) − log p(concept), with a bonus for each label.
    pub(crate) fn lifts(&self, scores: &[f32], labels: &[u32]) -> Vec<f32> {
        let mut lifts: Vec<f32> =
            scores.iter().zip(&self.log_priors).map(|(score, prior)| score - prior).collect();
        for &label in labels {
            lifts[label as usize] += self.settings.bonus(label, &self.classes);
        }
        lifts
    }

    /// Chooses a clip's concepts, and leaves their attention maps empty.
    pub(crate) fn keep(&self, assessment: Assessment, hints: &Hints) -> Evidence {
        let (Assessment { scores, nearest }, settings) = (assessment, &self.settings);
        let mut lifts = self.lifts(&scores, &hints.labels);
        hints.pinned.iter().for_each(|&concept| lifts[concept as usize] += settings.class_bonus);
        hints.banned.iter().for_each(|&concept| lifts[concept as usize] = BANNED_LIFT);
        let kept_from = |concept: usize, source| Kept {
            concept: concept as u32,
            source,
            probability: scores[concept].exp(),
            lift: lifts[concept],
            attention: vec![],
        };
        let is_allowed = |concept: &usize| !hints.banned.contains(&(*concept as u32));
        let mut kept = Vec::new();
        for (kind, most) in self.kinds.iter().zip([settings.objects, settings.actions()]) {
            let mut order: Vec<usize> = kind.concepts.clone().filter(is_allowed).collect();
            order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
            kept.extend(order.into_iter().enumerate().filter_map(|(rank, concept)| {
                let source = if hints.labels.contains(&(concept as u32)) {
                    Source::Label
                } else if hints.pinned.contains(&(concept as u32)) {
                    Source::Pin
                } else if rank < most && scores[concept].exp() >= settings.threshold {
                    Source::Model
                } else if hints.tails.contains(&(concept as u32)) {
                    Source::Pin
                } else {
                    hints.last_caption.contains(&(concept as u32)).then_some(Source::Caption)?
                };
                Some(kept_from(concept, source))
            }));
        }
        if kept.is_empty() {
            let likeliest = (0..scores.len()).max_by(|a, b| {
                is_allowed(a).cmp(&is_allowed(b)).then(scores[*a].total_cmp(&scores[*b]))
            });
            kept.extend(likeliest.map(|concept| kept_from(concept, Source::Model)));
        }
        Evidence { lifts, nearest, kept }
    }
}
