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

pub use clauses::{Clause, VerbPhrase, clauses};
pub use conllu::{ConlluReader, MAX_SENTENCE_WORDS, Sentence, parse_conllu};
pub use inflection::{Inflection, is_ing_form};
pub use lexicon::ACTORS;
pub use parser::{Accuracy, Parser, split_sentences, train_parser};
pub use phrases::{Link, NounPhrase};
