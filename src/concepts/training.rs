//! The first iteration: the concept models learn from labels and captions.

use base::{Result, random};
use nn::{Optimiser, OptimiserSettings, cosine_decay};

use super::{ConceptModel, Targets};
use crate::encoders::features::ClipSource;
use crate::job::{Checkpoints, Events, Stage, StageId, enough};

/// Clips that one thread takes of a step.
const SHARD: usize = 16;
/// With few clips, epochs are added to reach this many steps.
pub(crate) const MIN_STEPS: usize = 130;

/// A clip's row in the store, and its concepts.
pub(crate) type Example<'a> = (usize, &'a Targets);

impl ConceptModel {
    /// Returns the mean loss of the last epoch.
    pub(crate) fn fit(
        &self,
        source: ClipSource,
        examples: &[Example],
        seed: u64,
        id: StageId,
        checkpoints: &Checkpoints,
        events: &mut Events,
    ) -> Result<f32> {
        let (settings, (optimiser, first_rate)) = (&self.settings, self.settings.optimiser());
        let examples: Vec<Example> =
            examples.iter().copied().filter(|example| !example.1.is_empty()).collect();
        let labels = |examples: &[Example]| -> f32 {
            examples.iter().flat_map(|example| example.1).map(|target| target.1).sum()
        };
        // The more labels there are, the less the prior on the weights counts.
        let l2 = optimiser.l2 / labels(&examples).max(1.0);
        let optimiser =
            &mut Optimiser::new(&[&self.parameters], OptimiserSettings { l2, ..optimiser })?;
        let steps_of_epoch = examples.len().div_ceil(settings.batch);
        let steps = enough(settings.epochs, steps_of_epoch, MIN_STEPS);
        let stage = Stage {
            id,
            seed,
            steps,
            steps_of_epoch,
            models: &[&self.parameters],
            judge: None,
            batch_setting: "concepts.batch",
            rate_setting: None,
            checkpoints,
        };
        let plan = |generator: &mut _| random::shuffled(examples.iter().copied(), generator);
        let ended = stage.run([optimiser], events, plan, |batch, step, [optimiser]| {
            let rate = cosine_decay(first_rate, step.number, steps);
            step.descend(optimiser, rate, batch, SHARD, labels, |shard, _| {
                let (rows, targets): (Vec<usize>, Vec<&Targets>) = shard.iter().copied().unzip();
                self.loss(&source.batch(&rows)?, &targets)
            })
        });
        Ok(ended?.loss)
    }
}
