//! A stage that maps batches, and keeps each item's result on disk, as a record
//! `length, CRC-32C, MessagePack`. From the first batch with a torn record, the work is done again.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use base::{Error, Result};
use candle_core::Device;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::batches::{BATCH, at_once, overlapped};
use super::{Checkpoints, SaveTimer, StageId};
use crate::job::{Events, ranks, storage};

/// Raise the version when a release changes the results, so that old journals are ignored.
const EXTENSION: &str = "v2.batches";
const HEADER_BYTES: usize = 12;

/// The results of a finished stage. Every rank reads them from the one file, which is open only
/// for each read, since Windows and network file systems cannot remove a file that is in use.
pub(crate) struct Journal<U> {
    path: PathBuf,
    /// The offset of each record, and of the end of the last.
    offsets: Vec<u64>,
    result: PhantomData<fn() -> U>,
}

impl Checkpoints {
    /// Maps `items` to one result each, in batches that [overlap](overlapped) on a CPU.
    pub(crate) fn journal<T: Sync, U: Serialize + DeserializeOwned + Send + Sync>(
        &self,
        stage: StageId,
        items: &[T],
        device: &Device,
        events: &mut Events,
        map: impl Fn(&[T]) -> Result<Vec<U>> + Sync,
    ) -> Result<Journal<U>> {
        let own_share = items.len().div_ceil(ranks::count()).max(1).next_multiple_of(BATCH);
        let turn = ranks::leaders(at_once(device).min(own_share))?;
        self.in_turns(stage, items, turn, events, |turn| overlapped(turn, &map))
    }

    /// As [`journal`](Self::journal), for batches that each keep all the threads busy.
    pub(crate) fn in_batches<T, U: Serialize + DeserializeOwned + Send + Sync>(
        &self,
        stage: StageId,
        items: &[T],
        events: &mut Events,
        map: impl FnMut(&[T]) -> Result<Vec<U>>,
    ) -> Result<Vec<U>> {
        self.in_turns(stage, items, BATCH, events, map)?.all()
    }

    /// The ranks take `turn` items each in turn, which are whole batches.
    fn in_turns<T, U: Serialize + DeserializeOwned + Sync>(
        &self,
        stage: StageId,
        items: &[T],
        turn: usize,
        events: &mut Events,
        mut map: impl FnMut(&[T]) -> Result<Vec<U>>,
    ) -> Result<Journal<U>> {
        let path = self.file(stage, EXTENSION);
        let mut offsets = ranks::lead(|| Ok(whole_batches(&path, items.len())))?;
        let mut done = offsets.len() - 1;
        if done < items.len() {
            events.stage(stage.to_string(), items.len());
            let open = || {
                fs::create_dir_all(&self.0)?;
                let file = storage::open_to_grow(&path)?;
                storage::cut_to(&file, offsets[done]).map(|()| file)
            };
            let file = ranks::is_leader().then(open).transpose().map_err(Error::io(&path))?;
            let (turns, mut timer) = (Vec::from_iter(items[done..].chunks(turn)), SaveTimer::new());
            let record = |_: &&[T], found: Vec<U>| {
                let append = |file| append(file, &found, &mut offsets);
                file.iter().try_for_each(append).map_err(Error::io(&path))?;
                done += found.len();
                events.progress(done, None);
                let sync = || file.iter().try_for_each(File::sync_data).map_err(Error::io(&path));
                timer.save_if_due(false, sync)
            };
            ranks::in_turns(&turns, |turn| map(turn), record)?;
            // On a network file system, other machines see what was written once the file is closed.
            drop(file);
            offsets = ranks::leaders(offsets)?;
        }
        Ok(Journal { path, offsets, result: PhantomData })
    }
}

impl<U: DeserializeOwned + Send> Journal<U> {
    /// The result of the item at `index`.
    pub(crate) fn get(&self, index: usize) -> Result<U> {
        let (start, end) = (self.offsets[index], self.offsets[index + 1]);
        let read = || {
            let mut file = File::open(&self.path)?;
            file.seek(SeekFrom::Start(start))?;
            content(&mut BufReader::with_capacity((end - start) as usize, file))
        };
        let damaged = |cause: &dyn std::fmt::Display| {
            let fix = "repeat the command, which makes it again";
            Error::in_file(&self.path, format!("the file changed while in use ({cause}); {fix}"))
        };
        let content = read().map_err(|cause| damaged(&cause))?;
        rmp_serde::from_slice(&content).map_err(|cause| storage::damaged(&self.path, cause))
    }

    /// For results that are small enough to hold at once.
    pub(crate) fn all(&self) -> Result<Vec<U>> {
        (0..self.offsets.len() - 1).into_par_iter().map(|index| self.get(index)).collect()
    }

    pub(crate) fn get_each(&self, indices: &[usize]) -> Result<Vec<U>> {
        indices.par_iter().map(|&index| self.get(index)).collect()
    }
}

fn append<U: Serialize + Sync>(
    mut file: &File,
    results: &[U],
    offsets: &mut Vec<u64>,
) -> io::Result<()> {
    let record = |result: &U| {
        let content = rmp_serde::to_vec_named(result).map_err(io::Error::other)?;
        let (length, checksum) = (content.len() as u64, crc32c::crc32c(&content));
        Ok([&length.to_le_bytes()[..], &checksum.to_le_bytes(), &content].concat())
    };
    let records = results.par_iter().map(record).collect::<io::Result<Vec<_>>>()?;
    records
        .iter()
        .for_each(|record| offsets.push(offsets[offsets.len() - 1] + record.len() as u64));
    file.write_all(&records.concat())
}

/// The content of the next record.
fn content(file: &mut impl Read) -> io::Result<Vec<u8>> {
    let (mut length, mut checksum, mut content) = ([0; 8], [0; 4], Vec::new());
    file.read_exact(&mut length).and_then(|()| file.read_exact(&mut checksum))?;
    file.take(u64::from_le_bytes(length)).read_to_end(&mut content)?;
    // A power cut can leave zeros, which would pass for an empty record.
    let is_whole = !content.is_empty() && crc32c::crc32c(&content) == u32::from_le_bytes(checksum);
    if is_whole { Ok(content) } else { Err(io::Error::other("a checksum is wrong")) }
}

/// The offsets of the intact records at the start of the file, as far as they make whole batches.
fn whole_batches(path: &Path, items: usize) -> Vec<u64> {
    let mut offsets = vec![0];
    let Ok(mut file) = File::open(path).map(BufReader::new) else { return offsets };
    for content in (0..items).map_while(|_| content(&mut file).ok()) {
        offsets.push(offsets[offsets.len() - 1] + (HEADER_BYTES + content.len()) as u64);
    }
    let found = offsets.len() - 1;
    offsets.truncate(1 + if found == items { found } else { found / BATCH * BATCH });
    offsets
}
