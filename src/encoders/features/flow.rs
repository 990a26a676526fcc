//! Dense optical flow by Lucas and Kanade's method on a pyramid, and the camera's part in it.

use nalgebra::{Matrix3, Matrix3x2, Vector2, Vector3};
use nn::kernels::add_scaled;

/// The side of the pictures that flow is found in.
pub(super) const SIDE: usize = 224;
/// The cells along one side of a [`Flow`].
pub(super) const CELLS: usize = 28;
/// The sides of the pyramid's levels are 112, 56, 28 and 14.
const LEVELS: usize = 4;
const STEPS_PER_LEVEL: usize = 2;
/// Keeps the flow of a window without texture as the coarser level found it.
const DAMPING: f32 = 1e-4;
/// A cell whose squared gradient is this has its flow trusted by half.
const FAINT_TEXTURE: f32 = 2e-4;
const CAMERA_STEPS: usize = 8;

/// A square of values, row by row.
#[derive(Clone)]
struct Plane {
    side: usize,
    values: Vec<f32>,
}

/// A picture's brightness, blurred, from the coarsest level to the finest.
pub(super) struct Pyramid(Vec<Plane>);

/// Movement from one picture to another, in picture sides.
pub(super) struct Flow {
    /// Of each cell, row by row, less the camera's. It fades to 0 where there is no texture.
    pub(super) cells: Vec<Vector2<f32>>,
    /// Of the background, at the picture's centre.
    pub(super) camera: Vector2<f32>,
}

impl Plane {
    fn new(side: usize, value: impl Fn(usize, usize) -> f32) -> Self {
        let mut values = Vec::with_capacity(side * side);
        (0..side).for_each(|y| values.extend((0..side).map(|x| value(x, y))));
        Self { side, values }
    }

    fn at(&self, x: usize, y: usize) -> f32 {
        self.values[y * self.side + x]
    }

    /// Bilinear. Beyond the border, the nearest value.
    fn between(&self, x: f32, y: f32) -> f32 {
        let [x, y] = [x, y].map(|at| at.clamp(0.0, self.side as f32 - 1.001));
        let (left, top) = (x as usize, y as usize);
        let mix = |first: f32, second: f32, share: f32| first + share * (second - first);
        let row = |y| mix(self.at(left, y), self.at(left + 1, y), x - left as f32);
        mix(row(top), row(top + 1), y - top as f32)
    }

    fn halved(&self) -> Self {
        let pair = |x, y| self.at(2 * x, y) + self.at(2 * x + 1, y);
        Self::new(self.side / 2, |x, y| (pair(x, 2 * y) + pair(x, 2 * y + 1)) / 4.0)
    }

    /// The mean of the square around each value.
    fn blurred(&self, radius: usize) -> Self {
        let (side, span) = (self.side, 2 * radius + 1);
        let (mut values, share) = (vec![0.0; side * side], (span as f32).recip());
        for (y, row) in values.chunks_exact_mut(side).enumerate() {
            let mut column_means = vec![0.0; side + 2 * radius];
            for near in (y..y + span).map(|near| near.saturating_sub(radius).min(side - 1)) {
                let inside = &mut column_means[radius..][..side];
                add_scaled(inside, share, &self.values[near * side..][..side]);
            }
            let (first, last) = (column_means[radius], column_means[radius + side - 1]);
            column_means[..radius].fill(first);
            column_means[radius + side..].fill(last);
            (0..span).for_each(|shift| add_scaled(row, share, &column_means[shift..][..side]));
        }
        Self { side, values }
    }

    /// The local mean of the product with `other`, over the window in which flow is constant.
    fn times(&self, other: &Self) -> Self {
        let values = self.values.iter().zip(&other.values).map(|(a, b)| a * b).collect();
        Self { side: self.side, values }.blurred(2)
    }
}

impl Pyramid {
    /// `picture` is RGB, and [`SIDE`] pixels a side.
    pub(super) fn new(picture: &[u8]) -> Self {
        let grey = |&[r, g, b]: &[u8; 3]| (f32::from(r) + f32::from(g) + f32::from(b)) / 765.0;
        let whole = Plane { side: SIDE, values: picture.as_chunks().0.iter().map(grey).collect() };
        let levels = std::iter::successors(Some(whole.halved()), |finer| Some(finer.halved()));
        let mut levels = Vec::from_iter(levels.take(LEVELS).map(|level| level.blurred(1)));
        levels.reverse();
        Self(levels)
    }
}

impl Flow {
    /// Both pictures are moved half of the way, so swapping them negates the flow exactly.
    pub(super) fn between(before: &Pyramid, after: &Pyramid) -> Self {
        let mut texture = Plane::new(before.0[0].side, |_, _| 0.0);
        let mut flow = [texture.clone(), texture.clone()];
        for (before, after) in before.0.iter().zip(&after.0) {
            if flow[0].side < before.side {
                let coarse = |at: usize| at as f32 / 2.0 - 0.25;
                let doubled = |own: Plane| {
                    Plane::new(before.side, |x, y| 2.0 * own.between(coarse(x), coarse(y)))
                };
                flow = flow.map(doubled);
            }
            for _ in 0..STEPS_PER_LEVEL {
                texture = refine(&mut flow, before, after);
            }
        }
        let side = texture.side as f32;
        let [across, down, texture] =
            [&flow[0], &flow[1], &texture].map(|plane| plane.halved().halved().values);
        let cells = across.into_iter().zip(down).map(|(x, y)| Vector2::new(x, y) / side);
        let trust = Vec::from_iter(texture.iter().map(|own| own / (own + FAINT_TEXTURE)));
        Self::without_camera(&Vec::from_iter(cells), &trust)
    }

    /// Fits an affine flow of least absolute error, by reweighted least squares. Cells near the
    /// border count for more, since they are likelier to be background.
    fn without_camera(cells: &[Vector2<f32>], trust: &[f32]) -> Self {
        let place = |cell: usize| {
            let [x, y] = centre(cell);
            Vector3::new(1.0, x - 0.5, y - 0.5)
        };
        let (mut camera, mut residuals) = (Matrix3x2::zeros(), vec![Vector2::zeros(); cells.len()]);
        for _ in 0..CAMERA_STEPS {
            let (mut squares, mut products) = (Matrix3::identity() * 1e-6, Matrix3x2::zeros());
            for (cell, flow) in cells.iter().enumerate() {
                let place = place(cell);
                let outward = 0.3 + (2.0 * place.y.abs().max(place.z.abs())).powi(2);
                let weight = outward * (trust[cell] + 0.01) / (residuals[cell].norm() + 0.001);
                squares += place * place.transpose() * weight;
                products += place * flow.transpose() * weight;
            }
            camera = squares.try_inverse().unwrap_or_default() * products;
            for (cell, residual) in residuals.iter_mut().enumerate() {
                *residual = cells[cell] - camera.transpose() * place(cell);
            }
        }
        let cells = residuals.into_iter().zip(trust).map(|(flow, &trust)| flow * trust).collect();
        Self { cells, camera: camera.row(0).transpose() }
    }
}

/// Where a cell's centre is, across and down, from 0 to 1.
pub(super) fn centre(cell: usize) -> [f32; 2] {
    [cell % CELLS, cell / CELLS].map(|line| (line as f32 + 0.5) / CELLS as f32)
}

/// Adds to each pixel's `flow` the u that minimises the mean of (∇I·u + ΔI)² around it, plus
/// damping·‖u‖². Returns the mean of ‖∇I‖².
fn refine(flow: &mut [Plane; 2], before: &Plane, after: &Plane) -> Plane {
    let side = before.side;
    let [before, after] = [(before, -0.5), (after, 0.5)].map(|(picture, way)| {
        let moved = |at: usize, by: f32| at as f32 + way * by;
        Plane::new(side, |x, y| {
            picture.between(moved(x, flow[0].at(x, y)), moved(y, flow[1].at(x, y)))
        })
    });
    let sum = Plane::new(side, |x, y| before.at(x, y) + after.at(x, y));
    let (back, on) = (|at: usize| at.saturating_sub(1), |at: usize| (at + 1).min(side - 1));
    let across = Plane::new(side, |x, y| (sum.at(on(x), y) - sum.at(back(x), y)) / 4.0);
    let down = Plane::new(side, |x, y| (sum.at(x, on(y)) - sum.at(x, back(y))) / 4.0);
    let change = Plane::new(side, |x, y| after.at(x, y) - before.at(x, y));
    let (xx, xy, yy) = (across.times(&across), across.times(&down), down.times(&down));
    let (xt, yt) = (across.times(&change), down.times(&change));
    for pixel in 0..side * side {
        let [xx, xy, yy, xt, yt] = [&xx, &xy, &yy, &xt, &yt].map(|plane| plane.values[pixel]);
        let (xx, yy) = (xx + DAMPING, yy + DAMPING);
        let step = |numerator: f32| (numerator / (xx * yy - xy * xy)).clamp(-1.5, 1.5);
        flow[0].values[pixel] += step(xy * yt - yy * xt);
        flow[1].values[pixel] += step(xy * xt - xx * yt);
    }
    *flow = flow.each_ref().map(|plane| plane.blurred(1));
    Plane::new(side, |x, y| xx.at(x, y) + yy.at(x, y))
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// A patterned square of `size` pixels at `corner`, before a background that has moved by `pan`.
    pub(crate) fn scene(corner: [f32; 2], size: f32, pan: [f32; 2]) -> Vec<u8> {
        let pattern = |x: f32, y: f32| {
            (x / 5.0).sin() + (y / 6.0).sin() + ((x + y) / 13.0).sin() + ((x - y) / 17.0).sin()
        };
        let pixel = |at: usize| {
            let (x, y) = ((at % SIDE) as f32, (at / SIDE) as f32);
            let (across, down) = (x - corner[0], y - corner[1]);
            let is_actor = (0.0..size).contains(&across) && (0.0..size).contains(&down);
            let shade = match is_actor {
                true => 170.0 + 20.0 * pattern(down, across),
                false => 90.0 + 20.0 * pattern(x - pan[0], y - pan[1]),
            };
            [shade as u8; 3]
        };
        (0..SIDE * SIDE).flat_map(pixel).collect()
    }

    #[test]
    fn the_camera_and_the_actor_are_told_apart_and_reverse_with_time() {
        let before = Pyramid::new(&scene([80.0, 80.0], 64.0, [0.0, 0.0]));
        let after = Pyramid::new(&scene([80.0, 84.0], 64.0, [-7.0, 0.0]));
        let Flow { cells, camera } = Flow::between(&before, &after);
        let in_pixels = |flow: Vector2<f32>| flow * SIDE as f32;
        assert!((in_pixels(camera) - Vector2::new(-7.0, 0.0)).norm() < 0.5, "{camera}");
        let actor = in_pixels(cells[14 * CELLS + 14]);
        assert!(actor.normalize().dot(&Vector2::new(7.0, 4.0).normalize()) > 0.98, "{actor}");
        assert!(actor.norm() > 5.0 && in_pixels(cells[3 * CELLS + 5]).norm() < 0.5, "{actor}");
        let backwards = Flow::between(&after, &before).cells;
        assert!(cells.iter().zip(backwards).all(|(own, other)| (own + other).norm() < 1e-5));
    }
}
