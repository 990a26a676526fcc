//! `capsprout check`

use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use super::options::{DeviceOption, RunOptions};
use super::{progress, write_json};

#[derive(Args)]
pub(super) struct Check {
    #[command(flatten)]
    run: RunOptions,
    /// The run folder, to learn whether training would start, resume or be refused
    #[arg(long, value_name = "RUN")]
    out: Option<PathBuf>,
    /// Print the report as JSON, with every training clip as it was understood
    #[arg(long)]
    json: bool,
    // Taken so that any `train` command can be checked as it stands.
    #[command(flatten)]
    _device: DeviceOption,
}

impl Check {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let (config, inputs) = self.run.resolve()?;
        let check = capsprout::check(&config, &inputs, self.out.as_deref(), progress::reporter())?;
        if self.json {
            write_json(out, &check)?
        } else {
            write!(out, "{check}")?
        }
        match check.unreadable() {
            [] => Ok(()),
            errors @ [first, ..] => {
                anyhow::bail!("{} clips cannot be read; the first: {first}", errors.len())
            }
        }
    }
}
