//! `capsprout parse` and `capsprout parser`

use std::io::Write;
use std::path::PathBuf;

use capsprout::parser::{self, Accuracy, ParseOptions};
use clap::{Args, Subcommand};

use super::{progress, write_json};

#[derive(Args)]
pub(super) struct Parse {
    /// A sentence a line, captions, or CoNLL-U whose words are to be parsed again
    corpus: PathBuf,
    /// Find the sentences in paragraphs, as `train` does, rather than take each line for one
    #[arg(long)]
    paragraphs: bool,
    /// A model from `parser train` [default: the built-in one]
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
}

impl Parse {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let mut options = ParseOptions::default();
        (options.paragraphs, options.model) = (self.paragraphs, self.model);
        Ok(parser::parse(&self.corpus, &options, out)?)
    }
}

#[derive(Subcommand)]
pub(super) enum ParserCommand {
    /// Train a model on a treebank
    Train {
        /// CoNLL-U with UD's labels and Penn's tags
        treebank: PathBuf,
        /// The model's file
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// The seed of all randomness
        #[arg(long, value_name = "N", default_value_t = 0)]
        seed: u64,
    },
    /// Score a model on a treebank, from its words and with the model's own tags
    Eval {
        /// CoNLL-U with UD's labels
        treebank: PathBuf,
        /// A model from `parser train` [default: the built-in one]
        #[arg(long, value_name = "FILE")]
        model: Option<PathBuf>,
        /// Print the figures as JSON
        #[arg(long)]
        json: bool,
    },
}

impl ParserCommand {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        match self {
            Self::Train { treebank, out, seed } => {
                Ok(parser::train(&treebank, &out, seed, progress::reporter())?)
            }
            Self::Eval { treebank, model, json } => {
                let accuracy = parser::evaluate(&treebank, model.as_deref())?;
                if json {
                    return write_json(out, &accuracy);
                }
                let Accuracy { tags, lemmas, uas, las, .. } = accuracy;
                let rows = [("tags", tags), ("lemmas", lemmas), ("UAS", uas), ("LAS", las)];
                rows.iter()
                    .try_for_each(|(name, figure)| writeln!(out, "{name:<7}{figure:>6.2}"))?;
                Ok(())
            }
        }
    }
}
