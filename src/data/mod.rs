//! Readers of the text files that users bring. All of them go through `text`.

mod captions;
mod json;
mod labels;
mod lists;
mod table;
mod text;
mod vectors;

pub use captions::{read_captions, read_hypotheses};
pub use labels::{ConceptKind, Label, read_labels, write_labels};
pub(crate) use lists::read_triplets;
pub use lists::{read_ids, read_sentences};
pub(crate) use table::guarded;
#[cfg(test)]
pub(crate) use text::file_with;
pub(crate) use text::{for_each_line, quoted, read_text};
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
