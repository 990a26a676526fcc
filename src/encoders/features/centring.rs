//! Puts any backbone's vectors on one scale, so that one set of defaults serves them all.

use base::Result;
use candle_core::{Device, Tensor};
use nn::kernels::{dot, sum_rows, unit_length};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::array_names::Stream;
use super::{Backbone, ClipViews, FeatureStore, StreamModel, Views};

/// Added to a region's share of the movement, as a part of an even share, so that none is ruled out.
const LEAST_MOVEMENT: f32 = 0.1;

/// x ↦ (x/‖x‖ − mean)·scale, with the training clips' mean, and the scale that makes their mean
/// square length 1.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Centring {
    pub(super) frames: Shift,
    regions: Shift,
    /// The views of time that the model reads.
    #[serde(default)]
    pub(crate) dynamics: Views,
    /// Whether the action model attends to what moves.
    #[serde(default)]
    pub(crate) follows_motion: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Shift {
    pub(super) mean: Vec<f32>,
    scale: f32,
}

/// The features of some clips.
pub(crate) struct ClipBatch {
    /// (clips, width): each clip's mean frame.
    pub(crate) frames: Tensor,
    /// (clips, regions, width)
    pub(crate) regions: Tensor,
    /// (clips, width): the joined views of time, at length 1. `None` if the model reads none.
    pub(crate) dynamics: Option<Tensor>,
    /// (clips, regions): the logarithm of each region's share of the movement; even for a clip whose
    /// motion is not known. `None` if the model does not follow motion.
    pub(crate) movement: Option<Tensor>,
}

impl ClipBatch {
    /// Those of the clips at these indices.
    pub(crate) fn of_clips(&self, clips: &[u32]) -> Result<Self> {
        let own = |all: &Tensor| nn::rows(all, clips);
        Ok(Self {
            frames: own(&self.frames)?,
            regions: own(&self.regions)?,
            dynamics: self.dynamics.as_ref().map(own).transpose()?,
            movement: self.movement.as_ref().map(own).transpose()?,
        })
    }
}

/// A store, as one model reads it.
#[derive(Clone, Copy)]
pub(crate) struct ClipSource<'a> {
    pub(crate) store: &'a FeatureStore,
    pub(crate) centring: &'a Centring,
    pub(crate) device: &'a Device,
}

impl Centring {
    pub(crate) fn of(store: &FeatureStore, rows: &[usize]) -> Result<Self> {
        let Backbone { frame_width, region_width, .. } = store.backbone;
        Ok(Self {
            frames: Shift::of(rows.iter().map(|&row| mean_frame(store, row)), frame_width)?,
            regions: Shift::of(rows.iter().map(|&row| regions(store, row)), region_width)?,
            dynamics: Views::default(),
            follows_motion: store.stream_model(Stream::Motion) == Some(StreamModel::motion()),
        })
    }

    /// The streams that it reads besides the frames.
    pub(crate) fn streams(&self) -> impl Iterator<Item = StreamModel> {
        self.dynamics.models().iter().cloned().chain(self.follows_motion.then(StreamModel::motion))
    }

    /// Refuses a store whose streams were made by other models than those that it reads.
    pub(crate) fn check(&self, store: &FeatureStore) -> Result<()> {
        self.dynamics.check(store)
    }

    /// Whether the frames' means differ by under a hundredth of the clips' standard deviation.
    pub(crate) fn resembles(&self, other: &Self) -> bool {
        let [own, other] = [&self.frames.mean, &other.frames.mean];
        let squares: f32 = own.iter().zip(other).map(|(own, other)| (own - other).powi(2)).sum();
        own.len() == other.len() && squares.sqrt() * self.frames.scale < 0.01
    }

    pub(crate) fn fits(&self, backbone: &Backbone) -> bool {
        (self.frames.mean.len(), self.regions.mean.len())
            == (backbone.frame_width, backbone.region_width)
    }
}

impl Shift {
    pub(super) fn of(clips: impl Iterator<Item = Result<Vec<f32>>>, width: usize) -> Result<Self> {
        let (mut total, mut squares, mut count) = (vec![0f64; width], 0f64, 0f64);
        for vectors in clips {
            let vectors = vectors?;
            for (total, sum) in total.iter_mut().zip(sum_rows(&vectors, width)) {
                *total += f64::from(sum);
            }
            squares += f64::from(dot(&vectors, &vectors));
            count += (vectors.len() / width) as f64;
        }
        let mean: Vec<f32> = total.iter().map(|total| (total / count) as f32).collect();
        let variance = (squares / count) as f32 - dot(&mean, &mean);
        // Clips that are all alike have nothing to magnify but rounding errors.
        Ok(Self { mean, scale: if variance > 1e-5 { variance.sqrt().recip() } else { 1.0 } })
    }

    pub(super) fn apply(&self, mut vectors: Vec<f32>) -> Vec<f32> {
        for vector in vectors.chunks_exact_mut(self.mean.len()) {
            for (value, mean) in vector.iter_mut().zip(&self.mean) {
                *value = (*value - mean) * self.scale;
            }
        }
        vectors
    }
}

impl ClipSource<'_> {
    /// (clips, width): each clip's mean frame. Far less is read than for a whole batch.
    pub(crate) fn frames(&self, rows: &[usize]) -> Result<Tensor> {
        self.read(rows, &|row| Ok(self.centring.frames.apply(mean_frame(self.store, row)?)))
    }

    fn read(
        &self,
        rows: &[usize],
        values: &(dyn Fn(usize) -> Result<Vec<f32>> + Sync),
    ) -> Result<Tensor> {
        let clips: Vec<Result<_>> = rows.par_iter().map(|&row| values(row)).collect();
        let values = clips.into_iter().collect::<Result<Vec<_>>>()?.concat();
        Ok(Tensor::from_vec(values, (rows.len(), ()), self.device)?)
    }

    pub(crate) fn batch(&self, rows: &[usize]) -> Result<ClipBatch> {
        let (store, Centring { regions: of_regions, dynamics, follows_motion, .. }) =
            (self.store, self.centring);
        let of_time = |row| {
            let (joined, length) = (dynamics.join(&ClipViews::of(store, row)?), dynamics.length());
            Ok(joined.into_iter().map(|value| value / length).collect())
        };
        let cells = store.backbone.grid.pow(2);
        let movement = |row| {
            let shares = store.movement(row)?.unwrap_or(vec![1.0; cells]).into_iter();
            Ok(shares.map(|share| (share + LEAST_MOVEMENT / cells as f32).ln()).collect())
        };
        let regions = self.read(rows, &|row| Ok(of_regions.apply(regions(store, row)?)))?;
        Ok(ClipBatch {
            frames: self.frames(rows)?,
            regions: regions.reshape((rows.len(), cells, ()))?,
            dynamics: (dynamics.width() > 0).then(|| self.read(rows, &of_time)).transpose()?,
            movement: follows_motion.then(|| self.read(rows, &movement)).transpose()?,
        })
    }
}

fn mean_frame(store: &FeatureStore, row: usize) -> Result<Vec<f32>> {
    let width = store.backbone.frame_width;
    let frames = unit_length(store.frames(row)?, width);
    Ok(unit_length(sum_rows(&frames, width), width))
}

fn regions(store: &FeatureStore, row: usize) -> Result<Vec<f32>> {
    Ok(unit_length(store.regions(row)?, store.backbone.region_width))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::encoders::features::Stacked;
    use nn::fused::values;
    use nn::testing::assert_close;

    #[test]
    fn only_direction_counts_and_the_result_is_centred_with_unit_variance() {
        let folder = tempfile::tempdir().unwrap();
        let clips = [vec![vec![30.0, 0.0]], vec![vec![0.0, 0.5]]];
        Stacked::write(folder.path(), "test", 1, &["a".into(), "b.1".into()], &clips, &clips)
            .unwrap();
        let store = FeatureStore::open(folder.path()).unwrap();
        assert_eq!(["a.AVI", "b.1", "a.1"].map(|id| store.row(id)), [Some(0), Some(1), None]);

        let centring = Centring::of(&store, &[0, 1]).unwrap();
        let source = ClipSource { store: &store, centring: &centring, device: &Device::Cpu };
        let batch = source.batch(&[1, 0]).unwrap();
        let half = 0.5f32.sqrt();
        for vectors in [batch.frames, batch.regions] {
            assert_close(&values(&vectors).unwrap(), &[-half, half, half, -half], "vectors");
        }
    }
}
