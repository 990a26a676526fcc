//! The clips that a run learns from, and what each has gathered.

use std::path::PathBuf;

use rayon::prelude::*;

use super::{Origin, PseudoSentence};
use crate::concepts::Targets;
use crate::concepts::classes::Topic;
use crate::encoders::features::FeatureStore;
use crate::model::CaptionModel;

pub(crate) struct TrainingData {
    pub(crate) store: FeatureStore,
    /// The name and the path of each of its parts.
    pub(crate) stores: Vec<(String, PathBuf)>,
    /// In the order of their sets' ids.
    pub(crate) clips: Vec<TrainingClip>,
    pub(crate) validation: Option<Validation>,
}

pub(crate) struct TrainingClip {
    pub(crate) id: String,
    /// In the feature store.
    pub(crate) row: usize,
    pub(crate) labels: Vec<u32>,
    pub(crate) written_labels: Vec<String>,
    pub(crate) supervision: Supervision,
}

pub(crate) enum Supervision {
    /// Labels alone. There is no place here for a caption.
    Weak,
    /// Lower-case words with spaces between.
    Captions(Vec<String>),
}

/// References that choose when to stop and which iteration to keep, and nothing else.
pub(crate) struct Validation {
    pub(crate) rows: Vec<usize>,
    pub(crate) references: Vec<Vec<String>>,
}

impl TrainingClip {
    pub(crate) fn is_weak(&self) -> bool {
        matches!(self.supervision, Supervision::Weak)
    }

    pub(crate) fn captions(&self) -> &[String] {
        match &self.supervision {
            Supervision::Weak => &[],
            Supervision::Captions(captions) => captions,
        }
    }
}

pub(super) struct ClipState<'a> {
    pub(super) given: &'a TrainingClip,
    /// By number. Empty unless its labels are classes.
    pub(super) classes: Vec<u32>,
    /// The concepts that it is known to show. A caption counts as one label, shared among its own.
    pub(super) truths: Targets,
    /// The sentences that it has been given, with the weights by which they are drawn.
    pub(super) sentences: Vec<(String, f32)>,
    /// What the decoder learns to write for it: the same, as far as the user's rules allow.
    pub(super) taught: Vec<(String, f32)>,
    /// The place of its directions in the model's.
    pub(super) directions: usize,
    /// The model's latest captions, the best first.
    pub(super) captions: Vec<String>,
}

impl<'a> ClipState<'a> {
    pub(super) fn of_all(
        clips: &'a [TrainingClip],
        model: &CaptionModel,
        consensus: f32,
        directions: &[usize],
    ) -> Vec<Self> {
        let (lexicon, corpus) = (&model.lexicon, &model.corpus);
        let state = |(place, given): (usize, &'a TrainingClip)| {
            let mut truths: Targets = given.labels.iter().map(|&label| (label, 1.0)).collect();
            for caption in given.captions() {
                let concepts = lexicon.concepts(&caption.split(' ').collect::<Vec<_>>());
                truths.extend(
                    concepts.iter().map(|&concept| (concept, (concepts.len() as f32).recip())),
                );
            }
            let weights = corpus
                .consensus(given.captions())
                .into_iter()
                .map(|agreement| weight(agreement, consensus));
            let sentences: Vec<_> = given.captions().iter().cloned().zip(weights).collect();
            Self {
                given,
                classes: model.classes.as_ref().map_or(vec![], |classes| {
                    classes.of_labels(given.written_labels.iter().map(String::as_str))
                }),
                truths,
                taught: sentences.clone(),
                sentences,
                directions: directions.get(place).copied().unwrap_or(0),
                captions: vec![],
            }
        };
        clips.par_iter().enumerate().map(state).collect()
    }

    /// A clip that has no class is written about freely.
    pub(super) fn topic(&self) -> Topic {
        if self.classes.is_empty() { Topic::Open } else { Topic::Classes(self.classes.clone()) }
    }

    /// Returns how many of the lessons' sentences are new to it.
    pub(super) fn learn(&mut self, lessons: &[PseudoSentence], preference: f32) -> usize {
        let before = self.sentences.len();
        for PseudoSentence { sentence, agreement, source } in lessons {
            if *source != Origin::Correction
                && self.sentences.iter().all(|known| known.0 != *sentence)
            {
                self.sentences.push((sentence.clone(), weight(*agreement, preference)));
            }
        }
        self.sentences.len() - before
    }
}

/// How often a sentence is drawn. The floor leaves every one a chance.
pub(crate) fn weight(agreement: f32, power: f32) -> f32 {
    (agreement + 0.02).powf(power)
}
