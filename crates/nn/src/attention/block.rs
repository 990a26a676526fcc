//! The products of one head of one sequence.

use std::ops::Range;

use crate::kernels::dot;

const LANES: usize = 16;

pub(super) struct Block<'a> {
    pub(super) head: usize,
    pub(super) queries: &'a Range<usize>,
    pub(super) keys: &'a Range<usize>,
    /// Of a whole row, and of a head's part of it.
    pub(super) width: usize,
    pub(super) size: usize,
}

/// The rows of a sum that one thread adds to.
pub(super) struct Piece<'a> {
    pub(super) rows: Range<usize>,
    pub(super) values: &'a mut [f32],
}

impl Piece<'_> {
    /// Those of the `rows` that are its own.
    fn among(&self, rows: &Range<usize>) -> Range<usize> {
        rows.start.max(self.rows.start)..rows.end.min(self.rows.end)
    }
}

impl Block<'_> {
    pub(super) fn scale(&self) -> f32 {
        (self.size as f32).sqrt().recip()
    }

    /// The length of a query's row of weights.
    pub(super) fn stride(&self) -> usize {
        self.keys.len().next_multiple_of(LANES)
    }

    /// Where this head's part of a row starts.
    fn start(&self, row: usize) -> usize {
        row * self.width + self.head * self.size
    }

    /// Each of the queries' rows of `left` times each of the keys' rows of `right`.
    #[inline(always)]
    pub(super) fn products(&self, left: &[f32], right: &[f32]) -> Vec<f32> {
        let (stride, size) = (self.stride(), self.size);
        let mut products = vec![0.0; self.queries.len() * stride];
        if self.queries.len() == 1 {
            let query = &left[self.start(self.queries.start)..][..size];
            for (product, key) in products.iter_mut().zip(self.keys.clone()) {
                *product = dot(query, &right[self.start(key)..][..size]);
            }
            return products;
        }
        let mut transposed = vec![0.0; size * stride];
        for (column, key) in self.keys.clone().enumerate() {
            for (row, &value) in transposed.chunks_exact_mut(stride).zip(&right[self.start(key)..])
            {
                row[column] = value;
            }
        }
        for (products, query) in products.chunks_exact_mut(stride).zip(self.queries.clone()) {
            add_rows(products, left[self.start(query)..][..size].iter(), &transposed, stride);
        }
        products
    }

    /// The queries' rows of `total` += weights · the keys' `rows`.
    #[inline(always)]
    pub(super) fn gather(&self, total: &mut Piece, weights: &[f32], rows: &[f32]) {
        let rows = &rows[self.start(self.keys.start)..];
        for query in total.among(self.queries) {
            let weights = &weights[(query - self.queries.start) * self.stride()..];
            let total = &mut total.values[self.start(query - total.rows.start)..][..self.size];
            add_rows(total, weights[..self.keys.len()].iter(), rows, self.width);
        }
    }

    /// The keys' rows of `total` += weightsᵀ · the queries' `rows`.
    #[inline(always)]
    pub(super) fn scatter(&self, total: &mut Piece, weights: &[f32], rows: &[f32]) {
        let rows = &rows[self.start(self.queries.start)..];
        for key in total.among(self.keys) {
            let weights = weights[key - self.keys.start..].iter().step_by(self.stride());
            let total = &mut total.values[self.start(key - total.rows.start)..][..self.size];
            add_rows(total, weights, rows, self.width);
        }
    }
}

/// total += Σ weightᵢ · rowᵢ
#[inline(always)]
fn add_rows<'a>(
    total: &mut [f32],
    weights: impl Iterator<Item = &'a f32> + Clone,
    rows: &[f32],
    stride: usize,
) {
    // More sums at once hide the time that each addition takes.
    let mut done = add_parts::<{ 2 * LANES }>(total, weights.clone(), rows, stride);
    done += add_parts::<LANES>(&mut total[done..], weights.clone(), &rows[done..], stride);
    for (column, sum) in total.iter_mut().enumerate().skip(done) {
        let term = |(row, weight): (usize, &f32)| weight * rows[row * stride + column];
        *sum += weights.clone().enumerate().map(term).sum::<f32>();
    }
}

/// [`add_rows`] for whole parts of a `WIDTH` that stays in registers. Returns the columns done.
#[inline(always)]
fn add_parts<'a, const WIDTH: usize>(
    total: &mut [f32],
    weights: impl Iterator<Item = &'a f32> + Clone,
    rows: &[f32],
    stride: usize,
) -> usize {
    let parts = total.as_chunks_mut::<WIDTH>().0;
    for (part, first) in parts.iter_mut().zip((0..).step_by(WIDTH)) {
        let mut sums = *part;
        for (row, weight) in weights.clone().enumerate() {
            let values = &rows[row * stride + first..][..WIDTH];
            for lane in 0..WIDTH {
                sums[lane] += weight * values[lane];
            }
        }
        *part = sums;
    }
    parts.len() * WIDTH
}
