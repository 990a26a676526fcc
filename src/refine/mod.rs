//! Progressive visual reasoning: trees teach the captioner, and its captions feed the next trees.

mod clips;
mod fine_tuning;
mod first_iteration;
mod held_out;
mod judging;
mod lessons;
mod obedience;
mod record;
mod stopping;

use candle_core::Tensor;

use crate::captioner::CaptionerSettings;
use crate::classes::Belief;
use crate::concepts::{Assessment, Hints};
use crate::config::settings;
use crate::events::{Events, IterationSummary};
use crate::features::{ClipSource, FeatureStore};
use crate::model::{Candidate, Model, Reading, Seed};
use crate::nn::{Algorithm, NamedTensors, Optimiser};
use crate::stages::Checkpoints;
use crate::{Error, Result, random};
use clips::ClipState;
pub(crate) use clips::{Supervision, TrainingClip, Validation, weight};
pub(crate) use fine_tuning::optimiser_for;
pub(crate) use held_out::HeldOut;
pub(crate) use lessons::{Lesson, Origin};
pub(crate) use obedience::Course;
pub(crate) use record::{ClipRecord, ConceptRecord, LinkRecord, RootRecord, TreeRecord};
pub(crate) use stopping::{best_iteration, reason_to_stop};

settings! {
    /// The refinement loop.
    RefineSettings {
        /// The most iterations. The first trains only the concept models.
        iterations: usize = 5, 2..=1000;
        /// Stop after this many iterations that do not beat the best.
        patience: usize = 2, 1..=1000;
        /// Passes over the clips in an iteration.
        epochs: usize = 3, 1..=10_000;
        /// With few clips, passes are added to reach this many steps in an iteration.
        min_steps: usize = 300, 0..=10_000_000;
        /// Clips in a step.
        batch: usize = 16, 1..=8192;
        /// The most sentences drawn for a clip in a pass.
        sentences: usize = 5, 1..=1000;
        /// Captions are drawn by their agreement with the clip's other captions, to this power.
        consensus: f32 = 1.0, 0.0..=10.0;
        /// A labelled clip's sentences are drawn by their agreement with its pool, to this power.
        preference: f32 = 8.0, 0.0..=16.0;
        /// How many of the most typical sentences of its pool a labelled clip learns, besides its trees'.
        corpus_sentences: usize = 5, 0..=100;
        /// Whether a labelled clip's last captions join its training sentences.
        learn_from_captions: bool = true;
        /// How many of them do, the best first.
        own_captions: usize = 3, 1..=100;
        /// They are found by a search of this width that the pool steers at every word, and so can
        /// be better than what the captioner finds alone. 0 for its own search.
        guided_beam: usize = 8, 0..=100;
        /// Grow the trees that the captioner reads without the label, as for a new clip.
        hide_labels: bool = true;
        /// Score each training clip with concept models that never saw it, in this many folds, so
        /// that the captioner learns how far to trust them on new clips. 1 for none.
        folds: usize = 4, 1..=100;
        /// The weight of the concept loss beside the caption loss. With 0, the concept models stay
        /// as the first iteration left them.
        concept_weight: f32 = 0.0, 0.0..=100.0;
        /// "adam" or "rmsprop".
        optimiser: Algorithm = Algorithm::Adam;
        /// The learning rate of the second iteration.
        learning_rate: f32 = 0.002, 0.0..=1.0;
        /// Each later iteration multiplies the learning rate by this.
        decay: f32 = 0.6, 0.0..=1.0;
        /// The weight of ½‖θ‖² beside the mean loss.
        l2: f32 = 0.0, 0.0..=1.0;
        /// The largest norm of the gradient; 0 for no limit.
        clip: f32 = 5.0, 0.0..=1e6;
    }
}

const FIRST_SCORES: &str = "refine.first_scores";

/// A model in training.
pub(crate) struct Refinement<'a> {
    model: &'a Model,
    settings: &'a RefineSettings,
    source: ClipSource<'a>,
    clips: Vec<ClipState<'a>>,
    validation: Option<&'a Validation>,
    /// For each clip that has a class, what a classifier that never saw it believes.
    beliefs: Vec<Option<Belief>>,
    course: Course,
    /// Their names tell the iteration.
    checkpoints: Checkpoints,
    /// Whether the captioner reads other trees than those that its lessons came from.
    hides_labels: bool,
    /// Each clip's concept log-probabilities after the first iteration.
    first_scores: Vec<Vec<f32>>,
    /// What those and the text tower make of each clip.
    assessments: Vec<Assessment>,
}

impl<'a> Refinement<'a> {
    pub(crate) fn new(
        model: &'a Model,
        store: &'a FeatureStore,
        clips: &'a [TrainingClip],
        validation: Option<&'a Validation>,
        beliefs: Vec<Option<Belief>>,
        course: Course,
        checkpoints: Checkpoints,
    ) -> Result<Self> {
        let settings = &model.settings.refine;
        let clips = ClipState::of_all(clips, model, &course.of_clips);
        Ok(Self {
            hides_labels: settings.hide_labels && clips.iter().any(|clip| clip.given.is_weak()),
            model,
            settings,
            source: model.source(store)?,
            clips,
            validation,
            beliefs,
            course,
            checkpoints,
            first_scores: vec![],
            assessments: vec![],
        })
    }

    /// One turn of the paper's Algorithm 1. Iterations count from 1.
    pub(crate) fn iterate(
        &mut self,
        iteration: usize,
        optimiser: &mut Optimiser,
        events: &mut Events,
    ) -> Result<(IterationSummary, Vec<ClipRecord>)> {
        if iteration == 1 {
            return self.first_iteration(events);
        }
        if self.assessments.is_empty() {
            self.assess(events)?;
        }
        let (readings, lessons): (Vec<_>, Vec<_>) =
            self.grow(iteration, true, events)?.into_iter().unzip();
        let clips = self.clips.iter_mut().zip(&lessons);
        let new_sentences =
            clips.map(|(clip, lessons)| clip.learn(lessons, self.settings.preference)).sum();
        self.apply_rules(events)?;

        let unaided = self.hides_labels.then(|| self.grow(iteration, false, events)).transpose()?;
        let unaided: Option<Vec<_>> =
            unaided.map(|grown| grown.into_iter().map(|clip| clip.0).collect());
        let inputs = unaided.as_ref().unwrap_or(&readings);
        let loss = self.fine_tune(iteration, optimiser, [inputs, &readings], events)?;
        let captions = self.caption(iteration, inputs, events)?;
        let held_out = self.caption_held_out(iteration, inputs, events)?;
        self.clips.iter_mut().zip(captions).for_each(|(clip, captions)| clip.captions = captions);
        self.warn_of_unmet_pins(events);

        let sentences = self.clips.iter().map(|clip| clip.taught.len()).sum();
        let (agreement, named) = (Some(self.agreement(inputs)), held_out::named_share(&held_out));
        drop(unaided);
        let summary = IterationSummary {
            iteration,
            loss,
            sentences,
            new_sentences,
            agreement,
            named,
            ..Default::default()
        };
        let summary = self.judge(summary, events)?;
        let record = |((clip, reading), mut lessons): ((&ClipState, &Reading), Vec<Lesson>)| {
            lessons.extend(self.corrections(clip));
            ClipRecord::new(clip, reading, lessons, self.model)
        };
        let records = self.clips.iter().zip(&readings).zip(lessons).map(record).zip(held_out);
        Ok((summary, records.map(|(record, held_out)| record.with_held_out(held_out)).collect()))
    }

    /// Concepts, roots and trees of every clip. If `aided`, a labelled clip's come with the help of
    /// its labels and its last caption, and give it lessons.
    fn grow(
        &self,
        iteration: usize,
        aided: bool,
        events: &mut Events,
    ) -> Result<Vec<(Reading, Vec<Lesson>)>> {
        let Model { lexicon, graph, .. } = self.model;
        let seed = |&index: &usize| {
            let clip = &self.clips[index];
            let mut seed = Seed {
                assessment: self.fixed_assessment(index),
                topic: Some(clip.topic()),
                generator: random::stream(
                    self.model.settings.seed,
                    &format!("trees {aided} {}", clip.given.id),
                    iteration,
                ),
                directions: Some(clip.directions),
                ..self.model.new_seed(clip.given.row)
            };
            // The trees of a captioned clip only feed the GCN, so they grow as a new clip's will.
            if aided && clip.given.is_weak() {
                let caption: Vec<&str> =
                    clip.captions.iter().take(1).flat_map(|caption| caption.split(' ')).collect();
                seed.hints = Hints {
                    labels: clip.given.labels.clone(),
                    last_caption: lexicon.concepts(&caption),
                    ..Hints::default()
                };
                seed.caption_roots = lexicon.roots(&caption, graph);
            }
            seed
        };
        let stage = format!(
            "iteration {iteration}: growing trees{}",
            if aided { "" } else { " without labels" }
        );
        self.checkpoints.in_batches(&stage, &self.indices(), events, |batch| {
            let seeds: Vec<_> = batch.iter().map(seed).collect();
            self.model.read_with(self.source, &seeds, |place, reading, pool| {
                let clip = &self.clips[batch[place]];
                let is_taught = aided && clip.given.is_weak();
                let lessons =
                    is_taught.then(|| Lesson::all(&reading, &clip.captions, pool, self.model));
                let lessons = lessons.unwrap_or_default();
                // What only the captioner reads is large.
                let is_read = !(aided && self.hides_labels);
                let reading = if is_read {
                    reading
                } else {
                    Reading { lifts: vec![], nearest: vec![], ..reading }
                };
                (reading, lessons)
            })
        })
    }

    fn caption(
        &self,
        iteration: usize,
        readings: &[Reading],
        events: &mut Events,
    ) -> Result<Vec<Vec<String>>> {
        let search = match self.settings.guided_beam {
            beam if beam > 0 && self.clips.iter().any(|clip| clip.given.is_weak()) => {
                CaptionerSettings { beam, guided: true, ..self.model.search() }
            }
            _ => self.model.search(),
        };
        let best = |found: Vec<Candidate>| {
            found.into_iter().take(self.settings.own_captions).map(|found| found.caption).collect()
        };
        self.checkpoints.in_batches(
            &format!("iteration {iteration}: captioning"),
            &self.indices(),
            events,
            |batch| {
                let readings = batch.iter().map(|&index| &readings[index]);
                Ok(self
                    .model
                    .write(self.source, &self.rows(batch), readings, &search)?
                    .into_iter()
                    .map(best)
                    .collect())
            },
        )
    }

    /// `None` if the concept models go on learning.
    fn fixed_assessment(&self, index: usize) -> Option<&Assessment> {
        (self.settings.concept_weight == 0.0).then(|| &self.assessments[index])
    }

    fn indices(&self) -> Vec<usize> {
        (0..self.clips.len()).collect()
    }

    fn rows(&self, indices: &[usize]) -> Vec<usize> {
        indices.iter().map(|&index| self.clips[index].given.row).collect()
    }

    /// With the records of the iterations so far, all that is needed to go on exactly.
    pub(crate) fn checkpoint(&self, optimiser: &Optimiser) -> Result<NamedTensors> {
        let mut tensors = self.model.weights()?;
        tensors.extend(optimiser.snapshot()?);
        let scores = Tensor::from_vec(
            self.first_scores.concat(),
            (self.clips.len(), ()),
            &candle_core::Device::Cpu,
        )?;
        tensors.insert(FIRST_SCORES.into(), scores);
        Ok(tensors)
    }

    /// A round of steering begins with a new optimiser, since it may add words.
    pub(crate) fn restore(
        &mut self,
        optimiser: &mut Optimiser,
        checkpoint: &NamedTensors,
        iteration: usize,
    ) -> Result<()> {
        self.model.restore(checkpoint)?;
        if iteration >= self.course.first_iteration {
            optimiser.restore(checkpoint)?;
        }
        let scores = checkpoint
            .get(FIRST_SCORES)
            .filter(|scores| scores.dims() == [self.clips.len(), self.model.graph.concepts.len()]);
        self.first_scores = scores
            .ok_or_else(|| Error::Invalid("it has no scores for these clips".into()))?
            .to_vec2()?;
        Ok(())
    }

    /// Takes back the sentences and captions of an earlier iteration. Call it for each in order.
    pub(crate) fn replay(&mut self, records: Vec<ClipRecord>) -> Result<()> {
        if !records
            .iter()
            .map(|record| &record.clip)
            .eq(self.clips.iter().map(|clip| &clip.given.id))
        {
            return Err(Error::Invalid("its clips are not the run's".into()));
        }
        for (clip, record) in self.clips.iter_mut().zip(records) {
            if clip.given.is_weak() {
                let last = clip.captions.first().filter(|_| self.settings.learn_from_captions);
                clip.learn(&record.lessons(last), self.settings.preference);
            }
            clip.captions = record.caption.into_iter().chain(record.runners_up).collect();
        }
        Ok(())
    }
}
