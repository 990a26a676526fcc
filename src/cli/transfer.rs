//! `capsprout transfer`

use std::io::Write;
use std::path::PathBuf;

use capsprout::{Config, TransferInputs};
use clap::Args;

use super::options::{DeviceOption, Overrides, UsageError, model_name};
use super::{progress, write_json};

const SECTIONS: [&str; 3] = ["mce.", "translator.", "injection."];

#[derive(Args)]
pub(super) struct Transfer {
    /// A trained run
    run: PathBuf,
    /// The language to add, as de, zh or pt-br
    #[arg(long, value_name = "LANG")]
    to: String,
    /// Two files whose lines translate each other, from the run's language to the new
    #[arg(long, num_args = 2, value_names = ["PIVOT_FILE", "TARGET_FILE"], action = clap::ArgAction::Set)]
    parallel: Vec<PathBuf>,
    /// Sentences as people write them in the new language, about any clips
    #[arg(long, value_name = "FILE")]
    target_text: Option<PathBuf>,
    /// References in the new language, which choose the epoch to keep
    #[arg(long, value_name = "REFS")]
    val: Option<PathBuf>,
    /// google-t5/t5-small, a folder with a T5 model, or a run's languages/LANG [default: train one]
    #[arg(long, value_name = "MODEL")]
    translator: Option<String>,
    /// The run's features, once for each data set [default: where the run says]
    #[arg(long, value_name = "STORE")]
    features: Vec<PathBuf>,
    /// A supervised run's captions [default: those that the run holds]
    #[arg(long, value_name = "FILE")]
    captions: Option<PathBuf>,
    /// A TOML file or a built-in config, as uvc-vi, whose [mce], [translator] and [injection] are used [default: the run's]
    #[arg(long, value_name = "CONFIG")]
    config: Option<PathBuf>,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    device: DeviceOption,
}

impl Transfer {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let is_allowed = |change: &&String| {
            change.starts_with("seed")
                || SECTIONS.iter().any(|section| change.trim().starts_with(section))
        };
        if let Some(change) = self.overrides.set.iter().find(|change| !is_allowed(change)) {
            let allowed = "transfer takes only settings of [mce], [translator] and [injection]";
            return Err(UsageError(format!("--set {change}: {allowed}")).into());
        }
        let config =
            self.config.as_ref().map_or_else(|| Config::of_run(&self.run), Config::load)?;
        let config = self.overrides.change(config)?;
        let mut inputs = TransferInputs::default();
        inputs.translator = self.translator.as_deref().map(model_name);
        (inputs.parallel, inputs.target_text, inputs.validation) =
            (self.parallel.try_into().ok(), self.target_text, self.val);
        (inputs.features, inputs.captions) = (self.features, self.captions);
        let (device, events) = (self.device.chosen(), progress::reporter());
        let outcome = capsprout::transfer(&self.run, &self.to, &config, &inputs, device, events)?;
        if self.json {
            return write_json(out, &outcome);
        }
        let (run, language) = (self.run.display(), &outcome.language);
        if let Some((direct, pipeline)) = outcome.validation_cider.zip(outcome.pipeline_cider) {
            writeln!(
                out,
                "Validation CIDEr is {direct:.1}, and {pipeline:.1} by captioning and then translating."
            )?;
        }
        writeln!(out, "{run} now captions with --language {language}.")?;
        Ok(outcome.report.iter().try_for_each(|report| {
            writeln!(out, "Open {} to compare the two routes.", report.display())
        })?)
    }
}
