//! RotatE's loss on slices, differentiated by hand: no tensor of negatives is ever built.

use candle_core::{Result, Tensor};
use nn::fused::{loss_with_gradients, values, with_values};
use nn::kernels::{add_on_threads, add_scaled, sigmoid, softmax, sum, vectorised};
use rayon::prelude::*;

use super::{Batch, EPSILON, RotatE};
use crate::knowledge::triplets::{Head, Triplet};

struct Gradients {
    entities: Vec<f32>,
    angles: Vec<f32>,
    gate_shares: Vec<f32>,
}

struct Weights<'a> {
    entities: &'a [f32],
    gate_shares: &'a [f32],
    cos: Vec<f32>,
    sin: Vec<f32>,
    width: usize,
}

/// What the backward pass needs of one triplet. Complex vectors are real parts, then imaginary.
#[derive(Clone)]
struct Activations {
    gate: Vec<f32>,
    head: Vec<f32>,
    /// (h·r − t) / |h·r − t|
    direction: Vec<f32>,
}

/// Returns the loss and, separately, the entities' gradient. The loss's own graph carries only the
/// part of that gradient that passes through the gate.
pub(super) fn loss(rotate: &RotatE, batch: &Batch) -> Result<(Tensor, Tensor)> {
    let (angles, gate_shares) = (rotate.angles()?, rotate.gate_shares()?);
    let (sin, cos) = values(&angles)?.par_iter().map(|angle| angle.sin_cos()).unzip();
    let groups = batch.triplets.len() / batch.group;
    // Each shard fills tables of its own. A fixed count keeps the sums the same on any machine.
    let shards = 1 << (batch.triplets.len() / rotate.shape.entities / 2).clamp(2, 8).ilog2();
    let shard = groups.div_ceil(shards) * batch.group;
    let no_shares = Tensor::new::<&[f32]>(&[], angles.device())?;
    let tables = [&rotate.entities, gate_shares.as_ref().unwrap_or(&no_shares)];
    let mut shards: Vec<(f32, Gradients)> = with_values(tables, |[entities, gate_shares]| {
        let model = Weights { entities, gate_shares, cos, sin, width: rotate.shape.dimensions };
        let of_shard = |triplets| {
            vectorised(
                #[inline(always)]
                || model.shard(triplets, batch, rotate.shape.margin, (groups as f32).recip()),
            )
        };
        batch.triplets.par_chunks(shard).map(of_shard).collect()
    })?;
    let (mut loss, mut sums) = shards.remove(0);
    for (shard_loss, shard) in shards {
        loss += shard_loss;
        add_on_threads(&mut sums.entities, &shard.entities);
        add_on_threads(&mut sums.angles, &shard.angles);
        add_on_threads(&mut sums.gate_shares, &shard.gate_shares);
    }
    let of_gate = gate_shares.as_ref().map(|shares| (shares, sums.gate_shares));
    let loss = loss_with_gradients(loss, [(&angles, sums.angles)].into_iter().chain(of_gate))?;
    Ok((loss, Tensor::from_vec(sums.entities, rotate.entities.shape(), angles.device())?))
}

fn softplus(x: f32) -> f32 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

/// The real and imaginary parts in row `index`.
#[inline(always)]
fn parts(table: &[f32], index: u32, width: usize) -> (&[f32], &[f32]) {
    table[index as usize * 2 * width..][..2 * width].split_at(width)
}

/// Where the noun's, the verb's and the tail's shares of the gate start.
#[inline(always)]
fn share_offsets(noun: u32, verb: u32, tail: u32, width: usize) -> [usize; 3] {
    [3 * noun as usize * width, (3 * verb as usize + 1) * width, (3 * tail as usize + 2) * width]
}

impl Weights<'_> {
    #[inline(always)]
    fn shard(
        &self,
        triplets: &[Triplet],
        batch: &Batch,
        margin: f32,
        share: f32,
    ) -> (f32, Gradients) {
        let zeros = |length: usize| vec![0.0; length];
        let mut sums = Gradients {
            entities: zeros(self.entities.len()),
            angles: zeros(self.cos.len()),
            gate_shares: zeros(self.gate_shares.len()),
        };
        let saved = Activations {
            gate: zeros(self.width),
            head: zeros(2 * self.width),
            direction: zeros(2 * self.width),
        };
        let (mut activations, mut scratch) = (vec![saved; batch.group], zeros(2 * self.width));
        let (mut loss, mut scores, mut weights) = (0.0, zeros(batch.group), zeros(batch.group));
        for group in triplets.chunks_exact(batch.group) {
            for (index, triplet) in group.iter().enumerate() {
                scores[index] =
                    margin - self.distance(triplet, &mut activations[index], &mut scratch);
                weights[index] = batch.adversarial * scores[index];
            }
            softmax(&mut weights[1..]);
            weights[0] = 1.0;
            for (index, triplet) in group.iter().enumerate() {
                let sign = if index == 0 { -1.0 } else { 1.0 };
                loss += share * weights[index] * softplus(sign * scores[index]);
                let of_distance = -share * weights[index] * sign * sigmoid(sign * scores[index]);
                // Most negatives are so far off that they would add nothing to an f32 sum.
                if of_distance.abs() > 1e-8 * share {
                    self.backward(
                        triplet,
                        &activations[index],
                        of_distance,
                        &mut sums,
                        &mut scratch,
                    );
                }
            }
        }
        (loss, sums)
    }

    #[inline(always)]
    fn rotation(&self, relation: u32) -> (&[f32], &[f32]) {
        let start = relation as usize * self.width;
        (&self.cos[start..][..self.width], &self.sin[start..][..self.width])
    }

    #[inline(always)]
    fn distance(&self, triplet: &Triplet, saved: &mut Activations, scratch: &mut [f32]) -> f32 {
        let (width, entities) = (self.width, self.entities);
        let (head_re, head_im) = saved.head[..2 * width].split_at_mut(width);
        let (noun_re, noun_im) = parts(entities, triplet.head.parts().0, width);
        if let Head::Pair(noun, verb) = triplet.head {
            let [first, second, third] = share_offsets(noun, verb, triplet.tail, width);
            let shares = self.gate_shares;
            let (first, second, third) =
                (&shares[first..][..width], &shares[second..][..width], &shares[third..][..width]);
            let (verb_re, verb_im) = parts(entities, verb, width);
            let gate = &mut saved.gate[..width];
            for k in 0..width {
                gate[k] = sigmoid(first[k] + second[k] + third[k]);
            }
            for k in 0..width {
                head_re[k] = verb_re[k] + gate[k] * (noun_re[k] - verb_re[k]);
                head_im[k] = verb_im[k] + gate[k] * (noun_im[k] - verb_im[k]);
            }
        } else {
            head_re.copy_from_slice(noun_re);
            head_im.copy_from_slice(noun_im);
        }
        let (cos, sin) = self.rotation(triplet.relation);
        let (tail_re, tail_im) = parts(entities, triplet.tail, width);
        let (along_re, along_im) = saved.direction[..2 * width].split_at_mut(width);
        let moduli = &mut scratch[..width];
        for k in 0..width {
            along_re[k] = head_re[k] * cos[k] - head_im[k] * sin[k] - tail_re[k];
            along_im[k] = head_re[k] * sin[k] + head_im[k] * cos[k] - tail_im[k];
        }
        for k in 0..width {
            moduli[k] = (along_re[k] * along_re[k] + along_im[k] * along_im[k] + EPSILON).sqrt();
            let inverse = moduli[k].recip();
            along_re[k] *= inverse;
            along_im[k] *= inverse;
        }
        sum(moduli)
    }

    #[inline(always)]
    fn backward(
        &self,
        triplet: &Triplet,
        saved: &Activations,
        upstream: f32,
        sums: &mut Gradients,
        scratch: &mut [f32],
    ) {
        let width = self.width;
        let start = |entity: u32| entity as usize * 2 * width;
        let (cos, sin) = self.rotation(triplet.relation);
        let (along_re, along_im) = parts(&saved.direction, 0, width);
        let (head_re, head_im) = parts(&saved.head, 0, width);
        let (of_re, of_im) = scratch[..2 * width].split_at_mut(width);
        for k in 0..width {
            of_re[k] = upstream * (along_re[k] * cos[k] + along_im[k] * sin[k]);
            of_im[k] = upstream * (along_im[k] * cos[k] - along_re[k] * sin[k]);
        }
        let of_angles = &mut sums.angles[triplet.relation as usize * width..][..width];
        for k in 0..width {
            of_angles[k] += of_im[k] * head_re[k] - of_re[k] * head_im[k];
        }
        add_scaled(&mut sums.entities[start(triplet.tail)..], -upstream, &saved.direction);

        let Head::Pair(noun, verb) = triplet.head else {
            return add_scaled(&mut sums.entities[start(triplet.head.parts().0)..], 1.0, scratch);
        };
        let gate = &saved.gate[..width];
        for (offset, of_head) in [(0, &*of_re), (width, &*of_im)] {
            let of_noun = &mut sums.entities[start(noun) + offset..][..width];
            for k in 0..width {
                of_noun[k] += gate[k] * of_head[k];
            }
            let of_verb = &mut sums.entities[start(verb) + offset..][..width];
            for k in 0..width {
                of_verb[k] += (1.0 - gate[k]) * of_head[k];
            }
        }
        // h − verb = gate·(noun − verb), which is the first factor of the gate's derivative too.
        let (verb_re, verb_im) = parts(self.entities, verb, width);
        for k in 0..width {
            of_re[k] = (of_re[k] * (head_re[k] - verb_re[k])
                + of_im[k] * (head_im[k] - verb_im[k]))
                * (1.0 - gate[k]);
        }
        for offset in share_offsets(noun, verb, triplet.tail, width) {
            add_scaled(&mut sums.gate_shares[offset..], 1.0, of_re);
        }
    }
}
