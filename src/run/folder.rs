//! The files of a run. An iteration counts once `progress.json` names it, and until then its stages
//! keep their own checkpoints. So a run that is killed at any moment can go on.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::data_sets::DataSets;
use super::history::{History, PROGRESS_VERSION, Progress};
use super::knowledge::ClipLabels;
use super::used_clips::UsedClips;
use crate::classes::{Belief, Classes};
use crate::events::Events;
use crate::model::Model;
use crate::nn::NamedTensors;
use crate::refine::ClipRecord;
use crate::stages::Checkpoints;
use crate::{Config, Error, Result, containment, ranks, storage};

/// Version 2 added `clips.json`, text vectors and the settings of clips; version 3, classes.
const VERSION: u32 = 3;
const BELIEFS_VERSION: u32 = 1;
const BELIEFS_FILE: &str = "held-out.json";
const ROSTER_VERSION: u32 = 1;
const RUN_FILE: &str = "run.json";
const CONFIG_FILE: &str = "config.toml";
const ROSTER_FILE: &str = "clips.json";
const STAGES_FOLDER: &str = "checkpoints";

/// The SHA-256 of each input, by its role.
pub(super) type Digests = BTreeMap<String, String>;

#[derive(Default, Serialize, Deserialize)]
struct Identity {
    #[serde(skip_serializing)]
    version: u32,
    /// The release that began the run.
    capsprout: String,
    inputs: Digests,
}

/// A run folder that no other process is training in.
pub(super) struct RunFolder {
    pub(super) path: PathBuf,
    pub(super) history: History,
    _lock: Option<File>,
}

/// The version of a run folder.
pub(super) fn format_of(run: &Path) -> Result<u32> {
    if !run.join(RUN_FILE).exists() {
        return Err(Error::in_file(
            run,
            "this is not a run folder; name the --out of `capsprout train`",
        ));
    }
    check_contained(run)?;
    storage::read_versioned(&run.join(RUN_FILE), VERSION).map(|Identity { version, .. }| version)
}

/// Users' own files may lie beside ours. Features are checked where they are used.
fn check_contained(run: &Path) -> Result<()> {
    const OURS: [&str; 15] = [
        RUN_FILE,
        CONFIG_FILE,
        ROSTER_FILE,
        BELIEFS_FILE,
        STAGES_FOLDER,
        ".lock",
        "progress.json",
        "material.json",
        "thumbnails.json",
        "events.jsonl",
        "report.html",
        "model",
        "languages",
        "iterations",
        "tensorboard",
    ];
    containment::check(run, |name| {
        OURS.contains(&name.trim_end_matches(".unfinished")) || name.starts_with("checkpoint-")
    })
}

pub(crate) fn stored_config(run: &Path) -> Result<Config> {
    let version = format_of(run)?;
    // A stored config states every setting that its release had. One added since takes its default,
    // unless that would change the run; the runs in `tests/fixtures` hold us to it.
    let config = Config::read_stored(&run.join(CONFIG_FILE))?;
    if version == 1 { config.as_of_format_1() } else { Ok(config) }
}

impl Config {
    /// The settings that a run was trained with.
    pub fn of_run(run: impl AsRef<Path>) -> Result<Self> {
        stored_config(run.as_ref())
    }
}

/// The format of a run, and the digests of the inputs that it began with.
pub(super) fn begun_with(run: &Path) -> Result<(u32, Digests)> {
    let Identity { version, inputs, .. } = storage::read_versioned(&run.join(RUN_FILE), VERSION)?;
    Ok((version, inputs))
}

/// `None` for a run of format 1.
pub(super) fn stored_roster(run: &Path) -> Result<Option<Roster>> {
    let path = run.join(ROSTER_FILE);
    path.exists().then(|| storage::read_versioned(&path, ROSTER_VERSION)).transpose()
}

/// Refuses a folder that [`RunFolder::open`] would, without touching it.
pub(super) fn check_usable(run: &Path) -> Result<()> {
    storage::check_claimable(run, RUN_FILE, "run")
}

/// Where a run of so many data sets extracts the clips of one.
pub(super) fn features(run: &Path, set: &str, sets: usize) -> PathBuf {
    if sets == 1 { run.join("features") } else { run.join("features").join(set) }
}

/// What was made of the clips when the run was prepared. With it, a resumed run needs no corpus,
/// and a later parser cannot change its labels.
#[derive(Serialize, Deserialize)]
pub(super) struct Roster {
    pub(super) labels: ClipLabels,
    pub(super) skipped: Skipped,
    #[serde(default)]
    pub(super) used: UsedClips,
}

/// For each training clip that has a class, what a classifier that never saw it believes.
#[derive(Serialize, Deserialize)]
struct HeldOutBeliefs {
    clips: Vec<Option<Belief>>,
}

/// Clips that could not be read.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Skipped {
    /// By the name of their data set.
    pub(super) ids: BTreeMap<String, BTreeSet<String>>,
    pub(super) reasons: Vec<String>,
}

impl RunFolder {
    /// Opens a run, or begins one in a new or empty folder.
    pub(super) fn open(path: &Path) -> Result<Self> {
        if path.is_dir() {
            check_contained(path)?;
        }
        let lock = storage::claim(path, RUN_FILE, "run", "training")?;
        if !path.join(RUN_FILE).exists() {
            storage::write_versioned(&path.join(RUN_FILE), VERSION, &Identity::default())?;
        }
        storage::read_versioned::<Identity>(&path.join(RUN_FILE), VERSION)?;
        Ok(Self { path: path.into(), history: History { path: path.into() }, _lock: lock })
    }

    /// Records the settings and inputs or, once there is work to lose, insists on the same.
    /// Returns the settings to train with.
    pub(super) fn adopt(
        &self,
        (config, given): (&Config, &DataSets),
        digests: impl FnOnce() -> Result<Digests>,
    ) -> Result<Config> {
        if Model::is_prepared(&self.model()) {
            return super::resuming::resumed(&self.path, (config, given), digests);
        }
        if self.history.progress_file().exists() {
            return Err(Error::in_file(
                &self.model(),
                "this run's model is missing; restore it from a copy, or train into a new folder",
            ));
        }
        self.save_config(config)?;
        let identity = Identity {
            version: VERSION,
            capsprout: env!("CARGO_PKG_VERSION").into(),
            inputs: digests()?,
        };
        storage::write_versioned(&self.path.join(RUN_FILE), VERSION, &identity)?;
        Ok(config.clone())
    }

    pub(super) fn save_config(&self, config: &Config) -> Result<()> {
        let text = config.to_toml();
        storage::write(&self.path.join(CONFIG_FILE), |file| file.write_all(text.as_bytes()))
    }

    pub(super) fn save_roster(&self, roster: &Roster) -> Result<()> {
        storage::write_versioned(&self.path.join(ROSTER_FILE), ROSTER_VERSION, roster)
    }

    /// `None` for a run of format 1.
    pub(super) fn roster(&self, sets: usize, concepts: usize) -> Result<Option<Roster>> {
        let Some(roster) = stored_roster(&self.path)? else { return Ok(None) };
        let path = self.path.join(ROSTER_FILE);
        let mut numbers = roster.labels.iter().flat_map(BTreeMap::values).flatten();
        if roster.labels.len() != sets || numbers.any(|&number| number as usize >= concepts) {
            return Err(storage::damaged(&path, "it does not fit the graph or the data sets"));
        }
        Ok(Some(roster))
    }

    pub(super) fn save_beliefs(&self, clips: Vec<Option<Belief>>) -> Result<()> {
        storage::write_versioned(
            &self.path.join(BELIEFS_FILE),
            BELIEFS_VERSION,
            &HeldOutBeliefs { clips },
        )
    }

    pub(super) fn beliefs(&self, count: usize, classes: &Classes) -> Result<Vec<Option<Belief>>> {
        let path = self.path.join(BELIEFS_FILE);
        let HeldOutBeliefs { clips } = storage::read_versioned(&path, BELIEFS_VERSION)?;
        if clips.len() != count || !clips.iter().flatten().all(|belief| belief.fits(classes.len()))
        {
            return Err(storage::damaged(&path, "it does not fit the clips or the classes"));
        }
        Ok(clips)
    }

    pub(super) fn model(&self) -> PathBuf {
        self.history.model()
    }

    pub(super) fn demo(&self) -> Result<PathBuf> {
        containment::check(&self.path, |name| name == "demo").map(|()| self.path.join("demo"))
    }

    pub(super) fn checkpoint(&self, iteration: usize) -> PathBuf {
        self.path.join(format!("checkpoint-{iteration}.safetensors"))
    }

    pub(super) fn save_progress(&self, progress: &Progress) -> Result<()> {
        storage::write_versioned(&self.history.progress_file(), PROGRESS_VERSION, progress)
    }

    /// Stores the last iteration of `progress`.
    pub(super) fn commit(
        &self,
        progress: &Progress,
        records: &[ClipRecord],
        checkpoint: NamedTensors,
    ) -> Result<()> {
        let iteration = progress.iterations.len();
        storage::write(&self.history.iteration(iteration), |file| {
            records.iter().try_for_each(|record| {
                serde_json::to_writer(&mut *file, record)
                    .map_err(Into::into)
                    .and_then(|()| writeln!(file))
            })
        })?;
        storage::write_tensors(&self.checkpoint(iteration), checkpoint)?;
        self.save_progress(progress)?;
        self.tidy(progress)
    }

    /// Removes the checkpoints that `progress` has left behind. Until the run is finished, the one
    /// before the last stays, in case the last is damaged.
    pub(super) fn tidy(&self, progress: &Progress) -> Result<()> {
        let iteration = progress.iterations.len();
        let kept = if progress.stopped_because.is_some() { iteration } else { iteration - 1 };
        (1..kept).try_for_each(|older| storage::remove(&self.checkpoint(older)))?;
        (0..=progress.rounds.len()).try_for_each(|round| self.stages(round).remove())?;
        // The folder stays if a user keeps files of their own in it.
        ranks::lead(|| Ok(std::fs::remove_dir(self.path.join(STAGES_FOLDER)).is_ok())).map(drop)
    }

    /// Where the iteration that is under way keeps its stages. Other rules need other ones.
    pub(super) fn stages(&self, round: usize) -> Checkpoints {
        Checkpoints(self.path.join(STAGES_FOLDER).join(format!("round-{round}")))
    }

    /// The checkpoint of the last iteration of `progress`. If it is damaged, that iteration is taken
    /// back, to be done again with the same result. One that obeyed earlier rules cannot be.
    pub(super) fn last_good_checkpoint(
        &self,
        progress: &mut Progress,
        events: &mut Events,
    ) -> Result<Option<NamedTensors>> {
        while let Some(last) = progress.iterations.last() {
            let path = self.checkpoint(progress.iterations.len());
            match storage::read_tensors(&path) {
                Ok(checkpoint) => return Ok(Some(checkpoint)),
                Err(fault) if last.round < progress.rounds.len() => return Err(fault),
                Err(_) => events.warn(format!(
                    "{} is damaged or missing, so iteration {} is done again",
                    path.display(),
                    last.iteration
                )),
            }
            progress.iterations.pop();
        }
        Ok(None)
    }
}
