//! Scores an iteration: against references if there are any, and against the corpus always.

use rayon::prelude::*;

use super::{ClipState, Refinement, Supervision};
use crate::concepts::Assessment;
use crate::events::{Events, IterationSummary};
use crate::model::Reading;
use crate::{Result, metrics, ranks};

/// The most clips over which agreement is averaged.
const JUDGED_CLIPS: usize = 2000;

impl Refinement<'_> {
    pub(super) fn judge(
        &self,
        mut summary: IterationSummary,
        events: &mut Events,
    ) -> Result<IterationSummary> {
        let (model, has_captioner) = (self.model, summary.iteration > 1);
        summary.round = self.course.round;
        if let Some(validation) = self.validation {
            let results = self.checkpoints.in_batches(
                &format!("iteration {}: validating", summary.iteration),
                &validation.rows,
                events,
                |rows| {
                    let readings = model.read(
                        self.source,
                        &rows.iter().map(|&row| model.new_seed(row)).collect::<Vec<_>>(),
                    )?;
                    let captions = if has_captioner {
                        let found = model.write(self.source, rows, &readings, &model.search())?;
                        found.into_iter().map(|mut found| found.swap_remove(0).caption).collect()
                    } else {
                        vec![String::new(); rows.len()]
                    };
                    Ok(readings
                        .iter()
                        .map(|reading| reading.sentences().next().cloned().unwrap_or_default())
                        .zip(captions)
                        .collect())
                },
            )?;
            let (trees, captions): (Vec<String>, Vec<String>) = results.into_iter().unzip();
            summary.tree_cider = Some(metrics::cider(
                &trees,
                &validation.references,
                &model.settings.captioner.language,
            ));
            summary.validation_cider = has_captioner.then(|| {
                metrics::cider(
                    &captions,
                    &validation.references,
                    &model.settings.captioner.language,
                )
            });
        }
        ranks::leaders(summary)
    }

    /// A captioned clip's pool is its captions, and a class's is in its `readings`. The others come from the first iteration's scores
    /// and never change, so that a model that drifts cannot take its judge along.
    pub(super) fn agreement(&self, readings: &[Reading]) -> f64 {
        let (concepts, corpus, settings) =
            (&self.model.concepts, &self.model.corpus, &self.model.settings.trees);
        let judged = self
            .clips
            .par_iter()
            .zip(&self.assessments)
            .zip(readings)
            .step_by(self.clips.len().div_ceil(JUDGED_CLIPS));
        let agreement = |((clip, Assessment { scores, nearest }), reading): (
            (&ClipState, &Assessment),
            &Reading,
        )| {
            let pool = match &clip.given.supervision {
                Supervision::Weak if !clip.classes.is_empty() => {
                    corpus.pool(&reading.lifts, &reading.nearest, settings)
                }
                Supervision::Weak => {
                    corpus.pool(&concepts.lifts(scores, &clip.given.labels), nearest, settings)
                }
                Supervision::Captions(captions) => corpus.pool_of(captions),
            };
            f64::from(pool.agreement(clip.captions.first().map_or("", String::as_str)))
        };
        let scores: Vec<f64> = judged.map(agreement).collect();
        100.0 * scores.iter().sum::<f64>() / scores.len() as f64
    }
}
