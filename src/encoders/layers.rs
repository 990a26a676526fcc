//! Frozen layers over rows of values, on one thread.

use std::sync::OnceLock;

use base::Result;
use candle_core::Tensor;
use nn::frozen::{Frozen, Numbers};
use nn::kernels::{add_scaled, dot, exp, sigmoid, sum, vectorised};
use nn::matrix::Matrix;

use super::checkpoint::Checkpoint;

/// A dense layer's parameters, with the weight as (outputs, inputs).
pub(super) struct DenseWeights {
    pub(super) weight: Vec<f32>,
    pub(super) bias: Vec<f32>,
}

impl DenseWeights {
    pub(super) fn load(
        checkpoint: &Checkpoint,
        name: &str,
        inputs: usize,
        outputs: usize,
    ) -> Result<Self> {
        let bias = format!("{name}.bias");
        // Whisper's keys have no bias, nor have CLIP's first and last layers.
        let may_lack = ["k_proj", "patch_embedding", "visual_projection", "text_projection"];
        let is_left_out = may_lack.iter().any(|end| name.ends_with(end)) && !checkpoint.has(&bias);
        let weight = checkpoint.values(&format!("{name}.weight"), outputs * inputs)?;
        let bias =
            if is_left_out { vec![0.0; outputs] } else { checkpoint.values(&bias, outputs)? };
        Ok(Self { weight, bias })
    }

    /// With the first outputs multiplied by these factors.
    pub(super) fn scaled(mut self, factors: &[f32]) -> Self {
        let inputs = self.inputs();
        let rows = self.weight.chunks_exact_mut(inputs).zip(&mut self.bias);
        for ((row, bias), factor) in rows.zip(factors) {
            row.iter_mut().chain([bias]).for_each(|value| *value *= factor);
        }
        self
    }

    pub(super) fn inputs(&self) -> usize {
        self.weight.len() / self.bias.len()
    }
}

/// Builds a dense layer for one backend.
pub(super) type Maker<'a, D> = &'a dyn Fn(DenseWeights) -> Result<D>;

pub(super) struct Dense {
    weight: Frozen,
    inputs: usize,
    bias: Vec<f32>,
}

impl From<DenseWeights> for Dense {
    fn from(weights: DenseWeights) -> Self {
        Self::new(weights, Numbers::F32)
    }
}

impl Dense {
    pub(super) fn new(weights: DenseWeights, numbers: Numbers) -> Self {
        let (inputs, DenseWeights { weight, bias }) = (weights.inputs(), weights);
        let weight = Frozen::new(Matrix::new(&weight, inputs).transposed(), numbers);
        Self { weight, inputs, bias }
    }

    pub(super) fn forward(&self, rows: &[f32]) -> Vec<f32> {
        let mut output = self.bias.repeat(rows.len() / self.inputs);
        self.weight.add_product_on_this_thread(rows, &mut output);
        output
    }

    pub(super) fn add_to(&self, total: &mut [f32], rows: &[f32]) {
        total.chunks_exact_mut(self.bias.len()).for_each(|row| add_scaled(row, 1.0, &self.bias));
        self.weight.add_product_on_this_thread(rows, total);
    }
}

/// Layer normalisation.
pub(super) struct Norm {
    pub(super) weight: Vec<f32>,
    pub(super) bias: Vec<f32>,
    pub(super) epsilon: f32,
    pub(super) on_device: OnceLock<[Tensor; 2]>,
}

impl Norm {
    pub(super) fn load(
        checkpoint: &Checkpoint,
        name: &str,
        width: usize,
        epsilon: f32,
    ) -> Result<Self> {
        let DenseWeights { weight, bias } = DenseWeights::load(checkpoint, name, 1, width)?;
        Ok(Self { weight, bias, epsilon, on_device: OnceLock::new() })
    }

    pub(super) fn forward(&self, rows: &[f32]) -> Vec<f32> {
        let (mut output, width) = (rows.to_vec(), self.bias.len());
        vectorised(
            #[inline(always)]
            || {
                for row in output.chunks_exact_mut(width) {
                    let mean = sum(row) / width as f32;
                    row.iter_mut().for_each(|value| *value -= mean);
                    let scale = (dot(row, row) / width as f32 + self.epsilon).sqrt().recip();
                    for ((value, weight), bias) in row.iter_mut().zip(&self.weight).zip(&self.bias)
                    {
                        *value = *value * scale * weight + bias;
                    }
                }
            },
        );
        output
    }
}

/// x·Φ(x), with the exact Φ or an approximation, as the model was trained.
#[derive(Clone, Copy)]
pub(super) enum Gelu {
    Tanh,
    /// x·σ(1.702·x)
    Quick,
    Exact,
}

impl Gelu {
    pub(super) fn of_tensor(self, values: &Tensor) -> candle_core::Result<Tensor> {
        match self {
            Self::Tanh => values.gelu(),
            Self::Quick => values * candle_nn::ops::sigmoid(&(values * 1.702)?)?,
            Self::Exact => values.gelu_erf(),
        }
    }

    pub(super) fn apply(self, values: &mut [f32]) {
        vectorised(
            #[inline(always)]
            || match self {
                // (1 + tanh y) / 2 = σ(2y), with y = √(2/π)·(x + 0.044715·x³).
                Self::Tanh => {
                    for x in values {
                        *x *= sigmoid(1.595_769_2 * *x * (1.0 + 0.044_715 * *x * *x));
                    }
                }
                Self::Quick => {
                    for x in values {
                        *x *= sigmoid(1.702 * *x);
                    }
                }
                Self::Exact => {
                    for x in values {
                        *x *= normal_distribution(*x);
                    }
                }
            },
        );
    }
}

/// Through Abramowitz and Stegun's formula 7.1.26 for erf, whose error is below 2e-7.
#[inline(always)]
fn normal_distribution(x: f32) -> f32 {
    let z = x.abs() * std::f32::consts::FRAC_1_SQRT_2;
    let t = 1.0 / (1.0 + 0.327_591_1 * z);
    let series = 0.254_829_6
        + t * (-0.284_496_72 + t * (1.421_413_8 + t * (-1.453_152_1 + t * 1.061_405_4)));
    0.5 + (0.5 - 0.5 * t * series * exp(-z * z)).copysign(x)
}
