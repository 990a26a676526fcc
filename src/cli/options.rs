//! Options that several commands share.

use std::path::Path;

use capsprout::{Config, Device};
use clap::Args;

/// A fault in the command line that clap cannot see. The exit status is 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct UsageError(pub(super) String);

#[derive(Args)]
pub(super) struct Overrides {
    /// The seed of all randomness [default: the config's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=i64::MAX as u64))]
    seed: Option<u64>,
    /// Change a setting; `capsprout config` lists them
    #[arg(long, value_name = "SECTION.KEY=VALUE")]
    set: Vec<String>,
}

#[derive(Args)]
pub(super) struct DeviceOption {
    /// auto, cpu or cuda[:N]
    #[arg(long, default_value = "auto")]
    pub(super) device: Device,
}

impl Overrides {
    /// The named config, or the defaults, with these changes.
    pub(super) fn apply(&self, config: Option<&Path>) -> anyhow::Result<Config> {
        let mut config = config.map_or(Ok(Config::default()), Config::load)?;
        for change in self.set.iter().cloned().chain(self.seed.map(|seed| format!("seed={seed}"))) {
            let (key, value) = change.split_once('=').ok_or_else(|| {
                UsageError(format!("--set {change} has no value; write section.key=value"))
            })?;
            config.set(key.trim(), value.trim()).map_err(|error| UsageError(error.to_string()))?;
        }
        Ok(config)
    }
}
