//! Reads the names of classes as English: `brush_hair` is "brushing her hair", `tenniscourt`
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
pub(crate) use naming::{Named, Namer, Pattern};
pub(crate) use phrase::{ClassPhrase, Form};
use rules::Context;
use usage::WordUsage;
use words::{without_index, words_of};

/// How a label was read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ClassName {
    /// As the user spells it.
    pub(crate) label: String,
    pub(crate) phrase: ClassPhrase,
    /// The ways in which a sentence can name it. The first is its phrase's.
    pub(crate) patterns: Vec<Pattern>,
}

pub(super) struct NameReader {
    usage: WordUsage,
    built_in: PhraseBook,
    own: PhraseBook,
}

impl NameReader {
    pub(super) fn new(corpora: &[&Corpus], own_lexicon: &str) -> Result<Self> {
        let usage = WordUsage::new(corpora);
        let own = match own_lexicon {
            "" => PhraseBook::default(),
            path => PhraseBook::read(TextFile::open(path.as_ref())?, &usage)?,
        };
        Ok(Self { built_in: PhraseBook::built_in(&usage)?, own, usage })
    }

    /// Reads one data set's labels, which are each other's context: among things, "wave" and
    /// "basketball" are things too. Also says whether two in three are actions.
    pub(super) fn read(&self, labels: &[&LabelKey]) -> (Vec<ClassName>, bool) {
        let (labels, kinds): (Vec<&str>, Vec<_>) =
            labels.iter().map(|label| (label.0.as_str(), label.1)).unzip();
        let unnumbered: Option<Vec<&str>> =
            labels.iter().map(|label| without_index(label)).collect();
        let names = unnumbered
            .filter(|names| BTreeSet::from_iter(names).len() == labels.len())
            .unwrap_or_else(|| labels.to_vec());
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
        let read = |place: usize| {
            let (label, name, words) = (labels[place], names[place], &words[place]);
            let context = match kinds[place] {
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
            // "golf" hints at its class, which "playing golf" names.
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

/// Reads labels that come after training, with the shipped corpus's English.
pub(crate) fn read_names(labels: BTreeSet<LabelKey>) -> Result<BTreeMap<LabelKey, ClassName>> {
    let names = NameReader::new(&[&Corpus::shipped()?], "")?.read(&Vec::from_iter(&labels)).0;
    Ok(labels.into_iter().zip(names).collect())
}

impl ClassName {
    fn unread(label: &str) -> Self {
        let text =
            label.to_lowercase().replace(|letter: char| letter == '_' || letter.is_control(), " ");
        let text = if text.trim().is_empty() { label.escape_unicode().to_string() } else { text };
        let phrase = Form::Unread.of(&text);
        Self { label: label.into(), patterns: vec![Pattern::of(&phrase)], phrase }
    }

    /// Makes sure that each class's plain sentence names that class alone. Names that read alike
    /// lose their other inflections, and if that is not enough, are quoted as they are written.
    pub(super) fn keep_apart(names: &mut [Self]) {
        let exact = |name: &Self| Self {
            patterns: vec![Pattern::of(&name.phrase).exact()],
            ..name.clone()
        };
        let quoted = |name: &Self| exact(&Self::unread(&name.label));
        for mend in [&exact as &dyn Fn(&Self) -> Self, &quoted] {
            let namer = Namer::new(names.iter().map(|name| &name.patterns));
            let mut confused = BTreeMap::new();
            for (name, class) in names.iter().zip(0..) {
                let named =
                    Vec::from_iter(name.phrase.sentences().iter().map(|own| namer.named(own)));
                if named.iter().all(|named| named.only() != Some(class)) {
                    let all = named[0].all.iter().chain([&class]);
                    confused
                        .extend(all.map(|&class| (class as usize, mend(&names[class as usize]))));
                }
            }
            confused.into_iter().for_each(|(class, name)| names[class] = name);
        }
    }
}
