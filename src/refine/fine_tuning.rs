//! Minimises caption loss + λ·concept loss + L2.

use candle_core::Tensor;

use super::{ClipState, RefineSettings, Refinement};
use crate::Result;
use crate::captioner::{Inputs, SENTENCES_A_SHARD};
use crate::concepts::{Readout, Source, Targets};
use crate::events::Events;
use crate::model::{Model, Reading};
use crate::nn::{Optimiser, OptimiserSettings, Parameters};
use crate::random::{self, Generator, draw};
use crate::stages::{Stage, Step, enough};

/// What a step teaches of one clip.
struct Exercise<'a> {
    row: usize,
    input: &'a Reading,
    sentences: Vec<&'a str>,
    /// How many words the loss covers, the sentences' ends among them.
    words: usize,
    targets: Targets,
}

/// The models that refinement changes.
fn trained(model: &Model) -> Vec<&Parameters> {
    let concepts =
        (model.settings.refine.concept_weight > 0.0).then_some(&model.concepts.parameters);
    [&model.captioner.parameters].into_iter().chain(concepts).collect()
}

pub(crate) fn optimiser_for(model: &Model) -> Result<Optimiser> {
    let &RefineSettings { optimiser: algorithm, l2, clip, .. } = &model.settings.refine;
    Optimiser::new(&trained(model), OptimiserSettings { algorithm, l2, clip })
}

impl Refinement<'_> {
    /// The captioner reads `inputs`; the concept models may learn what `readings` kept.
    /// Returns the mean loss of the last epoch.
    pub(super) fn fine_tune(
        &self,
        iteration: usize,
        optimiser: &mut Optimiser,
        [inputs, readings]: [&[Reading]; 2],
        events: &mut Events,
    ) -> Result<f32> {
        let (model, settings, clips) = (self.model, self.settings, self.clips_of_a_pass());
        let steps_of_epoch = clips.len().div_ceil(settings.batch);
        let steps = enough(settings.epochs, steps_of_epoch, settings.min_steps);
        let stage = Stage {
            name: &format!("iteration {iteration}: training the captioner"),
            seed: model.settings.seed,
            steps,
            steps_of_epoch,
            models: &trained(model),
            judge: None,
            batch_setting: "refine.batch",
            rate_setting: "refine.learning_rate",
            checkpoints: &self.checkpoints,
        };
        let plan = |generator: &mut _| random::shuffled(clips.iter().copied(), generator);
        let ended = stage.run([optimiser], events, plan, |batch, step, [optimiser]| {
            let generator = &mut step.generator();
            let exercise = |&index: &usize| {
                self.exercise(&self.clips[index], [&inputs[index], &readings[index]], generator)
            };
            let exercises = Vec::from_iter(batch.iter().map(exercise));
            self.step(&exercises, step, optimiser, self.rate(iteration, step.number + 1, steps))
        });
        Ok(ended?.loss)
    }

    fn exercise<'a>(
        &self,
        clip: &'a ClipState,
        [input, reading]: [&'a Reading; 2],
        generator: &mut Generator,
    ) -> Exercise<'a> {
        let sentences = Vec::from_iter(
            draw(&clip.taught, self.settings.sentences, generator).map(String::as_str),
        );
        let most = self.model.settings.captioner.max_words;
        let words =
            sentences.iter().map(|sentence| sentence.split(' ').take(most).count() + 1).sum();
        let targets =
            if self.settings.concept_weight > 0.0 { self.targets(clip, reading) } else { vec![] };
        Exercise { row: clip.given.row, input, sentences, words, targets }
    }

    fn step(
        &self,
        batch: &[Exercise],
        step: &Step,
        optimiser: &mut Optimiser,
        rate: f32,
    ) -> Result<f32> {
        let words = |clips: &[Exercise]| clips.iter().map(|clip| clip.words as f32).sum::<f32>();
        let targets = |clips: &[Exercise]| {
            clips.iter().flat_map(|clip| &clip.targets).map(|target| target.1).sum::<f32>()
        };
        let shards = step.shards(batch, SENTENCES_A_SHARD.div_ceil(self.settings.sentences));
        let weights = Vec::from_iter(shards.iter().copied().map(words));
        optimiser.step_over(&weights, rate, |number| {
            // A shard counts by its words, and its concept loss must count by its targets.
            let shard = shards[number];
            let share = targets(shard) / targets(batch).max(1e-9) * words(batch) / words(shard);
            self.loss(shard, self.settings.concept_weight * share, &mut step.generator_of(number))
        })
    }

    fn loss(
        &self,
        clips: &[Exercise],
        concept_weight: f32,
        generator: &mut Generator,
    ) -> Result<Tensor> {
        let (model, rows) = (self.model, Vec::from_iter(clips.iter().map(|clip| clip.row)));
        let features = self.source.batch(&rows)?;
        let mut read =
            model.inputs((self.source, &rows), &features, clips.iter().map(|clip| clip.input))?;
        if let Inputs::Scenes { nodes, .. } = &mut read
            && self.settings.concept_weight == 0.0
        {
            *nodes = nodes.detach();
        }
        let sentences = (clips.iter().zip(0..)).flat_map(|(clip, place)| {
            clip.sentences.iter().map(move |&sentence| (place, sentence))
        });
        let loss = model.captioner.loss(&read, &Vec::from_iter(sentences), generator)?;
        if concept_weight == 0.0 {
            return Ok(loss);
        }
        let targets = Vec::from_iter(clips.iter().map(|clip| &clip.targets));
        Ok((loss + (model.concepts.loss(&features, &targets)? * f64::from(concept_weight))?)?)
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
