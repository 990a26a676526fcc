//! The first iteration: the concept models learn from labels and captions.

use rand::seq::SliceRandom;

use super::{ConceptModel, Targets};
use crate::events::Events;
use crate::features::ClipSource;
use crate::nn::{Optimiser, OptimiserSettings, cosine_decay, even_batches};
use crate::{Result, random};

/// A clip's row in the store, and its concepts.
pub(crate) type Example<'a> = (usize, &'a Targets);

impl ConceptModel {
    /// Returns the mean loss of the last epoch.
    pub(crate) fn fit(
        &self,
        source: ClipSource,
        examples: &[Example],
        seed: u64,
        stage: &str,
        events: &mut Events,
    ) -> Result<f32> {
        let settings = &self.settings;
        let mut examples: Vec<Example> =
            examples.iter().copied().filter(|example| !example.1.is_empty()).collect();
        let labels: f32 =
            examples.iter().flat_map(|example| example.1).map(|target| target.1).sum();
        // The more labels there are, the less the prior on the weights counts.
        let l2 = settings.l2 / labels.max(1.0);
        let mut optimiser = Optimiser::new(
            &[&self.parameters],
            OptimiserSettings { algorithm: settings.optimiser, l2, clip: 0.0 },
        )?;
        let batches = examples.len().div_ceil(settings.batch);
        let epochs = settings.epochs.max(settings.min_steps.div_ceil(batches.max(1)));
        let steps = epochs * batches;
        events.stage(stage, steps);

        let mut mean_loss = 0.0;
        for epoch in 0..epochs {
            examples.shuffle(&mut random::stream(seed, "concept batches", epoch));
            mean_loss = 0.0;
            for (batch, step) in even_batches(&examples, settings.batch).zip(epoch * batches..) {
                let (rows, targets): (Vec<usize>, Vec<&Targets>) = batch.iter().copied().unzip();
                let loss = self.loss(&source.batch(&rows)?, &targets)?;
                let loss =
                    optimiser.step(&loss, cosine_decay(settings.learning_rate, step, steps))?;
                mean_loss += loss / batches as f32;
                events.progress(step + 1, Some(loss));
            }
        }
        Ok(mean_loss)
    }
}
