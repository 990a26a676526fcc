//! When a video's frames come. They are counted, since headers are often wrong.

use std::io::{self, BufRead};
use std::ops::Range;
use std::path::Path;

use super::ffmpeg;
use crate::{Error, Result};

/// What ffmpeg says of an MP4 and of a Matroska file that is cut short.
const CUT_SHORT: [&str; 2] = ["partial file", "ended prematurely"];
/// The flag of a packet that could not be read whole.
const CORRUPT: u32 = 2;
const MOST_TIMES: usize = 1 << 16;

#[derive(Debug, Default)]
pub(super) struct Timeline {
    pub(super) frames: usize,
    /// The time of one frame in every 2 to the power `thinning`, which keeps this list short.
    times: Vec<f64>,
    thinning: u32,
    /// When the last frame stops showing.
    pub(super) end: f64,
    ends_corrupt: bool,
    last_ticks: f64,
}

pub(super) fn no_frames(path: &Path) -> Error {
    Error::in_file(path, "ffmpeg cannot decode its frames; copy it again, or remove it")
}

impl Timeline {
    /// Reads the packets without decoding them.
    pub(super) fn of_packets(path: &Path) -> Result<Self> {
        Self::read(path, &["-c", "copy"])
    }

    /// Slower, but right where some packets hold no picture.
    pub(super) fn of_pictures(path: &Path) -> Result<Self> {
        Self::read(path, &["-vf", "scale=2:2", ffmpeg::timing_option(), "passthrough"])
    }

    /// Whether frames can be told apart by their times.
    pub(super) fn advances(&self) -> bool {
        self.times.first() < self.times.last()
    }

    pub(super) fn time(&self, frame: usize) -> f64 {
        self.times[frame >> self.thinning].max(0.0)
    }

    /// The first frame that comes at or after `time`.
    pub(super) fn first_from(&self, time: f64) -> usize {
        (self.times.partition_point(|&other| other < time - 1e-3) << self.thinning).min(self.frames)
    }

    /// The times and the frames of stretches of `seconds`, with no gaps between them. A stretch in
    /// which no frame begins, or a last one of under half the length, joins the one before.
    pub(super) fn windows(&self, seconds: f64) -> Vec<(Range<f64>, Range<usize>)> {
        let mut starts = vec![(0.0, 0)];
        for (place, time) in self.times.iter().enumerate().skip(1) {
            let start = (time / seconds + 1e-9).floor() * seconds;
            if starts.last().is_some_and(|last| start > last.0) && self.end - start >= seconds / 2.0
            {
                starts.push((start, place << self.thinning));
            }
        }
        starts.push((self.end, self.frames));
        starts.windows(2).map(|pair| (pair[0].0..pair[1].0, pair[0].1..pair[1].1)).collect()
    }

    fn read(path: &Path, options: &[&str]) -> Result<Self> {
        let (timeline, messages) =
            ffmpeg::run(path, &[], &[options, &["-f", "framecrc"]].concat(), Self::parse)?;
        // ffmpeg 4 warns of a corrupt packet, but drops its flag.
        let warning = format!("dts = {})", timeline.last_ticks);
        let is_warned_of =
            messages.lines().any(|line| line.contains("Packet corrupt") && line.contains(&warning));
        if timeline.ends_corrupt
            || is_warned_of
            || CUT_SHORT.iter().any(|sign| messages.contains(sign))
        {
            let problem = "the file is cut short; copy it again, or keep what is there with \
                           `ffmpeg -i FILE mended.mp4`";
            return Err(Error::in_file(path, problem));
        }
        if timeline.frames == 0 { Err(no_frames(path)) } else { Ok(timeline) }
    }

    /// Reads `#tb 0: 1/30`, and then lines of `stream, dts, pts, duration, size, checksum[, F=flags]`.
    fn parse(lines: &mut dyn BufRead) -> io::Result<Self> {
        let (mut timeline, mut tick) = (Self::default(), 0.0);
        for line in lines.lines() {
            let line = line?;
            if let Some((above, below)) =
                line.strip_prefix("#tb 0: ").and_then(|base| base.split_once('/'))
            {
                tick = above.parse().unwrap_or(0.0) / below.parse().unwrap_or(1.0);
            } else if !line.starts_with('#') {
                let fields: Vec<&str> = line.split(',').map(str::trim).collect();
                let [decoded, shown, duration] = [1, 2, 3].map(|column| {
                    fields.get(column).and_then(|text| text.parse().ok()).unwrap_or(0.0_f64)
                });
                let flags = fields
                    .iter()
                    .find_map(|field| u32::from_str_radix(field.strip_prefix("F=0x")?, 16).ok());
                timeline.ends_corrupt = flags.is_some_and(|flags| flags & CORRUPT != 0);
                timeline.last_ticks = decoded;
                timeline.end = timeline.end.max(tick * (decoded.max(shown) + duration));
                timeline.add(tick * decoded);
            }
        }
        Ok(timeline)
    }

    fn add(&mut self, time: f64) {
        if self.times.len() == MOST_TIMES {
            self.times = self.times.iter().copied().step_by(2).collect();
            self.thinning += 1;
        }
        if self.frames.is_multiple_of(1 << self.thinning) {
            self.times.push(time);
        }
        self.frames += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timeline(times: impl IntoIterator<Item = f64>, end: f64) -> Timeline {
        let mut timeline = Timeline { end, ..Timeline::default() };
        times.into_iter().for_each(|time| timeline.add(time));
        timeline
    }

    #[test]
    fn the_times_of_a_clip_of_any_length_stay_few() {
        let timeline = timeline((0..5 * MOST_TIMES).map(|frame| frame as f64), 327_680.0);
        assert!(timeline.times.len() <= MOST_TIMES);
        assert_eq!(timeline.time(300_001), 300_000.0);
        assert_eq!(timeline.windows(80.0)[1], (80.0..160.0, 80..160));
    }

    #[test]
    fn windows_have_no_gaps_and_none_is_empty_or_a_sliver() {
        let even = |frames: u8| timeline((0..frames).map(f64::from), frames.into()).windows(4.0);
        assert_eq!(even(10), [(0.0..4.0, 0..4), (4.0..8.0, 4..8), (8.0..10.0, 8..10)]);
        assert_eq!(even(9), [(0.0..4.0, 0..4), (4.0..9.0, 4..9)]);
        assert_eq!(even(1), [(0.0..1.0, 0..1)]);
        let paused = timeline([-0.1, 1.0, 13.0, 14.0], 16.0);
        assert_eq!(paused.windows(4.0), [(0.0..12.0, 0..2), (12.0..16.0, 2..4)]);
    }
}
