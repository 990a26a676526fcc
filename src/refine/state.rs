//! What refinement knows between its steps, and how that is saved and restored.

use base::{Error, Result};
use candle_core::Tensor;
use nn::{NamedTensors, Optimiser};

use super::clips::ClipState;
use super::{ClipRecord, RefineSettings, SteeringRound, TrainingData, Validation};
use crate::concepts::Assessment;
use crate::concepts::classes::Posterior;
use crate::encoders::features::ClipSource;
use crate::job::Checkpoints;
use crate::model::CaptionModel;

const FIRST_SCORES: &str = "refine.first_scores";

/// A model in training.
pub(crate) struct Refinement<'a> {
    pub(super) model: &'a CaptionModel,
    pub(super) settings: &'a RefineSettings,
    pub(super) source: ClipSource<'a>,
    pub(super) clips: Vec<ClipState<'a>>,
    pub(super) validation: Option<&'a Validation>,
    /// For each clip that has a class, the posterior of a classifier that never saw it.
    pub(super) posteriors: Vec<Option<Posterior>>,
    pub(super) round: SteeringRound,
    pub(super) checkpoints: Checkpoints,
    /// Whether the captioner encodes other trees than those that gave its pseudo sentences.
    pub(super) hides_labels: bool,
    /// Each clip's concept log-probabilities after the first iteration.
    pub(super) first_scores: Vec<Vec<f32>>,
    /// The `first_scores` mixed with the text tower's, and each clip's nearest sentences.
    pub(super) assessments: Vec<Assessment>,
}

impl<'a> Refinement<'a> {
    pub(crate) fn new(
        model: &'a CaptionModel,
        settings: &'a RefineSettings,
        data: &'a TrainingData,
        posteriors: Vec<Option<Posterior>>,
        round: SteeringRound,
        checkpoints: Checkpoints,
    ) -> Result<Self> {
        let clips = ClipState::of_all(&data.clips, model, settings.consensus, &round.of_clips);
        Ok(Self {
            hides_labels: settings.hide_labels && clips.iter().any(|clip| clip.given.is_weak()),
            model,
            settings,
            source: model.source(&data.store)?,
            clips,
            validation: data.validation.as_ref(),
            posteriors,
            round,
            checkpoints,
            first_scores: vec![],
            assessments: vec![],
        })
    }

    /// `None` if the concept models go on learning.
    pub(super) fn fixed_assessment(&self, index: usize) -> Option<&Assessment> {
        (self.settings.concept_weight == 0.0).then(|| &self.assessments[index])
    }

    pub(super) fn has_captions(&self) -> bool {
        self.clips.iter().any(|clip| !clip.given.is_weak())
    }

    pub(super) fn indices(&self) -> Vec<usize> {
        (0..self.clips.len()).collect()
    }

    pub(super) fn rows(&self, indices: &[usize]) -> Vec<usize> {
        indices.iter().map(|&index| self.clips[index].given.row).collect()
    }

    /// With the records of the iterations so far, all that is needed to go on exactly.
    pub(crate) fn checkpoint(&self, optimiser: &Optimiser) -> Result<NamedTensors> {
        let mut tensors = self.model.weights()?;
        tensors.extend(optimiser.snapshot()?);
        let shape = (self.clips.len(), ());
        let scores =
            Tensor::from_vec(self.first_scores.concat(), shape, &candle_core::Device::Cpu)?;
        tensors.insert(FIRST_SCORES.into(), scores);
        Ok(tensors)
    }

    /// A round of steering begins with a new optimiser, since it may add words.
    pub(crate) fn restore(
        &mut self,
        optimiser: &mut Optimiser,
        checkpoint: &NamedTensors,
        iteration: usize,
    ) -> Result<()> {
        self.model.restore(checkpoint)?;
        if iteration >= self.round.first_iteration {
            optimiser.restore(checkpoint)?;
        }
        let shape = [self.clips.len(), self.model.graph.concepts.len()];
        let Some(scores) = checkpoint.get(FIRST_SCORES).filter(|own| own.dims() == shape) else {
            return Err(Error::Invalid("it has no scores for these clips".into()));
        };
        self.first_scores = scores.to_vec2()?;
        Ok(())
    }

    /// Restores the sentences and captions of an earlier iteration. Call it for each in order.
    pub(crate) fn replay(&mut self, records: Vec<ClipRecord>) -> Result<()> {
        let ids = self.clips.iter().map(|clip| &clip.given.id);
        if !records.iter().map(|record| &record.clip).eq(ids) {
            return Err(Error::Invalid("its clips are not the run's".into()));
        }
        for (clip, record) in self.clips.iter_mut().zip(records) {
            clip.add(&record.pseudo_sentences, self.settings.preference);
            clip.captions = record.caption.into_iter().chain(record.runners_up).collect();
        }
        Ok(())
    }
}
