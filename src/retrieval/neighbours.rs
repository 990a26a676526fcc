//! Weights a corpus's sentences for a clip by their cosine with it, corrected for hubness: the
//! tendency of some sentences to be near every clip.

use base::Result;
use nn::kernels::{add_scaled, softmax, vectorised};
use rayon::prelude::*;

use super::Nearest;

/// The lower, the more a sentence is penalised for suiting every clip.
pub(crate) const HUBNESS_FLOOR: f32 = 0.1;

/// Each sentence's mean weight over batches of clips' logits, as a multiple of the uniform weight.
pub(crate) fn hubness(batches: impl Iterator<Item = Result<Vec<Vec<f32>>>>) -> Result<Vec<f32>> {
    let (mut total, mut clips) = (Vec::new(), 0);
    for batch in batches {
        let mut batch = batch?;
        batch.par_iter_mut().for_each(|logits| weigh(logits, &[]));
        for weights in &batch {
            total.resize(weights.len(), 0.0);
            add_scaled(&mut total, 1.0, weights);
            clips += 1;
        }
    }
    Ok(total.iter().map(|sum| sum * total.len() as f32 / clips as f32).collect())
}

/// The hubness penalty on each sentence's logit: ln(floor + hubness).
pub(crate) fn hubness_penalties(hubness: &[f32]) -> Vec<f32> {
    hubness.iter().map(|hubness| (HUBNESS_FLOOR + hubness).ln()).collect()
}

/// Turns a clip's logits into weights, in place: softmax(logits − hubness penalties).
pub(crate) fn weigh(logits: &mut [f32], hubness_penalties: &[f32]) {
    vectorised(
        #[inline(always)]
        || {
            add_scaled(logits, -1.0, hubness_penalties);
            softmax(logits)
        },
    );
}

/// The `most` sentences with the largest weights, rescaled to add up to `share`.
pub(crate) fn nearest(all: impl Iterator<Item = (u32, f32)>, most: usize, share: f32) -> Nearest {
    let mut nearest: Nearest = all.collect();
    if nearest.len() > most {
        nearest.select_nth_unstable_by(most, |a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        nearest = nearest[..most].to_vec();
    }
    let scale = share / nearest.iter().map(|entry| entry.1).sum::<f32>();
    nearest.iter_mut().for_each(|entry| entry.1 *= scale);
    nearest
}
