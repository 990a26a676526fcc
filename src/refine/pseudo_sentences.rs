//! The sentences that an iteration gives a labelled clip to learn.

use serde::{Deserialize, Serialize};

use super::RefineSettings;
use super::record::rounded;
use crate::concepts::classes::Topic;
use crate::model::{Analysis, CaptionModel};
use crate::retrieval::Retrieved;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PseudoSentence {
    pub(crate) sentence: String,
    pub(crate) source: Origin,
    /// With the clip's pool. Rounded as it is stored, so that a resumed run draws the same.
    pub(crate) agreement: f32,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Origin {
    Tree,
    /// The captioner's, from the iteration before.
    Caption,
    Corpus,
    /// The user's. It is taught only while its rule is in force.
    Correction,
}

impl PseudoSentence {
    /// `captions` are the clip's last, the best first. No lesson breaks a ban or leaves the topic.
    pub(super) fn all(
        analysis: &Analysis,
        captions: &[String],
        pool: &Retrieved,
        model: &CaptionModel,
        settings: &RefineSettings,
    ) -> Vec<Self> {
        let (proofreader, topic) = (model.proofreader(), &analysis.topic);
        let trees = analysis.sentences().map(|sentence| (sentence.as_str(), Origin::Tree));
        // A guided search can be led into nonsense.
        let own = captions.iter().filter(|caption| {
            settings.own_captions > 0
                && (settings.guided_beam == 0 || proofreader.is_sound(caption))
        });
        let own = own.map(|caption| (caption.as_str(), Origin::Caption));
        let judged = trees.chain(own).map(|(text, source)| (text, source, pool.utility(text)));
        // A pool that does not change has no more to give after the first time.
        let is_spent = !captions.is_empty() && settings.concept_weight == 0.0;
        let count = if is_spent { 0 } else { settings.corpus_sentences };
        let borrowed = match topic {
            Topic::Open => pool.typical(count, |sentence| proofreader.is_sound(sentence)),
            // A class's sentences are the user's way to describe it, whole or not.
            _ => pool.central(count, |sentence| model.is_on_topic(topic, sentence)),
        };
        let borrowed =
            borrowed.into_iter().map(|(text, agreement)| (text, Origin::Corpus, agreement));
        let lesson = |(text, source, agreement): (&str, Origin, f32)| Self {
            sentence: text.into(),
            source,
            agreement: rounded(agreement),
        };
        let mut lessons = Vec::from_iter(judged.chain(borrowed).map(lesson));
        lessons.retain(|lesson| model.is_on_topic(topic, &lesson.sentence));
        if let Some(classes) =
            model.classes.as_ref().filter(|_| lessons.is_empty() && *topic != Topic::Open)
        {
            lessons.push(lesson((&classes.plain_sentence(topic), Origin::Corpus, 0.0)));
        }
        let directions = model.directions(analysis);
        lessons.retain(|lesson| directions.faults(&lesson.sentence, model.names()).is_some());
        lessons
    }
}
