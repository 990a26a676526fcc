//! `capsprout init`

use std::io::Write;
use std::path::PathBuf;

use anyhow::{anyhow, ensure};
use clap::Args;

use super::progress;

#[derive(Args)]
pub(super) struct Init {
    /// A folder with clips or features, and perhaps their labels
    dir: PathBuf,
    /// The config to write; it is printed too
    #[arg(long, value_name = "FILE", default_value = "capsprout.toml")]
    out: PathBuf,
}

impl Init {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let (config, name) = (capsprout::suggest_config(&self.dir)?, self.out.display());
        // An empty file is what a shell makes for `init DIR > capsprout.toml`.
        let has_other =
            std::fs::read(&self.out).is_ok_and(|old| !old.is_empty() && old != config.as_bytes());
        ensure!(!has_other, "{name} already exists; remove it, or name another file with --out");
        let advice = |cause| anyhow!("{name}: {cause}; name another file with --out");
        std::fs::write(&self.out, &config).map_err(advice)?;
        progress::say(&format!("wrote {name}; next: capsprout check {name}"));
        Ok(out.write_all(config.as_bytes())?)
    }
}
