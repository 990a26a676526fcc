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
            let problem = "this store was saved whole, and cannot grow; choose another folder";
            return Err(Error::in_file(store, problem));
        }
        if stored != *wanted {
            let describe =
                |StoreMetadata { backbone, grid, sampled_frames, .. }: &StoreMetadata| {
                    let frames =
                        sampled_frames.map_or("imported".into(), |n| format!("clips.frames={n}"));
                    format!("{backbone} (backbone.grid={grid}, {frames})")
                };
            let (stored, wanted) = (describe(&stored), describe(wanted));
            let problem = format!(
                "this store holds features of {stored}, not of {wanted}; use its settings, or choose another folder"
            );
            return Err(Error::in_file(store, problem));
        }
        let rows = whole_lines(&store.join(IDS_FILE))?.into_iter().zip(0..).collect();
        Ok(Self { rows, sources: read_sources(store)? })
    }

    /// Whether the store has this clip, unchanged. An error if another file's clip has its id.
    pub(super) fn has(&self, source: &Source) -> Result<bool> {
        match self.sources.get(&source.id).filter(|_| self.rows.contains_key(&source.id)) {
            Some(stored) if stored.has_content_of(source) => Ok(true),
            Some(Source { path, .. }) if *path != source.path => {
                let id = quoted(&source.id);
                let fix = "rename the file, or extract both into a new store";
                let problem = format!("the store has the id {id} from {path}; {fix}");
                Err(Error::in_file(source.path.as_ref(), problem))
            }
            _ => Ok(false),
        }
    }
}
