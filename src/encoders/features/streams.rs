//! Motion, video and sound. Each is a store of its own inside the image's, so any clip may lack it.

use std::collections::BTreeMap;
use std::path::Path;

use base::{Error, Result};
use candle_core::Tensor;
use nn::kernels::unit_length;
use nn::{Sequences, spans_of};
use serde::{Deserialize, Serialize};

use super::array_names::Stream;
use super::centring::Shift;
use super::stacked::{IDS_FILE, whole_byte_lines};
use super::{Backbone, ClipBatch, ClipSource, FeatureStore, Stacked, StreamModel};
use crate::inputs::ids::IdIndex;

pub(super) const SIDE_STREAMS: [Stream; 3] = [Stream::Motion, Stream::Audio, Stream::Video];

pub(super) struct SideStore {
    arrays: Stacked,
    index: IdIndex,
}

/// A stream as a model was trained on it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StreamKind {
    #[serde(flatten)]
    pub(crate) model: StreamModel,
    shift: Shift,
}

pub(crate) struct StreamWidths {
    pub(crate) frame: usize,
    pub(crate) region: usize,
    pub(crate) others: Vec<(Stream, usize)>,
}

/// The centred vectors of some clips.
pub(crate) struct ClipStreams {
    pub(crate) frames: Sequences,
    pub(crate) regions: Sequences,
    /// For each of the model's kinds; `None` if none of these clips has it.
    pub(crate) others: Vec<Option<Sequences>>,
}

impl SideStore {
    pub(super) fn new(arrays: Stacked) -> Self {
        Self { index: IdIndex::new(arrays.ids()), arrays }
    }

    pub(super) fn all_in(store: &Path) -> Result<BTreeMap<Stream, Self>> {
        let mut all = BTreeMap::new();
        for stream in SIDE_STREAMS {
            let folder = store.join(stream.name());
            if FeatureStore::is_stacked(&folder)
                && !whole_byte_lines(&folder.join(IDS_FILE))?.is_empty()
            {
                all.insert(stream, Self::new(Stacked::open(&folder)?));
            }
        }
        Ok(all)
    }

    pub(super) fn find(&self, id: &str) -> Option<(&Stacked, usize)> {
        Some((&self.arrays, self.index.find(id)?))
    }

    pub(super) fn made_by(&self) -> (&str, usize) {
        (&self.arrays.metadata.backbone, self.arrays.frame_width())
    }
}

impl StreamKind {
    /// The side streams that at least one of the clips at `rows` has.
    pub(crate) fn all_of(store: &FeatureStore, rows: &[usize]) -> Result<Vec<Self>> {
        let mut kinds = Vec::new();
        for stream in SIDE_STREAMS {
            let Some(side) = store.side_stores(stream).next() else { continue };
            let (name, width) = side.made_by();
            let model = StreamModel { stream, name: name.into() };
            check(store, &model, width)?;
            let clips = || rows.iter().map(|&row| store.stream(stream, row));
            if clips().any(|vectors| !vectors.is_ok_and(|vectors| vectors.is_empty())) {
                kinds.push(Self { model, shift: Shift::of(clips(), width)? });
            }
        }
        Ok(kinds)
    }

    pub(crate) fn width(&self) -> usize {
        self.shift.mean.len()
    }
}

impl StreamModel {
    pub(crate) fn is_in(&self, store: &FeatureStore) -> bool {
        store.stream_model(self.stream).is_some()
    }
}

/// Refuses a store whose stream was made by another model, or has another width.
fn check(store: &FeatureStore, model: &StreamModel, width: usize) -> Result<()> {
    check_sides(store.side_stores(model.stream), store, model, width)
}

pub(super) fn check_sides<'s>(
    sides: impl Iterator<Item = &'s SideStore>,
    store: &FeatureStore,
    model: &StreamModel,
    width: usize,
) -> Result<()> {
    let mut made = sides.map(SideStore::made_by);
    let Some((other, other_width)) = made.find(|made| *made != (model.name.as_str(), width)) else {
        return Ok(());
    };
    let (stream, name) = (model.stream.name(), &model.name);
    let problem = format!(
        "there is {stream} from {other} (width {other_width}), where {name} (width {width}) is needed; extract all with one model"
    );
    Err(Error::in_file(store.path(), problem))
}

impl StreamWidths {
    pub(crate) fn new(backbone: &Backbone, kinds: &[StreamKind]) -> Self {
        let others = kinds.iter().map(|kind| (kind.model.stream, kind.width())).collect();
        Self { frame: backbone.frame_width, region: backbone.region_width, others }
    }
}

impl ClipSource<'_> {
    /// `batch` must be [`ClipSource::batch`] of these `rows`.
    pub(crate) fn streams(
        &self,
        rows: &[usize],
        batch: &ClipBatch,
        kinds: &[StreamKind],
    ) -> Result<ClipStreams> {
        let read = |shift: &Shift, vectors: &dyn Fn(usize) -> Result<Vec<f32>>| -> Result<_> {
            let width = shift.mean.len();
            let clips = rows.iter().map(|&row| Ok(shift.apply(unit_length(vectors(row)?, width))));
            let clips = clips.collect::<Result<Vec<_>>>()?;
            let spans = spans_of(clips.iter().map(|clip| clip.len() / width));
            let rows = Tensor::from_vec(clips.concat(), ((), width), self.device)?;
            Ok(Sequences { rows, spans })
        };
        let other = |kind: &StreamKind| {
            check(self.store, &kind.model, kind.width())?;
            let found = read(&kind.shift, &|row| self.store.stream(kind.model.stream, row))?;
            Ok((found.rows.elem_count() > 0).then_some(found))
        };
        Ok(ClipStreams {
            frames: read(&self.centring.frames, &|row| self.store.frames(row))?,
            regions: Sequences::of_length(batch.regions.flatten_to(1)?, batch.regions.dim(1)?)?,
            others: kinds.iter().map(other).collect::<Result<_>>()?,
        })
    }
}
