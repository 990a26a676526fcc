//! The run at a overview.

use std::collections::BTreeSet;
use std::{fmt, io};

use base::Result;
use serde::Serialize;

use super::findings::Findings;
use super::text::{columns, counted};
use super::{Provenance, kept_iteration};
use crate::concepts::{ConceptSettings, Source};
use crate::inputs::Rule;
use crate::job::IterationSummary;
use crate::refine::{ClipRecord, ConceptRecord, best_iteration};
use crate::run::{ClipHistory, Config, History, Progress, Stage, last_stage, now};

#[derive(Serialize)]
pub(crate) struct Overview {
    finished: bool,
    stopped_because: Option<String>,
    /// Of a run that is training, or was stopped.
    pub(crate) last_stage: Option<Stage>,
    pub(crate) iterations: Vec<IterationSummary>,
    best_iteration: Option<usize>,
    /// The iteration whose records the rest is about.
    pub(crate) described_iteration: Option<usize>,
    clips: usize,
    labelled_clips: usize,
    distinct_captions: usize,
    steering: Vec<Rule>,
    pub(crate) to_fix: Findings,
}

/// What one record says, in short.
#[derive(Serialize)]
pub(crate) struct Outline {
    pub(crate) clip: String,
    /// As written, if that is known.
    pub(super) labels: Vec<String>,
    pub(super) caption: Option<String>,
    concepts: BTreeSet<String>,
    #[serde(skip)]
    pub(super) beliefs: Vec<Posterior>,
}

/// What the models make of one of a clip's labels.
pub(super) struct Posterior {
    pub(super) concept: u32,
    pub(super) name: String,
    pub(super) lift: f32,
    pub(super) rival: Option<String>,
}

impl Overview {
    /// With an outline of each clip. There is a `provenance` once an iteration has ended.
    pub(crate) fn new(
        history: &History,
        progress: Progress,
        provenance: Option<&Provenance>,
    ) -> Result<(Self, Vec<Outline>)> {
        let (stored, kept) =
            (history.stored(progress.iterations.len()), kept_iteration(&progress.iterations));
        let described_iteration =
            if stored.contains(&kept) { Some(kept) } else { stored.last().copied() };
        let (mut clips, mut to_fix) = (Vec::new(), Findings::default());
        if let Some((iteration, provenance)) = described_iteration.zip(provenance) {
            let settings = Config::of_run(&history.path)?.0.concepts;
            clips = history.stories(
                &[iteration],
                |_| true,
                |story: ClipHistory| Some(Outline::new(story.last(), provenance, &settings)),
            )?;
            to_fix = Findings::new(&clips, provenance);
        }
        let finished = progress.stopped_because.is_some();
        let overview = Self {
            finished,
            last_stage: if finished { None } else { last_stage(&history.path) },
            best_iteration: best_iteration(&progress.iterations),
            described_iteration,
            clips: clips.len(),
            labelled_clips: clips.iter().filter(|clip| !clip.labels.is_empty()).count(),
            distinct_captions: BTreeSet::from_iter(clips.iter().flat_map(|clip| &clip.caption))
                .len(),
            steering: progress.rules().to_vec(),
            stopped_because: progress.stopped_because,
            iterations: progress.iterations,
            to_fix,
        };
        Ok((overview, clips))
    }

    pub(super) fn write_csv(&self, out: impl io::Write) -> io::Result<()> {
        let header = [
            "iteration",
            "loss",
            "sentences",
            "new_sentences",
            "agreement",
            "validation_cider",
            "tree_cider",
            "round",
            "kept",
            "named",
        ];
        crate::inputs::write_figures(
            header,
            self.iterations.iter().map(|summary| self.row(summary)),
            out,
        )
    }

    fn row(&self, summary: &IterationSummary) -> [String; 10] {
        let figure =
            |figure: Option<f64>| figure.map_or(String::new(), |figure| format!("{figure:.1}"));
        [
            summary.iteration.to_string(),
            format!("{:.3}", summary.loss),
            summary.sentences.to_string(),
            summary.new_sentences.to_string(),
            figure(summary.agreement),
            figure(summary.validation_cider),
            figure(summary.tree_cider),
            if summary.round > 0 { summary.round.to_string() } else { String::new() },
            if self.best_iteration == Some(summary.iteration) {
                "kept".into()
            } else {
                String::new()
            },
            figure(summary.named),
        ]
    }
}

impl Outline {
    fn new(record: &ClipRecord, provenance: &Provenance, settings: &ConceptSettings) -> Self {
        let belief = |label: &ConceptRecord| {
            let concept = provenance.number(label.kind, &label.name)?;
            let rivals = record
                .concepts
                .iter()
                .filter(|other| other.kind == label.kind && other.source == Source::Model);
            // Probability alone would always name "man", and lift alone something rare.
            let weight = |other: &ConceptRecord| other.probability * other.lift;
            let rival = rivals.max_by(|a, b| weight(a).total_cmp(&weight(b)));
            Some(Posterior {
                concept,
                name: label.name.clone(),
                lift: label.lift - settings.bonus(concept, &provenance.priors.classes),
                rival: rival.map(|rival| rival.name.clone()),
            })
        };
        let labels = record.concepts.iter().filter(|concept| concept.source == Source::Label);
        Self {
            clip: record.clip.clone(),
            labels: record.shown_labels().to_vec(),
            caption: record.caption.clone(),
            concepts: record
                .named_concepts()
                .into_iter()
                .map(|concept| concept.1.to_owned())
                .collect(),
            beliefs: labels.filter_map(belief).collect(),
        }
    }
}

impl fmt::Display for Overview {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.stopped_because, &self.last_stage) {
            (Some(reason), _) => writeln!(out, "Finished, because {reason}.")?,
            (None, Some(Stage { name, time })) => {
                let (seconds, minute) = (now().as_secs().saturating_sub(*time) as usize, 60);
                let age = if seconds < 2 * minute {
                    counted(seconds, "second")
                } else {
                    counted(seconds / minute, "minute")
                };
                writeln!(out, "Unfinished. Its last stage began {age} ago: {name}.")?;
            }
            (None, None) => writeln!(out, "Unfinished.")?,
        }
        if self.iterations.is_empty() {
            return writeln!(out, "No iteration has ended yet.");
        }
        if let Some(iteration) = self.described_iteration {
            let (clips, captions) = (
                counted(self.clips, "training clip"),
                counted(self.distinct_captions, "distinct caption"),
            );
            writeln!(
                out,
                "{clips}, {} of them labelled, with {captions} in iteration {iteration}.",
                self.labelled_clips
            )?;
        }
        if !self.steering.is_empty() {
            writeln!(out, "Steered by {}.", counted(self.steering.len(), "rule"))?;
        }
        let mut rows: Vec<Vec<String>> =
            self.iterations.iter().map(|summary| self.row(summary).to_vec()).collect();
        let header = [
            "iteration",
            "loss",
            "sentences",
            "new",
            "agreement",
            "CIDEr",
            "trees' CIDEr",
            "round",
            "",
            "% naming their class",
        ];
        let title = |(column, name): (usize, &str)| {
            if rows.iter().any(|row| !row[column].is_empty()) { name.into() } else { String::new() }
        };
        rows.insert(0, header.into_iter().enumerate().map(title).collect());
        writeln!(out)?;
        columns(&rows, ">>>>>>>><>").iter().try_for_each(|line| writeln!(out, "  {line}"))?;
        self.described_iteration.map_or(Ok(()), |_| write!(out, "{}", self.to_fix))
    }
}
