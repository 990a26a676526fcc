//! The first iteration has no sentences yet: it trains the concept models.

use base::{Result, random};
use nn::even_part;

use super::{ClipRecord, Refinement};
use crate::concepts::{ConceptModel, Example, Hints};
use crate::encoders::features::ClipBatch;
use crate::job::{BATCH, Events, IterationSummary, StageId, in_batches};
use crate::model::Analysis;

/// The most clips that the text tower's few weights are fitted on.
const FITTED_CLIPS: usize = 4000;

impl Refinement<'_> {
    pub(super) fn train_concept_models(
        &mut self,
        events: &mut Events,
    ) -> Result<(IterationSummary, Vec<ClipRecord>)> {
        let (model, all) = (self.model, self.indices());
        let loss = self.fit(&model.concepts, &all, StageId::ConceptModels(None), events)?;
        self.first_scores = self.score_clips(events)?;
        self.fit_text(events)?;
        self.assess(events)?;
        let of_batch = |batch: &[usize]| self.first_records(batch);
        let records =
            self.checkpoints.in_batches(StageId::FirstConcepts, &all, events, of_batch)?;
        let summary = IterationSummary { iteration: 1, loss, ..Default::default() };
        Ok((self.validate(summary, events)?, records))
    }

    /// Records with concepts alone.
    fn first_records(&self, batch: &[usize]) -> Result<Vec<ClipRecord>> {
        let (model, clips) = (self.model, batch.iter().map(|&index| &self.clips[index]));
        let assessments = batch.iter().map(|&index| self.assessments[index].clone()).collect();
        let hints = Vec::from_iter(clips.clone().map(|clip| {
            let hints = Hints { labels: clip.given.labels.clone(), ..Hints::default() };
            model.steered(hints, clip.rule_set)
        }));
        let evidence = model.concepts.evidence(&self.batch(batch)?, assessments, &hints)?;
        let analyses =
            evidence.into_iter().map(|own| Analysis { kept: own.kept, ..Default::default() });
        Ok(clips
            .zip(analyses)
            .map(|(clip, own)| ClipRecord::new(clip, &own, vec![], model))
            .collect())
    }

    pub(super) fn assess(&mut self, events: &mut Events) -> Result<()> {
        let (concepts, text) = (&self.model.concepts, self.model.text.as_ref());
        let assess =
            |batch: &[usize]| concepts.assess(&self.batch(batch)?, self.scores_of(batch), text);
        self.assessments =
            self.checkpoints.in_batches(StageId::TextScores, &self.indices(), events, assess)?;
        Ok(())
    }

    fn batch(&self, indices: &[usize]) -> Result<ClipBatch> {
        self.source.batch(&self.rows(indices))
    }

    fn scores_of(&self, indices: &[usize]) -> Vec<Vec<f32>> {
        indices.iter().map(|&index| self.first_scores[index].clone()).collect()
    }

    fn fit_text(&self, events: &mut Events) -> Result<()> {
        let Some(text) = &self.model.text else { return Ok(()) };
        let sample: Vec<usize> =
            (0..self.clips.len()).step_by(self.clips.len().div_ceil(FITTED_CLIPS)).collect();
        let frames = |batch: &[usize]| Ok(self.batch(batch)?.frames);
        text.fit_hubness(sample.chunks(BATCH).map(frames))?;
        // Without folds, the concept models have seen every clip, and would be trusted too far.
        let unseen = if self.settings.folds.min(self.clips.len()) > 1 { &sample[..] } else { &[] };
        let features =
            in_batches("iteration 1: weighing the text tower", unseen, events, |batch| {
                let found =
                    text.features(&self.model.concepts, &frames(batch)?, &self.scores_of(batch))?;
                let targets = batch.iter().map(|&index| &self.clips[index].targets);
                Ok(found.into_iter().map(|clip| clip.0).zip(targets).collect())
            })?;
        let (mut total, mut weight) = (0.0, 0.0);
        for (clip, scores) in self.clips.iter().zip(&self.first_scores) {
            for &(concept, share) in &clip.targets {
                (total, weight) = (total + share * scores[concept as usize].exp(), weight + share);
            }
        }
        text.fit_share(total / weight.max(1e-9))?;
        text.fit_mix(&self.model.concepts, &features, weight > 0.0)
    }

    fn fit(
        &self,
        concepts: &ConceptModel,
        indices: &[usize],
        stage: StageId,
        events: &mut Events,
    ) -> Result<f32> {
        let clips = indices.iter().map(|&index| &self.clips[index]);
        let examples: Vec<Example> = clips.map(|clip| (clip.given.row, &clip.targets)).collect();
        let seed = self.model.settings.seed;
        concepts.fit(self.source, &examples, seed, stage, &self.checkpoints, events)
    }

    /// With folds, each clip is scored by models that were trained on the other folds.
    fn score_clips(&self, events: &mut Events) -> Result<Vec<Vec<f32>>> {
        let folds = self.settings.folds.min(self.clips.len());
        let score = |concepts: &ConceptModel, indices: &[usize], fold, events: &mut Events| {
            let of_batch = |batch: &[usize]| concepts.log_probabilities(&self.batch(batch)?);
            self.checkpoints.in_batches(StageId::ConceptScores(fold), indices, events, of_batch)
        };
        if folds == 1 {
            return score(&self.model.concepts, &self.indices(), None, events);
        }
        let generator = &mut random::stream(self.model.settings.seed, "folds", 0);
        let order = random::shuffled(self.indices(), generator);
        let mut scores = vec![vec![]; order.len()];
        for fold in 0..folds {
            let (own, numbered) = (even_part(order.len(), fold, folds), Some((fold + 1, folds)));
            let concepts = self.model.new_concept_model()?;
            let others = [&order[..own.start], &order[own.end..]].concat();
            self.fit(&concepts, &others, StageId::ConceptModels(numbered), events)?;
            let found = score(&concepts, &order[own.clone()], numbered, events)?;
            order[own].iter().zip(found).for_each(|(&index, found)| scores[index] = found);
        }
        Ok(scores)
    }
}
