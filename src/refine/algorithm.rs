//! The paper's Algorithm 1.

use base::Result;
use nn::{NamedTensors, Optimiser};

use super::stopping::reason_to_stop;
use super::{ClipRecord, Refinement};
use crate::job::{Event, Events, IterationSummary};

/// What must be stored for a run to go on after an iteration.
pub(crate) struct FinishedIteration {
    pub(crate) summary: IterationSummary,
    /// `None` if there will be another.
    pub(crate) stopped_because: Option<String>,
    pub(crate) records: Vec<ClipRecord>,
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
        loop {
            let iteration = summaries.len() + 1;
            let (summary, records) = if iteration == 1 {
                // There are no pseudo sentences yet, so the concept models learn from the labels.
                self.train_concept_models(events)?
            } else {
                // Generate root nodes from the concepts, the labels and the last captions, and
                // predict the trees' links to obtain pseudo sentences.
                let generated = self.generate_pseudo_sentences(iteration, events)?;
                // Add them to the training data.
                let new_sentences = self.extend_training_data(&generated, events)?;
                // Fine-tune the captioning model, and with it the concept models.
                let loss = self.fine_tune(iteration, &generated, optimiser, events)?;
                // Caption each clip with the updated model.
                self.update_captions(iteration, &generated, events)?;

                let summary =
                    IterationSummary { iteration, loss, new_sentences, ..Default::default() };
                self.evaluate(summary, generated, events)?
            };
            summaries.push(summary.clone());
            let stopped_because = reason_to_stop(&summaries, self.settings, self.has_captions());
            let has_converged = stopped_because.is_some();
            let event = Event::Iteration(summary.clone());
            let checkpoint = self.checkpoint(optimiser)?;
            save(FinishedIteration { summary, stopped_because, records, checkpoint }, events)?;
            events.0(&event);
            if has_converged {
                return Ok(());
            }
        }
    }
}
