//! What a backbone's text tower says of a clip, without any label: how near it is to each
//! concept's name, and which corpus sentences it is nearest to.

use candle_core::{Device, Tensor};
use rayon::prelude::*;

use super::mixing::{self, Mix, Sample, Votes};
use super::{ConceptModel, Targets};
use crate::Result;
use crate::config::settings;
use crate::nn::fused::values;
use crate::nn::kernels::{add_scaled, softmax, sum_rows, unit_length, vectorised};
use crate::nn::{NamedTensors, Parameters};

settings! {
    /// The backbone's text tower.
    TextSettings {
        /// Use it, if the backbone has one, for concept scores and sentence pools.
        tower: bool = true;
        /// The most corpus sentences that it embeds. That is slow, but done once: see `check`.
        sentences: usize = 8000, 1..=1_000_000;
        /// A sentence's weight for a clip is a softmax of this × their cosine.
        sharpness: f32 = 25.0, 0.0..=1000.0;
        /// That weight is divided by this + its mean over the training clips, in units of an even
        /// share. The lower, the less a sentence counts that suits every clip.
        floor: f32 = 1.0, 0.001..=1000.0;
        /// The share of a pool that goes to the nearest sentences, and not by concepts.
        pool_share: f32 = 0.5, 0.0..=1.0;
        /// Such a pool is a better judge, so captioner.pool_weight is multiplied by this.
        pool_trust: f32 = 5.0, 0.0..=1000.0;
    }
}

const NAMES: &str = "names";
const SENTENCES: &str = "sentences";
const NUMBERS: &str = "numbers";
const CROWDING: &str = "text.crowding";
const MIX: &str = "text.mix";
/// The nearest sentences that a clip keeps.
const NEAREST: usize = 400;
/// Their concepts are smoothed with this much of the corpus's frequencies.
const SMOOTHING: f32 = 0.1;
/// Brings cosines to about the scale of a log-likelihood ratio.
const NAME_SCALE: f32 = 10.0;

/// Corpus sentences by number, with weights.
pub(crate) type Nearest = Vec<(u32, f32)>;

pub(crate) struct TextModel {
    /// Fitted in the first iteration, and not by gradients.
    pub(crate) parameters: Parameters,
    settings: TextSettings,
    /// (concepts, width)
    names: Tensor,
    /// (embedded sentences, width)
    sentences: Tensor,
    /// For each embedded sentence, its number in the corpus, and its concepts.
    embedded: Vec<(u32, Vec<u32>)>,
    /// The share of the embedded sentences that have each concept.
    shares: Vec<f32>,
    /// Each embedded sentence's mean weight for a training clip, in units of an even share.
    crowding: Tensor,
    /// (kinds, votes)
    mix: Tensor,
}

/// The tensors that [`TextModel::new`] takes. Texts have much in common that says nothing of a
/// clip, so the objects' names, the actions' names and the sentences each lose their mean.
pub(crate) fn text_vectors(
    [objects, actions, sentences]: [&[f32]; 3],
    numbers: &[u32],
    width: usize,
) -> Result<NamedTensors> {
    let centred = |vectors: &[f32]| {
        let (total, mut vectors) = (sum_rows(vectors, width), vectors.to_vec());
        let factor = -(width as f32) / vectors.len() as f32;
        vectors.chunks_exact_mut(width).for_each(|vector| add_scaled(vector, factor, &total));
        unit_length(vectors, width)
    };
    let stored = |values| {
        Tensor::from_vec(values, ((), width), &Device::Cpu)?.to_dtype(candle_core::DType::F16)
    };
    Ok(NamedTensors::from([
        (NAMES.into(), stored([centred(objects), centred(actions)].concat())?),
        (SENTENCES.into(), stored(centred(sentences))?),
        (NUMBERS.into(), Tensor::new(numbers, &Device::Cpu)?),
    ]))
}

impl TextModel {
    /// `corpus` has the concepts of each sentence. `None` if the sizes do not fit.
    pub(crate) fn new(
        vectors: &NamedTensors,
        corpus: &[Vec<u32>],
        (concepts, width): (usize, usize),
        settings: &TextSettings,
        device: &Device,
    ) -> Option<Self> {
        let numbers: Vec<u32> = vectors.get(NUMBERS)?.to_vec1().ok()?;
        let embedded =
            numbers.iter().map(|&number| Some((number, corpus.get(number as usize)?.clone())));
        let embedded: Vec<(u32, Vec<u32>)> = embedded.collect::<Option<_>>()?;
        let table = |name: &str, rows: usize| {
            let table =
                vectors.get(name).filter(|table| rows > 0 && table.dims() == [rows, width])?;
            table.to_dtype(candle_core::DType::F32).ok()?.to_device(device).ok()
        };
        let mut shares = vec![0.0; concepts];
        for &concept in embedded.iter().flat_map(|entry| &entry.1) {
            shares[concept as usize] += (embedded.len() as f32).recip();
        }
        let mut parameters = Parameters::new(0, device);
        Some(Self {
            names: table(NAMES, concepts)?,
            sentences: table(SENTENCES, embedded.len())?,
            crowding: parameters.uniform(CROWDING, embedded.len(), 0.0).ok()?,
            mix: parameters.uniform(MIX, (2, mixing::VOTES), 0.0).ok()?,
            parameters,
            settings: settings.clone(),
            embedded,
            shares,
        })
    }

    /// Learns from batches of mean frames which sentences suit every clip.
    pub(crate) fn fit_crowding(&self, batches: impl Iterator<Item = Result<Tensor>>) -> Result<()> {
        let (count, mut clips) = (self.embedded.len(), 0);
        let mut total = vec![0.0; count];
        for frames in batches {
            let mut weights = cosines(&frames?, &self.sentences, self.settings.sharpness)?;
            for weights in weights.chunks_exact_mut(count) {
                softmax(weights);
                add_scaled(&mut total, 1.0, weights);
                clips += 1;
            }
        }
        self.parameters
            .set(CROWDING, total.iter().map(|total| total * count as f32 / clips as f32).collect())
    }

    /// Learns how far to trust each vote from clips that the concept models never saw.
    pub(crate) fn fit_mix(
        &self,
        concepts: &ConceptModel,
        clips: &[(Votes, &Targets)],
    ) -> Result<()> {
        let of_kind = |kind: &super::Attention| {
            let samples = clips.iter().map(|(votes, targets)| Sample { votes, targets });
            mixing::fit(&samples.collect::<Vec<_>>(), kind.concepts.clone(), &concepts.log_priors)
        };
        self.parameters.set(MIX, concepts.kinds.each_ref().map(of_kind).concat())
    }

    /// `scores` are the concept models' log-probabilities for the clips of `frames`.
    pub(crate) fn votes(
        &self,
        concepts: &ConceptModel,
        frames: &Tensor,
        scores: &[Vec<f32>],
    ) -> Result<Vec<(Votes, Nearest)>> {
        let names = cosines(frames, &self.names, NAME_SCALE)?;
        let mut sentences = cosines(frames, &self.sentences, self.settings.sharpness)?;
        let discounts: Vec<f32> = values(&self.crowding)?
            .iter()
            .map(|crowding| (self.settings.floor + crowding).ln())
            .collect();
        let clips = names
            .par_chunks(self.shares.len())
            .zip(sentences.par_chunks_mut(self.embedded.len()))
            .zip(scores);
        let clip = |((names, weights), scores): ((&[f32], &mut [f32]), &Vec<f32>)| {
            add_scaled(weights, -1.0, &discounts);
            vectorised(
                #[inline(always)]
                || softmax(weights),
            );
            let mut nearby = vec![0.0; names.len()];
            for (&weight, (_, concepts)) in weights.iter().zip(&self.embedded) {
                concepts.iter().for_each(|&concept| nearby[concept as usize] += weight);
            }
            let vote = |concept: usize| {
                // A concept that no embedded sentence has is neither raised nor lowered.
                let ratio = if self.shares[concept] > 0.0 {
                    nearby[concept] / self.shares[concept]
                } else {
                    1.0
                };
                [
                    scores[concept] - concepts.log_priors[concept],
                    names[concept],
                    (ratio + SMOOTHING).ln(),
                ]
            };
            ((0..names.len()).map(vote).collect(), self.nearest(weights))
        };
        Ok(clips.map(clip).collect())
    }

    /// Log-probabilities of the concepts by all the votes.
    pub(crate) fn mixed(&self, concepts: &ConceptModel, clips: &[Votes]) -> Result<Vec<Vec<f32>>> {
        let mixes = values(&self.mix)?;
        let of_clip = |votes: &Votes| {
            let of_kind = |(kind, mix): (&super::Attention, &Mix)| {
                mixing::log_probabilities(
                    &votes[kind.concepts.clone()],
                    &concepts.log_priors[kind.concepts.clone()],
                    mix,
                )
            };
            concepts.kinds.iter().zip(mixes.as_chunks().0).flat_map(of_kind).collect()
        };
        Ok(clips.iter().map(of_clip).collect())
    }

    /// Their weights add up to their share of a pool.
    fn nearest(&self, weights: &[f32]) -> Nearest {
        let mut nearest: Nearest =
            self.embedded.iter().map(|entry| entry.0).zip(weights.iter().copied()).collect();
        if nearest.len() > NEAREST {
            nearest.select_nth_unstable_by(NEAREST, |a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
            nearest = nearest[..NEAREST].to_vec();
        }
        let scale = self.settings.pool_share / nearest.iter().map(|entry| entry.1).sum::<f32>();
        nearest.iter_mut().for_each(|entry| entry.1 *= scale);
        nearest
    }
}

/// (clips, texts), times `scale`.
fn cosines(frames: &Tensor, texts: &Tensor, scale: f32) -> Result<Vec<f32>> {
    let directions = Tensor::from_vec(
        unit_length(values(frames)?, frames.dim(1)?),
        frames.shape(),
        frames.device(),
    )?;
    Ok(values(&(directions * f64::from(scale))?.matmul(&texts.t()?)?)?)
}
