//! General matrix products on slices.

use gemm::Parallelism;

use super::blocks::transpose;
use super::quantised::{Kernel, Quantised};

/// The multiplications that are worth waking a thread for.
pub(super) const MIN_THREAD_WORK: usize = 1 << 20;
/// With fewer rows, columns or terms than this, rounding to integers costs more than it saves.
pub const WORTH_ROUNDING: usize = 128;

/// A row-major matrix, or its transpose, borrowed from a slice.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    values: &'a [f32],
    shape: (usize, usize),
    strides: (usize, usize),
}

impl<'a> Matrix<'a> {
    pub fn new(values: &'a [f32], width: usize) -> Self {
        assert_eq!(values.len() % width, 0, "the last row is incomplete");
        Self { values, shape: (values.len() / width, width), strides: (width, 1) }
    }

    /// A matrix of this `shape`, with rows that start `stride` values apart.
    pub fn strided(values: &'a [f32], shape: (usize, usize), stride: usize) -> Self {
        assert!(shape.0 == 0 || (shape.0 - 1) * stride + shape.1 <= values.len(), "too few values");
        Self { values, shape, strides: (stride, 1) }
    }

    pub fn transposed(self) -> Self {
        let Self { values, shape, strides } = self;
        Self { values, shape: (shape.1, shape.0), strides: (strides.1, strides.0) }
    }

    pub(super) fn shape(self) -> (usize, usize) {
        self.shape
    }

    /// `count` values from (`row`, `column`) on, along the row or, if transposed, down the column.
    #[inline(always)]
    pub(super) fn run(self, row: usize, column: usize, count: usize) -> &'a [f32] {
        &self.values[row * self.strides.0 + column * self.strides.1..][..count]
    }

    pub(super) fn is_transposed(self) -> bool {
        self.strides.1 != 1
    }

    /// At least one of its rows.
    pub(super) fn rows(self, rows: std::ops::Range<usize>) -> Self {
        assert!(rows.start < rows.end && rows.end <= self.shape.0, "there are no such rows");
        let values = &self.values[rows.start * self.strides.0..];
        Self { values, shape: (rows.len(), self.shape.1), ..self }
    }

    /// Row by row.
    pub fn to_vec(self) -> Vec<f32> {
        if self.strides == (self.shape.1, 1) {
            return self.values[..self.shape.0 * self.shape.1].to_vec();
        }
        if self.strides == (1, self.shape.0) {
            let (mut rows, (height, width)) = (vec![0.0; self.shape.0 * self.shape.1], self.shape);
            transpose(&self.values[..rows.len()], height, &mut rows, width);
            return rows;
        }
        let row = |row| (0..self.shape.1).map(move |column| self.run(row, column, 1)[0]);
        (0..self.shape.0).flat_map(row).collect()
    }

    pub fn times(self, right: Matrix) -> Vec<f32> {
        let mut product = vec![0.0; self.shape.0 * right.shape.1];
        self.add_product(right, &mut product);
        product
    }

    pub fn roughly_times(self, right: Matrix) -> Vec<f32> {
        let mut product = vec![0.0; self.shape.0 * right.shape.1];
        self.add_rough_product(right, &mut product);
        product
    }

    /// total += self · right, in 16-bit integers where those are faster. That is for training: the
    /// error, under a thousandth, is far below a batch's noise, but depends on the batch's size.
    pub fn add_rough_product(self, right: Matrix, total: &mut [f32]) {
        let is_large = self.shape.0.min(self.shape.1).min(right.shape.1) >= WORTH_ROUNDING;
        match Kernel::fastest().filter(|_| is_large) {
            Some(kernel) => Quantised::new(right, kernel).add_product(self, total),
            None => self.add_product(right, total),
        }
    }

    /// total += self · right
    pub fn add_product(self, right: Matrix, total: &mut [f32]) {
        let ((rows, inner), columns) = (self.shape, right.shape.1);
        assert!(inner == right.shape.0 && total.len() == rows * columns, "the shapes do not fit");
        if inner == 0 {
            return;
        }
        let parallelism = match rayon::current_num_threads() {
            1 => Parallelism::None,
            threads => Parallelism::Rayon(threads),
        };
        // SAFETY: the constructors tie each operand's shape and strides to its slice, the assertion ties
        // the three shapes together, and `total` is borrowed exclusively.
        unsafe {
            gemm::gemm(
                rows,
                columns,
                inner,
                total.as_mut_ptr(),
                1,
                columns as isize,
                true,
                self.values.as_ptr(),
                self.strides.1 as isize,
                self.strides.0 as isize,
                right.values.as_ptr(),
                right.strides.1 as isize,
                right.strides.0 as isize,
                1.0,
                1.0,
                false,
                false,
                false,
                parallelism,
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_and_transposes_match_a_worked_example() {
        let matrix = Matrix::new(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 3);
        let mut total = [1.0; 4];
        matrix.add_product(matrix.transposed(), &mut total);
        assert_eq!(total, [15.0, 33.0, 33.0, 78.0]);
    }

    #[test]
    fn a_rough_product_is_within_a_thousandth() {
        let size = WORTH_ROUNDING + 1;
        let values =
            crate::fused::values(&crate::testing::reference_tensor("", &[size, size])).unwrap();
        let matrix = Matrix::new(&values, size);
        let (rough, exact) =
            (matrix.transposed().roughly_times(matrix), matrix.transposed().times(matrix));
        let error: f32 =
            rough.iter().zip(&exact).map(|(rough, exact)| (rough - exact).powi(2)).sum();
        assert!(error < 1e-6 * crate::kernels::dot(&exact, &exact), "{error}");
        assert_eq!(error > 0.0, Kernel::fastest().is_some());
    }
}
