//! What the text tower's vectors say of one clip.

use base::Result;
use english::grammar::is_function_word;
use english::people::is_person;
use nn::kernels::unit_length;

use crate::concepts::questions::Answers;
use crate::encoders::features::{ClipSource, ClipViews};
use crate::model::CaptionModel;
use crate::retrieval::WordSpace;

pub(super) struct Evidence<'a> {
    pub(super) words: &'a WordSpace,
    /// The clip's centred mean frame, at length 1: how it differs from the training clips.
    pub(super) direction: Vec<f32>,
    pub(super) answers: Answers<'a>,
}

/// The words that claim something of a clip. Those for people are left to the questions.
pub(super) fn is_claim(word: &str) -> bool {
    !is_function_word(word) && !is_person(word)
}

impl<'a> Evidence<'a> {
    /// `None` if the model cannot compare words with a clip. `centred` is the clip's mean frame.
    pub(super) fn of(
        model: &'a CaptionModel,
        source: ClipSource,
        row: usize,
        centred: &[f32],
    ) -> Result<Option<Self>> {
        let Some(space) = model.text.as_ref().map(|text| &text.space) else { return Ok(None) };
        let Some((words, answers)) = space.words.as_ref().zip(model.metadata.answers.as_ref())
        else {
            return Ok(None);
        };
        let answers =
            Answers::of(ClipViews::of(source.store, row)?.appearance(), answers, &space.answers);
        Ok(Some(Self { words, direction: unit_length(centred.to_vec(), centred.len()), answers }))
    }

    /// The cosine of some words with the clip.
    pub(super) fn support(&self, words: &[&str]) -> f32 {
        self.words.cosine(words, &self.direction)
    }

    /// The support of the weakest of the claims among `words`. `None` if they claim nothing.
    pub(super) fn least_support(&self, words: &[&str]) -> Option<f32> {
        let claims = words.iter().filter(|word| is_claim(word));
        claims.map(|&word| self.support(&[word])).min_by(f32::total_cmp)
    }

    /// The support of each claim that has a vector.
    pub(super) fn by_word(&self, sentence: &str) -> Vec<(String, f32)> {
        let claims =
            sentence.split(' ').filter(|word| is_claim(word) && self.words.vector(word).is_some());
        claims.map(|word| (word.into(), self.support(&[word]))).collect()
    }
}
