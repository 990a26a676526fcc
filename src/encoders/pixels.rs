//! A backbone that needs no weights: each region's colours and motion, straight from the pixels.

use base::Result;
use nn::kernels::sum_rows;
use rayon::prelude::*;

use super::{ClipEncoder, ClipFeatures, RegionSpan};
use crate::inputs::arrays::Array;
use crate::inputs::media::Frames;

pub(crate) const NAME: &str = "capsprout/pixels";
pub(crate) const GRID: usize = 4;
/// The side that clips are scaled to, which is that of the demo's.
pub(crate) const SIDE: usize = 64;

/// The frames of a demo clip.
pub(crate) const FRAMES: usize = 4;

/// Each colour channel is cut into this many levels.
const LEVELS: usize = 4;
/// The farthest, in pixels, that a region is sought in the next frame.
const REACH: isize = 3;

/// A square RGB picture whose side is a multiple of [`GRID`].
pub(crate) struct Frame {
    pub(crate) side: usize,
    pub(crate) pixels: Vec<[u8; 3]>,
}

pub(super) struct Pixels;

impl ClipEncoder for Pixels {
    fn side(&self) -> usize {
        SIDE
    }

    fn batch(&self) -> usize {
        64
    }

    fn encode(&self, clips: &[&Frames], _: RegionSpan) -> Result<Vec<ClipFeatures>> {
        let features = |Frames { pictures, order }: &&Frames| {
            let frame =
                |&at: &usize| Frame { side: SIDE, pixels: pictures[at].as_chunks().0.into() };
            let regions = regions(&Vec::from_iter(order.iter().map(frame)));
            let rows = |values| Array::of_rows(values, regions[0].len());
            ClipFeatures { frames: rows(whole(&regions)), regions: rows(regions.concat()) }
        };
        Ok(clips.par_iter().map(features).collect())
    }
}

/// One vector for each region, row by row: a colour histogram, then the amounts of sideways
/// motion, of vertical motion, and of change that no shift explains.
pub(crate) fn regions(frames: &[Frame]) -> Vec<Vec<f32>> {
    let describe = |region: usize| {
        let mut vector = colours(frames, region);
        let mut motion = [0.0; 3];
        for pair in frames.windows(2) {
            let amounts = motion_between(&pair[0], &pair[1], region);
            for (total, amount) in motion.iter_mut().zip(amounts) {
                *total += amount / (frames.len() - 1) as f32;
            }
        }
        vector.extend(motion);
        vector
    };
    (0..GRID * GRID).map(describe).collect()
}

/// The vector of a whole clip: the sum of its [`regions`].
pub(crate) fn whole(regions: &[Vec<f32>]) -> Vec<f32> {
    sum_rows(&regions.concat(), regions[0].len())
}

impl Frame {
    /// Beyond the border, the nearest pixel.
    fn at(&self, x: isize, y: isize) -> [u8; 3] {
        let inside = |index: isize| index.clamp(0, self.side as isize - 1) as usize;
        self.pixels[inside(y) * self.side + inside(x)]
    }

    fn coordinates(&self, region: usize) -> impl Iterator<Item = (isize, isize)> {
        let size = self.side / GRID;
        let (left, top) = (region % GRID * size, region / GRID * size);
        (0..size * size)
            .map(move |index| ((left + index % size) as isize, (top + index / size) as isize))
    }
}

/// A colour histogram. Each share's square root is taken, so that a small object still shows.
fn colours(frames: &[Frame], region: usize) -> Vec<f32> {
    let mut counts = vec![0.0; LEVELS.pow(3)];
    for frame in frames {
        for (x, y) in frame.coordinates(region) {
            let levels = frame.at(x, y).map(|value| usize::from(value) * LEVELS / 256);
            counts[levels.iter().fold(0, |bin, level| bin * LEVELS + level)] += 1.0;
        }
    }
    let total: f32 = counts.iter().sum();
    counts.into_iter().map(|count| (count / total).sqrt()).collect()
}

/// Block matching: the shift that leaves the fewest pixels changed; of equals, the shortest.
fn motion_between(first: &Frame, second: &Frame, region: usize) -> [f32; 3] {
    let changed = |(dx, dy): (isize, isize)| {
        let differs = |&(x, y): &(isize, isize)| {
            let (old, new) = (first.at(x, y), second.at(x + dx, y + dy));
            old.into_iter().zip(new).any(|(old, new)| old.abs_diff(new) > 40)
        };
        first.coordinates(region).filter(differs).count()
    };
    if changed((0, 0)) == 0 {
        return [0.0; 3];
    }
    let shifts = (-REACH..=REACH).flat_map(|dx| (-REACH..=REACH).map(move |dy| (dx, dy)));
    let best =
        shifts.map(|(dx, dy)| (changed((dx, dy)), dx.abs() + dy.abs(), dx.abs(), dy.abs())).min();
    let (unexplained, _, sideways, vertical) = best.unwrap_or_default();
    let share = unexplained as f32 / first.coordinates(region).count() as f32;
    [sideways as f32 / REACH as f32, vertical as f32 / REACH as f32, 2.0 * share.sqrt()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rising_dot_shows_as_vertical_motion_in_its_own_region() {
        let frame = |y: usize| {
            let mut pixels = vec![[0; 3]; 64 * 64];
            pixels[y * 64 + 24] = [255; 3];
            Frame { side: 64, pixels }
        };
        let vectors = regions(&[frame(9), frame(6)]);
        assert_eq!(vectors[1][63..], [1.0 / 16.0, 0.0, 1.0, 0.0]);
        assert_eq!((vectors[0][0], &vectors[0][63..]), (1.0, &[0.0; 4][..]));
    }
}
