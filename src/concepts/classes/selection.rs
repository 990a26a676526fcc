//! Chooses, on held-out folds, the views of a clip that tell its labels apart.

use std::collections::BTreeMap;

use base::Result;
use nn::kernels::{dot, largest, softmax};
use nn::matrix::Matrix;
use rayon::prelude::*;

use super::classifier::input;
use super::folds::{self, FOLDS};
use super::regression;
use crate::encoders::features::{ClipViews, Scales, Views};
use crate::job::{Events, cancel};

/// The classifier trains on about this many clips, balanced by class within `OF_A_CLASS`.
const MOST_CLIPS: usize = 20_000;
const OF_A_CLASS: std::ops::RangeInclusive<usize> = 20..=2000;
/// Each class's weights start at prior × its name's embedding, and are regularised towards that, so
/// a few clips suffice where the text tower knows the class. These priors are tried in order.
const NAME_PRIORS: [f32; 3] = [20.0, 40.0, 0.0];
/// With more clips × classes than this, trials are slow and weights matter little, so few are tried.
const MOST_TO_COMPARE: usize = 200_000;
/// Other views are taken only if they lower the held-out loss to this share: less is often chance.
const MARGIN: f32 = 0.98;

/// The classifier's training set. A clip without a class has the output after the last class's.
pub(super) struct Sample<'a> {
    /// The clips' indices among all, in order.
    pub(super) chosen: Vec<usize>,
    pub(super) clips: Vec<ClipViews>,
    /// (clips, outputs): each row adds up to 1.
    pub(super) targets: Vec<f32>,
    pub(super) outputs: usize,
    pub(super) folds: Vec<usize>,
    /// Every view that some clip has.
    views: Views,
    /// The classes' centred text embeddings, if there are any.
    names: &'a [f32],
}

/// One choice of views and prior, and its results on held-out folds.
#[derive(Clone)]
pub(super) struct Trial {
    pub(super) views: Views,
    pub(super) prior: f32,
    pub(super) logits: Vec<Vec<f32>>,
    pub(super) temperature: f32,
    scales: Scales,
    loss: f32,
}

/// The views that best tell which of `count` actions each clip has among its `labels`.
pub(crate) fn views_for_actions(
    labels: &[Vec<u32>],
    count: usize,
    look: impl Fn(usize) -> Result<ClipViews> + Sync,
    events: &mut Events,
) -> Result<Views> {
    let sample = Sample::new(labels, count, &look, &[])?;
    if sample.views.described().is_empty() {
        return Ok(sample.views);
    }
    events.stage("comparing views of the clips", 0);
    Ok(sample.best_trials("actions", events)?.0.views)
}

impl<'a> Sample<'a> {
    pub(super) fn new(
        labels: &[Vec<u32>],
        count: usize,
        look: &(impl Fn(usize) -> Result<ClipViews> + Sync),
        names: &'a [f32],
    ) -> Result<Self> {
        let outputs = count + usize::from(labels.iter().any(Vec::is_empty));
        let first = |clip: usize| labels[clip].first().copied().unwrap_or(count as u32);
        let chosen = evenly((0..labels.len()).map(first), outputs);
        let clips = chosen.par_iter().map(|&clip| look(clip)).collect::<Result<Vec<_>>>()?;
        let mut targets = vec![0.0; chosen.len() * outputs];
        for (row, &clip) in targets.chunks_exact_mut(outputs).zip(&chosen) {
            let own = if labels[clip].is_empty() { &[count as u32][..] } else { &labels[clip] };
            own.iter().for_each(|&class| row[class as usize] = (own.len() as f32).recip());
        }
        let views = Views::fit(&clips);
        let appearance = views.scaled(Scales::default());
        let looks = Vec::from_iter(clips.iter().map(|clip| appearance.join(clip)));
        let looks = Vec::from_iter(looks.iter().map(Vec::as_slice));
        let folds = folds::assign(&looks, &Vec::from_iter(chosen.iter().map(|&clip| first(clip))));
        Ok(Self { chosen, clips, targets, outputs, folds, views, names })
    }

    /// The best trial and, if that needs streams besides the frames, the best that does not.
    /// `labels` is what a note calls them.
    pub(super) fn best_trials(
        &self,
        labels: &str,
        events: &mut Events,
    ) -> Result<(Trial, Option<Trial>)> {
        let is_small = self.targets.len() <= MOST_TO_COMPARE;
        let priors = match () {
            () if self.names.is_empty() => &[0.0][..],
            () if is_small => &NAME_PRIORS,
            () => &NAME_PRIORS[..1],
        };
        let or_scaled = |best: Trial, scales: Scales| -> Result<Trial> {
            if scales == best.scales {
                return Ok(best);
            }
            Ok(best.or_clearly_better(self.trial(scales, priors[0])?))
        };
        let present @ [_, _, change] = self.views.present();
        let appearance = self.trial(Scales::default(), priors[0])?;
        let of_frames = or_scaled(appearance.clone(), [0.0, 0.0, change])?;
        let mut best = of_frames.clone();
        if self.views.has_streams() {
            let mut of_all = self.trial(present, priors[0])?;
            for kind in (0..present.len()).filter(|&kind| is_small && present[kind] > 0.0) {
                for scale in [0.0, 2.0] {
                    let mut scales = of_all.scales;
                    scales[kind] = scale;
                    of_all = or_scaled(of_all, scales)?;
                }
            }
            best = best.or_clearly_better(of_all);
        }
        let [before, after] = [&appearance, &best].map(|trial| self.percent_right(trial));
        match &best.views.described()[..] {
            [] if present == Scales::default() => {}
            [] => events.note(format!(
                "on held-out clips, motion and change do not help to tell the {labels} apart, so appearance alone is used"
            )),
            used => events.note(format!(
                "on held-out clips, appearance tells {before:.0}% of the {labels} right, and {after:.0}% with these, so they are used too: {}",
                used.join(", ")
            )),
        }
        for &prior in &priors[1..] {
            let other = self.trial(best.scales, prior)?;
            best = if other.loss < best.loss { other } else { best };
        }
        let without_streams = best.views.has_streams().then_some(of_frames);
        Ok((best, without_streams))
    }

    fn trial(&self, scales: Scales, prior: f32) -> Result<Trial> {
        let views = self.views.scaled(scales);
        let of_fold = |fold: usize| self.weights(&views, prior, |clip| self.folds[clip] != fold);
        let weights = (0..FOLDS).into_par_iter().map(cancel::inherited(of_fold));
        let weights = weights.collect::<Result<Vec<_>>>()?;
        let held_out = |(clip, &fold): (&ClipViews, &usize)| {
            let input = input(&views, clip);
            Matrix::new(&input, input.len()).times(Matrix::new(&weights[fold], self.outputs))
        };
        let logits = Vec::from_iter(self.clips.iter().zip(&self.folds).map(held_out));
        let temperatures = (-12..=16).map(|step| (step as f32 / 8.0).exp2());
        let losses = temperatures.map(|temperature| (temperature, self.loss(&logits, temperature)));
        let (temperature, loss) = losses.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((1.0, 0.0));
        Ok(Trial { views, prior, logits, temperature, scales, loss })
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

    /// Whether one of the first `classes` outputs is the largest, and is a label of the clip.
    pub(super) fn is_right(&self, trial: &Trial, clip: usize, classes: usize) -> bool {
        let (logits, targets) = (&trial.logits[clip], &self.targets[clip * self.outputs..]);
        (0..classes).any(|class| targets[class] > 0.0 && logits[class] == largest(logits))
    }

    fn percent_right(&self, trial: &Trial) -> f32 {
        let right = (0..self.clips.len()).filter(|&clip| self.is_right(trial, clip, self.outputs));
        100.0 * right.count() as f32 / self.clips.len() as f32
    }

    pub(super) fn weights(
        &self,
        views: &Views,
        prior: f32,
        is_used: impl Fn(usize) -> bool,
    ) -> Result<Vec<f32>> {
        let mut start = vec![0.0; (views.width() + 1) * self.outputs];
        for (class, name) in self.names.chunks_exact(views.mean_appearance().len()).enumerate() {
            let column = start[class..].iter_mut().step_by(self.outputs);
            column.zip(name).for_each(|(weight, value)| *weight = prior * value);
        }
        let used = || (0..self.clips.len()).filter(|&clip| is_used(clip));
        let vectors = Vec::from_iter(used().flat_map(|clip| input(views, &self.clips[clip])));
        let targets = used().flat_map(|clip| &self.targets[clip * self.outputs..][..self.outputs]);
        regression::fit(&vectors, &Vec::from_iter(targets.copied()), &start, self.outputs)
    }
}

impl Trial {
    fn or_clearly_better(self, other: Self) -> Self {
        if other.loss < MARGIN * self.loss { other } else { self }
    }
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
