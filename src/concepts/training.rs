//! The first iteration: the concept models learn from labels and captions.

use super::{ConceptModel, Targets};
use crate::events::Events;
use crate::features::ClipSource;
use crate::nn::{Optimiser, OptimiserSettings, cosine_decay};
use crate::stages::{Checkpoints, Stage, enough};
use crate::{Result, random};

/// Clips that one thread takes of a step.
const SHARD: usize = 64;

/// A clip's row in the store, and its concepts.
pub(crate) type Example<'a> = (usize, &'a Targets);

impl ConceptModel {
    /// Returns the mean loss of the last epoch.
    pub(crate) fn fit(
        &self,
        source: ClipSource,
        examples: &[Example],
        seed: u64,
        (name, checkpoints): (&str, &Checkpoints),
        events: &mut Events,
    ) -> Result<f32> {
        let settings = &self.settings;
        let examples: Vec<Example> =
            examples.iter().copied().filter(|example| !example.1.is_empty()).collect();
        let labels = |examples: &[Example]| -> f32 {
            examples.iter().flat_map(|example| example.1).map(|target| target.1).sum()
        };
        // The more labels there are, the less the prior on the weights counts.
        let l2 = settings.l2 / labels(&examples).max(1.0);
        let optimiser = &mut Optimiser::new(
            &[&self.parameters],
            OptimiserSettings { algorithm: settings.optimiser, l2, clip: 0.0 },
        )?;
        let steps_of_epoch = examples.len().div_ceil(settings.batch);
        let steps = enough(settings.epochs, steps_of_epoch, settings.min_steps);
        let stage = Stage {
            name,
            seed,
            steps,
            steps_of_epoch,
            models: &[&self.parameters],
            judge: None,
            batch_setting: "concepts.batch",
            rate_setting: "concepts.learning_rate",
            checkpoints,
        };
        let plan = |generator: &mut _| random::shuffled(examples.iter().copied(), generator);
        let ended = stage.run([optimiser], events, plan, |batch, step, [optimiser]| {
            let shards = step.shards(batch, SHARD);
            let weights = Vec::from_iter(shards.iter().copied().map(labels));
            let rate = cosine_decay(settings.learning_rate, step.number, steps);
            optimiser.step_over(&weights, rate, |shard| {
                let (rows, targets): (Vec<usize>, Vec<&Targets>) =
                    shards[shard].iter().copied().unzip();
                self.loss(&source.batch(&rows)?, &targets)
            })
        });
        Ok(ended?.loss)
    }
}
