//! Joins what kernels computed to candle's automatic gradients.

use candle_core::backend::BackendStorage;
use candle_core::{CpuStorage, CudaStorage, CustomOp3, Layout, Result, Shape, Storage, Tensor};

type Gradients = [Option<Tensor>; 3];

/// Links `output` to `inputs` in candle's graph. `backward` maps the output's gradient to theirs.
pub fn differentiable(
    inputs: [&Tensor; 3],
    output: Tensor,
    backward: impl Fn(&Tensor) -> Result<Gradients> + Send + Sync + 'static,
) -> Result<Tensor> {
    if inputs.iter().any(|input| input.track_op()) {
        inputs[0].apply_op3(inputs[1], inputs[2], Precomputed { output, backward })
    } else {
        Ok(output)
    }
}

/// The scalar `value`, with the given gradient for each input.
pub fn loss_with_gradients<'a>(
    value: Tensor,
    gradients: impl IntoIterator<Item = (&'a Tensor, Tensor)>,
) -> Result<Tensor> {
    let constant = value.detach();
    gradients.into_iter().try_fold(value, |loss, (input, gradient)| {
        let gradient = gradient.reshape(input.shape())?;
        differentiable([input, &loss, &constant], constant.clone(), move |upstream| {
            Ok([Some(gradient.broadcast_mul(upstream)?), Some(upstream.clone()), None])
        })
    })
}

struct Precomputed<Backward> {
    /// Not a view: its storage is copied whole.
    output: Tensor,
    backward: Backward,
}

impl<Backward: Fn(&Tensor) -> Result<Gradients>> CustomOp3 for Precomputed<Backward> {
    fn name(&self) -> &'static str {
        "kernel"
    }

    fn cpu_fwd(
        &self,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        match &*self.output.storage_and_layout().0 {
            Storage::Cpu(values) => Ok((values.clone(), self.output.shape().clone())),
            _ => candle_core::bail!("a kernel's output is not on its input's device"),
        }
    }

    fn cuda_fwd(
        &self,
        _: &CudaStorage,
        _: &Layout,
        _: &CudaStorage,
        _: &Layout,
        _: &CudaStorage,
        _: &Layout,
    ) -> Result<(CudaStorage, Shape)> {
        let (storage, layout) = self.output.storage_and_layout();
        match &*storage {
            Storage::Cuda(values) => Ok((values.try_clone(layout)?, layout.shape().clone())),
            _ => candle_core::bail!("a kernel's output is not on its input's device"),
        }
    }

    fn bwd(
        &self,
        _: &Tensor,
        _: &Tensor,
        _: &Tensor,
        _: &Tensor,
        upstream: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        (self.backward)(&upstream.detach().contiguous()?).map(Into::into)
    }
}
