//! The files of a run. An iteration counts once `progress.json` names it, so a run that is killed
//! at any moment goes on from its last whole iteration.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, TryLockError};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::events::{Event, Events, IterationSummary};
use crate::kg::MODEL_FOLDER;
use crate::model::Model;
use crate::nn::NamedTensors;
use crate::refine::ClipRecord;
use crate::{Config, Error, Result, storage};

const VERSION: u32 = 1;
const RUN_FILE: &str = "run.json";
const CONFIG_FILE: &str = "config.toml";
const PROGRESS_FILE: &str = "progress.json";
const EVENTS_FILE: &str = "events.jsonl";
const LOCK_FILE: &str = ".lock";

/// The SHA-256 of each input, by its role.
pub(super) type Digests = BTreeMap<String, String>;

#[derive(Default, Serialize, Deserialize)]
struct Identity {
    /// The release that began the run.
    capsprout: String,
    inputs: Digests,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Progress {
    pub(super) iterations: Vec<IterationSummary>,
    pub(super) stopped_because: Option<String>,
}

/// A run folder that no other process is training in.
pub(super) struct RunFolder {
    path: PathBuf,
    _lock: File,
}

pub(super) fn stored_config(run: &Path) -> Result<Config> {
    if !run.join(RUN_FILE).exists() {
        return Err(Error::in_file(
            run,
            "this is not a run folder; name the --out of `capsprout train`",
        ));
    }
    storage::read_versioned::<Identity>(&run.join(RUN_FILE), VERSION)?;
    // It states every setting that its release had. A setting added since takes its default, so
    // that default must keep old runs as they were; `tests/fixtures/run-v1` holds us to it.
    Config::read(&run.join(CONFIG_FILE))
}

impl RunFolder {
    /// Opens a run, or begins one in a new or empty folder.
    pub(super) fn open(path: &Path) -> Result<Self> {
        fs::create_dir_all(path).map_err(Error::io(path))?;
        let is_new = !path.join(RUN_FILE).exists();
        let is_foreign = |name: &Path| {
            name != LOCK_FILE
                && name != Path::new(RUN_FILE).with_added_extension(storage::UNFINISHED)
        };
        if is_new
            && fs::read_dir(path)
                .map_err(Error::io(path))?
                .flatten()
                .any(|entry| is_foreign(entry.file_name().as_ref()))
        {
            return Err(Error::in_file(
                path,
                "this folder holds files, but no run; choose a new or empty folder",
            ));
        }
        let lock_path = path.join(LOCK_FILE);
        let lock = File::create(&lock_path).map_err(Error::io(&lock_path))?;
        // Some network file systems have no locks, which is no reason to refuse to train.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::in_file(
                path,
                "another process is training here; wait for it, or choose another folder",
            ));
        }
        if is_new {
            storage::write_versioned(&path.join(RUN_FILE), VERSION, &Identity::default())?;
        }
        storage::read_versioned::<Identity>(&path.join(RUN_FILE), VERSION)?;
        Ok(Self { path: path.into(), _lock: lock })
    }

    /// Records the settings and inputs or, once there is work to lose, insists on the same.
    pub(super) fn adopt(
        &self,
        config: &Config,
        digests: impl FnOnce() -> Result<Digests>,
    ) -> Result<()> {
        let (run_file, config_file) = (self.path.join(RUN_FILE), self.path.join(CONFIG_FILE));
        if !Model::is_prepared(&self.model()) {
            if self.path.join(PROGRESS_FILE).exists() {
                return Err(Error::in_file(
                    &self.model(),
                    "this run's model is missing; restore it from a copy, or train into a new folder",
                ));
            }
            storage::write(&config_file, |file| file.write_all(config.to_toml().as_bytes()))?;
            return storage::write_versioned(
                &run_file,
                VERSION,
                &Identity { capsprout: env!("CARGO_PKG_VERSION").into(), inputs: digests()? },
            );
        }
        let mut changes = Config::read(&config_file)?.changes_to(config);
        if changes.is_empty() {
            let (old, new) =
                (storage::read_versioned::<Identity>(&run_file, VERSION)?.inputs, digests()?);
            let roles: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
            changes.extend(roles.into_iter().filter_map(|role| {
                match (old.get(role), new.get(role)) {
                    (None, _) => Some(format!("it had no {role}")),
                    (_, None) => Some(format!("it had {role}")),
                    (old, new) => (old != new).then(|| format!("the {role} changed")),
                }
            }));
        }
        if changes.is_empty() {
            return Ok(());
        }
        let problem = format!(
            "this folder holds another run ({}); repeat its command, or train into a new folder",
            changes.join("; ")
        );
        Err(Error::in_file(&self.path, problem))
    }

    pub(super) fn model(&self) -> PathBuf {
        self.path.join(MODEL_FOLDER)
    }

    pub(super) fn demo(&self) -> PathBuf {
        self.path.join("demo")
    }

    pub(super) fn checkpoint(&self, iteration: usize) -> PathBuf {
        self.path.join(format!("checkpoint-{iteration}.safetensors"))
    }

    pub(super) fn iteration(&self, iteration: usize) -> PathBuf {
        self.path.join("iterations").join(format!("{iteration}.jsonl"))
    }

    pub(super) fn progress(&self) -> Result<Progress> {
        let path = self.path.join(PROGRESS_FILE);
        let progress = if path.exists() {
            storage::read_versioned(&path, VERSION)?
        } else {
            Progress::default()
        };
        if !progress.iterations.iter().zip(1..).all(|(summary, number)| summary.iteration == number)
        {
            return Err(storage::damaged(&path, "its iterations are out of order"));
        }
        Ok(progress)
    }

    /// Stores the last iteration of `progress`.
    pub(super) fn commit(
        &self,
        progress: &Progress,
        records: &[ClipRecord],
        checkpoint: NamedTensors,
    ) -> Result<()> {
        let iteration = progress.iterations.len();
        storage::write(&self.iteration(iteration), |file| {
            records.iter().try_for_each(|record| {
                serde_json::to_writer(&mut *file, record)
                    .map_err(Into::into)
                    .and_then(|()| writeln!(file))
            })
        })?;
        storage::write_tensors(&self.checkpoint(iteration), checkpoint)?;
        storage::write_versioned(&self.path.join(PROGRESS_FILE), VERSION, progress)?;
        let mut older =
            (1..iteration).map(|older| self.checkpoint(older)).filter(|path| path.exists());
        older.try_for_each(|path| fs::remove_file(&path).map_err(Error::io(&path)))
    }

    pub(super) fn records(&self, iteration: usize) -> Result<Vec<ClipRecord>> {
        self.stream_records(iteration)?.collect()
    }

    /// `None` also if the iteration's file was removed to save space.
    pub(super) fn first_record(
        &self,
        iteration: usize,
        wanted: impl Fn(&ClipRecord) -> bool,
    ) -> Result<Option<ClipRecord>> {
        if !self.iteration(iteration).exists() {
            return Ok(None);
        }
        self.stream_records(iteration)?
            .find(|record| record.as_ref().map_or(true, &wanted))
            .transpose()
    }

    fn stream_records(&self, iteration: usize) -> Result<impl Iterator<Item = Result<ClipRecord>>> {
        let path = self.iteration(iteration);
        let lines = BufReader::new(File::open(&path).map_err(Error::io(&path))?).lines().zip(1..);
        Ok(lines.map(move |(line, number)| {
            serde_json::from_str(&line.map_err(Error::io(&path))?)
                .map_err(|cause| storage::damaged(&path, format!("in record {number}: {cause}")))
        }))
    }

    /// Runs `job`, passing its events on and appending all but the steps to the run's log.
    pub(super) fn logging(
        &self,
        on_event: &mut dyn FnMut(&Event),
        job: impl FnOnce(&mut Events) -> Result<()>,
    ) -> Result<()> {
        #[derive(Serialize)]
        struct Line<'a> {
            time: u64,
            #[serde(flatten)]
            event: &'a Event,
        }
        let path = self.path.join(EVENTS_FILE);
        let mut log =
            File::options().create(true).append(true).open(&path).map_err(Error::io(&path))?;
        let mut logged = Ok(());
        job(&mut Events(&mut |event| {
            if logged.is_ok() && !matches!(event, Event::Progress { .. }) {
                let time =
                    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
                logged = serde_json::to_string(&Line { time, event })
                    .map_err(Into::into)
                    .and_then(|line| log.write_all((line + "\n").as_bytes()));
            }
            on_event(event);
        }))?;
        logged.map_err(Error::io(&path))
    }
}
