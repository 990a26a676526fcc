//! The sentences that an iteration gives a labelled clip to learn.

use serde::{Deserialize, Serialize};

use super::RefineSettings;
use super::record::rounded;
use crate::trees::{Grove, Pool, Proofreader};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Lesson {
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

impl Lesson {
    /// `captions` are the clip's last, the best first.
    pub(super) fn all(
        grove: &Grove,
        captions: &[String],
        pool: &Pool,
        proofreader: Proofreader,
        settings: &RefineSettings,
    ) -> Vec<Self> {
        let trees = grove.trees.iter().map(|tree| (tree.sentence.as_str(), Origin::Tree));
        // A guided search can be led into nonsense.
        let own = captions.iter().filter(|caption| {
            settings.learn_from_captions
                && (settings.guided_beam == 0 || proofreader.is_sound(caption))
        });
        let own = own.map(|caption| (caption.as_str(), Origin::Caption));
        let judged = trees.chain(own).map(|(text, source)| (text, source, pool.agreement(text)));
        // A pool that does not change has no more to give after the first time.
        let is_spent = !captions.is_empty() && settings.concept_weight == 0.0;
        let count = if is_spent { 0 } else { settings.corpus_sentences };
        let borrowed = pool.typical(count, |sentence| proofreader.is_sound(sentence)).into_iter();
        let all = judged.chain(borrowed.map(|(text, agreement)| (text, Origin::Corpus, agreement)));
        all.map(|(text, source, agreement)| Self {
            sentence: text.into(),
            source,
            agreement: rounded(agreement),
        })
        .collect()
    }
}
