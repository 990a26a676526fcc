//! Notices that a clip's content has changed, without reading all of it.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use base::{Error, Result};

use super::sampling::middle;
use super::{Clip, segment_id};
use crate::job::storage;

const BLOCK_BYTES: u64 = 16 << 10;
/// How many blocks are read from the inside of a video.
const INNER_BLOCKS: usize = 8;

/// Two digests of a clip. Feature stores and runs hold `ends`, so its formula must not change.
pub(crate) struct Fingerprints {
    /// Of the size, start and end of its first and last file.
    pub(crate) ends: String,
    /// Of samples from the rest of its content.
    pub(crate) inside: String,
}

impl Clip {
    /// The [`Fingerprints::ends`].
    pub(crate) fn fingerprint(&self) -> Result<String> {
        let files = self.files()?;
        self.ends(&files[self.own_files(&files)?])
    }

    fn ends(&self, files: &[PathBuf]) -> Result<String> {
        let mut sample = Vec::from((files.len() as u64).to_le_bytes());
        for path in [&files[0], &files[files.len() - 1]] {
            let size = size_of_file(path)?;
            sample.extend(size.to_le_bytes());
            read_blocks(path, &[0, size.saturating_sub(BLOCK_BYTES)], &mut sample)?;
        }
        if let Some(seconds) = self.seconds() {
            sample.extend(segment_id("", &seconds).bytes());
        }
        Ok(digest(&sample))
    }

    /// For a video, some evenly spaced blocks. For images, the size of each, and all the bytes of
    /// the `count` that are sampled and of their neighbours.
    fn inside(&self, files: &[PathBuf], count: usize) -> Result<String> {
        let mut sample = Vec::new();
        if self.needs_ffmpeg() {
            let size = size_of_file(&self.path)? as usize;
            let starts = (0..INNER_BLOCKS).map(|block| middle(block, INNER_BLOCKS, size) as u64);
            read_blocks(&self.path, &Vec::from_iter(starts), &mut sample)?;
            return Ok(digest(&sample));
        }
        let keys = Vec::from_iter((0..count).map(|span| middle(span, count, files.len())));
        for (frame, path) in files.iter().enumerate() {
            sample.extend(size_of_file(path)?.to_le_bytes());
            if keys.iter().any(|key| key.abs_diff(frame) <= 1) {
                let mut checksum = crc32c::Crc32cWriter::new(io::sink());
                let mut file = File::open(path).map_err(Error::io(path))?;
                io::copy(&mut file, &mut checksum).map_err(Error::io(path))?;
                sample.extend(checksum.crc32c().to_le_bytes());
            }
        }
        Ok(digest(&sample))
    }
}

/// For each clip of one of the [`groups`](super::groups), of which `count` frames are sampled.
pub(crate) fn fingerprint_group(group: &[&Clip], count: usize) -> Vec<Result<Fingerprints>> {
    let of_clip = |clip: &Clip, files: &[PathBuf]| {
        let own = &files[clip.own_files(files)?];
        Ok(Fingerprints { ends: clip.ends(own)?, inside: clip.inside(own, count)? })
    };
    // A folder may hold an hour of frames, so it is listed once.
    let files = group[0].files();
    let of_clip = |clip: &&Clip| match &files {
        Ok(files) => of_clip(clip, files),
        Err(_) => of_clip(clip, &clip.files()?),
    };
    group.iter().map(of_clip).collect()
}

fn size_of_file(path: &Path) -> Result<u64> {
    Ok(fs::metadata(path).map_err(Error::io(path))?.len())
}

fn read_blocks(path: &Path, starts: &[u64], into: &mut Vec<u8>) -> Result<()> {
    let mut file = File::open(path).map_err(Error::io(path))?;
    let read = |&start: &u64| {
        file.seek(SeekFrom::Start(start))?;
        file.by_ref().take(BLOCK_BYTES).read_to_end(into).map(drop)
    };
    starts.iter().try_for_each(read).map_err(Error::io(path))
}

fn digest(sample: &[u8]) -> String {
    format!("{:016x}", storage::hash(sample))
}
