//! Joins losses that are differentiated by hand, on slices, to candle's automatic gradients.
//!
//! candle's custom operations take three inputs at most and save no context. A loss needs
//! neither: it ends the graph, so its gradients can be worked out along with its value.

use std::cell::Cell;

use candle_core::{
    CpuStorage, CustomOp1, Device, InplaceOp1, Layout, Result, Shape, Storage, Tensor,
};

/// A tensor's values, row by row.
pub fn values(tensor: &Tensor) -> Result<Vec<f32>> {
    tensor.flatten_all()?.to_vec1()
}

/// The values of a contiguous tensor, as a custom operation receives it.
pub fn slice<'a>(storage: &'a CpuStorage, layout: &Layout) -> Result<&'a [f32]> {
    match layout.contiguous_offsets() {
        Some((start, end)) => Ok(&storage.as_slice()?[start..end]),
        None => candle_core::bail!("a fused operation needs contiguous input"),
    }
}

/// Calls `read` with the values of tensors on the CPU, row by row. Contiguous ones are not copied.
pub fn with_values<const N: usize, T>(
    tensors: [&Tensor; N],
    read: impl FnOnce([&[f32]; N]) -> T,
) -> Result<T> {
    let tensors = tensors.iter().map(|tensor| tensor.contiguous()).collect::<Result<Vec<_>>>()?;
    let guards: Vec<_> = tensors.iter().map(Tensor::storage_and_layout).collect();
    let mut slices = [&[][..]; N];
    for (values, (storage, layout)) in slices.iter_mut().zip(&guards) {
        let Storage::Cpu(storage) = &**storage else {
            candle_core::bail!("a fused operation needs its input on the CPU");
        };
        *values = slice(storage, layout)?;
    }
    Ok(read(slices))
}

/// Calls `change` on the values of a contiguous tensor on the CPU, in place.
pub fn with_values_mut<T>(tensor: &Tensor, change: impl FnOnce(&mut [f32]) -> T) -> Result<T> {
    let operation = InPlace { change: Cell::new(Some(change)), result: Cell::new(None) };
    tensor.inplace_op1(&operation)?;
    let problem = "only contiguous f32 values can be changed";
    operation.result.take().ok_or_else(|| candle_core::Error::msg(problem))
}

struct InPlace<Change, T> {
    change: Cell<Option<Change>>,
    result: Cell<Option<T>>,
}

impl<Change: FnOnce(&mut [f32]) -> T, T> InplaceOp1 for InPlace<Change, T> {
    fn name(&self) -> &'static str {
        "change-values"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> Result<()> {
        let offsets = layout.contiguous_offsets();
        if let (CpuStorage::F32(values), Some((start, end))) = (storage, offsets) {
            self.result.set(self.change.take().map(|change| change(&mut values[start..end])));
        }
        Ok(())
    }
}

/// A scalar on the CPU that equals `value` and has the given gradient for each input.
pub fn loss_with_gradients<'a>(
    value: f32,
    gradients: impl IntoIterator<Item = (&'a Tensor, Vec<f32>)>,
) -> Result<Tensor> {
    gradients.into_iter().try_fold(Tensor::new(value, &Device::Cpu)?, |loss, (input, gradient)| {
        let gradient = Tensor::from_vec(gradient, input.shape(), &Device::Cpu)?;
        loss + input.apply_op1(ZeroWithGradient(gradient))?
    })
}

struct ZeroWithGradient(Tensor);

impl CustomOp1 for ZeroWithGradient {
    fn name(&self) -> &'static str {
        "zero-with-gradient"
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout) -> Result<(CpuStorage, Shape)> {
        Ok((CpuStorage::F32(vec![0.0]), Shape::from(())))
    }

    fn bwd(&self, _: &Tensor, _: &Tensor, upstream: &Tensor) -> Result<Option<Tensor>> {
        match upstream.to_scalar::<f32>()? {
            1.0 => Ok(Some(self.0.clone())),
            factor => self.0.affine(factor.into(), 0.0).map(Some),
        }
    }
}
