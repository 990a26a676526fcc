//! Segments of a video or of a folder of frames, each a clip of its own.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use base::{Error, Result};

use super::frames::not_found;
use super::video::{Timeline, Video};
use super::{Clip, ffmpeg, frame_folders, require_content, segment_id};

/// Which part of a clip is meant. The end is not included.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Span {
    Seconds(Range<f64>),
    /// Counted from 0, in the order in which they are shown.
    Frames(Range<u64>),
}

/// Where a video is cut into segments.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cutting {
    /// After each so many seconds.
    Every(f64),
    AtShots,
}

/// A segment of a video.
#[derive(Clone, Debug)]
pub(crate) struct Window {
    pub(crate) seconds: Range<f64>,
    pub(crate) video: SharedVideo,
}

/// Lets the segments of a video share one probe of it, made when the first needs it.
#[derive(Clone, Debug, Default)]
pub(crate) struct SharedVideo(Arc<Mutex<Option<Arc<Video>>>>);

impl SharedVideo {
    pub(super) fn get(&self, path: &Path) -> Result<Arc<Video>> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match &*known {
            Some(video) => Ok(video.clone()),
            None => Ok(known.insert(Video::probe(path)?.into()).clone()),
        }
    }
}

impl Clip {
    /// A clip for each span, or the reason why there is none. A span that runs past the end is
    /// cut there. An id holds the seconds that were asked for, so that a table finds its clips
    /// in a store; a folder has no times, so its ids hold frames.
    pub(crate) fn stretches(&self, spans: &[Span]) -> Result<Vec<Result<Self>>> {
        if self.is_still() {
            return Err(Error::in_file(&self.path, "an image has no times; give it none"));
        }
        if self.is_folder {
            let numbers = frame_folders::frame_numbers(&self.files()?);
            return Ok(spans.iter().map(|span| self.segment_of_folder(span, &numbers)).collect());
        }
        let (shared, video) = open(&self.path)?;
        let segment = |span: &Span| {
            let (asked, seconds) = self.seconds_of(span, &video.timeline)?;
            let window = Some(Window { seconds, video: shared.clone() });
            Ok(Self { id: segment_id(&self.id, &asked), window, ..self.clone() })
        };
        Ok(spans.iter().map(segment).collect())
    }

    /// A whole video's segments, in order.
    pub(crate) fn segments(&self, cutting: Cutting) -> Result<Vec<Self>> {
        let (shared, video) = open(&self.path)?;
        let all = match cutting {
            Cutting::Every(seconds) => video.timeline.windows(seconds),
            Cutting::AtShots => match video.shots()? {
                Some(shots) => shots,
                None => video.recounted()?.shots()?.ok_or_else(|| not_found(self))?,
            },
        };
        Ok(all
            .into_iter()
            .map(|seconds| self.during(Window { seconds, video: shared.clone() }))
            .collect())
    }

    /// A segment of this whole video.
    pub(crate) fn during(&self, window: Window) -> Self {
        Self { id: segment_id(&self.id, &window.seconds), window: Some(window), ..self.clone() }
    }

    /// The clip's start and end in its video, if it is a segment of one.
    pub(crate) fn seconds(&self) -> Option<Range<f64>> {
        self.window.as_ref().map(|window| window.seconds.clone())
    }

    pub(crate) fn is_segment(&self) -> bool {
        self.window.is_some() || self.part.is_some()
    }

    /// Which of all the [`files`](Self::files) at its path are its own. Never empty.
    pub(super) fn own_files(&self, files: &[PathBuf]) -> Result<Range<usize>> {
        let own = self.part.clone().unwrap_or(0..files.len());
        if own.is_empty() || own.end > files.len() {
            return Err(Error::in_file(&self.path, "the folder has lost its frames"));
        }
        Ok(own)
    }

    /// The seconds that a span asks for, and those seconds clamped to the video.
    fn seconds_of(&self, span: &Span, timeline: &Timeline) -> Result<(Range<f64>, Range<f64>)> {
        let asked = match span {
            Span::Seconds(seconds) => seconds.clone(),
            Span::Frames(frames) if frames.is_empty() || frames.start >= timeline.frames as u64 => {
                return Err(self.no_such_frames(frames, 0..timeline.frames as u64));
            }
            Span::Frames(frames) => {
                timeline.time(frames.start as usize)..timeline.time(frames.end as usize)
            }
        };
        let (first, end) = (timeline.time(0).max(0.0), timeline.end);
        if asked.is_empty() || asked.end <= first || asked.start >= end {
            let problem =
                format!("there is no picture from {} to {} seconds", asked.start, asked.end);
            let reason =
                format!("as the video runs from {first:.3} to {end:.3}; correct the times");
            return Err(Error::in_file(&self.path, format!("{problem}, {reason}")));
        }
        Ok((asked.clone(), asked.start.max(0.0)..asked.end.min(end)))
    }

    fn segment_of_folder(&self, span: &Span, numbers: &[u64]) -> Result<Self> {
        let Span::Frames(asked) = span else {
            let problem =
                "a folder of frames has no times in seconds; give start_frame and end_frame";
            return Err(Error::in_file(&self.path, problem));
        };
        let index = |frame: u64| numbers.partition_point(|&number| number < frame);
        let part = index(asked.start)..index(asked.end);
        if part.is_empty() {
            let end = numbers[numbers.len() - 1].saturating_add(1);
            return Err(self.no_such_frames(asked, numbers[0]..end));
        }
        let id = segment_id(&self.id, &(asked.start as f64..asked.end as f64));
        Ok(Self { id, part: Some(part), ..self.clone() })
    }

    fn no_such_frames(&self, asked: &Range<u64>, present: Range<u64>) -> Error {
        let problem = format!("there is no frame from {} to {}", asked.start, asked.end);
        let reason = format!("its frames run from {} to {}", present.start, present.end);
        Error::in_file(&self.path, format!("{problem}, as {reason}; correct the numbers"))
    }
}

fn open(path: &Path) -> Result<(SharedVideo, Arc<Video>)> {
    require_content(path)?;
    ffmpeg::require()?;
    let shared = SharedVideo::default();
    shared.get(path).map(|video| (shared, video))
}
