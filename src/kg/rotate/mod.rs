//! RotatE: a relation turns the head's complex vector towards the tail's.
//!
//! score = γ − Σₖ |hₖ·rₖ − tₖ|, with |rₖ| = 1. A noun–verb head is k∘noun + (1 − k)∘verb, with the
//! gate k = σ(W·[noun; verb; tail] + b).

mod fused;
mod ranking;
mod scorer;
#[cfg(test)]
mod tests;
mod training;

use std::f32::consts::PI;

use candle_core::{Device, Tensor};
use candle_nn::ops::{sigmoid, softmax};
use serde::{Deserialize, Serialize};

use super::triplets::Triplet;
use crate::Result;
use crate::nn::{Linear, Parameters, rows};
pub use ranking::Ranking;
pub(crate) use ranking::rank;
pub(crate) use scorer::LinkScorer;
pub(crate) use training::{LinkSettings, train};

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
    /// An entity's share of the gate's input as the noun, as the verb and as the tail.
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
        let gate = shape
            .gated
            .then(|| Linear::new(&mut parameters, "links.gate", 2 * width, 3 * width))
            .transpose()?;
        Ok(Self { shape, parameters, entities, phases, gate })
    }

    fn angles(&self) -> candle_core::Result<Tensor> {
        &self.phases * f64::from(PI / self.shape.bound())
    }

    fn gate_shares(&self) -> candle_core::Result<Option<Tensor>> {
        self.gate.as_ref().map(|gate| gate.forward(&self.entities)).transpose()
    }

    /// The mean over groups of −log σ(s) − Σ pᵢ log σ(−sᵢ), where p = softmax(α·sᵢ) is a constant.
    fn loss(&self, batch: &Batch) -> Result<Tensor> {
        let form = if self.entities.device().is_cpu() { fused::loss } else { Self::plain_loss };
        Ok(form(self, batch)?)
    }

    fn plain_loss(&self, batch: &Batch) -> candle_core::Result<Tensor> {
        let softplus = |x: &Tensor| x.relu()? + (x.abs()?.neg()?.exp()? + 1.0)?.log()?;
        let scores = self.plain_scores(&batch.triplets)?.reshape(((), batch.group))?;
        let (truths, corrupted) = (scores.narrow(1, 0, 1)?, scores.narrow(1, 1, batch.group - 1)?);
        let weights = softmax(&(corrupted.detach() * f64::from(batch.adversarial))?, 1)?;
        (softplus(&truths.neg()?)? + (weights * softplus(&corrupted)?)?.sum_keepdim(1)?)?.mean_all()
    }

    fn plain_scores(&self, triplets: &[Triplet]) -> candle_core::Result<Tensor> {
        let width = self.shape.dimensions;
        let column = |part: fn(&Triplet) -> u32| triplets.iter().map(part).collect::<Vec<u32>>();
        // A single head is mixed with itself, which leaves it as it is.
        let ids = [column(|t| t.head.parts().0), column(|t| t.head.parts().1), column(|t| t.tail)];
        let (mut head, tail) = (rows(&self.entities, &ids[0])?, rows(&self.entities, &ids[2])?);
        if let Some(shares) = self.gate_shares()? {
            let share = |role: usize| {
                rows(&shares.narrow(1, role * width, width)?.contiguous()?, &ids[role])
            };
            let gate = sigmoid(&((share(0)? + share(1)?)? + share(2)?)?)?.repeat((1, 2))?;
            let verb = rows(&self.entities, &ids[1])?;
            head = ((gate * (head - &verb)?)? + verb)?;
        }
        let angles = rows(&self.angles()?, &column(|t| t.relation))?;
        let (cos, sin, head, tail) =
            (angles.cos()?, angles.sin()?, head.chunk(2, 1)?, tail.chunk(2, 1)?);
        let real = (((&head[0] * &cos)? - (&head[1] * &sin)?)? - &tail[0])?;
        let imaginary = (((&head[0] * &sin)? + (&head[1] * &cos)?)? - &tail[1])?;
        let moduli = ((real.sqr()? + imaginary.sqr()?)? + f64::from(EPSILON))?.sqrt()?;
        f64::from(self.shape.margin) - moduli.sum(1)?
    }
}
