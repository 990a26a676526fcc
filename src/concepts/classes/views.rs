//! The classifier's input: three *views* of a clip's frame embeddings, for appearance and change.

use base::Result;
use nn::kernels::{add_scaled, dot, sum_rows, unit_length};
use serde::{Deserialize, Serialize};

use crate::encoders::features::FeatureStore;

/// The length of each view in the joined vector: the frames' mean, their linear trend over time,
/// and their standard deviation.
const LENGTHS: [f32; 3] = [1.0, 0.7, 0.5];
/// A constant last value, through which the classifier learns how common each class is.
const BIAS: f32 = 0.3;
/// Frames that differ by less than this, in squared length, are one picture.
const STILL: f32 = 1e-8;

/// A clip's three views, concatenated. A still has zeros for the last two.
pub(crate) fn of_clip(store: &FeatureStore, row: usize) -> Result<Vec<f32>> {
    let width = store.backbone.frame_width;
    let frames = unit_length(store.frames(row)?, width);
    let count = (frames.len() / width) as f32;
    let mean = Vec::from_iter(sum_rows(&frames, width).iter().map(|sum| sum / count));
    let (mut trend, mut deviation) = (vec![0.0; width], vec![0.0; width]);
    for (time, frame) in frames.chunks_exact(width).enumerate() {
        let change = Vec::from_iter(frame.iter().zip(&mean).map(|(value, mean)| value - mean));
        add_scaled(&mut trend, time as f32 - (count - 1.0) / 2.0, &change);
        deviation.iter_mut().zip(&change).for_each(|(sum, change)| *sum += change * change / count);
    }
    let moves = deviation.iter().sum::<f32>() > STILL;
    deviation.iter_mut().for_each(|variance| *variance = variance.sqrt());
    let changes = if moves { [trend, deviation].concat() } else { vec![0.0; 2 * width] };
    Ok([unit_length(mean, width), changes].concat())
}

/// Joins the first view or all three, each centred and scaled to its entry of `LENGTHS`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Views {
    width: usize,
    means: Vec<f32>,
}

impl Views {
    /// `clips` are rows of [`of_clip`].
    pub(super) fn fit(clips: &[Vec<f32>], sees_change: bool) -> Self {
        let width = clips[0].len() / LENGTHS.len();
        let mut means = vec![0.0; if sees_change { LENGTHS.len() * width } else { width }];
        for (view, mean) in means.chunks_exact_mut(width).enumerate() {
            let parts = clips.iter().map(|clip| &clip[view * width..][..width]);
            let parts = Vec::from_iter(parts.filter(|part| dot(part, part) > 0.0));
            parts.iter().for_each(|part| add_scaled(mean, (parts.len() as f32).recip(), part));
        }
        Self { width, means }
    }

    pub(super) fn any_moves(clips: &[Vec<f32>]) -> bool {
        let changes = clips.iter().flat_map(|clip| &clip[clip.len() / LENGTHS.len()..]);
        changes.copied().any(|value| value != 0.0)
    }

    pub(super) fn sees_change(&self) -> bool {
        self.means.len() > self.width
    }

    /// The mean of the training clips' mean frames.
    pub(super) fn mean_look(&self) -> &[f32] {
        &self.means[..self.width]
    }

    /// The width of the joined vector.
    pub(super) fn width(&self) -> usize {
        self.means.len() + 1
    }

    pub(super) fn fits(&self, frame_width: usize) -> bool {
        self.width == frame_width
            && [1, LENGTHS.len()].map(|views| views * frame_width).contains(&self.means.len())
    }

    /// The first `self.width` values of the result are the clip's centred mean, at length 1.
    pub(super) fn join(&self, clip: &[f32]) -> Vec<f32> {
        let mut joined = Vec::with_capacity(self.width());
        let views = clip.chunks_exact(self.width).zip(self.means.chunks_exact(self.width));
        for ((view, mean), length) in views.zip(LENGTHS) {
            let mut view = view.to_vec();
            if dot(&view, &view) > 0.0 {
                add_scaled(&mut view, -1.0, mean);
            }
            joined.extend(unit_length(view, self.width).iter().map(|value| value * length));
        }
        joined.push(BIAS);
        joined
    }
}
