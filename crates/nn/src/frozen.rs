//! A matrix that no longer changes, in the form that multiplies fastest.

use super::matrix::Matrix;
use super::packed::Packed;
use super::quantised::{Kernel, Quantised};

/// An (inputs, outputs) matrix.
pub struct Frozen {
    inputs: usize,
    outputs: usize,
    weight: Weight,
}

enum Weight {
    Exact(Packed),
    Integers(Quantised),
}

impl Frozen {
    /// In 16-bit integers with a `kernel`, and else in f32.
    pub fn new(matrix: Matrix, kernel: Option<Kernel>) -> Self {
        let (inputs, outputs) = matrix.shape();
        let weight = match kernel {
            Some(kernel) => Weight::Integers(Quantised::new(matrix, kernel)),
            None => Weight::Exact(Packed::new(matrix)),
        };
        Self { inputs, outputs, weight }
    }

    pub fn times(&self, rows: &[f32]) -> Vec<f32> {
        let mut product = vec![0.0; rows.len() / self.inputs * self.outputs];
        self.add_product(rows, &mut product);
        product
    }

    /// total += rows · self, on every thread. No row's result depends on another.
    pub fn add_product(&self, rows: &[f32], total: &mut [f32]) {
        match &self.weight {
            Weight::Exact(weight) => weight.add_product(rows, total),
            Weight::Integers(weight) => weight.add_product(Matrix::new(rows, self.inputs), total),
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
            for kernel in Kernel::all().into_iter().map(Some).chain([None]) {
                let frozen = Frozen::new(matrix, kernel);
                let together = frozen.times(&left);
                assert_close(&together, &Matrix::new(&left, inputs).times(matrix), "the product");
                let alone = left.chunks(inputs).flat_map(|row| frozen.times(row));
                assert_eq!(together, Vec::from_iter(alone));
            }
        }
    }
}
