//! Chooses a clip's frames: evenly spread over its time, and not blank if it has others.

use std::ops::Range;

use base::Result;
use image::RgbImage;

use super::video::Timeline;
use super::{Picture, blank};

/// How far from a key frame its neighbours are.
const NEIGHBOUR_SECONDS: f64 = 0.1;
/// At least so many small pictures are searched for frames that are not blank.
const SEARCHED: usize = 32;
pub(super) const SMALL: Shape = Shape::Square(64);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    /// Squashed to so many pixels a side.
    Square(u32),
    /// In its own shape, and at most so wide and high.
    Within(u32),
}

#[derive(Clone, Copy)]
pub(crate) struct Sampling {
    pub(super) count: usize,
    /// Each key frame comes between one just before it and one just after.
    pub(super) has_neighbours: bool,
    pub(super) shape: Shape,
}

impl Sampling {
    /// `count` frames, each squashed to `side` × `side`.
    pub(crate) fn squares(count: usize, side: usize) -> Self {
        Self { count, has_neighbours: false, shape: Shape::Square(side as u32) }
    }

    pub(crate) fn with_neighbours(self) -> Self {
        Self { has_neighbours: true, ..self }
    }

    fn frames(self, part: &Part, keys: &[Key]) -> Vec<usize> {
        match self.has_neighbours {
            true => keys.iter().flat_map(|key| part.around(key.frame)).collect(),
            false => keys.iter().map(|key| key.frame).collect(),
        }
    }
}

/// A clip's sampled frames. One with fewer frames than were asked for repeats some.
pub(crate) struct Frames {
    pub(crate) pictures: Vec<Picture>,
    /// For each sampled frame, its index in `pictures`.
    pub(crate) order: Vec<usize>,
}

/// [`Frames`] whose pictures keep their sizes, with the times and blankness of the key frames.
pub(crate) struct Sample {
    pub(super) pictures: Vec<RgbImage>,
    order: Vec<usize>,
    /// The time of each key frame, if it is from a video.
    pub(super) moments: Vec<f64>,
    /// For each key frame, whether it is one flat colour.
    blanks: Vec<bool>,
    /// Every key frame is blank.
    pub(crate) is_blank: bool,
}

impl From<Sample> for Frames {
    fn from(Sample { pictures, order, .. }: Sample) -> Self {
        Self { pictures: pictures.into_iter().map(RgbImage::into_raw).collect(), order }
    }
}

/// The frames that are one clip, out of those of a video or a folder.
pub(super) struct Part<'a> {
    /// Not empty.
    pub(super) frames: Range<usize>,
    /// A video's timeline, and the clip's seconds on it.
    pub(super) timing: Option<(&'a Timeline, Range<f64>)>,
}

#[derive(Clone, Copy)]
struct Key {
    frame: usize,
    moment: f64,
}

/// Decodes frames, given in ascending order; `None` if the video does not match its timeline.
pub(super) type Decode<'a> = &'a dyn Fn(&[usize], Shape) -> Result<Option<Vec<RgbImage>>>;

impl Part<'_> {
    /// The middles of `count` equal spans.
    fn key_frames(&self, count: usize) -> Vec<Key> {
        let key = |span: usize| {
            let counted = self.frames.start + middle(span, count, self.frames.len());
            let Some((timeline, seconds)) = &self.timing else {
                return Key { frame: counted, moment: 0.0 };
            };
            let share = (span as f64 + 0.5) / count as f64;
            let moment = seconds.start + share * (seconds.end - seconds.start);
            Key { frame: timeline.frame_for(moment, counted), moment }
        };
        (0..count).map(key).collect()
    }

    /// A frame, between its neighbours.
    fn around(&self, frame: usize) -> [usize; 3] {
        let (first, last) = (self.frames.start.min(frame), (self.frames.end - 1).max(frame));
        let (mut before, mut after) = (frame.saturating_sub(1), frame + 1);
        if let Some((timeline, _)) = &self.timing {
            let reach =
                ((NEIGHBOUR_SECONDS * timeline.rate()).round() as usize).min(timeline.frames);
            let near =
                |offset: f64, counted| timeline.frame_for(timeline.time(frame) + offset, counted);
            before = before.min(near(-NEIGHBOUR_SECONDS, frame.saturating_sub(reach)));
            after = after.max(near(NEIGHBOUR_SECONDS, frame + reach));
        }
        [before.max(first), frame, after.min(last)]
    }
}

/// The middle of one of `count` equal spans of so many `items`.
pub(crate) fn middle(span: usize, count: usize, items: usize) -> usize {
    (2 * span + 1) * items / (2 * count)
}

/// For each part, a sample of each kind. Kinds of the first one's shape share one decoding.
pub(super) fn sample_all(
    parts: &[Part],
    samplings: &[Sampling],
    read: Decode,
) -> Result<Option<Vec<Vec<Sample>>>> {
    let shape = samplings[0].shape;
    let planned = |own: &Sampling| {
        Vec::from_iter(parts.iter().flat_map(|part| own.frames(part, &part.key_frames(own.count))))
    };
    let shared =
        distinct(samplings.iter().filter(|own| own.shape == shape).flat_map(planned).collect());
    let Some(pictures) = read(&shared, shape)? else { return Ok(None) };
    let read = |frames: &[usize], wanted: Shape| {
        let known = |frame| shared.binary_search(frame).ok().filter(|_| wanted == shape);
        let known: Option<_> =
            frames.iter().map(|frame| Some(pictures[known(frame)?].clone())).collect();
        if known.is_some() { Ok(known) } else { read(frames, wanted) }
    };
    let mut all = Vec::from_iter(parts.iter().map(|_| Vec::new()));
    for &sampling in samplings {
        let Some(samples) = sample(parts, sampling, &read)? else { return Ok(None) };
        all.iter_mut().zip(samples).for_each(|(own, sample)| own.push(sample));
    }
    Ok(Some(all))
}

/// A sample of each part. Parts are read together, so that no frame is decoded twice for them.
fn sample(parts: &[Part], sampling: Sampling, read: Decode) -> Result<Option<Vec<Sample>>> {
    let count = sampling.count;
    let plans = Vec::from_iter(parts.iter().map(|part| (part, part.key_frames(count))));
    let Some(mut samples) = take(&plans, sampling, read)? else { return Ok(None) };
    let has_blank =
        |&part: &usize| parts[part].frames.len() > 1 && samples[part].blanks.contains(&true);
    let with_blanks = Vec::from_iter((0..parts.len()).filter(has_blank));

    // Where a frame was blank, the sample is spread again, over the frames that show something.
    let search = Sampling { count: SEARCHED.max(2 * count), has_neighbours: false, shape: SMALL };
    let plan = |&part: &usize| (&parts[part], parts[part].key_frames(search.count));
    let plans = Vec::from_iter(with_blanks.iter().map(plan));
    let Some(searched) = take(&plans, search, read)? else { return Ok(None) };
    let (mut changed, mut respread) = (Vec::new(), Vec::new());
    for ((index, (part, keys)), found) in with_blanks.into_iter().zip(plans).zip(searched) {
        let shown = Vec::from_iter(keys.into_iter().zip(found.blanks).filter(|key| !key.1));
        if !shown.is_empty() {
            let key = |span| shown[middle(span, count, shown.len())].0;
            changed.push(index);
            respread.push((part, (0..count).map(key).collect()));
        }
    }
    let Some(again) = take(&respread, sampling, read)? else { return Ok(None) };
    changed.into_iter().zip(again).for_each(|(index, sample)| samples[index] = sample);
    Ok(Some(samples))
}

/// A part, and the key frames to take from it.
type Plan<'a> = (&'a Part<'a>, Vec<Key>);

/// Decodes the key frames that are planned for each part.
fn take(plans: &[Plan], sampling: Sampling, read: Decode) -> Result<Option<Vec<Sample>>> {
    let frames_of = |(part, keys): &Plan| sampling.frames(part, keys);
    let all = distinct(plans.iter().flat_map(frames_of).collect());
    let Some(pictures) = read(&all, sampling.shape)? else { return Ok(None) };
    let index = |frames: &[usize], frame: usize| frames.partition_point(|&other| other < frame);
    let picture = |frame: usize| &pictures[index(&all, frame)];
    let is_flat =
        |key: &Key| blank::is_flat(picture(key.frame), picture(key.frame).width() as usize);
    let taken = |plan: &Plan| {
        let (frames, blanks) = (frames_of(plan), Vec::from_iter(plan.1.iter().map(is_flat)));
        let own = distinct(frames.clone());
        Sample {
            pictures: own.iter().map(|&frame| picture(frame).clone()).collect(),
            order: frames.into_iter().map(|frame| index(&own, frame)).collect(),
            moments: plan.1.iter().map(|key| key.moment).collect(),
            is_blank: !blanks.contains(&false),
            blanks,
        }
    };
    Ok(Some(plans.iter().map(taken).collect()))
}

fn distinct(mut frames: Vec<usize>) -> Vec<usize> {
    frames.sort_unstable();
    frames.dedup();
    frames
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each picture states its number, and the first `blanks` are flat.
    fn sampled(frames: usize, blanks: usize, count: usize, around: bool) -> (Vec<u8>, Vec<usize>) {
        let picture = |&frame: &usize| {
            let other = if frame < blanks { frame as u8 } else { 255 };
            RgbImage::from_fn(2, 2, |x, _| [if x == 0 { frame as u8 } else { other }; 3].into())
        };
        let sampling = Sampling { count, has_neighbours: around, shape: SMALL };
        let read = |frames: &[usize], _| Ok(Some(frames.iter().map(picture).collect()));
        let found = sample(&[Part { frames: 0..frames, timing: None }], sampling, &read);
        let Sample { pictures, order, is_blank, .. } = found.unwrap().unwrap().remove(0);
        assert_eq!(is_blank, blanks >= frames);
        (pictures.iter().map(|picture| picture[(0, 0)][0]).collect(), order)
    }

    #[test]
    fn frames_are_the_middles_of_equal_spans_and_are_read_once() {
        assert_eq!(sampled(80, 0, 4, false), (vec![10, 30, 50, 70], vec![0, 1, 2, 3]));
        assert_eq!(sampled(2, 0, 4, false), (vec![0, 1], vec![0, 0, 1, 1]));
        assert_eq!(sampled(1, 0, 4, false), (vec![0], vec![0; 4]));
        assert_eq!(sampled(4, 0, 2, true), (vec![0, 1, 2, 3], vec![0, 1, 2, 2, 3, 3]));
    }

    #[test]
    fn two_kinds_of_sample_share_one_decoding_and_equal_those_taken_apart() {
        let calls = std::cell::Cell::new(0);
        let picture = |&frame: &usize| {
            RgbImage::from_fn(2, 2, |x, _| [[frame as u8, 255][x as usize]; 3].into())
        };
        let read = |frames: &[usize], _| {
            calls.set(calls.get() + usize::from(!frames.is_empty()));
            Ok(Some(frames.iter().map(picture).collect()))
        };
        let samplings = [Sampling::squares(3, 2), Sampling::squares(8, 2).with_neighbours()];
        let parts = [Part { frames: 0..80, timing: None }];
        let together = sample_all(&parts, &samplings, &read).unwrap().unwrap().remove(0);
        assert_eq!(calls.get(), 1);
        for (found, sampling) in together.into_iter().zip(samplings) {
            let apart = sample(&parts, sampling, &read).unwrap().unwrap().remove(0);
            assert_eq!((found.pictures, found.order), (apart.pictures, apart.order));
        }
    }

    #[test]
    fn blank_frames_are_passed_over_unless_there_are_no_others() {
        assert_eq!(sampled(32, 16, 4, false).0, [18, 22, 26, 30]);
        assert_eq!(sampled(32, 32, 4, false).0, [4, 12, 20, 28]);
    }
}
