//! Long stages of a job, which save as they go and resume exactly where they stopped.

mod batches;
mod id;
mod journal;
mod step;
#[cfg(test)]
mod tests;
mod training;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use base::{Error, Result};

use crate::job::{cancel, ranks};
pub(crate) use batches::{BATCH, at_once, in_batches, in_batches_of, overlapped};
pub(crate) use id::StageId;
pub(crate) use journal::Journal;
pub(crate) use step::Step;
pub(crate) use training::{Stage, Validator, enough};

/// The folder of unfinished stages' states.
pub(crate) struct Checkpoints(pub(crate) PathBuf);

impl Checkpoints {
    fn file(&self, stage: StageId, extension: &str) -> PathBuf {
        let key = stage.key();
        let words = key.split(|letter: char| !letter.is_alphanumeric());
        let name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
        self.0.join(name).with_added_extension(extension)
    }

    /// Whether any training stage has saved a checkpoint.
    pub(crate) fn has_weights(&self) -> bool {
        let mut files = std::fs::read_dir(&self.0).into_iter().flatten().flatten();
        files.any(|file| file.path().extension() == Some(training::EXTENSION.as_ref()))
    }

    pub(crate) fn remove(&self) -> Result<()> {
        ranks::lead(|| match self.0.exists() {
            true => std::fs::remove_dir_all(&self.0).map_err(Error::io(&self.0)),
            false => Ok(()),
        })
    }
}

/// Spaces saves so that they take 1% of the time, but 2 to 30 seconds apart.
struct SaveTimer {
    next: Instant,
}

impl SaveTimer {
    const SHORTEST: Duration = Duration::from_secs(2);
    const LONGEST: Duration = Duration::from_secs(30);

    fn new() -> Self {
        Self { next: Instant::now() + Self::SHORTEST }
    }

    /// The leader calls `save` if it is time, if forced, or if the job was cancelled, which is then
    /// returned as the error.
    fn save_if_due(&mut self, is_forced: bool, save: impl FnOnce() -> Result<()>) -> Result<()> {
        let (start, cancel) = (Instant::now(), cancel::check());
        if ranks::is_leader() && (is_forced || start >= self.next || cancel.is_err()) {
            ranks::alone(save)?;
            self.next =
                Instant::now() + (100 * start.elapsed()).clamp(Self::SHORTEST, Self::LONGEST);
        }
        cancel
    }
}
