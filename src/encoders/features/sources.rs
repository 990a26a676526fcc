//! `sources.jsonl`: the file that each clip of a store came from, and what it held.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use base::Result;
use serde::{Deserialize, Serialize};

use super::stacked::whole_byte_lines;
use crate::inputs::ids::without_media_ending;
use crate::inputs::media::{Clip, Fingerprints, SharedVideo, Window};
use crate::job::storage;

pub(super) const SOURCES_FILE: &str = "sources.jsonl";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Source {
    pub(super) id: String,
    /// Absolute here. In the file it is relative to the store, where it can be.
    pub(super) path: String,
    pub(super) fingerprint: String,
    /// See [`Fingerprints::inside`]. Imported clips and early stores have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) inside: Option<String>,
    /// For a segment of a video.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) seconds: Option<Range<f64>>,
    /// For a segment of a folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) frames: Option<Range<usize>>,
    /// Every sampled frame is one flat colour.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) blank: bool,
}

impl Source {
    pub(super) fn new(id: &str, path: &Path, fingerprint: String) -> Self {
        let path = real(path).to_string_lossy().into();
        Self { id: id.into(), path, fingerprint, ..Self::default() }
    }

    pub(super) fn of_clip(clip: &Clip, Fingerprints { ends, inside }: Fingerprints) -> Self {
        Self {
            inside: Some(inside),
            seconds: clip.seconds(),
            frames: clip.part.clone(),
            ..Self::new(&clip.id, &clip.path, ends)
        }
    }

    /// Whether `found` matches every fingerprint that this stored source recorded.
    pub(super) fn has_content_of(&self, found: &Self) -> bool {
        self.fingerprint == found.fingerprint
            && (self.inside.is_none() || self.inside == found.inside)
    }

    /// This source as a line of the `store`'s `sources.jsonl`.
    pub(super) fn line(&self, store: &Path) -> String {
        let path = storage::relative_path(self.path.as_ref(), &real(store));
        serde_json::to_string(&Self { path, ..self.clone() }).unwrap_or_default()
    }
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or(path.into())
}

/// Where `path` leads from a `folder` that has no links in it.
fn resolved(path: &str, folder: &Path) -> String {
    let mut whole = folder.to_owned();
    for part in Path::new(path).components() {
        match part {
            Component::ParentDir => drop(whole.pop()),
            part => whole.push(part),
        }
    }
    whole.to_string_lossy().into()
}

/// By id. A later line replaces an earlier one, and a clip whose line is damaged has none.
pub(super) fn read_sources(store: &Path) -> Result<BTreeMap<String, Source>> {
    let (lines, folder) = (whole_byte_lines(&store.join(SOURCES_FILE))?, real(store));
    let sources = lines.iter().filter_map(|line| serde_json::from_slice::<Source>(line).ok());
    let entry =
        |own: Source| (own.id.clone(), Source { path: resolved(&own.path, &folder), ..own });
    Ok(sources.map(entry).collect())
}

/// The videos and pictures that a store was extracted from and that are still there, with the
/// fingerprints that they had.
pub(crate) fn source_clips(store: &Path) -> Result<impl Iterator<Item = (Clip, String)>> {
    let sources = if store.is_dir() { read_sources(store)? } else { BTreeMap::new() };
    let mut videos = BTreeMap::<String, SharedVideo>::new();
    Ok(sources.into_values().filter_map(move |source| {
        let Source { id, path, fingerprint, seconds, frames: part, .. } = source;
        let is_folder = std::fs::metadata(&path).ok()?.is_dir();
        let is_clip = is_folder || without_media_ending(&path) != path;
        let window = seconds.map(|seconds| Window {
            seconds,
            video: videos.entry(path.clone()).or_default().clone(),
        });
        let clip = Clip { id, path: path.into(), is_folder, window, part, ..Clip::default() };
        is_clip.then_some((clip, fingerprint))
    }))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_relative_where_it_shares_a_folder_with_the_store() {
        let store = Path::new("/home/ann/run/features");
        let way = storage::relative_path("/home/ann/clips/a.mp4".as_ref(), store);
        assert_eq!(way, "../../clips/a.mp4");
        assert_eq!(resolved(&way, store), "/home/ann/clips/a.mp4");
        assert_eq!(resolved("/mnt/a.mp4", store), "/mnt/a.mp4");
    }
}
