//! Sums between GPUs, which never pass through the host.

use std::cell::OnceCell;
use std::ffi::c_char;

use base::{Error, Result};
use candle_core::cuda::cudarc::nccl::{Comm, Id, ReduceOp};
use candle_core::{CpuStorage, CudaStorage, Device, InplaceOp1, Layout, Tensor};

/// Opened at the first sum, on that tensor's GPU. It holds `None` if some rank is on a CPU.
#[derive(Default)]
pub(super) struct Gpus(OnceCell<Option<Comm>>);

fn failure(cause: impl std::fmt::Debug) -> Error {
    Error::Compute(format!("NCCL failed ({cause:?}); give each rank a GPU of its own"))
}

impl Gpus {
    /// Returns false, and does nothing, if some rank has no GPU.
    pub(super) fn add_up(&self, tensor: &Tensor) -> Result<bool> {
        if self.0.get().is_none() {
            let _ = self.0.set(open(tensor.device())?);
        }
        let Some(Some(communicator)) = self.0.get() else { return Ok(false) };
        tensor.inplace_op1(&Sum(communicator))?;
        Ok(true)
    }
}

fn open(device: &Device) -> Result<Option<Comm>> {
    if super::gather(device.is_cuda())?.contains(&false) {
        return Ok(None);
    }
    let bytes: Vec<c_char> = super::lead(|| Ok(Id::new().map_err(failure)?.internal().to_vec()))?;
    let id = Id::uninit(bytes.try_into().map_err(failure)?);
    let stream = device.as_cuda_device()?.cuda_stream();
    Comm::from_rank(stream, super::rank(), super::count(), id).map(Some).map_err(failure)
}

struct Sum<'a>(&'a Comm);

impl InplaceOp1 for Sum<'_> {
    fn name(&self) -> &'static str {
        "sum over ranks"
    }

    fn cpu_fwd(&self, _: &mut CpuStorage, _: &Layout) -> candle_core::Result<()> {
        candle_core::bail!("NCCL needs its input on the GPU")
    }

    fn cuda_fwd(&self, storage: &mut CudaStorage, layout: &Layout) -> candle_core::Result<()> {
        let range = layout.start_offset()..layout.start_offset() + layout.shape().elem_count();
        let mut values = storage.as_cuda_slice_mut::<f32>()?.slice_mut(range);
        let summed = self.0.all_reduce_in_place(&mut values, &ReduceOp::Sum);
        summed.map(drop).map_err(|cause| candle_core::Error::wrap(failure(cause)))
    }
}
