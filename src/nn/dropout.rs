//! Dropout from our own generator, since candle's cannot be seeded on the CPU.

use candle_core::{Device, Result, Shape, Tensor};
use rand::Rng;

use crate::random::Generator;

/// Zeroes values at random while training, and scales the rest to keep the mean.
pub(crate) struct Dropout<'a>(Option<(f32, &'a mut Generator)>);

impl<'a> Dropout<'a> {
    pub(crate) fn new(rate: f32, generator: &'a mut Generator) -> Self {
        Self((rate > 0.0).then_some((rate, generator)))
    }

    /// Off unless there is a generator.
    pub(crate) fn during(training: Option<&'a mut Generator>, rate: f32) -> Self {
        training.map_or(Self::off(), |generator| Self::new(rate, generator))
    }

    pub(crate) fn off() -> Self {
        Self(None)
    }

    /// Factors of 0 or 1/(1 − rate), or `None` when dropout is off.
    pub(crate) fn mask(
        &mut self,
        shape: impl Into<Shape>,
        device: &Device,
    ) -> Result<Option<Tensor>> {
        let Some((rate, generator)) = &mut self.0 else { return Ok(None) };
        let shape = shape.into();
        let mut draws = vec![0u16; shape.elem_count()];
        generator.fill(&mut draws[..]);
        let (threshold, scale) = ((*rate * 65536.0) as u16, 1.0 / (1.0 - *rate));
        let factors = draws.iter().map(|&draw| if draw < threshold { 0.0 } else { scale });
        Tensor::from_vec(factors.collect(), shape, device).map(Some)
    }

    pub(crate) fn apply(&mut self, input: &Tensor) -> Result<Tensor> {
        self.mask(input.shape(), input.device())?.map_or(Ok(input.clone()), |mask| input * mask)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{nn::fused::values, random};

    #[test]
    fn drops_its_share_keeps_the_mean_and_repeats() {
        let ones = Tensor::new(vec![1f32; 20_000], &Device::Cpu).unwrap();
        let dropped = |seed| {
            values(&Dropout::new(0.25, &mut random::stream(seed, "", 0)).apply(&ones).unwrap())
                .unwrap()
        };
        let zeros = dropped(1).iter().filter(|&&value| value == 0.0).count();
        assert!((4800..5200).contains(&zeros), "{zeros}");
        assert!((dropped(1).iter().sum::<f32>() / 20_000.0 - 1.0).abs() < 0.02);
        assert_eq!(dropped(1), dropped(1));
        assert_ne!(dropped(1), dropped(2));
    }
}
