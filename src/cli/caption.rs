//! `capsprout caption`

use std::io::Write;
use std::path::PathBuf;

use capsprout::{FeatureStore, Model, read_ids};
use clap::Args;

use super::options::{BackboneOption, DeviceOption, apply_change};
use super::{progress, remember_skipped, write_json};

#[derive(Args)]
pub(super) struct Caption {
    /// A run folder
    run: PathBuf,
    /// Videos, images, folders of frames, or folders of those
    #[arg(value_name = "PATH", required_unless_present = "features", conflicts_with_all = ["features", "ids"])]
    paths: Vec<PathBuf>,
    /// Stored features, instead of files
    #[arg(long, value_name = "STORE")]
    features: Option<PathBuf>,
    /// The ids to caption, one a line [default: every clip of the store]
    #[arg(long, value_name = "FILE")]
    ids: Option<PathBuf>,
    /// Print {id: caption} instead of a line of id, tab and caption for each clip
    #[arg(long)]
    json: bool,
    /// Change how files are found, as clips.image_folders=stills
    #[arg(long, value_name = "SECTION.KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    backbone: BackboneOption,
    #[command(flatten)]
    device: DeviceOption,
}

impl Caption {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let mut model = Model::load(&self.run, self.device.device)?;
        self.set
            .iter()
            .try_for_each(|change| apply_change(change, |key, value| model.set(key, value)))?;
        self.backbone.setting().map_or(Ok(()), |(key, value)| model.set(key, &value))?;
        let (ids, captions, skipped) = match self.features {
            Some(features) => {
                let features = FeatureStore::open(features)?;
                let ids =
                    self.ids.map_or_else(|| Ok(features.ids().to_vec()), |path| read_ids(&path))?;
                let captions = model.caption(&features, &ids, progress::reporter())?;
                (ids, captions, vec![])
            }
            None => {
                let found = model.caption_files(&self.paths, progress::reporter())?;
                (found.captions.keys().cloned().collect(), found.captions, found.skipped)
            }
        };
        if self.json {
            write_json(out, &captions)?;
        } else {
            ids.iter().try_for_each(|id| writeln!(out, "{id}\t{}", captions[id]))?;
        }
        remember_skipped(&skipped)
    }
}
