//! From sentences to clauses.
//!
//! `parser` parses a sentence or `conllu` reads one. `tree` maps UD's and spaCy's labels to one
//! set, `schemes` and `repairs` normalise the tree's shape, and `clauses` extracts the clauses.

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
pub use conllu::{ConlluReader, MAX_SENTENCE_WORDS, Sentence, Token, parse_conllu};
pub use inflection::{Inflection, is_ing_form};
pub use lexicon::ACTORS;
pub use parser::{Accuracy, Parser, split_sentences, train_parser};
pub use phrases::{Link, NounPhrase};
