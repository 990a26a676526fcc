//! Scores an iteration: against references if there are any, and against the corpus always.

use base::Result;
use rayon::prelude::*;

use super::generation::Generated;
use super::held_out::named_share;
use super::{ClipRecord, HeldOut, Refinement, Supervision, Validation};
use crate::concepts::Assessment;
use crate::job::{Events, IterationSummary, Journal, StageId, ranks};

/// The most clips over which the MBR utility is averaged.
const SCORED_CLIPS: usize = 2000;

impl Refinement<'_> {
    /// Completes an iteration's `summary`. Returns each clip's held-out caption too.
    pub(super) fn evaluate(
        &self,
        mut summary: IterationSummary,
        generated: &Generated,
        assessments: &Journal<Assessment>,
        events: &mut Events,
    ) -> Result<(IterationSummary, Vec<Option<HeldOut>>)> {
        let held_out = self.caption_held_out(summary.iteration, generated, assessments, events)?;
        summary.sentences = self.clips.iter().map(|clip| clip.training_sentences().len()).sum();
        summary.agreement = Some(self.mean_utility(generated, assessments)?);
        summary.named = named_share(&held_out);
        Ok((self.validate(summary, events)?, held_out))
    }

    pub(super) fn records(
        &self,
        batch: &[usize],
        generated: &Generated,
        held_out: &[Option<HeldOut>],
    ) -> Result<Vec<ClipRecord>> {
        let record = |&index: &usize| {
            let (clip, (analysis, mut sentences)) =
                (&self.clips[index], generated.aided.get(index)?);
            sentences.extend(self.corrections(clip));
            let record = ClipRecord::new(clip, &analysis, sentences, self.model);
            Ok(ClipRecord { held_out: held_out[index].clone(), ..record })
        };
        batch.par_iter().map(record).collect()
    }

    /// Adds the scores against the validation references, if there are any.
    pub(super) fn validate(
        &self,
        mut summary: IterationSummary,
        events: &mut Events,
    ) -> Result<IterationSummary> {
        let (model, has_captioner) = (self.model, summary.iteration > 1);
        summary.round = self.round.round;
        if let Some(Validation { rows, references }) = self.validation {
            let of_batch = |rows: &[usize]| {
                let (analyses, captions) = if has_captioner {
                    model.caption(self.source, rows)?
                } else {
                    let clips = Vec::from_iter(rows.iter().map(|&row| model.new_clip(row)));
                    (model.analyse(self.source, &clips)?, vec![String::new(); rows.len()])
                };
                let trees = analyses.iter().map(|analysis| analysis.sentences().next().cloned());
                Ok(trees.map(Option::unwrap_or_default).zip(captions).collect())
            };
            let (stage, device) = (StageId::Validation(summary.iteration), self.source.device);
            let results = self.checkpoints.journal(stage, rows, device, events, of_batch)?;
            let (trees, captions): (Vec<String>, Vec<String>) = results.all()?.into_iter().unzip();
            let cider =
                |found| metrics::cider(found, references, &model.settings.captioner.language);
            summary.tree_cider = Some(cider(&trees));
            summary.validation_cider = has_captioner.then(|| cider(&captions));
        }
        ranks::leaders(summary)
    }

    /// The captions' mean MBR utility × 100. A captioned clip's references are its captions, and a
    /// class's came with its trees. Other clips' are retrieved by the first iteration's scores, so
    /// that they do not drift with the model.
    fn mean_utility(
        &self,
        generated: &Generated,
        assessments: &Journal<Assessment>,
    ) -> Result<f64> {
        let (concepts, corpus) = (&self.model.concepts, &self.model.corpus);
        let sample = (0..self.clips.len()).into_par_iter();
        let sample = sample.step_by(self.clips.len().div_ceil(SCORED_CLIPS));
        let utility = |index: usize| {
            let clip = &self.clips[index];
            let retrieved = match &clip.given.supervision {
                Supervision::Weak if !clip.classes.is_empty() => {
                    let analysis = generated.inputs(&[index])?.swap_remove(0);
                    corpus.retrieve(&analysis.lifts, &analysis.nearest)
                }
                Supervision::Weak => {
                    let first = assessments.get(index)?;
                    let lifts = concepts.lifts(&first.scores, &clip.given.labels);
                    corpus.retrieve(&lifts, &first.nearest)
                }
                Supervision::Captions(captions) => corpus.references_of(captions),
            };
            Ok(f64::from(retrieved.utility(clip.captions.first().map_or("", String::as_str))))
        };
        let scores = sample.map(utility).collect::<Result<Vec<f64>>>()?;
        Ok(100.0 * scores.iter().sum::<f64>() / scores.len() as f64)
    }
}
