//! What a run has done so far. Reading it takes no lock: an iteration's file is whole, and never
//! changes again, before `progress.json` names it.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use base::{Error, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::inputs::Rule;
use crate::job::{IterationSummary, storage};
use crate::knowledge::MODEL_FOLDER;
use crate::refine::{ClipRecord, Learnt};

pub(super) const PROGRESS_VERSION: u32 = 1;
/// Clips whose records are parsed at once.
const CHUNK: usize = 256;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(crate) iterations: Vec<IterationSummary>,
    pub(crate) stopped_because: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) rounds: Vec<Round>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Round {
    pub(super) first_iteration: usize,
    pub(super) rules: Vec<Rule>,
}

impl Progress {
    /// The steering rules in force.
    pub(crate) fn rules(&self) -> &[Rule] {
        self.rounds.last().map_or(&[], |round| &round.rules)
    }
}

pub(crate) struct History {
    pub(crate) path: PathBuf,
}

/// One clip's records with their iterations, in order. Never empty.
pub(crate) struct ClipHistory(pub(crate) Vec<(usize, ClipRecord)>);

impl History {
    pub(crate) fn open(run: &Path) -> Result<Self> {
        super::folder::check_readable(run).map(|()| Self { path: run.into() })
    }

    pub(crate) fn model(&self) -> PathBuf {
        self.path.join(MODEL_FOLDER)
    }

    /// Tells runs on other inputs apart, wherever their folders are.
    pub(crate) fn digest(&self) -> Result<String> {
        let files =
            [super::folder::RUN_FILE, super::folder::CONFIG_FILE].map(|name| self.path.join(name));
        storage::digest_files(&files)
    }

    pub(super) fn progress_file(&self) -> PathBuf {
        self.path.join("progress.json")
    }

    pub(crate) fn iteration(&self, iteration: usize) -> PathBuf {
        self.path.join("iterations").join(format!("{iteration}.jsonl"))
    }

    pub(crate) fn progress(&self) -> Result<Progress> {
        let path = self.progress_file();
        if !path.exists() {
            return Ok(Progress::default());
        }
        let progress: Progress = storage::read_versioned(&path, PROGRESS_VERSION)?;
        if progress.iterations.iter().zip(1..).any(|(own, number)| own.iteration != number) {
            return Err(storage::damaged(&path, "its iterations are out of order"));
        }
        Ok(progress)
    }

    /// The iterations up to `last` whose files were not removed to save space.
    pub(crate) fn stored(&self, last: usize) -> Vec<usize> {
        (1..=last).filter(|&iteration| self.iteration(iteration).exists()).collect()
    }

    pub(super) fn learnt(&self, iteration: usize) -> Result<Vec<Learnt>> {
        self.stories(&[iteration], |_| true, |mut clip| clip.0.pop().map(|step| step.1.into()))
    }

    /// Maps the history of each `wanted` clip through `make`, in stored order. The files are
    /// streamed side by side, so few records are held at once.
    pub(crate) fn stories<T: Send>(
        &self,
        iterations: &[usize],
        mut wanted: impl FnMut(&str) -> bool,
        make: impl Fn(ClipHistory) -> Option<T> + Sync,
    ) -> Result<Vec<T>> {
        let paths = Vec::from_iter(iterations.iter().map(|&iteration| self.iteration(iteration)));
        let open =
            |path: &PathBuf| Ok(BufReader::new(File::open(path).map_err(Error::io(path))?).lines());
        let mut files = paths.iter().map(open).collect::<Result<Vec<_>>>()?;
        let parse = |(number, lines): (usize, Vec<String>)| -> Result<Option<T>> {
            let mut steps: Vec<(usize, ClipRecord)> = Vec::new();
            for ((line, path), &iteration) in lines.iter().zip(&paths).zip(iterations) {
                let record: ClipRecord = serde_json::from_str(line).map_err(|cause| {
                    storage::damaged(path, format!("in record {number}: {cause}"))
                })?;
                if steps.first().is_some_and(|first| first.1.clip != record.clip) {
                    return Err(storage::damaged(path, "its clips are not the run's"));
                }
                steps.push((iteration, record));
            }
            Ok(make(ClipHistory(steps)))
        };
        let (mut made, mut chunk) = (Vec::new(), Vec::new());
        for number in 1.. {
            let next = files.iter_mut().map(|file| file.next().transpose());
            let lines = next.zip(&paths).map(|(line, path)| line.map_err(Error::io(path)));
            let lines = lines.collect::<Result<Vec<Option<String>>>>()?;
            let has_ended = lines.iter().all(Option::is_none);
            if let Some(short) = lines.iter().position(Option::is_none).filter(|_| !has_ended) {
                return Err(storage::damaged(&paths[short], "it is cut short"));
            }
            let lines: Vec<String> = lines.into_iter().flatten().collect();
            if lines.first().is_some_and(|line| id_of(line).is_none_or(|id| wanted(&id))) {
                chunk.push((number, lines));
            }
            if has_ended || chunk.len() == CHUNK {
                let parsed: Vec<_> = chunk.par_drain(..).map(parse).collect();
                parsed.into_iter().try_for_each(|item| item.map(|item| made.extend(item)))?;
            }
            if has_ended {
                break;
            }
        }
        Ok(made)
    }
}

/// A record starts with its clip, so the rest need not be parsed to find one.
fn id_of(line: &str) -> Option<String> {
    let rest = line.strip_prefix("{\"clip\":")?;
    String::deserialize(&mut serde_json::Deserializer::from_str(rest)).ok()
}
