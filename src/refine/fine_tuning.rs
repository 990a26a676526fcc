//! Minimises caption loss + λ·concept loss + L2.

use base::Result;
use base::random::{self, Generator, draw};
use candle_core::Tensor;
use nn::{Optimiser, Parameters};

use super::generation::Generated;
use super::{ClipState, Refinement};
use crate::captioner::{Inputs, SENTENCES_A_SHARD};
use crate::concepts::{Readout, Source, Targets};
use crate::job::{Events, Stage, StageId, Step, enough};
use crate::model::Analysis;

/// One clip of a training batch.
struct Example<'a> {
    index: usize,
    sentences: Vec<&'a str>,
    /// How many words the loss covers, the sentences' ends among them.
    words: usize,
    targets: Targets,
}

impl Refinement<'_> {
    /// The models that fine-tuning changes.
    fn trained(&self) -> Vec<&Parameters> {
        let concepts = (!self.has_fixed_concepts()).then_some(&self.model.concepts.parameters);
        [&self.model.captioner.parameters].into_iter().chain(concepts).collect()
    }

    pub(crate) fn new_optimiser(&self) -> Result<Optimiser> {
        Optimiser::new(&self.trained(), self.settings.schedule().0)
    }

    /// Returns the mean loss of the last epoch.
    pub(super) fn fine_tune(
        &self,
        iteration: usize,
        generated: &Generated,
        optimiser: &mut Optimiser,
        events: &mut Events,
    ) -> Result<f32> {
        let (model, settings, clips) = (self.model, self.settings, self.clips_of_an_epoch());
        let steps_of_epoch = clips.len().div_ceil(settings.batch);
        let steps = enough(settings.epochs, steps_of_epoch, settings.min_steps);
        let stage = Stage {
            id: StageId::Captioner(iteration),
            seed: model.settings.seed,
            steps,
            steps_of_epoch,
            models: &self.trained(),
            judge: None,
            batch_setting: "refine.batch",
            rate_setting: Some("refine.learning_rate"),
            checkpoints: &self.checkpoints,
        };
        let plan = |generator: &mut _| random::shuffled(clips.iter().copied(), generator);
        let ended = stage.run([optimiser], events, plan, |batch, step, [optimiser]| {
            let generator = &mut step.generator();
            let example = |&index: &usize| self.example(index, generated, generator);
            let examples = batch.iter().map(example).collect::<Result<Vec<_>>>()?;
            let rate = self.rate(iteration, step.number + 1, steps);
            self.step(&examples, generated, step, optimiser, rate)
        });
        Ok(ended?.loss)
    }

    fn example(
        &self,
        index: usize,
        generated: &Generated,
        generator: &mut Generator,
    ) -> Result<Example<'_>> {
        let clip = &self.clips[index];
        let drawn = draw(clip.training_sentences(), self.settings.sentences, generator);
        let sentences = Vec::from_iter(drawn.map(String::as_str));
        let most = self.model.settings.captioner.max_words;
        let words =
            sentences.iter().map(|sentence| sentence.split(' ').take(most).count() + 1).sum();
        let targets = match self.has_fixed_concepts() {
            true => vec![],
            false => self.targets(clip, &generated.aided.get(index)?.0),
        };
        Ok(Example { index, sentences, words, targets })
    }

    fn step(
        &self,
        batch: &[Example],
        generated: &Generated,
        step: &Step,
        optimiser: &mut Optimiser,
        rate: f32,
    ) -> Result<f32> {
        let words = |clips: &[Example]| clips.iter().map(|clip| clip.words as f32).sum::<f32>();
        let targets = |clips: &[Example]| {
            clips.iter().flat_map(|clip| &clip.targets).map(|target| target.1).sum::<f32>()
        };
        let per_thread = SENTENCES_A_SHARD.div_ceil(self.settings.sentences);
        step.descend(optimiser, rate, batch, per_thread, words, |shard, generator| {
            // A shard's loss is weighted by its words, so rescale the concept loss to its targets.
            let share = targets(shard) / targets(batch).max(1e-9) * words(batch) / words(shard);
            self.loss(shard, generated, self.settings.concept_weight * share, generator)
        })
    }

    fn loss(
        &self,
        clips: &[Example],
        generated: &Generated,
        concept_weight: f32,
        generator: &mut Generator,
    ) -> Result<Tensor> {
        let indices = Vec::from_iter(clips.iter().map(|clip| clip.index));
        let (model, rows) = (self.model, self.rows(&indices));
        let features = self.source.batch(&rows)?;
        let mut inputs =
            model.inputs(self.source, &rows, &features, &generated.inputs(&indices)?)?;
        if let Inputs::Scenes { nodes, .. } = &mut inputs
            && self.has_fixed_concepts()
        {
            *nodes = nodes.detach();
        }
        let mut sentences = Vec::new();
        for (clip, index) in clips.iter().zip(0..) {
            sentences.extend(clip.sentences.iter().map(|&sentence| (index, sentence)));
        }
        let loss = model.captioner.loss(&inputs, &sentences, generator)?;
        if concept_weight == 0.0 {
            return Ok(loss);
        }
        let targets = Vec::from_iter(clips.iter().map(|clip| &clip.targets));
        Ok((loss + (model.concepts.loss(&features, &targets)? * f64::from(concept_weight))?)?)
    }

    /// Without a warm-up, the first steps saturate the LSTMs' gates, which never recover. The first
    /// iteration of a steering round warms up too, and decays from the initial rate to the usual.
    fn rate(&self, iteration: usize, step: usize, steps: usize) -> f32 {
        const WARM_UP_STEPS: f32 = 50.0;
        let (first, warm_up) =
            (self.settings.learning_rate, (step as f32 / WARM_UP_STEPS).min(1.0));
        let usual = first * self.settings.schedule().1.powi(iteration as i32 - 2);
        match iteration {
            2 => usual * warm_up,
            _ if iteration == self.round.first_iteration => {
                (first + (usual - first) * step as f32 / steps as f32) * warm_up
            }
            _ => usual,
        }
    }

    /// The paper's concept models also train on their own predictions and on the last caption's
    /// concepts. A ranked read-out keeps many unlikely concepts, so that would only make it drift.
    fn targets(&self, clip: &ClipState, analysis: &Analysis) -> Targets {
        let learns_own =
            self.model.settings.concepts.readout == Readout::Threshold && clip.given.is_weak();
        let own = analysis.kept.iter().filter(|kept| learns_own && kept.source != Source::Label);
        clip.targets.iter().copied().chain(own.map(|kept| (kept.concept, 1.0))).collect()
    }
}
