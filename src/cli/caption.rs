//! `capsprout caption`

use std::io::Write;
use std::path::PathBuf;

use capsprout::{FeatureStore, Model, read_ids};
use clap::Args;

use super::options::DeviceOption;
use super::{progress, write_json};

#[derive(Args)]
pub(super) struct Caption {
    /// A run folder
    run: PathBuf,
    /// The clips' feature store
    #[arg(long, value_name = "STORE")]
    features: PathBuf,
    /// The ids to caption, one a line [default: every clip of the store]
    #[arg(long, value_name = "FILE")]
    ids: Option<PathBuf>,
    /// Print {id: caption} instead of a line of id, tab and caption for each clip
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    device: DeviceOption,
}

impl Caption {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let features = FeatureStore::open(&self.features)?;
        let ids = self.ids.map_or_else(|| Ok(features.ids().to_vec()), |path| read_ids(&path))?;
        let captions = Model::load(&self.run, self.device.device)?.caption(
            &features,
            &ids,
            progress::reporter(),
        )?;
        if self.json {
            return write_json(out, &captions);
        }
        Ok(ids.iter().try_for_each(|id| writeln!(out, "{id}\t{}", captions[id]))?)
    }
}
