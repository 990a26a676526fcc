//! Chooses, on held-out folds, the views of a clip that tell its labels apart.

use std::collections::BTreeMap;

use base::Result;
use nn::kernels::{dot, largest, softmax};

use rayon::prelude::*;

use super::classifier::{input, logits};
use super::folds::{self, FOLDS};
use super::{NameVectors, regression};
use crate::encoders::features::{ClipViews, Scales, Views};
use crate::job::{Events, cancel};

/// The classifier trains on about this many clips, balanced by class within `OF_A_CLASS`.
const MOST_CLIPS: usize = 20_000;
const OF_A_CLASS: std::ops::RangeInclusive<usize> = 20..=2000;
/// Each class's weights start at prior × its name's embedding, and are regularised towards that, so
/// a few clips suffice where the text tower knows the class. These priors are tried in order.
const NAME_PRIORS: [f32; 3] = [20.0, 40.0, 0.0];
/// The video encoder's prior, as a share of that one.
const VIDEO_PRIOR: f32 = 0.5;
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
    names: &'a NameVectors,
    /// Clips played backwards, as examples of the opposite class: (the clip's index, its views, that class).
    reversed: Vec<(usize, ClipViews, usize)>,
}

/// One choice of views and prior, and its results on held-out folds.
#[derive(Clone)]
pub(super) struct Trial {
    pub(super) views: Views,
    pub(super) prior: f32,
    pub(super) logits: Vec<Vec<f32>>,
    pub(super) temperature: f32,
    /// For each fold, of the classifier that did not see it.
    weights: Vec<Vec<f32>>,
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
    let names = NameVectors::default();
    let mut sample = Sample::new(labels, count, &look, &names)?;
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
        names: &'a NameVectors,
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
        Ok(Self { chosen, clips, targets, outputs, folds, views, names, reversed: vec![] })
    }

    /// The best trial and, if that needs streams besides the frames, the best that does not.
    /// `labels` is what a note calls them.
    pub(super) fn best_trials(
        &mut self,
        labels: &str,
        events: &mut Events,
    ) -> Result<(Trial, Option<Trial>)> {
        let is_small = self.targets.len() <= MOST_TO_COMPARE;
        let priors = match () {
            () if self.names.centred.is_empty() => &[0.0][..],
            () if is_small => &NAME_PRIORS,
            () => &NAME_PRIORS[..1],
        };
        let present = self.views.present();
        let mut of_all =
            self.views.has_streams().then(|| self.trial(present, priors[0])).transpose()?;
        if let Some(first) = &of_all {
            self.reversed = self.opposites(first);
            if !self.reversed.is_empty() {
                let count = self.reversed.len();
                events.note(format!("{count} clips show another of the {labels} when played backwards, and teach that one too"));
                of_all = Some(self.trial(present, priors[0])?);
            }
        }
        let or_scaled = |best: Trial, scales: Scales| -> Result<Trial> {
            if scales == best.scales {
                return Ok(best);
            }
            Ok(best.or_clearly_better(self.trial(scales, priors[0])?))
        };
        let [_, _, change] = present;
        let appearance = self.trial(Scales::default(), priors[0])?;
        let of_frames = or_scaled(appearance.clone(), [0.0, 0.0, change])?;
        let mut best = of_frames.clone();
        if let Some(mut of_all) = of_all {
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

    /// Two classes are *opposites*, as sitting down and standing up are, if held-out clips of each,
    /// played backwards, are most often taken for the other. Returns their clips, reversed.
    fn opposites(&self, trial: &Trial) -> Vec<(usize, ClipViews, usize)> {
        let only_class = |clip: usize| {
            self.targets[clip * self.outputs..][..self.outputs]
                .iter()
                .position(|&share| share == 1.0)
        };
        let clips = Vec::from_iter(
            (0..self.clips.len()).filter_map(|clip| Some((clip, only_class(clip)?))),
        );
        let (mut taken_for, mut sizes) = (BTreeMap::<_, usize>::new(), vec![0; self.outputs]);
        for &(clip, class) in &clips {
            let logits = logits(
                &trial.views,
                &trial.weights[self.folds[clip]],
                &self.clips[clip].reversed(),
            );
            let top = largest(&logits);
            let found = logits.iter().position(|&logit| logit == top).unwrap_or(class);
            *taken_for.entry((class, found)).or_default() += 1;
            sizes[class] += 1;
        }
        let mostly = taken_for
            .into_iter()
            .filter(|&((class, _), count)| sizes[class] >= FOLDS && 2 * count > sizes[class]);
        let mostly = BTreeMap::from_iter(mostly.map(|entry| entry.0));
        let reversed = |(clip, class): (usize, usize)| {
            let other = *mostly
                .get(&class)
                .filter(|&other| *other != class && mostly.get(other) == Some(&class))?;
            Some((clip, self.clips[clip].reversed(), other))
        };
        clips.into_iter().filter_map(reversed).collect()
    }

    fn trial(&self, scales: Scales, prior: f32) -> Result<Trial> {
        let views = self.views.scaled(scales);
        let of_fold = |fold: usize| self.weights(&views, prior, |clip| self.folds[clip] != fold);
        let weights = (0..FOLDS).into_par_iter().map(cancel::inherited(of_fold));
        let weights = weights.collect::<Result<Vec<_>>>()?;
        let held_out = |(clip, &fold): (&ClipViews, &usize)| logits(&views, &weights[fold], clip);
        let logits = Vec::from_iter(self.clips.iter().zip(&self.folds).map(held_out));
        let temperatures = (-12..=16).map(|step| (step as f32 / 8.0).exp2());
        let losses = temperatures.map(|temperature| (temperature, self.loss(&logits, temperature)));
        let (temperature, loss) = losses.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((1.0, 0.0));
        Ok(Trial { views, prior, logits, temperature, weights, scales, loss })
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
        let mut start_at = |first: usize, names: &[f32], width: usize, prior: f32| {
            for (class, name) in names.chunks_exact(width).enumerate() {
                let column = start[first * self.outputs + class..].iter_mut().step_by(self.outputs);
                column.zip(name).for_each(|(weight, value)| *weight = prior * value);
            }
        };
        start_at(0, &self.names.centred, views.mean_appearance().len(), prior);
        if let Some((first, length)) = views.place_of_video() {
            start_at(
                first,
                &self.names.for_video,
                views.mean_video().len(),
                VIDEO_PRIOR * prior / length,
            );
        }
        let (mut vectors, mut targets) = (Vec::new(), Vec::new());
        for clip in (0..self.clips.len()).filter(|&clip| is_used(clip)) {
            vectors.extend(input(views, &self.clips[clip]));
            targets.extend(&self.targets[clip * self.outputs..][..self.outputs]);
        }
        for (_, clip, class) in
            self.reversed.iter().filter(|own| views.has_streams() && is_used(own.0))
        {
            vectors.extend(input(views, clip));
            targets.extend((0..self.outputs).map(|output| f32::from(output == *class)));
        }
        regression::fit(&vectors, &targets, &start, self.outputs)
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
