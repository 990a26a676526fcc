//! A stage that trains. Each step's batch and random numbers follow from its number, so the
//! weights, the optimisers and that number are all there is to save.

use std::path::Path;

use base::random::{self, Generator};
use base::{Error, Result};
use candle_core::{Device, Tensor, WithDType};
use nn::{NamedTensors, Optimiser, Parameters, even_part};

use super::{Checkpoints, SaveTimer, StageId, Step};
use crate::job::{Events, ranks, storage};

pub(super) const EXTENSION: &str = "safetensors";
const STEPS_DONE: &str = "schedule.steps";
/// In index of the steps, in a checkpoint that was written only at the end of an epoch.
const EPOCHS_DONE: &str = "schedule.epochs";
/// The stage's steps, and those of an epoch, when it was saved. They depend on the batch size.
const PLANNED: [&str; 2] = ["schedule.planned_steps", "schedule.steps_of_epoch"];
const LOSS: &str = "schedule.loss";
const BEST_SCORE: &str = "schedule.best";
const BEST_STEP: &str = "schedule.best_step";
const BEST: &str = "best.";

/// Given the number of epochs done, returns the validation score, or `None` without references.
pub(crate) type Validator<'a> = &'a dyn Fn(usize, &mut Events) -> Result<Option<f64>>;

pub(crate) struct Stage<'a> {
    pub(crate) id: StageId,
    pub(crate) seed: u64,
    pub(crate) steps: usize,
    /// If these do not divide the steps, the first epoch is the short one.
    pub(crate) steps_of_epoch: usize,
    pub(crate) models: &'a [&'a Parameters],
    pub(crate) judge: Option<Validator<'a>>,
    /// The settings to lower if a GPU runs out of memory, and if the loss is not finite.
    pub(crate) batch_setting: &'static str,
    pub(crate) rate_setting: Option<&'static str>,
    pub(crate) checkpoints: &'a Checkpoints,
}

/// How far a stage has come.
#[derive(Default)]
pub(crate) struct State {
    done: usize,
    /// The mean over the latest epoch.
    pub(crate) loss: f32,
    pub(crate) best: Option<Best>,
}

pub(crate) struct Best {
    pub(crate) score: f64,
    pub(crate) step: usize,
    weights: NamedTensors,
}

/// The steps of `epochs` epochs, with whole epochs added to reach `min_steps`. 0 epochs stay 0.
pub(crate) fn enough(epochs: usize, steps_of_epoch: usize, min_steps: usize) -> usize {
    let least = if epochs == 0 { 0 } else { min_steps.div_ceil(steps_of_epoch.max(1)) };
    epochs.max(least) * steps_of_epoch
}

impl Stage<'_> {
    /// `plan` lists an epoch's items, and `train` takes a step on a batch of them and returns its
    /// loss. The models are left with the weights that validated best, or else with the last.
    pub(crate) fn run<T, const N: usize>(
        &self,
        mut optimisers: [&mut Optimiser; N],
        events: &mut Events,
        plan: impl Fn(&mut Generator) -> Vec<T>,
        mut train: impl FnMut(&[T], &Step, &mut [&mut Optimiser; N]) -> Result<f32>,
    ) -> Result<State> {
        let path = self.checkpoints.file(self.id, EXTENSION);
        let mut state = self.resume(&path, &mut optimisers, events)?;
        let (&Self { seed, steps, steps_of_epoch, .. }, key) = (self, &self.id.key());
        if state.done < steps {
            events.stage(self.id.to_string(), steps);
        }
        let (mut items, mut timer, first) = (Vec::new(), SaveTimer::new(), state.done);
        for number in first..steps {
            let shifted = number + steps.next_multiple_of(steps_of_epoch) - steps;
            let (epoch, index) = (shifted / steps_of_epoch, shifted % steps_of_epoch);
            if index == 0 || number == first {
                items = plan(&mut random::stream(seed, key, epoch));
            }
            let step = Step { number, epoch, stage: self, shards: None.into() };
            let batch = &items[even_part(items.len(), index, steps_of_epoch)];
            let loss =
                train(batch, &step, &mut optimisers).map_err(|error| self.advise(error, number))?;
            state.loss = if index == 0 { 0.0 } else { state.loss } + loss / steps_of_epoch as f32;
            state.done += 1;
            events.progress(state.done, Some(loss));
            let (rank_count, setting) = (ranks::count(), self.batch_setting);
            if number == first
                && let Some(shards) = step.shards.get().filter(|&n| n < rank_count)
            {
                let problem = format!("a batch keeps only {shards} of the {rank_count} ranks busy");
                events.warn(format!("{problem}; raise {setting}"));
            }
            if let Some(validate) = self.judge.filter(|_| index + 1 == steps_of_epoch)
                && let Some(score) = ranks::leaders(validate(epoch + 1, events)?)?
                && state.best.as_ref().is_none_or(|best| score >= best.score)
            {
                state.best = Some(Best { score, step: state.done, weights: self.weights()? });
            }
            timer.save_if_due(state.done == steps, || self.save(&path, &state, &optimisers))?;
        }
        state.best.iter().try_for_each(|best| self.set_weights(&best.weights))?;
        Ok(state)
    }

    /// Adds to an error the setting that could fix it.
    fn advise(&self, error: Error, step: usize) -> Error {
        match error {
            Error::Compute(cause) if cause.starts_with(Optimiser::DIVERGED) => {
                let lower_rate = self.rate_setting.map(|rate| format!("lower {rate}"));
                let fix = lower_rate.as_deref().unwrap_or("change the seed");
                let (stage, step) = (self.id, step + 1);
                Error::Compute(format!(
                    "{stage}, step {step}: {cause}; what was saved before is kept; {fix}, and train into a new folder"
                ))
            }
            other => other.relieved_by(self.batch_setting),
        }
    }

    fn weights(&self) -> Result<NamedTensors> {
        let mut weights = NamedTensors::new();
        self.models.iter().try_for_each(|model| model.snapshot().map(|own| weights.extend(own)))?;
        Ok(weights)
    }

    fn set_weights(&self, weights: &NamedTensors) -> Result<()> {
        self.models.iter().try_for_each(|model| model.restore(weights))
    }

    fn save(&self, path: &Path, state: &State, optimisers: &[&mut Optimiser]) -> Result<()> {
        let mut saved = self.weights()?;
        saved.extend([scalar(STEPS_DONE, state.done as i64)?, scalar(LOSS, state.loss)?]);
        for (name, steps) in PLANNED.into_iter().zip([self.steps, self.steps_of_epoch]) {
            saved.extend([scalar(name, steps as i64)?]);
        }
        if let Some(Best { score, step, weights }) = &state.best {
            saved.extend([scalar(BEST_SCORE, *score)?, scalar(BEST_STEP, *step as i64)?]);
            saved.extend(prefixed(BEST, weights.clone()));
        }
        for (index, optimiser) in optimisers.iter().enumerate() {
            saved.extend(prefixed(&format!("{index}."), optimiser.snapshot()?));
        }
        storage::write_tensors(path, saved)
    }

    /// A checkpoint that cannot be read costs only time, since the stage would end the same.
    fn resume(
        &self,
        path: &Path,
        optimisers: &mut [&mut Optimiser],
        events: &mut Events,
    ) -> Result<State> {
        let saved = match ranks::lead(|| Ok(path.exists()))?.then(|| storage::read_tensors(path)) {
            None => return Ok(State::default()),
            Some(Ok(saved)) => saved,
            Some(Err(_)) => {
                events.warn(format!("{} is damaged, so {} begins again", path.display(), self.id));
                return Ok(State::default());
            }
        };
        let state =
            self.restore(&saved, optimisers).map_err(|cause| storage::damaged(path, cause))?;
        if state.done < self.steps {
            let (stage, step) = (self.id, state.done + 1);
            events.note(format!("resuming {stage} at step {step} of {}", self.steps));
        }
        Ok(state)
    }

    fn restore(&self, saved: &NamedTensors, optimisers: &mut [&mut Optimiser]) -> Result<State> {
        self.set_weights(saved)?;
        for (index, optimiser) in optimisers.iter_mut().enumerate() {
            optimiser.restore(&strip_prefix(&format!("{index}."), saved))?;
        }
        let done = match (read::<i64>(saved, STEPS_DONE)?, read::<u32>(saved, EPOCHS_DONE)?) {
            (Some(steps), _) => steps as usize,
            (_, Some(epochs)) => epochs as usize * self.steps_of_epoch,
            _ => return Err(Error::Invalid("it has no count of steps".into())),
        };
        let done = match [read::<i64>(saved, PLANNED[0])?, read(saved, PLANNED[1])?] {
            [Some(steps), Some(of_epoch)] => self.rescaled(done, steps as usize, of_epoch as usize),
            _ => done,
        };
        let step = read::<i64>(saved, BEST_STEP)?.unwrap_or(0) as usize;
        let best = read(saved, BEST_SCORE)?.map(|score| Best {
            score,
            step,
            weights: strip_prefix(BEST, saved),
        });
        Ok(State { done, loss: read(saved, LOSS)?.unwrap_or(0.0), best })
    }

    /// The step to resume at, after `done` of `planned` steps. If the batch size changed, it is the
    /// start of the epoch at the same fraction of the stage, so that the learning rate carries on.
    fn rescaled(&self, done: usize, planned: usize, planned_per_epoch: usize) -> usize {
        if (planned, planned_per_epoch) == (self.steps, self.steps_of_epoch) {
            return done;
        }
        if done >= planned {
            return self.steps;
        }
        let left = self.steps - (done as u128 * self.steps as u128 / planned as u128) as usize;
        self.steps.saturating_sub(left.next_multiple_of(self.steps_of_epoch.max(1)))
    }
}

fn scalar(name: &str, value: impl WithDType) -> Result<(String, Tensor)> {
    Ok((name.into(), Tensor::new(value, &Device::Cpu)?))
}

fn read<T: WithDType>(saved: &NamedTensors, name: &str) -> Result<Option<T>> {
    Ok(saved.get(name).map(Tensor::to_scalar).transpose()?)
}

fn prefixed(prefix: &str, tensors: NamedTensors) -> impl Iterator<Item = (String, Tensor)> {
    tensors.into_iter().map(move |(name, tensor)| (format!("{prefix}{name}"), tensor))
}

fn strip_prefix(prefix: &str, tensors: &NamedTensors) -> NamedTensors {
    let strip = |name: &str| name.strip_prefix(prefix).map(String::from);
    tensors.iter().filter_map(|(name, tensor)| Some((strip(name)?, tensor.clone()))).collect()
}
