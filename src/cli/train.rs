//! `capsprout train`

use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use super::options::{DeviceOption, RunOptions, UsageError};
use super::{fail_if_skipped, progress, write_json};

#[derive(Args)]
pub(super) struct Train {
    #[command(flatten)]
    run: RunOptions,
    /// The run folder
    #[arg(long, value_name = "RUN")]
    out: PathBuf,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    device: DeviceOption,
}

impl Train {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let RunOptions { videos, features, labels, captions, .. } = &self.run;
        if (labels.is_some() || captions.is_some()) && videos.is_none() && features.is_none() {
            let problem = "labels and captions need their clips; add --videos or --features";
            return Err(UsageError(problem.into()).into());
        }
        let (config, inputs) = self.run.resolve()?;
        let device = self.device.chosen();
        let outcome = capsprout::train(&config, &inputs, &self.out, device, progress::reporter())?;
        if self.json {
            write_json(out, &outcome)?;
            return fail_if_skipped(&outcome.skipped);
        }
        if let Some(example) = &outcome.example {
            writeln!(out, "How one clip's sentence grew from its label:\n{example}")?;
        }
        writeln!(out, "Stopped because {}.", outcome.stopped_because)?;
        let mut iterations = outcome.iterations.iter();
        if let Some(best) = iterations.find(|summary| summary.iteration == outcome.best_iteration) {
            writeln!(out, "{} holds {}", self.out.display(), progress::describe(best))?;
        }
        if let Some(report) = &outcome.report {
            writeln!(out, "Open {} to see how every sentence grew.", report.display())?;
        }
        outcome.steering.iter().try_for_each(|effect| write!(out, "\n{effect}"))?;
        if let Some(classes) = &outcome.classes {
            write!(out, "\n{}", classes.summary())?;
            writeln!(out, "`capsprout inspect {} --classes` lists them all.", self.out.display())?;
        }
        fail_if_skipped(&outcome.skipped)
    }
}
