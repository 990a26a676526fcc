//! Matrix products in 16-bit integers, which x86 multiplies twice as fast as f32.
//!
//! Each row and each column is scaled to a length of at most √2³¹. By Cauchy–Schwarz no sum
//! can then overflow, so the integers are exact, and every CPU gets the same result.

use rayon::prelude::*;

use super::blocks::{Panel, ROWS, Rows, aligned, transpose};
use super::matrix::{MIN_THREAD_WORK, Matrix};
use super::rounding::{self, Pair};

/// The most rows that a thread takes at once: more than enough to pay for reading the weights.
const PIECE: usize = 8 * ROWS;

/// The instructions that a product uses.
#[derive(Clone, Copy)]
pub struct Kernel {
    /// The columns of a panel.
    width: usize,
    multiply: unsafe fn(&Rows<Pair>, Panel<Pair>, &mut [f32]),
}

/// An (inputs, outputs) matrix, as panels that hold a pair of inputs of each column in turn.
pub struct Quantised {
    kernel: Kernel,
    inputs: usize,
    panels: Vec<Pair>,
    start: usize,
    scales: Vec<f32>,
}

impl Rows<Pair> {
    fn of(matrix: Matrix) -> Self {
        let (count, half) = (matrix.shape().0, matrix.shape().1.div_ceil(2));
        let mut pairs = vec![[0; 2]; count * half];
        if !matrix.is_transposed() {
            let scales = rounding::by_rows(matrix, &mut pairs);
            return Self { words: pairs, scales };
        }
        let mut columns = pairs.clone();
        let scales = rounding::by_columns(matrix.transposed(), &mut columns, count);
        transpose(&columns, count, &mut pairs, half);
        Self { words: pairs, scales }
    }
}

impl Quantised {
    pub fn new(matrix: Matrix, kernel: Kernel) -> Self {
        let ((inputs, outputs), width) = (matrix.shape(), kernel.width);
        let size = width * inputs.div_ceil(2);
        let (mut panels, start) = aligned(outputs.div_ceil(width) * size);
        let fill = |(number, panel): (usize, &mut [Pair])| {
            let columns =
                matrix.transposed().rows(number * width..outputs.min((number + 1) * width));
            if !matrix.is_transposed() {
                return rounding::by_columns(columns.transposed(), panel, width);
            }
            let Rows { words, scales } = Rows::of(columns);
            transpose(&words, inputs.div_ceil(2), panel, width);
            scales
        };
        let all = panels[start..].par_chunks_exact_mut(size).take(outputs.div_ceil(width));
        let scales = all.enumerate().with_min_len((1 << 14) / size).flat_map_iter(fill).collect();
        Self { kernel, inputs, panels, start, scales }
    }

    /// total += left · self. Threads share the rows out, and no row's result depends on another.
    pub fn add_product(&self, left: Matrix, total: &mut [f32]) {
        let ((rows, inputs), outputs) = (left.shape(), self.scales.len());
        let share = rows.div_ceil(rayon::current_num_threads());
        let piece =
            share.max(MIN_THREAD_WORK / (inputs * outputs)).clamp(1, PIECE).next_multiple_of(ROWS);
        total.par_chunks_mut(piece * outputs).enumerate().for_each(|(number, total)| {
            self.add_product_on_this_thread(
                left.rows(number * piece..rows.min((number + 1) * piece)),
                total,
            );
        });
    }

    pub fn add_product_on_this_thread(&self, left: Matrix, total: &mut [f32]) {
        assert_eq!(left.shape().1, self.inputs, "the shapes do not fit");
        let (rows, Kernel { width, multiply }) = (Rows::of(left), self.kernel);
        let panels = self.panels[self.start..].chunks_exact(width * self.inputs.div_ceil(2));
        for (number, (words, scales)) in panels.zip(self.scales.chunks(width)).enumerate() {
            let panel = Panel { words, scales, first_column: number * width };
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
        fn multiply(rows: &Rows<Pair>, panel: Panel<Pair>, total: &mut [f32]) {
            add_blocks::<_, WIDTH>(rows, &panel, total, |block, ahead| {
                let words = panel.words.as_chunks::<WIDTH>().0;
                let (zeros, splat) = ([[$splat(0); $vectors]; ROWS], |pair| $splat(cast(pair)));
                cast(accumulate(zeros, (block, 0), words, ahead, splat, $add_products))
            });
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

        use pulp::bytemuck::cast;

        use super::blocks::{accumulate, add_blocks};
        // The saturating form, because the compiler splits the wrapping one into two slower instructions.
        let vnni =
            kernel!("avx512f,avx512vnni", __m512i, 4, _mm512_set1_epi32, |sum, left, right| {
                _mm512_dpwssds_epi32(sum, left, right)
            });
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
        let edges = [(1, 1, 1), (6, 5, 16), (7, 33, 17), (13, 8, 70), (2 * PIECE + 1, 35, 130)]
            .map(|(rows, inputs, outputs)| (waves(rows * inputs), waves(outputs * inputs), inputs));
        let extremes = [0.0, 1.0, -1e9].map(|value| (vec![value; 64], vec![value; 128], 64));
        for (left, right, inputs) in edges.into_iter().chain(extremes) {
            let start = waves(left.len() / inputs * (right.len() / inputs));
            let (left, right) =
                (Matrix::new(&left, inputs), Matrix::new(&right, inputs).transposed());
            // The same two matrices, stored the other way round.
            let (columns, rows) = (left.transposed().to_vec(), right.to_vec());
            let by_columns = Matrix::new(&columns, left.shape().0).transposed();
            let by_rows = Matrix::new(&rows, right.shape().1);
            for (left, right) in
                [(left, right), (left, by_rows), (by_columns, right), (by_columns, by_rows)]
            {
                let mut expected = start.clone();
                left.add_product(right, &mut expected);
                let of_kernel = |kernel| {
                    let mut total = start.clone();
                    Quantised::new(right, kernel).add_product(left, &mut total);
                    total
                };
                let totals = Vec::from_iter(Kernel::all().into_iter().map(of_kernel));
                totals.iter().for_each(|total| assert_close(total, &expected, "the product"));
                assert!(totals.iter().all(|total| *total == totals[0]));
            }
        }
    }

    #[test]
    fn a_value_that_is_not_a_number_reaches_the_result() {
        let (good, mut bad) = (waves(9), waves(9));
        bad[4] = f32::NAN;
        let (good, bad) = (Matrix::new(&good, 3), Matrix::new(&bad, 3));
        for kernel in Kernel::all() {
            for (left, right) in [(good, bad), (bad, good), (bad.transposed(), good)] {
                let mut total = [0.0; 9];
                Quantised::new(right, kernel).add_product(left, &mut total);
                assert!(total[4].is_nan() && total[0].is_finite());
            }
        }
    }
}
