//! The stacked form of features: a folder of two arrays with a row for each clip.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use base::{Error, Result, quoted};
use half::f16;
use memmap2::Mmap;
use npyz::WriterBuilder;
use serde::{Deserialize, Serialize};

use super::locks::RowLock;
use crate::encoders::{ClipFeatures, RegionSpan};
use crate::inputs::arrays::{self, NpyHeader, Number};
use crate::inputs::read_ids;
use crate::job::storage;

/// Arrays that were saved whole, as users do with NumPy.
const WHOLE: i64 = 1;
/// Arrays that grow: a row counts once `ids.txt` has a whole line for it.
pub(super) const GROWING: i64 = 2;
pub(super) const METADATA_FILE: &str = "features.toml";
pub(super) const IDS_FILE: &str = "ids.txt";
pub(super) const FRAMES_FILE: &str = "frames.npy";
pub(super) const REGIONS_FILE: &str = "regions.npy";

/// Memory-mapped features. Row `i` of both arrays belongs to clip `ids()[i]`.
pub(crate) struct Stacked {
    folder: PathBuf,
    pub(super) metadata: StoreMetadata,
    ids: Vec<String>,
    frames: Array,
    regions: Array,
    _lock: Option<RowLock>,
}

impl Stacked {
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        // First, since Windows lets nobody read a file that another has locked.
        let lock = Some(RowLock::for_reading(folder)?);
        let metadata = StoreMetadata::read(&folder.join(METADATA_FILE))?;
        let (ids_file, grows) = (folder.join(IDS_FILE), metadata.version == GROWING);
        let ids = if grows { whole_lines(&ids_file)? } else { read_ids(&ids_file)? };
        if ids.is_empty() {
            let problem = "this store has no clips yet; run `capsprout extract`";
            return Err(Error::in_file(folder, problem));
        }
        let frames = Array::open(folder.join(FRAMES_FILE), ids.len(), grows)?;
        let regions = Array::open(folder.join(REGIONS_FILE), ids.len(), grows)?;
        let (grid, found) = (metadata.grid, regions.vectors_per_clip);
        if grid.checked_mul(grid) != Some(found) {
            let problem = format!(
                "a clip has {found} regions, but {METADATA_FILE} gives a grid of {grid} × \
                 {grid}; correct `grid`"
            );
            return Err(Error::in_file(&regions.path, problem));
        }
        Ok(Self { folder: folder.into(), metadata, ids, frames, regions, _lock: lock })
    }

    /// Holds clips' features, rounded to f16 as on disk. `None` if there are no clips.
    pub(super) fn in_memory(
        metadata: StoreMetadata,
        clips: Vec<(String, ClipFeatures)>,
    ) -> Option<Self> {
        let stack = |part: fn(&ClipFeatures) -> &arrays::Array| {
            let values = clips.iter().flat_map(|clip| &part(&clip.1).values);
            let bytes = Vec::from_iter(values.flat_map(|&own| f16::from_f32(own).to_le_bytes()));
            let &[vectors_per_clip, width] = &part(&clips.first()?.1).shape[..] else {
                return None;
            };
            Some(Array {
                path: metadata.backbone.clone().into(),
                bytes_per_clip: bytes.len() / clips.len(),
                bytes: Box::new(bytes),
                data_start: 0,
                vectors_per_clip,
                width,
                number: Number::F16,
            })
        };
        let (frames, regions) = (stack(|clip| &clip.frames)?, stack(|clip| &clip.regions)?);
        let ids = clips.into_iter().map(|clip| clip.0).collect();
        Some(Self { folder: PathBuf::new(), metadata, ids, frames, regions, _lock: None })
    }

    /// Writes f32 features, indexed by clip, then frame or region, then value.
    pub(crate) fn write(
        folder: &Path,
        backbone: &str,
        grid: usize,
        ids: &[String],
        frames: &[Vec<Vec<f32>>],
        regions: &[Vec<Vec<f32>>],
    ) -> Result<()> {
        fs::create_dir_all(folder).map_err(Error::io(folder))?;
        for (name, clips) in [(FRAMES_FILE, frames), (REGIONS_FILE, regions)] {
            let path = folder.join(name);
            write_array(&path, clips).map_err(Error::io(&path))?;
        }
        storage::write_lines(&folder.join(IDS_FILE), ids)?;
        StoreMetadata { version: WHOLE, ..StoreMetadata::imported(backbone, grid) }
            .write(folder)?;
        // Opening validates what was written.
        Self::open(folder).map(drop)
    }

    pub(crate) fn ids(&self) -> &[String] {
        &self.ids
    }

    pub(crate) fn frame_width(&self) -> usize {
        self.frames.width
    }

    pub(crate) fn region_width(&self) -> usize {
        self.regions.width
    }

    /// One clip's `[frames × width]` values.
    pub(crate) fn frames(&self, row: usize) -> Result<Vec<f32>> {
        self.frames.clip(row, &self.ids)
    }

    /// One clip's `[grid² × width]` values, as stored: they are not scaled to length 1.
    pub(crate) fn regions(&self, row: usize) -> Result<Vec<f32>> {
        self.regions.clip(row, &self.ids)
    }

    /// Every file that the features are read from.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let names = [METADATA_FILE, IDS_FILE, FRAMES_FILE, REGIONS_FILE];
        names.map(|name| self.folder.join(name)).into()
    }
}

/// The lines that end in a line break; none if there is no file.
pub(super) fn whole_byte_lines(path: &Path) -> Result<Vec<Vec<u8>>> {
    let bytes = if path.exists() { fs::read(path).map_err(Error::io(path))? } else { vec![] };
    let lines =
        bytes.split_inclusive(|&byte| byte == b'\n').filter_map(|line| line.strip_suffix(b"\n"));
    Ok(lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line).into()).collect())
}

/// [`whole_byte_lines`] of a file that we wrote in UTF-8.
pub(super) fn whole_lines(path: &Path) -> Result<Vec<String>> {
    let text = |line| String::from_utf8(line).map_err(|cause| storage::damaged(path, cause));
    whole_byte_lines(path)?.into_iter().map(text).collect()
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct StoreMetadata {
    /// Checked before the rest is read, since a newer form may have other keys.
    #[serde(skip_deserializing)]
    pub(super) version: i64,
    pub(super) backbone: String,
    pub(super) grid: usize,
    /// How many evenly spaced frames were taken from each clip, if that is known.
    pub(super) sampled_frames: Option<usize>,
    #[serde(default, rename = "regions_from", skip_serializing_if = "RegionSpan::is_first_frame")]
    pub(super) regions: RegionSpan,
}

impl StoreMetadata {
    pub(super) fn imported(backbone: &str, grid: usize) -> Self {
        let regions = RegionSpan::FirstFrame;
        Self { version: GROWING, backbone: backbone.into(), grid, sampled_frames: None, regions }
    }

    pub(super) fn growing(backbone: &str, grid: usize, frames: usize) -> Self {
        Self { sampled_frames: Some(frames), ..Self::imported(backbone, grid) }
    }

    /// `None` if the store has not been begun.
    pub(super) fn of(store: &Path) -> Result<Option<Self>> {
        let path = store.join(METADATA_FILE);
        path.exists().then(|| Self::read(&path)).transpose()
    }

    pub(super) fn read(path: &Path) -> Result<Self> {
        let invalid = |cause: toml::de::Error| {
            let cause = cause.to_string();
            let fix = "write backbone = \"NAME\" and grid = N, the regions along one side";
            Error::in_file(path, format!("{}; {fix}", cause.trim_end()))
        };
        let text = String::from_utf8(fs::read(path).map_err(Error::io(path))?)
            .map_err(|_| Error::in_file(path, "this is not UTF-8, as TOML must be; save it so"))?;
        let table: toml::Table = text.trim_start_matches('\u{feff}').parse().map_err(invalid)?;
        let problem = match table.get("version").map_or(Some(WHOLE), toml::Value::as_integer) {
            Some(version @ WHOLE..=GROWING) => {
                return Ok(Self { version, ..table.try_into().map_err(invalid)? });
            }
            Some(newer) if newer > GROWING => format!(
                "these features are of version {newer}, and this capsprout reads up to \
                 {GROWING}; upgrade capsprout"
            ),
            _ => format!("the version is not a whole number from 1; write version = {WHOLE}"),
        };
        Err(Error::in_file(path, problem))
    }

    pub(super) fn write(&self, folder: &Path) -> Result<()> {
        storage::write(&folder.join(METADATA_FILE), |file| {
            file.write_all(toml::to_string(self).map_err(io::Error::other)?.as_bytes())
        })
    }
}

/// A mapped `.npy` file of shape `[clips, vectors_per_clip, width]`.
struct Array {
    path: PathBuf,
    bytes: Box<dyn AsRef<[u8]> + Send + Sync>,
    data_start: usize,
    bytes_per_clip: usize,
    vectors_per_clip: usize,
    width: usize,
    number: Number,
}

impl Array {
    fn open(path: PathBuf, clips: usize, grows: bool) -> Result<Self> {
        let file = File::open(&path).map_err(Error::io(&path))?;
        // SAFETY: the map is read-only, and the rows that count are not cut off while in use.
        let map = unsafe { Mmap::map(&file) }.map_err(Error::io(&path))?;
        let invalid = |problem: String| Error::in_file(&path, problem);
        let mut data = &map[..];
        let mut header = NpyHeader::read(&mut data).map_err(invalid)?;
        if header.is_fortran {
            let problem = "the array is in Fortran order; save numpy.ascontiguousarray(array)";
            return Err(Error::in_file(&path, problem));
        }
        let [rows, vectors_per_clip @ (1..), width @ (1..)] = header.shape[..] else {
            return Err(invalid(format!(
                "the shape is {:?}; save [clips, vectors, width] with no size 0, using \
                 array[:, None] for one vector a clip",
                header.shape
            )));
        };
        if rows != clips && !grows {
            let problem = format!("there are {rows} rows, but {IDS_FILE} has {clips} ids");
            return Err(invalid(problem + "; give each row one id"));
        }
        header.shape[0] = clips;
        let counted =
            header.bytes().filter(|_| grows).map_or(data.len(), |needed| needed.min(data.len()));
        header.check_size(counted).map_err(invalid)?;
        let (data_start, bytes_per_clip) = (map.len() - data.len(), counted / clips);
        let (bytes, number) = (Box::new(map), header.number);
        Ok(Self { path, bytes, data_start, bytes_per_clip, vectors_per_clip, width, number })
    }

    fn clip(&self, row: usize, ids: &[String]) -> Result<Vec<f32>> {
        let Some(id) = ids.get(row) else {
            return Err(Error::in_file(&self.path, format!("there is no row {row}")));
        };
        let start = self.data_start + row * self.bytes_per_clip;
        let values =
            self.number.decode(&(*self.bytes).as_ref()[start..start + self.bytes_per_clip]);
        // Without an early exit, the check is vectorised.
        if values.iter().fold(false, |found, value| found | !value.is_finite()) {
            let problem =
                format!("clip {} has NaN or infinite values; extract it again", quoted(id));
            return Err(Error::in_file(&self.path, problem));
        }
        Ok(values)
    }
}

fn write_array(path: &Path, clips: &[Vec<Vec<f32>>]) -> io::Result<()> {
    let vectors = clips.first().map_or(0, Vec::len);
    let width = clips.iter().flatten().next().map_or(0, Vec::len);
    if clips.iter().any(|clip| clip.len() != vectors || clip.iter().any(|row| row.len() != width)) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "the clips differ in shape"));
    }
    let mut writer = npyz::WriteOptions::<f32>::new()
        .default_dtype()
        .shape(&[clips.len(), vectors, width].map(|size| size as u64))
        .writer(BufWriter::new(File::create(path)?))
        .begin_nd()?;
    writer.extend(clips.iter().flatten().flatten().copied())?;
    writer.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inputs::arrays::npy;

    /// Two clips, of which the second has a NaN in its frames.
    fn folder() -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        let frames = [vec![vec![1.0], vec![2.0]], vec![vec![3.0], vec![f32::NAN]]];
        let regions = [vec![vec![5.0, 6.0]], vec![vec![7.0, 8.0]]];
        let ids = ["007".into(), "b".into()];
        Stacked::write(folder.path(), "toy", 1, &ids, &frames, &regions).unwrap();
        folder
    }

    fn open_with(name: &str, content: &[u8]) -> Result<Vec<f32>> {
        let folder = folder();
        fs::write(folder.path().join(name), content).unwrap();
        Stacked::open(folder.path())?.regions(1)
    }

    #[test]
    fn written_features_are_read_back_and_nan_names_its_clip() {
        let folder = folder();
        let features = Stacked::open(folder.path()).unwrap();
        assert_eq!(features.ids(), ["007", "b"]);
        assert_eq!((&*features.metadata.backbone, features.metadata.grid), ("toy", 1));
        assert_eq!((features.frame_width(), features.region_width()), (1, 2));
        assert_eq!(features.frames(0).unwrap(), [1.0, 2.0]);
        assert_eq!(features.regions(1).unwrap(), [7.0, 8.0]);
        assert!(features.frames(1).unwrap_err().to_string().contains("clip \"b\" has NaN"));
        assert!(features.frames(2).is_err());
        assert!(features.files().iter().all(|file| file.is_file()));
    }

    #[test]
    fn every_value_type_is_read() {
        for (kind, value) in [
            ("|i1", &(-2i8).to_le_bytes()[..]),
            ("<f2", &f16::from_f32(-2.0).to_le_bytes()),
            ("<f8", &(-2f64).to_le_bytes()),
        ] {
            let array = npy(kind, "False", "(2, 1, 1)", &value.repeat(2));
            assert_eq!(open_with(REGIONS_FILE, &array).unwrap(), [-2.0]);
        }
    }

    #[test]
    fn errors_are_named() {
        let huge = "(2, 2000000000, 2000000000)";
        for (name, content, expected) in [
            (FRAMES_FILE, npy(">f4", "False", "(2, 1, 1)", &[0; 8]), "little-endian"),
            (FRAMES_FILE, npy("<f4", "True", "(2, 1, 1)", &[0; 8]), "Fortran"),
            (FRAMES_FILE, npy("<f4", "False", "(2, 0, 1)", &[]), "no size 0"),
            (FRAMES_FILE, npy("<f4", "False", "(2, 1, 1)", &[0; 7]), "7 bytes"),
            (FRAMES_FILE, npy("<f4", "False", huge, &[]), "do not fit"),
            (FRAMES_FILE, vec![], "not a NumPy array"),
            (IDS_FILE, "a".into(), "has 1 ids"),
            (IDS_FILE, "a\na".into(), "also on line 1"),
            (METADATA_FILE, "backbone = 'a'\ngrid = 2\nnote = 1".into(), "grid of 2 × 2"),
            (METADATA_FILE, b"backbone = '\xe9'\ngrid = 1".into(), "not UTF-8"),
            (METADATA_FILE, "version = 3".into(), "upgrade capsprout"),
        ] {
            let message = open_with(name, &content).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
