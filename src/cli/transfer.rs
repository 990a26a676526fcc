//! `capsprout transfer`

use std::io::Write;
use std::path::PathBuf;

use capsprout::{Config, Route, TransferInputs};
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
    /// Sentences as people write them in the new language, about any clips; enough on their own
    #[arg(long, value_name = "FILE")]
    target_text: Option<PathBuf>,
    /// A table of classes or sentences and their translations; a finished language takes a new one
    #[arg(long, value_name = "FILE")]
    glossary: Option<PathBuf>,
    /// A multilingual sentence encoder, as a folder or a name on the hub [default: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2]
    #[arg(long, value_name = "MODEL")]
    text_encoder: Option<String>,
    /// Add the language however badly it does, and do not check its captions
    #[arg(long)]
    keep_unusable: bool,
    /// References in the new language, which choose the epoch to keep and the route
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
        (inputs.glossary, inputs.keep_unusable) = (self.glossary, self.keep_unusable);
        inputs.text_encoder = self.text_encoder.as_deref().map(model_name);
        let (device, events) = (self.device.chosen(), progress::reporter());
        let outcome = capsprout::transfer(&self.run, &self.to, &config, &inputs, device, events)?;
        if self.json {
            return write_json(out, &outcome);
        }
        let (run, language) = (self.run.display(), &outcome.language);
        let routes = [
            (Route::Direct, "Directly", outcome.direct, outcome.validation_cider),
            (Route::Pipeline, "By translating", outcome.pipeline, outcome.pipeline_cider),
        ];
        for (route, name, fidelity, cider) in routes {
            let of_clips = fidelity.map(|own| format!("on {} held-out clips, {own}", own.clips));
            let figures = Vec::from_iter(
                of_clips.into_iter().chain(cider.map(|own| format!("validation CIDEr {own:.1}"))),
            );
            if !figures.is_empty() {
                let default = if route == outcome.route { " (the default)" } else { "" };
                writeln!(out, "{name}{default}: {}.", figures.join("; "))?;
            }
        }
        writeln!(out, "{run} now captions with --language {language}.")?;
        if let Some(draft) = outcome.glossary_draft.filter(|_| inputs.glossary.is_none()) {
            writeln!(
                out,
                "To choose how the classes are named, correct {} and give it with --glossary.",
                draft.display()
            )?;
        }
        Ok(outcome.report.iter().try_for_each(|report| {
            writeln!(out, "Open {} to read its captions.", report.display())
        })?)
    }
}
