//! softmax(Q·Kᵀ/√size + bias)·V for each head, within sequences of any length.

mod gpu;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use candle_core::{CpuStorage, CustomOp3, Layout, Result, Shape, Tensor};

use super::Spans;
use super::fused::{slice, with_values};
use super::kernels::{dot, softmax, vectorised};

const LANES: usize = 16;
const MASKED: f32 = -1e9;

/// For each head, a fixed bias by how far a key lies after its query, from −reach to reach.
/// All heads have the same reach.
pub struct DistanceBias(pub Vec<Vec<f32>>);

/// Which rows attend to which.
#[derive(Clone)]
pub struct Pattern {
    pub heads: usize,
    /// Each sequence's query rows. The spans do not overlap.
    pub queries: Spans,
    /// Each sequence's key rows. Queries that have no keys get zeros.
    pub keys: Spans,
    /// Masks later keys. The queries are aligned with the end of the keys.
    pub(crate) causal: bool,
    pub bias: Option<Arc<DistanceBias>>,
}

/// One head of one sequence.
struct Block<'a> {
    head: usize,
    queries: &'a Range<usize>,
    keys: &'a Range<usize>,
    width: usize,
    size: usize,
}

impl Pattern {
    pub fn attend(&self, queries: &Tensor, keys: &Tensor, values: &Tensor) -> Result<Tensor> {
        if super::gpu::is_used(queries.device()) {
            self.on_gpu(queries, keys, values)
        } else {
            queries.apply_op3(keys, values, self.clone())
        }
    }

    /// What is added to the score of a block's `query` for its `key`.
    #[inline(always)]
    fn offset(&self, block: &Block, query: usize, key: usize) -> f32 {
        let distance = (key + block.queries.len()) as isize - (query + block.keys.len()) as isize;
        match &self.bias {
            _ if self.causal && distance > 0 => MASKED,
            Some(bias) => {
                let reach = bias.0[block.head].len() as isize / 2;
                bias.0[block.head][(distance.clamp(-reach, reach) + reach) as usize]
            }
            None => 0.0,
        }
    }

    fn blocks(&self, width: usize) -> impl Iterator<Item = Block<'_>> {
        let size = width / self.heads;
        let sequences = self.queries.iter().zip(&self.keys);
        let used = sequences.filter(|(queries, keys)| !queries.is_empty() && !keys.is_empty());
        used.flat_map(move |(queries, keys)| {
            (0..self.heads).map(move |head| Block { head, queries, keys, width, size })
        })
    }

    /// A block's weights, in rows of [`Block::stride`].
    #[inline(always)]
    fn weights(&self, block: &Block, queries: &[f32], keys: &[f32]) -> Vec<f32> {
        let mut weights = block.products(queries, keys);
        for (query, row) in weights.chunks_exact_mut(block.stride()).enumerate() {
            let (used, padding) = row.split_at_mut(block.keys.len());
            for (key, score) in used.iter_mut().enumerate() {
                *score = *score * block.scale() + self.offset(block, query, key);
            }
            padding.fill(MASKED);
            softmax(row);
        }
        weights
    }
}

impl Block<'_> {
    fn scale(&self) -> f32 {
        (self.size as f32).sqrt().recip()
    }

    fn stride(&self) -> usize {
        self.keys.len().next_multiple_of(LANES)
    }

    /// Where this head's part of a row starts.
    fn start(&self, row: usize) -> usize {
        row * self.width + self.head * self.size
    }

    /// Each of the queries' rows of `left` times each of the keys' rows of `right`.
    #[inline(always)]
    fn products(&self, left: &[f32], right: &[f32]) -> Vec<f32> {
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
    fn gather(&self, total: &mut [f32], weights: &[f32], rows: &[f32]) {
        let rows = &rows[self.start(self.keys.start)..];
        for (weights, query) in weights.chunks_exact(self.stride()).zip(self.queries.clone()) {
            let total = &mut total[self.start(query)..][..self.size];
            add_rows(total, weights[..self.keys.len()].iter(), rows, self.width);
        }
    }

    /// The keys' rows of `total` += weightsᵀ · the queries' `rows`.
    #[inline(always)]
    fn scatter(&self, total: &mut [f32], weights: &[f32], rows: &[f32]) {
        let rows = &rows[self.start(self.queries.start)..];
        for (column, key) in self.keys.clone().enumerate() {
            let total = &mut total[self.start(key)..][..self.size];
            add_rows(total, weights[column..].iter().step_by(self.stride()), rows, self.width);
        }
    }
}

/// total += Σ weightᵢ · rowᵢ, with each part of the sum held in a register.
#[inline(always)]
fn add_rows<'a>(
    total: &mut [f32],
    weights: impl Iterator<Item = &'a f32> + Clone,
    rows: &[f32],
    stride: usize,
) {
    let (blocks, rest) = total.as_chunks_mut::<LANES>();
    let done = blocks.len() * LANES;
    for (block, first) in blocks.iter_mut().zip((0..).step_by(LANES)) {
        let mut sums = *block;
        for (row, weight) in weights.clone().enumerate() {
            let values = &rows[row * stride + first..][..LANES];
            for lane in 0..LANES {
                sums[lane] += weight * values[lane];
            }
        }
        *block = sums;
    }
    for (sum, column) in rest.iter_mut().zip(done..) {
        let term = |(row, weight): (usize, &f32)| weight * rows[row * stride + column];
        *sum += weights.clone().enumerate().map(term).sum::<f32>();
    }
}

impl CustomOp3 for Pattern {
    fn name(&self) -> &'static str {
        "attention"
    }

    fn cpu_fwd(
        &self,
        queries: &CpuStorage,
        layout: &Layout,
        keys: &CpuStorage,
        keys_layout: &Layout,
        values: &CpuStorage,
        values_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let (queries, width) = (slice(queries, layout)?, layout.shape().dims2()?.1);
        let (keys, values) = (slice(keys, keys_layout)?, slice(values, values_layout)?);
        let mut output = vec![0.0; queries.len()];
        vectorised(
            #[inline(always)]
            || {
                for block in self.blocks(width) {
                    block.gather(&mut output, &self.weights(&block, queries, keys), values);
                }
            },
        );
        Ok((CpuStorage::F32(output), layout.shape().clone()))
    }

    /// The weights P are recomputed. With G the gradient of the output, that of the scores
    /// is P ⊙ (G·Vᵀ − Σ P ⊙ G·Vᵀ).
    fn bwd(
        &self,
        queries: &Tensor,
        keys: &Tensor,
        values: &Tensor,
        _: &Tensor,
        upstream: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let width = queries.dim(1)?;
        let [mut of_queries, mut of_keys, mut of_values] =
            [queries, keys, values].map(|input| vec![0f32; input.elem_count()]);
        with_values([queries, keys, values, upstream], |[queries, keys, values, upstream]| {
            vectorised(
                #[inline(always)]
                || {
                    for block in self.blocks(width) {
                        let weights = self.weights(&block, queries, keys);
                        let mut of_scores = block.products(upstream, values);
                        let rows = of_scores.chunks_exact_mut(block.stride());
                        for (row, weights) in rows.zip(weights.chunks_exact(block.stride())) {
                            let (mean, scale) = (dot(row, weights), block.scale());
                            for (value, &weight) in row.iter_mut().zip(weights) {
                                // A masked weight is tiny, and would make slow, subnormal numbers.
                                let weight = if weight < 1e-12 { 0.0 } else { weight };
                                *value = scale * weight * (*value - mean);
                            }
                        }
                        block.scatter(&mut of_values, &weights, upstream);
                        block.scatter(&mut of_keys, &of_scores, queries);
                        block.gather(&mut of_queries, &of_scores, keys);
                    }
                },
            );
        })?;
        let like = |gradient, input: &Tensor| {
            Tensor::from_vec(gradient, input.shape(), input.device()).map(Some)
        };
        Ok((like(of_queries, queries)?, like(of_keys, keys)?, like(of_values, values)?))
    }
}
