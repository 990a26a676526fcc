//! Rounds a matrix to 16-bit integers, with a scale for each row or for each column.

use super::kernels::{dot, vectorised};
use super::matrix::Matrix;

/// A little under √2³¹, since rounding lengthens a vector.
const LENGTH: f32 = 46_000.0;

/// Two neighbours in a vector, which one instruction multiplies and adds.
pub(super) type Pair = [i16; 2];

/// The factor that restores a vector, from its square length and the bits of its largest size.
#[inline(always)]
fn scale(squares: f32, largest: u32) -> f32 {
    let least = (f32::from_bits(largest) / f32::from(i16::MAX)).max(1e-18);
    let usual = squares.sqrt() / LENGTH;
    // This way round, a NaN reaches the result.
    if usual < least { least } else { usual }
}

/// In the low bits, where adding 1.5·2²³ leaves the nearest integer.
#[inline(always)]
pub(super) fn rounded(value: f32) -> u32 {
    (value + 12_582_912.0).to_bits()
}

/// Fills `pairs` with the rows, and returns their scales. The matrix must not be transposed.
pub(super) fn by_rows(matrix: Matrix, pairs: &mut [Pair]) -> Vec<f32> {
    let (count, width) = matrix.shape();
    let mut scales = Vec::with_capacity(count);
    vectorised(
        #[inline(always)]
        || {
            for (index, pairs) in pairs.chunks_exact_mut(width.div_ceil(2)).enumerate() {
                let (row, mut largest) = (matrix.run(index, 0, width), 0);
                for value in row {
                    largest = value.abs().to_bits().max(largest);
                }
                let scale = scale(dot(row, row), largest);
                let factor = scale.recip();
                for (integer, value) in pairs.as_flattened_mut().iter_mut().zip(row) {
                    *integer = rounded(value * factor) as i16;
                }
                scales.push(scale);
            }
        },
    );
    scales
}

/// Pairs each two rows, column by column, into a row of `pairs`, which is `stride` wide. Returns the
/// columns' scales. The matrix must not be transposed.
pub(super) fn by_columns(matrix: Matrix, pairs: &mut [Pair], stride: usize) -> Vec<f32> {
    let (count, width) = matrix.shape();
    let (mut scales, mut largest, zeros) = (vec![0.0; width], vec![0; width], vec![0.0; width]);
    vectorised(
        #[inline(always)]
        || {
            for index in 0..count {
                let sums = scales.iter_mut().zip(&mut largest);
                for ((squares, largest), value) in sums.zip(matrix.run(index, 0, width)) {
                    *squares += value * value;
                    *largest = value.abs().to_bits().max(*largest);
                }
            }
            let mut factors = zeros.clone();
            for ((own, &largest), factor) in scales.iter_mut().zip(&largest).zip(&mut factors) {
                *own = scale(*own, largest);
                *factor = own.recip();
            }
            for (pairs, first) in pairs.chunks_exact_mut(stride).zip((0..count).step_by(2)) {
                let second =
                    if first + 1 < count { matrix.run(first + 1, 0, width) } else { &zeros };
                let values = matrix.run(first, 0, width).iter().zip(second).zip(&factors);
                for (pair, ((low, high), factor)) in pairs.iter_mut().zip(values) {
                    *pair = pulp::bytemuck::cast(
                        rounded(low * factor) & 0xffff | rounded(high * factor) << 16,
                    );
                }
            }
        },
    );
    scales
}
