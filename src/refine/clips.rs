//! The clips that a run learns from, and what each has gathered.

use rayon::prelude::*;

use crate::concepts::Targets;
use crate::model::Model;

pub(crate) struct TrainingClip {
    pub(crate) id: String,
    /// In the feature store.
    pub(crate) row: usize,
    pub(crate) labels: Vec<u32>,
    pub(crate) supervision: Supervision,
}

pub(crate) enum Supervision {
    /// Labels alone. There is no place here for a caption.
    Weak,
    /// Lower-case words with spaces between.
    Captions(Vec<String>),
}

/// References that choose when to stop and which iteration to keep, and nothing else.
pub(crate) struct Validation {
    pub(crate) rows: Vec<usize>,
    pub(crate) references: Vec<Vec<String>>,
}

impl TrainingClip {
    pub(crate) fn is_weak(&self) -> bool {
        matches!(self.supervision, Supervision::Weak)
    }

    pub(crate) fn captions(&self) -> &[String] {
        match &self.supervision {
            Supervision::Weak => &[],
            Supervision::Captions(captions) => captions,
        }
    }
}

pub(super) struct ClipState<'a> {
    pub(super) given: &'a TrainingClip,
    /// The concepts that it is known to show. A caption counts as one label, shared among its own.
    pub(super) truths: Targets,
    /// What the decoder learns to write for it, with the weights by which they are drawn.
    pub(super) sentences: Vec<(String, f32)>,
    /// The model's latest caption.
    pub(super) caption: Option<String>,
}

impl<'a> ClipState<'a> {
    pub(super) fn of_all(clips: &'a [TrainingClip], model: &Model) -> Vec<Self> {
        let (lexicon, corpus, power) =
            (&model.lexicon, &model.corpus, model.settings.refine.consensus);
        let state = |given: &'a TrainingClip| {
            let mut truths: Targets = given.labels.iter().map(|&label| (label, 1.0)).collect();
            for caption in given.captions() {
                let concepts = lexicon.concepts(&caption.split(' ').collect::<Vec<_>>());
                truths.extend(
                    concepts.iter().map(|&concept| (concept, (concepts.len() as f32).recip())),
                );
            }
            // The floor leaves every caption a chance.
            let weights = corpus
                .consensus(given.captions())
                .into_iter()
                .map(|agreement| (agreement + 0.02).powf(power));
            Self {
                given,
                truths,
                sentences: given.captions().iter().cloned().zip(weights).collect(),
                caption: None,
            }
        };
        clips.par_iter().map(state).collect()
    }

    /// Gives a labelled clip its trees' sentences, and returns how many of them are new to it.
    pub(super) fn add_sentences<'s>(
        &mut self,
        sentences: impl Iterator<Item = &'s String>,
        with_last_caption: bool,
    ) -> usize {
        if !self.given.is_weak() {
            return 0;
        }
        let mut add = |sentence: &String| {
            let is_new = self.sentences.iter().all(|known| known.0 != *sentence);
            self.sentences.extend(is_new.then(|| (sentence.clone(), 1.0)));
            usize::from(is_new)
        };
        sentences.map(&mut add).sum::<usize>()
            + self.caption.iter().filter(|_| with_last_caption).map(add).sum::<usize>()
    }
}
