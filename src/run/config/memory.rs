//! The settings that decide how much memory a stage needs. A job may change them and go on.

use super::Config;

impl Config {
    /// Takes the batch sizes and beam widths of `other`. Messages about memory or idle ranks tell
    /// the user to change these, and the shape of nothing that is saved depends on them.
    pub(crate) fn with_memory_settings_of(mut self, other: &Self) -> Self {
        let (own, other) = (&mut self.0, &other.0);
        own.backbone.batch = other.backbone.batch;
        own.links.batch = other.links.batch;
        own.concepts.batch = other.concepts.batch;
        own.refine.batch = other.refine.batch;
        own.captioner.beam = other.captioner.beam;
        own.translator.batch = other.translator.batch;
        own.injection.batch = other.injection.batch;
        own.injection.beam = other.injection.beam;
        self
    }

    /// The differences, other than in memory settings, that make `other` a different job.
    pub(crate) fn conflicts_with(&self, other: &Self) -> Vec<String> {
        self.changes_to(&other.clone().with_memory_settings_of(self))
    }
}
