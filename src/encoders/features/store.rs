//! Stored features, read by row.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use base::{Error, Result};
use nn::kernels::unit_length;
use tempfile::TempDir;

use super::array_names::Stream;
use super::sources::read_sources;
use super::stacked::{IDS_FILE, METADATA_FILE};
use super::streams::SideStore;
use super::{Backbone, Stacked, StreamModel, array_files, import, motion};
use crate::inputs::ids::IdIndex;
use crate::job::Events;

/// A folder of stored features. It is memory-mapped. While it is open, [`extract`](crate::extract)
/// can add clips to it, but refuses to replace any.
pub struct FeatureStore {
    path: PathBuf,
    /// One for each data set. Rows run on from one to the next.
    parts: Vec<Part>,
    ids: Vec<String>,
    pub(crate) index: IdIndex,
    /// With the finest grid of the parts.
    pub(crate) backbone: Backbone,
}

struct Part {
    arrays: Stacked,
    streams: BTreeMap<Stream, SideStore>,
    /// The ids of the clips that show nothing.
    blank: BTreeSet<String>,
    /// Holds the arrays, if they were imported on opening.
    _scratch: Option<TempDir>,
}

/// In a run of several data `sets`, an id starts with the name of its own.
pub(crate) fn id_in_run(id: &str, set: &str, sets: usize) -> String {
    if sets > 1 { format!("{set}/{id}") } else { id.into() }
}

/// A folder for a store that lasts only as long as a job. Its name has the process id, so that a
/// program which exits in the middle of the job can find and remove it.
fn temporary_folder() -> Result<TempDir> {
    let prefix = format!("capsprout-{}-", std::process::id());
    TempDir::with_prefix(prefix).map_err(Error::io(&std::env::temp_dir()))
}

impl FeatureStore {
    /// Opens a folder that [`extract`](crate::extract) wrote, or any of `features.toml`,
    /// `ids.txt`, `frames.npy` and `regions.npy`. Arrays in other forms, in a file or a folder,
    /// are first imported into a temporary store.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        let (path, mut scratch) = (folder.as_ref(), None);
        if !Self::is_stacked(path) {
            let files = Self::files_of(path)?;
            let folder = scratch.insert(temporary_folder()?);
            let imported = import::import(&files, "", folder.path(), &mut Events(&mut |_| {}))?;
            if let Some(problem) = imported.skipped.into_iter().next() {
                let advice = "or go on without it by `capsprout extract`";
                return Err(Error::Invalid(format!("{problem}, {advice}")));
            }
        }
        let folder = scratch.as_ref().map_or(path, TempDir::path);
        let (arrays, sources) = (Stacked::open(folder)?, read_sources(folder)?);
        let files = sources.values().map(|source| (source.id.as_str(), source.path.as_ref()));
        let blank = sources.values().filter(|source| source.blank).map(|source| source.id.clone());
        let mut store = Self::of_arrays(arrays, SideStore::all_in(folder)?, blank.collect());
        store.parts[0]._scratch = scratch;
        Ok(Self { path: path.into(), index: store.index.with_files(files), ..store })
    }

    pub(super) fn of_arrays(
        arrays: Stacked,
        streams: BTreeMap<Stream, SideStore>,
        blank: BTreeSet<String>,
    ) -> Self {
        let backbone = Backbone {
            name: arrays.metadata.backbone.clone(),
            grid: arrays.metadata.grid,
            frame_width: arrays.frame_width(),
            region_width: arrays.region_width(),
            regions: arrays.metadata.regions,
        };
        let ids = arrays.ids().to_vec();
        let parts = vec![Part { arrays, streams, blank, _scratch: None }];
        Self { path: "these clips".into(), parts, index: IdIndex::new(&ids), ids, backbone }
    }

    /// The ids of its clips, in stored order.
    pub fn ids(&self) -> &[String] {
        &self.ids
    }

    pub(crate) fn is_stacked(path: &Path) -> bool {
        path.join(METADATA_FILE).exists()
    }

    /// Every file that the features are read from.
    pub(crate) fn files_of(path: &Path) -> Result<Vec<PathBuf>> {
        if Self::is_stacked(path) {
            return Ok(Stacked::open(path)?.files());
        }
        let files = array_files::find(path)?;
        if files.is_empty() || path.join(IDS_FILE).exists() {
            let problem = format!(
                "there is no {METADATA_FILE} here, nor arrays by clip; name a store that \
                 `capsprout extract` made, or give clips with --videos"
            );
            return Err(Error::in_file(path, problem));
        }
        Ok(files)
    }

    /// The stores one after another.
    pub(crate) fn joined(stores: Vec<(String, Self)>) -> Result<Self> {
        let sets = stores.len();
        let mut named = stores.into_iter().map(|(name, mut store)| {
            store.ids.iter_mut().for_each(|id| *id = id_in_run(id, &name, sets));
            store
        });
        let mut all = named.next().ok_or_else(|| Error::Invalid("there are no clips".into()))?;
        for Self { path, parts, ids, backbone, .. } in named {
            if !(all.backbone.accepts(&backbone) && backbone.accepts(&all.backbone)) {
                let (other, first) = (all.path.display(), &all.backbone);
                let problem = format!(
                    "these features are from {backbone}, but those of {other} from {first}; \
                     extract all with one backbone"
                );
                return Err(Error::in_file(&path, problem));
            }
            all.backbone.grid = all.backbone.grid.max(backbone.grid);
            all.parts.extend(parts);
            all.ids.extend(ids);
            all.index = IdIndex::new(&all.ids);
        }
        Ok(all)
    }

    pub(crate) fn row(&self, id: &str) -> Option<usize> {
        self.index.find(id)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The most frames that were taken from a clip, if any store says.
    pub(crate) fn sampled_frames(&self) -> Option<usize> {
        self.parts.iter().filter_map(|part| part.arrays.metadata.sampled_frames).max()
    }

    /// Refuses a clip whose values are not finite.
    pub(crate) fn probe(&self, row: usize) -> Result<()> {
        self.frames(row).and(self.regions(row)).map(drop)
    }

    /// Whether every frame that was sampled from the clip in this `row` of [`ids`](Self::ids) is
    /// one flat colour. False where the store does not say, as for imported features.
    pub fn is_blank(&self, row: usize) -> bool {
        let (Part { arrays, blank, .. }, row) = self.locate(row);
        arrays.ids().get(row).is_some_and(|id| blank.contains(id))
    }

    pub(crate) fn frames(&self, row: usize) -> Result<Vec<f32>> {
        let (Part { arrays, .. }, row) = self.locate(row);
        arrays.frames(row)
    }

    /// A part with a coarser grid repeats its cells.
    pub(crate) fn regions(&self, row: usize) -> Result<Vec<f32>> {
        let (Part { arrays, .. }, row) = self.locate(row);
        let (regions, own, grid) = (arrays.regions(row)?, arrays.metadata.grid, self.backbone.grid);
        if own == grid {
            return Ok(regions);
        }
        let width = self.backbone.region_width;
        let nearest = |line: usize| (2 * line + 1) * own / (2 * grid);
        let source = |cell: usize| nearest(cell / grid) * own + nearest(cell % grid);
        let cell = |cell: usize| &regions[source(cell) * width..][..width];
        Ok((0..grid * grid).flat_map(cell).copied().collect())
    }

    pub(super) fn side_stores(&self, stream: Stream) -> impl Iterator<Item = &SideStore> {
        self.parts.iter().filter_map(move |part| part.streams.get(&stream))
    }

    /// What made the video stream, and the width of its vectors.
    pub(crate) fn video_model(&self) -> Option<(StreamModel, usize)> {
        Some((
            self.stream_model(Stream::Video)?,
            self.side_stores(Stream::Video).next()?.made_by().1,
        ))
    }

    /// What made a stream, if any part has it.
    pub(super) fn stream_model(&self, stream: Stream) -> Option<StreamModel> {
        self.side_stores(stream).next().map(|side| StreamModel::new(stream, side.made_by().0))
    }

    /// The arrays of a clip's stream, and its row in them. `None` if the clip lacks the stream,
    /// or has it from another model than the first data set that has it.
    pub(super) fn side_row(&self, stream: Stream, row: usize) -> Option<(&Stacked, usize)> {
        let (Part { arrays, streams, .. }, row) = self.locate(row);
        let (own, first) = (streams.get(&stream)?, self.side_stores(stream).next()?);
        own.find(&arrays.ids()[row]).filter(|_| own.made_by() == first.made_by())
    }

    /// Vectors of length 1. Empty if the clip lacks the stream.
    pub(super) fn stream(&self, stream: Stream, row: usize) -> Result<Vec<f32>> {
        let Some((arrays, row)) = self.side_row(stream, row) else { return Ok(vec![]) };
        Ok(unit_length(arrays.frames(row)?, arrays.frame_width()))
    }

    /// Each region's share of a clip's moving actor. `None` if the store does not say.
    pub(super) fn movement(&self, row: usize) -> Result<Option<Vec<f32>>> {
        let found = self.side_row(Stream::Motion, row);
        let Some((arrays, row)) = found.filter(|own| own.0.metadata.backbone == motion::NAME)
        else {
            return Ok(None);
        };
        Ok(Some(motion::actor_shares(&arrays.regions(row)?, self.backbone.grid)))
    }

    /// The part that holds `row`, and the row within that part.
    fn locate(&self, mut row: usize) -> (&Part, usize) {
        let mut part = 0;
        while part + 1 < self.parts.len() && row >= self.parts[part].arrays.ids().len() {
            row -= self.parts[part].arrays.ids().len();
            part += 1;
        }
        (&self.parts[part], row)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blank_clips_are_known_by_row_in_joined_stores() {
        let root = tempfile::tempdir().unwrap();
        let store = |name: &str, sources: &str| {
            let (folder, values) = (root.path().join(name), vec![vec![vec![1.0]]; 2]);
            Stacked::write(&folder, "toy", 1, &["a".into(), "b".into()], &values, &values).unwrap();
            std::fs::write(folder.join("sources.jsonl"), sources).unwrap();
            (name.to_owned(), FeatureStore::open(folder).unwrap())
        };
        let blank = "{\"id\":\"b\",\"path\":\"b.png\",\"fingerprint\":\"1\",\"blank\":true}\n";
        let all = FeatureStore::joined(vec![store("x", ""), store("y", blank)]).unwrap();
        let is_blank = [0, 1, 2, 3, 4].map(|row| all.is_blank(row));
        assert_eq!(is_blank, [false, false, false, true, false]);
    }

    #[test]
    fn joined_stores_keep_their_clips_apart_and_share_the_finest_grid() {
        let root = tempfile::tempdir().unwrap();
        let store = |name: &str, backbone: &str, grid: usize| {
            let regions = [(0..grid * grid).map(|cell| vec![cell as f32]).collect()];
            let folder = root.path().join(name);
            Stacked::write(&folder, backbone, grid, &["a".into()], &[vec![vec![1.0]]], &regions)
                .unwrap();
            (name.to_owned(), FeatureStore::open(folder).unwrap())
        };
        let all = FeatureStore::joined(vec![store("x", "toy", 4), store("y", "toy", 2)]).unwrap();
        assert_eq!(all.ids(), ["x/a", "y/a"]);
        assert_eq!(all.regions(0).unwrap()[15], 15.0);
        assert_eq!(all.regions(1).unwrap()[4..12], [0.0, 0.0, 1.0, 1.0, 2.0, 2.0, 3.0, 3.0]);
        let mixed = FeatureStore::joined(vec![store("p", "toy", 1), store("q", "other", 1)]);
        assert!(mixed.err().unwrap().to_string().contains("from other (frames"));
    }
}
