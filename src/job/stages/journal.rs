//! A stage that maps batches, and keeps their results in a file of records
//! `length, CRC-32C, MessagePack`. From the first record that is torn, the work is done again.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use base::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{BATCH, Checkpoints, SaveTimer, StageId};
use crate::job::{Events, ranks, storage};

/// Raise the version when a release changes the results, so that old journals are ignored.
const EXTENSION: &str = "v1.batches";
const HEADER_BYTES: u64 = 12;

impl Checkpoints {
    /// Maps `items` a batch at a time, to one result each. Ranks take the batches in turn.
    pub(crate) fn in_batches<T, U: Serialize + DeserializeOwned>(
        &self,
        stage: StageId,
        items: &[T],
        events: &mut Events,
        mut map: impl FnMut(&[T]) -> Result<Vec<U>>,
    ) -> Result<Vec<U>> {
        let (path, batches) = (self.file(stage, EXTENSION), Vec::from_iter(items.chunks(BATCH)));
        let (mut results, ends) = read(&path, &batches);
        let done = ranks::gather(ends.len())?.into_iter().min().unwrap_or(0);
        results.truncate(done * BATCH);
        if done == batches.len() {
            return Ok(results);
        }
        events.stage(stage.to_string(), items.len());
        let open = || {
            fs::create_dir_all(&self.0)?;
            let file = storage::open_to_grow(&path)?;
            storage::cut_to(&file, ends[..done].last().copied().unwrap_or(0)).map(|()| file)
        };
        let file = ranks::is_leader().then(open).transpose().map_err(Error::io(&path))?;
        let mut timer = SaveTimer::new();
        let record = |_: &&[T], found: Vec<U>| {
            file.iter().try_for_each(|file| append(file, &found)).map_err(Error::io(&path))?;
            results.extend(found);
            events.progress(results.len(), None);
            let sync = || file.iter().try_for_each(File::sync_data).map_err(Error::io(&path));
            timer.save_if_due(false, sync)
        };
        ranks::in_turns(&batches[done..], |batch| map(batch), record)?;
        Ok(results)
    }
}

fn append(mut file: &File, results: &impl Serialize) -> io::Result<()> {
    let content = rmp_serde::to_vec_named(results).map_err(io::Error::other)?;
    let (length, checksum) = (content.len() as u64, crc32c::crc32c(&content));
    file.write_all(&[&length.to_le_bytes()[..], &checksum.to_le_bytes(), &content].concat())
}

/// The results in the intact records at the start of the file, and the offset at which each ends.
fn read<T, U: DeserializeOwned>(path: &Path, batches: &[&[T]]) -> (Vec<U>, Vec<u64>) {
    let (mut results, mut ends, mut end) = (Vec::new(), Vec::new(), 0);
    let Ok(mut file) = File::open(path).map(BufReader::new) else { return (results, ends) };
    let mut record = |count: usize| {
        let (mut length, mut checksum, mut content) = ([0; 8], [0; 4], Vec::new());
        file.read_exact(&mut length).and_then(|()| file.read_exact(&mut checksum)).ok()?;
        file.by_ref().take(u64::from_le_bytes(length)).read_to_end(&mut content).ok()?;
        let is_whole = crc32c::crc32c(&content) == u32::from_le_bytes(checksum);
        let found: Vec<U> = rmp_serde::from_slice(is_whole.then_some(&content)?).ok()?;
        (found.len() == count).then_some((found, HEADER_BYTES + content.len() as u64))
    };
    for (found, bytes) in batches.iter().map_while(|batch| record(batch.len())) {
        results.extend(found);
        end += bytes;
        ends.push(end);
    }
    (results, ends)
}
