//! A [`ClipEncoder`] made of an image model, which sees one frame at a time.

use base::Result;
use candle_core::{DType, Device, Tensor};
use nn::fused::values;
use nn::kernels::{add_scaled, unit_length};
use rayon::prelude::*;

use super::backend::{Backend, TensorDense};
use super::checkpoint::Checkpoint;
use super::layers::{Dense, Maker};
use super::{ClipEncoder, ClipFeatures, RegionSpan, patches};
use crate::inputs::arrays::Array;
use crate::inputs::media::Frames;

const PICTURES_PER_THREAD: usize = 8;

/// An image model whose layers outside the Transformer are of type `D`.
pub(super) trait ImageModel<D>: Send + Sync {
    fn load(checkpoint: &Checkpoint, backend: &Backend, dense: Maker<D>) -> Result<Self>
    where
        Self: Sized;
    /// Patches along a side, pixels along a patch, and the vectors' width.
    fn sizes(&self) -> [usize; 3];
}

pub(super) trait OnCpu: ImageModel<Dense> {
    /// The picture's vector, then one for each cell, which lists its patches.
    fn embed(&self, picture: &[u8], cells: &[Vec<usize>]) -> Result<Vec<f32>>;
}

pub(super) trait OnGpu: ImageModel<TensorDense> {
    /// (pictures, 1 + cells, width). A row of `cells` is 1 at its patches and 0 elsewhere.
    fn embed(&self, pictures: &Tensor, cells: &Tensor) -> candle_core::Result<Tensor>;
}

pub(super) struct VisionTower {
    model: Model,
    backend: Backend,
    side: usize,
    width: usize,
}

enum Model {
    Cpu(Box<dyn OnCpu>, Vec<Vec<usize>>),
    Gpu(Box<dyn OnGpu>, Tensor),
}

/// (cells, patches): 1 where the cell has the patch, and 0 elsewhere.
fn membership(cells: &[Vec<usize>], patches: usize, device: &Device) -> Result<Tensor> {
    let row = |cell: &Vec<_>| Vec::from_iter((0..patches).map(|at| f32::from(cell.contains(&at))));
    Ok(Tensor::new(Vec::from_iter(cells.iter().map(row)), device)?)
}

impl ClipEncoder for VisionTower {
    fn side(&self) -> usize {
        self.side
    }

    fn batch(&self) -> usize {
        self.backend.batch(PICTURES_PER_THREAD)
    }

    fn encode(&self, clips: &[&Frames], span: RegionSpan) -> Result<Vec<ClipFeatures>> {
        let has_regions = |number: usize| number == 0 || span == RegionSpan::AllFrames;
        let pictures = clips.iter().flat_map(|frames| {
            (frames.pictures.iter().zip(0..))
                .map(|(picture, number)| (&picture[..], has_regions(number)))
        });
        let (mut vectors, width) = (self.embed(&Vec::from_iter(pictures))?.into_iter(), self.width);
        let features = |frames: &&Frames| {
            let own = Vec::from_iter(vectors.by_ref().take(frames.pictures.len()));
            let of_frames = frames.order.iter().flat_map(|&picture| &own[picture][..width]);
            let mut regions = own[0][width..].to_vec();
            for later in own[1..].iter().filter(|later| later.len() > width) {
                add_scaled(&mut regions, 1.0, &later[width..]);
            }
            ClipFeatures {
                frames: Array::of_rows(of_frames.copied().collect(), width),
                regions: Array::of_rows(unit_length(regions, width), width),
            }
        };
        Ok(clips.iter().map(features).collect())
    }
}

impl VisionTower {
    pub(super) fn load<C: OnCpu + 'static, G: OnGpu + 'static>(
        checkpoint: &Checkpoint,
        grid: usize,
        backend: &Backend,
    ) -> Result<Box<dyn ClipEncoder>> {
        let ([across, patch, width], model) = match backend {
            Backend::Fused(_) => {
                let model = C::load(checkpoint, backend, &|weights| Ok(weights.into()))?;
                let sizes = model.sizes();
                (sizes, Model::Cpu(Box::new(model), patches::cells(sizes[0], grid)))
            }
            Backend::Tensors(device, ..) => {
                let dense = |weights| TensorDense::new(weights, device, DType::F32);
                let model = G::load(checkpoint, backend, &dense)?;
                let sizes @ [across, ..] = model.sizes();
                let cells = membership(&patches::cells(across, grid), across * across, device)?;
                (sizes, Model::Gpu(Box::new(model), cells))
            }
        };
        Ok(Box::new(Self { model, backend: backend.clone(), side: across * patch, width }))
    }

    /// Unit vectors for each RGB picture: its own and then, if its flag is set, each region's.
    fn embed(&self, pictures: &[(&[u8], bool)]) -> Result<Vec<Vec<f32>>> {
        let vectors: Vec<Vec<f32>> = match &self.model {
            Model::Cpu(model, cells) => {
                let of_picture = |&(picture, with_regions): &(&[u8], bool)| {
                    model.embed(picture, if with_regions { cells } else { &[] })
                };
                pictures.par_iter().with_max_len(1).map(of_picture).collect::<Result<_>>()?
            }
            Model::Gpu(model, cells) => {
                let batches = pictures.chunks(self.batch());
                let vectors: Result<Vec<_>> =
                    batches.map(|batch| self.on_device(&**model, batch, cells)).collect();
                vectors.map_err(|error| error.relieved_by("backbone.batch"))?.concat()
            }
        };
        Ok(vectors.into_iter().map(|rows| unit_length(rows, self.width)).collect())
    }

    /// The pixels go to the device once, and the vectors come back once.
    fn on_device(
        &self,
        model: &dyn OnGpu,
        batch: &[(&[u8], bool)],
        cells: &Tensor,
    ) -> Result<Vec<Vec<f32>>> {
        let pixels = Vec::from_iter(batch.iter().map(|picture| picture.0)).concat();
        let pictures =
            Tensor::from_vec(pixels, (batch.len(), self.side, self.side, 3), cells.device())?;
        let vectors = values(&model.embed(&pictures, cells)?)?;
        let of_pictures = vectors.chunks_exact(vectors.len() / batch.len()).zip(batch);
        Ok(of_pictures
            .map(|(rows, picture)| if picture.1 { rows } else { &rows[..self.width] }.to_vec())
            .collect())
    }
}
