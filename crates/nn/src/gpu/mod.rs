//! Launches the kernels in `cuda/` on tensors. Without the `cuda` feature, tests run the same
//! kernels and the same calling code in an emulator.
//!
//! A kernel writes into tensors that its caller has just made. `extents` checks their sizes.

#[cfg(feature = "cuda")]
mod driver;
#[cfg(all(any(test, feature = "testing"), not(feature = "cuda")))]
mod emulator;
mod extents;
mod gradients;

use candle_core::{DType, Device, Result, Shape, Tensor};

#[cfg(feature = "cuda")]
use driver::{address, launch};
#[cfg(feature = "cuda")]
pub use driver::{count, open};
#[cfg(all(any(test, feature = "testing"), not(feature = "cuda")))]
pub(crate) use emulator::emulating;
#[cfg(all(any(test, feature = "testing"), not(feature = "cuda")))]
use emulator::{address, launch};
pub use gradients::{differentiable, loss_with_gradients};

const LANES: usize = 32;
const THREADS_PER_BLOCK: u32 = 128;

/// Whether this device runs the kernels: a GPU, or the CPU under the emulator.
pub fn is_used(device: &Device) -> bool {
    #[cfg(all(any(test, feature = "testing"), not(feature = "cuda")))]
    if emulator::is_on() {
        return true;
    }
    !device.is_cpu()
}

/// Refuses `ends` of ranges that go past a table of so many `rows`, before a kernel reads there.
pub fn check_indices(ends: impl IntoIterator<Item = usize>, rows: usize) -> Result<()> {
    match ends.into_iter().find(|&end| end > rows) {
        Some(end) => candle_core::bail!("a kernel would read {end} rows of a table of {rows}"),
        None => Ok(()),
    }
}

pub fn zeros(shape: impl Into<Shape>, device: &Device) -> Result<Tensor> {
    Tensor::zeros(shape, DType::F32, device)
}

/// A kernel's argument: a letter for its type, as in `cuda/emulator.h`, and its bits.
pub trait Argument {
    fn pass(&self) -> Result<(u8, u64)>;
}

impl Argument for u32 {
    fn pass(&self) -> Result<(u8, u64)> {
        Ok((b'u', u64::from(*self)))
    }
}

impl Argument for usize {
    fn pass(&self) -> Result<(u8, u64)> {
        u32::try_from(*self).map_err(candle_core::Error::wrap)?.pass()
    }
}

impl Argument for f32 {
    fn pass(&self) -> Result<(u8, u64)> {
        Ok((b'f', self.to_bits().into()))
    }
}

impl Argument for Tensor {
    fn pass(&self) -> Result<(u8, u64)> {
        let letter = match self.dtype() {
            DType::F32 if self.is_contiguous() => b'F',
            DType::U32 if self.is_contiguous() => b'U',
            _ => candle_core::bail!("a kernel needs contiguous f32 or u32 tensors"),
        };
        Ok((letter, address(self)? + 4 * self.layout().start_offset() as u64))
    }
}

/// Runs `kernel(count, scalars…, inputs…, outputs…)` with a thread for each of `count` elements.
pub fn for_elements(
    kernel: &str,
    count: usize,
    scalars: &[&dyn Argument],
    inputs: &[&Tensor],
    outputs: &[&Tensor],
) -> Result<()> {
    run(kernel, count, 1, scalars, inputs, outputs)
}

/// Like [`for_elements`], with a warp for each of `count` rows.
pub fn for_rows(
    kernel: &str,
    count: usize,
    scalars: &[&dyn Argument],
    inputs: &[&Tensor],
    outputs: &[&Tensor],
) -> Result<()> {
    run(kernel, count, LANES, scalars, inputs, outputs)
}

fn run(
    kernel: &str,
    count: usize,
    threads_each: usize,
    scalars: &[&dyn Argument],
    inputs: &[&Tensor],
    outputs: &[&Tensor],
) -> Result<()> {
    if count == 0 {
        return Ok(());
    }
    let scalars = scalars.iter().map(|scalar| scalar.pass());
    let mut arguments = [count.pass()].into_iter().chain(scalars).collect::<Result<Vec<_>>>()?;
    let (tensors, device) = (inputs.iter().chain(outputs), outputs[0].device());
    let numbers = Vec::from_iter(arguments.iter().map(|own| own.1 as usize));
    extents::check(kernel, &numbers, &Vec::from_iter(tensors.clone().map(|own| own.elem_count())))?;
    for tensor in tensors {
        if !tensor.device().same_device(device) {
            candle_core::bail!("the kernel {kernel} needs all its tensors on one device");
        }
        arguments.push(Argument::pass(*tensor)?);
    }
    let blocks = (count * threads_each).div_ceil(THREADS_PER_BLOCK as usize) as u32;
    launch(kernel, device, blocks, &arguments)
}

#[cfg(not(any(test, feature = "testing", feature = "cuda")))]
fn address(_: &Tensor) -> Result<u64> {
    Err(candle_core::Error::NotCompiledWithCudaSupport)
}

#[cfg(not(any(test, feature = "testing", feature = "cuda")))]
fn launch(_: &str, _: &Device, _: u32, _: &[(u8, u64)]) -> Result<()> {
    Err(candle_core::Error::NotCompiledWithCudaSupport)
}
