//! A random projection that recognises a clip, whatever its id and however it was stored.

use base::{Result, random};
use nn::kernels::dot;
use rand::Rng;
use serde::{Deserialize, Serialize};

use super::ClipBatch;

const DIRECTIONS: usize = 8;
/// Half precision, or another CPU, moves a sketch by far less than this share of its length.
const TOLERANCE: f32 = 0.01;

/// The mean frame's projections on fixed random directions, and the regions' mean absolute ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sketch([[f32; DIRECTIONS]; 2]);

impl Sketch {
    pub(crate) fn of_batch(batch: &ClipBatch) -> Result<Vec<Self>> {
        let (frames, regions) = (batch.frames.to_vec2::<f32>()?, batch.regions.to_vec3::<f32>()?);
        let [for_frames, for_regions] =
            [batch.frames.dim(1)?, batch.regions.dim(2)?].map(directions);
        let sketch = |(frame, regions): (&Vec<f32>, &Vec<Vec<f32>>)| {
            let magnitude = |direction: &Vec<f32>| {
                regions.iter().map(|region| dot(region, direction).abs()).sum::<f32>()
                    / regions.len() as f32
            };
            Self([
                for_frames.each_ref().map(|direction| dot(frame, direction)),
                for_regions.each_ref().map(magnitude),
            ])
        };
        Ok(frames.iter().zip(&regions).map(sketch).collect())
    }

    /// The squared distance between the sketches. `None` if they are of different clips.
    pub(crate) fn mismatch(&self, other: &Self) -> Option<f32> {
        let (own, other) = (self.0.as_flattened(), other.0.as_flattened());
        let distance: f32 = own.iter().zip(other).map(|(a, b)| (a - b).powi(2)).sum();
        (distance <= TOLERANCE.powi(2) * dot(own, own)).then_some(distance)
    }
}

fn directions(width: usize) -> [Vec<f32>; DIRECTIONS] {
    let mut generator = random::stream(0, "sketch", 0);
    std::array::from_fn(|_| {
        (0..width).map(|_| if generator.random::<u32>() & 1 == 0 { 1.0 } else { -1.0 }).collect()
    })
}

#[cfg(test)]
mod tests {
    use candle_core::{DType, Tensor};

    use super::*;
    use nn::testing::reference_tensor;

    #[test]
    fn a_clip_is_known_in_half_precision_and_from_no_other() {
        let frames = reference_tensor("frames", &[3, 64]);
        let regions = reference_tensor("regions", &[3, 4, 64]);
        let halved = |own: &Tensor| own.to_dtype(DType::F16).unwrap().to_dtype(DType::F32).unwrap();
        let sketches = |frames, regions| {
            Sketch::of_batch(&ClipBatch { frames, regions, dynamics: None, movement: None })
                .unwrap()
        };
        let again = sketches(halved(&frames), halved(&regions));
        for (clip, sketch) in sketches(frames, regions).iter().enumerate() {
            let matches: Vec<usize> =
                (0..3).filter(|&other| sketch.mismatch(&again[other]).is_some()).collect();
            assert_eq!(matches, [clip]);
        }
    }
}
