//! The captions that `caption` gives the training clips, with their labels and without. Those of the
//! iterations' records are from another search, and only feed the next iteration.

use std::collections::BTreeMap;

use base::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{History, Progress};
use crate::job::{Checkpoints, Events, StageId, storage};
use crate::model::{CaptionModel, Given, Reasoned};
use crate::refine::{TrainingClip, TrainingData, best_iteration};

const VERSION: u32 = 1;
pub(super) const CAPTIONS_FILE: &str = "captions.json";

/// Empty unless the run is finished.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct FinalCaptions {
    /// The kept iteration, whose weights made them.
    pub(crate) iteration: usize,
    pub(crate) clips: BTreeMap<String, ClipCaptions>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ClipCaptions {
    /// `None` for a clip that has no label.
    pub(crate) with_label: Option<Reasoned>,
    pub(crate) without_label: Reasoned,
}

impl ClipCaptions {
    /// What `caption --labels` gives.
    pub(crate) fn main(&self) -> &Reasoned {
        self.with_label.as_ref().unwrap_or(&self.without_label)
    }
}

impl FinalCaptions {
    /// The `model` must have the weights of the kept `iteration`.
    pub(super) fn make(
        model: &CaptionModel,
        iteration: usize,
        TrainingData { store, clips, .. }: &TrainingData,
        checkpoints: &Checkpoints,
        events: &mut Events,
    ) -> Result<Self> {
        let labels = clips.iter().map(|clip| (clip.id.clone(), clip.given_labels.clone()));
        let labels = labels.filter(|(_, labels)| !labels.is_empty()).collect();
        let (given, source) =
            (model.given(&labels, &mut Events(&mut |_| {}))?, model.source(store)?);
        let reasoned = |clips: Vec<(usize, &Given)>| -> Result<Vec<Reasoned>> {
            let predict =
                |clips: &[_]| model.predict(source, clips, &model.search(), model.style());
            let found = model.unless_blank(source, &clips, predict)?;
            Ok(found.par_iter().map(|prediction| model.reasoned(prediction)).collect())
        };
        let of_batch = |batch: &[TrainingClip]| {
            let told = batch.iter().filter_map(|clip| Some((clip.row, given.get(&clip.id)?)));
            let mut told = reasoned(told.collect())?.into_iter();
            let free = reasoned(batch.iter().map(|clip| (clip.row, &Given::Nothing)).collect())?;
            let both = |(clip, without_label): (&TrainingClip, _)| ClipCaptions {
                with_label: given.get(&clip.id).and_then(|_| told.next()),
                without_label,
            };
            Ok(batch.iter().zip(free).map(both).collect())
        };
        let found = checkpoints
            .journal(StageId::FinalCaptions, clips, source.device, events, of_batch)?
            .all()?;
        Ok(Self { iteration, clips: clips.iter().map(|clip| clip.id.clone()).zip(found).collect() })
    }

    pub(super) fn save(&self, history: &History) -> Result<()> {
        storage::write_versioned(&history.path.join(CAPTIONS_FILE), VERSION, self)
    }

    /// A run before format 4 has none, and those of an earlier round of steering no longer hold.
    pub(crate) fn load(history: &History, progress: &Progress) -> Result<Self> {
        let path = history.path.join(CAPTIONS_FILE);
        if progress.stopped_because.is_none() || !path.exists() {
            return Ok(Self::default());
        }
        let stored: Self = storage::read_versioned(&path, VERSION)?;
        let is_current = best_iteration(&progress.iterations) == Some(stored.iteration);
        Ok(if is_current { stored } else { Self::default() })
    }

    pub(crate) fn of(&self, clip: &str, iteration: usize) -> Option<&ClipCaptions> {
        self.clips.get(clip).filter(|_| iteration == self.iteration)
    }
}
