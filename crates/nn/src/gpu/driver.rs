//! The calls to CUDA's driver.

use candle_core::cuda::WrapErr;
use candle_core::cuda::cudarc::driver::sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
use candle_core::cuda::cudarc::driver::{
    CudaContext, DevicePtr, LaunchConfig, PushKernelArg, result,
};
use candle_core::{DType, Device, Result, Storage, Tensor};

use super::THREADS_PER_BLOCK;

const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));

/// How many GPUs this process can see.
pub fn count() -> usize {
    CudaContext::device_count().map_or(0, |count| count as usize)
}

/// Opens a GPU with one stream for all threads. With candle's default, a stream per thread, one
/// thread could read a tensor that another's kernel is still writing.
pub fn open(number: usize) -> Result<Device> {
    let device = Device::new_cuda_with_stream(number)?;
    // SAFETY: no tensor exists yet, and one stream orders all their uses.
    unsafe { device.as_cuda_device()?.disable_event_tracking() };
    keep_freed_memory(device.as_cuda_device()?.cuda_stream().context())?;
    Ok(device)
}

/// Otherwise the driver hands freed memory back whenever the host waits, and maps it again for the
/// next step's tensors.
fn keep_freed_memory(context: &CudaContext) -> Result<()> {
    if !context.has_async_alloc() {
        return Ok(());
    }
    let mut kept_bytes = u64::MAX;
    // SAFETY: the device is open, and this attribute is a u64.
    unsafe {
        let pool = result::device::get_default_mem_pool(context.cu_device()).w()?;
        let value = (&raw mut kept_bytes).cast();
        result::mem_pool::set_attribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, value).w()
    }
}

pub(super) fn address(tensor: &Tensor) -> Result<u64> {
    let stream = tensor.device().as_cuda_device()?.cuda_stream();
    let (storage, _) = tensor.storage_and_layout();
    let Storage::Cuda(storage) = &*storage else {
        candle_core::bail!("a kernel needs its input on the GPU");
    };
    Ok(match tensor.dtype() {
        DType::U32 => storage.as_cuda_slice::<u32>()?.device_ptr(&stream).0,
        _ => storage.as_cuda_slice::<f32>()?.device_ptr(&stream).0,
    })
}

pub(super) fn launch(
    kernel: &str,
    device: &Device,
    blocks: u32,
    arguments: &[(u8, u64)],
) -> Result<()> {
    let function = device.as_cuda_device()?.get_or_load_custom_func(kernel, "capsprout", PTX)?;
    let mut call = function.builder();
    // The driver reads as many of a value's low bytes as the parameter has.
    for (_, bits) in arguments {
        call.arg(bits);
    }
    let shape = LaunchConfig {
        grid_dim: (blocks, 1, 1),
        block_dim: (THREADS_PER_BLOCK, 1, 1),
        shared_mem_bytes: 0,
    };
    // SAFETY: the emulator checks every call's types, `extents` its sizes, and the stream frees a
    // tensor only after the kernels that were launched before.
    unsafe { call.launch(shape) }.w().map(drop)
}
