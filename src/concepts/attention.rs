//! The model of one kind of concept. Concept i weighs a clip's regions v by
//! αᵢ = softmax(f(v)·T·eᵢ + a prior), where eᵢ is its word vector, and reads Σ αᵢ·f(v).

use std::ops::Range;

use base::Result;
use candle_core::Tensor;
use candle_nn::ops::{log_softmax, softmax};
use nn::fused::values;
use nn::kernels::{self, vectorised};
use nn::matrix::Matrix;
use nn::{Linear, Parameters, rows};
use rayon::prelude::*;

use super::{ConceptSettings, Readout, pooling};
use crate::encoders::features::ClipBatch;

/// How sharply a noun attends to the regions whose vectors are nearest to that of its name.
const NAME_SHARPNESS: f64 = 15.0;

/// Where a concept is, before anything is learnt. A class's label says too little to learn that.
pub(super) enum Prior {
    Even,
    /// An action is where things move, if the batch says.
    Movement,
    /// (concepts, region width): an object is where its name's text vector fits.
    Names(Tensor),
}

pub(super) struct Attention {
    pub(super) prior: Prior,
    pub(super) concepts: Range<usize>,
    /// (concepts, word width): e
    pub(super) words: Tensor,
    /// f
    projection: Linear,
    /// (word width, attended): T
    matching: Tensor,
    classifier: Classifier,
}

enum Classifier {
    /// A concept's classifier weights are its query T·eᵢ, so it attends to the regions that score
    /// highest for it. One label a clip is too little to learn two matrices from.
    Tied { scale: f64, focus: f64 },
    /// (concepts, attended)
    Free(Tensor),
}

impl Attention {
    pub(super) fn new(
        parameters: &mut Parameters,
        kind: &str,
        concepts: Range<usize>,
        words: &Tensor,
        region_width: usize,
        settings: &ConceptSettings,
    ) -> Result<Self> {
        let (word_width, attended) = (words.dim(1)?, settings.attended);
        let name = |part: &str| format!("concepts.{kind}.{part}");
        let bound = (attended as f32).sqrt().recip();
        let mut weights =
            |part: &str, rows: usize| parameters.uniform(&name(part), (rows, attended), bound);
        let matching = weights("matching", word_width)?;
        let classifier = match settings.readout {
            Readout::Ranked => Classifier::Tied {
                scale: f64::from(settings.region_weight * bound),
                focus: f64::from(super::FOCUS),
            },
            Readout::Threshold => Classifier::Free(weights("classifier", concepts.len())?),
        };
        // Regions are centred. A bias would only refit the priors to a few noisy labels.
        let projection =
            Linear::without_bias(parameters, &name("projection"), region_width, attended)?;
        let words = words.narrow(0, concepts.start, concepts.len())?.contiguous()?;
        Ok(Self { prior: Prior::Even, concepts, words, projection, matching, classifier })
    }

    /// For each (clip, concept): its attention map, and its attended feature.
    pub(super) fn attend(
        &self,
        batch: &ClipBatch,
        pairs: &[(u32, u32)],
    ) -> Result<(Tensor, Tensor)> {
        let first = self.concepts.start as u32;
        let (clips, concepts): (Vec<u32>, Vec<u32>) =
            pairs.iter().map(|&(clip, concept)| (clip, concept - first)).unzip();
        let regions = rows(&self.project(batch)?, &clips)?;
        let queries = self.queries(&rows(&self.words, &concepts)?)?;
        let mut logits = regions.matmul(&queries.unsqueeze(2)?)?.squeeze(2)?;
        if let Some(movement) = self.movement(batch) {
            logits = (logits + rows(movement, &clips)?)?;
        } else if let Prior::Names(names) = &self.prior {
            logits = (logits
                + (cosines(&batch.regions, &clips, &rows(names, &concepts)?)? * NAME_SHARPNESS)?)?;
        }
        let maps = softmax(&logits, 1)?;
        let attended = maps.unsqueeze(1)?.matmul(&regions)?.squeeze(1)?;
        Ok((maps, attended))
    }

    /// Log-probabilities of all concepts, a row for each attended feature.
    pub(super) fn classify(&self, attended: &Tensor) -> Result<Tensor> {
        Ok(log_softmax(&attended.matmul(&self.class_weights()?.t()?)?, 1)?)
    }

    /// (clips, concepts): each concept's logit for its own attended feature.
    pub(super) fn own_scores(&self, batch: &ClipBatch) -> Result<Tensor> {
        let [regions, queries, weights] = self.for_all_concepts(batch)?;
        Ok(pooling::own_scores(&regions, &queries, &weights)?)
    }

    fn movement<'b>(&self, batch: &'b ClipBatch) -> Option<&'b Tensor> {
        batch.movement.as_ref().filter(|_| matches!(self.prior, Prior::Movement))
    }

    /// The projected regions, and every concept's query and classifier weights. Movement becomes one
    /// more value of a region, which each query weighs by 1 and each classifier by 0. Names would
    /// cost too much for all concepts, so they only place those that are kept.
    fn for_all_concepts(&self, batch: &ClipBatch) -> Result<[Tensor; 3]> {
        let (regions, weights) = (self.project(batch)?, self.class_weights()?);
        let queries = match self.classifier {
            Classifier::Tied { focus, .. } => (&weights * focus)?,
            Classifier::Free(_) => self.queries(&self.words)?,
        };
        let Some(movement) = self.movement(batch) else { return Ok([regions, queries, weights]) };
        let ones = Tensor::ones((self.concepts.len(), 1), queries.dtype(), queries.device())?;
        Ok([
            Tensor::cat(&[regions, movement.unsqueeze(2)?], 2)?.contiguous()?,
            Tensor::cat(&[queries, ones], 1)?.contiguous()?,
            weights.pad_with_zeros(1, 0, 1)?.contiguous()?,
        ])
    }

    /// log pᵢ[i] for each clip and concept. The classifier is linear, so it is applied to the
    /// regions once and its logits are mixed, which costs concepts² × regions a clip.
    pub(super) fn self_recognition(&self, batch: &ClipBatch) -> Result<Vec<Vec<f32>>> {
        let [projected, queries, weights] = self.for_all_concepts(batch)?;
        let (regions, concepts) = (projected.dim(1)?, self.concepts.len());
        let against = |weights: Tensor| values(&projected.flatten_to(1)?.matmul(&weights.t()?)?);
        let (mut maps, logits) = (against(queries)?, against(weights)?);
        let clips =
            maps.par_chunks_mut(regions * concepts).zip(logits.par_chunks(regions * concepts));
        let recognise = |(maps, logits): (&mut [f32], &[f32])| {
            pooling::softmax_columns(maps, concepts);
            let mut mixed =
                Matrix::new(maps, concepts).transposed().times(Matrix::new(logits, concepts));
            let log_probability = |(concept, row): (usize, &mut [f32])| {
                let logit = row[concept];
                let log_total = vectorised(
                    #[inline(always)]
                    || kernels::softmax(row),
                );
                logit - log_total
            };
            mixed.chunks_exact_mut(concepts).enumerate().map(log_probability).collect()
        };
        Ok(clips.map(recognise).collect())
    }

    /// (clips, regions, attended)
    fn project(&self, batch: &ClipBatch) -> candle_core::Result<Tensor> {
        let (clips, regions, _) = batch.regions.dims3()?;
        self.projection.forward(&batch.regions.flatten_to(1)?)?.reshape((clips, regions, ()))
    }

    fn queries(&self, words: &Tensor) -> candle_core::Result<Tensor> {
        let queries = words.matmul(&self.matching)?;
        match self.classifier {
            Classifier::Tied { scale, focus } => queries * (scale * focus),
            Classifier::Free(_) => Ok(queries),
        }
    }

    fn class_weights(&self) -> candle_core::Result<Tensor> {
        match &self.classifier {
            Classifier::Tied { scale, .. } => self.words.matmul(&self.matching)? * *scale,
            Classifier::Free(weights) => Ok(weights.clone()),
        }
    }
}

/// (names, regions): the product of each row of `names` with the regions of its entry of `clips`.
fn cosines(regions: &Tensor, clips: &[u32], names: &Tensor) -> Result<Tensor> {
    let (_, count, width) = regions.dims3()?;
    let (all, own) = (values(regions)?, values(names)?);
    let of_name = |(name, &clip): (&[f32], &u32)| {
        let regions = all[clip as usize * count * width..].chunks_exact(width).take(count);
        Vec::from_iter(regions.map(|region| kernels::dot(region, name)))
    };
    let products = own.chunks_exact(width).zip(clips).flat_map(of_name).collect();
    Ok(Tensor::from_vec(products, (clips.len(), count), regions.device())?)
}
