//! Reads all of a run's inputs, and says what it would do and cost.

mod clips;

use std::fmt;
use std::path::Path;

use base::{Counter, Error, Result};
use candle_core::Device;
use rayon::prelude::*;
use serde::Serialize;

use super::annotations::{Annotated, Clips};
use super::data_sets::DataSets;
use super::inputs::backbone_for;
use super::knowledge::{Knowledge, key};
use super::rounds::SteeringFile;
use super::texts::{Texts, tower_for};
use super::writing::Assignment;
use super::{Inputs, demo, folder, preparation};
use crate::encoders::{DINOV2, Pretrained, SMOLVLM, SmolVlm};
use crate::inputs::{ConceptKind, media};
use crate::job::{Event, Events, in_batches};
use crate::knowledge::MODEL_FOLDER;
use crate::model::CaptionModel;
use crate::run::Config;
use crate::run::config::Settings;
use clips::{ClipReport, training_clips};

/// Seconds on one core that has only AVX2, with the default sizes. With AVX-512 it is under half.
const SECONDS_PER_FRAME: f64 = 0.3;
const SECONDS_PER_LIGHT_FRAME: f64 = 0.14;
const SECONDS_PER_VIDEO: f64 = 0.6;
const SECONDS_PER_DESCRIPTION: f64 = 4.5;
const SECONDS_PER_TEXT: f64 = 0.04;
const SECONDS_PER_CLIP_AND_ITERATION: f64 = 0.05;
/// Training on fewer clips takes as many steps as on this many.
const LEAST_CLIPS: usize = 800;

/// What [`check`] found. It prints as a report, and serialises with the same content.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Check {
    sets: Vec<SetReport>,
    sentences: usize,
    concepts: usize,
    triplets: usize,
    backbone: Option<String>,
    downloads_backbone: bool,
    video_encoder: Option<String>,
    downloads_video_encoder: bool,
    frames_to_extract: usize,
    /// New clips that the video encoder reads too.
    videos_to_extract: usize,
    texts_to_embed: usize,
    /// `None` unless a corpus is to be written from the clips.
    writing: Option<Writing>,
    /// Rough estimates for extraction, the text tower and training, on `threads` threads.
    minutes: [f64; 3],
    threads: usize,
    resumes: bool,
    unreadable: Vec<String>,
    clips: Vec<ClipReport>,
}

#[derive(Clone, Debug, Serialize)]
struct Writing {
    model: String,
    downloads_model: bool,
    clips: usize,
    minutes: f64,
}

#[derive(Clone, Debug, Serialize)]
struct SetReport {
    name: String,
    labelled: usize,
    captioned: usize,
    validation: usize,
    labels: Vec<LabelReport>,
}

#[derive(Clone, Debug, Serialize)]
struct LabelReport {
    label: String,
    clips: u32,
    /// Actions start with "to".
    concepts: Vec<String>,
    phrase: Option<String>,
    in_corpus: bool,
}

/// Reads everything that [`train`](crate::train) would, and writes and downloads nothing. Labels or
/// captions can be checked without their clips. With `out`, it also says if that run would resume.
///
/// # Errors
///
/// Those that would stop `train` before it extracts or learns anything.
pub fn check(
    config: &Config,
    inputs: &Inputs,
    out: Option<&Path>,
    mut on_event: impl FnMut(&Event),
) -> Result<Check> {
    let (settings, events) = (&config.0, &mut config.warning(&mut on_event));
    settings.check_training_heads()?;
    let scratch;
    let given = if demo::is_demo(config, inputs)? {
        scratch = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
        demo::write(scratch.path(), &settings.demo, settings.seed)?;
        DataSets::gather(settings, &demo::inputs(scratch.path()))?
    } else {
        DataSets::gather(settings, inputs)?
    };
    let mut check = Check { threads: rayon::current_num_threads(), ..Check::default() };
    if let Some(out) = out {
        folder::check_usable(out)?;
        check.resumes = CaptionModel::is_prepared(&out.join(MODEL_FOLDER));
        if check.resumes {
            super::resuming::resumed(out, config, &given, || given.digests(settings))?;
        }
    }
    let sets = given.read(settings, events)?;
    let knowledge = Knowledge::new(&sets, &given.corpus, settings, events)?;
    if let Some(path) = &inputs.steering {
        SteeringFile::read(path)?.check(&sets, &knowledge, settings)?;
    }
    preparation::priors(&knowledge, settings, events)?;
    check.describe(&sets, &knowledge);
    check.estimate(&sets, &knowledge, out, settings, events)?;
    if given.writes && !check.resumes {
        let Assignment { model, clips, .. } = Assignment::new(&given, &sets, &knowledge, settings)?;
        let seconds = clips.len() as f64 * SECONDS_PER_DESCRIPTION;
        check.writing = Some(Writing {
            model: model.into(),
            downloads_model: SmolVlm::needs_download(model)?,
            clips: clips.len(),
            minutes: (seconds / 60.0 / check.threads as f64).ceil(),
        });
    }
    sets.iter().try_for_each(|set| check.read_clips(set, events))?;
    check.unreadable.sort();
    check.unreadable.dedup();
    Ok(check)
}

impl Check {
    /// For each clip that cannot be read, a message with its file, the cause and the fix.
    pub fn unreadable(&self) -> &[String] {
        &self.unreadable
    }

    fn describe(&mut self, sets: &[Annotated], knowledge: &Knowledge) {
        self.sentences = knowledge.sentences.len();
        self.concepts = knowledge.graph.concepts.len();
        self.clips = training_clips(sets);
        self.triplets = knowledge.graph.edges().len();
        for (set, resolutions) in sets.iter().zip(&knowledge.resolutions) {
            let counts: Counter<_> = set.labels.values().flatten().map(key).collect();
            let name = |(kind, name): &(ConceptKind, String)| {
                if *kind == ConceptKind::Action { format!("to {name}") } else { name.clone() }
            };
            let labels = resolutions.iter().map(|(label, resolution)| LabelReport {
                label: label.0.clone(),
                clips: counts.get(label),
                concepts: resolution.terms.iter().map(name).collect(),
                phrase: resolution.phrase.clone(),
                in_corpus: resolution.in_corpus,
            });
            let [labelled, captioned, validation] = set.sizes();
            let (name, labels) = (set.name.clone(), labels.collect());
            self.sets.push(SetReport { name, labelled, captioned, validation, labels });
        }
    }

    fn read_clips(&mut self, set: &Annotated, events: &mut Events) -> Result<()> {
        let errors = match &set.clips {
            Clips::Stored(store) => {
                let rows: Vec<usize> = (0..set.ids.len()).filter(|&row| set.is_used(row)).collect();
                in_batches("reading the features", &rows, events, |rows| {
                    Ok(rows.par_iter().map(|&row| store.probe(row).err()).collect())
                })?
            }
            Clips::Files { .. } => {
                let clips = set.used_files();
                if clips.iter().any(media::Clip::needs_ffmpeg) {
                    media::require_ffmpeg()?;
                }
                in_batches("reading the clips", &clips, events, |clips| {
                    Ok(clips.par_iter().map(|clip| clip.probe().err()).collect())
                })?
            }
            Clips::Absent => {
                events.warn("there are no clips to check; training needs --videos or --features");
                vec![]
            }
        };
        self.unreadable.extend(set.errors.iter().cloned());
        self.unreadable.extend(errors.iter().flatten().map(Error::to_string));
        Ok(())
    }

    fn estimate(
        &mut self,
        sets: &[Annotated],
        knowledge: &Knowledge,
        out: Option<&Path>,
        settings: &Settings,
        events: &mut Events,
    ) -> Result<()> {
        let mut needed: Option<Pretrained> = None;
        for set in sets {
            match &set.clips {
                Clips::Stored(store) => self.backbone = Some(store.backbone.name.clone()),
                Clips::Files { store, .. } => {
                    let backbone = backbone_for(sets, settings, events)?;
                    let extractor = settings.extractor(backbone, &Device::Cpu);
                    let clips = set.used_files();
                    let in_run = out.map(|out| folder::features(out, &set.name, sets.len()));
                    let store = store.clone().or(in_run);
                    let (new, errors) = match &store {
                        Some(store) => extractor.plan(&clips, store)?,
                        None => (clips.iter().collect(), vec![]),
                    };
                    let moving = new.iter().filter(|clip| !clip.is_still()).count();
                    self.frames_to_extract +=
                        new.len() - moving + moving * extractor.frames(store.as_deref())?;
                    let video = extractor.video_model(store.as_deref())?;
                    if let Some(name) = video.filter(|_| !clips.iter().all(media::Clip::is_still)) {
                        self.downloads_video_encoder =
                            Pretrained::for_video(&name, &settings.backbone, events)?
                                .needs_download();
                        self.videos_to_extract += moving;
                        self.video_encoder = Some(name);
                    }
                    self.unreadable.extend(errors);
                    self.backbone = Some(needed.insert(extractor.backbone).name.clone());
                }
                Clips::Absent => {}
            }
        }
        let tower = tower_for(self.backbone.as_deref().unwrap_or_default(), settings, events)
            .unwrap_or_else(|error| {
                events.warn(format!("the run would go without the text tower: {error}"));
                None
            });
        if let Some(model) = tower.filter(|_| !self.resumes) {
            let sentences = preparation::retrieval_corpus(knowledge, events);
            let texts =
                Texts::new(&knowledge.graph, &sentences, knowledge.templates, settings, &model)?
                    .all;
            let tower =
                if model.has_text_files() { model.text_tower(&Device::Cpu, events)? } else { None };
            self.texts_to_embed = tower.map_or(Ok(texts.len()), |tower| tower.uncached(&texts))?;
            needed = Some(model);
        }
        self.downloads_backbone = needed.is_some_and(|model| model.needs_download());
        let clips: usize = self.sets.iter().map(|set| set.labelled + set.captioned).sum();
        let clip_iterations = clips.max(LEAST_CLIPS) * settings.refine.iterations;
        let is_light = self.backbone.as_deref() == Some(DINOV2);
        let per_frame = if is_light { SECONDS_PER_LIGHT_FRAME } else { SECONDS_PER_FRAME };
        let seconds = [
            self.frames_to_extract as f64 * per_frame
                + self.videos_to_extract as f64 * SECONDS_PER_VIDEO,
            self.texts_to_embed as f64 * SECONDS_PER_TEXT,
            clip_iterations as f64 * SECONDS_PER_CLIP_AND_ITERATION,
        ];
        self.minutes = seconds.map(|seconds| (seconds / 60.0 / self.threads as f64).ceil());
        Ok(())
    }
}

impl fmt::Display for Check {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for SetReport { name, labelled, captioned, validation, labels } in &self.sets {
            let counts = format!("{labelled} labelled, {captioned} captioned and {validation}");
            writeln!(out, "{name}: {counts} validation clips")?;
            let width =
                labels.iter().map(|label| label.label.chars().count()).max().unwrap_or(0).min(32);
            for LabelReport { label, clips, concepts, phrase, in_corpus } in labels {
                let phrase =
                    phrase.as_ref().map_or(String::new(), |phrase| format!("  \"{phrase}\""));
                let note = if *in_corpus { "" } else { "  (added: the corpus lacks it)" };
                let line =
                    format!("{clips:>7}  {label:<width$}  {}{phrase}{note}", concepts.join(" + "));
                writeln!(out, "{}", line.replace(char::is_control, " "))?;
            }
        }
        let Self { sentences, concepts, triplets, threads, .. } = self;
        writeln!(out, "corpus: {sentences} sentences, {concepts} concepts, {triplets} triplets")?;
        for (role, model, downloads) in [
            ("backbone", &self.backbone, self.downloads_backbone),
            ("video encoder", &self.video_encoder, self.downloads_video_encoder),
        ] {
            let note = if downloads { ", to be downloaded" } else { "" };
            model.iter().try_for_each(|model| writeln!(out, "{role}: {model}{note}"))?;
        }
        if let Some(Writing { model, downloads_model, .. }) = &self.writing {
            let size = if model == SMOLVLM { " (2 GB)" } else { "" };
            let note =
                if *downloads_model { format!(", to be downloaded{size}") } else { String::new() };
            writeln!(out, "writer: {model}{note}")?;
        }
        let [extraction, text, training] = self.minutes;
        writeln!(
            out,
            "rough cost in minutes, on {threads} CPU threads and with the default sizes:"
        )?;
        if let Some(Writing { clips, minutes, .. }) = &self.writing {
            writeln!(out, "{minutes:>7}  to write a corpus from {clips} clips")?;
        }
        writeln!(out, "{extraction:>7}  to extract {} frames", self.frames_to_extract)?;
        writeln!(out, "{text:>7}  to embed {} texts", self.texts_to_embed)?;
        writeln!(out, "{training:>7}  to train, if no rule stops it early")?;
        if self.resumes {
            writeln!(out, "the run folder holds this run, which would go on from where it is")?;
        }
        self.unreadable.iter().try_for_each(|error| writeln!(out, "cannot read {error}"))
    }
}
