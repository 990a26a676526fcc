//! Fits the classifier. Held-out folds choose its views, and calibrate it.

use std::collections::BTreeMap;

use base::Result;
use nn::kernels::{add_scaled, dot, largest, softmax, unit_length};
use nn::matrix::Matrix;
use rayon::prelude::*;

use super::classifier::{Familiar, Indicators};
use super::folds::{self, FOLDS};
use super::views::Views;
use super::{Classifier, Posterior, regression};
use crate::job::{Events, cancel};

/// The classifier trains on about this many clips, balanced by class within `OF_A_CLASS`.
const MOST_CLIPS: usize = 20_000;
const OF_A_CLASS: std::ops::RangeInclusive<usize> = 20..=2000;
/// Each class's weights start at prior × its name's embedding, and are regularised towards that, so
/// a few clips suffice where the text tower knows the class. These priors are tried in order.
const NAME_PRIORS: [f32; 3] = [20.0, 40.0, 0.0];
/// With more clips × classes than this the names matter little, and only the first prior is tried.
const MOST_TO_COMPARE: usize = 200_000;
/// The share of correctly classified held-out clips that are rejected as being of no class.
const REJECTED: f32 = 0.025;
/// With n correct clips, the threshold is lowered by this ÷ n of their scores' standard deviation.
const CAUTION: f32 = 20.0;
const FEWEST_FAMILIAR: usize = 5;
/// Without these floors, near-identical training clips would make any new clip look unfamiliar.
const LEAST_DEVIATIONS: Indicators = [0.3, 0.02, 0.01];

/// The text embedding of each class's name, in rows of length 1.
#[derive(Default)]
pub(crate) struct NameVectors {
    pub(crate) raw: Vec<f32>,
    /// Less the mean of the corpus's sentences.
    pub(crate) centred: Vec<f32>,
}

/// The classifier's training set. A clip without a class has the output after the last class's.
struct Sample<'a> {
    clips: Vec<Vec<f32>>,
    /// (clips, outputs): each row adds up to 1.
    targets: Vec<f32>,
    outputs: usize,
    folds: Vec<usize>,
    names: &'a NameVectors,
}

/// One choice of views and prior, and its results on held-out folds.
struct Trial {
    views: Views,
    prior: f32,
    logits: Vec<Vec<f32>>,
    temperature: f32,
    loss: f32,
}

/// `labels` has each clip's classes, of `count`, and `look` gives a clip's views by its index. Also
/// returns, for each clip that has a class, the posterior of a classifier that never saw it.
pub(crate) fn fit(
    labels: &[Vec<u32>],
    count: usize,
    look: impl Fn(usize) -> Result<Vec<f32>> + Sync,
    names: NameVectors,
    events: &mut Events,
) -> Result<(Classifier, Vec<Option<Posterior>>)> {
    events.stage("learning the classes", 0);
    let outputs = count + usize::from(labels.iter().any(Vec::is_empty));
    let first = |clip: usize| labels[clip].first().copied().unwrap_or(count as u32);
    let chosen = evenly((0..labels.len()).map(first), outputs);
    let clips = chosen.par_iter().map(|&clip| look(clip)).collect::<Result<Vec<_>>>()?;
    let mut targets = vec![0.0; chosen.len() * outputs];
    for (row, &clip) in targets.chunks_exact_mut(outputs).zip(&chosen) {
        let own = if labels[clip].is_empty() { &[count as u32][..] } else { &labels[clip] };
        own.iter().for_each(|&class| row[class as usize] = (own.len() as f32).recip());
    }
    let still = Views::fit(&clips, false);
    let looks = Vec::from_iter(clips.iter().map(|clip| still.join(clip)));
    let looks = Vec::from_iter(looks.iter().map(|look| &look[..look.len() - 1]));
    let folds = folds::assign(&looks, &Vec::from_iter(chosen.iter().map(|&clip| first(clip))));
    let sample = Sample { clips, targets, outputs, folds, names: &names };

    let Trial { views, prior, logits, temperature, .. } = sample.best_trial(still)?;
    if views.sees_change() {
        events.note(
            "the classes are told apart better by how their frames change, so that is used too",
        );
    }
    let weights = sample.weights(&views, prior, |_| true)?;
    let (prototypes, names) = (sample.prototypes(&views, count, |_| true), names.raw.clone());
    let mut classifier = Classifier {
        views,
        classes: count,
        weights,
        prototypes,
        names,
        temperature,
        familiar: None,
    };
    // The folds' classifiers need no weights of their own, as the held-out logits are known.
    let mut of_folds = Vec::from_iter((0..FOLDS).map(|fold| Classifier {
        prototypes: sample.prototypes(&classifier.views, count, |clip| sample.folds[clip] != fold),
        ..classifier.clone()
    }));
    let is_right = |&index: &usize| {
        let (logits, own) = (&logits[index], &labels[chosen[index]]);
        own.iter().any(|&class| logits[class as usize] == largest(logits))
    };
    let indicators = |index: usize| {
        of_folds[sample.folds[index]].indicators(&sample.clips[index], &logits[index])
    };
    classifier.familiar =
        familiar(&Vec::from_iter((0..chosen.len()).filter(is_right).map(indicators)));
    of_folds.iter_mut().for_each(|own| own.familiar = classifier.familiar.clone());

    let posterior = |clip: usize| match chosen.binary_search(&clip) {
        _ if labels[clip].is_empty() => Ok(None),
        Ok(index) => {
            let of_fold = &of_folds[sample.folds[index]];
            Ok(Some(of_fold.posterior_from(&sample.clips[index], logits[index].clone())))
        }
        Err(_) => Ok(Some(classifier.posterior(&look(clip)?))),
    };
    let posteriors = (0..labels.len()).into_par_iter().map(posterior).collect::<Result<_>>()?;
    Ok((classifier, posteriors))
}

/// The sorted indices of the clips to train on, balanced by each clip's first class.
fn evenly(classes: impl Iterator<Item = u32>, count: usize) -> Vec<usize> {
    let most = (MOST_CLIPS / count).clamp(*OF_A_CLASS.start(), *OF_A_CLASS.end());
    let mut by_class: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
    classes.enumerate().for_each(|(clip, class)| by_class.entry(class).or_default().push(clip));
    let of_class = |clips: Vec<usize>| {
        let taken = clips.len().min(most);
        (0..taken).map(move |index| clips[index * clips.len() / taken])
    };
    let mut chosen = Vec::from_iter(by_class.into_values().flat_map(of_class));
    chosen.sort_unstable();
    chosen
}

impl Sample<'_> {
    fn best_trial(&self, still: Views) -> Result<Trial> {
        let priors = match () {
            () if self.names.centred.is_empty() => &[0.0][..],
            () if self.targets.len() > MOST_TO_COMPARE => &NAME_PRIORS[..1],
            () => &NAME_PRIORS,
        };
        let better = |best: Trial, other: Trial| if other.loss < best.loss { other } else { best };
        let mut best = self.trial(still, priors[0])?;
        if Views::any_moves(&self.clips) {
            best = better(best, self.trial(Views::fit(&self.clips, true), priors[0])?);
        }
        for &prior in &priors[1..] {
            let other = self.trial(best.views.clone(), prior)?;
            best = better(best, other);
        }
        Ok(best)
    }

    fn trial(&self, views: Views, prior: f32) -> Result<Trial> {
        let of_fold = |fold: usize| self.weights(&views, prior, |clip| self.folds[clip] != fold);
        let weights = (0..FOLDS).into_par_iter().map(cancel::inherited(of_fold));
        let weights = weights.collect::<Result<Vec<_>>>()?;
        let held_out = |(clip, &fold): (&Vec<f32>, &usize)| {
            Matrix::new(&views.join(clip), views.width())
                .times(Matrix::new(&weights[fold], self.outputs))
        };
        let logits = Vec::from_iter(self.clips.iter().zip(&self.folds).map(held_out));
        let temperatures = (-12..=16).map(|step| (step as f32 / 8.0).exp2());
        let losses = temperatures.map(|temperature| (temperature, self.loss(&logits, temperature)));
        let (temperature, loss) = losses.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((1.0, 0.0));
        Ok(Trial { views, prior, logits, temperature, loss })
    }

    /// Cross-entropy with Platt's smoothed targets: n correct clips justify only (n + 1)/(n + 2).
    fn loss(&self, logits: &[Vec<f32>], temperature: f32) -> f32 {
        let doubt = (logits.len() as f32 + 2.0).recip();
        let of_clip = |(logits, targets): (&Vec<f32>, &[f32])| {
            let scaled = Vec::from_iter(logits.iter().map(|logit| logit / temperature));
            let mean = scaled.iter().sum::<f32>() / scaled.len() as f32;
            softmax(&mut scaled.clone()) - (1.0 - doubt) * dot(&scaled, targets) - doubt * mean
        };
        logits.iter().zip(self.targets.chunks_exact(self.outputs)).map(of_clip).sum()
    }

    /// Each class's mean embedding. A class with no clip in use gets the mean of all the clips.
    fn prototypes(
        &self,
        views: &Views,
        classes: usize,
        is_used: impl Fn(usize) -> bool,
    ) -> Vec<f32> {
        let width = views.mean_look().len();
        let mut prototypes =
            Vec::from_iter(views.mean_look().iter().map(|value| 1e-3 * value)).repeat(classes);
        for clip in (0..self.clips.len()).filter(|&clip| is_used(clip)) {
            let shares =
                prototypes.chunks_exact_mut(width).zip(&self.targets[clip * self.outputs..]);
            for (look, &share) in shares.filter(|class| *class.1 > 0.0) {
                add_scaled(look, share, &self.clips[clip][..width]);
            }
        }
        unit_length(prototypes, width)
    }

    fn weights(
        &self,
        views: &Views,
        prior: f32,
        is_used: impl Fn(usize) -> bool,
    ) -> Result<Vec<f32>> {
        let mut start = vec![0.0; views.width() * self.outputs];
        for (class, name) in self.names.centred.chunks_exact(views.mean_look().len()).enumerate() {
            let column = start[class..].iter_mut().step_by(self.outputs);
            column.zip(name).for_each(|(weight, value)| *weight = prior * value);
        }
        let used = || (0..self.clips.len()).filter(|&clip| is_used(clip));
        let vectors = Vec::from_iter(used().flat_map(|clip| views.join(&self.clips[clip])));
        let targets = used().flat_map(|clip| &self.targets[clip * self.outputs..][..self.outputs]);
        regression::fit(&vectors, &Vec::from_iter(targets.copied()), &start, self.outputs)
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
    let moments_of = [0, 1, 2]
        .map(|indicator| moments(&Vec::from_iter(indicators.iter().map(|own| own[indicator]))));
    let mut familiar = Familiar {
        means: moments_of.map(|own| own.0),
        deviations: [0, 1, 2]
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
