//! The forms that a corpus takes, and the paragraphs of plain text.

use base::Result;

use super::captions::CaptionList;
use super::records::{self, Records, Wanted};
use super::text::TextFile;

/// A line at least this long may have been broken to fit a page.
const WRAPPED_LENGTH: usize = 40;
/// A longer run of lines is a list, not a paragraph.
const MAX_PARAGRAPH_LINES: usize = 100;

/// Starts the first line of a corpus that a model wrote. That line is no sentence.
pub(crate) const MODEL_WRITTEN: &str = "# model-written";

fn is_mark(line: &str) -> bool {
    line.trim_start_matches([' ', '"', '\u{feff}']).starts_with(MODEL_WRITTEN)
}

pub(crate) enum CorpusForm {
    Conllu,
    Captions,
    Plain,
}

impl TextFile {
    pub(crate) fn corpus_form(&self) -> CorpusForm {
        let start = self.start();
        let first =
            start.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
        let is_token = |line: &str| line.starts_with(['0', '1']) && line.split('\t').count() > 5;
        let name = self.path().file_name().unwrap_or_default().to_string_lossy();
        if name.contains(".conll") || first.is_some_and(is_token) {
            return CorpusForm::Conllu;
        }
        let has_captions = self.is_workbook() || records::holds_captions(self.path(), start);
        if has_captions && !self.is_table_of_sentences() {
            return CorpusForm::Captions;
        }
        CorpusForm::Plain
    }

    pub(crate) fn is_model_written(&self) -> bool {
        self.start().lines().any(is_mark)
    }

    pub(crate) fn captions(self) -> Result<CaptionList> {
        Records::of_file(self, Wanted::Captions).map(CaptionList::keyed_by_id)
    }

    /// Calls `each` with every non-blank line and its number; a hard-wrapped paragraph is joined
    /// first.
    pub(crate) fn paragraphs(self, mut each: impl FnMut(usize, &str) -> Result<()>) -> Result<()> {
        let (mut block, mut is_list) = (Vec::<(usize, String)>::new(), false);
        let mut flush = |block: &mut Vec<(usize, String)>, is_list: bool| {
            let lines: Vec<&str> = block.iter().map(|entry| entry.1.as_str()).collect();
            if !is_list && is_wrapped(&lines) {
                each(block[0].0, &lines.join(" "))?;
            } else {
                block.iter().try_for_each(|(number, line)| each(*number, line))?;
            }
            block.clear();
            Ok(())
        };
        self.sentence_lines(|number, line| {
            if line.trim().is_empty() || is_mark(line) {
                return flush(&mut block, std::mem::take(&mut is_list));
            }
            block.push((number, line.trim().into()));
            is_list |= block.len() > MAX_PARAGRAPH_LINES;
            if is_list { flush(&mut block, true) } else { Ok(()) }
        })?;
        flush(&mut block, is_list)
    }
}

/// Whether `lines` are one hard-wrapped paragraph: it starts with a capital, ends with a stop, only
/// its last line is short, and some line continues a sentence in lower case.
fn is_wrapped(lines: &[&str]) -> bool {
    let has_stop =
        |line: &str| line.trim_end_matches(['"', '”', '\'', ')']).ends_with(['.', '!', '?']);
    let Some((last, others)) = lines.split_last() else { return false };
    let continues = |pair: &[&str]| !has_stop(pair[0]) && pair[1].starts_with(char::is_lowercase);
    has_stop(last)
        && lines[0].chars().find(|letter| letter.is_alphabetic()).is_some_and(char::is_uppercase)
        && others.iter().all(|line| line.len() >= WRAPPED_LENGTH)
        && lines.windows(2).any(continues)
}
