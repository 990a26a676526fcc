//! Tells which classes a sentence names. "a hot dog" does not name `dog`, nor "no helmet" `helmet`.

use english::grammar::third_person;
use english::syntax::is_ing_form;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::grammar::{self, ARTICLES, COPULAS, NEGATIONS, POSSESSIVES};
use super::phrase::{ClassPhrase, Form};
use super::usage::{is_plural, lemma_of};
use crate::inputs::built_in_parser;

/// The most words between two words of an action's phrase: "kicks *a red soccer* ball".
const ACTION_GAP: usize = 3;
/// A negation counts if it is within this many words before a name: "not wearing a helmet".
const NEGATION_REACH: usize = 3;

/// Words that a sentence must have, in order, to name a class.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pattern {
    /// For each word, its spelling in the name and then its other inflections. Never empty.
    words: Vec<Vec<String>>,
    /// The most other words between two consecutive `words`.
    gap: usize,
    is_negated: bool,
    /// The first word is a verb, so "a wave" is no match for "waving".
    is_action: bool,
    /// Covers only part of the class's phrase, as "golf" does of "playing golf". Such a match is
    /// enough to rule a caption out for other classes, but not to accept it for this one.
    is_partial: bool,
}

impl Pattern {
    pub(super) fn of(phrase: &ClassPhrase) -> Self {
        let is_action = matches!(phrase.form, Form::Action | Form::Statement);
        let words = phrase.words();
        let is_negated = words.len() > 1 && NEGATIONS.contains(&words[0]);
        let words = &words[usize::from(is_negated)..];
        let is_filler = |word: &&str| {
            [ARTICLES, POSSESSIVES, COPULAS].iter().any(|list| list.contains(word))
                || (is_action && *word == "something")
        };
        let mut content = Vec::from_iter(words.iter().copied().filter(|word| !is_filler(word)));
        let has_fillers_inside = words[1..].iter().any(is_filler);
        if content.is_empty() || phrase.form == Form::Unread {
            content = words.to_vec();
        }
        Self {
            words: content.iter().map(|word| inflections(word, is_action)).collect(),
            gap: if is_action { ACTION_GAP } else { usize::from(has_fillers_inside) },
            is_negated,
            is_action: phrase.form == Form::Action && is_ing_form(content[0]),
            is_partial: false,
        }
    }

    pub(super) fn partial(phrase: &ClassPhrase) -> Self {
        Self { is_partial: true, ..Self::of(phrase) }
    }

    /// Without other inflections, for names that differ only in those: `dog` and `dogs`.
    pub(super) fn exact(mut self) -> Self {
        self.words.iter_mut().for_each(|forms| forms.truncate(1));
        self
    }

    pub(crate) fn is_well_formed(&self) -> bool {
        !self.words.is_empty() && self.words.iter().all(|forms| !forms.is_empty())
    }

    /// The positions of the pattern's words in a sentence, if it matches from `start`.
    fn positions(&self, words: &[&str], start: usize) -> Option<Vec<usize>> {
        let before = &words[start.saturating_sub(NEGATION_REACH)..start];
        let clause = before.iter().rev().take_while(|word| !matches!(**word, "and" | "but"));
        let is_noun = self.is_action
            && words[start] != self.words[0][0]
            && before.last().is_some_and(|word| grammar::is_determiner(word));
        if is_noun || clause.into_iter().any(|word| NEGATIONS.contains(word)) != self.is_negated {
            return None;
        }
        let mut positions = vec![start];
        for forms in &self.words[1..] {
            let next = positions[positions.len() - 1] + 1;
            let is_form = |word: &&str| forms.iter().any(|form| form == word);
            positions.push(next + words[next..].iter().take(self.gap + 1).position(is_form)?);
        }
        Some(positions)
    }
}

fn inflections(word: &str, may_be_verb: bool) -> Vec<String> {
    let others = if may_be_verb && is_ing_form(word) {
        let lemma = lemma_of(word);
        vec![third_person(&lemma), lemma]
    } else if grammar::is_function_word(word) {
        vec![]
    } else if is_plural(word) {
        vec![built_in_parser().lemma(word, "NNS")]
    } else {
        vec![third_person(word)]
    };
    [word.to_owned()].into_iter().chain(others).collect()
}

/// The patterns of all classes, by their first word.
#[derive(Default)]
pub(crate) struct ClassMatcher(FxHashMap<String, Vec<(u32, Pattern)>>);

/// The indices of the classes that a sentence names.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct ClassMatches {
    /// By their whole phrase.
    pub(crate) fully: Vec<u32>,
    /// By their whole phrase or by a partial pattern.
    pub(crate) all: Vec<u32>,
}

impl ClassMatches {
    /// The class that the sentence names, if it names no other.
    pub(crate) fn only(&self) -> Option<u32> {
        self.fully.first().copied().filter(|_| self.all.len() == 1)
    }

    /// Whether the sentence names one of `classes`, and none besides.
    pub(crate) fn is_among(&self, classes: &[u32]) -> bool {
        !self.fully.is_empty() && self.all.iter().all(|class| classes.contains(class))
    }
}

impl ClassMatcher {
    /// From each class's patterns, in order.
    pub(crate) fn new<'a>(classes: impl IntoIterator<Item = &'a Vec<Pattern>>) -> Self {
        let mut matcher = Self::default();
        for (patterns, class) in classes.into_iter().zip(0..) {
            for pattern in patterns {
                for form in &pattern.words[0] {
                    matcher.0.entry(form.clone()).or_default().push((class, pattern.clone()));
                }
            }
        }
        matcher
    }

    /// `sentence` is lower-case words with spaces between.
    pub(crate) fn matches(&self, sentence: &str) -> ClassMatches {
        let words: Vec<&str> = sentence.split(' ').collect();
        let mut found: Vec<(u32, bool, Vec<usize>)> = Vec::new();
        for (start, word) in words.iter().enumerate() {
            for (class, pattern) in self.0.get(*word).into_iter().flatten() {
                let positions = pattern.positions(&words, start);
                found.extend(positions.map(|positions| (*class, pattern.is_partial, positions)));
            }
        }
        let mut named = ClassMatches::default();
        for (class, is_partial, positions) in &found {
            let is_part_of = |(other, other_is_partial, longer): &(u32, bool, Vec<usize>)| {
                other != class
                    && positions.iter().all(|position| longer.contains(position))
                    && (longer.len() > positions.len() || (*is_partial && !other_is_partial))
            };
            if !found.iter().any(is_part_of) {
                named.all.push(*class);
                named.fully.extend((!is_partial).then_some(class));
            }
        }
        for classes in [&mut named.all, &mut named.fully] {
            classes.sort_unstable();
            classes.dedup();
        }
        named
    }
}
