//! An overview of a run: its iterations' figures, and what to fix.

use std::collections::BTreeSet;
use std::{fmt, io};

use base::Result;
use serde::Serialize;

use super::findings::Findings;
use super::text::{counted, table};
use super::{ClassTable, Provenance, RoundEffect, kept_iteration};
use crate::concepts::{ConceptSettings, Source};
use crate::inputs::{Rule, write_figures};
use crate::job::IterationSummary;
use crate::refine::{ClipRecord, ConceptRecord, HeldOut, best_iteration};
use crate::run::{ClipHistory, Config, FinalCaptions, History, Progress, Stage, last_stage, now};

#[derive(Serialize)]
pub(crate) struct Overview {
    finished: bool,
    stopped_because: Option<String>,
    /// Only for an unfinished run.
    pub(crate) last_stage: Option<Stage>,
    pub(crate) iterations: Vec<IterationSummary>,
    best_iteration: Option<usize>,
    /// The iteration that the fields below describe.
    pub(crate) described_iteration: Option<usize>,
    clips: usize,
    labelled_clips: usize,
    distinct_captions: usize,
    steering: Vec<Rule>,
    /// What the last round of steering changed.
    round: Option<RoundEffect>,
    classes: Option<ClassTable>,
    pub(crate) to_fix: Findings,
}

/// A summary of one clip's record.
#[derive(Serialize)]
pub(crate) struct Outline {
    pub(crate) clip: String,
    /// As the user wrote them, if that was recorded.
    pub(super) labels: Vec<String>,
    pub(super) caption: Option<String>,
    concepts: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) held_out: Option<HeldOut>,
    #[serde(skip)]
    pub(super) label_fits: Vec<LabelFit>,
}

/// How well one of a clip's labels fits it, by the concept models.
pub(super) struct LabelFit {
    pub(super) concept: u32,
    pub(super) name: String,
    pub(super) lift: f32,
    /// The best-fitting other concept of the label's kind.
    pub(super) rival: Option<String>,
}

impl Overview {
    /// Also returns an outline of each clip, which needs the `provenance`.
    pub(crate) fn new(
        history: &History,
        progress: Progress,
        captions: &FinalCaptions,
        provenance: Option<&Provenance>,
    ) -> Result<(Self, Vec<Outline>)> {
        let stored = history.stored(progress.iterations.len());
        let kept = kept_iteration(&progress.iterations);
        let described_iteration =
            if stored.contains(&kept) { Some(kept) } else { stored.last().copied() };
        let (mut clips, mut to_fix) = (Vec::new(), Findings::default());
        if let Some((iteration, provenance)) = described_iteration.zip(provenance) {
            let settings = Config::of_run(&history.path)?.0.concepts;
            let outline = |clip: ClipHistory| {
                let mut outline = Outline::new(clip.last(), provenance, &settings);
                let captions = captions.of(&outline.clip, iteration);
                outline.caption =
                    captions.map(|own| own.main().caption.clone()).or(outline.caption);
                Some(outline)
            };
            clips = history.stories(&[iteration], |_| true, outline)?;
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
            round: RoundEffect::of(history, &progress.iterations)?,
            classes: ClassTable::of_clips(kept, clips.iter().flat_map(|clip| &clip.held_out)),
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
        write_figures(header, self.iterations.iter().map(|summary| self.row(summary)), out)
    }

    fn row(&self, summary: &IterationSummary) -> [String; 10] {
        let figure =
            |figure: Option<f64>| figure.map_or(String::new(), |figure| format!("{figure:.1}"));
        let is_kept = self.best_iteration == Some(summary.iteration);
        [
            summary.iteration.to_string(),
            format!("{:.3}", summary.loss),
            summary.sentences.to_string(),
            summary.new_sentences.to_string(),
            figure(summary.agreement),
            figure(summary.validation_cider),
            figure(summary.tree_cider),
            if summary.round > 0 { summary.round.to_string() } else { String::new() },
            if is_kept { "kept".into() } else { String::new() },
            figure(summary.named),
        ]
    }
}

impl Outline {
    fn new(record: &ClipRecord, provenance: &Provenance, settings: &ConceptSettings) -> Self {
        let fit = |label: &ConceptRecord| {
            let concept = provenance.number(label.kind, &label.name)?;
            let of_kind = record.concepts.iter().filter(|other| other.kind == label.kind);
            let rivals = of_kind.filter(|other| other.source == Source::Model);
            // Probability alone would always name "man", and lift alone something rare.
            let weight = |other: &ConceptRecord| other.probability * other.lift;
            let rival = rivals.max_by(|a, b| weight(a).total_cmp(&weight(b)));
            Some(LabelFit {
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
            concepts: record.named_concepts().iter().map(|concept| concept.1.to_owned()).collect(),
            held_out: record.held_out.clone(),
            label_fits: labels.filter_map(fit).collect(),
        }
    }
}

impl fmt::Display for Overview {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.stopped_because, &self.last_stage) {
            (Some(reason), _) => writeln!(out, "Finished, because {reason}.")?,
            (None, Some(Stage { name, time })) => {
                let age = match now().as_secs().saturating_sub(*time) as usize {
                    seconds @ ..120 => counted(seconds, "second"),
                    seconds => counted(seconds / 60, "minute"),
                };
                writeln!(out, "Unfinished. Its last stage began {age} ago: {name}.")?;
            }
            (None, None) => writeln!(out, "Unfinished.")?,
        }
        if self.iterations.is_empty() {
            return writeln!(out, "No iteration has ended yet.");
        }
        if let Some(iteration) = self.described_iteration {
            let (clips, labelled) = (counted(self.clips, "training clip"), self.labelled_clips);
            let captions = counted(self.distinct_captions, "distinct caption");
            write!(out, "{clips}, {labelled} of them labelled, ")?;
            writeln!(out, "with {captions} in iteration {iteration}.")?;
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
            "MBR utility",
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
        write!(out, "\n{}", table(&rows, ">>>>>>>><>"))?;
        self.round.iter().try_for_each(|round| write!(out, "\n{round}"))?;
        self.classes.iter().try_for_each(|classes| write!(out, "\n{}", classes.summary()))?;
        self.described_iteration.map_or(Ok(()), |_| write!(out, "{}", self.to_fix))
    }
}
