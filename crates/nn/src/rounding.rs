//! Rounds a matrix to 16-bit integers, with a scale for each row or for each column.

use super::kernels::{dot, vectorised};
use super::matrix::Matrix;

/// A little under √2³¹, since rounding lengthens a vector.
const LENGTH: f32 = 46_000.0;

/// Columns whose sums stay in registers.
const STRIP: usize = 16;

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
    let width = matrix.shape().1;
    let (mut scales, whole) = (Vec::with_capacity(width), width / STRIP * STRIP);
    vectorised(
        #[inline(always)]
        || {
            for first in (0..whole).step_by(STRIP) {
                scales.extend(strip::<STRIP>(matrix, first, pairs, stride));
            }
            for first in whole..width {
                scales.extend(strip::<1>(matrix, first, pairs, stride));
            }
        },
    );
    scales
}

/// [`by_columns`] for the columns from `first` on.
#[inline(always)]
fn strip<const WIDTH: usize>(
    matrix: Matrix,
    first: usize,
    pairs: &mut [Pair],
    stride: usize,
) -> [f32; WIDTH] {
    let (count, mut scales, mut largest) = (matrix.shape().0, [0.0; WIDTH], [0; WIDTH]);
    for index in 0..count {
        let row = matrix.run(index, first, WIDTH);
        for column in 0..WIDTH {
            scales[column] += row[column] * row[column];
            largest[column] = row[column].abs().to_bits().max(largest[column]);
        }
    }
    let mut factors = [0.0; WIDTH];
    for column in 0..WIDTH {
        scales[column] = scale(scales[column], largest[column]);
        factors[column] = scales[column].recip();
    }
    for (pairs, index) in pairs.chunks_exact_mut(stride).zip((0..count).step_by(2)) {
        let low = matrix.run(index, first, WIDTH);
        let high =
            if index + 1 < count { matrix.run(index + 1, first, WIDTH) } else { &[0.0; WIDTH] };
        let mut both = [0; WIDTH];
        for column in 0..WIDTH {
            let factor = factors[column];
            both[column] =
                rounded(low[column] * factor) & 0xffff | rounded(high[column] * factor) << 16;
        }
        pairs[first..][..WIDTH].copy_from_slice(pulp::bytemuck::cast_slice(&both));
    }
    scales
}
