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
    // Whenever the list is twice too long it is cut, and its least weight becomes a bar to entry.
    let (mut nearest, mut bar) = (Nearest::with_capacity(2 * most), f32::NEG_INFINITY);
    let cut = |nearest: &mut Nearest| {
        let best_first = |a: &(u32, f32), b: &(u32, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
        let bar = nearest.select_nth_unstable_by(most, best_first).1.1;
        nearest.truncate(most);
        bar
    };
    for entry in all {
        if entry.1 >= bar || entry.1.is_nan() {
            nearest.push(entry);
            if nearest.len() > 2 * most {
                bar = cut(&mut nearest);
            }
        }
    }
    if nearest.len() > most {
        cut(&mut nearest);
    }
    // In the corpus's order, their vectors are read from memory faster.
    nearest.sort_unstable_by_key(|entry| entry.0);
    let scale = share / nearest.iter().map(|entry| entry.1).sum::<f32>();
    nearest.iter_mut().for_each(|entry| entry.1 *= scale);
    nearest.shrink_to_fit();
    nearest
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_nearest_are_those_that_sorting_finds_also_among_ties() {
        let mut all = Vec::from_iter((0..500).map(|number| (number, (number * 37 % 101) as f32)));
        let found = super::nearest(all.iter().copied(), 12, 1.0).into_iter().map(|entry| entry.0);
        all.sort_by(|a, b| b.1.total_cmp(&a.1));
        let expected = all[..12].iter().map(|entry| entry.0);
        assert_eq!(std::collections::BTreeSet::from_iter(found), expected.collect());
    }
}
