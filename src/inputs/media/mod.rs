//! Clips on disk, and their frames as pictures.

mod blank;
mod classes;
mod colour;
mod cropping;
mod ffmpeg;
mod finding;
mod fingerprint;
mod frame_folders;
mod frames;
mod image_formats;
mod images;
mod prefetch;
mod sampling;
mod segment;
mod shots;
mod video;

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use base::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::inputs::ids::{IMAGE_ENDINGS, has_ending};
use crate::job::settings;
pub(crate) use classes::folder_labels;
pub(crate) use cropping::Square;
pub(crate) use ffmpeg::require as require_ffmpeg;
pub(crate) use finding::{Layout, entries, find_clips};
pub(crate) use fingerprint::{Fingerprints, fingerprint_group};
pub(crate) use frames::{groups, sample_group};
pub use images::Frame;
pub(crate) use prefetch::prefetched;
pub(crate) use sampling::{Frames, Sample, Sampling, middle};
pub(crate) use segment::{Cutting, SharedVideo, Span, Window};
pub(crate) use video::SAMPLE_RATE;

settings! {
    /// Reading clips.
    ClipSettings {
        /// Evenly spaced frames that the backbone reads of a clip. Extraction's time grows with them.
        /// 0 for as many as the store has, or else 3 beside a video encoder and 4 without.
        frames: usize = 0, 0..=256;
        /// What a folder of images is: one clip's "frames", or "stills" that are a clip each.
        /// "auto" takes numbered images for frames if each looks like the next.
        image_folders: ImageFolders = ImageFolders::Auto;
    }
}

impl ClipSettings {
    /// `stored` is how many frames a store or a model took, if it says.
    pub(crate) fn frames(&self, stored: Option<usize>, has_video_encoder: bool) -> usize {
        let usual = if has_video_encoder { 3 } else { 4 };
        if self.frames > 0 { self.frames } else { stored.filter(|&own| own > 0).unwrap_or(usual) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ImageFolders {
    Auto,
    Frames,
    Stills,
}

/// A square of RGB pixels, row by row.
pub(crate) type Picture = Vec<u8>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Clip {
    pub(crate) id: String,
    pub(crate) path: PathBuf,
    /// The folders between the one that the user named and the clip.
    pub(crate) folders: Vec<String>,
    pub(crate) is_folder: bool,
    /// Whether the user named a folder around it, and not the clip itself.
    pub(crate) is_found: bool,
    /// The segment of the video, if the clip is not all of it.
    pub(crate) window: Option<Window>,
    /// The range of the folder's frames, if the clip is not all of them.
    pub(crate) part: Option<Range<usize>>,
    /// Its frames, if they were given in memory. It then has no path.
    pub(crate) given: Vec<Frame>,
}

/// A clip's file.
#[derive(Clone)]
pub(crate) struct Footage {
    pub(crate) clip: Clip,
    /// The fingerprint that the file must still have, if a feature store named the file.
    pub(crate) fingerprint: Option<String>,
}

impl Footage {
    pub(crate) fn is_unchanged(&self) -> bool {
        self.fingerprint
            .as_ref()
            .is_none_or(|known| self.clip.fingerprint().is_ok_and(|own| own == *known))
    }
}

impl Clip {
    /// Whether it is a video, or a segment of one.
    pub(crate) fn needs_ffmpeg(&self) -> bool {
        !self.is_folder && !self.is_still() && self.given.is_empty()
    }

    pub(crate) fn is_still(&self) -> bool {
        self.given.len() == 1 || (!self.is_folder && has_ending(&self.path, IMAGE_ENDINGS))
    }

    /// Its path from the folder that the user named, or else as it was given.
    pub(crate) fn file_name(&self) -> String {
        match self.path.file_name().filter(|_| self.is_found) {
            Some(name) => [&self.folders[..], &[name.to_string_lossy().into()]].concat().join("/"),
            None => self.path.to_string_lossy().into(),
        }
    }

    /// Its file, or all the frames in its folder. Never empty.
    fn files(&self) -> Result<Vec<PathBuf>> {
        if !self.is_folder {
            return require_content(&self.path).map(|()| vec![self.path.clone()]);
        }
        let files = frame_folders::frames_among(entries(&self.path)?);
        if files.is_empty() {
            return Err(Error::in_file(&self.path, "the folder has lost its frames"));
        }
        Ok(files)
    }
}

/// `VIDEO@START-END`, in seconds rounded to the millisecond.
pub(crate) fn segment_id(video_id: &str, seconds: &Range<f64>) -> String {
    let [start, end] = [seconds.start, seconds.end].map(|time| (1000.0 * time).round() / 1000.0);
    format!("{video_id}@{start}-{end}")
}

fn require_content(path: &Path) -> Result<()> {
    let metadata = fs::metadata(path).map_err(Error::io(path))?;
    let problem = match metadata.len() {
        _ if !metadata.is_file() => "this is a pipe or a device; name a file",
        0 => "the file is empty; copy it again, or remove it",
        _ => return Ok(()),
    };
    Err(Error::in_file(path, problem))
}
