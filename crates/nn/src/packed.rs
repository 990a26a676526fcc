//! Products with a matrix that is used many times. It is laid out once in the order that the
//! product reads it, which a general routine must do again on every call.

use pulp::{Arch, Simd, WithSimd, bytemuck};
use rayon::prelude::*;

use super::kernels::add_scaled;
use super::matrix::{MIN_THREAD_WORK, Matrix};
use super::prefetch::{Prefetcher, prefetch};

/// Rows of the result that are worked on at once. With two vectors of columns, their sums and
/// the operands fill AVX2's sixteen registers; with four, AVX-512's thirty-two.
const ROWS: usize = 6;

/// An (inputs, outputs) matrix, as panels of two or four vectors' worth of columns.
pub struct Packed {
    arch: Arch,
    inputs: usize,
    outputs: usize,
    panels: Vec<f32>,
    /// Where the first panel starts, so that no load straddles two cache lines.
    start: usize,
}

impl Packed {
    pub fn new(matrix: Matrix) -> Self {
        Self::for_arch(matrix, Arch::new())
    }

    fn for_arch(matrix: Matrix, arch: Arch) -> Self {
        let ((inputs, outputs), width) = (matrix.shape(), arch.dispatch(PanelWidth));
        let mut panels = vec![0.0; outputs.next_multiple_of(width) * inputs + 16];
        let start = panels.as_ptr().align_offset(64).min(16);
        let size = inputs * width;
        let all = panels[start..].par_chunks_exact_mut(size).take(outputs.div_ceil(width));
        let all = all.enumerate().with_min_len((1 << 16) / size);
        all.for_each(|(number, panel)| fill(panel, width, matrix, number * width));
        Self { arch, inputs, outputs, panels, start }
    }

    pub fn times(&self, left: &[f32]) -> Vec<f32> {
        let mut product = vec![0.0; left.len() / self.inputs * self.outputs];
        self.add_product(left, &mut product);
        product
    }

    /// total += left · self. Threads share the columns out, so each reads its own panels alone.
    pub fn add_product(&self, left: &[f32], total: &mut [f32]) {
        let (work, width) = (left.len() * self.outputs, self.arch.dispatch(PanelWidth));
        let threads = rayon::current_num_threads().min(work / MIN_THREAD_WORK);
        let columns = self.outputs.div_ceil(threads.max(1)).next_multiple_of(width);
        let mut parts = Vec::from_iter((0..self.outputs).step_by(columns).map(|_| Vec::new()));
        for row in total.chunks_exact_mut(self.outputs) {
            parts.iter_mut().zip(row.chunks_mut(columns)).for_each(|(part, own)| part.push(own));
        }
        let left = Matrix::new(left, self.inputs);
        parts.into_par_iter().enumerate().for_each(|(part, total)| {
            self.arch.dispatch(Product { right: self, left, first_column: part * columns, total });
        });
    }

    /// total += left · self, on this thread, into rows that start `stride` values apart.
    pub fn add_strided_product(&self, left: Matrix, total: &mut [f32], stride: usize) {
        let total =
            total.chunks_mut(stride).take(left.shape().0).map(|row| &mut row[..self.outputs]);
        self.arch.dispatch(Product { right: self, left, first_column: 0, total: total.collect() });
    }
}

/// Copies the columns from `first` on into a panel.
fn fill(panel: &mut [f32], width: usize, matrix: Matrix, first: usize) {
    const TILE: usize = 64;
    let columns = width.min(matrix.shape().1 - first);
    if !matrix.is_transposed() {
        for (input, row) in panel.chunks_exact_mut(width).enumerate() {
            row[..columns].copy_from_slice(matrix.run(input, first, columns));
        }
        return;
    }
    for (number, tile) in panel.chunks_mut(TILE * width).enumerate() {
        for column in 0..columns {
            let values = matrix.run(number * TILE, first + column, tile.len() / width);
            tile.chunks_exact_mut(width).zip(values).for_each(|(row, value)| row[column] = *value);
        }
    }
}

struct PanelWidth;

impl WithSimd for PanelWidth {
    type Output = usize;

    fn with_simd<S: Simd>(self, _: S) -> usize {
        S::F32_LANES * if S::REGISTER_COUNT >= 32 { 4 } else { 2 }
    }
}

struct Product<'a> {
    right: &'a Packed,
    left: Matrix<'a>,
    first_column: usize,
    total: Vec<&'a mut [f32]>,
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match PanelWidth.with_simd(simd) / S::F32_LANES {
            4 => self.add::<S, 4>(simd),
            _ => self.add::<S, 2>(simd),
        }
    }
}

impl Product<'_> {
    #[inline(always)]
    fn add<S: Simd, const VECTORS: usize>(self, simd: S) {
        let Self { right, left, first_column, mut total } = self;
        let (inputs, width, rows) = (right.inputs, VECTORS * S::F32_LANES, total.len());
        let panels = &right.panels[right.start + first_column * inputs..];
        let columns = (0..total.first().map_or(0, |row| row.len())).step_by(width);
        for (panel, column) in panels.chunks_exact(inputs * width).zip(columns) {
            let panel = S::as_simd_f32s(panel).0.as_chunks::<VECTORS>().0;
            let ahead = &mut Prefetcher::after(panel, rows.div_ceil(ROWS) * inputs);
            for (total, first) in total.chunks_mut(ROWS).zip((0..).step_by(ROWS)) {
                for total in total.iter() {
                    prefetch(&total[column..total.len().min(column + width)]);
                }
                // A short last block repeats its last row, up to an even number.
                let block =
                    std::array::from_fn(|row| left.run((first + row).min(rows - 1), 0, inputs));
                let sums = match total.len() {
                    ..=2 => block_product::<S, 2, VECTORS>(simd, block, panel, ahead),
                    3 | 4 => block_product::<S, 4, VECTORS>(simd, block, panel, ahead),
                    _ => block_product::<S, ROWS, VECTORS>(simd, block, panel, ahead),
                };
                for (total, sums) in total.iter_mut().zip(&sums) {
                    add_scaled(&mut total[column..], 1.0, bytemuck::cast_slice(sums));
                }
            }
        }
    }
}

#[inline(always)]
fn block_product<S: Simd, const USED: usize, const VECTORS: usize>(
    simd: S,
    [a, b, c, d, e, f]: [&[f32]; ROWS],
    panel: &[[S::f32s; VECTORS]],
    ahead: &mut Prefetcher,
) -> [[S::f32s; VECTORS]; ROWS] {
    let mut sums = [[simd.splat_f32s(0.0); VECTORS]; ROWS];
    // Zipped, the loop has no bounds checks.
    let steps = panel.iter().zip(a).zip(b).zip(c).zip(d).zip(e).zip(f);
    for ((((((right, a), b), c), d), e), f) in steps {
        ahead.step();
        for (sums, &value) in sums[..USED].iter_mut().zip([a, b, c, d, e, f]) {
            let value = simd.splat_f32s(value);
            for (sum, &right) in sums.iter_mut().zip(right) {
                *sum = simd.mul_add_e_f32s(value, right, *sum);
            }
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, waves};

    #[test]
    fn with_any_instructions_the_packed_product_equals_the_general_one_at_every_edge() {
        let arches = [
            Arch::new(),
            Arch::Scalar,
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
        ];
        let shapes = [(1, 1, 1), (6, 5, 16), (9, 33, 17), (13, 8, 70), (61, 130, 300)];
        for (rows, inputs, outputs) in shapes {
            let (left, right) = (waves(rows * inputs), waves(inputs * outputs));
            for right in [Matrix::new(&right, outputs), Matrix::new(&right, inputs).transposed()] {
                let mut expected = waves(rows * outputs);
                Matrix::new(&left, inputs).add_product(right, &mut expected);
                for &arch in &arches {
                    let mut total = waves(rows * outputs);
                    Packed::for_arch(right, arch).add_product(&left, &mut total);
                    assert_close(&total, &expected, "the product");
                }
            }
        }
    }
}
