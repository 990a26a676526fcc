//! Where a call's predictions go.

use std::ops::Range;

use base::Result;

use crate::inputs::media::{Clip, Window};
use crate::inspect::report::NewClips;
use crate::model::{CaptionModel, Prediction};

/// Takes each prediction as soon as it is made. A stored clip has only an `id`.
pub(super) trait Sink {
    fn add(&mut self, id: &str, clip: Option<&Clip>, prediction: Prediction) -> Result<()>;

    /// Whether an earlier call captioned this clip, or the whole of this video.
    fn has(&self, _id: &str, _clip: Option<&Clip>) -> bool {
        false
    }

    /// A batch has ended.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// The segments of a video that was cut have ended. Some are missing unless it `is_whole`.
    fn end_video(&mut self, _video: &Clip, _is_whole: bool) -> Result<()> {
        Ok(())
    }
}

impl<F: FnMut(&str, Option<&Clip>, Prediction)> Sink for F {
    fn add(&mut self, id: &str, clip: Option<&Clip>, prediction: Prediction) -> Result<()> {
        self(id, clip, prediction);
        Ok(())
    }
}

/// Joins neighbouring shots of a `video` that have the same caption, and drops blank ones.
pub(super) struct Joining<'a> {
    pub(super) video: &'a Clip,
    pub(super) sink: &'a mut dyn Sink,
    /// The shots so far that the next may still join, with the most confident prediction of them.
    pub(super) open: Option<(Window, Prediction)>,
}

impl Joining<'_> {
    pub(super) fn close(&mut self) -> Result<()> {
        let spoken = self.open.take().filter(|open| !open.1.candidates[0].caption.is_empty());
        let Some((window, prediction)) = spoken else { return Ok(()) };
        let clip = self.video.during(window);
        self.sink.add(&clip.id, Some(&clip), prediction)
    }
}

impl Sink for Joining<'_> {
    fn add(&mut self, _: &str, clip: Option<&Clip>, next: Prediction) -> Result<()> {
        let Some(window) = clip.and_then(|clip| clip.window.clone()) else { return Ok(()) };
        let Range { start, end } = window.seconds;
        match &mut self.open {
            Some((Window { seconds, .. }, own))
                if (seconds.end - start).abs() < 1e-6
                    && own.candidates[0].caption == next.candidates[0].caption =>
            {
                seconds.end = end;
                if next.confidence > own.confidence {
                    *own = next;
                }
            }
            _ => {
                self.close()?;
                self.open = Some((window, next));
            }
        }
        Ok(())
    }

    fn has(&self, id: &str, clip: Option<&Clip>) -> bool {
        self.sink.has(id, clip)
    }

    fn flush(&mut self) -> Result<()> {
        self.sink.flush()
    }
}

/// Also gathers the clips for a report.
pub(super) struct Reporting<'a> {
    pub(super) report: NewClips<'a>,
    pub(super) model: &'a CaptionModel,
    pub(super) sink: &'a mut dyn Sink,
}

impl Sink for Reporting<'_> {
    fn add(&mut self, id: &str, clip: Option<&Clip>, prediction: Prediction) -> Result<()> {
        self.report.add(id, clip, &prediction, self.model);
        self.sink.add(id, clip, prediction)
    }

    fn has(&self, id: &str, clip: Option<&Clip>) -> bool {
        self.sink.has(id, clip)
    }

    fn flush(&mut self) -> Result<()> {
        self.sink.flush()
    }

    fn end_video(&mut self, video: &Clip, is_whole: bool) -> Result<()> {
        self.sink.end_video(video, is_whole)
    }
}
