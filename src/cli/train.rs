//! `capsprout train`

use std::io::Write;
use std::path::PathBuf;

use capsprout::Inputs;
use clap::{ArgGroup, Args};

use super::options::{DeviceOption, Overrides};
use super::{progress, write_json};

#[derive(Args)]
#[command(group(ArgGroup::new("supervision").args(["labels", "captions"]).multiple(true).requires("features")))]
pub(super) struct Train {
    /// A TOML file, or demo, labels-only or paper
    #[arg(required_unless_present = "features")]
    config: Option<PathBuf>,
    /// The feature store of the training and validation clips
    #[arg(long, value_name = "STORE", requires_all = ["supervision", "corpus"])]
    features: Option<PathBuf>,
    /// A table of clip,label[,kind]
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Captions of clips, for supervised training; may be mixed with --labels
    #[arg(long, value_name = "FILE")]
    captions: Option<PathBuf>,
    /// Parsed sentences in CoNLL-U; may be repeated
    #[arg(long, value_name = "FILE")]
    corpus: Vec<PathBuf>,
    /// References that choose when to stop and which iteration to keep
    #[arg(long, value_name = "REFS")]
    val: Option<PathBuf>,
    /// The run folder
    #[arg(long, value_name = "RUN")]
    out: PathBuf,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    device: DeviceOption,
}

impl Train {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let config = self.overrides.apply(self.config.as_deref())?;
        let mut inputs = Inputs::default();
        (inputs.features, inputs.labels, inputs.captions) =
            (self.features, self.labels, self.captions);
        (inputs.corpus, inputs.validation) = (self.corpus, self.val);
        let outcome = capsprout::train(
            &config,
            &inputs,
            &self.out,
            self.device.device,
            progress::reporter(),
        )?;
        if self.json {
            return write_json(out, &outcome);
        }
        if let Some(example) = &outcome.example {
            writeln!(out, "How one clip's sentence grew from its label:\n{example}")?;
        }
        writeln!(out, "Stopped because {}.", outcome.stopped_because)?;
        for best in
            outcome.iterations.iter().filter(|summary| summary.iteration == outcome.best_iteration)
        {
            writeln!(out, "{} holds {}", self.out.display(), progress::describe(best))?;
        }
        Ok(())
    }
}
