//! Which clips a growing store has, and which files they came from.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::stacked::{DESCRIPTION_FILE, Description, GROWING, IDS_FILE, whole_lines};
use crate::data::ids::without_media_ending;
use crate::data::quoted;
use crate::media::Clip;
use crate::{Error, Result};

pub(super) const SOURCES_FILE: &str = "sources.jsonl";

/// Where a clip's features came from.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Source {
    pub(super) id: String,
    pub(super) path: String,
    pub(super) fingerprint: String,
    /// Every sampled frame is one flat colour.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) blank: bool,
}

impl Source {
    pub(super) fn new(id: &str, path: &Path, fingerprint: String) -> Self {
        let path = path.canonicalize().unwrap_or(path.into()).to_string_lossy().into();
        Self { id: id.into(), path, fingerprint, blank: false }
    }
}

#[derive(Default)]
pub(super) struct Catalogue {
    pub(super) rows: BTreeMap<String, usize>,
    pub(super) sources: BTreeMap<String, Source>,
}

/// By id. A later line replaces an earlier one, and a clip whose line is damaged has none.
pub(super) fn read_sources(store: &Path) -> Result<BTreeMap<String, Source>> {
    let lines = whole_lines(&store.join(SOURCES_FILE))?;
    let sources = lines.iter().filter_map(|line| serde_json::from_str::<Source>(line).ok());
    Ok(sources.map(|source| (source.id.clone(), source)).collect())
}

/// The videos and pictures that a store was extracted from and that are still there, with the
/// fingerprints that they had.
pub(crate) fn source_clips(store: &Path) -> Result<impl Iterator<Item = (Clip, String)>> {
    let sources = if store.is_dir() { read_sources(store)? } else { BTreeMap::new() };
    Ok(sources.into_values().filter_map(|Source { id, path, fingerprint, .. }| {
        let is_folder = std::fs::metadata(&path).ok()?.is_dir();
        let is_clip = is_folder || without_media_ending(&path) != path;
        is_clip.then(|| (Clip { id, path: path.into(), is_folder, ..Clip::default() }, fingerprint))
    }))
}

impl Catalogue {
    /// Empty if the store has not been begun. An error if it cannot take the `wanted` features.
    pub(super) fn read(store: &Path, wanted: &Description) -> Result<Self> {
        if !store.join(DESCRIPTION_FILE).exists() {
            return crate::storage::check_claimable(store, DESCRIPTION_FILE, "feature store")
                .map(|()| Self::default());
        }
        let stored = Description::read(&store.join(DESCRIPTION_FILE))?;
        if stored.version != GROWING {
            return Err(Error::in_file(
                store,
                "this store was saved whole, and cannot grow; choose another folder",
            ));
        }
        if stored != *wanted {
            let [stored, wanted] =
                [&stored, wanted].map(|Description { backbone, grid, sampled_frames, .. }| {
                    let frames = sampled_frames
                        .map_or("imported".into(), |count| format!("clips.frames={count}"));
                    format!("{backbone} (backbone.grid={grid}, {frames})")
                });
            let problem = format!(
                "this store holds features of {stored}, not of {wanted}; use its settings, or choose another folder"
            );
            return Err(Error::in_file(store, problem));
        }
        let rows = whole_lines(&store.join(IDS_FILE))?.into_iter().zip(0..).collect();
        Ok(Self { rows, sources: read_sources(store)? })
    }

    /// Whether it has this very clip. An error if it has another file's under the same id.
    pub(super) fn has(&self, source: &Source) -> Result<bool> {
        match self.sources.get(&source.id).filter(|_| self.rows.contains_key(&source.id)) {
            Some(stored) if stored.fingerprint == source.fingerprint => Ok(true),
            Some(stored) if stored.path != source.path => Err(Error::in_file(
                source.path.as_ref(),
                format!(
                    "the store has the id {} from {}; rename the file, or extract both into a new store",
                    quoted(&source.id),
                    stored.path
                ),
            )),
            _ => Ok(false),
        }
    }
}
