//! Products with frozen weights in 16-bit integers, which x86 multiplies twice as fast as f32.
//!
//! Each row and each column is scaled to a length of at most √2³¹. By Cauchy–Schwarz no sum
//! can then overflow, so the integers are exact, and every CPU gets the same result.

use super::kernels::{dot, vectorised};
use super::matrix::Matrix;

/// A little under √2³¹, since rounding lengthens a row.
const LENGTH: f32 = 46_000.0;
/// Rows of the result that are worked on at once.
const ROWS: usize = 6;

/// The instructions that a product uses.
#[derive(Clone, Copy)]
pub struct Kernel {
    /// The columns of a panel.
    width: usize,
    multiply: unsafe fn(&Rows, Panel, &mut [f32]),
}

/// Rows of integers, in pairs, and the factor that restores each.
struct Rows {
    pairs: Vec<[i16; 2]>,
    scales: Vec<f32>,
}

/// An (inputs, outputs) matrix, as panels that hold a pair of inputs of each column in turn.
pub struct Quantised {
    kernel: Kernel,
    inputs: usize,
    panels: Vec<[i16; 2]>,
    /// Where the first panel starts, so that no load straddles two cache lines.
    start: usize,
    scales: Vec<f32>,
}

struct Panel<'a> {
    pairs: &'a [[i16; 2]],
    scales: &'a [f32],
    first_column: usize,
}

impl Rows {
    fn of(values: &[f32], width: usize) -> Self {
        // Adding 1.5·2²³ rounds to an integer, which is left in the low bits.
        const ROUNDER: f32 = 12_582_912.0;
        let (count, half) = (values.len() / width, width.div_ceil(2));
        let (mut pairs, mut scales) = (vec![[0; 2]; count * half], Vec::with_capacity(count));
        vectorised(
            #[inline(always)]
            || {
                for (row, pairs) in values.chunks_exact(width).zip(pairs.chunks_exact_mut(half)) {
                    let mut largest = 0;
                    for value in row {
                        largest = value.abs().to_bits().max(largest);
                    }
                    let largest = f32::from_bits(largest) / f32::from(i16::MAX);
                    // This way round, a NaN reaches the result.
                    let (usual, least) = (dot(row, row).sqrt() / LENGTH, largest.max(1e-18));
                    let scale = if usual < least { least } else { usual };
                    let factor = scale.recip();
                    for (integer, value) in pairs.as_flattened_mut().iter_mut().zip(row) {
                        *integer = (value * factor + ROUNDER).to_bits() as i16;
                    }
                    scales.push(scale);
                }
            },
        );
        Self { pairs, scales }
    }
}

impl Quantised {
    pub fn new(matrix: Matrix, kernel: Kernel) -> Self {
        let ((inputs, outputs), width) = (matrix.shape(), kernel.width);
        let (size, mut scales) = (width * inputs.div_ceil(2), Vec::with_capacity(outputs));
        let mut panels = vec![[0; 2]; outputs.div_ceil(width) * size + 16];
        let start = panels.as_ptr().align_offset(64).min(16);
        let all = panels[start..].chunks_exact_mut(size);
        for (first, panel) in (0..outputs).step_by(width).zip(all) {
            let columns = Rows::of(&matrix.columns(first..outputs.min(first + width)), inputs);
            for (column, pairs) in columns.pairs.chunks_exact(inputs.div_ceil(2)).enumerate() {
                let entries = panel[column..].iter_mut().step_by(width);
                entries.zip(pairs).for_each(|(entry, pair)| *entry = *pair);
            }
            scales.extend(columns.scales);
        }
        Self { kernel, inputs, panels, start, scales }
    }

    /// total += rows · self, on this thread. No row's result depends on another.
    pub fn add_product(&self, rows: &[f32], total: &mut [f32]) {
        let (rows, Kernel { width, multiply }) = (Rows::of(rows, self.inputs), self.kernel);
        let panels = self.panels[self.start..].chunks_exact(width * self.inputs.div_ceil(2));
        for (number, (pairs, scales)) in panels.zip(self.scales.chunks(width)).enumerate() {
            let panel = Panel { pairs, scales, first_column: number * width };
            // SAFETY: only `Kernel::all` makes kernels, and only those that this CPU can run.
            unsafe { multiply(&rows, panel, total) };
        }
    }
}

/// The sums of a block of rows stay in `$vectors` registers each.
#[cfg(target_arch = "x86_64")]
macro_rules! kernel {
    ($features:literal, $vector:ty, $vectors:literal, $splat:ident, $add_products:expr) => {{
        const WIDTH: usize = $vectors * size_of::<$vector>() / 4;

        #[target_feature(enable = $features)]
        fn multiply(rows: &Rows, panel: Panel, total: &mut [f32]) {
            let (count, half) = (rows.scales.len(), panel.pairs.len() / WIDTH);
            let mut ahead = Prefetcher::after(panel.pairs, count.div_ceil(ROWS) * half);
            let stride = total.len() / count.max(1);
            for first in (0..count).step_by(ROWS) {
                for row in first..count.min(first + ROWS) {
                    prefetch(&total[row * stride + panel.first_column..][..panel.scales.len()]);
                }
                // A short last block repeats its last row.
                let [a, b, c, d, e, f]: [_; ROWS] = std::array::from_fn(|row| {
                    &rows.pairs[(first + row).min(count - 1) * half..][..half]
                });
                let mut sums = [[$splat(0); $vectors]; ROWS];
                let steps = panel.pairs.as_chunks::<WIDTH>().0.iter();
                for ((((((right, a), b), c), d), e), f) in
                    steps.zip(a).zip(b).zip(c).zip(d).zip(e).zip(f)
                {
                    ahead.step();
                    // SAFETY: here and below, both types are plain integers of one size.
                    let right =
                        unsafe { transmute::<[[i16; 2]; WIDTH], [$vector; $vectors]>(*right) };
                    for (sums, pair) in sums.iter_mut().zip([a, b, c, d, e, f]) {
                        let pair = $splat(pulp::bytemuck::cast(*pair));
                        for (sum, right) in sums.iter_mut().zip(right) {
                            *sum = $add_products(*sum, pair, right);
                        }
                    }
                }
                let sums =
                    unsafe { transmute::<[[$vector; $vectors]; ROWS], [[i32; WIDTH]; ROWS]>(sums) };
                for (row, sums) in (first..count).zip(&sums) {
                    let (start, scale) = (row * stride + panel.first_column, rows.scales[row]);
                    let pairs = total[start..].iter_mut().zip(sums);
                    for ((total, &sum), column) in pairs.zip(panel.scales) {
                        *total += sum as f32 * scale * column;
                    }
                }
            }
        }
        Kernel { width: WIDTH, multiply }
    }};
}

impl Kernel {
    /// `None` where f32 is as fast, as with NEON, which multiplies four of either at once.
    pub fn fastest() -> Option<Self> {
        Self::all().first().copied()
    }

    /// The kernels that this CPU can run, the fastest first.
    #[cfg(target_arch = "x86_64")]
    pub fn all() -> Vec<Self> {
        use std::arch::x86_64::*;
        use std::mem::transmute;

        use super::prefetch::{Prefetcher, prefetch};
        // The saturating form, because the compiler splits the wrapping one into two slower instructions.
        let vnni =
            kernel!("avx512f,avx512vnni", __m512i, 4, _mm512_set1_epi32, _mm512_dpwssds_epi32);
        let avx2 = kernel!("avx2", __m256i, 2, _mm256_set1_epi32, |sum, left, right| {
            _mm256_add_epi32(sum, _mm256_madd_epi16(left, right))
        });
        let has_vnni = is_x86_feature_detected!("avx512vnni");
        // AVX2's integers are no faster than AVX-512's f32.
        let gains =
            is_x86_feature_detected!("avx2") && (has_vnni || !is_x86_feature_detected!("avx512f"));
        has_vnni.then_some(vnni).into_iter().chain(gains.then_some(avx2)).collect()
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub fn all() -> Vec<Self> {
        vec![]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, waves};

    #[test]
    fn every_kernel_gives_one_result_near_the_plain_product_and_never_overflows() {
        let edges = [(1, 1, 1), (6, 5, 16), (7, 33, 17), (13, 8, 70)]
            .map(|(rows, inputs, outputs)| (waves(rows * inputs), waves(outputs * inputs), inputs));
        let extremes = [0.0, 1.0, -1e9].map(|value| (vec![value; 64], vec![value; 128], 64));
        for (left, right, inputs) in edges.into_iter().chain(extremes) {
            let start = waves(left.len() / inputs * (right.len() / inputs));
            let mut expected = start.clone();
            let right = Matrix::new(&right, inputs).transposed();
            Matrix::new(&left, inputs).add_product(right, &mut expected);
            let of_kernel = |kernel| {
                let mut total = start.clone();
                Quantised::new(right, kernel).add_product(&left, &mut total);
                total
            };
            let totals = Vec::from_iter(Kernel::all().into_iter().map(of_kernel));
            totals.iter().for_each(|total| assert_close(total, &expected, "the product"));
            assert!(totals.iter().all(|total| *total == totals[0]));
        }
    }
}
