//! A file of subtitles for each video, written when the video is finished.

use std::cell::Cell;
use std::path::PathBuf;

use base::{Error, Result};

use super::Format;
use crate::api::{CaptionRow, Cue, srt, webvtt};
use crate::inputs::media::Clip;
use crate::job::storage;

pub(super) struct SubtitleFiles {
    /// A folder, or the file of the only video.
    path: PathBuf,
    format: Format,
    /// Of the video that is being captioned.
    cues: Vec<Cue>,
    /// How many videos had their file already.
    kept: Cell<usize>,
}

impl SubtitleFiles {
    pub(super) fn new(path: PathBuf, format: Format) -> Self {
        Self { path, format, cues: vec![], kept: Cell::new(0) }
    }

    fn file(&self, video: &Clip) -> PathBuf {
        if Format::of_path(&self.path) == Some(self.format) {
            return self.path.clone();
        }
        let ending = if self.format == Format::Vtt { "vtt" } else { "srt" };
        // The folders within the one that was named are kept, so the subtitles can go beside their videos.
        let stem = video.id.rsplit('/').next().unwrap_or_default();
        let name = if video.is_found {
            [&video.folders[..], &[stem.into()]].concat().join("/")
        } else {
            video.id.clone()
        };
        self.path.join(name).with_added_extension(ending)
    }

    pub(super) fn has(&self, video: &Clip) -> bool {
        let is_there = self.file(video).exists();
        self.kept.update(|kept| kept + usize::from(is_there));
        is_there
    }

    pub(super) fn kept(&self) -> usize {
        self.kept.get()
    }

    pub(super) fn add(&mut self, row: &CaptionRow) {
        self.cues.extend(row.cue());
    }

    pub(super) fn write(&mut self, video: &Clip) -> Result<()> {
        let (cues, path) = (std::mem::take(&mut self.cues), self.file(video));
        if path.exists() {
            let problem = "two videos would share these subtitles; give each a folder of its own";
            return Err(Error::in_file(&path, problem));
        }
        let text = if self.format == Format::Vtt { webvtt(&cues) } else { srt(&cues) };
        storage::write(&path, |file| file.write_all(text.as_bytes()))
    }
}
