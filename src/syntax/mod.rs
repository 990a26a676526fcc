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
mod repairs;
mod schemes;
mod subjects;
#[cfg(test)]
mod tests;
mod tree;

pub(crate) use clauses::{Clause, VerbPhrase, clauses};
pub(crate) use conllu::{MAX_SENTENCE_WORDS, Sentence, parse_conllu, read_conllu};
pub(crate) use inflection::Inflection;
pub(crate) use parser::{Accuracy, Parser, split_sentences, train_parser};
pub(crate) use phrases::{Link, NounPhrase};
