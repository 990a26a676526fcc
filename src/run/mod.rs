//! A training run, from users' files to a folder that can be resumed, copied and captioned with.

mod annotations;
mod captioning;
mod check;
mod class_fitting;
mod data_sets;
mod folder;
mod history;
mod init;
mod inputs;
mod knowledge;
mod known_labels;
mod log;
mod material;
mod new_clips;
mod preparation;
mod resuming;
mod rounds;
mod tensorboard;
mod texts;
mod transferring;
mod used_clips;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::config::Settings;
use crate::events::{Event, Events, IterationSummary};
use crate::inspect::ClassTable;
use crate::kg::Graph;
use crate::model::Model;
use crate::refine::{Course, Refinement, best_iteration, optimiser_for, reason_to_stop};
use crate::{Config, Device, Error, Result, demo, inspect, ranks, report, storage};
pub use captioning::{CaptionRow, Captioned};
pub use check::{Check, check};
use data_sets::DataSets;
pub use data_sets::Inputs;
pub(crate) use folder::stored_config;
use folder::{Roster, RunFolder, Skipped};
pub(crate) use history::{History, Progress, Story};
pub use init::suggest_config;
use inputs::TrainingData;
use knowledge::Knowledge;
pub use known_labels::KnownLabels;
pub(crate) use log::{Stage, last_stage, now};
use preparation::Preparation;
use rounds::Request;
pub use transferring::{TransferInputs, Transferred, transfer};
use used_clips::UsedClips;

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
    /// How well the kept iteration names its classes, if the labels are classes.
    pub classes: Option<ClassTable>,
    /// For each clip that could not be read, a message with its file, the cause and the fix. Empty
    /// if the run was already finished.
    pub skipped: Vec<String>,
    /// The run's `report.html`, unless it could not be written.
    #[serde(skip)]
    pub report: Option<PathBuf>,
}

/// Trains a captioner into the folder `out`. If `out` holds this run unfinished, it goes on from
/// its last save; if finished, nothing is done unless there are new
/// [steering](Inputs::steering) rules. It ends by writing the run's [`report`](crate::report()).
///
/// # Errors
///
/// If an input is missing or wrong, or `out` holds other files or a run with other inputs or
/// settings. Batches, beams and clips that the run does not use may change.
pub fn train(
    config: &Config,
    inputs: &Inputs,
    out: impl AsRef<Path>,
    device: Device,
    mut on_event: impl FnMut(&Event),
) -> Result<Outcome> {
    let is_demo = is_demo(config, inputs)?;
    config.0.check_training_heads()?;
    let request = inputs.steering.as_deref().map(Request::read).transpose()?;
    let gather = |inputs: &Inputs| DataSets::gather(&config.0, inputs);
    let given_digests = (!is_demo).then(|| gather(inputs)?.digests(&config.0)).transpose()?;
    let (place, device) = (device, device.open()?);
    let folder = RunFolder::open(out.as_ref())?;
    let sets = if is_demo { gather(&demo::inputs(&folder.demo()?)) } else { gather(inputs) }?;
    if is_demo && !Model::is_prepared(&folder.model()) {
        on_event(&Event::Stage { name: "drawing the demo's clips".into(), steps: 0 });
        ranks::lead(|| demo::write(&folder.demo()?, &config.0.demo, config.0.seed))?;
    }
    let digests = || given_digests.map_or_else(|| sets.digests(&config.0), Ok);
    let adopted = &folder.adopt((config, &sets), digests)?;
    let settings = &adopted.0;

    let mut progress = folder.history.progress()?;
    let request = request.filter(|request| request.is_new_to(&progress));
    if best_iteration(&progress.iterations).is_some() && !Model::is_trained(&folder.model()) {
        return Err(Error::in_file(
            &folder.model(),
            "this run's weights are missing; restore them from a copy, or train into a new folder",
        ));
    }
    let (mut skipped, mut is_finished) =
        (Vec::new(), progress.stopped_because.is_some() && request.is_none());
    if is_finished {
        resuming::leave_finished(&folder.path, (adopted, &sets), &mut Events(&mut on_event))?;
        folder.tidy(&progress)?;
    } else {
        skipped = log::logging(&folder.path, &mut on_event, |events| {
            if Model::is_prepared(&folder.model()) {
                resuming::go_on(&folder, adopted, progress.iterations.len() + 1, events)?;
            }
            let (data, skipped) = prepare(&folder, settings, &sets, &device, events)?;
            let course =
                rounds::steer(&folder, request.as_ref(), &mut progress, (settings, &data), events)?;
            refine(&folder, settings, (&data, course), &device, &mut progress, events)
                .map(|()| skipped)
        })?;
    }
    if is_demo && settings.demo.spanish {
        let ((language, texts), config) =
            (demo::spanish(&folder.demo()?)?, adopted.clone().with_memory_settings_of(config));
        is_finished &= !transferring::add_language(
            &folder.history,
            language,
            &config,
            &texts,
            place,
            &mut on_event,
        )?
        .1;
    }
    let best_iteration = best_iteration(&progress.iterations).unwrap_or_default();
    let example = inspect::example(&folder.history, best_iteration)?;
    let written =
        Some(folder.path.join(report::REPORT_FILE)).filter(|path| is_finished && path.exists());
    let write =
        || report_of(&folder.history, || sets.footage(settings), &mut Events(&mut on_event));
    let report = written.map_or_else(write, |path| Ok(Some(path)))?;
    Ok(Outcome {
        best_iteration,
        stopped_because: progress.stopped_because.unwrap_or_default(),
        iterations: progress.iterations,
        example,
        classes: ClassTable::of(&folder.history, best_iteration)?,
        skipped,
        report,
    })
}

/// The model is trained and stored by now, so a failure here is only a warning.
fn report_of(
    history: &History,
    footage: impl FnOnce() -> Result<BTreeMap<String, report::Footage>>,
    events: &mut Events,
) -> Result<Option<PathBuf>> {
    let is_written = ranks::lead(|| {
        match footage()
            .and_then(|footage| report::write(history, &|id| footage.get(id).cloned(), events))
        {
            Ok(_) => Ok(true),
            Err(Error::Interrupted) => Err(Error::Interrupted),
            Err(fault) => {
                events.warn(format!(
                    "there is no new report; `capsprout report` tries again: {fault}"
                ));
                Ok(false)
            }
        }
    })?;
    Ok(is_written.then(|| history.path.join(report::REPORT_FILE)))
}

fn is_demo(config: &Config, inputs: &Inputs) -> Result<bool> {
    let is_demo = config.0.demo.clips > 0;
    if is_demo
        && (Inputs { steering: None, ..inputs.clone() } != Inputs::default()
            || !config.0.data.is_empty())
    {
        return Err(Error::Invalid(
            "the demo brings its own clips; give no inputs, or use another config".into(),
        ));
    }
    Ok(is_demo)
}

/// Reads the inputs, and makes what the folder still lacks before training: the features, and the
/// model without its weights. Extraction is slow, so it waits until all text has been read.
fn prepare(
    folder: &RunFolder,
    settings: &Settings,
    given: &DataSets,
    device: &candle_core::Device,
    events: &mut Events,
) -> Result<(TrainingData, Vec<String>)> {
    let (mut sets, prepared) = (given.read(settings, events)?, Model::is_prepared(&folder.model()));
    let graph = prepared.then(|| Graph::load(&folder.model())).transpose()?;
    let stored =
        graph.as_ref().map_or(Ok(None), |graph| folder.roster(sets.len(), graph.concepts.len()))?;
    let (mut roster, knowledge) = match stored {
        Some(mut roster) => {
            roster.used.restore_ids(&mut sets);
            roster.skipped.reasons = roster.used.remaining_faults(&sets, &roster.skipped, events);
            (roster, None)
        }
        None => {
            let knowledge = Knowledge::new(&sets, &given.corpus, graph, settings, events)?;
            let (labels, used) = (knowledge.clip_labels(&sets), UsedClips::of(&sets));
            let roster = Roster { labels, used, skipped: Skipped::default() };
            (roster, Some(knowledge).filter(|_| !prepared))
        }
    };
    let priors = knowledge
        .as_ref()
        .map(|knowledge| preparation::priors(knowledge, settings, events))
        .transpose()?;
    let skipped = inputs::extract(&mut sets, (&folder.path, prepared), settings, device, events)?;
    if !prepared {
        roster.skipped = skipped;
    }
    let data = TrainingData::new(sets, &roster, &settings.captioner.language)?;
    material::Material::record(&folder.path, &data)?;
    if let Some((knowledge, priors)) = knowledge.zip(priors) {
        folder.save_roster(&roster)?;
        let preparation = Preparation { settings, knowledge: &knowledge, data: &data };
        ranks::lead(|| preparation.write(priors, folder, device, events))?;
    }
    Ok((data, roster.skipped.reasons))
}

fn refine(
    folder: &RunFolder,
    settings: &Settings,
    (TrainingData { store, clips, validation, .. }, course): (&TrainingData, Course),
    device: &candle_core::Device,
    progress: &mut Progress,
    events: &mut Events,
) -> Result<()> {
    events.stage("indexing the corpus", 0);
    let model_folder = folder.model();
    let model = Model::untrained(&model_folder, settings, device)?;
    let checkpoint = folder.last_good_checkpoint(progress, events)?;
    let (checkpoints, optimiser) = (folder.stages(course.round), &mut optimiser_for(&model)?);
    let beliefs = model
        .classes
        .as_ref()
        .map_or(Ok(vec![]), |classes| folder.beliefs(clips.len(), classes))?;
    let mut refinement =
        Refinement::new(&model, store, clips, validation.as_ref(), beliefs, course, checkpoints)?;
    if let Some(checkpoint) = checkpoint {
        let done = progress.iterations.len();
        refinement
            .restore(optimiser, &checkpoint, done)
            .map_err(|cause| storage::damaged(&folder.checkpoint(done), cause))?;
        for iteration in 1..=done {
            refinement
                .replay(folder.history.records(iteration)?)
                .map_err(|cause| storage::damaged(&folder.history.iteration(iteration), cause))?;
        }
    }

    let has_captions = clips.iter().any(|clip| !clip.is_weak());
    while progress.stopped_because.is_none() {
        let iteration = progress.iterations.len() + 1;
        let (summary, records) = refinement.iterate(iteration, optimiser, events)?;
        progress.iterations.push(summary.clone());
        progress.stopped_because =
            reason_to_stop(&progress.iterations, &settings.refine, has_captions).map(str::to_owned);
        if best_iteration(&progress.iterations) == Some(iteration) {
            model.save_weights(&model_folder)?;
        }
        folder.commit(progress, &records, refinement.checkpoint(optimiser)?)?;
        events.0(&Event::Iteration(summary));
    }
    Ok(())
}
