//! Parts of a video or of a folder of frames, each a clip of its own.

use std::ops::Range;
use std::sync::Arc;

use super::timeline::Timeline;
use super::video::Window;
use super::{Clip, ffmpeg, is_filled, stretch_id};
use crate::{Error, Result};

/// Which part of a clip is meant. The end is not included.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Span {
    Seconds(Range<f64>),
    /// Counted from 0, in the order in which they are shown.
    Frames(Range<u64>),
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
            let count = self.files()?.len();
            return Ok(spans.iter().map(|span| self.stretch_of_folder(span, count)).collect());
        }
        is_filled(&self.path)?;
        ffmpeg::require()?;
        let timeline = Arc::new(Timeline::of_packets(&self.path)?);
        Ok(spans.iter().map(|span| self.stretch_of_video(span, &timeline)).collect())
    }

    /// When it is shown in its video, if it is a stretch of one.
    pub(crate) fn seconds(&self) -> Option<Range<f64>> {
        self.window.as_ref().map(|window| window.seconds.clone())
    }

    fn stretch_of_video(&self, span: &Span, timeline: &Arc<Timeline>) -> Result<Self> {
        let time = |frame: usize| {
            if frame < timeline.frames { timeline.time(frame) } else { timeline.end }
        };
        let asked = match span {
            Span::Seconds(seconds) => seconds.clone(),
            Span::Frames(frames) => {
                let frames = self.frames_within(frames, timeline.frames)?;
                time(frames.start)..time(frames.end)
            }
        };
        let seconds = asked.start.max(0.0)..asked.end.min(timeline.end);
        if asked.is_empty() || seconds.is_empty() {
            let problem = format!(
                "there is no picture from {} to {} seconds, as the video ends at {:.3}; correct the times",
                asked.start, asked.end, timeline.end
            );
            return Err(Error::in_file(&self.path, problem));
        }
        let window = Some(Window::new(seconds, timeline.clone()));
        Ok(Self { id: stretch_id(&self.id, &asked), window, ..self.clone() })
    }

    fn stretch_of_folder(&self, span: &Span, count: usize) -> Result<Self> {
        let Span::Frames(asked) = span else {
            let problem =
                "a folder of frames has no times in seconds; give start_frame and end_frame";
            return Err(Error::in_file(&self.path, problem));
        };
        let id = stretch_id(&self.id, &(asked.start as f64..asked.end as f64));
        Ok(Self { id, part: Some(self.frames_within(asked, count)?), ..self.clone() })
    }

    fn frames_within(&self, asked: &Range<u64>, count: usize) -> Result<Range<usize>> {
        let [start, end] = [asked.start, asked.end].map(|frame| frame.min(count as u64) as usize);
        if start >= end {
            let problem = format!(
                "there is no frame from {} to {}, as it has {count} frames; correct the numbers",
                asked.start, asked.end
            );
            return Err(Error::in_file(&self.path, problem));
        }
        Ok(start..end)
    }
}
