//! The first iteration has no sentences yet: it trains the concept models.

use base::{Result, random};
use nn::even_part;

use super::{ClipRecord, Refinement};
use crate::concepts::{ConceptModel, Example, Hints};
use crate::job::{BATCH, Events, IterationSummary, StageId, in_batches};
use crate::model::Analysis;

/// The most clips that the text tower's few weights are fitted on.
const FITTED_CLIPS: usize = 4000;

impl Refinement<'_> {
    pub(super) fn train_concept_models(
        &mut self,
        events: &mut Events,
    ) -> Result<(IterationSummary, Vec<ClipRecord>)> {
        let loss =
            self.fit(&self.model.concepts, &self.indices(), StageId::ConceptModels(None), events)?;
        self.first_scores = self.score_clips(events)?;
        self.fit_text(events)?;
        self.assess(events)?;
        let records = self.checkpoints.in_batches(
            StageId::FirstConcepts,
            &self.indices(),
            events,
            |batch| {
                let features = self.source.batch(&self.rows(batch))?;
                let assessments =
                    batch.iter().map(|&index| self.assessments[index].clone()).collect();
                let hints: Vec<Hints> = batch
                    .iter()
                    .map(|&index| &self.clips[index])
                    .map(|clip| {
                        let hints = Hints { labels: clip.given.labels.clone(), ..Hints::default() };
                        self.model.steered(hints, clip.directions)
                    })
                    .collect();
                let clips = self.model.concepts.evidence(&features, assessments, &hints)?;
                let analyses = clips
                    .into_iter()
                    .map(|evidence| Analysis { kept: evidence.kept, ..Analysis::default() });
                Ok(batch
                    .iter()
                    .zip(analyses)
                    .map(|(&index, analysis)| {
                        ClipRecord::new(&self.clips[index], &analysis, vec![], self.model)
                    })
                    .collect())
            },
        )?;
        Ok((
            self.validate(IterationSummary { iteration: 1, loss, ..Default::default() }, events)?,
            records,
        ))
    }

    pub(super) fn assess(&mut self, events: &mut Events) -> Result<()> {
        self.assessments =
            self.checkpoints.in_batches(StageId::TextScores, &self.indices(), events, |batch| {
                self.model.assess(&self.source.batch(&self.rows(batch))?, self.scores_of(batch))
            })?;
        Ok(())
    }

    fn scores_of(&self, indices: &[usize]) -> Vec<Vec<f32>> {
        indices.iter().map(|&index| self.first_scores[index].clone()).collect()
    }

    fn fit_text(&self, events: &mut Events) -> Result<()> {
        let Some(text) = &self.model.text else { return Ok(()) };
        let sample: Vec<usize> =
            (0..self.clips.len()).step_by(self.clips.len().div_ceil(FITTED_CLIPS)).collect();
        let frames = |batch: &[usize]| Ok(self.source.batch(&self.rows(batch))?.frames);
        text.fit_hubness(sample.chunks(BATCH).map(frames))?;
        // Without folds, the concept models have seen every clip, and would be trusted too far.
        let unseen = if self.settings.folds.min(self.clips.len()) > 1 { &sample[..] } else { &[] };
        let votes = in_batches("iteration 1: weighing the text tower", unseen, events, |batch| {
            let votes =
                text.votes(&self.model.concepts, &frames(batch)?, &self.scores_of(batch))?;
            Ok(votes
                .into_iter()
                .zip(batch)
                .map(|((votes, _), &index)| (votes, &self.clips[index].truths))
                .collect())
        })?;
        let (mut total, mut weight) = (0.0, 0.0);
        for (clip, scores) in self.clips.iter().zip(&self.first_scores) {
            for &(concept, share) in &clip.truths {
                (total, weight) = (total + share * scores[concept as usize].exp(), weight + share);
            }
        }
        text.fit_share(total / weight.max(1e-9))?;
        text.fit_mix(&self.model.concepts, &votes, weight > 0.0)
    }

    fn fit(
        &self,
        concepts: &ConceptModel,
        indices: &[usize],
        stage: StageId,
        events: &mut Events,
    ) -> Result<f32> {
        let examples: Vec<Example> = indices
            .iter()
            .map(|&index| (self.clips[index].given.row, &self.clips[index].truths))
            .collect();
        concepts.fit(
            self.source,
            &examples,
            self.model.settings.seed,
            stage,
            &self.checkpoints,
            events,
        )
    }

    /// With folds, each clip is scored by models that were trained on the other folds.
    fn score_clips(&self, events: &mut Events) -> Result<Vec<Vec<f32>>> {
        let folds = self.settings.folds.min(self.clips.len());
        let score =
            |concepts: &ConceptModel, indices: &[usize], stage: StageId, events: &mut Events| {
                self.checkpoints.in_batches(stage, indices, events, |batch| {
                    concepts.log_probabilities(&self.source.batch(&self.rows(batch))?)
                })
            };
        if folds == 1 {
            return score(
                &self.model.concepts,
                &self.indices(),
                StageId::ConceptScores(None),
                events,
            );
        }
        let order = random::shuffled(
            self.indices(),
            &mut random::stream(self.model.settings.seed, "folds", 0),
        );
        let mut scores = vec![vec![]; order.len()];
        for fold in 0..folds {
            let (own, numbered) = (even_part(order.len(), fold, folds), Some((fold + 1, folds)));
            let (concepts, others) = (
                self.model.new_concept_model()?,
                [&order[..own.start], &order[own.end..]].concat(),
            );
            self.fit(&concepts, &others, StageId::ConceptModels(numbered), events)?;
            let found =
                score(&concepts, &order[own.clone()], StageId::ConceptScores(numbered), events)?;
            order[own].iter().zip(found).for_each(|(&index, found)| scores[index] = found);
        }
        Ok(scores)
    }
}
