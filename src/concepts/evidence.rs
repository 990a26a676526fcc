//! What the models say of a clip, in plain numbers.

use base::Result;
use nn::kernels::softmax;
use serde::{Deserialize, Serialize};

use super::{ConceptModel, Readout, TextModel};
use crate::encoders::features::ClipBatch;
use crate::retrieval::Nearest;

/// Low enough to keep the sentences that name a concept out of the pool.
const BANNED_LIFT: f32 = -20.0;

/// Concepts that are kept, or left out, whatever the models say.
#[derive(Clone, Default)]
pub(crate) struct Hints {
    pub(crate) labels: Vec<u32>,
    pub(crate) last_caption: Vec<u32>,
    /// Known to be in the clip, as surely as its class.
    pub(crate) pinned: Vec<u32>,
    /// The tails of pinned links, which any tree may need.
    pub(crate) tails: Vec<u32>,
    pub(crate) banned: Vec<u32>,
}

/// What the concept models and the text tower make of a clip together.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Assessment {
    /// The log-probability of every concept.
    pub(crate) scores: Vec<f32>,
    pub(crate) nearest: Nearest,
}

pub(crate) struct Evidence {
    /// For every concept, log p(concept | clip) − log p(concept).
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
        Ok(objects?
            .into_iter()
            .zip(actions?)
            .map(|(objects, actions)| [objects, actions].concat())
            .collect())
    }

    /// Adds the text tower's word, if there is one, to these models' `scores`.
    pub(crate) fn assess(
        &self,
        batch: &ClipBatch,
        scores: Vec<Vec<f32>>,
        text: Option<&TextModel>,
    ) -> Result<Vec<Assessment>> {
        let (scores, nearest) = match text {
            Some(text) => {
                let (votes, nearest): (Vec<_>, _) =
                    text.votes(self, &batch.frames, &scores)?.into_iter().unzip();
                (text.mixed(self, &votes)?, nearest)
            }
            None => (scores, vec![vec![]; batch.frames.dim(0)?]),
        };
        let clips = scores.into_iter().zip(nearest);
        Ok(clips
            .map(|(scores, nearest)| Assessment { scores: self.beside_classes(scores), nearest })
            .collect())
    }

    /// A class's name leaves out who acts and where, so labels that are classes teach that nothing
    /// else is ever there. The other objects are therefore scored among themselves.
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
        let mut clips: Vec<Evidence> = assessments
            .into_iter()
            .zip(hints)
            .map(|(clip, hints)| self.keep(clip, hints))
            .collect();
        let mut kept: Vec<(u32, &mut Kept)> = clips
            .iter_mut()
            .zip(0..)
            .flat_map(|(evidence, clip)| evidence.kept.iter_mut().map(move |kept| (clip, kept)))
            .collect();
        kept.sort_by_key(|(_, kept)| kept.concept);
        let pairs: Vec<(u32, u32)> =
            kept.iter().map(|(clip, kept)| (*clip, kept.concept)).collect();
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

    /// Without their attention.
    pub(crate) fn keep(
        &self,
        Assessment { scores, nearest }: Assessment,
        hints: &Hints,
    ) -> Evidence {
        let mut lifts = self.lifts(&scores, &hints.labels);
        hints
            .pinned
            .iter()
            .for_each(|&concept| lifts[concept as usize] += self.settings.class_bonus);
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
        for (kind, most) in self.kinds.iter().zip([self.settings.objects, self.settings.actions()])
        {
            let mut order: Vec<usize> = kind.concepts.clone().filter(is_allowed).collect();
            order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
            kept.extend(order.into_iter().enumerate().filter_map(|(rank, concept)| {
                let source = if hints.labels.contains(&(concept as u32)) {
                    Source::Label
                } else if hints.pinned.contains(&(concept as u32)) {
                    Source::Pin
                } else if rank < most && scores[concept].exp() >= self.settings.threshold {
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
