//! Matrix products in bytes, for where an error of a few hundredths does no harm.
//!
//! AVX2 adds their products in 16 bits. So each group of inputs, of a row and of a column, is scaled
//! to a length of at most √2¹⁵: by Cauchy–Schwarz its sum fits, and every CPU gets the same result.

use pulp::bytemuck::cast;
use rayon::prelude::*;

use super::blocks::{Panel, ROWS, Rows, accumulate, add_blocks, aligned, transpose};
use super::kernels::{dot, vectorised};
use super::matrix::Matrix;
use super::rounding::rounded;

/// Four neighbours in a vector, which one instruction multiplies and adds.
type Quad = [i8; 4];

/// The inputs of a group, and their quads.
const GROUP: usize = 64;
const STEPS: usize = GROUP / 4;
/// Under √2¹⁵ by √GROUP / 2, which rounding can add.
const LENGTH: f32 = 177.0;
/// Two products of a weight and an unsigned byte must fit 16 bits too.
const LARGEST_WEIGHT: f32 = 63.0;
/// x86 multiplies unsigned bytes by signed, so this is added to the rows' values.
const OFFSET: i32 = if cfg!(target_arch = "x86_64") { 128 } else { 0 };

/// The instructions that a product uses.
#[derive(Clone, Copy)]
pub struct Kernel {
    /// The columns of a panel.
    width: usize,
    multiply: unsafe fn(&Rows<Quad>, Panel<Quad>, Starts, &mut [f32]),
}

/// What a panel's sums start from, to cancel the offset.
struct Starts<'a> {
    of_columns: &'a [i32],
    /// For each group and column: for the first two inputs of its quads, and for the last two.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only AVX2 needs them"))]
    of_groups: &'a [[i16; 2]],
}

/// An (inputs, outputs) matrix, as panels that hold a quad of inputs of each column in turn.
pub struct Bytes {
    kernel: Kernel,
    inputs: usize,
    panels: Vec<Quad>,
    start: usize,
    scales: Vec<f32>,
    column_starts: Vec<i32>,
    group_starts: Vec<[i16; 2]>,
}

/// Rows, rounded to sizes of at most `largest`, and padded to whole groups.
fn quads(values: &[f32], width: usize, largest: f32, offset: i32) -> Rows<Quad> {
    let (count, steps) = (values.len() / width, width.div_ceil(GROUP) * STEPS);
    let (mut words, mut scales) = (vec![[offset as i8; 4]; count * steps], vec![0.0; count]);
    let rows = values.chunks_exact(width).zip(words.chunks_exact_mut(steps)).zip(&mut scales);
    vectorised(
        #[inline(always)]
        || {
            for ((row, words), scale) in rows {
                // Sizes are ordered as their bits are, and a NaN is the greatest.
                let (mut size, mut squares) = (1e-18_f32.to_bits(), 0);
                for value in row {
                    size = value.abs().to_bits().max(size);
                }
                for group in row.chunks(GROUP) {
                    squares = dot(group, group).abs().to_bits().max(squares);
                }
                let least = f32::from_bits(size) / largest;
                let usual = f32::from_bits(squares).sqrt() / LENGTH;
                *scale = if usual < least { least } else { usual };
                let factor = scale.recip();
                for (byte, value) in words.as_flattened_mut().iter_mut().zip(row) {
                    *byte = rounded(value * factor).wrapping_add_signed(offset) as i8;
                }
            }
        },
    );
    Rows { words, scales }
}

impl Bytes {
    pub fn new(matrix: Matrix, kernel: Kernel) -> Self {
        let ((inputs, outputs), width) = (matrix.shape(), kernel.width);
        let (steps, count) = (inputs.div_ceil(GROUP) * STEPS, outputs.div_ceil(width));
        let (mut panels, start) = aligned(count * width * steps);
        let fill = |(number, panel): (usize, &mut [Quad])| {
            let columns =
                matrix.transposed().rows(number * width..outputs.min((number + 1) * width));
            let Rows { words, scales } = quads(&columns.to_vec(), inputs, LARGEST_WEIGHT, 0);
            transpose(&words, steps, panel, width);
            scales
        };
        let all = &mut panels[start..][..count * width * steps];
        let scales = all.par_chunks_mut(width * steps).enumerate().flat_map_iter(fill).collect();
        let mut column_starts = vec![0; count * width];
        let mut group_starts = vec![[0_i16; 2]; all.len() / STEPS];
        for (step, quads) in all.chunks_exact(width).enumerate() {
            let columns = column_starts[step / steps * width..].iter_mut();
            let starts = columns.zip(&mut group_starts[step / STEPS * width..]);
            for ((column, group), &[a, b, c, d]) in starts.zip(quads) {
                let halves = [a + b, c + d].map(|sum| OFFSET * i32::from(sum));
                *column -= halves[0] + halves[1];
                *group = [0, 1].map(|half| group[half].wrapping_sub(halves[half] as i16));
            }
        }
        Self { kernel, inputs, panels, start, scales, column_starts, group_starts }
    }

    /// total += rows · self, on this thread. No row's result depends on another.
    pub fn add_product(&self, rows: &[f32], total: &mut [f32]) {
        let (rows, Kernel { width, multiply }) =
            (quads(rows, self.inputs, 127.0, OFFSET), self.kernel);
        let groups = width * self.inputs.div_ceil(GROUP);
        let panels = self.panels[self.start..].chunks_exact(groups * STEPS);
        for (number, (words, scales)) in panels.zip(self.scales.chunks(width)).enumerate() {
            let panel = Panel { words, scales, first_column: number * width };
            let starts = Starts {
                of_columns: &self.column_starts[number * width..][..width],
                of_groups: &self.group_starts[number * groups..][..groups],
            };
            // SAFETY: only `Kernel::all` makes kernels, and only those that this CPU can run.
            unsafe { multiply(&rows, panel, starts, total) };
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::*;

    #[target_feature(enable = "avx512f,avx512vnni")]
    pub(super) fn vnni(rows: &Rows<Quad>, panel: Panel<Quad>, starts: Starts, total: &mut [f32]) {
        let start: [__m512i; 4] = cast(starts.of_columns.as_chunks::<64>().0[0]);
        add_blocks::<_, 64>(rows, &panel, total, |block, ahead| {
            let words = panel.words.as_chunks::<64>().0;
            let splat = |quad| _mm512_set1_epi32(cast(quad));
            cast(accumulate([start; ROWS], (block, 0), words, ahead, splat, |sum, left, right| {
                _mm512_dpbusds_epi32(sum, left, right)
            }))
        });
    }

    /// A lane may wrap around on the way, but ends at its true sum.
    #[target_feature(enable = "avx2")]
    pub(super) fn avx2(rows: &Rows<Quad>, panel: Panel<Quad>, starts: Starts, total: &mut [f32]) {
        add_blocks::<_, 16>(rows, &panel, total, |block, ahead| {
            let mut sums = [[_mm256_setzero_si256(); 2]; ROWS];
            let groups = panel.words.as_chunks::<16>().0.as_chunks::<STEPS>().0;
            let starts = starts.of_groups.as_chunks::<16>().0;
            for (number, group) in groups.iter().enumerate() {
                let short: [[__m256i; 2]; ROWS] = accumulate(
                    [cast(starts[number]); ROWS],
                    (block, number * STEPS),
                    group,
                    ahead,
                    |quad| _mm256_set1_epi32(cast(quad)),
                    |sum, left, right| _mm256_add_epi16(sum, _mm256_maddubs_epi16(left, right)),
                );
                for (sum, short) in sums.as_flattened_mut().iter_mut().zip(short.as_flattened()) {
                    *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(*short, _mm256_set1_epi16(1)));
                }
            }
            cast(sums)
        });
    }
}

#[cfg(target_arch = "aarch64")]
#[target_feature(enable = "dotprod")]
fn neon(rows: &Rows<Quad>, panel: Panel<Quad>, starts: Starts, total: &mut [f32]) {
    use std::arch::aarch64::{int32x4_t, vdupq_n_s32};

    let start: [int32x4_t; 4] = cast(starts.of_columns.as_chunks::<16>().0[0]);
    add_blocks::<_, 16>(rows, &panel, total, |block, ahead| {
        let words = panel.words.as_chunks::<16>().0;
        let splat = |quad| vdupq_n_s32(cast(quad));
        cast(accumulate([start; ROWS], (block, 0), words, ahead, splat, |mut sum, left, right| {
            // SAFETY: it touches only these registers. Its intrinsic is not yet stable.
            unsafe {
                std::arch::asm!(
                    "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
                    inout(vreg) sum, in(vreg) left, in(vreg) right,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            sum
        }))
    });
}

impl Kernel {
    /// The kernels that this CPU can run, the fastest first.
    pub fn all() -> Vec<Self> {
        let mut kernels = Vec::new();
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            let vnni = Self { width: 64, multiply: x86::vnni };
            kernels.extend(is_x86_feature_detected!("avx512vnni").then_some(vnni));
            kernels.push(Self { width: 16, multiply: x86::avx2 });
        }
        #[cfg(target_arch = "aarch64")]
        if std::arch::is_aarch64_feature_detected!("dotprod") {
            kernels.push(Self { width: 16, multiply: neon });
        }
        kernels
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::waves;

    fn product(left: &[f32], right: &[f32], inputs: usize, kernel: Kernel) -> Vec<f32> {
        let mut total = vec![0.0; left.len() / inputs * (right.len() / inputs)];
        Bytes::new(Matrix::new(right, inputs).transposed(), kernel).add_product(left, &mut total);
        total
    }

    #[test]
    fn every_kernel_gives_one_result_near_the_plain_product_and_never_overflows() {
        let edges = [(1, 1, 1), (6, 64, 16), (7, 65, 17), (13, 8, 70), (20, 200, 130)]
            .map(|(rows, inputs, outputs)| (waves(rows * inputs), waves(outputs * inputs), inputs));
        let alike = [0.0, 1.0, -1e9].map(|value| (vec![value; 128], vec![value; 256], 128));
        let peak = Vec::from_iter((0..64).map(|input| f32::from(input < 2)));
        for (left, right, inputs) in
            edges.into_iter().chain(alike).chain([(peak.clone(), peak, 64)])
        {
            let of_kernel = |kernel| product(&left, &right, inputs, kernel);
            let totals = Vec::from_iter(Kernel::all().into_iter().map(of_kernel));
            let pairs = left.chunks(inputs).flat_map(|a| right.chunks(inputs).map(move |b| (a, b)));
            for (index, (row, column)) in pairs.enumerate() {
                let bound = 0.02 * dot(row, row).sqrt() * dot(column, column).sqrt();
                for total in &totals {
                    assert!((total[index] - dot(row, column)).abs() <= bound, "{inputs} inputs");
                    assert_eq!(total[index], totals[0][index]);
                }
            }
        }
    }

    #[test]
    fn a_value_that_is_not_a_number_reaches_the_result() {
        let (good, mut bad) = (waves(9), waves(9));
        bad[4] = f32::NAN;
        for kernel in Kernel::all() {
            for total in [product(&good, &bad, 3, kernel), product(&bad, &good, 3, kernel)] {
                assert!(total[4].is_nan() && total[0].is_finite());
            }
        }
    }
}
