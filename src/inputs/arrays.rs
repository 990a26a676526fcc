//! Arrays of numbers as NumPy, safetensors and HDF5 store them.

use std::fmt::Display;

use base::quoted;
use half::{bf16, f16};
use safetensors::Dtype;

use super::Parsed;

/// A little-endian element type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    I8,
    F16,
    Bf16,
    F32,
    F64,
}

impl Number {
    pub(crate) fn of_safetensors(kind: Dtype) -> Option<Self> {
        Some(match kind {
            Dtype::I8 => Self::I8,
            Dtype::F16 => Self::F16,
            Dtype::BF16 => Self::Bf16,
            Dtype::F32 => Self::F32,
            Dtype::F64 => Self::F64,
            _ => return None,
        })
    }

    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::I8 => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    pub(crate) fn decode(self, bytes: &[u8]) -> Vec<f32> {
        fn each<const N: usize>(bytes: &[u8], value: impl Fn([u8; N]) -> f32) -> Vec<f32> {
            bytes.as_chunks().0.iter().map(|&chunk| value(chunk)).collect()
        }
        match self {
            Self::I8 => each(bytes, |value| i8::from_le_bytes(value).into()),
            Self::F16 => each(bytes, |value| f16::from_le_bytes(value).into()),
            Self::Bf16 => each(bytes, |value| bf16::from_le_bytes(value).into()),
            Self::F32 => each(bytes, f32::from_le_bytes),
            Self::F64 => each(bytes, |value| f64::from_le_bytes(value) as f32),
        }
    }
}

pub(crate) struct NpyHeader {
    pub(crate) number: Number,
    pub(crate) shape: Vec<usize>,
    pub(crate) is_fortran: bool,
}

impl NpyHeader {
    /// Leaves `bytes` at the first value.
    pub(crate) fn read(bytes: &mut &[u8]) -> Parsed<Self> {
        const PROBLEM: &str = "this is not a NumPy array of plain numbers";
        let error = |cause: &dyn Display| format!("{PROBLEM} ({cause}); write it with numpy.save");
        check_header(bytes).map_err(|cause| error(&cause))?;
        let header = npyz::NpyHeader::from_reader(bytes).map_err(|cause| error(&cause))?;
        let number = match header.dtype().descr().trim_matches('\'') {
            "|i1" | "<i1" => Number::I8,
            "<f2" => Number::F16,
            "<f4" => Number::F32,
            "<f8" => Number::F64,
            other => return Err(unknown_type(other)),
        };
        let shape = header.shape().iter().map(|&size| size as usize).collect();
        Ok(Self { number, shape, is_fortran: header.order() != npyz::Order::C })
    }

    /// The size of the values in bytes; `None` on overflow.
    pub(crate) fn bytes(&self) -> Option<usize> {
        self.shape.iter().try_fold(self.number.bytes(), |bytes, &size| bytes.checked_mul(size))
    }

    pub(crate) fn check_size(&self, found: usize) -> Parsed<()> {
        if self.bytes() == Some(found) {
            return Ok(());
        }
        let shape = &self.shape;
        Err(format!(
            "{found} bytes of values do not fit the shape {shape:?}; copy or save the file again"
        ))
    }
}

/// Guards npyz, which allocates any stated header length, and takes exponential time in the
/// nesting.
fn check_header(bytes: &[u8]) -> Result<(), &'static str> {
    /// NumPy's own limit.
    const LONGEST: usize = 10_000;
    let (length, rest) = match *bytes {
        [_, _, _, _, _, _, 1, _, a, b, ref rest @ ..] => (u16::from_le_bytes([a, b]).into(), rest),
        [_, _, _, _, _, _, _, _, a, b, c, d, ref rest @ ..] => {
            (u32::from_le_bytes([a, b, c, d]), rest)
        }
        _ => return Err("it is too short"),
    };
    let header = rest.get(..length as usize).filter(|header| header.len() <= LONGEST);
    let header = header.ok_or("its header is cut short or too long")?;
    let brackets = header.iter().filter(|byte| b"([{".contains(byte));
    if brackets.count() > 2 { Err("its type has fields") } else { Ok(()) }
}

pub(crate) fn unknown_type(name: &str) -> String {
    format!(
        "the values are of type {}, not little-endian float16, float32, float64 or int8; save \
         array.astype('<f4')",
        quoted(name)
    )
}

/// Values in row-major order.
#[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Array {
    pub(crate) shape: Vec<usize>,
    pub(crate) values: Vec<f32>,
}

impl Array {
    pub(crate) fn of_rows(values: Vec<f32>, width: usize) -> Self {
        Self { shape: vec![values.len() / width, width], values }
    }

    pub(crate) fn from_npy(mut bytes: &[u8]) -> Parsed<Self> {
        let header = NpyHeader::read(&mut bytes)?;
        header.check_size(bytes.len())?;
        let NpyHeader { number, shape, is_fortran } = header;
        let mut values = number.decode(bytes);
        if is_fortran {
            let add_axis =
                |(rest, stored), size: &usize| (rest / size, stored * size + rest % size);
            let stored_index = |index: usize| shape.iter().rev().fold((index, 0), add_axis).1;
            values = (0..values.len()).map(|index| values[stored_index(index)]).collect();
        }
        Ok(Self { shape, values })
    }
}

#[cfg(test)]
pub(crate) fn npy(kind: &str, fortran: &str, shape: &str, values: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{kind}', 'fortran_order': {fortran}, 'shape': {shape}}}\n");
    [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes(), values].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fortran_order_is_undone() {
        let array = Array::from_npy(&npy("|i1", "True", "(2, 3)", &[1, 4, 2, 5, 3, 6])).unwrap();
        assert_eq!(array, Array { shape: vec![2, 3], values: vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0] });
    }
}
