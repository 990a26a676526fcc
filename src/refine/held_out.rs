//! Captions each clip of a class as if it were new, by a classifier that never saw it.

use base::Result;
use serde::{Deserialize, Serialize};

use super::Refinement;
use super::record::rounded;
use crate::concepts::classes::Posterior;
use crate::job::{Events, StageId};
use crate::model::{Analysis, ClipRequest};

/// What a training clip would have got as a new one.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HeldOut {
    /// The labels of its own classes.
    pub(crate) classes: Vec<String>,
    pub(crate) caption: String,
    /// The class that the caption names.
    pub(crate) label: Option<String>,
    pub(crate) confidence: f32,
}

impl HeldOut {
    pub(crate) fn is_right(&self) -> bool {
        self.label.as_ref().is_some_and(|label| self.classes.contains(label))
    }
}

/// The percentage of captions that name their clip's class.
pub(super) fn named_share(clips: &[Option<HeldOut>]) -> Option<f64> {
    let all = clips.iter().flatten().count();
    let right = clips.iter().flatten().filter(|clip| clip.is_right()).count();
    (all > 0).then(|| 100.0 * right as f64 / all as f64)
}

impl Refinement<'_> {
    /// `None` for a clip without a class. `known` are the clips' analyses under their true classes,
    /// which are reused where the classifier is right.
    pub(super) fn caption_held_out(
        &self,
        iteration: usize,
        known: &[Analysis],
        events: &mut Events,
    ) -> Result<Vec<Option<HeldOut>>> {
        let (model, mut all) = (self.model, vec![None; self.clips.len()]);
        let Some(classes) = &model.classes else { return Ok(all) };
        let posteriors = self.posteriors.iter().enumerate();
        let with_class =
            Vec::from_iter(posteriors.filter_map(|(index, own)| Some((index, own.as_ref()?))));
        let stage = StageId::HeldOutCaptions(iteration);
        let found = self.checkpoints.in_batches(stage, &with_class, events, |batch| {
            let is_known = |index: usize, topic| self.hides_labels && known[index].topic == topic;
            let others =
                batch.iter().filter(|(index, posterior)| !is_known(*index, posterior.topic()));
            let requests = Vec::from_iter(others.map(|&(index, posterior)| ClipRequest {
                topic: Some(posterior.topic()),
                assessment: self.fixed_assessment(index),
                ..model.new_clip(self.clips[index].given.row)
            }));
            let mut others = model.analyse(self.source, &requests)?.into_iter();
            // Rules for one clip would not hold for a new one.
            let analysis = |&(index, posterior): &(usize, &Posterior)| {
                let is_reused = is_known(index, posterior.topic());
                let analysis = if is_reused { known[index].clone() } else { others.next()? };
                Some(Analysis { rule_set: model.steering.of_topic(&analysis.topic), ..analysis })
            };
            let analyses = Vec::from_iter(batch.iter().filter_map(analysis));
            let rows = Vec::from_iter(batch.iter().map(|clip| self.clips[clip.0].given.row));
            let captions = model.best_captions(self.source, &rows, &analyses)?;
            let clips = batch.iter().zip(&analyses).zip(captions);
            Ok(Vec::from_iter(clips.map(|((&(index, posterior), analysis), caption)| {
                let own = &self.clips[index].classes;
                let class = model.class_named(analysis, &caption);
                HeldOut {
                    classes: own.iter().map(|&class| classes.label(class).to_owned()).collect(),
                    label: class.map(|class| classes.label(class).to_owned()),
                    confidence: rounded(posterior.confidence(class)),
                    caption,
                }
            })))
        })?;
        with_class.iter().zip(found).for_each(|(clip, found)| all[clip.0] = Some(found));
        Ok(all)
    }
}
