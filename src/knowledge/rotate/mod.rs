//! RotatE: a relation turns the head's complex vector towards the tail's.
//!
//! score = γ − Σₖ |hₖ·rₖ − tₖ|, with |rₖ| = 1. A noun–verb head is k∘noun + (1 − k)∘verb, with the
//! gate k = σ(W·[noun; verb; tail] + b).

#[cfg(feature = "bench")]
pub(crate) mod bench;
mod fused;
mod gpu;
mod ranking;
mod scorer;
#[cfg(test)]
mod tests;
mod training;

use std::f32::consts::PI;

use base::Result;
use candle_core::{Device, Tensor};
use candle_nn::ops::softmax;
use nn::{Linear, Optimiser, Parameters};
use serde::{Deserialize, Serialize};

use super::triplets::Triplet;
pub use ranking::Ranking;
pub(crate) use ranking::rank;
pub(crate) use scorer::LinkScorer;
pub(crate) use training::{LinkSettings, NEGATIVES, train};

/// Keeps the gradient of a modulus finite at zero.
const EPSILON: f32 = 1e-12;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub(crate) entities: usize,
    pub(crate) relations: usize,
    pub(crate) dimensions: usize,
    pub(crate) margin: f32,
    /// Whether there are noun–verb heads.
    pub(crate) gated: bool,
}

impl Shape {
    /// Everything starts uniform in ± this.
    fn bound(self) -> f32 {
        (self.margin + 2.0) / self.dimensions as f32
    }
}

pub(crate) struct RotatE {
    pub(crate) shape: Shape,
    pub(crate) parameters: Parameters,
    /// (entities, 2·dimensions): real parts, then imaginary parts.
    entities: Tensor,
    /// (relations, dimensions), on the entities' scale, so that both learn at one pace.
    phases: Tensor,
    /// Maps an entity to its three terms ("shares") of the gate's logit: as noun, verb and tail.
    gate: Option<Linear>,
}

/// Groups of equal size: a true triplet, then corrupted ones.
struct Batch {
    triplets: Vec<Triplet>,
    group: usize,
    /// α: how much more the corrupted triplets that score best count.
    adversarial: f32,
}

impl RotatE {
    pub(crate) fn new(shape: Shape, seed: u64, device: &Device) -> Result<Self> {
        let mut parameters = Parameters::new(seed, device);
        let width = shape.dimensions;
        let entities =
            parameters.uniform("links.entities", (shape.entities, 2 * width), shape.bound())?;
        let phases = parameters.uniform("links.phases", (shape.relations, width), shape.bound())?;
        let new_gate = || Linear::new(&mut parameters, "links.gate", 2 * width, 3 * width);
        let gate = shape.gated.then(new_gate).transpose()?;
        Ok(Self { shape, parameters, entities, phases, gate })
    }

    fn angles(&self) -> candle_core::Result<Tensor> {
        &self.phases * f64::from(PI / self.shape.bound())
    }

    fn gate_shares(&self) -> candle_core::Result<Option<Tensor>> {
        self.gate.as_ref().map(|gate| gate.forward(&self.entities)).transpose()
    }

    /// The mean over groups of −log σ(s) − Σ pᵢ log σ(−sᵢ), where p = softmax(α·sᵢ) is a constant.
    /// On a CPU, most of the entities' gradient is returned separately, for [`Optimiser::step_with`].
    fn loss(&self, batch: &Batch) -> Result<(Tensor, Option<Tensor>)> {
        if nn::gpu::is_used(self.entities.device()) {
            return Ok((batch.loss(&gpu::scores(self, &batch.triplets)?)?, None));
        }
        let (loss, of_entities) = fused::loss(self, batch)?;
        Ok((loss, Some(of_entities)))
    }

    fn step(&self, batch: &Batch, optimiser: &mut Optimiser, learning_rate: f32) -> Result<f32> {
        let (loss, of_entities) = self.loss(batch)?;
        optimiser.step_with(&loss, of_entities.map(|own| (&self.entities, own)), learning_rate)
    }
}

impl Batch {
    fn loss(&self, scores: &Tensor) -> candle_core::Result<Tensor> {
        let softplus = |x: &Tensor| x.relu()? + (x.abs()?.neg()?.exp()? + 1.0)?.log()?;
        let scores = scores.reshape(((), self.group))?;
        let (truths, corrupted) = (scores.narrow(1, 0, 1)?, scores.narrow(1, 1, self.group - 1)?);
        let weights = softmax(&(corrupted.detach() * f64::from(self.adversarial))?, 1)?;
        (softplus(&truths.neg()?)? + (weights * softplus(&corrupted)?)?.sum_keepdim(1)?)?.mean_all()
    }
}
