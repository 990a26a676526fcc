//! Ties a language's sentences to the run's without parallel text, through a multilingual encoder.

use std::collections::BTreeSet;

use base::{Error, Result};
use candle_core::{Device, Tensor};
use nalgebra::DMatrix;
use nn::kernels::{add_scaled, dot, sum_rows, unit_length};
use rayon::prelude::*;

use crate::encoders::TextTower;
use crate::job::Events;

/// The most target sentences that are embedded, and the most pairs that are mined.
const MOST_TARGETS: usize = 20_000;
const MOST_PAIRS: usize = 14_000;
/// The least cosine of two sentences that a translator learns from, and of two that say the same.
const SIMILAR: f32 = 0.6;
const SAME: f32 = 0.75;
/// The weight of ‖W‖² beside the squared errors.
const RIDGE: f64 = 1.0;
/// Sentences that a thread compares with all the others at a time.
const GROUP: usize = 256;

pub(crate) struct Bridge {
    tower: TextTower,
    device: Device,
    /// Some of the target language's sentences, and their vectors.
    targets: Vec<String>,
    vectors: Vec<f32>,
}

/// At `most` so many of the distinct `sentences`, evenly spaced.
pub(crate) fn spread<'a>(
    sentences: impl IntoIterator<Item = &'a String>,
    most: usize,
) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let all = Vec::from_iter(sentences.into_iter().filter(|&own| seen.insert(own)));
    let count = all.len().min(most);
    (0..count).map(|index| all[index * all.len() / count].clone()).collect()
}

/// Each language's vectors share a direction of their own, which says nothing of their meaning.
fn centred(mut vectors: Vec<f32>, width: usize) -> Vec<f32> {
    let (total, factor) = (sum_rows(&vectors, width), -(width as f32) / vectors.len() as f32);
    vectors.chunks_exact_mut(width).for_each(|vector| add_scaled(vector, factor, &total));
    unit_length(vectors, width)
}

impl Bridge {
    pub(crate) fn new(
        model: &str,
        texts: &[String],
        device: &Device,
        events: &mut Events,
    ) -> Result<Self> {
        let (tower, targets) =
            (TextTower::multilingual(model, device, events)?, spread(texts, MOST_TARGETS));
        Ok(Self { vectors: tower.embed(&targets, events)?, tower, targets, device: device.clone() })
    }

    fn matrix(&self, values: &[f32], width: usize) -> Result<Tensor> {
        Ok(Tensor::from_slice(values, (values.len() / width, width), &self.device)?)
    }

    /// For each of the `rows`, the nearest of the `others`, and its cosine.
    fn nearest(&self, rows: &[f32], others: &[f32]) -> Result<Vec<(usize, f32)>> {
        let width = self.tower.width();
        let others = self.matrix(others, width)?.t()?;
        let of_group = |rows: &[f32]| {
            let cosines = self.matrix(rows, width)?.matmul(&others)?.to_vec2::<f32>()?;
            let best =
                |own: Vec<f32>| own.into_iter().enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
            Ok(Vec::from_iter(cosines.into_iter().filter_map(best)))
        };
        Ok(rows.par_chunks(GROUP * width).map(of_group).collect::<Result<Vec<_>>>()?.concat())
    }

    /// Pairs that say about the same: each sentence of either language with its nearest in the
    /// other, the closest first. They stand in for parallel text.
    pub(crate) fn mined(&self, pivots: &[String], events: &mut Events) -> Result<Vec<[String; 2]>> {
        let vectors = self.tower.embed(pivots, events)?;
        events.stage("pairing sentences of the two languages", 0);
        let forth = self.nearest(&vectors, &self.vectors)?.into_iter().enumerate();
        let back = self.nearest(&self.vectors, &vectors)?.into_iter().enumerate();
        let forth = forth.map(|(pivot, (target, cosine))| ([pivot, target], cosine));
        let back = back.map(|(target, (pivot, cosine))| ([pivot, target], cosine));
        let mut pairs = Vec::from_iter(forth.chain(back).filter(|pair| pair.1 >= SIMILAR));
        pairs.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let mut seen = BTreeSet::new();
        let distinct = pairs.into_iter().map(|pair| pair.0).filter(|&pair| seen.insert(pair));
        let texts =
            |[pivot, target]: [usize; 2]| [pivots[pivot].clone(), self.targets[target].clone()];
        Ok(distinct.take(MOST_PAIRS).map(texts).collect())
    }

    /// The pairs that the encoder bears out, one for each target sentence. A dictionary from all the
    /// pairs that we made ourselves would vouch for their errors.
    pub(crate) fn confirmed(
        &self,
        pairs: &[[String; 2]],
        events: &mut Events,
    ) -> Result<Vec<[String; 2]>> {
        let side = |side: usize| Vec::from_iter(pairs.iter().map(|pair| pair[side].clone()));
        let (pivots, targets) =
            (self.tower.embed(&side(0), events)?, self.tower.embed(&side(1), events)?);
        let (width, mut seen) = (self.tower.width(), BTreeSet::new());
        let cosines = pivots
            .chunks_exact(width)
            .zip(targets.chunks_exact(width))
            .map(|(own, other)| dot(own, other));
        let close = pairs
            .iter()
            .zip(cosines)
            .filter(|(pair, cosine)| *cosine >= SAME && seen.insert(&pair[1]));
        Ok(close.map(|entry| entry.0.clone()).collect())
    }

    /// The target sentences, with vectors in the space of the frames. The map there is a ridge
    /// regression on `pivots`, sentences of the run's language whose vectors there are `known`.
    pub(crate) fn anchors(
        &self,
        pivots: &[String],
        known: &[f32],
        events: &mut Events,
    ) -> Result<(Vec<String>, Vec<f32>)> {
        let (width, frame_width) = (self.tower.width(), known.len() / pivots.len());
        let inputs = self.matrix(&centred(self.tower.embed(pivots, events)?, width), width)?;
        let product = |other: &Tensor| -> Result<DMatrix<f64>> {
            let values = nn::fused::values(&inputs.t()?.matmul(other)?)?;
            Ok(DMatrix::from_row_iterator(width, other.dim(1)?, values.into_iter().map(f64::from)))
        };
        // W = (XᵀX + λI)⁻¹·XᵀY
        let factors = (product(&inputs)? + RIDGE * DMatrix::identity(width, width)).cholesky();
        let factors = factors
            .ok_or_else(|| Error::Compute("the text encoder's vectors are not finite".into()))?;
        let weights = factors.solve(&product(&self.matrix(known, frame_width)?)?).transpose();
        let weights =
            self.matrix(&Vec::from_iter(weights.iter().map(|&own| own as f32)), frame_width)?;
        let mapped = self.matrix(&centred(self.vectors.clone(), width), width)?.matmul(&weights)?;
        Ok((self.targets.clone(), unit_length(nn::fused::values(&mapped)?, frame_width)))
    }
}
