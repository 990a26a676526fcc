//! A cache of text vectors, shared by all runs: one file for each set of weights, of records
//! `key, f16 values, checksum`. Records are only ever added, and one that is torn is ignored.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::path::PathBuf;

use half::f16;
use sha2::{Digest, Sha256};

use super::hub::Environment;
use crate::job::storage;

const VERSION: u32 = 1;
const CHECKSUM_BYTES: usize = 8;

/// A hash of a sentence's token ids.
pub(super) type Key = [u8; 16];

pub(super) fn key(ids: &[u32]) -> Key {
    let hash = Sha256::digest(ids.iter().flat_map(|id| id.to_le_bytes()).collect::<Vec<_>>());
    std::array::from_fn(|index| hash[index])
}

pub(super) struct TextCache {
    pub(super) path: PathBuf,
    record_bytes: usize,
}

impl TextCache {
    /// `$CAPSPROUT_CACHE`, or `capsprout` in the user's cache.
    pub(super) fn folder() -> PathBuf {
        let environment = Environment::of_process();
        let named = environment.folder("CAPSPROUT_CACHE");
        named.unwrap_or_else(|| environment.user_cache().join("capsprout"))
    }

    pub(super) fn new(folder: PathBuf, fingerprint: &str, width: usize) -> Self {
        Self {
            path: folder.join(format!("text-v{VERSION}-{fingerprint}.bin")),
            record_bytes: size_of::<Key>() + width * size_of::<f16>() + CHECKSUM_BYTES,
        }
    }

    /// Calls `each` with every record whose checksum is right.
    pub(super) fn read(&self, mut each: impl FnMut(&Key, Vec<f16>)) {
        let Ok(file) = File::open(&self.path) else { return };
        let (mut file, mut record) = (BufReader::new(file), vec![0; self.record_bytes]);
        while file.read_exact(&mut record).is_ok() {
            let (content, checksum) = record.split_at(self.record_bytes - CHECKSUM_BYTES);
            if let Some((key, values)) = content.split_first_chunk()
                && Sha256::digest(content).starts_with(checksum)
            {
                let values = values.as_chunks().0.iter();
                each(key, values.map(|&bytes| f16::from_le_bytes(bytes)).collect());
            }
        }
    }

    pub(super) fn add<'a>(
        &self,
        vectors: impl Iterator<Item = (&'a Key, &'a [f16])>,
    ) -> io::Result<()> {
        let mut records = Vec::new();
        for (key, vector) in vectors {
            let start = records.len();
            records.extend_from_slice(key);
            records.extend(vector.iter().flat_map(|value| value.to_le_bytes()));
            let checksum = Sha256::digest(&records[start..]);
            records.extend(&checksum[..CHECKSUM_BYTES]);
        }
        self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = storage::open_to_grow(&self.path)?;
        // Some network file systems have no locks; the checksums then catch a clash.
        let _ = file.lock();
        let length = file.metadata()?.len();
        storage::cut_to(&file, length - length % self.record_bytes as u64)?;
        file.write_all(&records)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn torn_and_damaged_records_are_ignored_and_the_rest_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let cache = TextCache::new(folder.path().join("new"), "weights", 1);
        let add =
            |id: u8| cache.add([(&key(&[id.into()]), &[f16::from(id)][..])].into_iter()).unwrap();
        [1, 2, 3].into_iter().for_each(add);
        let mut bytes = fs::read(&cache.path).unwrap();
        bytes[17] ^= 1;
        fs::write(&cache.path, &bytes[..bytes.len() - 3]).unwrap();
        add(4);
        let mut found = Vec::new();
        cache.read(|key, vector| found.push((*key, vector[0].to_f32())));
        assert_eq!(found, [(key(&[2]), 2.0), (key(&[4]), 4.0)]);
    }
}
