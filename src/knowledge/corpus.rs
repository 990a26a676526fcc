//! A parsed corpus, reduced to what the graph needs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use base::{Counter, Error, Result, examples};
use english::language::Language;
use english::syntax::{self, Clause, Inflection, Link, NounPhrase, Sentence, VerbPhrase};

use crate::inputs::{ConceptKind, Parsing, TextFile, built_in_parser, read_corpus};
use crate::job::Events;

const SHIPPED: &str = concat!(
    include_str!("../../corpora/actions.en.txt"),
    include_str!("../../corpora/everyday.en.txt"),
    include_str!("../../corpora/topics.en.txt")
);

/// Whether a corpus's name stands for the built-in one.
pub(crate) fn is_shipped(path: &Path) -> bool {
    path == Path::new("shipped") && !path.is_file()
}

/// Whether a corpus's name stands for one that is to be written from the training clips.
pub(crate) fn is_to_be_written(path: &Path) -> bool {
    path == Path::new("written") && !path.is_file()
}

/// A concept's kind and name, before it has an index in the graph.
pub(crate) type Term = (ConceptKind, String);

pub(super) fn bare_noun(word: &str) -> NounPhrase {
    NounPhrase { lemma: word.into(), form: word.into(), ..NounPhrase::default() }
}

#[derive(Default)]
pub(crate) struct Corpus {
    /// Each sentence's words, as the metrics split them, with spaces between.
    pub(crate) sentences: Vec<String>,
    /// How many sentences, at the end of `sentences`, are templates made from labels.
    pub(crate) templates: usize,
    /// The sentences from files that say that a model wrote them.
    pub(crate) written: BTreeSet<String>,
    /// Whether a file was the user's own: neither shipped nor written from the clips.
    pub(crate) has_own_file: bool,
    pub(super) clauses: Vec<Clause>,
    /// For each clause, the index of its sentence.
    origins: Vec<u32>,
    /// How often each word form was tagged as each term; `None` if neither noun nor verb.
    pub(super) analyses: BTreeMap<String, Counter<Option<Term>>>,
}

impl Corpus {
    /// Where a file gives captions by clip, those of `hidden` clips are left out.
    pub(crate) fn read(
        paths: &[PathBuf],
        hidden: &dyn Fn(&str) -> bool,
        events: &mut Events,
    ) -> Result<Self> {
        let mut corpus = Self::default();
        for path in paths {
            let file = if is_shipped(path) {
                TextFile::built_in("shipped", SHIPPED)
            } else {
                TextFile::open(path)?
            };
            let (before, first) = (corpus.clauses.len(), corpus.sentences.len());
            let is_written = file.is_model_written();
            let left_out = read_corpus(file, hidden, |sentence| corpus.add(&sentence))?;
            corpus.has_own_file |= !is_written && !is_shipped(path);
            if is_written {
                corpus.written.extend(corpus.sentences[first..].iter().cloned());
            }
            if !left_out.is_empty() {
                let (path, count, ids) = (path.display(), left_out.len(), examples(&left_out));
                events.note(format!(
                    "{path}: left out the captions of {count} clips that are labelled, or kept for \
                     validation or testing ({ids})"
                ));
            }
            if corpus.clauses.len() == before {
                let problem = "no sentence that can be used has a noun or a verb; write English sentences, one a line";
                return Err(Error::in_file(path, problem));
            }
        }
        Ok(corpus)
    }

    pub(crate) fn shipped() -> Result<Self> {
        let (mut corpus, file) = (Self::default(), TextFile::built_in("shipped", SHIPPED));
        read_corpus(file, &|_| false, |sentence| corpus.add(&sentence))?;
        Ok(corpus)
    }

    /// For a language that has no parser. Words in over a quarter of the sentences are dropped.
    /// The rest become objects, and are paired off in dummy clauses: "first accompanies second".
    pub(crate) fn unparsed(texts: &[String], language: &Language) -> Self {
        let sentences = texts.iter().map(|text| metrics::words_of(text, language));
        let sentences = Vec::from_iter(sentences.filter(|words| !words.is_empty()));
        let words = sentences.iter().flat_map(|words| BTreeSet::from_iter(words.split(' ')));
        let counts: Counter<&str> = words.collect();
        let is_content = |word: &&str| counts.get(word) as usize <= (sentences.len() / 4).max(20);
        let verb = VerbPhrase {
            lemma: "accompany".into(),
            form: "accompanies".into(),
            inflection: Inflection::ThirdPerson,
            has_other_complement: false,
        };
        let link = |word: &&str| Link { relation: "object".into(), tail: bare_noun(word) };
        let mut corpus = Self::default();
        for (sentence, index) in sentences.iter().zip(0..) {
            for pair in Vec::from_iter(sentence.split(' ').filter(is_content)).chunks(2) {
                let (subject, verb) = (Some(bare_noun(pair[0])), Some(verb.clone()));
                let links = pair[1..].iter().map(link).collect();
                corpus.clauses.push(Clause { subject, verb, links });
                corpus.origins.push(index);
            }
        }
        Self { sentences, ..corpus }
    }

    /// Adds captions that were read from `path`.
    pub(crate) fn add_captions<'a>(
        &mut self,
        path: &Path,
        mut captions: impl Iterator<Item = &'a String>,
    ) -> Result<()> {
        let mut add = |sentence| {
            self.add(&sentence);
            Ok(())
        };
        Parsing::run(built_in_parser(), path, &mut add, |parsing| {
            captions.try_for_each(|caption| parsing.add(None, caption))
        })
    }

    pub(super) fn add_template(&mut self, sentence: String, clause: Option<Clause>) {
        // Twice, since trees use a noun with no article ("chopping wood") only if it is common.
        self.clauses.extend([clause.clone(), clause].into_iter().flatten());
        self.origins.resize(self.clauses.len(), self.sentences.len() as u32);
        self.sentences.push(sentence);
        self.templates += 1;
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
        self.origins.resize(self.clauses.len(), self.sentences.len().saturating_sub(1) as u32);
        let words = sentence.tokens.iter().filter(|token| token.form.contains(char::is_alphabetic));
        for token in words {
            let kind = match token.universal_tag.as_str() {
                "NOUN" | "PROPN" => Some(ConceptKind::Object),
                "VERB" => Some(ConceptKind::Action),
                _ => None,
            };
            let term = kind.map(|kind| (kind, token.lemma.to_lowercase()));
            self.analyses.entry(token.form.to_lowercase()).or_default().add(term, 1);
        }
    }

    /// Each clause, with the index and the text of its sentence.
    pub(super) fn clauses_with_sentences(&self) -> impl Iterator<Item = (&Clause, usize, &str)> {
        let clauses = self.clauses.iter().zip(self.origins.iter().map(|&at| at as usize));
        clauses.filter_map(|(clause, at)| Some((clause, at, &**self.sentences.get(at)?)))
    }

    /// Every noun phrase of every clause, nested ones too.
    pub(super) fn noun_phrases(&self) -> Vec<&NounPhrase> {
        fn tails(links: &[Link]) -> impl Iterator<Item = &NounPhrase> {
            links.iter().map(|link| &link.tail)
        }
        let mut phrases = Vec::new();
        for clause in &self.clauses {
            phrases.extend(clause.subject.iter().chain(tails(&clause.links)));
        }
        let mut next = 0;
        while let Some(&phrase) = phrases.get(next) {
            phrases.extend(tails(&phrase.links));
            next += 1;
        }
        phrases
    }
}
