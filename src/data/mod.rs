//! Readers of the files that users bring. All text goes through `text`.

pub(crate) mod arrays;
mod captions;
mod classes;
mod corpus;
mod encoding;
pub(crate) mod ids;
mod json;
mod labels;
mod lists;
mod parallel;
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
pub(crate) use corpus::CorpusForm;
pub(crate) use encoding::composed;
pub(crate) use labels::LabelList;
pub use labels::{ConceptKind, Label, read_labels, write_labels};
pub use lists::{read_ids, read_sentences};
pub(crate) use parallel::read_parallel;
pub(crate) use phrases::read_phrases;
pub(crate) use records::{Record, Records, Wanted, has_sidecars, record_files};
pub(crate) use rules::{Rule, RuleKind, read_rules};
pub(crate) use splits::Split;
pub(crate) use table::{guarded, write_figures, write_table};
#[cfg(test)]
pub(crate) use text::file_with;
pub(crate) use text::{TextFile, quoted, read_text};
pub(crate) use triplets::{TripletFile, read_triplets};
pub(crate) use vectors::read_word_vectors;

/// Research data that cannot be shipped, in `$CAPSPROUT_DATA`.
#[cfg(test)]
pub(crate) fn research_data(name: &str) -> Option<std::path::PathBuf> {
    use std::io::Write;
    let folder = std::env::var_os("CAPSPROUT_DATA");
    if folder.is_none() {
        // Written directly, since the harness hides what a passing test prints.
        let _ = writeln!(std::io::stderr(), "SKIPPED a test that needs {name}: set CAPSPROUT_DATA");
    }
    Some(std::path::Path::new(&folder?).join(name))
}
