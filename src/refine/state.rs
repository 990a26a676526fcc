//! What refinement knows between its steps, and how that is saved and restored.

use base::{Error, Result};
use nn::{NamedTensors, Optimiser};

use super::clips::ClipState;
use super::{ClipRecord, PseudoSentence, RefineSettings, SteeringRound, TrainingData, Validation};
use crate::concepts::Assessment;
use crate::concepts::classes::Posterior;
use crate::encoders::features::ClipSource;
use crate::job::{Checkpoints, Journal};
use crate::model::CaptionModel;

/// What a clip keeps of its record of an earlier iteration.
pub(crate) struct Learnt {
    clip: String,
    pseudo_sentences: Vec<PseudoSentence>,
    captions: Vec<String>,
}

impl From<ClipRecord> for Learnt {
    fn from(ClipRecord { clip, pseudo_sentences, caption, runners_up, .. }: ClipRecord) -> Self {
        Self { clip, pseudo_sentences, captions: caption.into_iter().chain(runners_up).collect() }
    }
}

/// A model in training. Of a clip it holds only the sentences; all else is in journals on disk.
pub(crate) struct Refinement<'a> {
    pub(super) model: &'a CaptionModel,
    pub(super) settings: &'a RefineSettings,
    pub(super) source: ClipSource<'a>,
    pub(super) clips: Vec<ClipState<'a>>,
    pub(super) validation: Option<&'a Validation>,
    /// For each clip that has a class, the posterior of a classifier that never saw it.
    pub(super) posteriors: Vec<Option<Posterior>>,
    pub(super) round: SteeringRound,
    /// For the stages of one iteration.
    pub(super) checkpoints: Checkpoints,
    /// For the stages that later iterations use too.
    pub(super) lasting: Checkpoints,
    /// Whether the captioner encodes other trees than those that gave its pseudo sentences.
    pub(super) hides_labels: bool,
}

impl<'a> Refinement<'a> {
    pub(crate) fn new(
        model: &'a CaptionModel,
        settings: &'a RefineSettings,
        data: &'a TrainingData,
        posteriors: Vec<Option<Posterior>>,
        round: SteeringRound,
        [checkpoints, lasting]: [Checkpoints; 2],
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
            lasting,
        })
    }

    pub(super) fn has_fixed_concepts(&self) -> bool {
        self.settings.concept_weight == 0.0
    }

    /// Empty if the concept models go on learning.
    pub(super) fn fixed(
        &self,
        all: &Journal<Assessment>,
        clips: &[usize],
    ) -> Result<Vec<Assessment>> {
        all.get_each(if self.has_fixed_concepts() { clips } else { &[] })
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
        Ok(tensors)
    }

    /// A round of steering begins with a new optimiser, since it may add words.
    pub(crate) fn restore(
        &self,
        optimiser: &mut Optimiser,
        checkpoint: &NamedTensors,
        iteration: usize,
    ) -> Result<()> {
        self.model.restore(checkpoint)?;
        if iteration >= self.round.first_iteration {
            optimiser.restore(checkpoint)?;
        }
        Ok(())
    }

    /// Restores the sentences and captions of an earlier iteration. Call it for each in order.
    pub(crate) fn replay(&mut self, records: Vec<Learnt>) -> Result<()> {
        let ids = self.clips.iter().map(|clip| &clip.given.id);
        if !records.iter().map(|record| &record.clip).eq(ids) {
            return Err(Error::Invalid("its clips are not the run's".into()));
        }
        for (clip, record) in self.clips.iter_mut().zip(records) {
            clip.add(&record.pseudo_sentences, self.settings.preference);
            clip.captions = record.captions;
        }
        Ok(())
    }
}
