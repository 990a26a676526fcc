//! `capsprout labels`

use std::io::Write;
use std::path::PathBuf;

use capsprout::{Label, write_labels};
use clap::Args;

use super::options::Overrides;
use super::progress;

#[derive(Args)]
pub(super) struct Labels {
    /// Captions of clips; of a file with splits, the training rows
    captions: PathBuf,
    /// Sentences, plain or parsed, whose nouns and verbs can be labels; may be repeated
    #[arg(long, value_name = "FILE", required = true)]
    corpus: Vec<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
}

impl Labels {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let config = self.overrides.apply(None)?;
        let labels = Label::draw_from(&self.captions, &self.corpus, &config, progress::reporter())?;
        Ok(write_labels(&labels, out)?)
    }
}
