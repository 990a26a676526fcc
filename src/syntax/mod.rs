//! From parsed sentences to clauses.
//!
//! `conllu` reads a sentence, `tree` gives its labels one vocabulary, `schemes` and `repairs`
//! give it one shape, and `clauses` reads the result.

mod clauses;
mod conllu;
mod inflection;
mod lexicon;
mod phrases;
mod repairs;
mod schemes;
mod subjects;
#[cfg(test)]
mod tests;
mod tree;

pub(crate) use clauses::{Clause, VerbPhrase, clauses};
pub(crate) use conllu::{Sentence, parse_conllu, read_conllu};
pub(crate) use inflection::Inflection;
pub(crate) use phrases::{Link, NounPhrase};
