//! Files of named arrays: npy, npz, safetensors and HDF5, behind one interface.

use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use base::{Error, Result};
use hdf5_reader::group::Group;
use hdf5_reader::{ByteOrder, Datatype, Hdf5File};
use memmap2::Mmap;
use safetensors::SafeTensors;
use safetensors::tensor::Metadata;
use zip::ZipArchive;

use crate::inputs::arrays::{Array, Number, unknown_type};
use crate::inputs::ids::has_ending;
use crate::inputs::media;

/// The largest array of one clip, in bytes after decompression.
const MAX_BYTES: u64 = 1 << 30;
/// How deep folders, and HDF5's groups, are searched.
const MAX_DEPTH: usize = 4;

/// The error is a problem without its file, which the caller adds.
pub(super) type Parsed<T> = std::result::Result<T, String>;

pub(crate) fn is_array_file(path: &Path) -> bool {
    has_ending(path, &["npy", "npz", "safetensors", "h5", "hdf5", "hdf"]) && !path.is_dir()
}

/// The file itself, or the files of arrays below a folder.
pub(crate) fn find(path: &Path) -> Result<Vec<PathBuf>> {
    fs::metadata(path).map_err(Error::io(path))?;
    let mut level = vec![path.to_owned()];
    let mut files = Vec::new();
    for _ in 0..=MAX_DEPTH {
        files.extend(level.iter().filter(|path| is_array_file(path)).cloned());
        let folders = level.iter().filter(|path| path.is_dir());
        level = folders.map(|folder| media::entries(folder)).collect::<Result<Vec<_>>>()?.concat();
    }
    Ok(files)
}

pub(super) enum ArrayFile {
    Npy(PathBuf),
    Npz(ZipArchive<BufReader<File>>),
    Safetensors { map: Mmap, data_start: usize, index: Metadata },
    Hdf5(Box<Hdf5File>),
}

impl ArrayFile {
    pub(super) fn open(path: &Path) -> Parsed<Self> {
        if has_ending(path, &["npy"]) {
            return Ok(Self::Npy(path.into()));
        }
        let file = File::open(path).map_err(unreadable)?;
        if has_ending(path, &["npz"]) {
            return Ok(Self::Npz(ZipArchive::new(BufReader::new(file)).map_err(unreadable)?));
        }
        if has_ending(path, &["safetensors"]) {
            // SAFETY: the map is read-only, and features must not be rewritten while in use.
            let map = unsafe { Mmap::map(&file) }.map_err(unreadable)?;
            let (header, index) = SafeTensors::read_metadata(&map).map_err(unreadable)?;
            return Ok(Self::Safetensors { map, data_start: header + size_of::<u64>(), index });
        }
        Ok(Self::Hdf5(Hdf5File::open(path).map_err(unreadable)?.into()))
    }

    /// The arrays' names, sorted. A `.npy` file's one array has an empty name.
    pub(super) fn names(&self) -> Parsed<Vec<String>> {
        let mut names = match self {
            Self::Npy(_) => vec![String::new()],
            Self::Npz(archive) => archive
                .file_names()
                .filter_map(|name| Some(name.ok()?.strip_suffix(".npy")?.to_owned()))
                .collect(),
            Self::Safetensors { index, .. } => index.offset_keys(),
            Self::Hdf5(file) => datasets(&file.root_group().map_err(unreadable)?, MAX_DEPTH)?,
        };
        names.sort();
        if names.is_empty() {
            return Err("there are no arrays in it; save one for each clip".into());
        }
        Ok(names)
    }

    pub(super) fn read(&mut self, name: &str) -> Parsed<Array> {
        match self {
            Self::Npy(path) => read_npy(File::open(path).map_err(unreadable)?),
            Self::Npz(archive) => {
                read_npy(archive.by_name(&format!("{name}.npy")).map_err(unreadable)?)
            }
            Self::Safetensors { map, data_start, index } => {
                let tensor = index.info(name).ok_or_else(|| unreadable("it has changed"))?;
                let number = Number::of_safetensors(tensor.dtype)
                    .ok_or_else(|| unknown_type(&tensor.dtype.to_string()))?;
                let (start, end) = tensor.data_offsets;
                within_limit(end - start)?;
                let values = number.decode(&map[*data_start + start..*data_start + end]);
                Ok(Array { shape: tensor.shape.clone(), values })
            }
            Self::Hdf5(file) => {
                let dataset = file.dataset(name).map_err(unreadable)?;
                use ByteOrder::LittleEndian;
                use Datatype::{FixedPoint, FloatingPoint};
                let number = match *dataset.dtype() {
                    FixedPoint { size: 1, signed: true, .. } => Number::I8,
                    FloatingPoint { size: 2, byte_order: LittleEndian } => Number::F16,
                    FloatingPoint { size: 4, byte_order: LittleEndian } => Number::F32,
                    FloatingPoint { size: 8, byte_order: LittleEndian } => Number::F64,
                    ref other => return Err(unknown_type(&format!("{other:?}"))),
                };
                within_limit(dataset.raw_byte_len().map_err(unreadable)?)?;
                let values = number.decode(&dataset.read_raw_bytes().map_err(unreadable)?);
                let shape = dataset.shape().iter().map(|&size| size as usize).collect();
                Ok(Array { shape, values })
            }
        }
    }
}

fn datasets(group: &Group, depth: usize) -> Parsed<Vec<String>> {
    let (groups, sets) = group.members().map_err(unreadable)?;
    let mut names: Vec<String> = sets.iter().map(|set| set.name().to_owned()).collect();
    for inner in groups {
        let depth = depth
            .checked_sub(1)
            .ok_or(format!("groups are nested beyond the limit of {MAX_DEPTH}; flatten them"))?;
        let below = datasets(&inner, depth)?;
        names.extend(below.iter().map(|name| format!("{}/{name}", inner.name())));
    }
    Ok(names)
}

fn read_npy(file: impl Read) -> Parsed<Array> {
    let mut bytes = Vec::new();
    within_limit(file.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?)?;
    Array::from_npy(&bytes)
}

fn within_limit(bytes: usize) -> Parsed<()> {
    if bytes as u64 > MAX_BYTES {
        let fix = "save one for each clip, or use the stacked form";
        return Err(format!("an array is over the limit of 1 GiB; {fix}"));
    }
    Ok(())
}

fn unreadable(cause: impl std::fmt::Display) -> String {
    format!("it cannot be read ({cause}); copy or save it again")
}
