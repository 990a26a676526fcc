//! When each frame of a video is shown, in seconds from the start of its earliest track.
//! Frames are numbered from 0, in the order in which they are shown.

use std::ops::Range;

/// Times this close are the same: containers and tables round them to milliseconds.
const ROUNDING: f64 = 0.0015;
/// How far from its time a frame that was chosen by counting may be.
const JITTER: f64 = 0.1;

#[derive(Debug)]
pub(in crate::inputs::media) struct Timeline {
    /// At least 1.
    pub(in crate::inputs::media) frames: usize,
    times: Times,
    /// When the last frame stops showing.
    pub(in crate::inputs::media) end: f64,
}

/// A constant rate needs no list, so the timelines of a whole archive fit in memory.
#[derive(Debug)]
enum Times {
    Even { first: f64, step: f64 },
    Listed(Vec<f64>),
}

impl Timeline {
    /// `None` if there are no `times`. A last frame of unknown duration lasts as long as the others.
    pub(super) fn new(mut times: Vec<f64>, last_duration: f64) -> Option<Self> {
        times.sort_by(f64::total_cmp);
        let (first, last, frames) = (*times.first()?, *times.last()?, times.len());
        let step = (last - first) / (frames - 1).max(1) as f64;
        let is_even = (times.iter().enumerate())
            .all(|(frame, time)| (first + step * frame as f64 - time).abs() < 0.001);
        let times = if is_even { Times::Even { first, step } } else { Times::Listed(times) };
        let end = last + if last_duration > 0.0 { last_duration } else { step };
        Some(Self { frames, times, end })
    }

    /// When a frame begins. For one past the last, that is the end.
    pub(in crate::inputs::media) fn time(&self, frame: usize) -> f64 {
        match &self.times {
            _ if frame >= self.frames => self.end,
            Times::Even { first, step } => first + step * frame as f64,
            Times::Listed(times) => times[frame],
        }
    }

    /// Frames a second, on average.
    pub(in crate::inputs::media) fn rate(&self) -> f64 {
        self.frames as f64 / (self.end - self.time(0)).max(1e-3)
    }

    /// How many frames begin before `time`.
    fn count_before(&self, time: f64) -> usize {
        match &self.times {
            Times::Even { first, step } => {
                (((time - first) / step).ceil() as usize).min(self.frames)
            }
            Times::Listed(times) => times.partition_point(|&other| other < time),
        }
    }

    /// The first frame that begins at or after `time`.
    pub(super) fn first_from(&self, time: f64) -> usize {
        self.count_before(time - ROUNDING)
    }

    /// The frames that begin within `seconds` or, if none does, the one that is showing.
    pub(in crate::inputs::media) fn frames_within(&self, seconds: &Range<f64>) -> Range<usize> {
        let frames = self.first_from(seconds.start)..self.first_from(seconds.end);
        let showing = self.showing_at(seconds.start);
        if frames.is_empty() { showing..showing + 1 } else { frames }
    }

    fn showing_at(&self, time: f64) -> usize {
        self.count_before(time + ROUNDING).saturating_sub(1)
    }

    /// The frame to take for `time`. That is `counted`, which a constant rate would give, if it is
    /// shown about then: rounded or jittery timestamps should not change the choice.
    pub(in crate::inputs::media) fn frame_for(&self, time: f64, counted: usize) -> usize {
        let shown = self.time(counted) - JITTER..self.time(counted + 1) + JITTER;
        if shown.contains(&time) { counted } else { self.showing_at(time) }
    }

    /// Segments of `seconds`, with no gaps between them. A segment in which no frame begins, or a
    /// last one of under half the length, joins the one before.
    pub(in crate::inputs::media) fn windows(&self, seconds: f64) -> Vec<Range<f64>> {
        let start_of = |frame| ((self.time(frame).max(0.0) + ROUNDING) / seconds).floor() * seconds;
        let mut starts = vec![start_of(0)];
        for start in (1..self.frames).map(start_of) {
            if starts.last() < Some(&start) && self.end - start + ROUNDING >= seconds / 2.0 {
                starts.push(start);
            }
        }
        starts.push(self.end);
        starts.windows(2).map(|pair| pair[0]..pair[1]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constant_rate_in_rounded_milliseconds_needs_no_list() {
        let times = (0..300_000).map(|frame| (f64::from(frame) * 1001.0 / 30.0).round() / 1000.0);
        let timeline = Timeline::new(times.collect(), 0.0).unwrap();
        assert!(matches!(timeline.times, Times::Even { .. }));
        assert_eq!(timeline.frames_within(&(1001.0..2002.0)), 30_000..60_000);
    }

    #[test]
    fn a_frame_that_stays_is_the_frame_of_all_its_time() {
        let timeline = Timeline::new(vec![0.0, 0.1, 0.2, 9.0], 1.0).unwrap();
        assert_eq!(timeline.frames_within(&(3.0..5.0)), 2..3);
        let found = [(5.0, 1), (0.25, 1), (9.5, 2)].map(|(time, n)| timeline.frame_for(time, n));
        assert_eq!(found, [2, 1, 3]);
    }

    #[test]
    fn windows_have_no_gaps_and_none_is_empty_or_a_sliver() {
        let windows = |times: Vec<f64>| Timeline::new(times, 1.0).unwrap().windows(4.0);
        let even = |frames: u8| windows((0..frames).map(f64::from).collect());
        assert_eq!(even(10), [0.0..4.0, 4.0..8.0, 8.0..10.0]);
        assert_eq!(even(9), [0.0..4.0, 4.0..9.0]);
        assert_eq!(even(1).pop(), Some(0.0..1.0));
        assert_eq!(windows(vec![-0.1, 1.0, 13.0, 15.0]), [0.0..12.0, 12.0..16.0]);
        assert_eq!(windows(vec![9.0, 10.0, 13.0, 15.0]), [8.0..12.0, 12.0..16.0]);
    }
}
