//! Work on many clips that trains nothing, a batch at a time.

use base::Result;
use candle_core::Device;
use rayon::prelude::*;

use crate::job::{Events, cancel};

/// Clips that go through a model together.
pub(crate) const BATCH: usize = 64;
/// Each needs memory for its clips' retrieved sentences, and threads split it further.
const MOST_BATCHES: usize = 4;

/// How many items to give [`overlapped`] at once. A GPU gets one batch after another.
pub(crate) fn at_once(device: &Device) -> usize {
    let threads = if nn::gpu::is_used(device) { 1 } else { rayon::current_num_threads() };
    BATCH * threads.min(MOST_BATCHES)
}

/// Maps the batches of `items` side by side. A batch has many short steps that one thread must take
/// alone, and the other threads then have their own to work on.
pub(crate) fn overlapped<T: Sync, U: Send>(
    items: &[T],
    map: impl Fn(&[T]) -> Result<Vec<U>> + Sync,
) -> Result<Vec<U>> {
    let batches = items.par_chunks(BATCH).with_max_len(1).map(cancel::inherited(&map));
    // In order, so that the error is always that of the first batch that fails.
    let mapped = batches.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;
    Ok(mapped.into_iter().flatten().collect())
}

/// Maps `items` a batch at a time, as one stage that is not saved and that every rank does whole.
pub(crate) fn in_batches<T, U>(
    stage: &str,
    items: &[T],
    events: &mut Events,
    map: impl FnMut(&[T]) -> Result<Vec<U>>,
) -> Result<Vec<U>> {
    in_batches_of(BATCH, stage, items, events, map)
}

pub(crate) fn in_batches_of<T, U>(
    size: usize,
    stage: &str,
    items: &[T],
    events: &mut Events,
    mut map: impl FnMut(&[T]) -> Result<Vec<U>>,
) -> Result<Vec<U>> {
    events.stage(stage, items.len());
    let mut results = Vec::with_capacity(items.len());
    for batch in items.chunks(size) {
        cancel::check()?;
        // Ctrl-C also stops ffmpeg and so fails the batch: report the interruption, not that error.
        let mapped = map(batch);
        results.extend(cancel::check().and(mapped)?);
        events.progress(results.len(), None);
    }
    Ok(results)
}
