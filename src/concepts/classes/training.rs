//! Fits the classifier, and calibrates it on held-out folds.

use base::Result;
use nn::kernels::{add_scaled, unit_length};
use rayon::prelude::*;

use super::classifier::{Familiar, Indicators};
use super::folds::FOLDS;
use super::selection::{Sample, Trial};
use super::{Classifier, Posterior};
use crate::encoders::features::ClipViews;
use crate::job::Events;

/// The share of correctly classified held-out clips that are rejected as being of no class.
const REJECTED: f32 = 0.02;
/// With n correct clips, the threshold is lowered by this ÷ n of their scores' standard deviation.
const CAUTION: f32 = 20.0;
const FEWEST_FAMILIAR: usize = 5;
/// Without these floors, near-identical training clips would make any new clip look unfamiliar.
const LEAST_DEVIATIONS: Indicators = [0.3, 0.02, 0.01, 0.05];

/// The text embedding of each class's name, in rows of length 1.
#[derive(Default)]
pub(crate) struct NameVectors {
    pub(crate) raw: Vec<f32>,
    /// Less the mean of the corpus's sentences.
    pub(crate) centred: Vec<f32>,
    /// In the video encoder's space, less the names' mean. Empty if that has no text encoder.
    pub(crate) for_video: Vec<f32>,
}

/// `labels` has each clip's classes, of `count`, and `look` gives a clip's views by its index. Also
/// returns, for each clip that has a class, the posterior of a classifier that never saw it.
pub(crate) fn fit(
    labels: &[Vec<u32>],
    count: usize,
    look: impl Fn(usize) -> Result<ClipViews> + Sync,
    names: NameVectors,
    events: &mut Events,
) -> Result<(Classifier, Vec<Option<Posterior>>)> {
    events.stage("learning the classes", 0);
    let mut sample = Sample::new(labels, count, &look, &names)?;
    let (best, without_streams) = sample.best_trials("classes", events)?;
    let (mut classifier, mut held_out) = sample.calibrated(&best, count, &names.raw)?;
    if let Some(trial) = without_streams {
        let (other, posteriors) = sample.calibrated(&trial, count, &names.raw)?;
        for ((own, posterior), clip) in held_out.iter_mut().zip(posteriors).zip(&sample.clips) {
            if !classifier.views.are_all_in(clip) {
                *own = posterior;
            }
        }
        classifier.without_streams = Some(other.into());
    }
    let posterior = |clip: usize| match sample.chosen.binary_search(&clip) {
        _ if labels[clip].is_empty() => Ok(None),
        Ok(index) => Ok(Some(held_out[index].clone())),
        Err(_) => Ok(Some(classifier.posterior(&look(clip)?))),
    };
    let posteriors = (0..labels.len()).into_par_iter().map(posterior).collect::<Result<_>>()?;
    Ok((classifier, posteriors))
}

impl Sample<'_> {
    /// The classifier of a trial, and each clip's posterior in the fold that held it out.
    fn calibrated(
        &self,
        trial: &Trial,
        classes: usize,
        names: &[f32],
    ) -> Result<(Classifier, Vec<Posterior>)> {
        let Trial { views, prior, logits, temperature, .. } = trial;
        let with_prototypes = |is_used: &dyn Fn(usize) -> bool| Classifier {
            views: views.clone(),
            classes,
            weights: vec![],
            prototypes: self.prototypes(
                ClipViews::appearance,
                views.mean_appearance(),
                classes,
                is_used,
            ),
            video_prototypes: self.prototypes(
                ClipViews::as_video,
                views.mean_video(),
                classes,
                is_used,
            ),
            names: names.to_vec(),
            temperature: *temperature,
            familiar: None,
            without_streams: None,
        };
        // The folds' classifiers need no weights, as the held-out logits are known.
        let mut of_folds = Vec::from_iter(
            (0..FOLDS).map(|fold| with_prototypes(&|clip| self.folds[clip] != fold)),
        );
        let mut classifier = with_prototypes(&|_| true);
        let is_known = |&clip: &usize| {
            self.is_right(trial, clip, classes) && views.are_all_in(&self.clips[clip])
        };
        let right = (0..self.clips.len()).filter(is_known);

        let indicators =
            |clip: usize| of_folds[self.folds[clip]].indicators(&self.clips[clip], &logits[clip]);
        classifier.familiar = familiar(&Vec::from_iter(right.map(indicators)));
        of_folds.iter_mut().for_each(|own| own.familiar = classifier.familiar.clone());
        classifier.weights = self.weights(views, *prior, |_| true)?;
        let posterior = |clip: usize| {
            of_folds[self.folds[clip]].posterior_from(&self.clips[clip], logits[clip].clone())
        };
        Ok((classifier, (0..self.clips.len()).map(posterior).collect()))
    }

    /// Each class's mean of one `view`. A class with no clip in use gets the `mean` of all the clips.
    fn prototypes(
        &self,
        view: fn(&ClipViews) -> &[f32],
        mean: &[f32],
        classes: usize,
        is_used: &dyn Fn(usize) -> bool,
    ) -> Vec<f32> {
        if mean.is_empty() {
            return vec![];
        }
        let mut prototypes = Vec::from_iter(mean.iter().map(|value| 1e-3 * value)).repeat(classes);
        for clip in (0..self.clips.len())
            .filter(|&clip| is_used(clip) && !view(&self.clips[clip]).is_empty())
        {
            let shares =
                prototypes.chunks_exact_mut(mean.len()).zip(&self.targets[clip * self.outputs..]);
            for (prototype, &share) in shares.filter(|class| *class.1 > 0.0) {
                add_scaled(prototype, share, view(&self.clips[clip]));
            }
        }
        unit_length(prototypes, mean.len())
    }
}

/// Fits the rejection threshold to the correctly classified held-out clips.
fn familiar(indicators: &[Indicators]) -> Option<Familiar> {
    if indicators.len() < FEWEST_FAMILIAR {
        return None;
    }
    let moments = |values: &[f32]| {
        let mean = values.iter().sum::<f32>() / values.len() as f32;
        let squares: f32 = values.iter().map(|value| (value - mean).powi(2)).sum();
        (mean, (squares / (values.len() - 1) as f32).sqrt())
    };
    let moments_of = [0, 1, 2, 3]
        .map(|indicator| moments(&Vec::from_iter(indicators.iter().map(|own| own[indicator]))));
    let mut familiar = Familiar {
        means: moments_of.map(|own| own.0),
        deviations: [0, 1, 2, 3]
            .map(|indicator| moments_of[indicator].1.max(LEAST_DEVIATIONS[indicator])),
        threshold: 0.0,
    };
    let mut scores = Vec::from_iter(indicators.iter().map(|own| familiar.score(own)));
    scores.sort_by(f32::total_cmp);
    let (count, deviation) = (scores.len() as f32, moments(&scores).1.max(1.0));
    let quantile = scores[(REJECTED * count) as usize].min(-1.5 * deviation);
    familiar.threshold = quantile - CAUTION / count * deviation;
    Some(familiar)
}
