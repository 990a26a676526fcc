//! The first iteration has no sentences yet: it trains the concept models, and assesses each clip.

use base::{Result, random};
use nn::even_part;

use super::{ClipRecord, Refinement};
use crate::concepts::{Assessment, ConceptModel, Example, Hints};
use crate::job::{BATCH, Events, IterationSummary, Journal, StageId, in_batches};
use crate::model::Analysis;

/// The most clips that the text tower's few weights are fitted on.
const FITTED_CLIPS: usize = 4000;

/// The concept models that score the training clips. Of several, none scores a clip that it saw.
struct Folds {
    models: Vec<ConceptModel>,
    /// For each clip, the index of its model.
    of_clips: Vec<usize>,
}

impl Refinement<'_> {
    /// Returns each clip's assessment too.
    pub(super) fn train_concept_models(
        &self,
        events: &mut Events,
    ) -> Result<(IterationSummary, Journal<Assessment>)> {
        let stage = StageId::ConceptModels(None);
        let loss = self.fit(&self.model.concepts, &self.indices(), stage, events)?;
        let folds = self.fit_folds(events)?;
        self.fit_text(&folds, events)?;
        let assessments = self.assess(&folds, events)?;
        let summary = IterationSummary { iteration: 1, loss, ..Default::default() };
        Ok((self.validate(summary, events)?, assessments))
    }

    /// The first iteration's assessments. A finished run drops them, so steering makes them again.
    pub(super) fn first_assessments(&self, events: &mut Events) -> Result<Journal<Assessment>> {
        let folds = self.fit_folds(events)?;
        self.assess(&folds, events)
    }

    /// Records with concepts alone.
    pub(super) fn first_records(
        &self,
        batch: &[usize],
        assessments: &Journal<Assessment>,
    ) -> Result<Vec<ClipRecord>> {
        let (model, clips) = (self.model, batch.iter().map(|&index| &self.clips[index]));
        let hints = Vec::from_iter(clips.clone().map(|clip| {
            let hints = Hints { labels: clip.given.labels.clone(), ..Hints::default() };
            model.steered(hints, clip.rule_set)
        }));
        let features = self.source.batch(&self.rows(batch))?;
        let evidence = model.concepts.evidence(&features, assessments.get_each(batch)?, &hints)?;
        let analyses =
            evidence.into_iter().map(|own| Analysis { kept: own.kept, ..Default::default() });
        Ok(clips
            .zip(analyses)
            .map(|(clip, own)| ClipRecord::new(clip, &own, vec![], model))
            .collect())
    }

    /// The folds' scores mixed with the text tower's, and each clip's nearest sentences.
    fn assess(&self, folds: &Folds, events: &mut Events) -> Result<Journal<Assessment>> {
        let (concepts, text) = (&self.model.concepts, self.model.text.as_ref());
        let of_batch = |batch: &[usize]| {
            let frames = self.source.frames(&self.rows(batch))?;
            concepts.assess(&frames, self.scores(folds, batch)?, text)
        };
        let (stage, device) = (StageId::Assessments, self.source.device);
        self.lasting.journal(stage, &self.indices(), device, events, of_batch)
    }

    /// Each clip's concept log-probabilities, by the model of its fold.
    fn scores(&self, folds: &Folds, batch: &[usize]) -> Result<Vec<Vec<f32>>> {
        let mut scores = vec![vec![]; batch.len()];
        for (fold, concepts) in folds.models.iter().enumerate() {
            let own = (0..batch.len()).filter(|&place| folds.of_clips[batch[place]] == fold);
            let rows = Vec::from_iter(own.clone().map(|place| self.clips[batch[place]].given.row));
            if !rows.is_empty() {
                let found = concepts.log_probabilities(&self.source.batch(&rows)?)?;
                own.zip(found).for_each(|(place, found)| scores[place] = found);
            }
        }
        Ok(scores)
    }

    fn fit_text(&self, folds: &Folds, events: &mut Events) -> Result<()> {
        let Some(text) = &self.model.text else { return Ok(()) };
        let sample: Vec<usize> =
            (0..self.clips.len()).step_by(self.clips.len().div_ceil(FITTED_CLIPS)).collect();
        let frames = |batch: &[usize]| self.source.frames(&self.rows(batch));
        text.fit_hubness(sample.chunks(BATCH).map(frames))?;
        let (mut total, mut weight) = (0.0, 0.0);
        let stage = "iteration 1: weighing the text tower";
        let features = in_batches(stage, &sample, events, |batch| {
            let scores = self.scores(folds, batch)?;
            let targets = batch.iter().map(|&index| &self.clips[index].targets);
            for (targets, scores) in targets.clone().zip(&scores) {
                for &(concept, share) in targets {
                    total += share * scores[concept as usize].exp();
                    weight += share;
                }
            }
            // Without folds, the concept models have seen every clip, and would be trusted too far.
            if folds.models.len() == 1 {
                return Ok(vec![]);
            }
            let found = text.features(&self.model.concepts, &frames(batch)?, &scores)?;
            Ok(found.into_iter().map(|clip| clip.0).zip(targets).collect())
        })?;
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
        concepts.fit(self.source, &examples, seed, stage, &self.lasting, events)
    }

    fn fit_folds(&self, events: &mut Events) -> Result<Folds> {
        let count = self.settings.folds.min(self.clips.len());
        let generator = &mut random::stream(self.model.settings.seed, "folds", 0);
        let order = random::shuffled(self.indices(), generator);
        let mut folds = Folds { models: vec![], of_clips: vec![0; order.len()] };
        for fold in 0..count {
            let own = even_part(order.len(), fold, count);
            let (seen, numbered) = match count {
                1 => (self.indices(), None),
                _ => ([&order[..own.start], &order[own.end..]].concat(), Some((fold + 1, count))),
            };
            let concepts = self.model.new_concept_model()?;
            self.fit(&concepts, &seen, StageId::ConceptModels(numbered), events)?;
            order[own].iter().for_each(|&index| folds.of_clips[index] = fold);
            folds.models.push(concepts);
        }
        Ok(folds)
    }
}
