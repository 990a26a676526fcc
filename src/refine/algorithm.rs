//! The paper's Algorithm 1.

use base::Result;
use nn::{NamedTensors, Optimiser};

use super::stopping::reason_to_stop;
use super::{ClipRecord, Refinement};
use crate::job::{BATCH, Event, Events, IterationSummary};

/// The records of an iteration's clips, which are made a batch at a time as they are stored.
pub(crate) type Records<'a> = &'a mut dyn Iterator<Item = Result<Vec<ClipRecord>>>;

/// What must be stored for a run to go on after an iteration.
pub(crate) struct FinishedIteration<'a> {
    pub(crate) summary: IterationSummary,
    /// `None` if there will be another.
    pub(crate) stopped_because: Option<String>,
    pub(crate) records: Records<'a>,
    pub(crate) checkpoint: NamedTensors,
}

impl Refinement<'_> {
    /// Iterative refinement, from where the `summaries` end until convergence.
    pub(crate) fn run(
        &mut self,
        mut summaries: Vec<IterationSummary>,
        optimiser: &mut Optimiser,
        events: &mut Events,
        mut save: impl FnMut(FinishedIteration, &mut Events) -> Result<()>,
    ) -> Result<()> {
        let indices = self.indices();
        let batches = || indices.chunks(BATCH);
        let assessments = &if summaries.is_empty() {
            // There are no pseudo sentences yet, so the concept models learn from the labels.
            let (summary, assessments) = self.train_concept_models(events)?;
            summaries.push(summary);
            let records = &mut batches().map(|batch| self.first_records(batch, &assessments));
            if self.finish(&summaries, records, optimiser, events, &mut save)? {
                return Ok(());
            }
            assessments
        } else {
            self.first_assessments(events)?
        };
        loop {
            let iteration = summaries.len() + 1;
            // Generate root nodes from the concepts, the labels and the last captions, and
            // predict the trees' links to obtain pseudo sentences.
            let generated = &self.generate_pseudo_sentences(iteration, assessments, events)?;
            // Add them to the training data.
            let new_sentences = self.extend_training_data(generated, events)?;
            // Fine-tune the captioning model, and with it the concept models.
            let loss = self.fine_tune(iteration, generated, optimiser, events)?;
            // Caption each clip with the updated model.
            self.update_captions(iteration, generated, events)?;

            let summary = IterationSummary { iteration, loss, new_sentences, ..Default::default() };
            let (summary, held_out) = self.evaluate(summary, generated, assessments, events)?;
            summaries.push(summary);
            let records = &mut batches().map(|batch| self.records(batch, generated, &held_out));
            if self.finish(&summaries, records, optimiser, events, &mut save)? {
                return Ok(());
            }
        }
    }

    /// Saves the last of the `summaries`' iterations, and returns whether the run has converged.
    fn finish(
        &self,
        summaries: &[IterationSummary],
        records: Records,
        optimiser: &Optimiser,
        events: &mut Events,
        save: &mut impl FnMut(FinishedIteration, &mut Events) -> Result<()>,
    ) -> Result<bool> {
        let summary = summaries[summaries.len() - 1].clone();
        let stopped_because = reason_to_stop(summaries, self.settings, self.has_captions());
        let (has_converged, event) = (stopped_because.is_some(), Event::Iteration(summary.clone()));
        let checkpoint = self.checkpoint(optimiser)?;
        save(FinishedIteration { summary, stopped_because, records, checkpoint }, events)?;
        events.0(&event);
        Ok(has_converged)
    }
}
