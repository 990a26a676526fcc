//! Clips on disk, and their frames as pictures.

mod blank;
mod classes;
mod ffmpeg;
mod finding;
mod images;
mod prefetch;
mod sound;
mod stretch;
mod timeline;
mod video;

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use image::RgbImage;
use serde::{Deserialize, Serialize};

use crate::config::settings;
use crate::data::ids::{IMAGE_ENDINGS, has_ending};
use crate::{Error, Result, storage};
pub(crate) use classes::folder_labels;
pub(crate) use ffmpeg::require as require_ffmpeg;
pub(crate) use finding::{Layout, entries, find_clips};
pub(crate) use prefetch::prefetched;
pub(crate) use sound::SAMPLE_RATE;
pub(crate) use stretch::Span;

settings! {
    /// Reading clips.
    ClipSettings {
        /// Evenly spaced frames taken from a clip. Extraction's time grows in step.
        frames: usize = 4, 1..=256;
        /// What a folder of images is: one clip's "frames", or "stills" that are a clip each.
        /// "auto" takes numbered images of one size for frames.
        image_folders: ImageFolders = ImageFolders::Auto;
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
    /// The folders between the one that was named and the clip.
    pub(crate) folders: Vec<String>,
    pub(crate) is_folder: bool,
    /// The part of a video that it is, if not the whole.
    pub(crate) window: Option<video::Window>,
    /// The frames of a folder that it is, if not all.
    pub(crate) part: Option<std::ops::Range<usize>>,
}

/// A clip's sampled frames. One with fewer frames than were asked for repeats some.
pub(crate) struct Frames {
    pub(crate) pictures: Vec<Picture>,
    /// For each sample, its picture.
    pub(crate) order: Vec<usize>,
}

impl Frames {
    /// Whether every picture is one flat colour.
    pub(crate) fn is_blank(&self) -> bool {
        self.pictures.iter().all(|picture| blank::is_flat(picture, (picture.len() / 3).isqrt()))
    }

    /// The middles of `count` equal spans of `available` frames, of which `read` gets each once.
    /// With a `reach`, each comes between the frames that lie so far before and after it.
    fn sample(
        available: usize,
        (count, reach): (usize, Option<usize>),
        read: impl FnOnce(&[usize]) -> Result<Vec<Picture>>,
    ) -> Result<Self> {
        let around = |key: usize| match reach {
            Some(reach) => vec![key.saturating_sub(reach), key, (key + reach).min(available - 1)],
            None => vec![key],
        };
        let numbers: Vec<usize> =
            (0..count).flat_map(|span| around((2 * span + 1) * available / (2 * count))).collect();
        let mut distinct = numbers.clone();
        distinct.sort_unstable();
        distinct.dedup();
        let order = numbers.iter().map(|number| distinct.partition_point(|other| other < number));
        Ok(Self { order: order.collect(), pictures: read(&distinct)? })
    }
}

impl Clip {
    pub(crate) fn needs_ffmpeg(&self) -> bool {
        !self.is_folder && !self.is_still()
    }

    pub(crate) fn is_still(&self) -> bool {
        !self.is_folder && has_ending(&self.path, IMAGE_ENDINGS)
    }

    /// `count` frames, each squashed to `side` × `side`.
    pub(crate) fn frames(&self, count: usize, side: usize) -> Result<Frames> {
        self.sample((count, false), side)
    }

    /// The same, each between a frame just before it and one just after.
    pub(crate) fn frames_with_neighbours(&self, count: usize, side: usize) -> Result<Frames> {
        self.sample((count, true), side)
    }

    fn sample(&self, (count, neighbours): (usize, bool), side: usize) -> Result<Frames> {
        if self.needs_ffmpeg() {
            return video::frames(&self.path, self.window.as_ref(), (count, neighbours), side);
        }
        let (files, sampling) = (self.files()?, (count, neighbours.then_some(1)));
        let picture = |&number: &usize| images::picture(&files[number], side);
        Frames::sample(files.len(), sampling, |numbers| numbers.iter().map(picture).collect())
    }

    /// So many `samples` of sound around each of `count` evenly spaced moments, one after another.
    /// `None` if it has no sound.
    pub(crate) fn sound(&self, count: usize, samples: usize) -> Result<Option<Vec<f32>>> {
        if !self.needs_ffmpeg() {
            return Ok(None);
        }
        let seconds = match &self.window {
            Some(window) => window.seconds.clone(),
            None => 0.0..timeline::Timeline::of_packets(&self.path)?.end,
        };
        sound::stretches(&self.path, seconds, count, samples)
    }

    /// The first of `count` frames, in its own shape and at most `side` wide and high.
    pub(crate) fn first_sample(&self, count: usize, side: u32) -> Result<RgbImage> {
        if self.needs_ffmpeg() {
            return video::first_sample(&self.path, count, side);
        }
        let files = self.files()?;
        images::thumbnail(&files[files.len() / (2 * count)], side)
    }

    /// Reads it through as cheaply as its form allows, to find what `frames` would.
    pub(crate) fn probe(&self) -> Result<()> {
        self.files()?;
        if self.needs_ffmpeg() {
            timeline::Timeline::of_packets(&self.path).map(drop)
        } else {
            self.frames(1, 1).map(drop)
        }
    }

    /// A video's stretches of so many seconds, with their numbers as ids.
    pub(crate) fn windows(path: &Path, seconds: f64) -> Result<Vec<Self>> {
        let whole = Self { path: path.into(), is_folder: path.is_dir(), ..Self::default() };
        if !whole.needs_ffmpeg() {
            return Err(Error::in_file(path, "only a video has times; name one video file"));
        }
        is_filled(path)?;
        require_ffmpeg()?;
        let clip = |(number, window): (usize, _)| Self {
            id: number.to_string(),
            window: Some(window),
            ..whole.clone()
        };
        Ok(video::windows(path, seconds)?.into_iter().enumerate().map(clip).collect())
    }

    /// Notices changed content without reading it all: of its size, its start and its end.
    pub(crate) fn fingerprint(&self) -> Result<String> {
        const SAMPLED: u64 = 16 << 10;
        let (files, mut sample) = (self.files()?, Vec::new());
        sample.extend((files.len() as u64).to_le_bytes());
        for path in [&files[0], &files[files.len() - 1]] {
            let mut read = || {
                let mut file = File::open(path)?;
                let size = file.metadata()?.len();
                sample.extend(size.to_le_bytes());
                [0, size.saturating_sub(SAMPLED)].into_iter().try_for_each(|start| {
                    file.seek(SeekFrom::Start(start))?;
                    file.by_ref().take(SAMPLED).read_to_end(&mut sample).map(drop)
                })
            };
            read().map_err(Error::io(path))?;
        }
        if let Some(seconds) = self.seconds() {
            sample.extend(stretch_id("", &seconds).bytes());
        }
        Ok(format!("{:016x}", storage::hash(&sample)))
    }

    /// Never empty.
    fn files(&self) -> Result<Vec<PathBuf>> {
        if !self.is_folder {
            return is_filled(&self.path).map(|()| vec![self.path.clone()]);
        }
        let mut files = images::in_order(entries(&self.path)?);
        if let Some(part) = &self.part {
            files = files.get(part.clone()).unwrap_or_default().to_vec();
        }
        if files.is_empty() {
            return Err(Error::in_file(&self.path, "the folder has lost its frames"));
        }
        Ok(files)
    }
}

/// `VIDEO@START-END`, in seconds rounded to the millisecond.
pub(crate) fn stretch_id(video_id: &str, seconds: &std::ops::Range<f64>) -> String {
    let [start, end] = [seconds.start, seconds.end].map(|time| (1000.0 * time).round() / 1000.0);
    format!("{video_id}@{start}-{end}")
}

fn is_filled(path: &Path) -> Result<()> {
    let metadata = fs::metadata(path).map_err(Error::io(path))?;
    match metadata.len() {
        _ if !metadata.is_file() => {
            Err(Error::in_file(path, "this is a pipe or a device; name a file"))
        }
        0 => Err(Error::in_file(path, "the file is empty; copy it again, or remove it")),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_the_middles_of_equal_spans_and_are_read_once() {
        let sample = |available| {
            let read =
                |numbers: &[usize]| Ok(numbers.iter().map(|&number| vec![number as u8]).collect());
            let Frames { pictures, order } = Frames::sample(available, (4, None), read).unwrap();
            (pictures.concat(), order)
        };
        assert_eq!(sample(80), (vec![10, 30, 50, 70], vec![0, 1, 2, 3]));
        assert_eq!(sample(2), (vec![0, 1], vec![0, 0, 1, 1]));
        assert_eq!(sample(1), (vec![0], vec![0; 4]));
        let around = Frames::sample(4, (2, Some(2)), |numbers| Ok(vec![vec![]; numbers.len()]));
        assert_eq!(around.unwrap().order, [0, 1, 2, 1, 2, 2]);
    }
}
