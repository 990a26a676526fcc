//! Pictures as vectors, by either family of models in either form.

use candle_core::{DType, Device, Tensor};
use rayon::prelude::*;

use super::checkpoint::Checkpoint;
use super::form::{Form, TensorDense};
use super::layers::Dense;
use super::{dinov2, patches, siglip};
use crate::Result;
use crate::nn::fused::values;
use crate::nn::kernels::unit_length;

const PICTURES_A_THREAD: usize = 8;

pub(crate) struct VisionTower {
    model: Model,
    form: Form,
    /// The pixels along one side of the pictures that it reads.
    pub(crate) side: usize,
    pub(crate) width: usize,
}

enum Model {
    /// With the patches of each region.
    Fused(Family<Dense>, Vec<Vec<usize>>),
    /// With a row for each region, which is 1 at its patches and 0 elsewhere.
    Tensors(Family<TensorDense>, Tensor),
}

enum Family<D> {
    Siglip(Box<siglip::Vision<D>>),
    Dinov2(Box<dinov2::Vision<D>>),
}

impl<D> Family<D> {
    /// `dense` makes the few layers outside the Transformer.
    fn load(checkpoint: &Checkpoint, form: &Form, dense: super::layers::Maker<D>) -> Result<Self> {
        Ok(if checkpoint.config.model_type == "siglip" {
            Self::Siglip(siglip::Vision::load(checkpoint, form, dense)?.into())
        } else {
            Self::Dinov2(dinov2::Vision::load(checkpoint, form, dense)?.into())
        })
    }

    /// Patches along a side, pixels along a patch, and the vectors' width.
    fn sizes(&self) -> [usize; 3] {
        match self {
            Self::Siglip(tower) => [tower.across, tower.patches.size, tower.width()],
            Self::Dinov2(tower) => [dinov2::ACROSS, tower.patches.size, tower.width()],
        }
    }
}

fn membership(cells: &[Vec<usize>], patches: usize, device: &Device) -> Result<Tensor> {
    let row = |cell: &Vec<usize>| {
        Vec::from_iter((0..patches).map(|patch| f32::from(cell.contains(&patch))))
    };
    Ok(Tensor::new(Vec::from_iter(cells.iter().map(row)), device)?)
}

impl VisionTower {
    pub(super) fn load(checkpoint: &Checkpoint, grid: usize, form: &Form) -> Result<Self> {
        let ([across, patch, width], model) = match form {
            Form::Fused(_) => {
                let family = Family::load(checkpoint, form, &|weights| Ok(weights.into()))?;
                let sizes = family.sizes();
                (sizes, Model::Fused(family, patches::cells(sizes[0], grid)))
            }
            Form::Tensors(device, ..) => {
                let family = Family::load(checkpoint, form, &|weights| {
                    TensorDense::new(weights, device, DType::F32)
                })?;
                let sizes @ [across, ..] = family.sizes();
                (
                    sizes,
                    Model::Tensors(
                        family,
                        membership(&patches::cells(across, grid), across * across, device)?,
                    ),
                )
            }
        };
        Ok(Self { model, form: form.clone(), side: across * patch, width })
    }

    /// How many pictures keep it busy.
    pub(crate) fn batch(&self) -> usize {
        self.form.batch(PICTURES_A_THREAD)
    }

    /// For each RGB picture, rows of length 1: its own and then, if its flag is set, each region's.
    pub(crate) fn embed(&self, pictures: &[(&[u8], bool)]) -> Result<Vec<Vec<f32>>> {
        let vectors: Vec<Vec<f32>> = match &self.model {
            Model::Fused(family, cells) => {
                let of_picture = |&(picture, with_regions): &(&[u8], bool)| {
                    let cells = if with_regions { &cells[..] } else { &[] };
                    match family {
                        Family::Siglip(tower) => tower.embed(picture, cells),
                        Family::Dinov2(tower) => tower.embed(picture, cells),
                    }
                };
                pictures.par_iter().with_max_len(1).map(of_picture).collect::<Result<_>>()?
            }
            Model::Tensors(family, cells) => {
                let batches =
                    pictures.chunks(self.batch()).map(|batch| self.on_device(family, batch, cells));
                batches
                    .collect::<Result<Vec<_>>>()
                    .map_err(|fault| fault.relieved_by("backbone.batch"))?
                    .concat()
            }
        };
        Ok(vectors.into_iter().map(|rows| unit_length(rows, self.width)).collect())
    }

    /// The pixels go to the device once, and the vectors come back once.
    fn on_device(
        &self,
        family: &Family<TensorDense>,
        batch: &[(&[u8], bool)],
        cells: &Tensor,
    ) -> Result<Vec<Vec<f32>>> {
        let pixels = Vec::from_iter(batch.iter().map(|picture| picture.0)).concat();
        let pictures =
            Tensor::from_vec(pixels, (batch.len(), self.side, self.side, 3), cells.device())?;
        let vectors = values(&match family {
            Family::Siglip(tower) => tower.embed(&pictures, cells),
            Family::Dinov2(tower) => tower.embed(&pictures, cells),
        }?)?;
        let of_pictures = vectors.chunks_exact(vectors.len() / batch.len()).zip(batch);
        Ok(of_pictures
            .map(|(rows, picture)| if picture.1 { rows } else { &rows[..self.width] }.to_vec())
            .collect())
    }
}
