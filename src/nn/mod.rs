//! Seeded layers, optimisers and fused operations: what candle lacks or does slowly.

pub(crate) mod attention;
mod device;
mod dropout;
pub(crate) mod fused;
pub(crate) mod gpu;
pub(crate) mod kernels;
mod linear;
pub(crate) mod matrix;
mod norm;
mod optimiser;
pub(crate) mod packed;
mod parameters;
mod prefetch;
pub(crate) mod quantised;
mod sequences;
#[cfg(test)]
pub(crate) mod testing;
pub(crate) mod transformer;
mod word_loss;

pub use device::{Device, allow_tf32};
pub(crate) use dropout::{Dropout, Mask};
pub(crate) use linear::Linear;
pub(crate) use norm::Norm;
pub(crate) use optimiser::{Algorithm, Optimiser, OptimiserSettings, shard_size};
pub(crate) use parameters::{NamedTensors, Parameters};
pub(crate) use sequences::{Sequences, Spans, spans_of};
pub(crate) use word_loss::{cross_entropy, cross_entropy_on_gpu, word_loss};

use candle_core::Tensor;

/// The rows of `table` at `indices`.
pub(crate) fn rows(table: &Tensor, indices: &[u32]) -> candle_core::Result<Tensor> {
    table.index_select(&Tensor::new(indices, table.device())?, 0)
}

/// A learning rate that falls from `first` to nothing along half a cosine.
pub(crate) fn cosine_decay(first: f32, step: usize, steps: usize) -> f32 {
    first * 0.5 * (1.0 + (std::f32::consts::PI * step as f32 / steps as f32).cos())
}

/// The fewest batches of at most `most` items, equal in size to within one, so that no step
/// rests on a small remainder.
pub(crate) fn even_batches<T>(items: &[T], most: usize) -> impl Iterator<Item = &[T]> {
    let batches = items.len().div_ceil(most);
    (0..batches).map(move |batch| &items[even_part(items.len(), batch, batches)])
}

/// One of so many `parts` of 0..`length`, which are equal in size to within one.
pub(crate) fn even_part(length: usize, part: usize, parts: usize) -> std::ops::Range<usize> {
    part * length / parts..(part + 1) * length / parts
}
