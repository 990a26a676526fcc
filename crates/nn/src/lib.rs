//! Seeded layers, optimisers and fused operations: what candle lacks or does slowly.
//!
//! In backward passes, `of_x` is the gradient of the loss with respect to x, and `upstream` is the
//! gradient with respect to the operation's output.

pub mod attention;
mod blocks;
pub mod bytes;
mod dropout;
pub mod frozen;
pub mod fused;
pub mod gpu;
pub mod kernels;
mod linear;
pub mod matrix;
mod norm;
mod optimiser;
pub mod packed;
mod parameters;
mod prefetch;
pub mod quantised;
mod rounding;
mod sequences;
pub mod shortlist;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
pub mod transformer;
mod word_loss;

pub use dropout::{Dropout, Mask};
pub use linear::Linear;
pub use norm::Norm;
pub use optimiser::{Algorithm, Gradients, Optimiser, OptimiserSettings, shard_size};
pub use parameters::{NamedTensors, Parameters};
pub use sequences::{Sequences, Spans, spans_of};
pub use word_loss::{cross_entropy, cross_entropy_on_gpu, word_loss};

use candle_core::Tensor;

/// The rows of `table` at `indices`.
pub fn rows(table: &Tensor, indices: &[u32]) -> candle_core::Result<Tensor> {
    table.index_select(&Tensor::new(indices, table.device())?, 0)
}

/// A learning rate that falls from `first` to 0 along half a cosine.
pub fn cosine_decay(first: f32, step: usize, steps: usize) -> f32 {
    first * 0.5 * (1.0 + (std::f32::consts::PI * step as f32 / steps as f32).cos())
}

/// The fewest batches of at most `most` items, equal in size to within one, so that no step
/// rests on a small remainder.
pub fn even_batches<T>(items: &[T], most: usize) -> impl Iterator<Item = &[T]> {
    let batches = items.len().div_ceil(most);
    (0..batches).map(move |batch| &items[even_part(items.len(), batch, batches)])
}

/// Range number `part` when 0..`length` is cut into `parts` ranges, equal in size to within one.
pub fn even_part(length: usize, part: usize, parts: usize) -> std::ops::Range<usize> {
    part * length / parts..(part + 1) * length / parts
}
