//! Arithmetic on slices, from which the fused CPU operations are built.
//!
//! The small functions have no branches or library calls, so that inside [`vectorised`] the
//! compiler turns their loops into the widest instructions that the CPU has.

use gemm::Parallelism;

/// Runs `work` compiled for AVX-512, AVX2 or neither, chosen at run time.
/// Mark the closure `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

/// eˣ = 2ⁿ·eʳ with |r| ≤ ln 2 / 2, and eʳ from six terms of its series. Relative error < 1e-6.
#[inline(always)]
pub(crate) fn exp(x: f32) -> f32 {
    // Adding 1.5·2²³ rounds to an integer, which is left in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    // ln 2 in two parts, of which the first multiplies n exactly.
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - 355.0 / 512.0) as f32;
    // The floor keeps products of results out of the slow, subnormal range.
    let x = x.clamp(-40.0, 80.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let n = shifted - ROUNDER;
    let r = x - n * LN_2_HIGH - n * LN_2_LOW;
    let tail = 1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0));
    let series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * tail)));
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

#[inline(always)]
pub(crate) fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp((-x).min(40.0)))
}

#[inline(always)]
pub(crate) fn tanh(x: f32) -> f32 {
    2.0 * sigmoid(2.0 * x) - 1.0
}

/// Sixteen running results, which the compiler may keep in vector registers.
#[inline(always)]
fn reduce(values: &[f32], start: f32, combine: impl Fn(f32, f32) -> f32) -> f32 {
    let (blocks, rest) = values.as_chunks::<16>();
    let mut lanes = [start; 16];
    for block in blocks {
        for (lane, &value) in lanes.iter_mut().zip(block) {
            *lane = combine(*lane, value);
        }
    }
    lanes.iter().chain(rest).fold(start, |result, &value| combine(result, value))
}

#[inline(always)]
pub(crate) fn sum(values: &[f32]) -> f32 {
    reduce(values, 0.0, |a, b| a + b)
}

#[inline(always)]
pub(crate) fn dot(left: &[f32], right: &[f32]) -> f32 {
    let ((left, left_rest), (right, right_rest)) =
        (left.as_chunks::<16>(), right.as_chunks::<16>());
    let mut lanes = [0.0; 16];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..16 {
            lanes[lane] += left[lane] * right[lane];
        }
    }
    lanes.iter().sum::<f32>() + left_rest.iter().zip(right_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// total += factor · values
#[inline(always)]
pub(crate) fn add_scaled(total: &mut [f32], factor: f32, values: &[f32]) {
    for (total, value) in total.iter_mut().zip(values) {
        *total += factor * value;
    }
}

/// Turns logits into probabilities, and returns log Σ exp of the logits.
#[inline(always)]
pub(crate) fn softmax(values: &mut [f32]) -> f32 {
    let largest = reduce(values, f32::NEG_INFINITY, |a, b| if a > b { a } else { b });
    for value in values.iter_mut() {
        *value = exp(*value - largest);
    }
    let total = sum(values);
    let scale = total.recip();
    for value in values.iter_mut() {
        *value *= scale;
    }
    largest + total.ln()
}

/// The sum of a matrix's rows.
pub(crate) fn sum_rows(values: &[f32], width: usize) -> Vec<f32> {
    let mut total = vec![0.0; width];
    values.chunks_exact(width).for_each(|row| add_scaled(&mut total, 1.0, row));
    total
}

/// Scales each row to length 1.
pub(crate) fn unit_length(mut vectors: Vec<f32>, width: usize) -> Vec<f32> {
    for vector in vectors.chunks_exact_mut(width) {
        let scale = dot(vector, vector).sqrt().max(1e-12).recip();
        vector.iter_mut().for_each(|value| *value *= scale);
    }
    vectors
}

/// A row-major matrix, or its transpose, borrowed from a slice.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a> {
    values: &'a [f32],
    shape: (usize, usize),
    strides: (usize, usize),
}

impl<'a> Matrix<'a> {
    pub(crate) fn new(values: &'a [f32], width: usize) -> Self {
        assert_eq!(values.len() % width, 0, "the last row is incomplete");
        Self { values, shape: (values.len() / width, width), strides: (width, 1) }
    }

    pub(crate) fn transposed(self) -> Self {
        let Self { values, shape, strides } = self;
        Self { values, shape: (shape.1, shape.0), strides: (strides.1, strides.0) }
    }

    /// A row-major copy, made in tiles that fit the cache.
    pub(crate) fn to_vec(self) -> Vec<f32> {
        let (rows, columns) = self.shape;
        let mut copy = vec![0.0; rows * columns];
        for first in (0..columns).step_by(16) {
            for (row, target) in copy.chunks_exact_mut(columns).enumerate() {
                for (column, target) in (first..).zip(&mut target[first..columns.min(first + 16)]) {
                    *target = self.values[row * self.strides.0 + column * self.strides.1];
                }
            }
        }
        copy
    }

    pub(crate) fn times(self, right: Matrix) -> Vec<f32> {
        let mut product = vec![0.0; self.shape.0 * right.shape.1];
        self.add_product(right, &mut product);
        product
    }

    /// total += self · right
    pub(crate) fn add_product(self, right: Matrix, total: &mut [f32]) {
        let ((rows, inner), columns) = (self.shape, right.shape.1);
        assert!(inner == right.shape.0 && total.len() == rows * columns, "the shapes do not fit");
        let parallelism = match rayon::current_num_threads() {
            1 => Parallelism::None,
            threads => Parallelism::Rayon(threads),
        };
        // SAFETY: `new` ties each operand's shape and strides to its slice, the assertion ties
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
    fn functions_agree_with_the_standard_library() {
        for x in (-3900..3900).map(|step| step as f32 / 100.0) {
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-6, "exp({x})");
            assert!((tanh(x) - x.tanh()).abs() < 1e-6, "tanh({x})");
        }
        assert_eq!((tanh(1e30), tanh(-1e30)), (1.0, -1.0));
        assert!(exp(f32::NAN).is_nan());
    }

    #[test]
    fn softmax_survives_large_logits() {
        let mut values = [1000.0, 1000.0 + 3f32.ln()];
        assert!((softmax(&mut values) - 1000.0 - 4f32.ln()).abs() < 1e-3);
        assert!((values[1] - 0.75).abs() < 1e-4);
    }

    #[test]
    fn products_and_transposes_match_a_worked_example() {
        let matrix = Matrix::new(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 3);
        assert_eq!(matrix.transposed().to_vec(), [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
        let mut total = [1.0; 4];
        matrix.add_product(matrix.transposed(), &mut total);
        assert_eq!(total, [15.0, 33.0, 33.0, 78.0]);
    }
}
