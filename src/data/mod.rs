//! Readers of the text files that users bring.

mod text;

#[cfg(test)]
pub(crate) use text::file_with;
pub(crate) use text::{for_each_line, quoted, read_text};
