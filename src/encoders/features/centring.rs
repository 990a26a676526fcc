//! Puts any backbone's vectors on one scale, so that one set of defaults serves them all.

use base::Result;
use candle_core::{Device, Tensor};
use nn::kernels::{dot, sum_rows, unit_length};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Backbone, FeatureStore};

/// x ↦ (x/‖x‖ − mean)·scale, with the training clips' mean, and the scale that makes their mean
/// square length 1.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Centring {
    pub(super) frames: Shift,
    regions: Shift,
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
        })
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
    pub(crate) fn batch(&self, rows: &[usize]) -> Result<ClipBatch> {
        type Vectors = fn(&FeatureStore, usize) -> Result<Vec<f32>>;
        let read = |vectors: Vectors, shift: &Shift| -> Result<Tensor> {
            let clips: Vec<Result<_>> =
                rows.par_iter().map(|&row| Ok(shift.apply(vectors(self.store, row)?))).collect();
            let values = clips.into_iter().collect::<Result<Vec<_>>>()?.concat();
            Ok(Tensor::from_vec(values, (rows.len(), (), shift.mean.len()), self.device)?)
        };
        Ok(ClipBatch {
            frames: read(mean_frame, &self.centring.frames)?.squeeze(1)?,
            regions: read(regions, &self.centring.regions)?,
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
