//! `capsprout extract`

use std::io::Write;
use std::path::PathBuf;

use capsprout::Inputs;
use clap::Args;

use super::options::{BackboneOption, DeviceOption, Overrides};
use super::{fail_if_skipped, progress, write_json};

#[derive(Args)]
pub(super) struct Extract {
    /// Videos, images or folders of them; or npy, npz, HDF5 or safetensors files to import
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The feature store to create or add to
    #[arg(long, value_name = "STORE")]
    out: PathBuf,
    /// Extract only the clips that these labels name; a timed row is a segment of its video
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Extract only the clips that these captions name
    #[arg(long, value_name = "FILE")]
    captions: Option<PathBuf>,
    /// Extract only the clips that these validation references name
    #[arg(long, value_name = "REFS")]
    val: Option<PathBuf>,
    /// The config whose `backbone` and `clips` settings to use
    #[arg(long, value_name = "CONFIG")]
    config: Option<PathBuf>,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    backbone: BackboneOption,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    device: DeviceOption,
}

impl Extract {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let config = self.backbone.apply(self.overrides.apply(self.config.as_deref())?)?;
        let mut lists = Inputs::default();
        (lists.labels, lists.captions, lists.validation) = (self.labels, self.captions, self.val);
        let (device, reporter) = (self.device.chosen(), progress::reporter());
        let outcome = if lists == Inputs::default() {
            capsprout::extract(&self.paths, &self.out, &config, device, reporter)?
        } else {
            lists.extract(&self.paths, &self.out, &config, device, reporter)?
        };
        if self.json {
            write_json(out, &outcome)?;
        } else {
            let (added, present, skipped) = (outcome.added, outcome.present, outcome.skipped.len());
            let store = self.out.display();
            writeln!(
                out,
                "{store}: {added} clips added, {present} already there, {skipped} skipped"
            )?;
        }
        fail_if_skipped(&outcome.skipped)
    }
}
