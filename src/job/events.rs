//! What long jobs report as they go. The library never prints.

use serde::{Deserialize, Serialize};

/// Something that happened during a job.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// A stage began, which ends the one before.
    #[non_exhaustive]
    Stage {
        /// What it does, for people to read.
        name: String,
        /// How many steps it will take; 0 if that is not known.
        steps: usize,
    },
    /// The current stage moved on.
    #[non_exhaustive]
    Progress {
        /// Steps done so far.
        done: usize,
        /// The latest loss, if the stage trains a model.
        loss: Option<f32>,
    },
    /// A fact worth showing.
    #[non_exhaustive]
    Note {
        /// The fact.
        text: String,
    },
    /// Something was skipped, added or left out.
    #[non_exhaustive]
    Warning {
        /// What, and why.
        text: String,
    },
    /// An iteration of refinement ended.
    Iteration(IterationSummary),
}

/// The figures of one iteration of refinement.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct IterationSummary {
    /// Counted from 1. The first trains only the concept models.
    pub iteration: usize,
    /// The mean training loss of the last epoch.
    pub loss: f32,
    /// How many sentences the captioner trained on.
    pub sentences: usize,
    /// How many of those sentences were new to their clip.
    pub new_sentences: usize,
    /// CIDEr on the validation references, scaled by 100.
    pub validation_cider: Option<f64>,
    /// CIDEr of the sentence of each validation clip's best tree, without the captioner.
    pub tree_cider: Option<f64>,
    /// The captions' MBR utility against their clips' retrieved sentences (or against a
    /// clip's own training captions), on CIDEr's scale. It needs no references.
    pub agreement: Option<f64>,
    /// The percentage of held-out clips whose caption names their class, if the labels are classes.
    #[serde(default)]
    pub named: Option<f64>,
    /// Which set of [steering](crate::Inputs::steering) rules it obeyed, counted from 1; 0 for none.
    #[serde(default)]
    pub round: usize,
}

/// The sending end of a job's events.
pub(crate) struct Events<'a>(pub(crate) &'a mut dyn FnMut(&Event));

impl Events<'_> {
    pub(crate) fn stage(&mut self, name: impl Into<String>, steps: usize) {
        self.0(&Event::Stage { name: name.into(), steps });
    }

    pub(crate) fn progress(&mut self, done: usize, loss: Option<f32>) {
        self.0(&Event::Progress { done, loss });
    }

    pub(crate) fn note(&mut self, text: impl Into<String>) {
        self.0(&Event::Note { text: text.into() });
    }

    pub(crate) fn warn(&mut self, text: impl Into<String>) {
        self.0(&Event::Warning { text: text.into() });
    }
}
