//! The optimiser's arithmetic, in one pass over each parameter, on the CPU's threads or a GPU.

use candle_core::{Result, Tensor};
use rayon::prelude::*;

use crate::fused::{values, with_values, with_values_mut};
use crate::gpu;
use crate::kernels::{dot, vectorised};

const EPSILON: f32 = 1e-8;
/// Values that a thread or a warp takes at a time.
pub(super) const CHUNK: usize = 1 << 14;

/// g = scale·∇ + l2·θ;  m ← d₀m + (1 − d₀)g;  v ← d₁v + (1 − d₁)g²;  θ ← θ − rate·m/(√(c·v) + ε)
#[derive(Clone, Copy)]
pub(super) struct Update {
    pub(super) scale: f32,
    pub(super) l2: f32,
    pub(super) decay: [f32; 2],
    pub(super) rate: f32,
    pub(super) square_correction: f32,
}

/// The L2 norm of all the gradients together. It synchronises with a GPU only once.
pub(super) fn norm(gradients: &[&Tensor]) -> Result<f32> {
    let mut sums = Vec::new();
    if let Some(first) = gradients.first().filter(|first| gpu::is_used(first.device())) {
        let chunks = |gradient: &&Tensor| gradient.elem_count().div_ceil(CHUNK);
        let spans = crate::spans_of(gradients.iter().map(chunks));
        let all = gpu::zeros(gradients.iter().map(chunks).sum::<usize>(), first.device())?;
        for (&gradient, span) in gradients.iter().zip(spans) {
            let (count, part) = (gradient.elem_count(), all.narrow(0, span.start, span.len())?);
            gpu::for_rows("sum_squares", span.len(), &[&CHUNK, &count], &[gradient], &[&part])?;
        }
        sums = values(&all)?;
    } else {
        for gradient in gradients {
            with_values([gradient], |[gradient]| {
                sums.par_extend(gradient.par_chunks(CHUNK).map(|chunk| {
                    vectorised(
                        #[inline(always)]
                        || dot(chunk, chunk),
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
            let scalars = [scale, l2, decay[0], decay[1], rate, square_correction, EPSILON];
            let scalars = scalars.each_ref().map(|scalar| scalar as &dyn gpu::Argument);
            let count = parameter.elem_count();
            return gpu::for_elements(
                "descend",
                count,
                &scalars,
                &[gradient],
                &[moments, parameter],
            );
        }
        with_values([gradient], |[gradient]| {
            with_values_mut(moments, |moments| {
                let (means, squares) = moments.split_at_mut(gradient.len());
                with_values_mut(parameter, |parameter| {
                    let [parameter, means, squares] =
                        [parameter, means, squares].map(|all| all.par_chunks_mut(CHUNK));
                    let chunks = (parameter, means, squares, gradient.par_chunks(CHUNK));
                    chunks
                        .into_par_iter()
                        .for_each(|(theta, m, v, g)| self.apply_to(theta, m, v, g));
                })
            })
        })??
    }

    fn apply_to(
        self,
        weights: &mut [f32],
        means: &mut [f32],
        squares: &mut [f32],
        gradients: &[f32],
    ) {
        let Self { scale, l2, decay, rate, square_correction } = self;
        let all = weights.iter_mut().zip(gradients).zip(means.iter_mut().zip(squares));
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
