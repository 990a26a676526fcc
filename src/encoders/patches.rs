//! A picture as a square of patches, and the cells of a grid over them.

use base::Result;
use candle_core::{DType, Tensor};

use super::backend::TensorDense;
use super::checkpoint::Checkpoint;
use super::layers::{Dense, DenseWeights, Maker};

/// ImageNet's mean and standard deviation of red, green and blue.
pub(super) const IMAGENET: [(f32, f32); 3] = [(0.485, 0.229), (0.456, 0.224), (0.406, 0.225)];

/// Turns each patch into a token.
pub(super) struct Patches<D> {
    /// The pixels along one side of a patch.
    pub(super) size: usize,
    projection: D,
    /// The mean and standard deviation of red, green and blue, on a scale from 0 to 1.
    colours: [(f32, f32); 3],
}

impl<D> Patches<D> {
    pub(super) fn load(
        checkpoint: &Checkpoint,
        name: &str,
        width: usize,
        colours: [(f32, f32); 3],
        dense: Maker<D>,
    ) -> Result<Self> {
        let [_, _, size, _] = checkpoint.shape(&format!("{name}.weight"))?;
        let projection = dense(DenseWeights::load(checkpoint, name, 3 * size * size, width)?)?;
        Ok(Self { size, projection, colours })
    }
}

impl Patches<TensorDense> {
    /// From (pictures, side, side, 3) bytes to (pictures, patches, width).
    pub(super) fn tokens(&self, pictures: &Tensor) -> candle_core::Result<Tensor> {
        let (count, size, across) = (pictures.dim(0)?, self.size, pictures.dim(1)? / self.size);
        let (means, deviations): (Vec<f32>, Vec<f32>) = self.colours.into_iter().unzip();
        let pixels = (pictures.to_dtype(DType::F32)? / 255.0)?
            .broadcast_sub(&Tensor::new(means, pictures.device())?)?
            .broadcast_div(&Tensor::new(deviations, pictures.device())?)?;
        let patches =
            pixels.reshape((count, across, size, across, size, 3))?.permute([0, 1, 3, 5, 2, 4])?;
        self.projection.forward(&patches.reshape((count, across * across, ()))?)
    }
}

impl Patches<Dense> {
    /// Adds the patches of a square RGB picture, `across` of them a side, to `tokens`, row by row.
    pub(super) fn add_to(&self, tokens: &mut [f32], picture: &[u8], across: usize) {
        let (size, side) = (self.size, self.size * across);
        let mut rows = Vec::with_capacity(picture.len());
        for patch in 0..across * across {
            let corner = patch / across * size * side + patch % across * size;
            for (colour, (mean, deviation)) in self.colours.into_iter().enumerate() {
                let pixels = (0..size * size).map(|at| corner + at / size * side + at % size);
                let values = pixels.map(|pixel| f32::from(picture[3 * pixel + colour]));
                rows.extend(values.map(|value| (value / 255.0 - mean) / deviation));
            }
        }
        self.projection.add_to(tokens, &rows);
    }
}

/// The patches of each cell, row by row. 14 patches in 4 cells have borders at 0, 4, 7, 10 and 14.
pub(super) fn cells(across: usize, grid: usize) -> Vec<Vec<usize>> {
    let border = |line: usize| ((line * across) as f32 / grid as f32).round_ties_even() as usize;
    let span = |line: usize| {
        let start = border(line).min(across - 1);
        start..border(line + 1).max(start + 1)
    };
    let cell = |cell: usize| {
        let of_row = |row| span(cell % grid).map(move |column| row * across + column);
        span(cell / grid).flat_map(of_row).collect()
    };
    (0..grid * grid).map(cell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_follow_the_borders_and_are_never_empty() {
        let sizes: Vec<usize> = cells(14, 4).iter().map(Vec::len).collect();
        assert_eq!(sizes[..8], [16, 12, 12, 16, 12, 9, 9, 12]);
        assert_eq!(cells(14, 4)[5][..4], [60, 61, 62, 74]);
        assert!(cells(2, 5).iter().all(|cell| cell.len() == 1 && cell[0] < 4));
    }
}
