//! Turns class names into English phrases: `brush_hair` is "brushing her hair", `tenniscourt`
//! "a tennis court", and `not_fight` "not fighting".

mod grammar;
mod lexicon;
mod naming;
mod phrase;
mod rules;
#[cfg(test)]
mod tests;
mod usage;
mod words;

use std::collections::{BTreeMap, BTreeSet};

use base::Result;
use serde::{Deserialize, Serialize};

use super::labels::normalised;
use super::{Corpus, LabelKey};
use crate::inputs::{ConceptKind, TextFile};
use lexicon::PhraseBook;
pub(crate) use lexicon::label_key;
pub(crate) use naming::{ClassMatcher, ClassMatches, Pattern};
pub(crate) use phrase::{ClassPhrase, Form};
use rules::Context;
use usage::WordUsage;
use words::{without_index, words_of};

/// A label with the English phrase that was found for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ClassName {
    /// As the user spells it.
    pub(crate) label: String,
    pub(crate) phrase: ClassPhrase,
    /// The word patterns by which a sentence names the class. The first comes from `phrase`.
    pub(crate) patterns: Vec<Pattern>,
}

pub(super) struct NameParser {
    usage: WordUsage,
    built_in: PhraseBook,
    own: PhraseBook,
}

impl NameParser {
    pub(super) fn new(corpora: &[&Corpus], own_lexicon: &str) -> Result<Self> {
        let usage = WordUsage::new(corpora);
        let own = match own_lexicon {
            "" => PhraseBook::default(),
            path => PhraseBook::read(TextFile::open(path.as_ref())?, &usage)?,
        };
        Ok(Self { built_in: PhraseBook::built_in(&usage)?, own, usage })
    }

    /// Parses one data set's labels, which are each other's context: among things, "wave" and
    /// "basketball" are things too. The flag is whether at least two thirds are actions.
    pub(super) fn parse(&self, labels: &[&LabelKey]) -> (Vec<ClassName>, bool) {
        let (labels, kinds): (Vec<&str>, Vec<_>) =
            labels.iter().map(|label| (label.0.as_str(), label.1)).unzip();
        let unnumbered = Option::<Vec<_>>::from_iter(labels.iter().copied().map(without_index));
        let are_distinct = |names: &Vec<&str>| BTreeSet::from_iter(names).len() == labels.len();
        let names = unnumbered.filter(are_distinct).unwrap_or_else(|| labels.clone());
        let words: Vec<Option<Vec<String>>> =
            names.iter().map(|name| words_of(name, &self.usage)).collect();
        let words: Vec<Option<Vec<&str>>> = (words.iter())
            .map(|words| Some(words.as_ref()?.iter().map(String::as_str).collect()))
            .collect();
        let is_action = |(name, words): &(&&str, &Option<Vec<&str>>)| {
            self.odd_name(name).is_some()
                || words.as_ref().is_some_and(|words| self.usage.suggests_action(words))
        };
        let actions = names.iter().zip(&words).filter(is_action).count();
        let is_state =
            |words: &Vec<&str>| matches!(words[..], [word] if self.usage.is_adjective(word));
        let context = match () {
            () if 2 * actions >= labels.len() => Context::Actions,
            () if words.iter().flatten().any(is_state) => Context::Conditions,
            () => Context::Things,
        };
        let read = |index: usize| {
            let (label, name, words) = (labels[index], names[index], &words[index]);
            let context = match kinds[index] {
                Some(ConceptKind::Action) => Context::Actions,
                Some(ConceptKind::Object) => Context::Things,
                None => context,
            };
            let by_rule = words.as_ref().map(|words| self.usage.phrase(words, context));
            let listed = self.own.get(label).or(match context {
                Context::Actions => self.built_in.get(name),
                Context::Things | Context::Conditions => self.odd_name(name),
            });
            let Some(phrase) = listed.cloned().or(by_rule.clone()) else {
                return ClassName::unread(label);
            };
            let mut patterns = vec![Pattern::of(&phrase)];
            // The bare word is a partial match: "golf" for the class "playing golf".
            if let Some(words) = words.as_ref().filter(|words| words.len() == 1) {
                let own = by_rule.filter(|own| own.form == Form::Action && !own.text.contains(' '));
                patterns.push(Pattern::partial(&own.unwrap_or(Form::Thing.of(words[0]))));
            }
            ClassName { label: label.into(), phrase, patterns }
        };
        ((0..labels.len()).map(read).collect(), 3 * actions >= 2 * labels.len())
    }

    /// The built-in phrase of a name that is no ordinary noun, such as `flic_flac`.
    fn odd_name(&self, name: &str) -> Option<&ClassPhrase> {
        self.built_in.get(name).filter(|_| self.usage.noun_uses(&normalised(name)) == 0)
    }

    /// Whether a label would lose its meaning if it were matched to the corpus word by word.
    pub(super) fn needs_phrase(&self, name: &ClassName) -> bool {
        self.own.get(&name.label).is_some()
            || name.phrase.words().iter().any(|word| grammar::NEGATIONS.contains(word))
    }
}

/// Parses labels that are first seen after training, with the shipped corpus's word usage.
pub(crate) fn parse_class_names(
    labels: BTreeSet<LabelKey>,
) -> Result<BTreeMap<LabelKey, ClassName>> {
    let names = NameParser::new(&[&Corpus::shipped()?], "")?.parse(&Vec::from_iter(&labels)).0;
    Ok(labels.into_iter().zip(names).collect())
}

impl ClassName {
    fn unread(label: &str) -> Self {
        let text = label.to_lowercase().replace(|c: char| c == '_' || c.is_control(), " ");
        let text = if text.trim().is_empty() { label.escape_unicode().to_string() } else { text };
        let phrase = Form::Unread.of(&text);
        Self { label: label.into(), patterns: vec![Pattern::of(&phrase)], phrase }
    }

    /// Makes sure that each class's template sentence names that class alone. Names that collide
    /// lose their other inflections, and if that is not enough, are quoted as they are written.
    pub(super) fn keep_apart(names: &mut [Self]) {
        let exact = |name: &Self| Self {
            patterns: vec![Pattern::of(&name.phrase).exact()],
            ..name.clone()
        };
        let quoted = |name: &Self| exact(&Self::unread(&name.label));
        for mend in [&exact as &dyn Fn(&Self) -> Self, &quoted] {
            let matcher = ClassMatcher::new(names.iter().map(|name| &name.patterns));
            let mut confused = BTreeMap::new();
            for (name, class) in names.iter().zip(0..) {
                let sentences = name.phrase.sentences();
                let named = Vec::from_iter(sentences.iter().map(|own| matcher.matches(own)));
                if named.iter().all(|named| named.only() != Some(class)) {
                    let all = named[0].all.iter().chain([&class]).map(|&class| class as usize);
                    confused.extend(all.map(|class| (class, mend(&names[class]))));
                }
            }
            confused.into_iter().for_each(|(class, name)| names[class] = name);
        }
    }
}
