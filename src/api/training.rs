//! The two jobs that train, and the report that ends each.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base::{Error, Result};

use super::demo;
use crate::inputs::media::Footage;
use crate::inspect::{self, ClassTable, RoundEffect, report};
use crate::job::{Device, Event, Events, IterationSummary, ranks};
use crate::refine::best_iteration;
use crate::run::{self, Config, History, Inputs, LanguageFolder, RunFolder, TransferInputs};
use crate::transfer::{Fidelity, Route};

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
    /// What the last round of steering changed on held-out clips, if the run was steered.
    pub steering: Option<RoundEffect>,
    /// For each clip that could not be read, a message with its file, the cause and the fix. Empty
    /// if the run was already finished.
    pub skipped: Vec<String>,
    /// The run's `report.html`, unless it could not be written.
    #[serde(skip)]
    pub report: Option<PathBuf>,
}

/// What [`transfer`] added.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Transferred {
    /// The language's tag.
    pub language: String,
    /// CIDEr of direct captions on the validation references, scaled by 100.
    pub validation_cider: Option<f64>,
    /// CIDEr of the pipeline, which captions and then translates.
    pub pipeline_cider: Option<f64>,
    /// The route that captions take unless another is asked for.
    pub route: Route,
    /// How the direct route does on held-out clips, if the language has one.
    pub direct: Option<Fidelity>,
    /// How the pipeline does. `None` for a language from an earlier release.
    pub pipeline: Option<Fidelity>,
    /// The classes that neither its text nor its glossary has words for.
    pub lacking_classes: Vec<String>,
    /// A table of the classes, to correct and give as the [glossary](TransferInputs::glossary).
    pub glossary_draft: Option<PathBuf>,
    /// The run's `report.html`, unless it could not be written.
    #[serde(skip)]
    pub report: Option<PathBuf>,
}

/// Trains a captioner into the folder `out`. If `out` holds this run unfinished, it resumes from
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
    let (out, events) = (out.as_ref(), &mut config.warning(&mut on_event));
    config.0.check_training_heads()?;
    let run = if run::demo::is_demo(config, inputs)? {
        demo::train(config, inputs, out, device, events)?
    } else {
        run::train(config, inputs, || RunFolder::open(out), device, events)?
    };
    let (history, progress) = (&run.folder.history, &run.progress);
    let has_changed = run::update_languages(history, device, events)? || run.has_changed;
    let best_iteration = best_iteration(&progress.iterations).unwrap_or_default();
    let steering = RoundEffect::of(history, &progress.iterations)?;
    for harm in steering.iter().flat_map(RoundEffect::harms) {
        events.warn(format!("{harm}; to undo that, steer again without the rule"));
    }
    Ok(Outcome {
        steering,
        best_iteration,
        stopped_because: progress.stopped_because.clone().unwrap_or_default(),
        iterations: progress.iterations.clone(),
        example: inspect::example(history, best_iteration)?,
        report: report_of(history, has_changed, || run.footage(), events)?,
        classes: ClassTable::of(history, best_iteration)?,
        skipped: run.skipped,
    })
}

/// Adds a `language` to a trained run, using the seed and the sections `mce`,
/// `translator` and `injection` of `config`, which is usually [the run's](Config::of_run). Called
/// again, it resumes from its last save, or does nothing if the language is finished. The
/// run's model and its other languages stay as they are.
///
/// # Errors
///
/// If the run has no captioner, an input is missing or wrong, or the language was begun with
/// other inputs or settings. Batches, beams and the glossary may change. Also if its captions would
/// not be usable; the message then says what text would mend that.
pub fn transfer(
    run: impl AsRef<Path>,
    language: &str,
    config: &Config,
    inputs: &TransferInputs,
    device: Device,
    mut on_event: impl FnMut(&Event),
) -> Result<Transferred> {
    let (language, history) = (language.parse()?, History::open(run.as_ref())?);
    let (_lock, events) = (RunFolder::open(&history.path)?, &mut config.warning(&mut on_event));
    let (metadata, is_new) = run::add_language(&history, language, config, inputs, device, events)?;
    Ok(Transferred {
        language: metadata.language.to_string(),
        validation_cider: metadata
            .validation
            .map(|scores| scores[0])
            .filter(|_| !metadata.is_pipeline_only),
        pipeline_cider: metadata.validation.map(|scores| scores[1]),
        route: metadata.route,
        direct: metadata.fidelity[0],
        pipeline: metadata.fidelity[1],
        glossary_draft: Some(LanguageFolder::new(&history.path, &metadata.language).draft())
            .filter(|path| path.exists()),
        lacking_classes: metadata.lacking_classes,
        report: report_of(&history, is_new, || Ok(BTreeMap::new()), events)?,
    })
}

/// The model is trained and stored by now, so a failure here is only a warning.
fn report_of(
    history: &History,
    has_changed: bool,
    footage: impl FnOnce() -> Result<BTreeMap<String, Footage>>,
    events: &mut Events,
) -> Result<Option<PathBuf>> {
    let path = history.path.join(report::REPORT_FILE);
    if !has_changed && path.exists() {
        return Ok(Some(path));
    }
    let is_written = ranks::lead(|| {
        let write = |footage: BTreeMap<String, Footage>| {
            report::write(history, &|id| footage.get(id).cloned(), events)
        };
        match footage().and_then(write) {
            Ok(_) => Ok(true),
            Err(Error::Interrupted) => Err(Error::Interrupted),
            Err(error) => {
                let advice = "`capsprout report` tries again";
                events.warn(format!("there is no new report; {advice}: {error}"));
                Ok(false)
            }
        }
    })?;
    Ok(is_written.then_some(path))
}
