//! X-CLIP: a CLIP whose frames exchange a message in every layer, and then pass through a small
//! Transformer over time. It has one region, the whole clip, whose vector is that Transformer's.

mod text;

use base::Result;
use candle_core::{DType, Device, Tensor};
use nn::fused::values;
use nn::kernels::{add_scaled, sum_rows, unit_length};
use rayon::prelude::*;

use super::backend::{Backend, TensorDense};
use super::checkpoint::{Checkpoint, ModelConfig};
use super::layers::{Dense, DenseWeights, Gelu, Norm};
use super::patches::{IMAGENET, Patches};
use super::transformer::{Encoder, Names, Output};
use super::{ClipEncoder, ClipFeatures, RegionSpan, siglip};
use crate::inputs::arrays::Array;
use crate::inputs::media::{Frames, middle};
pub(super) use text::text_encoder;

const NAMES: Names = Names { gelu: Gelu::Quick, ..siglip::NAMES };
const CLIPS_PER_THREAD: usize = 2;

struct XClip {
    patches: AnyPatches,
    across: usize,
    /// The class token, each patch's position, and a row of zeros as room for the message.
    start: Vec<f32>,
    norms: [Norm; 2],
    encoder: Encoder,
    projection: Dense,
    /// (frames, the projection's width)
    times: Vec<f32>,
    over_time: Encoder,
    batch: usize,
}

enum AnyPatches {
    Cpu(Patches<Dense>),
    Gpu(Patches<TensorDense>, Device),
}

pub(super) fn clip_encoder(
    checkpoint: &Checkpoint,
    _grid: usize,
    backend: &Backend,
) -> Result<Box<dyn ClipEncoder>> {
    const POSITIONS: &str = "vision_model.embeddings.position_embedding.weight";
    const PATCHES: &str = "vision_model.embeddings.patch_embedding";
    const TIMES: &str = "mit.position_embedding";
    let config = checkpoint.config.vision_config.as_deref();
    let given = config.ok_or_else(|| checkpoint.misfit("the config's vision_config"))?;
    let [_, frames, projected] = checkpoint.shape(TIMES)?;
    let load = |prefix, heads| {
        let layer_norm_eps = given.layer_norm_eps.or(Some(1e-5));
        let config = ModelConfig::of_layers(heads, layer_norm_eps);
        Encoder::load(checkpoint, prefix, &NAMES, Some(&config), backend)
    };
    let mut encoder = load("vision_model.encoder.layers", given.num_attention_heads)?;
    encoder.frames = frames;
    let over_time = load("mit.encoder.layers", given.mit_num_attention_heads.or(Some(8)))?;
    let (width, across) = (encoder.width, (checkpoint.shape::<2>(POSITIONS)?[0] - 1).isqrt());
    if across == 0 || over_time.width != projected {
        return Err(checkpoint.misfit(if across == 0 { POSITIONS } else { TIMES }));
    }
    let mut start = checkpoint.values(POSITIONS, (1 + across * across) * width)?;
    let class_token = checkpoint.values("vision_model.embeddings.class_embedding", width)?;
    add_scaled(&mut start[..width], 1.0, &class_token);
    start.extend(vec![0.0; width]);
    let patches = match backend {
        Backend::Fused(numbers) => {
            let dense = |weights| Ok(Dense::new(weights, *numbers));
            AnyPatches::Cpu(Patches::load(checkpoint, PATCHES, width, IMAGENET, &dense)?)
        }
        Backend::Tensors(device, ..) => {
            let dense = |weights| TensorDense::new(weights, device, DType::F32);
            let patches = Patches::load(checkpoint, PATCHES, width, IMAGENET, &dense)?;
            AnyPatches::Gpu(patches, device.clone())
        }
    };
    let norm = |name| Norm::load(checkpoint, name, width, encoder.epsilon);
    Ok(Box::new(XClip {
        patches,
        across,
        start,
        norms: [norm("vision_model.pre_layernorm")?, norm("vision_model.post_layernorm")?],
        projection: DenseWeights::load(checkpoint, "visual_projection", width, projected)?.into(),
        times: checkpoint.values(TIMES, frames * projected)?,
        batch: backend.batch(CLIPS_PER_THREAD * frames),
        encoder,
        over_time,
    }))
}

impl ClipEncoder for XClip {
    fn side(&self) -> usize {
        match &self.patches {
            AnyPatches::Cpu(patches) => self.across * patches.size,
            AnyPatches::Gpu(patches, _) => self.across * patches.size,
        }
    }

    fn batch(&self) -> usize {
        self.batch
    }

    /// Frames are repeated or left out, to give as many as the model was trained on.
    fn encode(&self, clips: &[&Frames], _: RegionSpan) -> Result<Vec<ClipFeatures>> {
        let count = self.encoder.frames;
        let pictures = Vec::from_iter(clips.iter().flat_map(|Frames { pictures, order }| {
            (0..count).map(move |span| &pictures[order[middle(span, count, order.len())]][..])
        }));
        let class_tokens: Vec<Vec<f32>> = match &self.patches {
            AnyPatches::Cpu(patches) => (pictures.par_chunks(count).with_max_len(1))
                .map(|clip| self.on_cpu(patches, clip))
                .collect::<Result<_>>()?,
            AnyPatches::Gpu(patches, device) => (pictures
                .chunks(self.batch.next_multiple_of(count)))
            .map(|batch| self.on_device(patches, batch, device))
            .collect::<Result<_>>()
            .map_err(|error| error.relieved_by("backbone.batch"))?,
        };
        let class_tokens = class_tokens.concat();
        class_tokens.chunks(count * self.encoder.width).map(|clip| self.features(clip)).collect()
    }
}

impl XClip {
    /// The class token of each of one clip's pictures.
    fn on_cpu(&self, patches: &Patches<Dense>, pictures: &[&[u8]]) -> Result<Vec<f32>> {
        let (width, size) = (self.encoder.width, self.start.len());
        let mut tokens = self.start.repeat(pictures.len());
        for (tokens, picture) in tokens.chunks_exact_mut(size).zip(pictures) {
            patches.add_to(&mut tokens[width..size - width], picture, self.across);
        }
        self.encoder.forward(self.norms[0].forward(&tokens), size / width, Output::First)
    }

    /// The class token of each picture of some whole clips.
    fn on_device(
        &self,
        patches: &Patches<TensorDense>,
        pictures: &[&[u8]],
        device: &Device,
    ) -> Result<Vec<f32>> {
        let shape = (pictures.len(), self.side(), self.side(), 3);
        let tokens = patches.tokens(&Tensor::from_vec(pictures.concat(), shape, device)?)?;
        let start = Tensor::from_slice(&self.start, ((), self.encoder.width), device)?;
        let tokens = tokens.pad_with_zeros(1, 1, 1)?.broadcast_add(&start)?;
        let tokens = self.encoder.of_tensor(self.norms[0].of_tensor(&tokens)?)?;
        Ok(values(&tokens.narrow(1, 0, 1)?)?)
    }

    fn features(&self, class_tokens: &[f32]) -> Result<ClipFeatures> {
        let width = self.over_time.width;
        let frames = self.projection.forward(&self.norms[1].forward(class_tokens));
        let mut timed = frames.clone();
        add_scaled(&mut timed, 1.0, &self.times);
        let mut mixed = self.over_time.forward(timed, self.encoder.frames, Output::All)?;
        add_scaled(&mut mixed, 1.0, &frames);
        let rows = |values| Array::of_rows(unit_length(values, width), width);
        Ok(ClipFeatures { frames: rows(frames), regions: rows(sum_rows(&mixed, width)) })
    }
}
