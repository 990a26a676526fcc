//! Products with a matrix that never changes. It is laid out once in the order that the product
//! reads it, which a general routine must do again on every call.

use pulp::{Arch, Simd, WithSimd, bytemuck};

/// Rows of the result that are worked on at once. With two vectors of columns, their sums and
/// the operands fill AVX2's sixteen registers.
const ROWS: usize = 6;

/// An (inputs, outputs) matrix, as panels of two vectors' worth of columns.
pub(crate) struct Packed {
    inputs: usize,
    outputs: usize,
    panels: Vec<f32>,
    /// Where the first panel starts, so that no load straddles two cache lines.
    start: usize,
}

/// Rows that start `stride` values apart.
#[derive(Clone, Copy)]
pub(crate) struct Strided<T> {
    pub(crate) values: T,
    pub(crate) stride: usize,
}

impl Packed {
    /// `value(input, output)` gives each entry.
    pub(crate) fn new(inputs: usize, outputs: usize, value: impl Fn(usize, usize) -> f32) -> Self {
        let width = Arch::new().dispatch(PanelWidth);
        let mut panels = vec![0.0; outputs.next_multiple_of(width) * inputs + 16];
        let start = panels.as_ptr().align_offset(64).min(16);
        let firsts = (0..outputs).step_by(width);
        for (panel, first) in panels[start..].chunks_exact_mut(inputs * width).zip(firsts) {
            for (input, row) in panel.chunks_exact_mut(width).enumerate() {
                for (entry, output) in row.iter_mut().zip(first..outputs) {
                    *entry = value(input, output);
                }
            }
        }
        Self { inputs, outputs, panels, start }
    }

    pub(crate) fn inputs(&self) -> usize {
        self.inputs
    }

    /// total += left · self, for `rows` rows, on this thread. No row's result depends on another.
    pub(crate) fn add_product(
        &self,
        rows: usize,
        left: Strided<&[f32]>,
        total: Strided<&mut [f32]>,
    ) {
        Arch::new().dispatch(Product { right: self, rows, left, total });
    }
}

struct PanelWidth;

impl WithSimd for PanelWidth {
    type Output = usize;

    fn with_simd<S: Simd>(self, _: S) -> usize {
        2 * S::F32_LANES
    }
}

struct Product<'a> {
    right: &'a Packed,
    rows: usize,
    left: Strided<&'a [f32]>,
    total: Strided<&'a mut [f32]>,
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { right, rows, left, total } = self;
        let (inputs, width) = (right.inputs, 2 * S::F32_LANES);
        let panels = right.panels[right.start..].chunks_exact(inputs * width);
        for (panel, column) in panels.zip((0..right.outputs).step_by(width)) {
            let panel = S::as_simd_f32s(panel).0.as_chunks::<2>().0;
            let columns = width.min(right.outputs - column);
            for first in (0..rows).step_by(ROWS) {
                // A short last block repeats its last row.
                let block = std::array::from_fn(|row| {
                    &left.values[(first + row).min(rows - 1) * left.stride..][..inputs]
                });
                for (row, sums) in (first..rows).zip(&block_product(simd, block, panel)) {
                    let total = &mut total.values[row * total.stride + column..][..columns];
                    super::kernels::add_scaled(total, 1.0, bytemuck::cast_slice(sums));
                }
            }
        }
    }
}

#[inline(always)]
fn block_product<S: Simd>(
    simd: S,
    [a, b, c, d, e, f]: [&[f32]; ROWS],
    panel: &[[S::f32s; 2]],
) -> [[S::f32s; 2]; ROWS] {
    let mut sums = [[simd.splat_f32s(0.0); 2]; ROWS];
    // Zipped, the loop has no bounds checks.
    let steps = panel.iter().zip(a).zip(b).zip(c).zip(d).zip(e).zip(f);
    for ((((((right, a), b), c), d), e), f) in steps {
        for (sums, &value) in sums.iter_mut().zip([a, b, c, d, e, f]) {
            let value = simd.splat_f32s(value);
            sums[0] = simd.mul_add_e_f32s(value, right[0], sums[0]);
            sums[1] = simd.mul_add_e_f32s(value, right[1], sums[1]);
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::kernels::Matrix;
    use crate::nn::testing::assert_close;

    #[test]
    fn the_packed_product_equals_the_general_one_at_every_edge() {
        let values =
            |count: usize| (0..count).map(|index| (index as f32).sin()).collect::<Vec<_>>();
        for (rows, inputs, outputs) in [(1, 1, 1), (6, 5, 16), (7, 33, 17), (13, 8, 70)] {
            let (left, right) = (values(rows * inputs), values(inputs * outputs));
            let (mut total, mut expected) = (values(rows * outputs), values(rows * outputs));
            Matrix::new(&left, inputs).add_product(Matrix::new(&right, outputs), &mut expected);
            Packed::new(inputs, outputs, |input, output| right[input * outputs + output])
                .add_product(
                    rows,
                    Strided { values: &left, stride: inputs },
                    Strided { values: &mut total, stride: outputs },
                );
            assert_close(&total, &expected, "the product");
        }
    }
}
