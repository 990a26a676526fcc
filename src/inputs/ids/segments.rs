//! Segments of a video: their times, and ids such as `tape@1.5-4`.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Where a segment lies in its video. The end is exclusive, and frames are counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timing {
    Milliseconds { start: u64, end: u64 },
    Frames { start: u64, end: u64 },
}

/// The video and the times in a segment's id.
pub(crate) fn split_stretch_id(id: &str) -> Option<(&str, Timing)> {
    let (video, times) = id.rsplit_once('@')?;
    let (start, end) = times.split_once('-')?;
    let seconds = |text: &str| text.parse::<f64>().ok().filter(|time| (0.0..1e9).contains(time));
    let timing = match end.strip_suffix('f') {
        Some(end) => Timing::Frames { start: start.parse().ok()?, end: end.parse().ok()? },
        None => Timing::of_seconds(&(seconds(start)?..seconds(end)?)),
    };
    (!timing.is_empty()).then_some((video, timing))
}

impl Timing {
    pub(crate) fn of_seconds(seconds: &Range<f64>) -> Self {
        let [start, end] = [seconds.start, seconds.end].map(|time| (time * 1e3).round() as u64);
        Self::Milliseconds { start, end }
    }

    /// `None` for frames, whose times only the video knows.
    pub(crate) fn seconds(self) -> Option<Range<f64>> {
        let Self::Milliseconds { start, end } = self else { return None };
        Some(start as f64 / 1e3..end as f64 / 1e3)
    }

    pub(crate) fn is_empty(self) -> bool {
        let (Self::Milliseconds { start, end } | Self::Frames { start, end }) = self;
        end <= start
    }

    /// `tape@1.5-4` or, for frames that no video has turned into seconds, `tape@45-120f`.
    pub(crate) fn id(self, video: &str) -> String {
        match self {
            Self::Milliseconds { start, end } => {
                format!("{video}@{}-{}", start as f64 / 1e3, end as f64 / 1e3)
            }
            Self::Frames { start, end } => format!("{video}@{start}-{end}f"),
        }
    }
}

/// Matches one video's frame-timed `rows` to its `known` segments, which are in seconds, without
/// opening the video. The frame rate is the one that matches the most rows; it must match over half
/// of the rows or of the segments, and more than any other rate.
pub(super) fn match_frames(
    rows: &BTreeSet<Timing>,
    known: &BTreeMap<Timing, usize>,
) -> BTreeMap<Timing, usize> {
    /// Candidate rates come from this many rows, since some rows may never have been extracted.
    const CANDIDATE_ROWS: usize = 8;
    let frames = |timing: &Timing| match *timing {
        Timing::Frames { start, end } => Some((*timing, start as f64..end as f64)),
        Timing::Milliseconds { .. } => None,
    };
    let rows: Vec<(Timing, Range<f64>)> = rows.iter().filter_map(frames).collect();
    let known: Vec<(Range<f64>, usize)> =
        known.iter().filter_map(|(timing, &index)| Some((timing.seconds()?, index))).collect();
    let last_end = known.iter().map(|(seconds, _)| seconds.end).fold(0.0, f64::max);
    let fits = |seconds: f64, frame: f64, rate: f64| (seconds * rate - frame).abs() < 0.5;
    let pairs_at = |rate: f64| -> BTreeMap<Timing, usize> {
        let pair = |(timing, frames): &(Timing, Range<f64>)| {
            let first = known.partition_point(|(own, _)| own.start * rate <= frames.start - 0.5);
            let alike =
                known[first..].iter().take_while(|(own, _)| fits(own.start, frames.start, rate));
            // A row that runs past the video's end was cut short there.
            let is_cut_short =
                |own: &Range<f64>| own.end == last_end && own.end * rate < frames.end;
            let found = (alike.clone().find(|(own, _)| fits(own.end, frames.end, rate)))
                .or_else(|| alike.clone().find(|(own, _)| frames.start > 0.0 && is_cut_short(own)));
            Some((*timing, found?.1))
        };
        rows.iter().filter_map(pair).collect()
    };
    // The segments of a folder of frames have frames in their ids.
    let unchanged = pairs_at(1.0);
    if unchanged.len() == rows.len() {
        return unchanged;
    }
    let mut proposals = BTreeSet::new();
    for (_, frames) in rows.iter().rev().step_by(rows.len().div_ceil(CANDIDATE_ROWS).max(1)) {
        for (seconds, _) in &known {
            let rate = frames.end / seconds.end;
            if fits(seconds.start, frames.start, rate) {
                let pairs = pairs_at(rate);
                proposals.insert((pairs.len(), pairs));
            }
        }
    }
    let (best, second) = (proposals.pop_last(), proposals.pop_last());
    let rival = second.map_or(0, |(count, _)| count);
    match best {
        Some((count, pairs)) if count > rival && 2 * count > rows.len().min(known.len()) => pairs,
        _ => BTreeMap::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_states_its_times_and_is_read_back() {
        let id = Timing::of_seconds(&(0.1 + 0.2..61.0)).id("a@b");
        assert_eq!(id, "a@b@0.3-61");
        assert_eq!(split_stretch_id(&id), Some(("a@b", Timing::of_seconds(&(0.3..61.0)))));
        assert_eq!(["a@2-1", "a@b-c", "a@1", "a@nan-1"].map(split_stretch_id), [None; 4]);
    }

    #[test]
    fn frames_find_their_segments_at_the_one_rate_that_fits() {
        let indices = |rows: &[(u64, u64)], known: &[Range<f64>]| {
            let rows = rows.iter().map(|&(start, end)| Timing::Frames { start, end }).collect();
            let known = known.iter().map(Timing::of_seconds).zip(0..).collect();
            Vec::from_iter(match_frames(&rows, &known).into_values())
        };
        let known = [0.0..1.001, 1.001..2.002, 2.002..4.004, 5.005..6.0];
        assert_eq!(indices(&[(0, 30), (60, 120), (150, 900)], &known), [0, 2, 3]);
        // At 30 frames a second it is the second segment, and at 15 the third.
        assert!(indices(&[(30, 60)], &known).is_empty());
    }
}
