//! Clips as vectors: one for each frame, and one for each region of a grid.

mod centring;
pub(crate) mod pixels;
mod stacked;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Result;
pub(crate) use centring::{Centring, ClipBatch, ClipSource};
pub(crate) use stacked::Stacked;

/// A folder of stored features. It is memory-mapped, and must not change while it is open.
pub struct FeatureStore {
    folder: PathBuf,
    arrays: Stacked,
    rows: BTreeMap<String, usize>,
}

/// What made a store's features. A model reads only features like those it was trained on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Backbone {
    pub(crate) name: String,
    pub(crate) grid: usize,
    pub(crate) frame_width: usize,
    pub(crate) region_width: usize,
}

impl FeatureStore {
    /// Opens a folder of `features.toml`, `ids.txt`, `frames.npy` and `regions.npy`.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        let arrays = Stacked::open(folder.as_ref())?;
        let rows = arrays.ids().iter().cloned().zip(0..).collect();
        Ok(Self { folder: folder.as_ref().into(), arrays, rows })
    }

    /// The ids of its clips, in stored order.
    pub fn ids(&self) -> &[String] {
        self.arrays.ids()
    }

    /// A clip's row. `clip.avi` finds `clip`, unless there is a clip of that very name.
    pub(crate) fn row(&self, id: &str) -> Option<usize> {
        const MEDIA: [&str; 10] =
            ["mp4", "avi", "mkv", "mov", "webm", "mpg", "gif", "jpg", "jpeg", "png"];
        let stem = || {
            id.rsplit_once('.')
                .filter(|(_, ending)| MEDIA.contains(&ending.to_lowercase().as_str()))
        };
        self.rows.get(id).or_else(|| self.rows.get(stem()?.0)).copied()
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn files(&self) -> Vec<PathBuf> {
        self.arrays.files()
    }

    pub(crate) fn backbone(&self) -> Backbone {
        Backbone {
            name: self.arrays.backbone().to_owned(),
            grid: self.arrays.grid(),
            frame_width: self.arrays.frame_width(),
            region_width: self.arrays.region_width(),
        }
    }
}

impl fmt::Display for Backbone {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, grid, frame_width, region_width } = self;
        write!(
            formatter,
            "{name} (frames of width {frame_width}, {grid} × {grid} regions of width {region_width})"
        )
    }
}
