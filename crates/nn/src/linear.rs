//! y = x·W + b, with an optional ReLU.

use base::Result;
use candle_core::{CpuStorage, CustomOp3, Layout, Shape, Tensor};

use super::fused::{slice, with_values};
use super::kernels::sum_rows;
use super::matrix::Matrix;
use super::{Parameters, gpu};

/// A dense layer over the rows of a matrix.
pub struct Linear {
    pub weight: Tensor,
    pub bias: Tensor,
    relu: bool,
}

impl Linear {
    pub fn new(
        parameters: &mut Parameters,
        name: &str,
        inputs: usize,
        outputs: usize,
    ) -> Result<Self> {
        let weight = parameters.matrix(&format!("{name}.weight"), inputs, outputs)?;
        Self::with_bias(parameters, name, weight)
    }

    pub fn without_bias(
        parameters: &mut Parameters,
        name: &str,
        inputs: usize,
        outputs: usize,
    ) -> Result<Self> {
        let weight = parameters.matrix(&format!("{name}.weight"), inputs, outputs)?;
        let bias = Tensor::zeros(outputs, weight.dtype(), weight.device())?;
        Ok(Self { weight, bias, relu: false })
    }

    /// Starts with He's variance, 2/inputs, so that deep stacks keep their signal.
    pub fn with_relu(
        parameters: &mut Parameters,
        name: &str,
        inputs: usize,
        outputs: usize,
    ) -> Result<Self> {
        let bound = (6.0 / inputs as f32).sqrt();
        let weight = parameters.uniform(&format!("{name}.weight"), (inputs, outputs), bound)?;
        Self::with_bias(parameters, name, weight).map(Self::then_relu)
    }

    pub(crate) fn then_relu(self) -> Self {
        Self { relu: true, ..self }
    }

    fn with_bias(parameters: &mut Parameters, name: &str, weight: Tensor) -> Result<Self> {
        let bias = parameters.uniform(&format!("{name}.bias"), weight.dim(1)?, 0.0)?;
        Ok(Self { weight, bias, relu: false })
    }

    pub fn forward(&self, input: &Tensor) -> candle_core::Result<Tensor> {
        if gpu::is_used(input.device()) {
            self.plain(input)
        } else {
            input.contiguous()?.apply_op3(&self.weight, &self.bias, Fused { relu: self.relu })
        }
    }

    fn plain(&self, input: &Tensor) -> candle_core::Result<Tensor> {
        let output = input.contiguous()?.matmul(&self.weight)?.broadcast_add(&self.bias)?;
        if self.relu { output.relu() } else { Ok(output) }
    }
}

/// Skips the gradients of constant inputs, and avoids candle's slow sum for the bias.
struct Fused {
    relu: bool,
}

impl CustomOp3 for Fused {
    fn name(&self) -> &'static str {
        "linear"
    }

    fn cpu_fwd(
        &self,
        input: &CpuStorage,
        input_layout: &Layout,
        weight: &CpuStorage,
        weight_layout: &Layout,
        bias: &CpuStorage,
        bias_layout: &Layout,
    ) -> candle_core::Result<(CpuStorage, Shape)> {
        let (rows, width) = input_layout.shape().dims2()?;
        let (inputs, outputs) = weight_layout.shape().dims2()?;
        if width != inputs {
            candle_core::bail!("a layer for {inputs} inputs was given {width}");
        }
        let mut output = slice(bias, bias_layout)?.repeat(rows);
        Matrix::new(slice(input, input_layout)?, inputs)
            .add_product(Matrix::new(slice(weight, weight_layout)?, outputs), &mut output);
        if self.relu {
            // Unlike `max`, this lets a NaN through to the loss, where it is reported.
            output.iter_mut().for_each(|value| *value = if *value < 0.0 { 0.0 } else { *value });
        }
        Ok((CpuStorage::F32(output), (rows, outputs).into()))
    }

    fn bwd(
        &self,
        input: &Tensor,
        weight: &Tensor,
        bias: &Tensor,
        output: &Tensor,
        upstream: &Tensor,
    ) -> candle_core::Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let mut gradient = upstream.detach().contiguous()?;
        if self.relu {
            let passed = with_values([&gradient, output], |[gradient, output]| {
                let pass =
                    |(&gradient, &output): (&f32, &f32)| if output > 0.0 { gradient } else { 0.0 };
                gradient.iter().zip(output).map(pass).collect()
            })?;
            gradient = Tensor::from_vec::<_, f32>(passed, output.shape(), output.device())?;
        }
        let of_bias = bias.track_op().then(|| {
            let total = with_values([&gradient], |[rows]| sum_rows(rows, bias.elem_count()))?;
            Tensor::new(total, bias.device())
        });
        let (inputs, outputs) = weight.dims2()?;
        let (of_input, of_weight) =
            with_values([&gradient, input, weight], |[gradient, rows, weights]| {
                let gradient = Matrix::new(gradient, outputs);
                let (rows, weights) = (Matrix::new(rows, inputs), Matrix::new(weights, outputs));
                let like =
                    |own: &Tensor, values| Tensor::from_vec(values, own.shape(), own.device());
                (
                    input
                        .track_op()
                        .then(|| like(input, gradient.roughly_times(weights.transposed()))),
                    weight
                        .track_op()
                        .then(|| like(weight, rows.transposed().roughly_times(gradient))),
                )
            })?;
        Ok((of_input.transpose()?, of_weight.transpose()?, of_bias.transpose()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_same_loss_and_gradients, new_parameters, wavy_sum};

    #[test]
    fn the_fused_layer_equals_the_plain_one() {
        for build in [Linear::new, Linear::with_relu] {
            let mut parameters = new_parameters();
            let layer = build(&mut parameters, "layer", 19, 7).unwrap();
            let input = parameters.uniform("input", (19, 5), 1.0).unwrap().t().unwrap();
            let [fused, plain] = [layer.forward(&input), layer.plain(&input)].map(wavy_sum);
            assert_same_loss_and_gradients(&parameters, &fused, &plain);
        }
    }
}
