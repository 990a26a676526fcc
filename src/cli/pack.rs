//! `capsprout pack`

use std::io::Write;
use std::path::PathBuf;

use capsprout::{Device, Model};
use clap::Args;

#[derive(Args)]
pub(super) struct Pack {
    /// A trained run
    run: PathBuf,
    /// A new or empty folder, which `caption` takes in place of the run
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Pack {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        Model::load(&self.run, Device::Cpu)?.pack(&self.out)?;
        let caution = "It holds the corpus's sentences, so share it only where you may share those, and complete its README.md first.";
        Ok(writeln!(out, "{} now captions on its own. {caution}", self.out.display())?)
    }
}
