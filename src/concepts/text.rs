//! Zero-shot scores from the backbone's text tower: a clip's cosine with each concept's name, and
//! the corpus sentences that are nearest to the clip.

use base::Result;
use candle_core::{Device, Tensor};
use nn::Parameters;
use nn::fused::values;
use rayon::prelude::*;

use super::mixing::{self, Features, Mix, Sample};
use super::{ConceptModel, Targets};
use crate::job::settings;
use crate::retrieval::{Nearest, RETRIEVED_BY_TEXT, TextSpace, neighbours};

settings! {
    /// The backbone's text tower.
    TextSettings {
        /// Use the text tower, if the backbone has one, to score concepts and retrieve sentences.
        tower: bool = true;
        /// The most corpus sentences that it embeds. That is slow, but done once: see `check`. 0 for
        /// 8000, or for 3000 of a larger corpus if the shipped vectors can make up for the rest.
        sentences: usize = 0, 0..=1_000_000;
        /// A sentence's weight for a clip is a softmax of this × their cosine.
        sharpness: f32 = 25.0, 0.0..=1000.0;
        /// The SmolVLM2 model that writes `--corpus written`: its name on the hub, or a folder with
        /// its files. If empty, "HuggingFaceTB/SmolVLM2-500M-Video-Instruct".
        writer: String = String::new();
    }
}

/// The least share of the retrieved weight that the text encoder decides; concepts decide the rest.
pub(crate) const TEXT_SHARE: f32 = 0.5;

const HUBNESS: &str = "text.crowding";
const MIX: &str = "text.mix";
const CONCEPTS_SHARE: &str = "text.concepts_share";
/// Labels that are predicted with less than this probability say little of a whole sentence.
const WEAK_LABEL: f32 = 0.1;
/// The nearest sentences' concepts are smoothed with this much of the corpus's frequencies.
const SMOOTHING: f32 = 0.1;
/// Brings cosines to about the scale of a log-likelihood ratio.
const NAME_SCALE: f32 = 10.0;

pub(crate) struct TextModel {
    /// Fitted in the first iteration, and not by gradients.
    pub(crate) parameters: Parameters,
    settings: TextSettings,
    pub(crate) space: TextSpace,
    /// The numbers in the corpus of the sentences that have a vector.
    members: Vec<u32>,
    /// For each concept, the indices of the members that have it.
    of_concepts: Vec<Vec<u32>>,
    /// Each member's mean weight for a training clip, as a multiple of the uniform weight.
    hubness: Tensor,
    /// (kinds, features)
    mix: Tensor,
    /// The share of the retrieved weight that goes to sentences found by concepts.
    concepts_share: Tensor,
}

impl TextModel {
    /// `corpus` has the concepts of each sentence.
    pub(crate) fn new(
        space: TextSpace,
        corpus: &[Vec<u32>],
        concepts: usize,
        settings: &TextSettings,
        device: &Device,
    ) -> Result<Self> {
        let (members, mut of_concepts) = (space.members(), vec![vec![]; concepts]);
        for (&number, index) in members.iter().zip(0..) {
            corpus[number as usize].iter().for_each(|&own| of_concepts[own as usize].push(index));
        }
        let mut parameters = Parameters::new(0, device);
        Ok(Self {
            hubness: parameters.uniform(HUBNESS, members.len(), 0.0)?,
            mix: parameters.uniform(MIX, (2, mixing::FEATURES), 0.0)?,
            concepts_share: parameters.uniform(CONCEPTS_SHARE, 1, 0.0)?,
            parameters,
            settings: settings.clone(),
            space,
            members,
            of_concepts,
        })
    }

    /// Learns from batches of mean frames which sentences suit every clip.
    pub(crate) fn fit_hubness(&self, batches: impl Iterator<Item = Result<Tensor>>) -> Result<()> {
        let logits =
            batches.map(|frames| self.space.to_sentences(&frames?, self.settings.sharpness));
        self.parameters.set(HUBNESS, neighbours::hubness(logits)?)
    }

    /// Fits the features' weights on clips that the concept models never saw. Unless
    /// `are_trained`, the concept models' own feature gets weight 0.
    pub(crate) fn fit_mix(
        &self,
        concepts: &ConceptModel,
        clips: &[(Features, &Targets)],
        are_trained: bool,
    ) -> Result<()> {
        let samples =
            Vec::from_iter(clips.iter().map(|(features, targets)| Sample { features, targets }));
        let of_kind = |kind: &super::Attention| {
            let mut mix = mixing::fit(&samples, kind.concepts.clone(), &concepts.log_priors);
            mix[0] *= f32::from(are_trained);
            mix
        };
        self.parameters.set(MIX, concepts.kinds.each_ref().map(of_kind).concat())
    }

    /// Labels that the concept models can predict are what their clips are about, as classes are.
    /// So the share of retrieval by concepts grows with the labels' mean `probability`.
    pub(crate) fn fit_share(&self, probability: f32) -> Result<()> {
        let share = (2.0 * (probability - WEAK_LABEL)).clamp(0.0, 1.0 - TEXT_SHARE);
        self.parameters.set(CONCEPTS_SHARE, vec![share])
    }

    /// `scores` are the concept models' log-probabilities for the clips of `frames`.
    pub(crate) fn features(
        &self,
        concepts: &ConceptModel,
        frames: &Tensor,
        scores: &[Vec<f32>],
    ) -> Result<Vec<(Features, Nearest)>> {
        let names = self.space.to_names(frames, NAME_SCALE)?;
        let mut sentences = self.space.to_sentences(frames, self.settings.sharpness)?;
        let hubness_penalties = neighbours::hubness_penalties(&values(&self.hubness)?);
        let share = 1.0 - values(&self.concepts_share)?[0];
        let clips = names.par_iter().zip(&mut sentences).zip(scores);
        let clip = |((names, weights), scores): ((&Vec<f32>, &mut Vec<f32>), &Vec<f32>)| {
            neighbours::weigh(weights, &hubness_penalties);
            let feature = |concept: usize| {
                let own = &self.of_concepts[concept];
                let nearby: f32 = own.iter().map(|&member| weights[member as usize]).sum();
                // A concept that no such sentence has is neither raised nor lowered.
                let usual = own.len() as f32 / self.members.len() as f32;
                let ratio = if usual > 0.0 { nearby / usual } else { 1.0 };
                let lift = scores[concept] - concepts.log_priors[concept];
                [lift, names[concept], (ratio + SMOOTHING).ln()]
            };
            let all = self.members.iter().copied().zip(weights.iter().copied());
            let nearest = neighbours::nearest(all, RETRIEVED_BY_TEXT, share);
            ((0..names.len()).map(feature).collect(), nearest)
        };
        Ok(clips.map(clip).collect())
    }

    /// Each clip's concept log-probabilities, from the weighted features.
    pub(crate) fn mixed(
        &self,
        concepts: &ConceptModel,
        clips: &[Features],
    ) -> Result<Vec<Vec<f32>>> {
        let mixes = values(&self.mix)?;
        let of_clip = |features: &Features| {
            let of_kind = |(kind, mix): (&super::Attention, &Mix)| {
                let range = kind.concepts.clone();
                mixing::log_probabilities(
                    &features[range.clone()],
                    &concepts.log_priors[range],
                    mix,
                )
            };
            concepts.kinds.iter().zip(mixes.as_chunks().0).flat_map(of_kind).collect()
        };
        Ok(clips.par_iter().map(of_clip).collect())
    }
}
