//! Phrases for the class names that the rules would get wrong: built-in ones, and the user's.

use std::collections::BTreeMap;

use base::{Error, Result, quoted};
use english::syntax::is_ing_form;

use super::grammar;
use super::phrase::{ClassPhrase, Form};
use super::usage::WordUsage;
use crate::inputs::{TextFile, read_phrases};
use crate::knowledge::labels::normalised;

const BUILT_IN: &str = include_str!("../../../kg/labels.en.tsv");

#[derive(Default)]
pub(super) struct PhraseBook(BTreeMap<String, ClassPhrase>);

/// A key that is equal for labels that differ only in case or in their word separators.
pub(crate) fn label_key(label: &str) -> String {
    let parted = normalised(label).replace('-', " ");
    let is_digit = |letter: Option<char>| letter.is_some_and(|letter| letter.is_ascii_digit());
    let mut key = String::new();
    for word in parted.split_whitespace() {
        // "1_12" is not "11_2".
        key.extend((is_digit(key.chars().last()) && is_digit(word.chars().next())).then_some(' '));
        key.push_str(word);
    }
    key
}

impl PhraseBook {
    pub(super) fn built_in(usage: &WordUsage) -> Result<Self> {
        Self::read(TextFile::built_in("labels.en.tsv", BUILT_IN), usage)
    }

    pub(super) fn read(file: TextFile, usage: &WordUsage) -> Result<Self> {
        let (path, mut phrases) = (file.path().to_owned(), BTreeMap::new());
        for (line, [label, phrase]) in read_phrases(file)? {
            let error = |problem: &str| {
                Error::at_line(&path, line, format!("the label {} {problem}", quoted(&label)))
            };
            let phrase = as_typed(&phrase, usage)
                .ok_or_else(|| error("has no word in its phrase; add one"))?;
            if phrases.insert(label_key(&label), phrase).is_some() {
                return Err(error("is on an earlier line too, so keep one"));
            }
        }
        Ok(Self(phrases))
    }

    pub(super) fn get(&self, label: &str) -> Option<&ClassPhrase> {
        self.0.get(&label_key(label))
    }
}

/// A phrase from a lexicon file. Its words are kept, and only its [`Form`] is inferred.
fn as_typed(phrase: &str, usage: &WordUsage) -> Option<ClassPhrase> {
    let tokens = metrics::tokenize(phrase);
    let words: Vec<&str> = tokens.iter().map(String::as_str).collect();
    let (&first, &last) = (words.first()?, words.last()?);
    let is_verb = |word: &&str| is_ing_form(word) && !grammar::PRONOUNS.contains(word);
    let form = if usage.sentence(&words).is_some() {
        Form::Statement
    } else if grammar::is_determiner(first) {
        Form::Thing
    } else if words.iter().any(is_verb) {
        Form::Action
    } else if usage.is_adjective(last) {
        Form::State
    } else {
        Form::Thing
    };
    Some(form.of(&words.join(" ")))
}
