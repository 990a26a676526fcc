//! The files that capsprout writes: replaced whole or not at all, and read back by version.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use base::{Error, Result};
use nn::NamedTensors;
use safetensors::{SafeTensors, View};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::job::ranks;

/// The suffix of a file that is still being written.
const UNFINISHED: &str = "unfinished";
const LOCK_FILE: &str = ".lock";
const CHECKSUM: &str = "crc32c";

/// Refuses a folder that has files but lacks the file `marker`. The error names it as `content`.
pub(crate) fn check_claimable(folder: &Path, marker: &str, content: &str) -> Result<()> {
    if !folder.exists() || folder.join(marker).exists() {
        return Ok(());
    }
    let draft = Path::new(marker).with_added_extension(UNFINISHED);
    let mut names =
        fs::read_dir(folder).map_err(Error::io(folder))?.flatten().map(|entry| entry.file_name());
    if names.any(|name| name != LOCK_FILE && name != draft) {
        let problem =
            format!("this folder holds files, but no {content}; choose a new or empty folder");
        return Err(Error::in_file(folder, problem));
    }
    Ok(())
}

/// Locks a folder that has the file `marker`, or is new or empty, for as long as the result lives.
/// The leader holds the lock for all ranks.
pub(crate) fn claim(
    folder: &Path,
    marker: &str,
    content: &str,
    activity: &str,
) -> Result<Option<File>> {
    let mut held = None;
    ranks::lead(|| {
        check_claimable(folder, marker, content)?;
        fs::create_dir_all(folder).map_err(Error::io(folder))?;
        let path = folder.join(LOCK_FILE);
        let lock = open_to_grow(&path).map_err(Error::io(&path))?;
        // Some network file systems have no locks, which is no reason to refuse to work.
        if let Err(TryLockError::WouldBlock) = held.insert(lock).try_lock() {
            let problem = format!(
                "another process is {activity} here; wait for it, or choose another folder"
            );
            return Err(Error::in_file(folder, problem));
        }
        Ok(())
    })?;
    Ok(held)
}

/// Opens or creates a file that will be added to. Windows can neither lock nor cut a file that was
/// opened to append, so its end is found by [`cut_to`].
pub(crate) fn open_to_grow(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// Keeps the first `length` bytes of a file, and writes after them from now on.
pub(crate) fn cut_to(mut file: &File, length: u64) -> io::Result<()> {
    file.set_len(length).and_then(|()| file.seek(SeekFrom::Start(length))).map(drop)
}

/// Has the leader `make` a file beside `path`, and then put it in place in one step.
fn replace(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
    let draft = path.with_added_extension(UNFINISHED);
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    ranks::lead(|| {
        // What lies there could be a link, which writing would follow.
        let _ = fs::remove_file(&draft);
        let made = fs::create_dir_all(folder)
            .and_then(|()| make(&draft))
            .and_then(|()| File::options().write(true).open(&draft)?.sync_all())
            .and_then(|()| fs::rename(&draft, path));
        // Both are best effort: removing the draft frees a full disk, and syncing the folder makes
        // the rename survive a power cut.
        let _ = if made.is_err() {
            fs::remove_file(&draft)
        } else {
            File::open(folder).and_then(|folder| folder.sync_all())
        };
        made.map_err(Error::io(path))
    })
}

/// Whether a file is still being written, or was left by a process that was killed.
pub(crate) fn is_unfinished(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == UNFINISHED)
}

pub(crate) fn remove(path: &Path) -> Result<()> {
    ranks::lead(
        || if path.exists() { fs::remove_file(path).map_err(Error::io(path)) } else { Ok(()) },
    )
}

pub(crate) fn write(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    replace(path, |draft| {
        let mut file = BufWriter::new(File::create(draft)?);
        fill(&mut file)?;
        file.flush()
    })
}

pub(crate) fn write_lines(
    path: &Path,
    lines: impl IntoIterator<Item = impl AsRef<str>>,
) -> Result<()> {
    write(path, |file| lines.into_iter().try_for_each(|line| writeln!(file, "{}", line.as_ref())))
}

/// Reads a text file of our own. Those are UTF-8, so no other encoding is tried.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let bytes = fs::read(path).map_err(Error::io(path))?;
    // An editor may have added a byte-order mark.
    let text = str::from_utf8(&bytes).map_err(|_| damaged(path, "it is not UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// Writes `content`, a struct, as a JSON object with the field `version` added.
pub(crate) fn write_versioned(path: &Path, version: u32, content: &impl Serialize) -> Result<()> {
    #[derive(Serialize)]
    struct Versioned<'a, T> {
        version: u32,
        #[serde(flatten)]
        content: &'a T,
    }
    write(path, |file| Ok(serde_json::to_writer(file, &Versioned { version, content })?))
}

/// Reads what [`write_versioned`] wrote, refusing a version above `newest`.
pub(crate) fn read_versioned<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    let bytes = fs::read(path).map_err(Error::io(path))?;
    let Header { version } =
        serde_json::from_slice(&bytes).map_err(|cause| damaged(path, cause))?;
    if version > newest {
        let problem = format!(
            "its format is version {version}, and this release reads up to {newest}; upgrade capsprout"
        );
        return Err(Error::in_file(path, problem));
    }
    serde_json::from_slice(&bytes).map_err(|cause| damaged(path, cause))
}

/// Writes safetensors, with a checksum of the values in its metadata.
pub(crate) fn write_tensors(path: &Path, tensors: NamedTensors) -> Result<()> {
    replace(path, |draft| {
        let metadata = HashMap::from([(CHECKSUM.to_owned(), checksum(&tensors))]);
        let bytes = safetensors::serialize(&tensors, Some(metadata)).map_err(io::Error::other)?;
        fs::write(draft, bytes)
    })
}

pub(crate) fn read_tensors(path: &Path) -> Result<NamedTensors> {
    let bytes = fs::read(path).map_err(Error::io(path))?;
    let (_, header) = SafeTensors::read_metadata(&bytes).map_err(|cause| damaged(path, cause))?;
    let tensors = candle_core::safetensors::load_buffer(&bytes, &candle_core::Device::Cpu);
    let tensors = tensors.map_err(|cause| damaged(path, cause))?.into_iter().collect();
    let stated = header.metadata().as_ref().and_then(|metadata| metadata.get(CHECKSUM));
    if stated.is_some_and(|stated| *stated != checksum(&tensors)) {
        return Err(damaged(path, "its checksum is wrong"));
    }
    Ok(tensors)
}

fn checksum(tensors: &NamedTensors) -> String {
    let add = |sum, tensor: &candle_core::Tensor| crc32c::crc32c_append(sum, &View::data(tensor));
    format!("{:08x}", tensors.values().fold(0, add))
}

pub(crate) fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    let fix = "restore it from a copy, or make it again";
    Error::in_file(path, format!("the file is damaged ({cause}); {fix}"))
}

/// With the slashes that every system reads.
pub(crate) fn slashed(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// The path from `folder` to `target`, so that the two can be moved together. Both must be canonical.
/// If they share only the root they move independently, and the target keeps its absolute path.
pub(crate) fn relative_path(target: &Path, folder: &Path) -> String {
    let mut shared = folder.ancestors().filter(|above| above.parent().is_some()).enumerate();
    let way = shared.find_map(|(steps_up, above)| {
        let steps = std::iter::repeat_n("..".as_ref(), steps_up);
        Some(slashed(&PathBuf::from_iter(steps.chain(target.strip_prefix(above).ok()?))))
    });
    way.unwrap_or_else(|| target.to_string_lossy().into())
}

/// SHA-256, in hexadecimal.
pub(crate) fn digest(bytes: &[u8]) -> String {
    hexadecimal(Sha256::new_with_prefix(bytes))
}

/// The start of SHA-256, as a number that no release or platform changes.
pub(crate) fn hash(bytes: &[u8]) -> u64 {
    Sha256::digest(bytes)[..8].iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// The digest of the files' contents, in order.
pub(crate) fn digest_files(paths: &[PathBuf]) -> Result<String> {
    let mut hasher = Sha256::new();
    for path in paths {
        if !fs::metadata(path).map_err(Error::io(path))?.is_file() {
            let problem =
                "this is a folder or a pipe; name a file, which a resumed run can read again";
            return Err(Error::in_file(path, problem));
        }
        let mut file =
            BufReader::with_capacity(1 << 20, File::open(path).map_err(Error::io(path))?);
        while let block @ [_, ..] = file.fill_buf().map_err(Error::io(path))? {
            hasher.update(block);
            let length = block.len();
            file.consume(length);
        }
    }
    Ok(hexadecimal(hasher))
}

fn hexadecimal(hasher: Sha256) -> String {
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use base::testing::file_with;

    #[test]
    fn our_own_text_is_utf_8_or_damaged() {
        assert_eq!(read_text(file_with("sep=;\ncafé\n").path()).unwrap(), "sep=;\ncafé\n");
        let message = read_text(file_with(b"caf\xe9\n").path()).unwrap_err().to_string();
        assert!(message.contains("damaged (it is not UTF-8)"), "{message}");
    }

    #[test]
    fn a_path_is_relative_if_it_shares_a_folder() {
        for (target, expected) in [
            ("/home/runs/a/features", "features"),
            ("/home/store", "../../store"),
            ("/data/store", "/data/store"),
        ] {
            let relative = relative_path(target.as_ref(), "/home/runs/a".as_ref());
            assert_eq!(relative, expected);
        }
    }
}
