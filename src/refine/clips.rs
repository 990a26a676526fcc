//! The training clips, and the sentences and captions that each has so far.

use std::path::PathBuf;

use rayon::prelude::*;

use super::{Origin, PseudoSentence};
use crate::concepts::Targets;
use crate::concepts::classes::Topic;
use crate::encoders::features::FeatureStore;
use crate::inputs::Label;
use crate::model::CaptionModel;

pub(crate) struct TrainingData {
    pub(crate) store: FeatureStore,
    /// The name and the path of each store that `store` joins.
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
    /// As the user gave them.
    pub(crate) given_labels: Vec<Label>,
    pub(crate) supervision: Supervision,
}

pub(crate) enum Supervision {
    /// Labels alone.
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
    pub(crate) fn written_labels(&self) -> impl Iterator<Item = &str> {
        self.given_labels.iter().map(|label| label.text.as_str())
    }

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
    /// The concepts that it is known to show. A caption's concepts share the weight of one label.
    pub(super) targets: Targets,
    /// Its captions or pseudo sentences so far, with the weights by which they are drawn.
    pub(super) sentences: Vec<(String, f32)>,
    /// Those `sentences` that the steering rules allow, or else the user's corrections. `None` if
    /// the rules leave them as they are.
    pub(super) steered: Option<Vec<(String, f32)>>,
    /// Index into the model's steering rules.
    pub(super) rule_set: usize,
    /// The model's latest captions, the best first.
    pub(super) captions: Vec<String>,
}

impl<'a> ClipState<'a> {
    pub(super) fn of_all(
        clips: &'a [TrainingClip],
        model: &CaptionModel,
        consensus: f32,
        rule_sets: &[usize],
    ) -> Vec<Self> {
        let (lexicon, corpus) = (&model.lexicon, &model.corpus);
        let state = |(index, given): (usize, &'a TrainingClip)| {
            let mut targets: Targets = given.labels.iter().map(|&label| (label, 1.0)).collect();
            for caption in given.captions() {
                let concepts = lexicon.concepts(&caption.split(' ').collect::<Vec<_>>());
                let share = (concepts.len() as f32).recip();
                targets.extend(concepts.iter().map(|&concept| (concept, share)));
            }
            let utilities = corpus.consensus(given.captions()).into_iter();
            let weights = utilities.map(|utility| weight(utility, consensus));
            let sentences: Vec<_> = given.captions().iter().cloned().zip(weights).collect();
            let labels = given.written_labels();
            Self {
                given,
                classes: model.classes.as_ref().map_or(vec![], |all| all.of_labels(labels)),
                targets,
                steered: None,
                sentences,
                rule_set: rule_sets.get(index).copied().unwrap_or(0),
                captions: vec![],
            }
        };
        clips.par_iter().enumerate().map(state).collect()
    }

    pub(super) fn training_sentences(&self) -> &[(String, f32)] {
        self.steered.as_ref().unwrap_or(&self.sentences)
    }

    /// A clip that has no class is written about freely.
    pub(super) fn topic(&self) -> Topic {
        if self.classes.is_empty() { Topic::Open } else { Topic::Classes(self.classes.clone()) }
    }

    /// Adds the pseudo sentences that are new to the clip, and returns how many there were.
    pub(super) fn add(&mut self, sentences: &[PseudoSentence], preference: f32) -> usize {
        let before = self.sentences.len();
        for PseudoSentence { sentence, utility, source } in sentences {
            let is_new = self.sentences.iter().all(|known| known.0 != *sentence);
            if is_new && *source != Origin::Correction {
                self.sentences.push((sentence.clone(), weight(*utility, preference)));
            }
        }
        self.sentences.len() - before
    }
}

/// How often a sentence is drawn. The floor leaves every one a chance.
pub(crate) fn weight(utility: f32, power: f32) -> f32 {
    (utility + 0.02).powf(power)
}
