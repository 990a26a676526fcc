//! The motion stream: where in a clip the actor is, and which way each part of it moves.

use std::f32::consts::TAU;

use nalgebra::Vector2;

use super::flow::{CELLS, Flow, Pyramid, centre};
use crate::encoders::ClipFeatures;
use crate::inputs::arrays::Array;
use crate::inputs::media::{Frames, Square};

/// The name under which stores and models record the stream. Change it if the features change.
pub(super) const NAME: &str = "capsprout/flow-2";
/// The cells along one side of the stored map of movement.
pub(super) const GRID: usize = CELLS / 2;
const DIRECTIONS: usize = 8;
/// The parts of the actor, across and down, that get a histogram each.
const PARTS: [usize; 2] = [3, 4];
/// The actor spans this many standard deviations of the map.
const SPAN: f32 = 3.5;
/// Speeds are in picture sides from a key frame to its neighbour. One below this is noise...
const NOISE: f32 = 5e-4;
/// ...and at this one, the value that stands for a speed is half saturated.
const BRISK: f32 = 0.02;
/// The camera is still if its mean speed is below this.
const STILL_CAMERA: f32 = 0.002;
/// A close-up has a side within this range, as a share of the picture's.
const CLOSE_UP: std::ops::RangeInclusive<f32> = 0.25..=0.6;

pub(super) struct Motion {
    /// For each key frame: from the frame before it, and to the one after.
    flows: Vec<[Flow; 2]>,
    /// Each cell's share of the clip's squared speed. Even, if nothing moves.
    map: Vec<f32>,
}

impl Motion {
    /// Each key frame of `frames` comes between its two neighbours.
    pub(super) fn of(Frames { pictures, order }: &Frames) -> Self {
        let pyramids = Vec::from_iter(pictures.iter().map(|picture| Pyramid::new(picture)));
        let flow = |from: usize, to: usize| Flow::between(&pyramids[from], &pyramids[to]);
        let around = |&[before, key, after]: &[usize; 3]| [flow(before, key), flow(key, after)];
        let flows = Vec::from_iter(order.as_chunks().0.iter().map(around));
        let all = flows.as_flattened();
        let energy = |cell: usize| all.iter().map(|flow| flow.cells[cell].norm_squared()).sum();
        let mut map: Vec<f32> = (0..CELLS * CELLS).map(energy).collect();
        let mut sorted = map.clone();
        sorted.sort_by(f32::total_cmp);
        // The median cell is background, and shows how much of the flow is error.
        let floor = 2.0 * sorted[sorted.len() / 2] + all.len() as f32 * NOISE * NOISE;
        map.iter_mut()
            .for_each(|energy| *energy = (*energy - floor).max(0.0) + 1e-3 * NOISE * NOISE);
        let total: f32 = map.iter().sum();
        map.iter_mut().for_each(|energy| *energy /= total);
        Self { flows, map }
    }

    /// A row for each key frame and, as regions of one value, the map's shares.
    pub(super) fn features(&self) -> ClipFeatures {
        let actor = [0, 1].map(|axis| self.extent(axis));
        let histograms = Vec::from_iter(self.flows.iter().map(|two| histogram(two, actor)));
        let mean = histograms.iter().flatten().sum::<f32>() / histograms.len() as f32 + NOISE;
        let mut rows = Vec::new();
        for (two, histogram) in self.flows.iter().zip(&histograms) {
            let (mut camera, mut speed) = ([0.0; DIRECTIONS], 0.0);
            for flow in two {
                add_direction(&mut camera, flow.camera, 0.5);
                let speeds = flow.cells.iter().zip(&self.map);
                speed += speeds.map(|(flow, share)| flow.norm() * share).sum::<f32>() / 2.0;
            }
            let pan: f32 = camera.iter().sum();
            rows.extend(histogram.iter().map(|bin| (bin / mean).sqrt()));
            rows.extend(camera.map(|bin| 0.5 * (bin / (pan + BRISK)).sqrt()));
            // The constant lets the rows' sizes survive their scaling to length 1.
            rows.extend([(speed / (speed + BRISK)).sqrt(), 2.0]);
        }
        let mut shares = vec![0.0; GRID * GRID];
        for (cell, share) in self.map.iter().enumerate() {
            shares[cell / CELLS / 2 * GRID + cell % CELLS / 2] += share;
        }
        let width = rows.len() / self.flows.len();
        ClipFeatures { frames: Array::of_rows(rows, width), regions: Array::of_rows(shares, 1) }
    }

    /// Where the camera is still and all that moves is small: the square around that.
    pub(super) fn close_up(&self) -> Option<Square> {
        let all = self.flows.as_flattened();
        let pan = all.iter().map(|flow| flow.camera.norm()).sum::<f32>() / all.len() as f32;
        let [across, down] = [0, 1].map(|axis| self.extent(axis));
        // A margin takes in the parts of the actor that hardly move.
        let side = (1.6 * across.size.max(down.size)).max(*CLOSE_UP.start());
        let corner = |extent: Extent| (extent.centre - side / 2.0).clamp(0.0, 1.0 - side);
        (pan < STILL_CAMERA && side <= *CLOSE_UP.end()).then(|| Square {
            left: corner(across),
            top: corner(down),
            side,
        })
    }

    fn extent(&self, axis: usize) -> Extent {
        let mean = |value: &dyn Fn(f32) -> f32| -> f32 {
            self.map.iter().enumerate().map(|(cell, share)| share * value(centre(cell)[axis])).sum()
        };
        let centre = mean(&|place| place);
        let deviation = mean(&|place| (place - centre).powi(2)).sqrt();
        Extent { centre, size: SPAN * deviation + (CELLS as f32).recip() }
    }
}

/// What a row of the stream, or a summary of rows, would be if every flow were the other way. Rows of
/// another width are left as they are.
pub(super) fn turn_around(row: &mut [f32]) {
    let histograms = DIRECTIONS * (PARTS[0] * PARTS[1] + 1);
    if row.len() == histograms + 2 {
        row[..histograms]
            .chunks_exact_mut(DIRECTIONS)
            .for_each(|bins| bins.rotate_left(DIRECTIONS / 2));
    }
}

/// From a stored `map`, the share of the actor in each region of a `grid`. Hands and balls move
/// fastest, so speed counts in place of its square, and less the farther it is from the centre.
pub(super) fn actor_shares(map: &[f32], grid: usize) -> Vec<f32> {
    let (fine, speeds) =
        (map.len().isqrt(), Vec::from_iter(map.iter().map(|own| own.max(0.0).sqrt())));
    let total = speeds.iter().sum::<f32>().max(f32::MIN_POSITIVE);
    let lines = |cell: usize| [cell % fine, cell / fine];
    // For each axis, what each line of the map gives to each line of the grid.
    let [across, down] = [0, 1].map(|axis| {
        let mean = |value: &dyn Fn(f32) -> f32| {
            let terms = speeds
                .iter()
                .enumerate()
                .map(|(cell, speed)| speed * value(lines(cell)[axis] as f32));
            terms.sum::<f32>() / total
        };
        let centre = mean(&|line| line);
        let variance = mean(&|line| (line - centre).powi(2)) + 0.6;
        let weight = |(own, line): (usize, usize)| {
            let overlap = ((own + 1) * grid)
                .min((line + 1) * fine)
                .saturating_sub((own * grid).max(line * fine));
            overlap as f32 * (-(own as f32 - centre).powi(2) / (2.0 * variance)).exp()
        };
        Vec::from_iter(
            (0..grid).map(|line| Vec::from_iter((0..fine).map(|own| weight((own, line))))),
        )
    });
    let of_region = |region: usize| -> f32 {
        let (across, down) = (&across[region % grid], &down[region / grid]);
        (0..fine * fine).map(|cell| speeds[cell] * across[cell % fine] * down[cell / fine]).sum()
    };
    let shares = Vec::from_iter((0..grid * grid).map(of_region));
    let total = shares.iter().sum::<f32>().max(f32::MIN_POSITIVE);
    shares.into_iter().map(|share| share / total).collect()
}

/// The actor along one axis, in picture sides.
#[derive(Clone, Copy)]
struct Extent {
    centre: f32,
    size: f32,
}

/// For each part of the actor, the speed in each direction. A cell is shared between the nearest
/// parts, and one outside the actor goes to those at its edge.
fn histogram(flows: &[Flow], actor: [Extent; 2]) -> Vec<f32> {
    let mut bins = vec![[0.0; DIRECTIONS]; PARTS[0] * PARTS[1]];
    for cell in 0..CELLS * CELLS {
        let [across, down] = [0, 1].map(|axis| {
            let parts = PARTS[axis] as f32;
            let offset = (centre(cell)[axis] - actor[axis].centre) / actor[axis].size;
            let place = (offset * parts + (parts - 1.0) / 2.0).clamp(0.0, parts - 1.001);
            [(place as usize, 1.0 - place.fract()), (place as usize + 1, place.fract())]
        });
        for ((column, beside), (row, above)) in across.iter().flat_map(|&x| down.map(|y| (x, y))) {
            let bins = &mut bins[row * PARTS[0] + column];
            flows.iter().for_each(|flow| add_direction(bins, flow.cells[cell], beside * above));
        }
    }
    bins.into_flattened()
}

/// Shares a flow's speed between the two nearest directions. The first is rightwards, and the third
/// downwards.
fn add_direction(bins: &mut [f32; DIRECTIONS], flow: Vector2<f32>, weight: f32) {
    let turn = (flow.y.atan2(flow.x) / TAU + 1.0) * DIRECTIONS as f32;
    bins[turn as usize % DIRECTIONS] += weight * flow.norm() * (1.0 - turn.fract());
    bins[(turn as usize + 1) % DIRECTIONS] += weight * flow.norm() * turn.fract();
}

#[cfg(test)]
mod tests {
    use nn::kernels::{dot, sum_rows, unit_length};

    use super::super::flow::tests::scene;
    use super::*;

    /// Two key frames of a square that moves by `step` a frame, while the camera pans by `pan`.
    fn moving(corner: [f32; 2], step: [f32; 2], pan: f32) -> Motion {
        let picture = |time: f32| {
            scene([0, 1].map(|axis| corner[axis] + time * step[axis]), 32.0, [time * pan, 0.0])
        };
        let pictures = [0.0, 1.0, 2.0, 3.0, 4.0].map(picture).into();
        Motion::of(&Frames { pictures, order: vec![0, 1, 2, 2, 3, 4] })
    }

    fn directions(motion: &Motion) -> Vec<f32> {
        let Array { values, shape } = motion.features().frames;
        let histogram = &sum_rows(&values, shape[1])[..DIRECTIONS * PARTS[0] * PARTS[1]];
        unit_length(histogram.to_vec(), histogram.len())
    }

    #[test]
    fn the_histograms_follow_the_movement_and_not_its_place() {
        let down = directions(&moving([30.0, 40.0], [0.0, 3.0], 0.0));
        let totals = sum_rows(&down, DIRECTIONS);
        assert!(totals.iter().all(|&total| total <= totals[2]), "{totals:?}");
        assert!(dot(&down, &directions(&moving([150.0, 140.0], [0.0, 3.0], 0.0))) > 0.9);
        assert!(dot(&down, &directions(&moving([30.0, 52.0], [0.0, -3.0], 0.0))) < 0.5);
    }

    #[test]
    fn turning_the_rows_around_equals_playing_the_clip_backwards() {
        let Array { mut values, shape } = moving([30.0, 40.0], [1.0, 3.0], 0.0).features().frames;
        values.chunks_exact_mut(shape[1]).for_each(turn_around);
        values.rotate_left(shape[1]);
        let backwards = moving([34.0, 52.0], [-1.0, -3.0], 0.0).features().frames.values;
        assert!(values.iter().zip(&backwards).all(|(own, other)| (own - other).abs() < 0.01));
    }

    #[test]
    fn the_map_is_on_the_actor_though_the_camera_pans_and_even_if_nothing_moves() {
        let shares = moving([150.0, 40.0], [0.0, 3.0], 4.0).features().regions.values;
        let is_near = |cell: &usize| (8..13).contains(&(cell % GRID)) && cell / GRID < 7;
        assert!((0..GRID * GRID).filter(is_near).map(|cell| shares[cell]).sum::<f32>() > 0.8);
        let regions = actor_shares(&shares, 4);
        assert!(regions[2] + regions[3] + regions[6] + regions[7] > 0.9, "{regions:?}");
        let still = moving([150.0, 40.0], [0.0, 0.0], 0.0).features();
        assert!(still.values().all(f32::is_finite));
        assert!(still.regions.values.iter().all(|share| (share * 196.0 - 1.0).abs() < 1e-3));
    }

    #[test]
    fn only_a_small_actor_before_a_still_camera_gets_a_close_up() {
        let Square { left, top, side } = moving([150.0, 40.0], [0.0, 3.0], 0.0).close_up().unwrap();
        let holds =
            |start: f32, from: f32, to: f32| 224.0 * start <= from && to <= 224.0 * (start + side);
        assert!(holds(left, 150.0, 182.0) && holds(top, 40.0, 84.0), "{left} {top} {side}");
        assert!(moving([150.0, 40.0], [0.0, 3.0], 4.0).close_up().is_none());
        assert!(moving([150.0, 40.0], [0.0, 0.0], 0.0).close_up().is_none());
    }
}
