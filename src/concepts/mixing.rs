//! A log-linear mix of three features of a concept: p = softmax(log prior + w·features), with w
//! fitted to the labels.

use std::ops::Range;

use nalgebra::{Matrix3, Vector3};
use nn::kernels::softmax;
use rayon::prelude::*;

use super::Targets;

/// The concept models' lift, the cosine with the name, and the lift among the nearest sentences.
pub(super) const FEATURES: usize = 3;
pub(super) type Mix = [f32; FEATURES];
/// For each concept.
pub(crate) type Features = Vec<Mix>;

/// The weights that ridge regularisation draws w towards.
const PRIOR_MIX: Mix = [0.4, 0.3, 0.6];
/// The weight of ½‖w − PRIOR_MIX‖² beside the loss summed over the labels.
const RIDGE: f64 = 20.0;
const STEPS: usize = 12;
/// Far from the minimum, a whole Newton step may overshoot.
const LONGEST_STEP: f64 = 0.3;

pub(super) struct Sample<'a> {
    pub(super) features: &'a Features,
    pub(super) targets: &'a Targets,
}

pub(super) fn log_probabilities(features: &[Mix], log_priors: &[f32], mix: &Mix) -> Vec<f32> {
    let logit = |(features, prior): (&Mix, &f32)| {
        prior + features.iter().zip(mix).map(|(feature, weight)| feature * weight).sum::<f32>()
    };
    let logits: Vec<f32> = features.iter().zip(log_priors).map(logit).collect();
    let total = softmax(&mut logits.clone());
    logits.into_iter().map(|logit| logit - total).collect()
}

/// Minimises −Σ log p(target) over one kind of concept by Newton's method; the loss is convex.
pub(super) fn fit(samples: &[Sample], kind: Range<usize>, log_priors: &[f32]) -> Mix {
    let vector = |mix: &Mix| Vector3::from(*mix).cast::<f64>();
    let mut mix = PRIOR_MIX;
    for _ in 0..STEPS {
        let derivatives = |Sample { features, targets }: &Sample| {
            let targets: Vec<_> =
                targets.iter().filter(|target| kind.contains(&(target.0 as usize))).collect();
            let (mut mean, mut squares) = (Vector3::zeros(), Matrix3::zeros());
            let own = &features[if targets.is_empty() { 0..0 } else { kind.clone() }];
            let logs = log_probabilities(own, &log_priors[kind.clone()], &mix);
            for (features, log) in own.iter().map(vector).zip(logs) {
                let weighted = features * f64::from(log.exp());
                (mean, squares) = (mean + weighted, squares + weighted * features.transpose());
            }
            let term = |target: &&(u32, f32)| {
                (mean - vector(&features[target.0 as usize])) * f64::from(target.1)
            };
            let gradient: Vector3<f64> = targets.iter().map(term).sum();
            let weight: f32 = targets.iter().map(|target| target.1).sum();
            (gradient, (squares - mean * mean.transpose()) * f64::from(weight))
        };
        // Summed in order, so that threads do not change the rounding.
        let parts: Vec<_> = samples.par_iter().map(derivatives).collect();
        let start = ((vector(&mix) - vector(&PRIOR_MIX)) * RIDGE, Matrix3::identity() * RIDGE);
        let (gradient, curvature) =
            parts.iter().fold(start, |total, part| (total.0 + part.0, total.1 + part.1));
        let Some(step) = curvature.lu().solve(&gradient) else { break };
        mix = (vector(&mix) - step.cap_magnitude(LONGEST_STEP)).cast::<f32>().into();
    }
    // A feature never counts against its concept.
    mix.map(|weight| weight.max(0.0))
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;

    #[test]
    fn the_weights_that_drew_the_labels_are_found_and_no_labels_leave_the_usual() {
        let (mut generator, truth, priors) =
            (base::random::stream(1, "", 0), [1.5, 0.0, 0.7], [0.0, -1.0, 0.5, 0.0]);
        let mut clip = |_| {
            let features: Features =
                priors.map(|_| [(); FEATURES].map(|()| generator.random_range(-2.0..2.0))).into();
            let mut left = generator.random::<f32>();
            let drawn = log_probabilities(&features, &priors, &truth).iter().position(|log| {
                left -= log.exp();
                left < 0.0
            });
            (features, vec![(drawn.unwrap_or(0) as u32, 1.0)])
        };
        let clips: Vec<(Features, Targets)> = (0..4000).map(&mut clip).collect();
        let samples: Vec<_> =
            clips.iter().map(|(features, targets)| Sample { features, targets }).collect();
        let found = fit(&samples, 0..4, &priors);
        let is_near = found.iter().zip(truth).all(|(found, truth)| (found - truth).abs() < 0.1);
        assert!(is_near, "{found:?}");
        assert_eq!(fit(&[], 0..4, &priors), PRIOR_MIX);
    }
}
