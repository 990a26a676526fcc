//! Reads the files and media that users bring. All text is read through `text`, and all labels and
//! captions through `records`.

pub(crate) mod arrays;
mod captions;
mod classes;
mod corpus;
mod encoding;
mod glossary;
pub(crate) mod ids;
mod json;
mod labels;
mod lists;
pub(crate) mod media;
mod parallel;
mod parsing;
mod phrases;
mod records;
mod rules;
mod sentence_lines;
mod splits;
mod table;
mod text;
mod triplets;
mod vectors;
mod workbook;

pub(crate) use captions::CaptionList;
pub use captions::{read_captions, read_hypotheses};
pub(crate) use classes::Classes;
pub(crate) use corpus::{CorpusForm, MODEL_WRITTEN};
pub(crate) use encoding::composed;
pub(crate) use glossary::read_glossary;
pub(crate) use labels::LabelList;
pub use labels::{ConceptKind, Label, read_labels, write_labels};
pub use lists::{read_ids, read_sentences};
pub(crate) use parallel::read_parallel;
pub(crate) use parsing::{Parsing, built_in_parser, read_conllu, read_corpus, stream_conllu};
pub(crate) use phrases::read_phrases;
pub(crate) use records::{Record, Records, Wanted, has_sidecars, record_files};
pub(crate) use rules::{Rule, RuleKind, read_rules};
pub(crate) use splits::Split;
pub(crate) use table::{guarded, write_figures, write_table};
pub(crate) use text::{TextFile, read_text};
pub(crate) use triplets::{TripletFile, read_triplets};
pub(crate) use vectors::read_word_vectors;

/// The error is a message with the cause and the fix, to which the caller adds the file and line.
type Parsed<T> = Result<T, String>;
