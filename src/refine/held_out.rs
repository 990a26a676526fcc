//! Captions each clip of a class as if it were new, by a classifier that never saw it.

use base::Result;
use serde::{Deserialize, Serialize};

use super::Refinement;
use super::generation::Generated;
use super::record::rounded;
use crate::concepts::Assessment;
use crate::concepts::classes::Posterior;
use crate::job::{Events, Journal, StageId};
use crate::model::ClipRequest;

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
    /// `None` for a clip without a class. The trees that were `generated` under the true classes
    /// are reused where the classifier is right.
    pub(super) fn caption_held_out(
        &self,
        iteration: usize,
        generated: &Generated,
        assessments: &Journal<Assessment>,
        events: &mut Events,
    ) -> Result<Vec<Option<HeldOut>>> {
        let (model, mut all) = (self.model, vec![None; self.clips.len()]);
        let Some(classes) = &model.classes else { return Ok(all) };
        let posteriors = self.posteriors.iter().enumerate();
        let with_class =
            Vec::from_iter(posteriors.filter_map(|(index, own)| Some((index, own.as_ref()?))));
        let of_batch = |batch: &[(usize, &Posterior)]| {
            let indices = Vec::from_iter(batch.iter().map(|clip| clip.0));
            let (mut analyses, rows) = (generated.inputs(&indices)?, self.rows(&indices));
            let topic = |place: usize| batch[place].1.topic();
            let is_known =
                |place: usize| self.hides_labels && analyses[place].topic == topic(place);
            let others = Vec::from_iter((0..batch.len()).filter(|&place| !is_known(place)));
            let of_others = Vec::from_iter(others.iter().map(|&place| indices[place]));
            let assessments = self.fixed(assessments, &of_others)?;
            let requests = others.iter().enumerate().map(|(number, &place)| ClipRequest {
                topic: Some(topic(place)),
                assessment: assessments.get(number),
                ..model.new_clip(rows[place])
            });
            let grown = model.analyse(self.source, &Vec::from_iter(requests))?;
            others.into_iter().zip(grown).for_each(|(place, own)| analyses[place] = own);
            // Rules for one clip would not hold for a new one.
            analyses.iter_mut().for_each(|own| own.rule_set = model.steering.of_topic(&own.topic));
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
        };
        let (stage, device) = (StageId::HeldOutCaptions(iteration), self.source.device);
        let found = self.checkpoints.journal(stage, &with_class, device, events, of_batch)?;
        with_class.iter().zip(found.all()?).for_each(|(clip, found)| all[clip.0] = Some(found));
        Ok(all)
    }
}
