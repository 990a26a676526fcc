//! Joins what kernels computed to candle's automatic gradients.

use candle_core::backend::BackendStorage;
use candle_core::{CpuStorage, CudaStorage, CustomOp3, Layout, Result, Shape, Storage, Tensor};

type Gradients = [Option<Tensor>; 3];

/// `output`, as a function of `inputs` whose gradients `backward` makes of the output's.
pub fn differentiable(
    [first, second, third]: [&Tensor; 3],
    output: Tensor,
    backward: impl Fn(&Tensor) -> Result<Gradients> + Send + Sync + 'static,
) -> Result<Tensor> {
    if [first, second, third].iter().any(|input| input.track_op()) {
        first.apply_op3(second, third, Known { output, backward })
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

struct Known<Backward> {
    /// It owns all of its storage.
    output: Tensor,
    backward: Backward,
}

impl<Backward: Fn(&Tensor) -> Result<Gradients>> CustomOp3 for Known<Backward> {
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
            _ => candle_core::bail!("a kernel's output is not beside its input"),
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
            _ => candle_core::bail!("a kernel's output is not beside its input"),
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
