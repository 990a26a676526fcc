//! softmax(Q·Kᵀ/√size + bias)·V for each head, within sequences of any length.

mod block;
mod gpu;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use candle_core::{CpuStorage, CustomOp3, Layout, Result, Shape, Tensor};
use rayon::prelude::*;

use super::Spans;
use super::fused::{slice, with_values};
use super::kernels::{dot, piece, softmax, vectorised};
use block::{Block, Piece};

const MASKED: f32 = -1e9;
/// Blocks that are worth handing to another thread.
const MIN_THREAD_BLOCKS: usize = 8;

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

/// One use of a pattern on the CPU, which keeps each block's weights for the backward pass.
struct Fused {
    pattern: Pattern,
    weights: OnceLock<Vec<Vec<f32>>>,
}

impl Pattern {
    pub fn attend(&self, queries: &Tensor, keys: &Tensor, values: &Tensor) -> Result<Tensor> {
        if super::gpu::is_used(queries.device()) {
            self.on_gpu(queries, keys, values)
        } else {
            queries.apply_op3(
                keys,
                values,
                Fused { pattern: self.clone(), weights: OnceLock::new() },
            )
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

    fn blocks(&self, width: usize) -> Vec<Block<'_>> {
        let size = width / self.heads;
        let sequences = self.queries.iter().zip(&self.keys);
        let used = sequences.filter(|(queries, keys)| !queries.is_empty() && !keys.is_empty());
        used.flat_map(move |(queries, keys)| {
            (0..self.heads).map(move |head| Block { head, queries, keys, width, size })
        })
        .collect()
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

/// A matrix of so many values, to which each block adds its part. A thread takes some rows through
/// all the blocks in order, so sequences may share keys, and the threads' number changes nothing.
/// Mark `add` `#[inline(always)]`.
fn summed(
    values: usize,
    width: usize,
    blocks: &[Block],
    weights: &[Vec<f32>],
    add: impl Fn(&Block, &mut Piece, &[f32]) + Sync,
) -> Vec<f32> {
    let share = (values / width).div_ceil(rayon::current_num_threads()) * width;
    let (mut total, size) = (vec![0.0; values], share.max(piece(width)));
    total.par_chunks_mut(size).enumerate().for_each(|(number, values)| {
        let first = number * size / width;
        let piece = &mut Piece { rows: first..first + values.len() / width, values };
        vectorised(
            #[inline(always)]
            || {
                for (block, weights) in blocks.iter().zip(weights) {
                    add(block, piece, weights);
                }
            },
        );
    });
    total
}

/// With P the `weights` and G the gradient of the output, that of the scores is
/// P ⊙ (G·Vᵀ − Σ P ⊙ G·Vᵀ).
#[inline(always)]
fn of_scores(block: &Block, weights: &[f32], upstream: &[f32], values: &[f32]) -> Vec<f32> {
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
    of_scores
}

impl CustomOp3 for Fused {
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
        let blocks = self.pattern.blocks(width);
        let weights = blocks.par_iter().with_min_len(MIN_THREAD_BLOCKS).map(|block| {
            vectorised(
                #[inline(always)]
                || self.pattern.weights(block, queries, keys),
            )
        });
        let weights = self.weights.get_or_init(|| weights.collect());
        let output = summed(
            queries.len(),
            width,
            &blocks,
            weights,
            #[inline(always)]
            |block, total, weights| block.gather(total, weights, values),
        );
        Ok((CpuStorage::F32(output), layout.shape().clone()))
    }

    fn bwd(
        &self,
        queries: &Tensor,
        keys: &Tensor,
        values: &Tensor,
        _: &Tensor,
        upstream: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let width = queries.dim(1)?;
        let blocks = self.pattern.blocks(width);
        let Some(weights) = self.weights.get() else {
            candle_core::bail!("attention has no weights before its forward pass")
        };
        let inputs = [queries, keys, values, upstream];
        let [of_queries, of_keys, of_values] =
            with_values(inputs, |[queries, keys, values, upstream]| {
                let all = blocks.par_iter().zip(weights).with_min_len(MIN_THREAD_BLOCKS);
                let all = all.map(|(block, weights)| {
                    vectorised(
                        #[inline(always)]
                        || of_scores(block, weights, upstream, values),
                    )
                });
                let of_scores: Vec<_> = all.collect();
                let scattered = |weights: &[Vec<f32>], rows: &[f32]| {
                    summed(
                        keys.len(),
                        width,
                        &blocks,
                        weights,
                        #[inline(always)]
                        |block, total, weights| block.scatter(total, weights, rows),
                    )
                };
                let of_queries = summed(
                    queries.len(),
                    width,
                    &blocks,
                    &of_scores,
                    #[inline(always)]
                    |block, total, of_scores| block.gather(total, of_scores, keys),
                );
                [of_queries, scattered(&of_scores, queries), scattered(weights, upstream)]
            })?;
        let like = |gradient, input: &Tensor| {
            Tensor::from_vec(gradient, input.shape(), input.device()).map(Some)
        };
        Ok((like(of_queries, queries)?, like(of_keys, keys)?, like(of_values, values)?))
    }
}
