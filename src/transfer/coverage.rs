//! What of a run a language's text cannot say, and the draft of a glossary that would mend it.

use std::collections::BTreeSet;
use std::path::Path;

use base::{Counter, Result, examples};

use super::dictionary::share;
use super::{Checker, Translator};
use crate::captioner::Search;
use crate::inputs::write_table;
use crate::job::storage;
use crate::knowledge::ClassName;
use crate::model::CaptionModel;

/// A language may lack this share of the classes. Without classes, it needs this share of the words.
const MOST_LACKING: f32 = 0.2;
const LEAST_WORDS: f32 = 0.5;
/// The most unknown words that a message lists.
const LISTED: usize = 12;

pub(crate) struct Coverage<'a> {
    checker: &'a Checker,
    classes: Vec<&'a ClassName>,
    /// The content words of the run's sentences.
    said: Counter<&'a str>,
}

impl<'a> Coverage<'a> {
    /// `sentences` are those that the run says and teaches.
    pub(crate) fn new(
        checker: &'a Checker,
        model: &'a CaptionModel,
        sentences: &'a [String],
    ) -> Self {
        let said =
            sentences.iter().flat_map(|sentence| checker.dictionary.content(sentence)).collect();
        Self { checker, classes: model.class_names(), said }
    }

    /// The words of a class's name that captions use, and the dictionary lacks.
    fn unknown_words(&self, name: &'a ClassName) -> Vec<&'a str> {
        let dictionary = &self.checker.dictionary;
        let is_unknown = |word: &&str| self.said.get(word) > 0 && !dictionary.knows(word);
        dictionary.content(&name.phrase.text).filter(is_unknown).collect()
    }

    /// The classes that neither the text nor the glossary can name.
    pub(crate) fn lacking_classes(&self) -> Vec<String> {
        let lacks = |name: &&&'a ClassName| {
            !self.checker.glossary.classes.contains_key(&name.label)
                && !self.unknown_words(name).is_empty()
        };
        self.classes.iter().filter(lacks).map(|name| name.label.clone()).collect()
    }

    /// The commonest words of the run's sentences that the dictionary lacks.
    pub(crate) fn lacking_words(&self) -> String {
        let unknown = self
            .said
            .ranked()
            .into_iter()
            .map(|entry| *entry.0)
            .filter(|word| !self.checker.dictionary.knows(word));
        Vec::from_iter(unknown.take(LISTED)).join(", ")
    }

    pub(crate) fn unglossed_classes(&self) -> usize {
        self.classes
            .iter()
            .filter(|name| !self.checker.glossary.classes.contains_key(&name.label))
            .count()
    }

    /// Why the `source` of the dictionary cannot serve, if that is plain already.
    pub(crate) fn obstacle(&self, source: &str) -> Option<String> {
        let (lacking, all) = (self.lacking_classes(), self.classes.len());
        if lacking.len() as f32 > MOST_LACKING * all as f32 {
            let (count, lacking) = (lacking.len(), examples(&lacking));
            return Some(format!(
                "{source} has no sure words for {count} of the {all} classes ({lacking})"
            ));
        }
        let uses = self
            .said
            .iter()
            .flat_map(|(word, count)| (0..count).map(|_| self.checker.dictionary.knows(word)));
        let known = share(uses);
        (all == 0 && known < LEAST_WORDS).then(|| {
            format!(
                "{source} has only {:.0}% of the words that this run's captions use",
                100.0 * known
            )
        })
    }

    /// Writes a row for each class that the glossary lacks, and for each entry of the others. The
    /// `translator`'s sentences are given where its text mentions the class.
    pub(crate) fn write_draft(&self, path: &Path, translator: Option<&Translator>) -> Result<()> {
        let Checker { dictionary, glossary, .. } = self.checker;
        let lacking = BTreeSet::from_iter(self.lacking_classes());
        let sentences =
            Vec::from_iter(self.classes.iter().map(|name| name.phrase.sentences().swap_remove(0)));
        let search = Search { length_penalty: 1.0, ..Search::default() };
        let translate = |own: &Translator| {
            own.translate(&Vec::from_iter(sentences.iter().map(String::as_str)), &search)
        };
        let translations = translator.map(translate).transpose()?;
        let mut rows = Vec::new();
        for (class, name) in self.classes.iter().enumerate() {
            let is_mentioned = !lacking.contains(&name.label);
            let is_pretrained = translator.is_some_and(Translator::is_pretrained);
            let made = translations
                .as_ref()
                .filter(|_| is_mentioned || is_pretrained)
                .map(|all| all[class][0].words.clone());
            let known = dictionary
                .content(&name.phrase.text)
                .filter_map(|word| dictionary.translations(word).next());
            let (words, unknown) =
                (Vec::from_iter(known).join(" "), self.unknown_words(name).join(", "));
            let (entries, note) = match (glossary.classes.get(&name.label), made) {
                (Some(own), _) => (own.clone(), "yours".into()),
                (None, Some(made)) => (vec![made], "a machine's translation: check it".into()),
                (None, None) if is_mentioned => (vec![String::new()], String::new()),
                (None, None) => {
                    (vec![String::new()], format!("the text has no word for: {unknown}"))
                }
            };
            let row = |entry| {
                [name.label.clone(), sentences[class].clone(), entry, words.clone(), note.clone()]
            };
            rows.extend(entries.into_iter().map(row));
        }
        storage::write(path, |file| {
            // Without this mark, Excel takes the file for its own code page.
            file.write_all("\u{feff}".as_bytes())?;
            write_table(["label", "english", "translation", "known words", "note"], rows, file)
        })
    }
}
