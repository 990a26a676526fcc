//! A clip's pictures and sound, whatever its form.

use std::sync::Arc;

use base::{Error, Result};
use image::RgbImage;

use super::sampling::{self, Frames, Part, SMALL, Sample, Sampling, Shape};
use super::video::Video;
use super::{Clip, images, require_content};

/// With more frames than this to decode for each sample, seeking is faster.
const SEEK_DISTANCE: usize = 200;
/// About so many pictures of one video's segments are decoded together.
const PICTURES_A_GROUP: usize = 64;

impl Clip {
    /// `count` frames, each squashed to `side` × `side`.
    pub(crate) fn frames(&self, count: usize, side: usize) -> Result<Frames> {
        self.sample(Sampling::squares(count, side)).map(Frames::from)
    }

    /// Like [`Self::frames`], with each frame between one just before it and one just after.
    pub(crate) fn frames_with_neighbours(&self, count: usize, side: usize) -> Result<Frames> {
        self.sample(Sampling::squares(count, side).with_neighbours()).map(Frames::from)
    }

    /// The distinct ones of `count` frames, in their own shape and at most `side` wide and high.
    /// Never empty.
    pub(crate) fn samples(&self, count: usize, side: u32) -> Result<Vec<RgbImage>> {
        let sampling = Sampling { count, has_neighbours: false, shape: Shape::Within(side) };
        Ok(self.sample(sampling)?.pictures)
    }

    pub(crate) fn first_sample(&self, count: usize, side: u32) -> Result<RgbImage> {
        Ok(self.samples(count, side)?.swap_remove(0))
    }

    /// So many `samples` of sound around each of its `count` frames, one piece after another.
    /// `None` if it has no sound.
    pub(crate) fn sound(&self, count: usize, samples: usize) -> Result<Option<Vec<f32>>> {
        if !self.needs_ffmpeg() {
            return Ok(None);
        }
        let video = self.video()?;
        // Only the pictures tell which frames are passed over as blank.
        let sampling = Sampling { count, has_neighbours: false, shape: SMALL };
        let moments = sample_video(&video, &[self], &[sampling])?.remove(0).remove(0).moments;
        video.sound(&self.seconds().unwrap_or(0.0..video.timeline.end), &moments, samples)
    }

    /// Fails where [`Self::frames`] would, at the least cost that the clip's form allows.
    pub(crate) fn probe(&self) -> Result<()> {
        if self.needs_ffmpeg() {
            return self.video().map(drop);
        }
        let files = self.files()?;
        let own = &files[self.own_files(&files)?];
        images::picture(&own[own.len() / 2], Shape::Within(1)).map(drop)
    }

    pub(super) fn video(&self) -> Result<Arc<Video>> {
        require_content(&self.path)?;
        match &self.window {
            Some(window) => window.video.get(&self.path),
            None => Video::probe(&self.path).map(Arc::new),
        }
    }

    fn sample(&self, sampling: Sampling) -> Result<Sample> {
        Ok(sample_together(&[self], &[sampling])?.remove(0).remove(0))
    }

    fn part_of<'a>(&self, video: &'a Video) -> Part<'a> {
        let timeline = &video.timeline;
        let (first, end) = (timeline.time(0), timeline.end);
        let (frames, seconds) = match self.seconds() {
            Some(own) => (timeline.frames_within(&own), own.start.max(first)..own.end),
            None => (0..timeline.frames, first..end),
        };
        Part { frames, timing: Some((timeline, seconds)) }
    }
}

/// Splits clips into runs that [`sample_group`] reads together: some segments of one video or
/// folder, or else one clip.
pub(crate) fn groups<'a, 'c>(clips: &'a [&'c Clip], count: usize) -> Vec<&'a [&'c Clip]> {
    let share_file =
        |one: &&Clip, next: &&Clip| one.is_segment() && next.is_segment() && one.path == next.path;
    let runs = clips.chunk_by(share_file);
    runs.flat_map(|run| run.chunks(PICTURES_A_GROUP.div_ceil(count))).collect()
}

/// For each clip of one of the [`groups`], a sample of each kind.
pub(crate) fn sample_group(group: &[&Clip], samplings: &[Sampling]) -> Vec<Result<Vec<Sample>>> {
    match sample_together(group, samplings) {
        Ok(samples) => samples.into_iter().map(Ok).collect(),
        Err(error) if group.len() == 1 => vec![Err(error)],
        // Damage to the file should fail only the segments that it lies in.
        Err(_) => group.iter().flat_map(|&clip| sample_group(&[clip], samplings)).collect(),
    }
}

/// The `clips` share their path.
fn sample_together(clips: &[&Clip], samplings: &[Sampling]) -> Result<Vec<Vec<Sample>>> {
    if clips[0].needs_ffmpeg() {
        return sample_video(&*clips[0].video()?, clips, samplings);
    }
    let given = &clips[0].given;
    let files = if given.is_empty() { clips[0].files()? } else { vec![] };
    let part = |clip: &&Clip| {
        let frames = if given.is_empty() { clip.own_files(&files)? } else { 0..given.len() };
        Ok(Part { frames, timing: None })
    };
    let read = |frames: &[usize], shape| {
        let picture = |&frame: &usize| match given.get(frame) {
            Some(frame) => Ok(Some(frame.picture(shape))),
            None => images::picture(&files[frame], shape).map(Some),
        };
        frames.iter().map(picture).collect()
    };
    let parts = clips.iter().map(part).collect::<Result<Vec<_>>>()?;
    sampling::sample_all(&parts, samplings, &read)?.ok_or_else(|| not_found(clips[0]))
}

fn sample_video(
    video: &Video,
    clips: &[&Clip],
    samplings: &[Sampling],
) -> Result<Vec<Vec<Sample>>> {
    let count: usize = samplings.iter().map(|own| own.count).sum();
    let attempt = |video: &Video| {
        let is_short = !clips[0].is_segment() && video.timeline.frames <= SEEK_DISTANCE * count;
        let reader = if is_short { Video::read_through } else { Video::read };
        let read = |frames: &[usize], shape| reader(video, frames, shape);
        let parts = Vec::from_iter(clips.iter().map(|clip| clip.part_of(video)));
        sampling::sample_all(&parts, samplings, &read)
    };
    match attempt(video)? {
        Some(samples) => Ok(samples),
        None => attempt(video.recounted()?)?.ok_or_else(|| not_found(clips[0])),
    }
}

pub(super) fn not_found(clip: &Clip) -> Error {
    let problem = "ffmpeg gave other frames than it had listed; try another version of ffmpeg, or \
                   convert the file with `ffmpeg -i FILE clip.mp4`";
    Error::in_file(&clip.path, problem)
}
