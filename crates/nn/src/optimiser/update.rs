//! The optimiser's arithmetic, in one pass over each parameter, on the CPU's threads or a GPU.

use candle_core::{Result, Tensor};
use rayon::prelude::*;

use crate::fused::{values, with_values, with_values_mut};
use crate::gpu;
use crate::kernels::{dot, vectorised};

const EPSILON: f32 = 1e-8;
/// Values that a thread or a warp takes at a time.
pub(super) const STRETCH: usize = 1 << 14;

/// g = scale·∇ + l2·θ;  m ← d₀m + (1 − d₀)g;  v ← d₁v + (1 − d₁)g²;  θ ← θ − rate·m/(√(c·v) + ε)
#[derive(Clone, Copy)]
pub(super) struct Update {
    pub(super) scale: f32,
    pub(super) l2: f32,
    pub(super) decay: [f32; 2],
    pub(super) rate: f32,
    pub(super) square_correction: f32,
}

/// The length of all the gradients together. A GPU is waited for once.
pub(super) fn norm(gradients: &[&Tensor]) -> Result<f32> {
    let mut sums = Vec::new();
    if let Some(device) =
        gradients.first().map(|first| first.device()).filter(|own| gpu::is_used(own))
    {
        let stretches = |gradient: &&Tensor| gradient.elem_count().div_ceil(STRETCH);
        let places = crate::spans_of(gradients.iter().map(stretches));
        let all = gpu::zeros(gradients.iter().map(stretches).sum::<usize>(), device)?;
        for (&gradient, place) in gradients.iter().zip(places) {
            let own = all.narrow(0, place.start, place.len())?;
            gpu::for_rows(
                ("sum_squares", device),
                place.len(),
                &[&STRETCH, &gradient.elem_count(), gradient, &own],
            )?;
        }
        sums = values(&all)?;
    } else {
        for gradient in gradients {
            with_values([gradient], |[gradient]| {
                sums.par_extend(gradient.par_chunks(STRETCH).map(|stretch| {
                    vectorised(
                        #[inline(always)]
                        || dot(stretch, stretch),
                    )
                }));
            })?;
        }
    }
    Ok(sums.iter().sum::<f32>().sqrt())
}

/// Zero for values so small that they would decay into the slow, subnormal range.
#[inline(always)]
fn flushed(value: f32) -> f32 {
    if value.abs() < 1e-30 { 0.0 } else { value }
}

impl Update {
    /// `moments` has the running means of the gradient in row 0, and of its square in row 1.
    pub(super) fn apply(
        self,
        parameter: &Tensor,
        moments: &Tensor,
        gradient: &Tensor,
    ) -> Result<()> {
        let Self { scale, l2, decay, rate, square_correction } = self;
        if gpu::is_used(parameter.device()) {
            return gpu::for_elements(
                ("descend", parameter.device()),
                parameter.elem_count(),
                &[
                    &scale,
                    &l2,
                    &decay[0],
                    &decay[1],
                    &rate,
                    &square_correction,
                    &EPSILON,
                    gradient,
                    moments,
                    parameter,
                ],
            );
        }
        with_values([gradient], |[gradient]| {
            with_values_mut(moments, |moments| {
                let (means, squares) = moments.split_at_mut(gradient.len());
                with_values_mut(parameter, |parameter| {
                    let [parameter, means, squares] =
                        [parameter, means, squares].map(|all| all.par_chunks_mut(STRETCH));
                    (parameter, means, squares, gradient.par_chunks(STRETCH))
                        .into_par_iter()
                        .for_each(|stretch| self.apply_to(stretch));
                })
            })
        })??
    }

    fn apply_to(
        self,
        (parameters, means, squares, gradients): (&mut [f32], &mut [f32], &mut [f32], &[f32]),
    ) {
        let Self { scale, l2, decay, rate, square_correction } = self;
        let all = parameters.iter_mut().zip(gradients).zip(means.iter_mut().zip(squares));
        vectorised(
            #[inline(always)]
            move || {
                for ((parameter, gradient), (mean, square)) in all {
                    let gradient = scale * gradient + l2 * *parameter;
                    let gradient = if gradient.abs() < 1e-15 { 0.0 } else { gradient };
                    let new_mean = flushed(decay[0] * *mean + (1.0 - decay[0]) * gradient);
                    let new_square =
                        flushed(decay[1] * *square + (1.0 - decay[1]) * gradient * gradient);
                    *parameter -=
                        rate * new_mean / ((square_correction * new_square).sqrt() + EPSILON);
                    (*mean, *square) = (new_mean, new_square);
                }
            },
        );
    }
}
