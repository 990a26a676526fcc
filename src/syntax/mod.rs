//! From sentences to clauses.
//!
//! `parser` parses a sentence or `conllu` reads one, `tree` gives its labels one vocabulary,
//! `schemes` and `repairs` give it one shape, and `clauses` reads the result.

mod clauses;
mod conllu;
mod inflection;
mod lexicon;
mod parser;
mod phrases;
mod reading;
mod repairs;
mod schemes;
mod subjects;
#[cfg(test)]
mod tests;
mod tree;

pub(crate) use clauses::{Clause, VerbPhrase, clauses};
#[cfg(test)]
pub(crate) use conllu::parse_conllu;
pub(crate) use conllu::{MAX_SENTENCE_WORDS, Sentence, read_conllu, stream_conllu};
pub(crate) use inflection::{Inflection, is_ing_form};
pub(crate) use lexicon::ACTORS;
pub(crate) use parser::{Parser, split_sentences, train_parser};
pub(crate) use phrases::{Link, NounPhrase};
pub(crate) use reading::{Parsing, read_corpus};
