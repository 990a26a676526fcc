//! RMSNorm: y = gain ⊙ x / √(mean x² + ε), by rows. candle's fused norms have no backward pass.

use base::Result;
use candle_core::{CpuStorage, CustomOp2, Layout, Shape, Tensor};
use rayon::prelude::*;

use super::fused::{slice, with_values};
use super::kernels::{dot, piece, vectorised};
use super::{Parameters, gpu};

const EPSILON: f32 = 1e-6;

pub struct Norm(Tensor);

impl Norm {
    pub fn new(parameters: &mut Parameters, name: &str, width: usize) -> Result<Self> {
        parameters.ones(&format!("{name}.gain"), width).map(Self)
    }

    pub fn forward(&self, input: &Tensor) -> candle_core::Result<Tensor> {
        if gpu::is_used(input.device()) {
            self.on_gpu(&input.contiguous()?)
        } else {
            input.contiguous()?.apply_op2(&self.0, Fused)
        }
    }

    /// Layer normalisation: subtracts each row's mean first.
    pub fn centred(&self, input: &Tensor) -> candle_core::Result<Tensor> {
        self.forward(&input.broadcast_sub(&input.mean_keepdim(1)?)?)
    }

    fn on_gpu(&self, input: &Tensor) -> candle_core::Result<Tensor> {
        let (values, gain, width) = (input.detach(), self.0.detach(), self.0.elem_count());
        let (rows, output) = (input.elem_count() / width, input.zeros_like()?);
        gpu::for_rows("normalise", rows, &[&width, &EPSILON], &[&values, &gain], &[&output])?;
        gpu::differentiable([input, &self.0, &gain.clone()], output, move |upstream| {
            let (of_input, of_gain) = (values.zeros_like()?, gain.zeros_like()?);
            let (read, written) = ([&values, &gain, upstream], [&of_input, &of_gain]);
            gpu::for_rows("normalise_backward", rows, &[&width, &EPSILON], &read, &written)?;
            Ok([Some(of_input), Some(of_gain), None])
        })
    }
}

#[inline(always)]
fn scale_of(row: &[f32]) -> f32 {
    (dot(row, row) / row.len() as f32 + EPSILON).sqrt().recip()
}

/// Fills in the rows' gradients, and returns their scales. With s the scale and
/// h = gain ⊙ upstream, the gradient of x is s·h − s³·x·mean(h ⊙ x).
#[inline(always)]
fn rows_backward(of_rows: &mut [f32], rows: &[f32], gain: &[f32], upstream: &[f32]) -> Vec<f32> {
    let (width, mut scales) = (gain.len(), Vec::with_capacity(rows.len() / gain.len()));
    let rows = rows.chunks_exact(width).zip(upstream.chunks_exact(width));
    for (of_row, (row, upstream)) in of_rows.chunks_exact_mut(width).zip(rows) {
        for ((gradient, gain), upstream) in of_row.iter_mut().zip(gain).zip(upstream) {
            *gradient = gain * upstream;
        }
        let scale = scale_of(row);
        let shared = scale.powi(3) * dot(of_row, row) / width as f32;
        for (gradient, value) in of_row.iter_mut().zip(row) {
            *gradient = scale * *gradient - shared * value;
        }
        scales.push(scale);
    }
    scales
}

struct Fused;

impl CustomOp2 for Fused {
    fn name(&self) -> &'static str {
        "norm"
    }

    fn cpu_fwd(
        &self,
        input: &CpuStorage,
        layout: &Layout,
        gain: &CpuStorage,
        gain_layout: &Layout,
    ) -> candle_core::Result<(CpuStorage, Shape)> {
        let (mut output, gain) = (slice(input, layout)?.to_vec(), slice(gain, gain_layout)?);
        output.par_chunks_mut(piece(gain.len())).for_each(|rows| {
            vectorised(
                #[inline(always)]
                || {
                    for row in rows.chunks_exact_mut(gain.len()) {
                        let scale = scale_of(row);
                        for (value, gain) in row.iter_mut().zip(gain) {
                            *value *= scale * gain;
                        }
                    }
                },
            );
        });
        Ok((CpuStorage::F32(output), layout.shape().clone()))
    }

    fn bwd(
        &self,
        input: &Tensor,
        gain: &Tensor,
        _: &Tensor,
        upstream: &Tensor,
    ) -> candle_core::Result<(Option<Tensor>, Option<Tensor>)> {
        let width = gain.elem_count();
        let (mut of_input, mut of_gain) = (vec![0f32; input.elem_count()], vec![0f32; width]);
        with_values([input, gain, upstream], |[input, gain, upstream]| {
            let size = piece(width);
            let pieces =
                (of_input.par_chunks_mut(size), input.par_chunks(size), upstream.par_chunks(size));
            let scales = pieces.into_par_iter().flat_map_iter(|(of_rows, rows, upstream)| {
                vectorised(
                    #[inline(always)]
                    || rows_backward(of_rows, rows, gain, upstream),
                )
            });
            // Summed in order, so that the threads' number cannot change the result.
            let rows = input.chunks_exact(width).zip(upstream.chunks_exact(width));
            for ((row, upstream), scale) in rows.zip(scales.collect::<Vec<_>>()) {
                for ((total, value), upstream) in of_gain.iter_mut().zip(row).zip(upstream) {
                    *total += scale * value * upstream;
                }
            }
        })?;
        let of_input = Tensor::from_vec(of_input, input.shape(), input.device())?;
        Ok((Some(of_input), Some(Tensor::new(of_gain, gain.device())?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    fn plain(norm: &Norm, input: &Tensor) -> candle_core::Result<Tensor> {
        let rms = (input.sqr()?.mean_keepdim(1)? + f64::from(EPSILON))?.sqrt()?;
        input.broadcast_div(&rms)?.broadcast_mul(&norm.0)
    }

    #[test]
    fn the_fused_norm_equals_the_plain_one_also_on_a_gpu() {
        assert_same_on_a_gpu(|| {
            let mut parameters = new_parameters();
            let norm = Norm(parameters.uniform("gain", 43, 2.0).unwrap());
            let input = parameters.uniform("input", (43, 5), 3.0).unwrap().t().unwrap();
            let [fused, plain] = [norm.forward(&input), plain(&norm, &input)].map(wavy_sum);
            assert_same_loss_and_gradients(&parameters, &fused, &plain);
            loss_and_gradients(&parameters, &fused)
        });
    }
}
