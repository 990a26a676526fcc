//! How a tower computes: by fused code on the CPU's threads, or by tensor operations on a GPU.

use base::Result;
use candle_core::{DType, Device, Tensor};
use nn::frozen::Numbers;
use nn::gpu;
use serde::{Deserialize, Serialize};

use super::BackboneSettings;
use super::layers::{DenseWeights, Norm};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Precision {
    Reduced,
    F32,
}

#[derive(Clone)]
pub(super) enum Backend {
    /// On the CPU.
    Fused(Numbers),
    /// With the type of the layers' products, and how many sequences they take at once.
    Tensors(Device, DType, usize),
}

impl Backend {
    pub(super) fn new(settings: &BackboneSettings, device: &Device) -> Self {
        let is_reduced = settings.precision == Precision::Reduced;
        if !gpu::is_used(device) {
            return Self::Fused(if is_reduced { Numbers::reduced() } else { Numbers::F32 });
        }
        // With bf16's three bits fewer, a few regions' vectors turn by a quarter of a radian.
        let number = if is_reduced { DType::F16 } else { DType::F32 };
        Self::Tensors(device.clone(), number, settings.batch)
    }

    /// For a corpus, whose vectors are mostly estimated anyway, bytes are precise enough.
    pub(super) fn for_corpus(settings: &BackboneSettings, device: &Device) -> Self {
        match (Self::new(settings, device), settings.precision) {
            (Self::Fused(_), Precision::Reduced) => Self::Fused(Numbers::coarse()),
            (other, _) => other,
        }
    }

    /// For a model that no setting governs. On a GPU, f16 would save it little and might overflow.
    pub(super) fn for_small_model(numbers: Numbers, device: &Device) -> Self {
        if gpu::is_used(device) { Self::exact(device) } else { Self::Fused(numbers) }
    }

    /// With bf16 in place of f16: a language model's largest values need more range than f16 has.
    pub(super) fn with_wide_range(&self) -> Self {
        match self {
            Self::Tensors(device, DType::F16, batch) => {
                Self::Tensors(device.clone(), device.bf16_default_to_f32(), *batch)
            }
            other => other.clone(),
        }
    }

    pub(super) fn exact(device: &Device) -> Self {
        Self::new(&BackboneSettings { precision: Precision::F32, ..Default::default() }, device)
    }

    /// For cache keys: tells apart the backends whose results differ by more than rounding.
    pub(super) fn suffix(&self) -> &'static str {
        match self {
            Self::Fused(Numbers::I16(_)) => "-i16",
            Self::Fused(Numbers::I8(_)) => "-i8",
            Self::Tensors(_, DType::F16, _) => "-f16",
            _ => "",
        }
    }

    /// How many sequences to encode between two saves.
    pub(super) fn batch(&self, per_thread: usize) -> usize {
        match self {
            Self::Fused(_) => per_thread * rayon::current_num_threads(),
            Self::Tensors(.., batch) => *batch,
        }
    }
}

/// A dense layer on a device. Only its product is in the weight's type.
pub(super) struct TensorDense {
    weight: Tensor,
    bias: Tensor,
}

impl TensorDense {
    pub(super) fn new(weights: DenseWeights, device: &Device, number: DType) -> Result<Self> {
        let DenseWeights { weight, bias } = weights;
        let weight = Tensor::from_vec(weight, (bias.len(), ()), device)?.to_dtype(number)?;
        Ok(Self { weight, bias: Tensor::new(bias, device)? })
    }

    pub(super) fn may_overflow(&self) -> bool {
        self.weight.dtype() == DType::F16
    }

    /// `rows` are (sequences, length, inputs).
    pub(super) fn forward(&self, rows: &Tensor) -> candle_core::Result<Tensor> {
        let (sequences, length, _) = rows.dims3()?;
        let product =
            rows.flatten_to(1)?.to_dtype(self.weight.dtype())?.matmul(&self.weight.t()?)?;
        product.to_dtype(DType::F32)?.broadcast_add(&self.bias)?.reshape((sequences, length, ()))
    }
}

impl Norm {
    /// The weights move to the rows' device at the first call.
    pub(super) fn of_tensor(&self, rows: &Tensor) -> candle_core::Result<Tensor> {
        let [weight, bias] = match self.on_device.get() {
            Some(moved) => moved,
            None => {
                let to_device = |values: &[f32]| Tensor::new(values, rows.device());
                let moved = [to_device(&self.weight)?, to_device(&self.bias)?];
                self.on_device.get_or_init(|| moved)
            }
        };
        candle_nn::ops::layer_norm(rows, weight, bias, self.epsilon)
    }
}
