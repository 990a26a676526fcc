//! One step of training. Its batch is cut into shards, which threads and ranks share out.

use std::cell::Cell;

use base::Result;
use base::random::{self, Generator};
use candle_core::Tensor;
use nn::{Gradients, Optimiser, cosine_decay, even_batches, shard_size};

use super::Stage;
use crate::job::ranks;

/// The share of a stage's steps over which the learning rate rises.
const WARM_UP: f32 = 0.06;

pub(crate) struct Step<'a> {
    /// The step within the stage. It and the epoch count from 0.
    pub(crate) number: usize,
    pub(crate) epoch: usize,
    pub(super) stage: &'a Stage<'a>,
    /// How many shards the batch had. Set by [`Self::descend`].
    pub(super) shards: Cell<Option<usize>>,
}

impl Step<'_> {
    /// The learning rate, with a linear warm-up to `highest` and a cosine decay.
    pub(crate) fn rate(&self, highest: f32) -> f32 {
        let risen = ((self.number + 1) as f32 / (WARM_UP * self.stage.steps as f32)).min(1.0);
        highest * cosine_decay(risen, self.number, self.stage.steps)
    }

    pub(crate) fn generator(&self) -> Generator {
        random::stream(self.stage.seed, &self.key(), usize::MAX)
    }

    fn key(&self) -> String {
        format!("{} {}", self.stage.id.key(), self.number)
    }

    /// Descends the mean of the shards' losses, each by its `weight`, and returns that mean. A shard
    /// has at most `per_thread` items on a CPU. Every rank must call this with the same batch.
    pub(crate) fn descend<T: Sync>(
        &self,
        optimiser: &mut Optimiser,
        learning_rate: f32,
        batch: &[T],
        per_thread: usize,
        weight: impl Fn(&[T]) -> f32,
        loss: impl Fn(&[T], &mut Generator) -> Result<Tensor> + Sync,
    ) -> Result<f32> {
        let (seed, key, device) = (self.stage.seed, self.key(), self.stage.models[0].device());
        let shards = Vec::from_iter(even_batches(batch, shard_size(per_thread, device)));
        self.shards.set(Some(shards.len()));
        let weights = Vec::from_iter(shards.iter().map(|shard| weight(shard)));
        let loss = |shard: usize| loss(shards[shard], &mut random::stream(seed, &key, shard));
        let mut gradients = optimiser.gradients(&weights, ranks::share(shards.len()), loss)?;
        if ranks::count() > 1 {
            add_across_ranks(&mut gradients, optimiser)?;
        }
        optimiser.descend(gradients, learning_rate)
    }
}

fn add_across_ranks(own: &mut Gradients, optimiser: &Optimiser) -> Result<()> {
    let Gradients { loss, gradients } = own;
    let all = ranks::gather((*loss, Vec::from_iter(gradients.iter().map(Option::is_some))))?;
    *loss = all.iter().map(|rank| rank.0).sum();
    let pairs = gradients.iter_mut().zip(optimiser.parameters());
    for (index, (gradient, parameter)) in pairs.enumerate() {
        if all.iter().any(|rank| rank.1[index]) {
            let own = gradient.take().map_or_else(|| parameter.zeros_like(), Ok)?;
            ranks::add_up(gradient.insert(own))?;
        }
    }
    Ok(())
}
