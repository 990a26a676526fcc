//! Where tensors live.

use std::str::FromStr;

use base::{Error, Result};

/// The processor that runs the models. Parses from `auto`, `cpu`, `cuda` or `cuda:N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// A GPU if this build has the `cuda` feature and there is one, else the CPU. It is the first,
    /// or the one that falls to this [rank](crate::Ranks) among those on its machine.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The GPU with this number. Needs the `cuda` feature.
    Cuda(usize),
}

impl Device {
    #[cfg(feature = "cuda")]
    pub(crate) fn open(self) -> Result<candle_core::Device> {
        let number = match (self, nn::gpu::count()) {
            (Self::Cpu, _) | (Self::Auto, 0) => return Ok(candle_core::Device::Cpu),
            (Self::Auto, gpus) => crate::job::ranks::local_rank() % gpus,
            (Self::Cuda(number), _) => number,
        };
        nn::gpu::open(number).map_err(|cause| {
            Error::Invalid(format!("cannot open GPU {number} ({cause}); use `--device cpu`"))
        })
    }

    #[cfg(not(feature = "cuda"))]
    pub(crate) fn open(self) -> Result<candle_core::Device> {
        match self {
            Self::Cpu | Self::Auto => Ok(candle_core::Device::Cpu),
            Self::Cuda(_) => Err(Error::Invalid(
                "this build has no CUDA support; use `--device cpu`, or build with `--features cuda`"
                    .into(),
            )),
        }
    }
}

/// Lets this process's GPUs round the operands of matrix products to TF32, which has 10 bits of
/// mantissa and runs on tensor cores. It is off at first, and changes nothing on a CPU.
pub fn allow_tf32(is_allowed: bool) {
    candle_core::cuda::set_gemm_reduced_precision_f32(is_allowed);
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "auto" => Some(Self::Auto),
            "cpu" => Some(Self::Cpu),
            "cuda" => Some(Self::Cuda(0)),
            _ => text.strip_prefix("cuda:").and_then(|number| number.parse().ok()).map(Self::Cuda),
        }
        .ok_or_else(|| Error::Invalid(format!("`{text}` is no device; use auto, cpu or cuda[:N]")))
    }
}
