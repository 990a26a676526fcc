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
    /// Its MBR utility. Rounded as it is stored, so that a resumed run draws the same sentences.
    #[serde(rename = "agreement")]
    pub(crate) utility: f32,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Origin {
    Tree,
    /// The captioner's, from the iteration before.
    Caption,
    Corpus,
    /// The user's. It is trained on only while its rule is in force.
    Correction,
}

impl PseudoSentence {
    /// `captions` are the clip's last, the best first. No result breaks a ban or leaves the topic.
    pub(super) fn all(
        analysis: &Analysis,
        captions: &[String],
        retrieved: &Retrieved,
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
        let scored = trees.chain(own).map(|(text, source)| (text, source, retrieved.utility(text)));
        // With fixed concept models, later iterations would only retrieve the same sentences again.
        let is_spent = !captions.is_empty() && settings.concept_weight == 0.0;
        let count = if is_spent { 0 } else { settings.corpus_sentences };
        let typical = match topic {
            Topic::Open => retrieved.typical(count, |sentence| proofreader.is_sound(sentence)),
            // A class's sentences are the user's way to describe it, even if they are fragments.
            _ => {
                retrieved.typical_with_copies(count, |sentence| model.is_on_topic(topic, sentence))
            }
        };
        let typical = typical.into_iter().map(|(text, utility)| (text, Origin::Corpus, utility));
        let mut all = Vec::from_iter(scored.chain(typical).map(|(text, source, utility)| Self {
            sentence: text.into(),
            source,
            utility: rounded(utility),
        }));
        all.retain(|own| model.is_on_topic(topic, &own.sentence));
        if let Some(classes) =
            model.classes.as_ref().filter(|_| all.is_empty() && *topic != Topic::Open)
        {
            let sentence = classes.plain_sentence(topic);
            all.push(Self { sentence, source: Origin::Corpus, utility: 0.0 });
        }
        all.retain(|own| model.rules(analysis).violations(&own.sentence, model.names()).is_some());
        all
    }
}
