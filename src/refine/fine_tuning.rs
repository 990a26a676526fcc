//! Minimises caption loss + λ·concept loss + L2.

use rand::seq::SliceRandom;

use super::{ClipState, Refinement};
use crate::Result;
use crate::captioner::Inputs;
use crate::concepts::{Readout, Source, Targets};
use crate::events::Events;
use crate::model::Reading;
use crate::nn::even_batches;
use crate::random::{self, draw};

impl Refinement<'_> {
    /// The captioner reads `inputs`; the concept models may learn what `readings` kept.
    /// Returns the mean loss of the last epoch.
    pub(super) fn fine_tune(
        &mut self,
        iteration: usize,
        inputs: &[Reading],
        readings: &[Reading],
        events: &mut Events,
    ) -> Result<f32> {
        let (model, settings) = (self.model, self.settings);
        let mut generator = random::stream(model.settings.seed, "fine-tuning", iteration);
        let mut order = self.clips_of_a_pass();
        let batches = order.len().div_ceil(settings.batch);
        let epochs = settings.epochs.max(settings.min_steps.div_ceil(batches));
        events.stage(format!("iteration {iteration}: training the captioner"), epochs * batches);

        let mut mean_loss = 0.0;
        for epoch in 0..epochs {
            order.shuffle(&mut generator);
            mean_loss = 0.0;
            for (batch, step) in even_batches(&order, settings.batch).zip(epoch * batches + 1..) {
                let rows = self.rows(batch);
                let features = self.source.batch(&rows)?;
                let mut read = model.inputs(
                    (self.source, &rows),
                    &features,
                    batch.iter().map(|&index| &inputs[index]),
                )?;
                if let Inputs::Scenes { nodes, .. } = &mut read
                    && settings.concept_weight == 0.0
                {
                    *nodes = nodes.detach();
                }
                let mut sentences = Vec::new();
                for (&index, place) in batch.iter().zip(0..) {
                    sentences.extend(
                        draw(&self.clips[index].taught, settings.sentences, &mut generator)
                            .map(|sentence| (place, sentence.as_str())),
                    );
                }
                let mut loss = model.captioner.loss(&read, &sentences, &mut generator)?;
                if settings.concept_weight > 0.0 {
                    let targets: Vec<Targets> = batch
                        .iter()
                        .map(|&index| self.targets(&self.clips[index], &readings[index]))
                        .collect();
                    let concept_loss =
                        model.concepts.loss(&features, &targets.iter().collect::<Vec<_>>())?;
                    loss = (loss + (concept_loss * f64::from(settings.concept_weight))?)?;
                }
                let loss =
                    self.optimiser.step(&loss, self.rate(iteration, step, epochs * batches))?;
                mean_loss += loss / batches as f32;
                events.progress(step, Some(loss));
            }
        }
        Ok(mean_loss)
    }

    /// The first steps move every weight the same way at once. At the full rate they saturate the
    /// LSTMs' gates, which never recover. New rules need a high rate again, for a while.
    fn rate(&self, iteration: usize, step: usize, steps: usize) -> f32 {
        const WARM_UP_STEPS: f32 = 50.0;
        let (first, warmth) = (self.settings.learning_rate, (step as f32 / WARM_UP_STEPS).min(1.0));
        let usual = first * self.settings.decay.powi(iteration as i32 - 2);
        match iteration {
            2 => usual * warmth,
            _ if iteration == self.course.first_iteration => {
                (first + (usual - first) * step as f32 / steps as f32) * warmth
            }
            _ => usual,
        }
    }

    /// The paper's models also learn the concepts that they, or the last caption, put forward. A
    /// ranked read-out keeps many unlikely ones, and learning those would only make it drift.
    fn targets(&self, clip: &ClipState, reading: &Reading) -> Targets {
        let learns_own =
            self.model.settings.concepts.readout == Readout::Threshold && clip.given.is_weak();
        let own = reading.kept.iter().filter(|kept| learns_own && kept.source != Source::Label);
        clip.truths.iter().copied().chain(own.map(|kept| (kept.concept, 1.0))).collect()
    }
}
