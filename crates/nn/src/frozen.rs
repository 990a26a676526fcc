//! A matrix that no longer changes, in the form that multiplies fastest.

use super::bytes::{self, Bytes};
use super::matrix::Matrix;
use super::packed::Packed;
use super::quantised::{Kernel, Quantised};

/// What a product is taken in.
#[derive(Clone, Copy)]
pub enum Numbers {
    F32,
    I16(Kernel),
    I8(bytes::Kernel),
}

impl Numbers {
    /// 16-bit integers, or f32 where that is as fast.
    pub fn reduced() -> Self {
        Kernel::fastest().map_or(Self::F32, Self::I16)
    }

    /// Bytes, where the CPU multiplies them.
    pub fn coarse() -> Self {
        bytes::Kernel::all().first().map_or(Self::F32, |&kernel| Self::I8(kernel))
    }
}

/// An (inputs, outputs) matrix.
pub struct Frozen {
    inputs: usize,
    outputs: usize,
    weight: Weight,
}

enum Weight {
    Exact(Packed),
    Integers(Quantised),
    Bytes(Bytes),
}

impl Frozen {
    pub fn new(matrix: Matrix, numbers: Numbers) -> Self {
        let (inputs, outputs) = matrix.shape();
        let weight = match numbers {
            Numbers::F32 => Weight::Exact(Packed::new(matrix)),
            Numbers::I16(kernel) => Weight::Integers(Quantised::new(matrix, kernel)),
            Numbers::I8(kernel) => Weight::Bytes(Bytes::new(matrix, kernel)),
        };
        Self { inputs, outputs, weight }
    }

    pub fn times(&self, rows: &[f32]) -> Vec<f32> {
        let mut product = vec![0.0; rows.len() / self.inputs * self.outputs];
        self.add_product(rows, &mut product);
        product
    }

    /// total += rows · self, on every thread unless it is in bytes. No row's result depends on another.
    pub fn add_product(&self, rows: &[f32], total: &mut [f32]) {
        match &self.weight {
            Weight::Exact(weight) => weight.add_product(rows, total),
            Weight::Integers(weight) => weight.add_product(Matrix::new(rows, self.inputs), total),
            Weight::Bytes(weight) => weight.add_product(rows, total),
        }
    }

    pub fn add_product_on_this_thread(&self, rows: &[f32], total: &mut [f32]) {
        match &self.weight {
            Weight::Exact(weight) => {
                weight.add_strided_product(Matrix::new(rows, self.inputs), total, self.outputs)
            }
            Weight::Integers(weight) => {
                weight.add_product_on_this_thread(Matrix::new(rows, self.inputs), total)
            }
            Weight::Bytes(weight) => weight.add_product(rows, total),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, waves};

    #[test]
    fn in_every_form_a_row_gets_the_plain_product_whatever_is_beside_it() {
        let (rows, inputs, outputs) = (53, 33, 70);
        let (left, right) = (waves(rows * inputs), waves(inputs * outputs));
        for matrix in [Matrix::new(&right, outputs), Matrix::new(&right, inputs).transposed()] {
            for numbers in Kernel::all().into_iter().map(Numbers::I16).chain([Numbers::F32]) {
                let frozen = Frozen::new(matrix, numbers);
                let together = frozen.times(&left);
                assert_close(&together, &Matrix::new(&left, inputs).times(matrix), "the product");
                let alone = left.chunks(inputs).flat_map(|row| frozen.times(row));
                assert_eq!(together, Vec::from_iter(alone));
            }
        }
    }
}
