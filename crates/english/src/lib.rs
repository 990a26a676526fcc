//! English text: a tokenizer, tagger and dependency parser, clauses, inflection, edits and WordNet.
//! Of other languages it knows only how they are cut into words and written.

pub mod editing;
pub mod grammar;
pub mod language;
pub mod people;
pub mod syntax;
pub mod wordnet;
