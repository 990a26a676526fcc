//! Dropout by a hash of each value's index, so that no mask is stored or sent to a GPU, and every
//! device drops the same values.

use base::random::Generator;
use candle_core::{CpuStorage, CustomOp1, Layout, Result, Shape, Tensor};
use rand::Rng;
use rayon::prelude::*;

use super::fused::slice;
use super::gpu;
use super::kernels::{piece, vectorised};

/// Zeroes values at random while training, and scales the rest to keep the mean.
pub struct Dropout<'a>(Option<(f32, &'a mut Generator)>);

/// One draw of the values to drop. The backward pass applies the same mask to the gradient.
#[derive(Clone, Copy)]
pub struct Mask {
    keys: [u32; 2],
    threshold: u32,
    scale: f32,
}

impl<'a> Dropout<'a> {
    pub fn new(rate: f32, generator: &'a mut Generator) -> Self {
        Self((rate > 0.0).then_some((rate, generator)))
    }

    /// Off unless there is a generator.
    pub fn during(training: Option<&'a mut Generator>, rate: f32) -> Self {
        training.map_or(Self::off(), |generator| Self::new(rate, generator))
    }

    pub fn off() -> Self {
        Self(None)
    }

    pub fn mask(&mut self) -> Mask {
        let Some((rate, generator)) = &mut self.0 else {
            return Mask { keys: [0; 2], threshold: 0, scale: 1.0 };
        };
        let threshold = (f64::from(*rate) * f64::from(u32::MAX)) as u32;
        Mask { keys: generator.random(), threshold, scale: 1.0 / (1.0 - *rate) }
    }

    pub fn apply(&mut self, input: &Tensor) -> Result<Tensor> {
        self.mask().apply(input)
    }
}

/// An integer hash in which every output bit depends on every input bit.
#[inline(always)]
fn mix(mut bits: u32) -> u32 {
    bits = (bits ^ bits >> 16).wrapping_mul(0x21f0_aaad);
    bits = (bits ^ bits >> 15).wrapping_mul(0x735a_2d97);
    bits ^ bits >> 15
}

impl Mask {
    pub fn apply(self, input: &Tensor) -> Result<Tensor> {
        if self.threshold == 0 {
            return Ok(input.clone());
        }
        let input = input.contiguous()?;
        if !gpu::is_used(input.device()) {
            return input.apply_op1(self);
        }
        let (output, Self { keys, threshold, scale }) = (input.zeros_like()?, self);
        let scalars: [&dyn gpu::Argument; 4] = [&keys[0], &keys[1], &threshold, &scale];
        gpu::for_elements("dropout", input.elem_count(), &scalars, &[&input], &[&output])?;
        gpu::differentiable([&input, &output, &output], output.clone(), move |upstream| {
            Ok([Some(self.apply(upstream)?), None, None])
        })
    }

    pub fn apply_to(self, mut values: Vec<f32>) -> Vec<f32> {
        let Self { keys, threshold, scale } = self;
        values.par_chunks_mut(piece(1)).enumerate().for_each(|(number, values)| {
            let first = ((number * piece(1)) as u32).wrapping_add(keys[0]);
            // Copies of the mask cannot be changed by the writes, which lets the loop be vectorised.
            vectorised(
                #[inline(always)]
                move || {
                    for (index, value) in values.iter_mut().enumerate() {
                        let draw = mix(mix((index as u32).wrapping_add(first)) ^ keys[1]);
                        *value *= if draw < threshold { 0.0 } else { scale };
                    }
                },
            );
        });
        values
    }
}

impl CustomOp1 for Mask {
    fn name(&self) -> &'static str {
        "dropout"
    }

    fn cpu_fwd(&self, input: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        Ok((CpuStorage::F32(self.apply_to(slice(input, layout)?.to_vec())), layout.shape().clone()))
    }

    fn bwd(&self, _: &Tensor, _: &Tensor, upstream: &Tensor) -> Result<Option<Tensor>> {
        self.apply(&upstream.detach()).map(Some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;
    use base::random;

    fn mask(seed: u64) -> Mask {
        Dropout::new(0.25, &mut random::stream(seed, "", 0)).mask()
    }

    #[test]
    fn drops_its_share_independently_keeps_the_mean_and_repeats() {
        let dropped = |seed| mask(seed).apply_to(vec![1.0; 20_000]);
        let zeros = dropped(1).iter().filter(|&&value| value == 0.0).count();
        assert!((4800..5200).contains(&zeros), "{zeros}");
        assert!((dropped(1).iter().sum::<f32>() / 20_000.0 - 1.0).abs() < 0.02);
        assert_eq!(dropped(1), dropped(1));
        for (other, shift) in [(2, 0), (1, 1), (1, 128)] {
            let pairs = dropped(1).into_iter().zip(dropped(other).into_iter().skip(shift));
            let both = pairs.filter(|&pair| pair == (0.0, 0.0)).count();
            assert!((1120..1380).contains(&both), "{both}");
        }
    }

    #[test]
    fn it_equals_a_product_with_its_factors_also_on_a_gpu() {
        assert_same_on_a_gpu(|| {
            let mut parameters = new_parameters();
            let input = parameters.uniform("input", (19, 9), 1.0).unwrap().t().unwrap();
            let factors = Tensor::from_vec(mask(1).apply_to(vec![1.0; 171]), (9, 19), &device());
            let [fused, plain] = [mask(1).apply(&input), &input * factors.unwrap()].map(wavy_sum);
            assert_same_loss_and_gradients(&parameters, &fused, &plain);
            loss_and_gradients(&parameters, &fused)
        });
    }
}
