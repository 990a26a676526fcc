//! Adds clips to a store. Values reach the disk before their ids do, so a writer that is killed
//! leaves a store of whole clips, which the next one goes on with.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use base::{Error, Result, quoted};
use half::f16;

use super::catalogue::Catalogue;
use super::locks::RowLock;
use super::sources::{SOURCES_FILE, Source};
use super::stacked::{FRAMES_FILE, IDS_FILE, METADATA_FILE, REGIONS_FILE, StoreMetadata};
use crate::encoders::ClipFeatures;
use crate::inputs::arrays::{NpyHeader, Number};
use crate::job::{ranks, storage};

/// Fixed, so that the count of rows can be rewritten in place.
const HEADER_BYTES: usize = 128;

pub(super) struct StoreWriter {
    folder: PathBuf,
    pub(super) catalogue: Catalogue,
    /// The shape of one clip in the frames and in the regions, once there is a clip.
    shapes: Option<[Vec<usize>; 2]>,
    /// Clips that are written but not committed, each with whether it is new rather than replaced.
    pending: Vec<(Source, bool)>,
    /// A read-only writer can only tell which clips the store has.
    pub(super) is_read_only: bool,
    /// Set before the first row is replaced. The leader holds the lock for all ranks.
    readers_excluded: Option<Option<RowLock>>,
    _lock: Option<File>,
}

impl StoreWriter {
    /// Opens a store of such features, or begins one in a new or empty folder.
    pub(super) fn open(folder: &Path, wanted: &StoreMetadata) -> Result<Self> {
        let is_read_only = ranks::leaders(is_read_only(folder))?;
        let claim = || storage::claim(folder, METADATA_FILE, "feature store", "extracting");
        let lock = if is_read_only { None } else { claim()? };
        if !folder.join(METADATA_FILE).exists() {
            wanted.write(folder)?;
        }
        let catalogue = Catalogue::read(folder, wanted)?;
        let shapes = if catalogue.rows.is_empty() {
            None
        } else {
            // Refuses a damaged store, rather than build on it.
            super::Stacked::open(folder)?;
            Some([clip_shape(&folder.join(FRAMES_FILE))?, clip_shape(&folder.join(REGIONS_FILE))?])
        };
        Ok(Self {
            folder: folder.into(),
            catalogue,
            shapes,
            pending: vec![],
            is_read_only,
            readers_excluded: None,
            _lock: lock,
        })
    }

    /// Refuses a clip that the store cannot take: it is read-only, or the clip's row is being read.
    pub(super) fn admit(&mut self, id: &str) -> Result<()> {
        if self.is_read_only {
            let problem = format!(
                "this store is read-only, and clip {} is new or has changed; make it writable, or choose another folder",
                quoted(id)
            );
            return Err(Error::in_file(&self.folder, problem));
        }
        if self.readers_excluded.is_none() && self.catalogue.rows.contains_key(id) {
            let mut held = None;
            ranks::lead(|| RowLock::for_replacing(&self.folder).map(|lock| held = Some(lock)))?;
            self.readers_excluded = Some(held);
        }
        Ok(())
    }

    /// Appends updated sources of stored clips, unless the store is read-only.
    pub(super) fn update_sources(&self, sources: &[Source]) -> Result<()> {
        if self.is_read_only || sources.is_empty() {
            return Ok(());
        }
        let lines = sources.iter().map(|source| source.line(&self.folder));
        ranks::lead(|| self.append_lines(SOURCES_FILE, lines))
    }

    /// What is wrong with a clip's frames and regions, if anything.
    pub(super) fn problem_with(&self, features: &ClipFeatures) -> Option<String> {
        let shapes = features.shapes();
        if let Some(stored) = self.shapes.as_ref().filter(|&stored| *stored != shapes) {
            return Some(format!(
                "has frames and regions of shapes {shapes:?}, and the store {stored:?}; make all alike"
            ));
        }
        let is_finite = features.values().all(f32::is_finite);
        (!is_finite).then(|| "has NaN or infinite values; extract it again".into())
    }

    /// Writes a clip that passed [`problem_with`](Self::problem_with), to count once committed.
    pub(super) fn add(&mut self, source: Source, features: &ClipFeatures) -> Result<()> {
        self.admit(&source.id)?;
        let next = self.catalogue.rows.len();
        let row = *self.catalogue.rows.entry(source.id.clone()).or_insert(next);
        self.shapes.get_or_insert_with(|| features.shapes());
        let ClipFeatures { frames, regions } = features;
        if row < next {
            // Until all of it is replaced, the row matches no file, and readers refuse it.
            let unknown = Source { fingerprint: String::new(), ..source.clone() };
            self.append_lines(SOURCES_FILE, std::iter::once(unknown.line(&self.folder)))?;
            self.write_row(FRAMES_FILE, row, &vec![f32::NAN; frames.values.len()])?;
        }
        self.write_row(REGIONS_FILE, row, &regions.values)?;
        self.write_row(FRAMES_FILE, row, &frames.values)?;
        self.catalogue.sources.insert(source.id.clone(), source.clone());
        self.pending.push((source, row == next));
        Ok(())
    }

    fn write_row(&self, name: &str, row: usize, values: &[f32]) -> Result<()> {
        let bytes: Vec<u8> =
            values.iter().flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect();
        self.change(name, |file| {
            file.seek(SeekFrom::Start((HEADER_BYTES + row * bytes.len()) as u64))?;
            file.write_all(&bytes)
        })
    }

    pub(super) fn commit(&mut self) -> Result<()> {
        let pending = std::mem::take(&mut self.pending);
        ranks::lead(|| self.publish(&pending))
    }

    /// Rewrites the arrays' headers, then appends the sources, and last the ids.
    fn publish(&self, pending: &[(Source, bool)]) -> Result<()> {
        let Some(shapes) = self.shapes.as_ref().filter(|_| !pending.is_empty()) else {
            return Ok(());
        };
        for (name, shape) in [FRAMES_FILE, REGIONS_FILE].into_iter().zip(shapes) {
            let (rows, vectors, width) = (self.catalogue.rows.len(), shape[0], shape[1]);
            let fields = format!(
                "{{'descr': '<f2', 'fortran_order': False, 'shape': ({rows}, {vectors}, {width})}}"
            );
            let length = HEADER_BYTES - 10;
            let padded = format!("{fields:<0$}\n", length - 1);
            let header = [&b"\x93NUMPY\x01\0"[..], &[length as u8, 0], padded.as_bytes()].concat();
            self.change(name, |file| {
                file.write_all(&header)?;
                file.set_len((HEADER_BYTES + rows * vectors * width * size_of::<f16>()) as u64)?;
                file.sync_data()
            })?;
        }
        let sources = pending.iter().map(|entry| entry.0.line(&self.folder));
        self.append_lines(SOURCES_FILE, sources)?;
        let new = pending.iter().filter(|entry| entry.1);
        self.append_lines(IDS_FILE, new.map(|entry| entry.0.id.clone()))
    }

    /// Appends lines, overwriting a last line that was left unfinished.
    fn append_lines(&self, name: &str, lines: impl Iterator<Item = String>) -> Result<()> {
        let text: String = lines.map(|line| line + "\n").collect();
        self.change(name, |file| {
            let (mut end, mut last) = (file.metadata()?.len(), [0]);
            while end > 0 {
                file.seek(SeekFrom::Start(end - 1))?;
                file.read_exact(&mut last)?;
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

    /// Edits a file on the leading rank. The other ranks only keep the catalogue.
    fn change(&self, name: &str, change: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
        if !ranks::is_leader() {
            return Ok(());
        }
        let path = self.folder.join(name);
        let file = storage::open_to_grow(&path);
        file.and_then(|mut file| change(&mut file)).map_err(Error::io(&path))
    }
}

/// Whether there is a store that we may not write to.
fn is_read_only(folder: &Path) -> bool {
    use io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
    let is_refused = |opened: io::Result<File>| {
        opened.is_err_and(|cause| matches!(cause.kind(), PermissionDenied | ReadOnlyFilesystem))
    };
    let append = |name: &str, may_create| {
        File::options().append(true).create(may_create).open(folder.join(name))
    };
    folder.join(METADATA_FILE).exists()
        && (is_refused(append(IDS_FILE, false)) || is_refused(append(".lock", true)))
}

fn clip_shape(path: &Path) -> Result<Vec<usize>> {
    let mut start = [0; HEADER_BYTES];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).map_err(Error::io(path))?;
    let mut rest = &start[..];
    match NpyHeader::read(&mut rest) {
        Ok(header) if rest.is_empty() && header.number == Number::F16 => {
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

    use crate::encoders::features::stacked::Stacked;
    use crate::inputs::arrays::Array;

    fn open(folder: &Path) -> StoreWriter {
        StoreWriter::open(folder, &StoreMetadata::growing("toy", 1, 1)).unwrap()
    }

    fn source(id: &str, value: u8) -> Source {
        Source::new(id, &std::path::absolute(id).unwrap(), value.to_string())
    }

    fn add(writer: &mut StoreWriter, id: &str, value: u8) -> Result<()> {
        let array = || Array { shape: vec![1, 2], values: vec![value.into(); 2] };
        writer.add(source(id, value), &ClipFeatures { frames: array(), regions: array() })?;
        writer.commit()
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
            assert!(!writer.catalogue.has(&source(id, value)).unwrap());
            add(&mut writer, id, value).unwrap();
            files()
        };
        let (before, after) = (add_one("a", 1), add_one("bé", 2));
        for torn in 0..ORDER.len() {
            for length in before[torn].len()..after[torn].len() {
                for (index, name) in ORDER.iter().enumerate() {
                    let whole = if index < torn { &after } else { &before };
                    let bytes = if index == torn { &after[torn][..length] } else { &whole[index] };
                    fs::write(folder.path().join(name), bytes).unwrap();
                }
                assert_eq!(content(folder.path()), [("a".into(), 1.0)]);
                let mended = add_one("bé", 2);
                assert_eq!([0, 1, 3].map(|file| &mended[file]), [0, 1, 3].map(|file| &after[file]));
            }
        }
    }

    #[test]
    fn a_row_whose_replacement_was_cut_off_is_refused_and_made_again() {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = open(folder.path());
        add(&mut writer, "a", 1).unwrap();
        let (regions, aside) = (folder.path().join(REGIONS_FILE), folder.path().join("aside"));
        fs::rename(&regions, &aside).and_then(|()| fs::create_dir(&regions)).unwrap();
        assert!(add(&mut writer, "a", 2).is_err());
        drop(writer);
        fs::remove_dir(&regions).and_then(|()| fs::rename(&aside, &regions)).unwrap();
        assert!(Stacked::open(folder.path()).unwrap().frames(0).is_err());
        let has = |value| open(folder.path()).catalogue.has(&source("a", value)).unwrap();
        assert!(!has(1) && !has(2));
    }

    #[test]
    fn a_changed_file_replaces_its_row_and_another_file_cannot_take_its_id() {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = open(folder.path());
        for (id, value) in [("a", 1), ("b", 2), ("a", 3)] {
            add(&mut writer, id, value).unwrap();
        }
        drop(writer);
        assert_eq!(content(folder.path()), [("a".into(), 3.0), ("b".into(), 2.0)]);
        let writer = open(folder.path());
        assert!(writer.catalogue.has(&source("a", 3)).unwrap());
        assert!(!writer.catalogue.has(&source("a", 1)).unwrap());
        assert!(writer.catalogue.has(&Source::new("a", "moved".as_ref(), "3".into())).unwrap());
        assert!(writer.catalogue.has(&Source::new("a", "other".as_ref(), "9".into())).is_err());
    }
}
