//! A training run, from users' files to a folder that can be resumed, copied and captioned with.

mod folder;
mod inputs;
mod preparation;

use std::path::{Path, PathBuf};

use crate::events::{Event, Events, IterationSummary};
use crate::kg::MODEL_FOLDER;
use crate::model::Model;
use crate::refine::{Refinement, best_iteration, reason_to_stop};
use crate::{Config, Device, Error, Result, demo, storage};
use folder::{Progress, RunFolder};
use inputs::TrainingData;
use preparation::Preparation;

/// What to train on. Leave it empty with the `demo` config, which brings its own.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Inputs {
    /// The feature store of the training and validation clips.
    pub features: Option<PathBuf>,
    /// A table of clips and their labels.
    pub labels: Option<PathBuf>,
    /// Captions of clips, for supervised training. With `labels` too, the run uses both.
    pub captions: Option<PathBuf>,
    /// Parsed sentences in CoNLL-U, which need not describe these clips.
    pub corpus: Vec<PathBuf>,
    /// References that choose when to stop and which iteration to keep.
    pub validation: Option<PathBuf>,
}

/// How a run ended.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// Every iteration, in order.
    pub iterations: Vec<IterationSummary>,
    /// The number of the iteration whose weights were kept.
    pub best_iteration: usize,
    /// Why there were no more iterations, for people to read.
    pub stopped_because: String,
    /// How the first labelled clip's sentence grew, for people to read.
    pub example: Option<String>,
}

/// Trains a captioner into the folder `out`. If `out` holds this run unfinished, it goes on from
/// the last whole iteration; if finished, nothing is done.
///
/// # Errors
///
/// If an input is missing or wrong, or `out` holds other files or a run with other inputs or
/// settings.
pub fn train(
    config: &Config,
    inputs: &Inputs,
    out: impl AsRef<Path>,
    device: Device,
    mut on_event: impl FnMut(&Event),
) -> Result<Outcome> {
    let is_demo = config.0.demo.clips > 0;
    if is_demo && *inputs != Inputs::default() {
        return Err(Error::Invalid(
            "the demo brings its own clips; give no inputs, or use another config".into(),
        ));
    }
    let given_digests = (!is_demo).then(|| inputs.digests(config)).transpose()?;
    let device = device.open()?;
    let folder = RunFolder::open(out.as_ref())?;
    let inputs = if is_demo { demo::inputs(&folder.demo()) } else { inputs.clone() };
    if is_demo && !Model::is_prepared(&folder.model()) {
        on_event(&Event::Stage { name: "drawing the demo's clips".into(), steps: 0 });
        demo::write(&folder.demo(), &config.0.demo, config.0.seed)?;
    }
    folder.adopt(config, || given_digests.map_or_else(|| inputs.digests(config), Ok))?;

    let mut progress = folder.progress()?;
    if best_iteration(&progress.iterations).is_some() && !Model::is_trained(&folder.model()) {
        return Err(Error::in_file(
            &folder.model(),
            "this run's weights are missing; restore them from a copy, or train into a new folder",
        ));
    }
    if progress.stopped_because.is_some() {
        Events(&mut on_event).note("this run is already finished");
    } else {
        folder.logging(&mut on_event, |events| {
            refine(&folder, config, &inputs, &device, &mut progress, events)
        })?;
    }
    let best_iteration = best_iteration(&progress.iterations).unwrap_or_default();
    let example = folder
        .first_record(best_iteration, |record| !record.labels.is_empty())?
        .map(|record| record.to_string());
    Ok(Outcome {
        best_iteration,
        stopped_because: progress.stopped_because.unwrap_or_default(),
        iterations: progress.iterations,
        example,
    })
}

fn refine(
    folder: &RunFolder,
    config: &Config,
    inputs: &Inputs,
    device: &candle_core::Device,
    progress: &mut Progress,
    events: &mut Events,
) -> Result<()> {
    let (settings, model_folder) = (&config.0, folder.model());
    let prepared = Model::is_prepared(&model_folder);
    if prepared {
        events.note(format!("resuming at iteration {}", progress.iterations.len() + 1));
    }
    let TrainingData { store, graph, sentences, clips, validation } =
        inputs.read(settings, prepared.then_some(&model_folder), events)?;
    if !prepared {
        Preparation {
            settings,
            graph: &graph,
            sentences: &sentences,
            store: &store,
            clips: &clips,
        }
        .write(&model_folder, device, events)?;
    }
    drop((graph, sentences));

    events.stage("indexing the corpus", 0);
    let model = Model::untrained(&model_folder, settings, device)?;
    let mut refinement = Refinement::new(&model, &store, &clips, validation.as_ref())?;
    let done = progress.iterations.len();
    if done > 0 {
        let path = folder.checkpoint(done);
        refinement
            .restore(&storage::read_tensors(&path)?)
            .map_err(|cause| storage::damaged(&path, cause))?;
        for iteration in 1..=done {
            refinement
                .replay(folder.records(iteration)?)
                .map_err(|cause| storage::damaged(&folder.iteration(iteration), cause))?;
        }
    }

    let has_captions = clips.iter().any(|clip| !clip.is_weak());
    while progress.stopped_because.is_none() {
        let iteration = progress.iterations.len() + 1;
        let (summary, records) = refinement.iterate(iteration, events)?;
        progress.iterations.push(summary.clone());
        progress.stopped_because =
            reason_to_stop(&progress.iterations, &settings.refine, has_captions).map(str::to_owned);
        if best_iteration(&progress.iterations) == Some(iteration) {
            model.save_weights(&model_folder)?;
        }
        folder.commit(progress, &records, refinement.checkpoint()?)?;
        events.0(&Event::Iteration(summary));
    }
    Ok(())
}

impl Model {
    /// Opens the best iteration so far of a run folder.
    pub fn load(run: impl AsRef<Path>, device: Device) -> Result<Self> {
        let (config, folder) =
            (folder::stored_config(run.as_ref())?, run.as_ref().join(MODEL_FOLDER));
        if !Self::is_trained(&folder) {
            return Err(Error::in_file(
                run.as_ref(),
                "this run has no captioner yet; run its `capsprout train` command again to go on",
            ));
        }
        let model = Self::untrained(&folder, &config.0, &device.open()?)?;
        model.load_weights(&folder)?;
        Ok(model)
    }
}
