//! The motion stream of stores and models that record `capsprout/flow-1`: for each key frame,
//! histograms of Lucas and Kanade's optical flow on a fixed grid.

use nalgebra::{Matrix2, Vector2};

use crate::inputs::media::{Frames, Picture};

pub(super) const NAME: &str = "capsprout/flow-1";
pub(super) const SIDE: usize = 64;
/// Pixels along one side of a block, which gets one vector of flow.
const BLOCK: usize = 4;
const GRID: usize = 4;
const DIRECTIONS: usize = 8;
/// Values for each cell: a bin for each direction, and the mean absolute change of brightness.
const CELL: usize = DIRECTIONS + 1;
/// Keeps the flow of a block without texture at zero.
const DAMPING: f32 = 0.01;

/// A row for each three frames. A constant last value lets speed survive L2 normalisation.
pub(super) fn vectors(Frames { pictures, order }: &Frames) -> Vec<f32> {
    let greys: Vec<Vec<f32>> = pictures.iter().map(grey).collect();
    let row = |three: &[usize]| {
        let mut row = vec![0.0; GRID * GRID * CELL];
        for pair in three.windows(2) {
            add_flow(&mut row, &greys[pair[0]], &greys[pair[1]]);
        }
        row.into_iter().map(f32::sqrt).chain([4.0])
    };
    order.chunks_exact(3).flat_map(row).collect()
}

/// Blurred, so that gradients reach further than a pixel.
fn grey(picture: &Picture) -> Vec<f32> {
    let at = |x: usize, y: usize| {
        let pixel = &picture[3 * (y.clamp(1, SIDE) - 1) * SIDE + 3 * (x.clamp(1, SIDE) - 1)..][..3];
        pixel.iter().map(|&colour| f32::from(colour)).sum::<f32>()
    };
    let blurred = |index: usize| {
        (0..9).map(|near| at(index % SIDE + near % 3, index / SIDE + near / 3)).sum::<f32>()
    };
    (0..SIDE * SIDE).map(|index| blurred(index) / (27.0 * 255.0)).collect()
}

/// Each block's flow u minimises Σ (∇I·u + ΔI)² + damping·‖u‖².
fn add_flow(row: &mut [f32], before: &[f32], after: &[f32]) {
    let mean = |x: usize, y: usize| (before[y * SIDE + x] + after[y * SIDE + x]) / 2.0;
    let blocks = SIDE / BLOCK;
    for block in 0..blocks * blocks {
        let (left, top) = (block % blocks * BLOCK, block / blocks * BLOCK);
        let mut squares = Matrix2::identity() * DAMPING;
        let (mut pull, mut changed) = (Vector2::zeros(), 0.0);
        for (x, y) in (0..BLOCK * BLOCK).map(|pixel| (left + pixel % BLOCK, top + pixel / BLOCK)) {
            let gradient = Vector2::new(
                mean((x + 1).min(SIDE - 1), y) - mean(x.saturating_sub(1), y),
                mean(x, (y + 1).min(SIDE - 1)) - mean(x, y.saturating_sub(1)),
            ) / 2.0;
            let change = after[y * SIDE + x] - before[y * SIDE + x];
            squares += gradient * gradient.transpose();
            pull -= gradient * change;
            changed += change.abs();
        }
        let flow = squares.try_inverse().unwrap_or_default() * pull;
        let turn = flow.y.atan2(flow.x) / std::f32::consts::TAU + 1.0;
        let cell = &mut row[(top * GRID / SIDE * GRID + left * GRID / SIDE) * CELL..][..CELL];
        cell[(turn * DIRECTIONS as f32).round() as usize % DIRECTIONS] +=
            flow.norm().min(4.0) / 4.0;
        cell[DIRECTIONS] += changed / (BLOCK * BLOCK) as f32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moving_spot_shows_its_cell_and_direction_and_a_still_one_nothing() {
        let spot = |x: f32, y: f32| -> Picture {
            let distance = |at: usize| ((at % SIDE) as f32 - x).hypot((at / SIDE) as f32 - y);
            let grey = |at: usize| (255.0 * (-distance(at).powi(2) / 12.0).exp()) as u8;
            (0..SIDE * SIDE).flat_map(|at| [grey(at); 3]).collect()
        };
        let strongest = |step_x: f32, step_y: f32| {
            let pictures =
                [-1.0, 0.0, 1.0].map(|time| spot(24.0 + time * step_x, 8.0 + time * step_y)).into();
            let row = vectors(&Frames { pictures, order: vec![0, 1, 2] });
            let index = (0..row.len() - 1).max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap();
            (row[index] > 0.0).then_some((index / CELL, index % CELL))
        };
        assert_eq!(strongest(1.0, 0.0), Some((1, 0)));
        assert_eq!(strongest(0.0, 1.0), Some((1, 2)));
        assert_eq!(strongest(-1.0, 0.0), Some((1, 4)));
        assert_eq!(strongest(0.0, 0.0), None);
    }
}
