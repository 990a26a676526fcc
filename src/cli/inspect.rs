//! `capsprout inspect`, `report` and `export`

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use capsprout::Query;
use clap::Args;

use super::{progress, write_json};

#[derive(Args)]
pub(super) struct Inspect {
    /// A run folder, which may still be training
    run: PathBuf,
    /// One training clip, through every iteration or in the one named
    #[arg(long, value_name = "ID", conflicts_with_all = ["clips", "label", "concept", "word"])]
    clip: Option<String>,
    /// The iteration to show [default: the kept one; with --since, the last]
    #[arg(long, value_name = "N")]
    iteration: Option<usize>,
    /// Show what changed since this iteration
    #[arg(long, value_name = "N")]
    since: Option<usize>,
    /// List every clip
    #[arg(long)]
    clips: bool,
    /// List the classes: how often held-out captions name each, and what they name instead
    #[arg(long, conflicts_with_all = ["clip", "since", "clips", "label", "concept", "word"])]
    classes: bool,
    /// List the clips that have this label
    #[arg(long)]
    label: Option<String>,
    /// List the clips whose labels or trees have this concept
    #[arg(long)]
    concept: Option<String>,
    /// List the clips whose caption or pseudo sentences have this word or phrase
    #[arg(long)]
    word: Option<String>,
    /// Print JSON, with every figure
    #[arg(long)]
    json: bool,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

#[derive(Args)]
pub(super) struct Report {
    /// A run folder, which may still be training
    run: PathBuf,
    /// A folder with the clips' files, for thumbnails that the run lacks; may be repeated
    #[arg(long, value_name = "DIR")]
    videos: Vec<PathBuf>,
}

#[derive(Args)]
pub(super) struct Export {
    /// A run folder
    run: PathBuf,
    /// The iteration whose pseudo sentences to print [default: the kept one]
    #[arg(long, value_name = "N")]
    iteration: Option<usize>,
    /// The most sentences of a clip, the best first [default: all]
    #[arg(long, value_name = "N")]
    most: Option<NonZeroUsize>,
}

impl Inspect {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let mut query = Query::default();
        (query.clip, query.iteration, query.since, query.list) =
            (self.clip, self.iteration, self.since, self.clips);
        (query.label, query.concept, query.word) = (self.label, self.concept, self.word);
        query.classes = self.classes;
        let inspection = capsprout::inspect(&self.run, &query)?;
        match (self.json, self.csv) {
            (true, _) => write_json(out, &inspection),
            (_, true) => Ok(inspection.write_csv(out)?),
            _ => Ok(write!(out, "{inspection}")?),
        }
    }
}

impl Report {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let path = capsprout::report(&self.run, &self.videos, progress::reporter())?;
        Ok(writeln!(out, "{}", path.display())?)
    }
}

impl Export {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let most = self.most.map(NonZeroUsize::get);
        Ok(writeln!(out, "{}", capsprout::export_sentences(&self.run, self.iteration, most)?)?)
    }
}
