//! A stage of training, epoch by epoch. Each is saved, so a stage goes on exactly where it stopped.

use std::path::{Path, PathBuf};

use candle_core::{Device, Tensor};

use crate::events::Events;
use crate::nn::{NamedTensors, Optimiser, Parameters, cosine_decay};
use crate::random::{self, Generator};
use crate::{Error, Result, storage};

const EPOCHS_DONE: &str = "schedule.epochs";
const BEST_SCORE: &str = "schedule.best";
const BEST: &str = "best.";
/// The share of a stage's steps over which its learning rate rises.
const WARM_UP: f32 = 0.06;

/// The folder of unfinished stages' states.
pub(crate) struct Checkpoints(pub(crate) PathBuf);

/// The validation score of the weights as they are, if there are references.
pub(crate) type Judge<'a> = &'a dyn Fn() -> Result<Option<f64>>;

pub(super) struct Stage<'a> {
    /// For people, for its checkpoint's name and for its random numbers.
    pub(super) name: &'static str,
    pub(super) seed: u64,
    pub(super) epochs: usize,
    pub(super) steps_of_epoch: usize,
    pub(super) models: &'a [&'a Parameters],
    pub(super) judge: Judge<'a>,
}

pub(super) struct Epoch<'a, 'e> {
    pub(super) number: usize,
    pub(super) generator: Generator,
    stage: &'a Stage<'a>,
    done: usize,
    events: &'a mut Events<'e>,
}

/// Any epochs that are asked for become enough for `min_steps`.
pub(super) fn enough(epochs: usize, steps_of_epoch: usize, min_steps: usize) -> usize {
    if epochs == 0 { 0 } else { epochs.max(min_steps.div_ceil(steps_of_epoch)) }
}

impl Epoch<'_, '_> {
    /// The share of the highest learning rate for the next step: it rises, and then falls to nothing.
    pub(super) fn warmth(&self) -> f32 {
        let steps = self.stage.epochs * self.stage.steps_of_epoch;
        cosine_decay(((self.done + 1) as f32 / (WARM_UP * steps as f32)).min(1.0), self.done, steps)
    }

    /// For each shard of the next step, a generator of its own.
    pub(super) fn generators(&self) -> impl Fn(usize) -> Generator + Sync + use<> {
        let (seed, purpose) = (self.stage.seed, format!("{} {}", self.stage.name, self.done));
        move |shard| random::stream(seed, &purpose, shard)
    }

    pub(super) fn stepped(&mut self, loss: f32) {
        self.done += 1;
        self.events.progress(self.done, Some(loss));
    }
}

impl Checkpoints {
    pub(crate) fn remove(&self) -> Result<()> {
        if self.0.exists() {
            std::fs::remove_dir_all(&self.0).map_err(Error::io(&self.0))
        } else {
            Ok(())
        }
    }
}

impl Stage<'_> {
    /// Leaves the models with the weights of the epoch that was judged best, or else of the last.
    pub(super) fn run<const N: usize>(
        &self,
        mut optimisers: [Optimiser; N],
        checkpoints: &Checkpoints,
        events: &mut Events,
        mut train: impl FnMut(&mut Epoch, &mut [Optimiser; N]) -> Result<()>,
    ) -> Result<()> {
        let path = checkpoints.0.join(format!("{}.safetensors", self.name.replace(' ', "-")));
        let (done, mut best) = if path.exists() {
            self.restore(&path, &mut optimisers).map_err(|cause| storage::damaged(&path, cause))?
        } else {
            (0, None)
        };
        if done < self.epochs {
            if done > 0 {
                events.note(format!(
                    "resuming {} at epoch {} of {}",
                    self.name,
                    done + 1,
                    self.epochs
                ));
            }
            events.stage(self.name, self.epochs * self.steps_of_epoch);
        }
        for number in done..self.epochs {
            let generator = random::stream(self.seed, self.name, number);
            train(
                &mut Epoch {
                    number,
                    generator,
                    stage: self,
                    done: number * self.steps_of_epoch,
                    events,
                },
                &mut optimisers,
            )?;
            let mut state = NamedTensors::new();
            self.models
                .iter()
                .try_for_each(|model| model.snapshot().map(|own| state.extend(own)))?;
            if let Some(score) = (self.judge)()? {
                events.note(format!("epoch {}: validation CIDEr {score:.1}", number + 1));
                if best.as_ref().is_none_or(|best| score >= best.0) {
                    best = Some((score, state.clone()));
                }
            }
            if let Some((score, weights)) = &best {
                state.extend(prefixed(BEST, weights.clone()));
                state.insert(BEST_SCORE.into(), Tensor::new(*score, &Device::Cpu)?);
            }
            for (place, optimiser) in optimisers.iter().enumerate() {
                state.extend(prefixed(&format!("{place}."), optimiser.snapshot()?));
            }
            state.insert(EPOCHS_DONE.into(), Tensor::new(number as u32 + 1, &Device::Cpu)?);
            storage::write_tensors(&path, state)?;
        }
        best.map_or(Ok(()), |(_, weights)| {
            self.models.iter().try_for_each(|model| model.restore(&weights))
        })
    }

    fn restore(
        &self,
        path: &Path,
        optimisers: &mut [Optimiser],
    ) -> Result<(usize, Option<(f64, NamedTensors)>)> {
        let state = storage::read_tensors(path)?;
        self.models.iter().try_for_each(|model| model.restore(&state))?;
        for (place, optimiser) in optimisers.iter_mut().enumerate() {
            optimiser.restore(&under(&format!("{place}."), &state))?;
        }
        let done = state
            .get(EPOCHS_DONE)
            .ok_or_else(|| Error::Invalid("it has no count of epochs".into()))?;
        let best = state.get(BEST_SCORE).map(Tensor::to_scalar).transpose()?;
        Ok((done.to_scalar::<u32>()? as usize, best.map(|score| (score, under(BEST, &state)))))
    }
}

fn prefixed(prefix: &str, tensors: NamedTensors) -> impl Iterator<Item = (String, Tensor)> {
    tensors.into_iter().map(move |(name, tensor)| (format!("{prefix}{name}"), tensor))
}

fn under(prefix: &str, tensors: &NamedTensors) -> NamedTensors {
    tensors
        .iter()
        .filter_map(|(name, tensor)| Some((name.strip_prefix(prefix)?.into(), tensor.clone())))
        .collect()
}
