//! The files of a run. An iteration counts once `progress.json` names it, and until then its stages
//! keep their own checkpoints. So a run that is killed at any moment can go on.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use base::{Error, Result};
use nn::NamedTensors;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::data_sets::DataSets;
use super::history::{History, PROGRESS_VERSION, Progress};
use super::knowledge::ClipLabels;
use super::used_clips::UsedClips;
use crate::concepts::classes::{Classes, Posterior};
use crate::job::{Checkpoints, Device, Events, containment, ranks, storage};
use crate::knowledge::MODEL_FOLDER;
use crate::model::CaptionModel;
use crate::refine::Records;
use crate::run::Config;
use crate::run::config::Settings;

/// A run of version 2 has no classes, and one before version 4 does not revise its captions.
const VERSION: u32 = 4;
const POSTERIORS_VERSION: u32 = 1;
const POSTERIORS_FILE: &str = "held-out.json";
const MANIFEST_VERSION: u32 = 1;
pub(super) const RUN_FILE: &str = "run.json";
pub(super) const CONFIG_FILE: &str = "config.toml";
const MANIFEST_FILE: &str = "clips.json";
const WRITTEN_FILE: &str = "written.txt";
const STAGES_FOLDER: &str = "checkpoints";

/// The SHA-256 of each input, by its role.
pub(crate) type Digests = BTreeMap<String, String>;

#[derive(Default, Serialize, Deserialize)]
struct Identity {
    #[serde(skip_serializing)]
    version: u32,
    /// The release that began the run.
    capsprout: String,
    inputs: Digests,
}

/// A run folder that no other process is training in.
pub(crate) struct RunFolder {
    pub(super) path: PathBuf,
    pub(crate) history: History,
    _lock: Option<File>,
}

/// Refuses a folder that is not a run which this release can read.
pub(super) fn check_readable(run: &Path) -> Result<()> {
    if !run.join(RUN_FILE).exists() {
        let problem = "this is not a run folder; name the --out of `capsprout train`";
        return Err(Error::in_file(run, problem));
    }
    check_contained(run)?;
    match storage::read_versioned(&run.join(RUN_FILE), VERSION)? {
        Identity { version: ..2, .. } => Err(Error::in_file(
            run,
            "this run is of format 1, from before the first release; train into a new folder",
        )),
        _ => Ok(()),
    }
}

/// Runs [`containment::check`] on our own files only, since users' may lie beside them. Features
/// are checked where they are used.
fn check_contained(run: &Path) -> Result<()> {
    const OURS: [&str; 17] = [
        super::captions::CAPTIONS_FILE,
        RUN_FILE,
        WRITTEN_FILE,
        CONFIG_FILE,
        MANIFEST_FILE,
        POSTERIORS_FILE,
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

impl Config {
    /// The settings that a run was trained with.
    pub fn of_run(run: impl AsRef<Path>) -> Result<Self> {
        check_readable(run.as_ref())?;
        // A setting that was added since takes its default, which must not change the run.
        Self::read_stored(&run.as_ref().join(CONFIG_FILE))
    }
}

/// The digests of the inputs that a run began with.
pub(crate) fn begun_with(run: &Path) -> Result<Digests> {
    storage::read_versioned(&run.join(RUN_FILE), VERSION).map(|Identity { inputs, .. }| inputs)
}

/// The best iteration so far of a run.
pub(crate) fn load_model(run: &Path, settings: &Settings, device: Device) -> Result<CaptionModel> {
    let folder = run.join(MODEL_FOLDER);
    if !CaptionModel::is_trained(&folder) {
        let problem =
            "this run has no captioner yet; run its `capsprout train` command again to go on";
        return Err(Error::in_file(run, problem));
    }
    let model = CaptionModel::untrained(&folder, settings.of_model(), &device.open()?)?;
    model.load_weights(&folder).map(|()| model)
}

pub(super) fn stored_manifest(run: &Path) -> Result<ClipManifest> {
    storage::read_versioned(&run.join(MANIFEST_FILE), MANIFEST_VERSION)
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
pub(super) struct ClipManifest {
    pub(super) labels: ClipLabels,
    pub(super) skipped: Skipped,
    #[serde(default)]
    pub(super) used: UsedClips,
}

/// For each training clip that has a class, its posterior under a classifier not trained on it.
#[derive(Serialize, Deserialize)]
struct HeldOutPosteriors {
    clips: Vec<Option<Posterior>>,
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
    pub(crate) fn open(path: &Path) -> Result<Self> {
        if path.is_dir() {
            check_contained(path)?;
        }
        let lock = storage::claim(path, RUN_FILE, "run", "training")?;
        if !path.join(RUN_FILE).exists() {
            storage::write_versioned(&path.join(RUN_FILE), VERSION, &Identity::default())?;
        }
        check_readable(path)?;
        Ok(Self { path: path.into(), history: History { path: path.into() }, _lock: lock })
    }

    /// Records the settings and inputs or, once the run is prepared, checks that they match.
    /// Returns the settings to train with.
    pub(super) fn adopt(
        &self,
        config: &Config,
        given: &DataSets,
        digests: Digests,
    ) -> Result<Config> {
        if CaptionModel::is_prepared(&self.model()) {
            return super::resuming::resumed(&self.path, config, given, || Ok(digests));
        }
        if self.history.progress_file().exists() {
            let problem =
                "this run's model is missing; restore it from a copy, or train into a new folder";
            return Err(Error::in_file(&self.model(), problem));
        }
        self.save_config(config)?;
        let capsprout = env!("CARGO_PKG_VERSION").into();
        let identity = Identity { version: VERSION, capsprout, inputs: digests };
        storage::write_versioned(&self.path.join(RUN_FILE), VERSION, &identity)?;
        Ok(config.clone())
    }

    pub(super) fn save_config(&self, config: &Config) -> Result<()> {
        let text = config.to_toml();
        storage::write(&self.path.join(CONFIG_FILE), |file| file.write_all(text.as_bytes()))
    }

    pub(super) fn save_manifest(&self, manifest: &ClipManifest) -> Result<()> {
        storage::write_versioned(&self.path.join(MANIFEST_FILE), MANIFEST_VERSION, manifest)
    }

    pub(super) fn manifest(&self, sets: usize, concepts: usize) -> Result<ClipManifest> {
        let manifest = stored_manifest(&self.path)?;
        let path = self.path.join(MANIFEST_FILE);
        let mut numbers = manifest.labels.iter().flat_map(BTreeMap::values).flatten();
        if manifest.labels.len() != sets || numbers.any(|&number| number as usize >= concepts) {
            return Err(storage::damaged(&path, "it does not fit the graph or the data sets"));
        }
        Ok(manifest)
    }

    pub(super) fn save_posteriors(&self, clips: Vec<Option<Posterior>>) -> Result<()> {
        let path = self.path.join(POSTERIORS_FILE);
        storage::write_versioned(&path, POSTERIORS_VERSION, &HeldOutPosteriors { clips })
    }

    pub(super) fn posteriors(
        &self,
        count: usize,
        classes: &Classes,
    ) -> Result<Vec<Option<Posterior>>> {
        let path = self.path.join(POSTERIORS_FILE);
        let HeldOutPosteriors { clips } = storage::read_versioned(&path, POSTERIORS_VERSION)?;
        let fits = |posterior: &Posterior| posterior.fits(classes.len());
        if clips.len() != count || !clips.iter().flatten().all(fits) {
            return Err(storage::damaged(&path, "it does not fit the clips or the classes"));
        }
        Ok(clips)
    }

    pub(crate) fn model(&self) -> PathBuf {
        self.history.model()
    }

    pub(crate) fn demo(&self) -> Result<PathBuf> {
        containment::check(&self.path, |name| name == "demo").map(|()| self.path.join("demo"))
    }

    /// The corpus that is written from the run's clips.
    pub(super) fn written(&self) -> PathBuf {
        self.path.join(WRITTEN_FILE)
    }

    /// The checkpoints of one task of writing, which `digest` stands for.
    pub(super) fn writing(&self, digest: &str) -> Checkpoints {
        Checkpoints(self.path.join(STAGES_FOLDER).join(format!("writing-{digest}")))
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
        records: Records,
        checkpoint: NamedTensors,
    ) -> Result<()> {
        let iteration = progress.iterations.len();
        storage::write(&self.history.iteration(iteration), |file| {
            for batch in records {
                let batch = batch.map_err(std::io::Error::other)?;
                let lines: Vec<_> = batch.par_iter().map(serde_json::to_string).collect();
                lines.into_iter().try_for_each(|line| writeln!(file, "{}", line?))?;
            }
            Ok(())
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
        for round in 0..=progress.rounds.len() {
            self.stages(round).remove()?;
            if round < progress.rounds.len() || progress.stopped_because.is_some() {
                self.lasting_stages(round).remove()?;
            }
        }
        // The folder stays if a user keeps files of their own in it.
        ranks::lead(|| Ok(std::fs::remove_dir(self.path.join(STAGES_FOLDER)).is_ok())).map(drop)
    }

    /// The stage checkpoints of the iteration under way. Each steering round has its own.
    pub(super) fn stages(&self, round: usize) -> Checkpoints {
        Checkpoints(self.path.join(STAGES_FOLDER).join(format!("round-{round}")))
    }

    /// The stage checkpoints that all the iterations of a round use.
    pub(super) fn lasting_stages(&self, round: usize) -> Checkpoints {
        Checkpoints(self.path.join(STAGES_FOLDER).join(format!("round-{round}-lasting")))
    }

    /// The checkpoint of the last iteration of `progress`. If it is damaged, that iteration is
    /// dropped and redone, with the same result. That is impossible if the rules changed since.
    pub(super) fn last_good_checkpoint(
        &self,
        progress: &mut Progress,
        events: &mut Events,
    ) -> Result<Option<NamedTensors>> {
        while let Some(last) = progress.iterations.last() {
            let path = self.checkpoint(progress.iterations.len());
            match storage::read_tensors(&path) {
                Ok(checkpoint) => return Ok(Some(checkpoint)),
                Err(error) if last.round < progress.rounds.len() => return Err(error),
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
