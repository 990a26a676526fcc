//! Extraction, as a config sets it.

use std::path::{Path, PathBuf};

use base::{Error, Result};

use super::Config;
use super::config::Settings;
use crate::encoders::features::{Extraction, Extractor, FeatureStore, array_files, import};
use crate::encoders::{Pretrained, SIGLIP};
use crate::inputs::media::{self, Clip};
use crate::job::{Device, Event, Events, ranks};

/// Adds the features of videos, images, folders of frames, and folders of any of those to the
/// store `out`, by the config's `backbone` and `clips` settings. If `paths` hold arrays instead
/// (npy, npz, HDF5 or safetensors), they are imported as features of the backbone so named.
///
/// Clips that the store has are not read again, and one that cannot be read stops nothing.
///
/// # Errors
///
/// If a path holds no clips, ffmpeg or the backbone is missing, or `out` holds other files or
/// features of another kind.
pub fn extract(
    paths: &[PathBuf],
    out: impl AsRef<Path>,
    config: &Config,
    device: Device,
    mut on_event: impl FnMut(&Event),
) -> Result<Extraction> {
    let (out, settings, events) = (out.as_ref(), &config.0, &mut config.warning(&mut on_event));
    if let Some(store) = paths.iter().find(|path| FeatureStore::is_stacked(path)) {
        let problem = "this is a feature store already; give it to --features as it is";
        return Err(Error::in_file(store, problem));
    }
    let found = if paths.iter().any(|path| array_files::is_array_file(path)) {
        Err(Error::Invalid("give arrays or clips, not both".into()))
    } else {
        media::find_clips(paths, settings.layout(false), events)
    };
    let error = match found {
        Ok(clips) => return extract_clips(&clips, out, config, device, events),
        Err(error) => error,
    };
    let files = paths.iter().map(|path| array_files::find(path)).collect::<Result<Vec<_>>>()?;
    if files.is_empty() || files.iter().any(Vec::is_empty) {
        return Err(error);
    }
    ranks::lead(|| import(&files.concat(), &settings.backbone.model, out, events))
}

/// Adds clips that have been found already to the store `out`.
pub(super) fn extract_clips(
    clips: &[Clip],
    out: &Path,
    config: &Config,
    device: Device,
    events: &mut Events,
) -> Result<Extraction> {
    let (stored, device) = (Extractor::backbone_of(out)?, &device.open()?);
    let backbone =
        Pretrained::find(&config.0.backbone, stored.as_deref().unwrap_or(SIGLIP), events)?;
    config.0.extractor(backbone, device).run(clips, out, events)
}

impl Settings {
    pub(super) fn extractor<'a>(
        &'a self,
        backbone: Pretrained,
        device: &'a candle_core::Device,
    ) -> Extractor<'a> {
        Extractor { backbone, clips: &self.clips, streams: &self.streams, device }
    }
}
