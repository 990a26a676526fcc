//! The object and action models: which concepts a clip shows, and where.

mod attention;
pub(crate) mod classes;
mod evidence;
mod mixing;
mod pooling;
pub(crate) mod questions;
#[cfg(test)]
mod tests;
mod text;
mod training;

use base::Result;
use candle_core::{Device, Tensor};
use candle_nn::ops::log_softmax;
use nn::{Algorithm, Linear, OptimiserSettings, Parameters, rows};
use serde::{Deserialize, Serialize};

use crate::encoders::features::{Backbone, ClipBatch};
use crate::job::settings;
use crate::knowledge::WordVectors;
use attention::{Attention, Prior};
pub(crate) use evidence::{Assessment, Evidence, Hints, Kept, Source};
pub(crate) use text::{TEXT_SHARE, TextModel, TextSettings};
pub(crate) use training::{Example, MIN_STEPS};

settings! {
    /// The object and action models.
    ConceptSettings {
        /// "ranked": one softmax over the concepts, starting from their corpus frequencies.
        /// "threshold": as in the paper, a concept's score is the probability that the regions it
        /// attends to are classified as that concept.
        readout: Readout = Readout::Ranked;
        /// θ: the least probability of a kept concept. If none reaches it, the likeliest is kept.
        threshold: f32 = 0.0, 0.0..=1.0;
        /// The most objects kept for a clip, besides its labels and its last caption's. The ranked
        /// read-out keeps two actions for every five.
        objects: usize = 25, 1..=1000;
        /// The width of attended features.
        attended: usize = 32, 1..=4096;
        /// In the ranked read-out, the weight of the whole frame's score.
        frame_weight: f32 = 1.5, 0.0..=100.0;
        /// In the ranked read-out, the weight of the attended regions' score.
        region_weight: f32 = 1.4, 0.0..=100.0;
        /// What a clip's class adds to the log-likelihood ratio of the concepts in its name.
        class_bonus: f32 = 4.0, 0.0..=20.0;
        /// In the ranked read-out, the weight of a linear classifier for the concepts in class names.
        class_weight: f32 = 5.0, 0.0..=100.0;
        /// Epochs of the concept models, in the first iteration.
        epochs: usize = 10, 1..=100_000;
        /// Clips in a step.
        batch: usize = 256, 1..=8192;
    }
}

/// In the ranked read-out, how sharply a concept attends to the regions that score highest for it.
pub(crate) const FOCUS: f32 = 2.0;

impl ConceptSettings {
    /// The most actions kept for a clip.
    pub(crate) fn actions(&self) -> usize {
        if self.readout == Readout::Ranked { (2 * self.objects).div_ceil(5) } else { self.objects }
    }

    /// What a label that is no class adds to its concept's lift.
    pub(crate) fn label_bonus(&self) -> f32 {
        if self.readout == Readout::Ranked { 1.5 } else { 0.0 }
    }

    /// The optimiser and its first learning rate. L2 is relative to the loss summed over all labels.
    pub(crate) fn optimiser(&self) -> (OptimiserSettings, f32) {
        let (algorithm, l2, rate) = match self.readout {
            Readout::Ranked => (Algorithm::Adam, 1.0, 0.03),
            Readout::Threshold => (Algorithm::Rmsprop, 0.01, 0.001),
        };
        (OptimiserSettings { algorithm, l2, clip: 0.0 }, rate)
    }

    /// What a `label` adds to its concept's lift. `classes` are the sorted concepts of class names.
    pub(crate) fn bonus(&self, label: u32, classes: &[u32]) -> f32 {
        if classes.binary_search(&label).is_ok() { self.class_bonus } else { self.label_bonus() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Readout {
    Ranked,
    Threshold,
}

/// What is known of the concepts before any clip is seen. Objects come first.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Priors {
    pub(crate) objects: usize,
    /// How many corpus sentences name each concept.
    pub(crate) counts: Vec<u32>,
    pub(crate) words: WordVectors,
    /// The concepts of classes' names, in order. Since version 2.
    #[serde(default)]
    pub(crate) classes: Vec<u32>,
}

/// The concepts of one clip that a model should learn, with their weights.
pub(crate) type Targets = Vec<(u32, f32)>;

pub(crate) struct ConceptModel {
    pub(crate) parameters: Parameters,
    settings: ConceptSettings,
    /// (concepts, width)
    words: Tensor,
    /// Objects, then actions.
    kinds: [Attention; 2],
    /// log p(concept | kind)
    log_priors: Vec<f32>,
    /// Maps a frame into the word vectors' space. Scoring through word vectors lets one label
    /// train all the concepts that usually come with it.
    frame_to_word: Option<Tensor>,
    /// The same for the views of time, which only actions read.
    dynamics_to_word: Option<Tensor>,
    classes: Vec<u32>,
    /// A class has many clips, and may be rare in the corpus or missing from it. So its concepts
    /// are also scored directly, by a linear layer and a matrix that maps its logits to concepts.
    class_scores: Option<(Linear, Tensor)>,
}

impl ConceptModel {
    /// `dynamics` is the width of the clips' views of time.
    pub(crate) fn new(
        priors: &Priors,
        backbone: &Backbone,
        dynamics: usize,
        settings: &ConceptSettings,
        seed: u64,
        device: &Device,
    ) -> Result<Self> {
        let mut parameters = Parameters::new(seed, device);
        let (concepts, width) = (priors.counts.len(), priors.words.width);
        let words = Tensor::from_slice(&priors.words.values, (concepts, width), device)?;
        let mut kind = |name, range| {
            Attention::new(&mut parameters, name, range, &words, backbone.region_width, settings)
        };
        let mut kinds =
            [kind("objects", 0..priors.objects)?, kind("actions", priors.objects..concepts)?];
        kinds[1].prior = Prior::Movement;

        let ranked = settings.readout == Readout::Ranked;
        let mut log_priors = Vec::with_capacity(concepts);
        for kind in &kinds {
            let counts = priors.counts[kind.concepts.clone()].iter();
            let counts = counts.map(|&count| if ranked { count as f32 + 1.0 } else { 1.0 });
            let total: f32 = counts.clone().sum();
            log_priors.extend(counts.map(|count| (count / total).ln()));
        }
        let frame_to_word = (ranked && settings.frame_weight > 0.0)
            .then(|| parameters.matrix("concepts.frame_to_word", backbone.frame_width, width))
            .transpose()?;
        let dynamics_to_word =
            (frame_to_word.is_some() && dynamics > 0 && priors.objects < concepts)
                .then(|| parameters.matrix("concepts.dynamics_to_word", dynamics, width))
                .transpose()?;
        let (classes, mut class_scores) = (priors.classes.clone(), None);
        if ranked && settings.class_weight > 0.0 && !classes.is_empty() {
            let mut to_concepts = vec![0.0; classes.len() * concepts];
            for (row, &concept) in to_concepts.chunks_exact_mut(concepts).zip(&classes) {
                row[concept as usize] = settings.class_weight;
            }
            let (inputs, outputs) = (backbone.frame_width, classes.len());
            let layer = Linear::new(&mut parameters, "concepts.classes", inputs, outputs)?;
            class_scores =
                Some((layer, Tensor::from_vec(to_concepts, (outputs, concepts), device)?));
        }
        let settings = settings.clone();
        Ok(Self {
            parameters,
            settings,
            words,
            kinds,
            log_priors,
            frame_to_word,
            dynamics_to_word,
            classes,
            class_scores,
        })
    }

    /// Lets objects attend to the regions that are like their `names`: a text vector for each concept.
    pub(crate) fn place_objects_by(&mut self, names: &Tensor) {
        self.kinds[0].prior = Prior::Names(names.clone());
    }

    /// The weighted mean of −log p over each clip's targets.
    pub(crate) fn loss(&self, batch: &ClipBatch, targets: &[&Targets]) -> Result<Tensor> {
        let device = batch.frames.device();
        let (mut total, mut total_weight) = (Tensor::new(0f32, device)?, 0.0);
        for kind in &self.kinds {
            let (pairs, weights): (Vec<(u32, u32)>, Vec<f32>) = (targets.iter().zip(0..))
                .flat_map(|(targets, clip)| {
                    targets.iter().map(move |&(concept, weight)| ((clip, concept), weight))
                })
                .filter(|((_, concept), _)| kind.concepts.contains(&(*concept as usize)))
                .unzip();
            if pairs.is_empty() {
                continue;
            }
            let (table, table_rows): (Tensor, Vec<u32>) = match self.settings.readout {
                Readout::Ranked => {
                    // A clip with one label teaches only one kind, so the other need not score it.
                    let mut clips = Vec::from_iter(pairs.iter().map(|pair| pair.0));
                    clips.dedup();
                    let row =
                        |pair: &(u32, u32)| clips.partition_point(|&clip| clip < pair.0) as u32;
                    (self.ranked(kind, &batch.of_clips(&clips)?)?, pairs.iter().map(row).collect())
                }
                Readout::Threshold => {
                    let attended = kind.attend(batch, &pairs)?.1;
                    (kind.classify(&attended)?, (0..pairs.len() as u32).collect())
                }
            };
            let (first, width) = (kind.concepts.start as u32, kind.concepts.len() as u32);
            let cells =
                table_rows.iter().zip(&pairs).map(|(row, pair)| row * width + pair.1 - first);
            let picked = rows(&table.flatten_all()?, &Vec::from_iter(cells))?;
            total_weight += f64::from(weights.iter().sum::<f32>());
            total = (total - (picked * Tensor::new(weights, device)?)?.sum_all()?)?;
        }
        Ok((total / total_weight.max(1e-9))?)
    }

    /// A row of [attended feature; word vector] for each (clip, concept), objects first.
    pub(crate) fn describe(&self, batch: &ClipBatch, pairs: &[(u32, u32)]) -> Result<Tensor> {
        let parts = self.by_kind(pairs).map(|(kind, pairs)| Ok(kind.attend(batch, pairs)?.1));
        let attended = Tensor::cat(&parts.collect::<Result<Vec<_>>>()?, 0)?;
        let concepts: Vec<u32> = pairs.iter().map(|pair| pair.1).collect();
        Ok(Tensor::cat(&[attended, self.word_vectors(&concepts)?], 1)?)
    }

    /// Scaled by √width: word vectors are stored at length 1, and layers expect values of about 1.
    pub(crate) fn word_vectors(&self, concepts: &[u32]) -> Result<Tensor> {
        Ok((rows(&self.words, concepts)? * (self.words.dim(1)? as f64).sqrt())?)
    }

    pub(crate) fn description_width(&self) -> Result<usize> {
        Ok(self.settings.attended + self.words.dim(1)?)
    }

    /// Splits (clip, concept) pairs, sorted objects first, between the two models.
    fn by_kind<'a>(
        &'a self,
        pairs: &'a [(u32, u32)],
    ) -> impl Iterator<Item = (&'a Attention, &'a [(u32, u32)])> {
        let is_object = |pair: &(u32, u32)| (pair.1 as usize) < self.kinds[0].concepts.end;
        let (objects, actions) = pairs.split_at(pairs.partition_point(is_object));
        self.kinds.iter().zip([objects, actions]).filter(|(_, pairs)| !pairs.is_empty())
    }

    /// (clips, concepts of the kind): log softmax(log prior + a·frame·W·word + b·attended score).
    fn ranked(&self, kind: &Attention, batch: &ClipBatch) -> Result<Tensor> {
        let priors = Tensor::new(&self.log_priors[kind.concepts.clone()], batch.frames.device())?;
        let mut scores = kind.own_scores(batch)?.broadcast_add(&priors)?;
        if let Some(frame_to_word) = &self.frame_to_word {
            let mut mapped = batch.frames.matmul(frame_to_word)?;
            let of_time = batch.dynamics.as_ref().zip(self.dynamics_to_word.as_ref());
            if let Some((dynamics, to_word)) =
                of_time.filter(|_| matches!(kind.prior, Prior::Movement))
            {
                mapped = (mapped + dynamics.matmul(to_word)?)?;
            }
            let mapped = (mapped * f64::from(self.settings.frame_weight))?;
            scores = (scores + mapped.matmul(&kind.words.t()?)?)?;
        }
        if let Some((layer, to_concepts)) = &self.class_scores {
            let to_kind = to_concepts.narrow(1, kind.concepts.start, kind.concepts.len())?;
            scores = (scores + layer.forward(&batch.frames)?.matmul(&to_kind.contiguous()?)?)?;
        }
        Ok(log_softmax(&scores, 1)?)
    }
}
