//! Where tensors live.

use std::str::FromStr;

use crate::{Error, Result};

/// The processor that runs the models. Parses from `auto`, `cpu`, `cuda` or `cuda:N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The first GPU if this build has the `cuda` feature and there is one, else the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The GPU with this number. Needs the `cuda` feature.
    Cuda(usize),
}

impl Device {
    pub(crate) fn open(self) -> Result<candle_core::Device> {
        match self {
            Self::Cpu => Ok(candle_core::Device::Cpu),
            Self::Auto => Self::Cuda(0).open().or(Ok(candle_core::Device::Cpu)),
            Self::Cuda(_) if !cfg!(feature = "cuda") => Err(Error::Invalid(
                "this build has no CUDA support; use `--device cpu`, or build with `--features cuda`"
                    .into(),
            )),
            Self::Cuda(number) => candle_core::Device::new_cuda(number)
                .map_err(|cause| Error::Invalid(format!("cannot open GPU {number}: {cause}"))),
        }
    }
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
