//! Finds where a video cuts from one shot to the next.

use std::ops::Range;

use base::Result;
use image::RgbImage;

use super::blank::is_flat;
use super::sampling::SMALL;
use super::video::Video;

/// At most so many frames a second are compared.
const RATE: f64 = 15.0;
/// Frames that are held at once.
const CHUNK: usize = 128;
/// Levels of each colour channel in the histogram.
const LEVELS: usize = 8;
/// Blocks of `BLOCK`² pixels, of a picture of `SIDE`², are matched up to `REACH` pixels away.
const SIDE: usize = 32;
const BLOCK: usize = 4;
const REACH: usize = 4;
/// Pictures that differ by less, out of 255, are one frame shown twice.
const REPEAT: f32 = 0.7;
/// A change is a cut if it is over `LEAST_CUT` + `OVER_USUAL` × the median of the changes around it.
const LEAST_CUT: f32 = 1.4;
const OVER_USUAL: f32 = 1.5;
/// So many changes on each side count as around it, if they are within `AROUND_SECONDS`.
const AROUND: usize = 3;
const AROUND_SECONDS: f64 = 1.6;
/// In seconds. A shorter shot, such as a flash, joins the next; a longer one is split evenly.
const SHORTEST: f64 = 0.3;
const LONGEST: f64 = 12.0;

/// What is compared of a frame.
struct Look {
    histogram: Vec<f32>,
    pixels: Vec<u8>,
    is_blank: bool,
}

/// How a frame differs from the one before.
struct Change {
    time: f64,
    size: f32,
    /// Whether the picture is blank before it, and after it.
    blanks: [bool; 2],
}

impl Look {
    fn of(picture: &RgbImage) -> Self {
        let mut histogram = vec![0.0; LEVELS.pow(3)];
        let share = 1.0 / picture.pixels().len() as f32;
        for pixel in picture.pixels() {
            // A value counts towards the two nearest levels, so a slight flicker moves little.
            let [red, green, blue] = pixel.0.map(|value| {
                let place = f32::from(value) / 255.0 * (LEVELS - 1) as f32;
                let low = (place as usize).min(LEVELS - 2);
                [(low, 1.0 - (place - low as f32)), (low + 1, place - low as f32)]
            });
            for corner in 0..8 {
                let (r, g, b) = (red[corner & 1], green[corner >> 1 & 1], blue[corner >> 2]);
                histogram[(r.0 * LEVELS + g.0) * LEVELS + b.0] += share * r.1 * g.1 * b.1;
            }
        }
        let pixels = image::imageops::thumbnail(picture, SIDE as u32, SIDE as u32).into_raw();
        Self { histogram, pixels, is_blank: is_flat(picture, picture.width() as usize) }
    }

    /// √(the share of the colours that changed × the difference that motion cannot explain). Motion
    /// raises neither much, and a change of light or of layout only one. `None` for a repeated frame.
    fn change_to(&self, next: &Self) -> Option<f32> {
        let pairs = self.histogram.iter().zip(&next.histogram);
        let colours = pairs.map(|(one, other)| (one - other).abs()).sum::<f32>() / 2.0;
        let near = |at: usize| at.saturating_sub(REACH)..=(at + REACH).min(SIDE - BLOCK);
        let mut unexplained = 0;
        for top in (0..SIDE).step_by(BLOCK) {
            for left in (0..SIDE).step_by(BLOCK) {
                let places = near(top).flat_map(|y| near(left).map(move |x| (x, y)));
                let errors = places.map(|place| self.block_error((left, top), next, place));
                unexplained += errors.min().unwrap_or(0);
            }
        }
        let unexplained = unexplained as f32 / self.pixels.len() as f32;
        (unexplained >= REPEAT).then(|| (colours * unexplained).sqrt())
    }

    fn block_error(&self, own: (usize, usize), other: &Self, theirs: (usize, usize)) -> u32 {
        let start = |(x, y): (usize, usize), row: usize| 3 * ((y + row) * SIDE + x);
        let of_row = |row: usize| {
            let own = &self.pixels[start(own, row)..][..3 * BLOCK];
            let pairs = own.iter().zip(&other.pixels[start(theirs, row)..][..3 * BLOCK]);
            pairs.map(|(one, other)| u32::from(one.abs_diff(*other))).sum::<u32>()
        };
        (0..BLOCK).map(of_row).sum()
    }
}

impl Video {
    /// The seconds of each shot, with no gaps. `None` if the frames are not where the timeline says.
    pub(super) fn shots(&self) -> Result<Option<Vec<Range<f64>>>> {
        let timeline = &self.timeline;
        let step = (timeline.rate() / RATE - 0.01).ceil().max(1.0) as usize;
        let (mut changes, mut last) = (Vec::new(), None::<Look>);
        for frames in Vec::from_iter((0..timeline.frames).step_by(step)).chunks(CHUNK) {
            let Some(pictures) = self.read(frames, SMALL)? else { return Ok(None) };
            for (&frame, look) in frames.iter().zip(pictures.iter().map(Look::of)) {
                changes
                    .extend(last.and_then(|last| Change::of(&last, &look, timeline.time(frame))));
                last = Some(look);
            }
        }
        let ends_blank = last.is_some_and(|look| look.is_blank);
        Ok(Some(shots(&changes, timeline.time(0).max(0.0)..timeline.end, ends_blank)))
    }
}

impl Change {
    fn of(before: &Look, after: &Look, time: f64) -> Option<Self> {
        let blanks = [before.is_blank, after.is_blank];
        let size = before.change_to(after).or((blanks[0] != blanks[1]).then_some(0.0))?;
        Some(Self { time, size, blanks })
    }
}

fn is_cut(changes: &[Change], index: usize) -> bool {
    let own = &changes[index];
    let size_at = |place: Option<usize>| {
        let other = place.and_then(|place| changes.get(place));
        let near = other.filter(|other| (other.time - own.time).abs() <= AROUND_SECONDS);
        near.map_or(0.0, |other| other.size)
    };
    let places = (1..=AROUND).flat_map(|offset| [index.checked_sub(offset), Some(index + offset)]);
    let mut around = Vec::from_iter(places.map(size_at));
    around.sort_by(f32::total_cmp);
    own.blanks[0] != own.blanks[1] || own.size > LEAST_CUT + OVER_USUAL * around[AROUND]
}

fn shots(changes: &[Change], whole: Range<f64>, ends_blank: bool) -> Vec<Range<f64>> {
    let (mut shots, mut start) = (Vec::new(), whole.start);
    let cuts = (0..changes.len()).filter(|&index| is_cut(changes, index));
    let cuts = cuts.map(|index| (changes[index].time, changes[index].blanks[0]));
    let cuts = cuts.filter(|cut| cut.0 + SHORTEST <= whole.end);
    for (end, is_blank) in cuts.chain([(whole.end, ends_blank)]) {
        if end - start >= SHORTEST || end == whole.end {
            let parts = if is_blank { 1.0 } else { ((end - start) / LONGEST).ceil().max(1.0) };
            let edge = |part: usize| start + (end - start) * part as f64 / parts;
            shots.extend((0..parts as usize).map(|part| edge(part)..edge(part + 1)));
            start = end;
        }
    }
    shots
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A texture of one hue, seen from `left` pixels along.
    fn scene(hue: usize, left: u32) -> RgbImage {
        RgbImage::from_fn(64, 64, |x, y| {
            let mut colour = [40; 3];
            colour[hue] = 100 + ((x + left) / 8 * 37 + y / 8 * 91) as u8 % 150;
            colour.into()
        })
    }

    /// At ten frames a second.
    fn found(frames: impl Iterator<Item = RgbImage>) -> Vec<[f64; 2]> {
        let looks = Vec::from_iter(frames.map(|frame| Look::of(&frame)));
        let change =
            |(pair, frame): (&[Look], u32)| Change::of(&pair[0], &pair[1], f64::from(frame) / 10.0);
        let changes = Vec::from_iter(looks.windows(2).zip(1..).filter_map(change));
        let shots =
            shots(&changes, 0.0..looks.len() as f64 / 10.0, looks[looks.len() - 1].is_blank);
        shots.into_iter().map(|shot| [shot.start, shot.end]).collect()
    }

    #[test]
    fn a_pan_is_no_cut_even_where_its_frames_repeat() {
        for repeats in [1, 5] {
            let frames = (0..40).map(|frame| scene(frame as usize / 20, frame / repeats * 5));
            assert_eq!(found(frames), [[0.0, 2.0], [2.0, 4.0]]);
        }
    }

    #[test]
    fn slides_are_shots_and_a_flash_is_none() {
        assert_eq!(found((0..50).map(|frame| scene(frame / 10 % 3, 0))).len(), 5);
        let flash = (0..30).map(|frame| scene(usize::from(frame == 10), 0));
        assert_eq!(found(flash), [[0.0, 1.0], [1.0, 3.0]]);
    }

    #[test]
    fn a_long_shot_is_split_evenly_unless_it_is_blank() {
        let frames =
            (0..300).map(|frame| if frame < 140 { scene(0, 0) } else { RgbImage::new(64, 64) });
        assert_eq!(found(frames), [[0.0, 7.0], [7.0, 14.0], [14.0, 30.0]]);
    }
}
