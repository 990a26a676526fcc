//! Clips as vectors: one for each frame, and one for each region of a grid.

pub(crate) mod array_files;
mod array_names;
mod catalogue;
mod centring;
mod embedding;
mod extraction;
mod flow;
mod grid_flow;
mod import;
mod locks;
mod memory;
mod motion;
mod sketch;
mod sorting;
mod sources;
mod stacked;
mod store;
mod stream_models;
mod stream_stores;
mod streams;
mod views;
mod writer;

use std::fmt;

use serde::{Deserialize, Serialize};

use super::RegionSpan;

#[cfg(test)]
pub(crate) use array_names::Stream;
pub(crate) use centring::{Centring, ClipBatch, ClipSource};
pub use extraction::Extraction;
pub(crate) use extraction::Extractor;
pub(crate) use import::import;
pub(crate) use memory::LoadedEncoders;
pub(crate) use sketch::Sketch;
pub(crate) use sources::source_clips;
pub(crate) use stacked::Stacked;
pub use store::FeatureStore;
pub(crate) use store::id_in_run;
pub(crate) use stream_models::{StreamEncoder, StreamModel, StreamSettings};
pub(crate) use streams::{ClipStreams, StreamKind, StreamWidths};
pub(crate) use views::{ClipViews, Scales, Views};

/// The backbone of imported features that name none.
const UNNAMED: &str = "imported";

/// What made a store's features. A model reads only features like those it was trained on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Backbone {
    pub(crate) name: String,
    pub(crate) grid: usize,
    pub(crate) frame_width: usize,
    pub(crate) region_width: usize,
    #[serde(default)]
    pub(crate) regions: RegionSpan,
}

impl Backbone {
    /// Whether features from `other` can be mixed with these. Grids may differ, since attention
    /// takes any number of regions.
    pub(crate) fn accepts(&self, other: &Self) -> bool {
        (self.name == other.name || other.is_unnamed())
            && (self.frame_width, self.region_width) == (other.frame_width, other.region_width)
    }

    pub(crate) fn is_unnamed(&self) -> bool {
        self.name == UNNAMED
    }
}

impl fmt::Display for Backbone {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, grid, frame_width, region_width, .. } = self;
        write!(
            formatter,
            "{name} (frames of width {frame_width}, {grid} × {grid} regions of width {region_width})"
        )
    }
}
