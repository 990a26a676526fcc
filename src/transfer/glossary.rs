//! The user's own translations of classes and of sentences.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use base::{Counter, Error, Result, nearest, quoted};
use english::language::Language;
use metrics::words_of;
use serde::{Deserialize, Serialize};

use super::Dictionary;
use super::dictionary::Words;
use crate::inputs::read_glossary;
use crate::job::storage;
use crate::model::CaptionModel;
use crate::trees::steering::has_label;

const VERSION: u32 = 1;
/// A row that names no class is a sentence if it has so many words, and else a mistake.
const LEAST_WORDS: usize = 3;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Glossary {
    /// By label, a class's names or sentences, in the file's order.
    pub(super) classes: BTreeMap<String, Vec<String>>,
    /// By the tokenised sentence of the run's language.
    pub(super) sentences: BTreeMap<String, String>,
}

/// For each entry of each class, the words that a caption must have to name the class.
pub(super) struct KeyWords(BTreeMap<String, Vec<Vec<String>>>);

impl Glossary {
    pub(crate) const FILE: &str = "glossary.json";

    pub(crate) fn read(path: &Path, model: &CaptionModel, language: &Language) -> Result<Self> {
        let (mut glossary, names) = (Self::default(), model.class_names());
        for (line, [source, translation]) in read_glossary(path)? {
            let (words, translation) = (
                words_of(&source, &model.settings.captioner.language),
                language.tidy(&translation),
            );
            let by_label = names.iter().find(|name| name.label == source);
            let by_name =
                || names.iter().find(|name| has_label([&*name.label, &name.phrase.text], &source));
            let by_sentence = || names.iter().find(|name| name.phrase.sentences().contains(&words));
            let (named, said) = (by_label.or_else(by_name), by_sentence());
            let is_sentence = named.is_none() && words.split(' ').count() >= LEAST_WORDS;
            if let Some(name) = named.or(said) {
                glossary.classes.entry(name.label.clone()).or_default().push(translation.clone());
            } else if !is_sentence {
                let fix = match names.is_empty() {
                    true => "it has none, so give whole sentences".into(),
                    false => format!(
                        "the nearest is {}",
                        nearest(&source, names.iter().map(|name| &*name.label))
                    ),
                };
                return Err(Error::at_line(
                    path,
                    line,
                    format!("{} is no class of this run; {fix}", quoted(&source)),
                ));
            }
            glossary.sentences.extend(is_sentence.then_some((words, translation)));
        }
        Ok(glossary)
    }

    pub(crate) fn save(&self, folder: &Path) -> Result<()> {
        storage::write_versioned(&folder.join(Self::FILE), VERSION, self)
    }

    pub(crate) fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(Self::FILE);
        if path.exists() { storage::read_versioned(&path, VERSION) } else { Ok(Self::default()) }
    }

    /// As parallel text, for a language that has no other.
    pub(crate) fn pairs(&self, model: &CaptionModel) -> Vec<[String; 2]> {
        let of_classes = model.class_names().into_iter().flat_map(|name| {
            let own = self.classes.get(&name.label).into_iter().flatten();
            own.map(|own| [name.phrase.sentences().swap_remove(0), own.clone()])
        });
        of_classes.chain(self.sentences.clone().into_iter().map(Into::into)).collect()
    }

    /// An entry's key words are those that set it apart: not "eine" and "Person", if many classes' have them.
    pub(super) fn key_words(&self, dictionary: &Dictionary, language: &Language) -> KeyWords {
        let words = |entry: &String| Words::of(entry, language).all;
        let of_class = |entries: &Vec<String>| BTreeSet::from_iter(entries.iter().flat_map(words));
        let classes = Counter::from_iter(self.classes.values().flat_map(of_class));
        let is_own = |word: &String| classes.get(word) as usize <= (self.classes.len() / 4).max(1);
        let is_telling = |word: &String| {
            !dictionary.is_common(word) && (language.is_unspaced() || word.chars().count() > 3)
        };
        let of_entry = |entry: &String| {
            let mut kept = words(entry);
            for passes in [&is_own as &dyn Fn(&String) -> bool, &is_telling] {
                if kept.iter().any(passes) {
                    kept.retain(passes);
                }
            }
            kept
        };
        let all = self
            .classes
            .iter()
            .map(|(label, entries)| (label.clone(), entries.iter().map(of_entry).collect()));
        KeyWords(all.collect())
    }
}

impl KeyWords {
    /// `None` if the glossary lacks the class.
    pub(super) fn are_in(&self, label: &str, has: impl Fn(&String) -> bool) -> Option<bool> {
        Some(self.0.get(label)?.iter().any(|entry| entry.iter().all(&has)))
    }
}
