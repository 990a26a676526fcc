//! `capsprout rate` and `capsprout tally`

use std::io::Write;
use std::path::PathBuf;

use capsprout::{Preferences, RatingOptions};
use clap::Args;

use super::{progress, write_json};

#[derive(Args)]
pub(super) struct Rate {
    /// One system's captions, as `caption --json` prints them
    first: PathBuf,
    /// The other system's captions
    second: PathBuf,
    /// The clips' files; may be repeated. Without them, only fluency is asked about
    #[arg(long, value_name = "DIR")]
    videos: Vec<PathBuf>,
    /// The most clips to ask about
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..=2000))]
    clips: u16,
    /// Decides which clips, and which system is on which side
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The page to write
    #[arg(long, value_name = "FILE.html")]
    out: PathBuf,
}

#[derive(Args)]
pub(super) struct Tally {
    /// Files that the page saved, one for each person
    #[arg(value_name = "RATINGS", required = true)]
    files: Vec<PathBuf>,
    /// Print the counts as JSON
    #[arg(long)]
    json: bool,
}

impl Rate {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let mut options = RatingOptions::default();
        (options.videos, options.clips, options.seed) = (self.videos, self.clips.into(), self.seed);
        let (systems, page) = ([&*self.first, &*self.second], self.out.display());
        capsprout::rating_page(systems, &options, &self.out, progress::reporter())?;
        Ok(writeln!(out, "Open {page}; `capsprout tally` counts the file that it saves.")?)
    }
}

impl Tally {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let tally = capsprout::tally(&self.files)?;
        if self.json {
            return write_json(out, &tally);
        }
        let [first, second] = tally.systems.each_ref().map(|name| name.escape_debug());
        for (question, answers) in [("fluency", tally.fluency), ("relevance", tally.relevance)] {
            let Preferences { wins: [won, lost], ties, p_value, .. } = answers;
            let counts = format!("{first} {won}, {second} {lost}, neither {ties}");
            writeln!(out, "{question}: {counts} (p = {p_value:.3})")?;
        }
        Ok(())
    }
}
