//! Adam and RMSprop, with gradient clipping and state that can be saved.

use candle_core::{CpuStorage, DType, InplaceOp2, InplaceOp3, Layout, Tensor, Var};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::fused::{slice, with_values};
use super::kernels::{dot, vectorised};
use super::parameters::saved_like;
use super::{NamedTensors, Parameters};
use crate::{Error, Result};

const EPSILON: f32 = 1e-8;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Algorithm {
    Adam,
    Rmsprop,
}

#[derive(Clone, Copy)]
pub(crate) struct OptimiserSettings {
    pub(crate) algorithm: Algorithm,
    /// Adds l2/2 · ‖θ‖² to the loss.
    pub(crate) l2: f32,
    /// The largest norm of the whole gradient; 0 for no limit.
    pub(crate) clip: f32,
}

pub(crate) struct Optimiser {
    settings: OptimiserSettings,
    /// Adam's β₁.
    momentum: f32,
    slots: Vec<Slot>,
    steps: u32,
}

/// A loss, and its gradient for each slot.
type Slope = (f32, Vec<Option<Tensor>>);

struct Slot {
    name: String,
    parameter: Var,
    /// Running means of the gradient (row 0) and of its square (row 1).
    moments: Tensor,
}

impl Optimiser {
    pub(crate) fn new(models: &[&Parameters], settings: OptimiserSettings) -> Result<Self> {
        let slots = models.iter().flat_map(|model| model.variables()).map(|(name, parameter)| {
            let moments =
                Tensor::zeros((2, parameter.elem_count()), DType::F32, parameter.device())?;
            Ok(Slot { name: name.clone(), parameter: parameter.clone(), moments })
        });
        Ok(Self { settings, momentum: 0.9, slots: slots.collect::<Result<_>>()?, steps: 0 })
    }

    pub(crate) fn adam(models: &[&Parameters], clip: f32) -> Result<Self> {
        Self::new(models, OptimiserSettings { algorithm: Algorithm::Adam, l2: 0.0, clip })
    }

    pub(crate) fn with_momentum(self, momentum: f32) -> Self {
        Self { momentum, ..self }
    }

    /// Takes one step down `loss`, and returns its value. Changes nothing if it is not finite.
    pub(crate) fn step(&mut self, loss: &Tensor, learning_rate: f32) -> Result<f32> {
        self.step_with(loss, learning_rate, loss.device().is_cpu())
    }

    /// The same for the mean loss of some `shards`, each on a thread of its own.
    pub(crate) fn step_over<S: Sync>(
        &mut self,
        shards: &[S],
        learning_rate: f32,
        loss: impl Fn(usize, &S) -> Result<Tensor> + Sync,
    ) -> Result<f32> {
        let share = (shards.len() as f64).recip();
        let parts = shards.par_iter().with_max_len(1).enumerate();
        let parts = parts.map(|(number, shard)| self.gradients(&(loss(number, shard)? * share)?));
        let (mut value, mut totals) = (0.0, vec![None; self.slots.len()]);
        for (own, gradients) in parts.collect::<Result<Vec<_>>>()? {
            value += own;
            for (total, gradient) in totals.iter_mut().zip(gradients) {
                *total = match (total.take(), gradient) {
                    (Some(total), Some(gradient)) => Some((gradient + total)?),
                    (total, gradient) => total.or(gradient),
                };
            }
        }
        let fused = self.slots.iter().all(|slot| slot.parameter.device().is_cpu());
        self.descend((value, totals), learning_rate, fused)
    }

    fn step_with(&mut self, loss: &Tensor, learning_rate: f32, fused: bool) -> Result<f32> {
        self.descend(self.gradients(loss)?, learning_rate, fused)
    }

    fn gradients(&self, loss: &Tensor) -> Result<Slope> {
        let store = loss.backward()?;
        let gradients =
            self.slots.iter().map(|slot| store.get(&slot.parameter).map(Tensor::detach));
        Ok((loss.to_scalar()?, gradients.collect()))
    }

    fn descend(
        &mut self,
        (value, gradients): Slope,
        learning_rate: f32,
        fused: bool,
    ) -> Result<f32> {
        let norm = norm(gradients.iter().flatten(), fused)?;
        if !(value + norm).is_finite() {
            return Err(Error::Compute(format!(
                "training diverged (loss {value}, gradient norm {norm}); lower the learning rate"
            )));
        }
        self.steps += 1;
        let update = self.update(learning_rate, norm);
        for (slot, gradient) in self.slots.iter_mut().zip(gradients) {
            match gradient {
                Some(gradient) if fused => {
                    slot.moments.inplace_op3(
                        &gradient.contiguous()?,
                        &slot.parameter,
                        &Average(update),
                    )?;
                    slot.parameter.inplace_op2(&slot.moments, &Descend(update))?;
                }
                Some(gradient) => update.apply_plain(slot, &gradient)?,
                None => {}
            }
        }
        Ok(value)
    }

    /// RMSprop is Adam without momentum and without the correction for starting at zero.
    fn update(&self, learning_rate: f32, norm: f32) -> Update {
        let OptimiserSettings { algorithm, l2, clip } = self.settings;
        let corrected = |decay: f32| 1.0 / (1.0 - decay.powf(self.steps as f32));
        let (decay, correction) = match algorithm {
            Algorithm::Adam => {
                ([self.momentum, 0.999], [corrected(self.momentum), corrected(0.999)])
            }
            Algorithm::Rmsprop => ([0.0, 0.99], [1.0, 1.0]),
        };
        let scale = if clip > 0.0 && norm > clip { clip / norm } else { 1.0 };
        Update {
            scale,
            l2,
            decay,
            rate: learning_rate * correction[0],
            square_correction: correction[1],
        }
    }

    pub(crate) fn snapshot(&self) -> Result<NamedTensors> {
        let mut state = NamedTensors::from([("optimiser.steps".into(), self.steps_tensor()?)]);
        for slot in &self.slots {
            state.insert(format!("optimiser.{}", slot.name), slot.moments.copy()?);
        }
        Ok(state)
    }

    pub(crate) fn restore(&mut self, saved: &NamedTensors) -> Result<()> {
        self.steps = saved_like(saved, "optimiser.steps", &self.steps_tensor()?)?.to_scalar()?;
        for slot in &mut self.slots {
            slot.moments =
                saved_like(saved, &format!("optimiser.{}", slot.name), &slot.moments)?.copy()?;
        }
        Ok(())
    }

    fn steps_tensor(&self) -> candle_core::Result<Tensor> {
        Tensor::new(self.steps, &candle_core::Device::Cpu)
    }
}

fn norm<'a>(gradients: impl Iterator<Item = &'a Tensor>, fused: bool) -> Result<f32> {
    let mut total = 0.0;
    for gradient in gradients {
        total += if fused {
            with_values([gradient], |[gradient]| dot(gradient, gradient))?
        } else {
            gradient.sqr()?.sum_all()?.to_scalar::<f32>()?
        };
    }
    Ok(total.sqrt())
}

/// g = scale·∇ + l2·θ;  m ← d₀m + (1 − d₀)g;  v ← d₁v + (1 − d₁)g²;  θ ← θ − rate·m/(√(c·v) + ε)
#[derive(Clone, Copy)]
struct Update {
    scale: f32,
    l2: f32,
    decay: [f32; 2],
    rate: f32,
    square_correction: f32,
}

impl Update {
    fn apply_plain(self, slot: &mut Slot, gradient: &Tensor) -> candle_core::Result<()> {
        let times = |tensor: &Tensor, factor: f32| tensor.affine(factor.into(), 0.0);
        let parameter = slot.parameter.detach().flatten_all()?;
        let gradient =
            (times(&gradient.flatten_all()?, self.scale)? + times(&parameter, self.l2)?)?;
        let average = |row: usize, new: &Tensor| {
            times(&slot.moments.get(row)?, self.decay[row])? + times(new, 1.0 - self.decay[row])?
        };
        let (mean, square) = (average(0, &gradient)?, average(1, &gradient.sqr()?)?);
        let spread = (times(&square, self.square_correction)?.sqrt()? + f64::from(EPSILON))?;
        let moved = (parameter - (times(&mean, self.rate)? / spread)?)?;
        slot.moments = Tensor::stack(&[mean, square], 0)?;
        slot.parameter.set(&moved.reshape(slot.parameter.shape())?)
    }
}

/// Parameters and moments own all of their storage.
fn whole(storage: &mut CpuStorage) -> candle_core::Result<&mut [f32]> {
    match storage {
        CpuStorage::F32(values) => Ok(values),
        _ => candle_core::bail!("parameters must be f32"),
    }
}

/// Zero for values so small that they would decay into the slow, subnormal range.
#[inline(always)]
fn flushed(value: f32) -> f32 {
    if value.abs() < 1e-30 { 0.0 } else { value }
}

struct Average(Update);

impl InplaceOp3 for Average {
    fn name(&self) -> &'static str {
        "average-gradient"
    }

    fn cpu_fwd(
        &self,
        moments: &mut CpuStorage,
        _: &Layout,
        gradient: &CpuStorage,
        gradient_layout: &Layout,
        parameter: &CpuStorage,
        parameter_layout: &Layout,
    ) -> candle_core::Result<()> {
        let (gradient, parameter) =
            (slice(gradient, gradient_layout)?, slice(parameter, parameter_layout)?);
        let (means, squares) = whole(moments)?.split_at_mut(gradient.len());
        let Update { scale, l2, decay, .. } = self.0;
        vectorised(
            #[inline(always)]
            || {
                for ((mean, square), (gradient, parameter)) in
                    means.iter_mut().zip(squares).zip(gradient.iter().zip(parameter))
                {
                    let gradient = scale * gradient + l2 * parameter;
                    let gradient = if gradient.abs() < 1e-15 { 0.0 } else { gradient };
                    *mean = flushed(decay[0] * *mean + (1.0 - decay[0]) * gradient);
                    *square = flushed(decay[1] * *square + (1.0 - decay[1]) * gradient * gradient);
                }
            },
        );
        Ok(())
    }
}

struct Descend(Update);

impl InplaceOp2 for Descend {
    fn name(&self) -> &'static str {
        "descend"
    }

    fn cpu_fwd(
        &self,
        parameter: &mut CpuStorage,
        _: &Layout,
        moments: &CpuStorage,
        moments_layout: &Layout,
    ) -> candle_core::Result<()> {
        let parameter = whole(parameter)?;
        let (means, squares) = slice(moments, moments_layout)?.split_at(parameter.len());
        let Update { rate, square_correction, .. } = self.0;
        vectorised(
            #[inline(always)]
            || {
                for (parameter, (mean, square)) in
                    parameter.iter_mut().zip(means.iter().zip(squares))
                {
                    *parameter -= rate * mean / ((square_correction * square).sqrt() + EPSILON);
                }
            },
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::fused::values;
    use crate::nn::testing::{assert_close, cpu_parameters, reference, set_reference_weights};

    fn start(algorithm: Algorithm) -> (Parameters, Tensor, Optimiser) {
        let mut parameters = cpu_parameters();
        let weight = parameters.uniform("weight", 5, 0.0).unwrap();
        set_reference_weights(&parameters);
        let settings = OptimiserSettings { algorithm, l2: 0.01, clip: 0.5 };
        let optimiser = Optimiser::new(&[&parameters], settings).unwrap();
        (parameters, weight, optimiser)
    }

    fn descend(optimiser: &mut Optimiser, weight: &Tensor, steps: usize, fused: bool) {
        for _ in 0..steps {
            let loss = (weight - 0.3).unwrap().sqr().unwrap().sum_all().unwrap();
            optimiser.step_with(&loss, 0.05, fused).unwrap();
        }
    }

    #[test]
    fn both_forms_of_both_algorithms_match_pytorch() {
        for (algorithm, name) in [(Algorithm::Adam, "adam"), (Algorithm::Rmsprop, "rmsprop")] {
            for fused in [true, false] {
                let (_, weight, mut optimiser) = start(algorithm);
                descend(&mut optimiser, &weight, 6, fused);
                assert_close(&values(&weight).unwrap(), &reference(name), name);
            }
        }
    }

    #[test]
    fn a_step_over_shards_is_a_step_down_their_mean() {
        let loss = |weight: &Tensor, aim: f64| Ok((weight - aim)?.sqr()?.sum_all()?);
        let ((_, whole, mut first), (_, split, mut second)) =
            (start(Algorithm::Adam), start(Algorithm::Adam));
        for _ in 0..3 {
            let [low, high]: [Result<Tensor>; 2] = [0.1, 0.7].map(|aim| loss(&whole, aim));
            let mean = ((low.unwrap() + high.unwrap()).unwrap() / 2.0).unwrap();
            let sharded = second.step_over(&[0.1, 0.7], 0.05, |_, &aim| loss(&split, aim));
            assert_close(&[sharded.unwrap()], &[first.step(&mean, 0.05).unwrap()], "loss");
        }
        assert_close(&values(&split).unwrap(), &values(&whole).unwrap(), "weights");
    }

    #[test]
    fn a_restored_optimiser_goes_on_exactly() {
        let (parameters, weight, mut optimiser) = start(Algorithm::Adam);
        descend(&mut optimiser, &weight, 3, true);
        let (resumed_parameters, resumed_weight, mut resumed) = start(Algorithm::Adam);
        resumed_parameters.restore(&parameters.snapshot().unwrap()).unwrap();
        resumed.restore(&optimiser.snapshot().unwrap()).unwrap();
        descend(&mut optimiser, &weight, 3, true);
        descend(&mut resumed, &resumed_weight, 3, true);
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
