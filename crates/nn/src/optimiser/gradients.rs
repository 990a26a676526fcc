//! A batch's gradient as the sum of its shards', which threads and ranks share out.
//!
//! The shards do not depend on how many threads or ranks there are, and are summed pairwise, so
//! two ranks get bit for bit the same sum as one.

use std::ops::Range;

use base::Result;
use candle_core::{Device, Tensor};

use super::Slot;
use crate::fused::{with_values, with_values_mut};
use crate::gpu;
use crate::kernels::add_on_threads;

/// A loss, and its gradient for each parameter.
pub struct Gradients {
    pub loss: f32,
    pub gradients: Vec<Option<Tensor>>,
}

/// The items in a shard: `on_a_thread` on a CPU, and more on a GPU, to keep it busy.
pub fn shard_size(on_a_thread: usize, device: &Device) -> usize {
    if gpu::is_used(device) { 8 * on_a_thread } else { on_a_thread }
}

impl Gradients {
    pub(super) fn of(loss: &Tensor, slots: &[Slot]) -> Result<Self> {
        let mut store = loss.backward()?;
        let gradients = slots.iter().map(|slot| {
            store.remove(&slot.parameter).map(|own| own.detach().contiguous()).transpose()
        });
        let gradients = gradients.collect::<candle_core::Result<_>>()?;
        Ok(Self { loss: loss.to_scalar()?, gradients })
    }

    pub(super) fn add(&mut self, parameter: &Tensor, more: Tensor, slots: &[Slot]) -> Result<()> {
        if let Some(index) = slots.iter().position(|slot| slot.parameter.id() == parameter.id()) {
            let gradient = &mut self.gradients[index];
            *gradient = Some(match gradient.take() {
                Some(total) => added(total, &more)?,
                None => more,
            });
        }
        Ok(())
    }

    /// The gradients of the summed losses of `shards`.
    pub(super) fn of_shards(
        shards: Range<usize>,
        slots: &[Slot],
        loss: &(dyn Fn(usize) -> Result<Tensor> + Sync),
    ) -> Result<Self> {
        let middle = shards.start + shards.len() / 2;
        let [first, second] = [shards.start..middle, middle..shards.end]
            .map(|half| move || Self::of_shards(half, slots, loss));
        let is_on_gpu = slots.iter().any(|slot| gpu::is_used(slot.moments.device()));
        let (first, second) = match shards.len() {
            0 => return Ok(Self { loss: 0.0, gradients: vec![None; slots.len()] }),
            1 => return Self::of(&loss(shards.start)?, slots),
            _ if is_on_gpu => (first(), second()),
            _ => rayon::join(first, second),
        };
        let (first, second) = (first?, second?);
        let gradients = first.gradients.into_iter().zip(second.gradients).map(|pair| match pair {
            (Some(total), Some(more)) => added(total, &more).map(Some),
            (first, second) => Ok(first.or(second)),
        });
        Ok(Self { loss: first.loss + second.loss, gradients: gradients.collect::<Result<_>>()? })
    }
}

/// Adds in index on the CPU, which is safe because candle allocates each gradient afresh.
fn added(total: Tensor, more: &Tensor) -> Result<Tensor> {
    if gpu::is_used(total.device()) {
        return Ok((total + more)?);
    }
    with_values([more], |[more]| with_values_mut(&total, |total| add_on_threads(total, more)))??;
    Ok(total)
}
