//! The jobs that need no loaded model.

use std::collections::BTreeMap;
use std::path::PathBuf;

use capsprout::{Config, Cue, Inputs, Query, ScoreOptions, TransferInputs};
use pyo3::prelude::*;
use serde::Deserialize;

use crate::running::{json, request, run};

/// Settings to change, by key.
pub(crate) type Changes = BTreeMap<String, String>;

fn changed(mut config: Config, changes: &Changes) -> capsprout::Result<Config> {
    changes.iter().try_for_each(|(key, value)| config.set(key, value)).map(|()| config)
}

#[derive(Deserialize)]
struct Training {
    config: Option<PathBuf>,
    out: PathBuf,
    videos: Option<PathBuf>,
    features: Option<PathBuf>,
    labels: Option<PathBuf>,
    classes: Option<PathBuf>,
    captions: Option<PathBuf>,
    corpus: Vec<PathBuf>,
    val: Option<PathBuf>,
    steer: Option<PathBuf>,
    settings: Changes,
    device: String,
}

#[pyfunction]
pub(crate) fn train(py: Python, asked: &str, on_event: Bound<PyAny>) -> PyResult<String> {
    let own: Training = request(asked)?;
    run(py, Some(&on_event), move |events| {
        let config =
            changed(own.config.map_or(Ok(Config::default()), Config::load)?, &own.settings)?;
        let mut inputs = Inputs::default();
        (inputs.videos, inputs.features, inputs.labels) = (own.videos, own.features, own.labels);
        (inputs.classes, inputs.captions, inputs.corpus) = (own.classes, own.captions, own.corpus);
        (inputs.validation, inputs.steering) = (own.val, own.steer);
        Ok(json(&capsprout::train(&config, &inputs, own.out, own.device.parse()?, events)?))
    })
}

#[derive(Deserialize)]
struct Transfer {
    run: PathBuf,
    to: String,
    parallel: Option<[PathBuf; 2]>,
    target_text: Option<PathBuf>,
    glossary: Option<PathBuf>,
    translator: Option<String>,
    text_encoder: Option<String>,
    keep_unusable: bool,
    val: Option<PathBuf>,
    features: Vec<PathBuf>,
    captions: Option<PathBuf>,
    config: Option<PathBuf>,
    settings: Changes,
    device: String,
}

#[pyfunction]
pub(crate) fn transfer(py: Python, asked: &str, on_event: Bound<PyAny>) -> PyResult<String> {
    let own: Transfer = request(asked)?;
    run(py, Some(&on_event), move |events| {
        let config = own.config.map_or_else(|| Config::of_run(&own.run), Config::load)?;
        let (config, mut inputs) = (changed(config, &own.settings)?, TransferInputs::default());
        (inputs.parallel, inputs.target_text) = (own.parallel, own.target_text);
        (inputs.translator, inputs.validation) = (own.translator, own.val);
        (inputs.features, inputs.captions) = (own.features, own.captions);
        (inputs.glossary, inputs.text_encoder) = (own.glossary, own.text_encoder);
        inputs.keep_unusable = own.keep_unusable;
        let device = own.device.parse()?;
        Ok(json(&capsprout::transfer(own.run, &own.to, &config, &inputs, device, events)?))
    })
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Given<T> {
    File(PathBuf),
    ById(BTreeMap<String, T>),
}

#[derive(Deserialize)]
struct Scoring {
    captions: Given<String>,
    references: Given<Vec<String>>,
    language: String,
    allow_missing: bool,
    scene_graph: bool,
    meteor_data: Option<PathBuf>,
}

#[pyfunction]
pub(crate) fn score(py: Python, asked: &str) -> PyResult<String> {
    let own: Scoring = request(asked)?;
    run(py, None, move |_| {
        let mut options = ScoreOptions::default();
        (options.language, options.allow_missing) = (Some(own.language), own.allow_missing);
        (options.scene_graph, options.meteor_data) = (own.scene_graph, own.meteor_data);
        let captions = match (own.captions, &own.references) {
            (Given::File(captions), Given::File(references)) => {
                return Ok(json(&capsprout::score_files(&captions, references, &options)?));
            }
            (Given::File(path), _) => capsprout::read_hypotheses(&path)?,
            (Given::ById(captions), _) => captions,
        };
        let references = match own.references {
            Given::File(path) => capsprout::read_captions(&path)?,
            Given::ById(references) => references,
        };
        Ok(json(&capsprout::score(&captions, &references, &options)?))
    })
}

#[derive(Deserialize)]
struct Question {
    run: PathBuf,
    clip: Option<String>,
    iteration: Option<usize>,
    since: Option<usize>,
    label: Option<String>,
    concept: Option<String>,
    word: Option<String>,
    clips: bool,
    classes: bool,
}

#[pyfunction]
pub(crate) fn inspect(py: Python, asked: &str) -> PyResult<String> {
    let (own, mut query): (Question, _) = (request(asked)?, Query::default());
    (query.clip, query.iteration, query.since) = (own.clip, own.iteration, own.since);
    (query.label, query.concept, query.word) = (own.label, own.concept, own.word);
    (query.list, query.classes) = (own.clips, own.classes);
    run(py, None, move |_| Ok(json(&capsprout::inspect(own.run, &query)?)))
}

#[pyfunction]
pub(crate) fn export(py: Python, folder: PathBuf, iteration: Option<usize>) -> PyResult<String> {
    run(py, None, move |_| capsprout::export_sentences(folder, iteration, None))
}

#[pyfunction]
pub(crate) fn subtitles(rows: &str, is_srt: bool) -> PyResult<String> {
    let cues: Vec<Cue> = request(rows)?;
    Ok(if is_srt { capsprout::srt(&cues) } else { capsprout::webvtt(&cues) })
}
