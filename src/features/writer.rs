//! Adds clips to a store. Values reach the disk before their ids do, so a writer that is killed
//! leaves a store of whole clips, which the next one goes on with.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use half::f16;
use serde::{Deserialize, Serialize};

use super::stacked::{
    DESCRIPTION_FILE, Description, FRAMES_FILE, GROWING, IDS_FILE, REGIONS_FILE, whole_lines,
};
use crate::data::arrays::{Array, NpyHeader};
use crate::data::quoted;
use crate::{Error, Result, storage};

const SOURCES_FILE: &str = "sources.jsonl";
/// Fixed, so that the count of rows can be rewritten in place.
const HEADER_BYTES: usize = 128;

/// Where a clip's features came from.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Source {
    pub(super) id: String,
    path: String,
    fingerprint: String,
}

impl Source {
    pub(super) fn new(id: &str, path: &Path, fingerprint: String) -> Self {
        let path = path.canonicalize().unwrap_or(path.into()).to_string_lossy().into();
        Self { id: id.into(), path, fingerprint }
    }
}

pub(super) struct StoreWriter {
    folder: PathBuf,
    rows: BTreeMap<String, usize>,
    sources: BTreeMap<String, Source>,
    /// The shape of one clip in the frames and in the regions, once there is a clip.
    shapes: Option<[Vec<usize>; 2]>,
    /// Written, but not yet counted. The flag tells a new clip from a changed one.
    pending: Vec<(Source, bool)>,
    _lock: File,
}

impl StoreWriter {
    /// Opens a store of such features, or begins one in a new or empty folder.
    pub(super) fn open(folder: &Path, wanted: &Description) -> Result<Self> {
        let lock = storage::claim(folder, DESCRIPTION_FILE, "feature store", "extracting")?;
        if !folder.join(DESCRIPTION_FILE).exists() {
            wanted.write(folder)?;
        }
        let stored = Description::read(&folder.join(DESCRIPTION_FILE))?;
        if stored.version != GROWING {
            return Err(Error::in_file(
                folder,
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
            return Err(Error::in_file(folder, problem));
        }
        let ids = whole_lines(&folder.join(IDS_FILE))?;
        let sources = whole_lines(&folder.join(SOURCES_FILE))?;
        // A later line replaces an earlier one. A clip whose line is damaged is extracted again.
        let sources = sources.iter().filter_map(|line| serde_json::from_str::<Source>(line).ok());
        let shapes = if ids.is_empty() {
            None
        } else {
            // Refuses a damaged store, rather than build on it.
            super::Stacked::open(folder)?;
            Some([clip_shape(&folder.join(FRAMES_FILE))?, clip_shape(&folder.join(REGIONS_FILE))?])
        };
        Ok(Self {
            folder: folder.into(),
            rows: ids.into_iter().zip(0..).collect(),
            sources: sources.map(|source| (source.id.clone(), source)).collect(),
            shapes,
            pending: vec![],
            _lock: lock,
        })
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

    /// What is wrong with a clip's frames and regions, if anything.
    pub(super) fn fault(&self, arrays: &[Array; 2]) -> Option<String> {
        let shapes = arrays.each_ref().map(|array| array.shape.clone());
        if let Some(stored) = self.shapes.as_ref().filter(|&stored| *stored != shapes) {
            return Some(format!(
                "has frames and regions of shapes {shapes:?}, and the store {stored:?}; make all alike"
            ));
        }
        let is_finite =
            arrays.iter().flat_map(|array| &array.values).all(|value| value.is_finite());
        (!is_finite).then(|| "has NaN or infinite values; extract it again".into())
    }

    /// Writes a clip that has no [`fault`](Self::fault). It counts from the next commit.
    pub(super) fn add(&mut self, source: Source, arrays: &[Array; 2]) -> Result<()> {
        let next = self.rows.len();
        let row = *self.rows.entry(source.id.clone()).or_insert(next);
        self.shapes.get_or_insert_with(|| arrays.each_ref().map(|array| array.shape.clone()));
        for (name, array) in [FRAMES_FILE, REGIONS_FILE].into_iter().zip(arrays) {
            let bytes: Vec<u8> =
                array.values.iter().flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect();
            self.change(name, |file| {
                file.seek(SeekFrom::Start((HEADER_BYTES + row * bytes.len()) as u64))?;
                file.write_all(&bytes)
            })?;
        }
        self.sources.insert(source.id.clone(), source.clone());
        self.pending.push((source, row == next));
        Ok(())
    }

    pub(super) fn commit(&mut self) -> Result<()> {
        let pending = std::mem::take(&mut self.pending);
        let Some(shapes) = self.shapes.as_ref().filter(|_| !pending.is_empty()) else {
            return Ok(());
        };
        for (name, shape) in [FRAMES_FILE, REGIONS_FILE].into_iter().zip(shapes) {
            let (rows, vectors, width) = (self.rows.len(), shape[0], shape[1]);
            let fields = format!(
                "{{'descr': '<f2', 'fortran_order': False, 'shape': ({rows}, {vectors}, {width})}}"
            );
            let length = HEADER_BYTES - 10;
            let header = [
                &b"\x93NUMPY\x01\0"[..],
                &[length as u8, 0],
                format!("{fields:<0$}\n", length - 1).as_bytes(),
            ]
            .concat();
            self.change(name, |file| {
                file.write_all(&header)?;
                file.set_len((HEADER_BYTES + rows * vectors * width * size_of::<f16>()) as u64)?;
                file.sync_data()
            })?;
        }
        let sources =
            pending.iter().map(|entry| serde_json::to_string(&entry.0).unwrap_or_default());
        self.append_lines(SOURCES_FILE, sources)?;
        self.append_lines(
            IDS_FILE,
            pending.iter().filter(|entry| entry.1).map(|entry| entry.0.id.clone()),
        )
    }

    /// Over a last line that was left unfinished.
    fn append_lines(&self, name: &str, lines: impl Iterator<Item = String>) -> Result<()> {
        let text: String = lines.map(|line| line + "\n").collect();
        self.change(name, |file| {
            let (mut end, mut last) = (file.metadata()?.len(), [0]);
            while end > 0 {
                file.seek(SeekFrom::Start(end - 1))?;
                io::Read::read_exact(file, &mut last)?;
                if last == *b"\n" {
                    break;
                }
                end -= 1;
            }
            file.set_len(end)?;
            file.seek(SeekFrom::Start(end))?;
            file.write_all(text.as_bytes())?;
            file.sync_data()
        })
    }

    fn change(&self, name: &str, change: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
        let path = self.folder.join(name);
        let file = File::options().read(true).write(true).create(true).truncate(false).open(&path);
        file.and_then(|mut file| change(&mut file)).map_err(Error::io(&path))
    }
}

fn clip_shape(path: &Path) -> Result<Vec<usize>> {
    let mut start = [0; HEADER_BYTES];
    File::open(path)
        .and_then(|mut file| io::Read::read_exact(&mut file, &mut start))
        .map_err(Error::io(path))?;
    let mut rest = &start[..];
    match NpyHeader::read(&mut rest) {
        Ok(header) if rest.is_empty() && header.number == crate::data::arrays::Number::F16 => {
            Ok(header.shape[1..].to_vec())
        }
        _ => Err(Error::in_file(
            path,
            "another program saved this array, so it cannot grow; choose another folder",
        )),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::features::Stacked;

    fn open(folder: &Path) -> StoreWriter {
        let description = Description {
            version: GROWING,
            backbone: "toy".into(),
            grid: 1,
            sampled_frames: Some(1),
        };
        StoreWriter::open(folder, &description).unwrap()
    }

    fn source(id: &str, value: u8) -> Source {
        Source::new(id, id.as_ref(), value.to_string())
    }

    fn add(writer: &mut StoreWriter, id: &str, value: u8) {
        let array = || Array { shape: vec![1, 2], values: vec![value.into(); 2] };
        writer.add(source(id, value), &[array(), array()]).unwrap();
    }

    fn content(folder: &Path) -> Vec<(String, f32)> {
        let store = Stacked::open(folder).unwrap();
        let clip = |(row, id): (usize, &String)| (id.clone(), store.regions(row).unwrap()[1]);
        store.ids().iter().enumerate().map(clip).collect()
    }

    #[test]
    fn a_writer_that_stops_at_any_byte_leaves_whole_clips_and_is_made_good() {
        const ORDER: [&str; 4] = [FRAMES_FILE, REGIONS_FILE, SOURCES_FILE, IDS_FILE];
        let folder = tempfile::tempdir().unwrap();
        let files = || ORDER.map(|name| fs::read(folder.path().join(name)).unwrap());
        let add_one = |id, value| {
            let mut writer = open(folder.path());
            assert!(!writer.has(&source(id, value)).unwrap());
            add(&mut writer, id, value);
            writer.commit().unwrap();
            files()
        };
        let (before, after) = (add_one("a", 1), add_one("bé", 2));
        for torn in 0..ORDER.len() {
            for length in before[torn].len()..after[torn].len() {
                for (place, name) in ORDER.iter().enumerate() {
                    let whole = if place < torn { &after } else { &before };
                    let bytes = if place == torn { &after[torn][..length] } else { &whole[place] };
                    fs::write(folder.path().join(name), bytes).unwrap();
                }
                assert_eq!(content(folder.path()), [("a".into(), 1.0)]);
                let mended = add_one("bé", 2);
                assert_eq!([0, 1, 3].map(|file| &mended[file]), [0, 1, 3].map(|file| &after[file]));
            }
        }
    }

    #[test]
    fn a_changed_file_replaces_its_row_and_another_file_cannot_take_its_id() {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = open(folder.path());
        for (id, value) in [("a", 1), ("b", 2), ("a", 3)] {
            add(&mut writer, id, value);
            writer.commit().unwrap();
        }
        drop(writer);
        assert_eq!(content(folder.path()), [("a".into(), 3.0), ("b".into(), 2.0)]);
        let writer = open(folder.path());
        assert!(writer.has(&source("a", 3)).unwrap() && !writer.has(&source("a", 1)).unwrap());
        assert!(writer.has(&Source::new("a", "moved".as_ref(), "3".into())).unwrap());
        assert!(writer.has(&Source::new("a", "other".as_ref(), "9".into())).is_err());
    }
}
