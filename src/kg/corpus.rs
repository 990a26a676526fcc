//! A parsed corpus, reduced to what the graph needs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::data::ConceptKind;
use crate::syntax::{self, Clause, Link, NounPhrase, Sentence};
use crate::text::counter::Counter;
use crate::{Error, Result, metrics};

/// A concept before it has a number.
pub(crate) type Term = (ConceptKind, String);

#[derive(Default)]
pub(crate) struct Corpus {
    /// Each sentence's words, as the metrics split them, with spaces between.
    pub(crate) sentences: Vec<String>,
    pub(super) clauses: Vec<Clause>,
    /// What each word was tagged as; `None` if neither noun nor verb.
    pub(super) readings: BTreeMap<String, Counter<Option<Term>>>,
}

impl Corpus {
    pub(crate) fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut corpus = Self::default();
        for path in paths {
            let before = corpus.clauses.len();
            syntax::read_conllu(path, |sentence| corpus.add(&sentence))?;
            if corpus.clauses.len() == before {
                let problem = "no sentence has a noun or a verb; the corpus must be tagged and parsed CoNLL-U";
                return Err(Error::in_file(path, problem));
            }
        }
        Ok(corpus)
    }

    #[cfg(test)]
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let mut corpus = Self::default();
        syntax::parse_conllu("test corpus".as_ref(), text, |sentence| corpus.add(&sentence))?;
        Ok(corpus)
    }

    fn add(&mut self, sentence: &Sentence) {
        let words = metrics::tokenize(&sentence.text());
        if !words.is_empty() {
            self.sentences.push(words.join(" "));
        }
        self.clauses.extend(syntax::clauses(sentence));
        for token in sentence.tokens.iter().filter(|token| token.form.contains(char::is_alphabetic))
        {
            let kind = match token.universal_tag.as_str() {
                "NOUN" | "PROPN" => Some(ConceptKind::Object),
                "VERB" => Some(ConceptKind::Action),
                _ => None,
            };
            let term = kind.map(|kind| (kind, token.lemma.to_lowercase()));
            self.readings.entry(token.form.to_lowercase()).or_default().add(term, 1);
        }
    }

    /// Every noun phrase of every clause, nested ones too.
    pub(super) fn noun_phrases(&self) -> Vec<&NounPhrase> {
        fn tails(links: &[Link]) -> impl Iterator<Item = &NounPhrase> {
            links.iter().map(|link| &link.tail)
        }
        let mut phrases: Vec<&NounPhrase> = self
            .clauses
            .iter()
            .flat_map(|clause| clause.subject.iter().chain(tails(&clause.links)))
            .collect();
        let mut next = 0;
        while let Some(&phrase) = phrases.get(next) {
            phrases.extend(tails(&phrase.links));
            next += 1;
        }
        phrases
    }
}
