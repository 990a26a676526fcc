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

/// What a step teaches of one clip.
struct Example<'a> {
    row: usize,
    input: &'a Analysis,
    sentences: Vec<&'a str>,
    /// How many words the loss covers, the sentences' ends among them.
    words: usize,
    targets: Targets,
}

impl Refinement<'_> {
    /// The models that fine-tuning changes.
    fn trained(&self) -> Vec<&Parameters> {
        let concepts =
            (self.settings.concept_weight > 0.0).then_some(&self.model.concepts.parameters);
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
        let (model, settings, clips) = (self.model, self.settings, self.clips_of_a_pass());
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
            let examples = Vec::from_iter(batch.iter().map(example));
            self.step(&examples, step, optimiser, self.rate(iteration, step.number + 1, steps))
        });
        Ok(ended?.loss)
    }

    fn example<'a>(
        &'a self,
        index: usize,
        generated: &'a Generated,
        generator: &mut Generator,
    ) -> Example<'a> {
        let (clip, input, analysis) =
            (&self.clips[index], &generated.inputs()[index], &generated.analyses[index]);
        let sentences = Vec::from_iter(
            draw(&clip.taught, self.settings.sentences, generator).map(String::as_str),
        );
        let most = self.model.settings.captioner.max_words;
        let words =
            sentences.iter().map(|sentence| sentence.split(' ').take(most).count() + 1).sum();
        let targets =
            if self.settings.concept_weight > 0.0 { self.targets(clip, analysis) } else { vec![] };
        Example { row: clip.given.row, input, sentences, words, targets }
    }

    fn step(
        &self,
        batch: &[Example],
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
            // A shard counts by its words, and its concept loss must count by its targets.
            let share = targets(shard) / targets(batch).max(1e-9) * words(batch) / words(shard);
            self.loss(shard, self.settings.concept_weight * share, generator)
        })
    }

    fn loss(
        &self,
        clips: &[Example],
        concept_weight: f32,
        generator: &mut Generator,
    ) -> Result<Tensor> {
        let (model, rows) = (self.model, Vec::from_iter(clips.iter().map(|clip| clip.row)));
        let features = self.source.batch(&rows)?;
        let mut read =
            model.inputs(self.source, &rows, &features, clips.iter().map(|clip| clip.input))?;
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
        let usual = first * self.settings.schedule().1.powi(iteration as i32 - 2);
        match iteration {
            2 => usual * warmth,
            _ if iteration == self.round.first_iteration => {
                (first + (usual - first) * step as f32 / steps as f32) * warmth
            }
            _ => usual,
        }
    }

    /// The paper's models also learn the concepts that they, or the last caption, put forward. A
    /// ranked read-out keeps many unlikely ones, and learning those would only make it drift.
    fn targets(&self, clip: &ClipState, analysis: &Analysis) -> Targets {
        let learns_own =
            self.model.settings.concepts.readout == Readout::Threshold && clip.given.is_weak();
        let own = analysis.kept.iter().filter(|kept| learns_own && kept.source != Source::Label);
        clip.truths.iter().copied().chain(own.map(|kept| (kept.concept, 1.0))).collect()
    }
}
