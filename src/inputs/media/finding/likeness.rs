//! Tells a clip's frames from numbered photos by how they look.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use image::imageops;

use crate::inputs::media::frame_folders::series;
use crate::inputs::media::sampling::{Shape, middle};
use crate::inputs::media::{blank, images};

/// How many pairs of neighbouring images are compared, and at how many pixels a side.
const PAIRS: usize = 6;
const SIDE: u32 = 16;
/// How cameras and phones name photos.
const CAMERA_NAMES: [&str; 7] = ["IMG_", "DSC", "_DSC", "DJI_", "GOPR", "PICT", "_MG_"];

/// Whether two or more numbered images are one clip's frames: each looks like the next. Names
/// such as `frame_7` settle it, and a camera's names for photos ask for more likeness.
pub(super) fn look_like_frames(images: &[PathBuf]) -> bool {
    let name = series(&images[0]);
    if name.to_lowercase().contains("frame") {
        return true;
    }
    let firsts = BTreeSet::from_iter((0..PAIRS).map(|pair| middle(pair, PAIRS, images.len() - 1)));
    let pair =
        |first: usize| Some([Thumbnail::of(&images[first])?, Thumbnail::of(&images[first + 1])?]);
    let pairs = Vec::from_iter(firsts.into_iter().filter_map(pair));
    let alike = pairs.iter().filter(|[one, next]| one.is_like(next)).count();
    let is_camera = CAMERA_NAMES.iter().any(|start| name.starts_with(start));
    let needed = if is_camera { 0.8 } else { 0.5 };
    is_fade(&pairs)
        || alike as f32 >= needed * pairs.len() as f32 && !is_unordered(&pairs, images.len())
}

/// Whether neighbours correlate little better than distant images do. Photos of faces or digits
/// look alike in any order, while a frame is most like its neighbours.
fn is_unordered(pairs: &[[Thumbnail; 2]], images: usize) -> bool {
    if images < 2 * PAIRS || pairs.len() < PAIRS || pairs.iter().flatten().any(|one| one.is_flat) {
        return false;
    }
    let likeness = |distance: usize| {
        let of_pair = |one: usize| pairs[one][0].correlation(&pairs[(one + distance) % PAIRS][1]);
        (0..PAIRS).map(of_pair).sum::<f32>() / PAIRS as f32
    };
    let is_still = pairs.iter().all(|[one, next]| one.is_nearly_equal(next));
    !is_still && likeness(0) < 0.8 && likeness(0) < likeness(PAIRS / 2) + 0.08
}

/// Whether flat colours change by the same step each time.
fn is_fade(pairs: &[[Thumbnail; 2]]) -> bool {
    let step = |[one, next]: &[Thumbnail; 2]| [0, 1, 2].map(|rgb| next.mean[rgb] - one.mean[rgb]);
    let is_steady = |pair| {
        step(pair).iter().zip(step(&pairs[0])).all(|(own, first)| (own - first).abs() <= 3.0)
    };
    pairs.len() > 1 && pairs.iter().flatten().all(|one| one.is_flat) && pairs.iter().all(is_steady)
}

struct Thumbnail {
    mean: [f32; 3],
    /// The pixels, minus the mean colour.
    values: Vec<f32>,
    is_flat: bool,
}

impl Thumbnail {
    fn of(path: &Path) -> Option<Self> {
        let image = images::picture(path, Shape::Within(4 * SIDE)).ok()?;
        let is_flat = blank::is_flat(&image, image.width() as usize);
        let image = imageops::resize(&image, SIDE, SIDE, imageops::FilterType::Triangle);
        let sum = |rgb: usize| image.pixels().map(|pixel| f32::from(pixel[rgb])).sum::<f32>();
        let mean = [0, 1, 2].map(|rgb| sum(rgb) / (SIDE * SIDE) as f32);
        let values =
            image.iter().zip(mean.iter().cycle()).map(|(&value, mean)| f32::from(value) - mean);
        Some(Self { mean, values: values.collect(), is_flat })
    }

    fn is_like(&self, other: &Self) -> bool {
        if self.is_flat || other.is_flat {
            return self.mean.iter().zip(other.mean).all(|(one, other)| (one - other).abs() <= 2.0);
        }
        self.correlation(other) > 0.5 || self.is_nearly_equal(other)
    }

    /// Whether nearly all pixels are unchanged, as where a small thing moves on a plain background.
    fn is_nearly_equal(&self, other: &Self) -> bool {
        let is_same = |index: &usize| {
            let value = |image: &Self| image.values[*index] + image.mean[index % 3];
            (value(self) - value(other)).abs() <= 3.0
        };
        (0..self.values.len()).filter(is_same).count() as f32 >= 0.75 * self.values.len() as f32
    }

    fn correlation(&self, other: &Self) -> f32 {
        let dot = |one: &Self, other: &Self| nn::kernels::dot(&one.values, &other.values);
        dot(self, other) / (dot(self, self) * dot(other, other)).sqrt().max(1e-6)
    }
}
