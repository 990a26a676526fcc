//! Which clips a growing store has.

use std::collections::BTreeMap;
use std::path::Path;

use base::{Error, Result, quoted};

use super::sources::{Source, read_sources};
use super::stacked::{GROWING, IDS_FILE, METADATA_FILE, StoreMetadata, whole_lines};

#[derive(Default)]
pub(super) struct Catalogue {
    pub(super) rows: BTreeMap<String, usize>,
    pub(super) sources: BTreeMap<String, Source>,
}

impl Catalogue {
    /// Empty if the store has not been begun. An error if it cannot take the `wanted` features.
    pub(super) fn read(store: &Path, wanted: &StoreMetadata) -> Result<Self> {
        if !store.join(METADATA_FILE).exists() {
            return crate::job::storage::check_claimable(store, METADATA_FILE, "feature store")
                .map(|()| Self::default());
        }
        let stored = StoreMetadata::read(&store.join(METADATA_FILE))?;
        if stored.version != GROWING {
            return Err(Error::in_file(
                store,
                "this store was saved whole, and cannot grow; choose another folder",
            ));
        }
        if stored != *wanted {
            let [stored, wanted] = [&stored, wanted].map(
                |StoreMetadata { backbone, grid, sampled_frames, .. }| {
                    let frames = sampled_frames
                        .map_or("imported".into(), |count| format!("clips.frames={count}"));
                    format!("{backbone} (backbone.grid={grid}, {frames})")
                },
            );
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
            Some(stored) if stored.has_content_of(source) => Ok(true),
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
