//! What a caption in an added language must do: obey the steering rules, name its class, and, if it
//! is a translation, keep the meaning of the run's own caption.

use english::language::Language;
use metrics::words_of;

use super::dictionary::{Words, share};
use super::glossary::KeyWords;
use super::{Dictionary, Glossary};
use crate::knowledge::Fact;
use crate::model::{CaptionModel, Prediction};

/// A faithful translation has this share of a caption's content words, and this share of its own
/// are theirs.
const FAITHFUL: f32 = 0.5;

/// What is known of a language's words.
pub(crate) struct Checker {
    pub(crate) dictionary: Dictionary,
    pub(crate) glossary: Glossary,
    key_words: KeyWords,
    language: Language,
}

/// One clip's caption in the run's language, as a test of captions in the other.
pub(super) struct Brief<'a> {
    checker: &'a Checker,
    /// Tokenised.
    pub(super) sentence: String,
    label: Option<&'a str>,
    /// The sentence's content words that name its class.
    class_words: Vec<&'a str>,
    /// A caption breaks a ban if it has a word of each of the ban's lists.
    bans: Vec<Vec<Vec<&'a str>>>,
    /// Whether it has rules that only a translation of its sentence can be trusted to obey.
    pub(super) needs_translation: bool,
}

impl Checker {
    pub(crate) fn new(dictionary: Dictionary, glossary: Glossary, language: &Language) -> Self {
        let key_words = glossary.key_words(&dictionary, language);
        Self { dictionary, glossary, key_words, language: language.clone() }
    }

    pub(super) fn brief<'a>(
        &'a self,
        prediction: &'a Prediction,
        model: &'a CaptionModel,
    ) -> Brief<'a> {
        let (dictionary, label) = (&self.dictionary, prediction.label.as_deref());
        let sentence =
            words_of(&prediction.candidates[0].caption, &model.settings.captioner.language);
        let name = model.class_names().into_iter().find(|name| Some(&*name.label) == label);
        let of_name = name.into_iter().flat_map(|name| dictionary.content(&name.phrase.text));
        let class_words =
            of_name.filter(|word| sentence.split(' ').any(|own| own == *word)).collect();
        let rules = model
            .steering
            .rule_sets
            .get(prediction.analysis.as_ref().map_or(0, |own| own.rule_set));
        let (mut bans, mut needs_translation) = (Vec::new(), false);
        if let Some(rules) = rules {
            let equivalents = |text: &str| {
                Vec::from_iter(dictionary.content(text).map(|word| dictionary.equivalents(word)))
            };
            bans.extend(rules.banned_words.iter().map(|words| equivalents(words)));
            for &fact in &rules.banned {
                // A link is banned, and not its words, so only the run's own caption can avoid it.
                let Fact::Concept(concept) = fact else {
                    needs_translation = true;
                    continue;
                };
                let concept = model.graph.concept(concept);
                let forms =
                    [&concept.name].into_iter().chain(concept.forms.iter().map(|form| &form.0));
                let forms = Vec::from_iter(forms.map(|form| equivalents(form)));
                let is_known = |form: &Vec<Vec<&str>>| !form.iter().any(Vec::is_empty);
                needs_translation |= !concept.name.contains(' ') && !forms.iter().any(is_known);
                bans.extend(forms);
            }
            bans.retain(|ban| !ban.is_empty() && !ban.iter().any(Vec::is_empty));
            needs_translation |= !rules.pinned.is_empty() || !rules.sentences.is_empty();
            // A correction is the caption, whatever is banned.
            bans.retain(|_| !rules.sentences.contains(&sentence));
        }
        Brief { checker: self, sentence, label, class_words, bans, needs_translation }
    }
}

impl Brief<'_> {
    fn words(&self, caption: &str) -> Words {
        Words::of(caption, &self.checker.language)
    }

    pub(super) fn has_bans(&self) -> bool {
        !self.bans.is_empty()
    }

    pub(super) fn obeys(&self, caption: &str) -> bool {
        !self.has_bans() || {
            let said = self.words(caption);
            !self
                .bans
                .iter()
                .any(|ban| ban.iter().all(|words| words.iter().any(|word| said.has(word))))
        }
    }

    /// Whether the glossary has its class.
    pub(super) fn is_glossed(&self) -> bool {
        self.label.is_some_and(|label| self.checker.glossary.classes.contains_key(label))
    }

    /// By the glossary or else by the dictionary. True if it has no class.
    pub(super) fn is_named_by(&self, caption: &str) -> bool {
        let (said, Checker { dictionary, key_words, .. }) = (self.words(caption), self.checker);
        let by_glossary =
            self.label.and_then(|label| key_words.are_in(label, |word| said.has(word)));
        by_glossary.unwrap_or_else(|| {
            self.class_words.iter().all(|word| dictionary.translates(word, &said))
        })
    }

    /// Whether the caption has its class's key words just as the glossary spells them, if it does.
    pub(super) fn is_spelt_in(&self, caption: &str) -> bool {
        let (said, key_words) = (self.words(caption).all, &self.checker.key_words);
        self.label.and_then(|label| key_words.are_in(label, |word| said.contains(word)))
            != Some(false)
    }

    /// The share of its content words that the caption has.
    pub(super) fn kept_by(&self, caption: &str) -> f32 {
        let (said, dictionary) = (self.words(caption), &self.checker.dictionary);
        if self.given().is_some_and(|given| given == caption) {
            return 1.0;
        }
        let is_named = self.is_glossed() && self.is_named_by(caption);
        let is_kept = |word| {
            (is_named && self.class_words.contains(&word)) || dictionary.translates(word, &said)
        };
        share(dictionary.content(&self.sentence).map(is_kept))
    }

    pub(super) fn is_faithful(&self, caption: &str) -> bool {
        self.kept_by(caption)
            .min(self.checker.dictionary.grounded(&self.sentence, &self.words(caption)))
            >= FAITHFUL
    }

    /// The glossary's translation of this very sentence.
    pub(super) fn given(&self) -> Option<String> {
        let Checker { glossary, language, .. } = self.checker;
        glossary.sentences.get(&self.sentence).map(|own| language.written(own))
    }

    /// The glossary's entry for its class that keeps the most; of equals, the first.
    pub(super) fn glossed(&self) -> Option<String> {
        let Checker { glossary, language, .. } = self.checker;
        let entries =
            glossary.classes.get(self.label?)?.iter().rev().map(|own| language.written(own));
        entries
            .filter(|own| self.obeys(own))
            .max_by(|a, b| self.kept_by(a).total_cmp(&self.kept_by(b)))
    }
}
