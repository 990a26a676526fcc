//! Adam and RMSprop, with gradient clipping and state that can be saved.

mod gradients;
mod update;

use std::ops::Range;

use base::{Error, Result};
use candle_core::{Tensor, Var};
use serde::{Deserialize, Serialize};

use super::parameters::saved_like;
use super::{NamedTensors, Parameters};
pub use gradients::{Gradients, shard_size};
use update::Update;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Algorithm {
    Adam,
    Rmsprop,
}

#[derive(Clone, Copy)]
pub struct OptimiserSettings {
    pub algorithm: Algorithm,
    /// Adds l2/2 · ‖θ‖² to the loss.
    pub l2: f32,
    /// The largest norm of the whole gradient; 0 for no limit.
    pub clip: f32,
}

pub struct Optimiser {
    settings: OptimiserSettings,
    /// Adam's β₁.
    momentum: f32,
    slots: Vec<Slot>,
    steps: u32,
}

struct Slot {
    name: String,
    parameter: Var,
    /// Running means of the gradient (row 0) and of its square (row 1).
    moments: Tensor,
}

impl Optimiser {
    pub const DIVERGED: &str = "training diverged";

    pub fn new(models: &[&Parameters], settings: OptimiserSettings) -> Result<Self> {
        let slots = models.iter().flat_map(|model| model.variables()).map(|(name, parameter)| {
            let moments = crate::gpu::zeros((2, parameter.elem_count()), parameter.device())?;
            Ok(Slot { name: name.clone(), parameter: parameter.clone(), moments })
        });
        Ok(Self { settings, momentum: 0.9, slots: slots.collect::<Result<_>>()?, steps: 0 })
    }

    pub fn adam(models: &[&Parameters], clip: f32) -> Result<Self> {
        Self::new(models, OptimiserSettings { algorithm: Algorithm::Adam, l2: 0.0, clip })
    }

    pub fn with_momentum(self, momentum: f32) -> Self {
        Self { momentum, ..self }
    }

    /// Takes one step down `loss`, and returns its value. Changes nothing if it is not finite.
    pub fn step(&mut self, loss: &Tensor, learning_rate: f32) -> Result<f32> {
        self.step_with(loss, None, learning_rate)
    }

    /// Like [`Self::step`], plus a `known` term of one parameter's gradient that `loss` leaves out.
    /// For a large table this saves much, since candle adds each gradient to zeros, on one thread.
    pub fn step_with(
        &mut self,
        loss: &Tensor,
        known: Option<(&Tensor, Tensor)>,
        learning_rate: f32,
    ) -> Result<f32> {
        let mut gradients = Gradients::of(loss, &self.slots)?;
        if let Some((parameter, gradient)) = known {
            gradients.add(parameter, gradient, &self.slots)?;
        }
        self.descend(gradients, learning_rate)
    }

    /// Takes one step down the weighted mean of the shards' losses, which threads compute in parallel.
    pub fn step_over(
        &mut self,
        weights: &[f32],
        learning_rate: f32,
        loss: impl Fn(usize) -> Result<Tensor> + Sync,
    ) -> Result<f32> {
        self.descend(self.gradients(weights, 0..weights.len(), loss)?, learning_rate)
    }

    /// The part of the weighted mean's gradients that comes from `shards`. The caller sums the parts.
    pub fn gradients(
        &self,
        weights: &[f32],
        shards: Range<usize>,
        loss: impl Fn(usize) -> Result<Tensor> + Sync,
    ) -> Result<Gradients> {
        let total = f64::from(weights.iter().sum::<f32>());
        let share = |shard: usize| Ok((loss(shard)? * (f64::from(weights[shard]) / total))?);
        Gradients::of_shards(shards, &self.slots, &share)
    }

    /// In the order of their gradients.
    pub fn parameters(&self) -> impl Iterator<Item = &Var> {
        self.slots.iter().map(|slot| &slot.parameter)
    }

    /// Applies the gradients, and returns their loss.
    pub fn descend(&mut self, gradients: Gradients, learning_rate: f32) -> Result<f32> {
        // Entering the pool costs as much as a small parameter, so it is done once for them all.
        match self.slots.iter().any(|slot| crate::gpu::is_used(slot.moments.device())) {
            true => self.apply(gradients, learning_rate),
            false => rayon::scope(|_| self.apply(gradients, learning_rate)),
        }
    }

    fn apply(&mut self, gradients: Gradients, learning_rate: f32) -> Result<f32> {
        let Gradients { loss, gradients } = gradients;
        let norm = update::norm(&Vec::from_iter(gradients.iter().flatten()))?;
        if !(loss + norm).is_finite() {
            let problem = format!("{} (loss {loss}, gradient norm {norm})", Self::DIVERGED);
            return Err(Error::Compute(problem));
        }
        self.steps += 1;
        let update = self.update(learning_rate, norm);
        for (slot, gradient) in self.slots.iter().zip(&gradients) {
            let Some(gradient) = gradient else { continue };
            update.apply(&slot.parameter, &slot.moments, gradient)?;
        }
        Ok(loss)
    }

    /// RMSprop is Adam without momentum and without bias correction.
    fn update(&self, learning_rate: f32, norm: f32) -> Update {
        let OptimiserSettings { algorithm, l2, clip } = self.settings;
        let corrected = |decay: f32| 1.0 / (1.0 - decay.powf(self.steps as f32));
        let (decay, mean_correction, square_correction) = match algorithm {
            Algorithm::Adam => ([self.momentum, 0.999], corrected(self.momentum), corrected(0.999)),
            Algorithm::Rmsprop => ([0.0, 0.99], 1.0, 1.0),
        };
        let scale = if clip > 0.0 && norm > clip { clip / norm } else { 1.0 };
        Update { scale, l2, decay, rate: learning_rate * mean_correction, square_correction }
    }

    pub fn snapshot(&self) -> Result<NamedTensors> {
        let mut state = NamedTensors::from([("optimiser.steps".into(), self.steps_tensor()?)]);
        for slot in &self.slots {
            state.insert(format!("optimiser.{}", slot.name), slot.moments.copy()?);
        }
        Ok(state)
    }

    pub fn restore(&mut self, saved: &NamedTensors) -> Result<()> {
        self.steps = saved_like(saved, "optimiser.steps", &self.steps_tensor()?)?.to_scalar()?;
        for slot in &mut self.slots {
            let name = format!("optimiser.{}", slot.name);
            slot.moments = saved_like(saved, &name, &slot.moments)?.copy()?;
        }
        Ok(())
    }

    fn steps_tensor(&self) -> candle_core::Result<Tensor> {
        Tensor::new(self.steps, &candle_core::Device::Cpu)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fused::values;
    use crate::testing::*;

    fn start(algorithm: Algorithm) -> (Parameters, Tensor, Optimiser) {
        let mut parameters = new_parameters();
        let weight = parameters.uniform("weight", 5, 0.0).unwrap();
        set_reference_weights(&parameters);
        let settings = OptimiserSettings { algorithm, l2: 0.01, clip: 0.5 };
        let optimiser = Optimiser::new(&[&parameters], settings).unwrap();
        (parameters, weight, optimiser)
    }

    fn descend(optimiser: &mut Optimiser, weight: &Tensor, steps: usize) {
        for _ in 0..steps {
            let loss = (weight - 0.3).unwrap().sqr().unwrap().sum_all().unwrap();
            optimiser.step(&loss, 0.05).unwrap();
        }
    }

    #[test]
    fn both_algorithms_match_pytorch_also_on_a_gpu() {
        for (algorithm, name) in [(Algorithm::Adam, "adam"), (Algorithm::Rmsprop, "rmsprop")] {
            assert_same_on_a_gpu(|| {
                let (_, weight, mut optimiser) = start(algorithm);
                descend(&mut optimiser, &weight, 6);
                assert_close(&values(&weight).unwrap(), &reference(name), name);
                vec![values(&weight).unwrap()]
            });
        }
    }

    #[test]
    fn the_norm_covers_every_chunk_also_on_a_gpu() {
        assert_same_on_a_gpu(|| {
            let [long, short] =
                [2 * update::CHUNK + 5, 3].map(|size| reference_tensor("", &[size]));
            let squares = Tensor::cat(&[&long, &short], 0).unwrap().sqr().unwrap().sum_all();
            let norm = vec![update::norm(&[&long, &short]).unwrap()];
            assert_close(&norm, &values(&squares.unwrap().sqrt().unwrap()).unwrap(), "the norm");
            vec![norm]
        });
    }

    #[test]
    fn a_step_over_shards_is_a_step_down_their_weighted_mean() {
        const TARGETS: [f64; 3] = [0.1, 0.7, -0.2];
        let loss = |weight: &Tensor, shard: usize| (weight - TARGETS[shard])?.sqr()?.sum_all();
        let [(_, whole, mut first), (_, split, mut second)] = [Algorithm::Adam; 2].map(start);
        for _ in 0..3 {
            let losses = [0, 1, 1, 2].map(|shard| loss(&whole, shard).unwrap());
            let mean = Tensor::stack(&losses, 0).unwrap().mean_all().unwrap();
            let sharded =
                second.step_over(&[1.0, 2.0, 1.0], 0.05, |shard| Ok(loss(&split, shard)?));
            assert_close(&[sharded.unwrap()], &[first.step(&mean, 0.05).unwrap()], "loss");
        }
        assert_close(&values(&split).unwrap(), &values(&whole).unwrap(), "weights");
    }

    #[test]
    fn a_known_gradient_is_added_to_that_of_the_loss() {
        let [(_, whole, mut first), (_, split, mut second)] = [Algorithm::Adam; 2].map(start);
        let squares = |weight: &Tensor| weight.sqr().unwrap().sum_all().unwrap();
        for _ in 0..3 {
            first.step(&(squares(&whole) - whole.sum_all().unwrap()).unwrap(), 0.05).unwrap();
            let known = (&split, split.ones_like().unwrap().neg().unwrap());
            second.step_with(&squares(&split), Some(known), 0.05).unwrap();
        }
        assert_close(&values(&split).unwrap(), &values(&whole).unwrap(), "weights");
    }

    #[test]
    fn a_restored_optimiser_goes_on_exactly() {
        let (parameters, weight, mut optimiser) = start(Algorithm::Adam);
        descend(&mut optimiser, &weight, 3);
        let (resumed_parameters, resumed_weight, mut resumed) = start(Algorithm::Adam);
        resumed_parameters.restore(&parameters.snapshot().unwrap()).unwrap();
        resumed.restore(&optimiser.snapshot().unwrap()).unwrap();
        descend(&mut optimiser, &weight, 3);
        descend(&mut resumed, &resumed_weight, 3);
        assert_eq!(values(&weight).unwrap(), values(&resumed_weight).unwrap());
    }

    #[test]
    fn a_nan_loss_is_refused_and_changes_nothing() {
        let (_, weight, mut optimiser) = start(Algorithm::Adam);
        let before = values(&weight).unwrap();
        let loss = (&weight - 9.0).unwrap().log().unwrap().sum_all().unwrap();
        assert!(optimiser.step(&loss, 0.1).unwrap_err().to_string().contains("diverged"));
        assert_eq!(values(&weight).unwrap(), before);
    }
}
