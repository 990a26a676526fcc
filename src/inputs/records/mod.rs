//! Reads labels and captions. Every container (CSV, TSV, xlsx, JSON, JSON Lines) first becomes a
//! `Table`, and `reading` turns any table into records, so that column names, splits and times mean
//! the same everywhere. A new container is a function that makes a `Table`, and a branch in
//! `Records::add_file`. A new name for a column or a JSON key is an entry in `names`.

mod columns;
mod documents;
mod folders;
mod label_cells;
mod lists;
mod names;
mod nesting;
mod reading;
mod sheets;
#[cfg(test)]
pub(super) mod tests;
mod time_cells;
mod times;

use std::path::{Path, PathBuf};

use base::{Error, Result};

use super::ids::{ClipName, IdIndex, Location, without_media_ending};
use super::json::is_json;
use super::table::Row;
use super::text::TextFile;
use super::{ConceptKind, Parsed, Split, composed};
use crate::job::Events;
pub(crate) use folders::{has_sidecars, record_files};
pub(super) use label_cells::{class_number, split_labels};
pub(super) use names::clip_column;
pub(super) use sheets::holds_captions;

/// What a file is read for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Wanted {
    Labels,
    Captions,
    /// Clips or segments, with their labels if the file has any.
    Clips,
}

/// What one row says of one clip.
#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    pub(crate) clip: ClipName,
    pub(crate) split: Option<Split>,
    /// Its labels, or its captions.
    pub(crate) texts: Vec<Text>,
    pub(crate) line: Option<usize>,
    /// The class's number, where the label is the name of the clip's folder.
    pub(crate) folder_number: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Text {
    pub(crate) text: String,
    pub(crate) kind: Option<ConceptKind>,
}

impl Text {
    fn new(text: &str, kind: Option<ConceptKind>) -> Self {
        Self { text: composed(text).into(), kind }
    }
}

/// A file's records, in its order.
#[derive(Clone, Default)]
pub(crate) struct Records {
    pub(crate) path: PathBuf,
    pub(crate) rows: Vec<Record>,
    /// What was left out or guessed, for the user to check.
    pub(crate) warnings: Vec<String>,
    pub(crate) notes: Vec<String>,
    /// Kinetics has a file for each split, and any of those files may be trained on.
    is_kinetics: bool,
}

/// Named columns and their rows.
struct Table {
    header: Vec<String>,
    rows: Vec<Row>,
    origin: Origin,
}

/// What a table was made from, and so what its rows' `line` counts.
#[derive(Clone, PartialEq)]
enum Origin {
    Text,
    Sheet(String),
    JsonLines,
    /// The items of one JSON value, whose lines are not known.
    Json,
}

impl Wanted {
    /// What to write, for the end of a message.
    fn forms(self) -> &'static str {
        match self {
            Self::Labels => "write rows of clip,label[,kind], or {clip: [labels]}",
            Self::Captions => {
                "write lines of id<TAB>text, a table with the header clip,caption, or {id: [captions]}"
            }
            Self::Clips => "write a table with the header clip,start,end",
        }
    }

    fn noun(self) -> &'static str {
        if self == Self::Captions { "caption" } else { "label" }
    }
}

impl Origin {
    fn error(&self, path: &Path, row: usize, problem: String) -> Error {
        match self {
            Self::Text | Self::JsonLines => Error::at_line(path, row, problem),
            Self::Sheet(id) => Error::at_line(path, row, format!("in the sheet {id:?}, {problem}")),
            Self::Json => Error::in_file(path, format!("in item {row}, {problem}")),
        }
    }
}

impl Records {
    /// Reads a file or a folder. `split` chooses among the official splits of HMDB51 or UCF101.
    pub(crate) fn read(path: &Path, wanted: Wanted, split: usize) -> Result<Self> {
        if !path.is_dir() {
            return Self::of_file(TextFile::open(path)?, wanted);
        }
        let mut records = Self { path: path.into(), ..Self::default() };
        records.add_folder(wanted, split)?;
        records.checked(wanted)
    }

    pub(super) fn of_file(file: TextFile, wanted: Wanted) -> Result<Self> {
        let mut records = Self { path: file.path().into(), ..Self::default() };
        records.add_file(file, wanted)?;
        records.checked(wanted)
    }

    fn add_file(&mut self, file: TextFile, wanted: Wanted) -> Result<()> {
        let path = &file.path().to_owned();
        if file.is_workbook() {
            let tables = sheets::of_workbook(path, wanted, &mut self.warnings)?;
            return tables.into_iter().try_for_each(|table| self.add_table(path, table, wanted));
        }
        let text = file.text()?;
        sheets::refuse_wrapping(path, &text)?;
        if is_json(&text) {
            return self.add_table(path, documents::read(path, &text, wanted)?, wanted);
        }
        if let Some(table) = lists::timed_sentences(&text).filter(|_| wanted != Wanted::Labels) {
            return self.add_table(path, table, wanted);
        }
        if let Some(rows) = lists::read(path, &text).filter(|_| wanted != Wanted::Captions) {
            self.rows.extend(rows?);
            return Ok(());
        }
        self.add_table(path, sheets::of_text(path, &text, wanted)?, wanted)
    }

    fn checked(self, wanted: Wanted) -> Result<Self> {
        if !self.rows.iter().any(|row| wanted == Wanted::Clips || !row.texts.is_empty()) {
            let things = if wanted == Wanted::Clips { "clip" } else { wanted.noun() };
            let problem = format!("there are no {things}s; {}", wanted.forms());
            return Err(Error::in_file(&self.path, problem));
        }
        Ok(self)
    }

    /// Keeps the rows of one split, and returns the others. A file that marks no row serves as any
    /// split; in one that marks some, unmarked rows count as training rows.
    pub(crate) fn keep(&mut self, part: Split) -> Vec<Record> {
        let has = |part| self.rows.iter().any(|row| row.split == Some(part));
        if self.rows.iter().all(|row| row.split.is_none())
            || (self.is_kinetics && part == Split::Train && !has(part))
        {
            return vec![];
        }
        self.rows.extract_if(.., |row| row.split.unwrap_or(Split::Train) != part).collect()
    }

    /// Like [`Self::keep`], but a split without rows is refused.
    pub(crate) fn keep_some(&mut self, part: Split) -> Result<Vec<Record>> {
        let others = self.keep(part);
        let name = if part == Split::Train { "training" } else { "validation" };
        if self.rows.is_empty() {
            let problem = format!("its split marks no clip for {name}");
            return Err(Error::in_file(&self.path, problem + "; mark some, or name another file"));
        }
        if self.rows.iter().any(|row| row.split.is_some_and(|own| own != part)) {
            self.notes
                .push("it has no training rows, so this part of Kinetics is trained on".into());
        } else if !others.is_empty() {
            let (kept, all) = (self.rows.len(), self.rows.len() + others.len());
            self.notes.push(format!("by its split, {kept} of its {all} rows are for {name}"));
        }
        Ok(others)
    }

    /// Where each row's clip is among `ids`, of which `index` was made.
    pub(crate) fn locate(&self, index: &IdIndex, ids: &[String]) -> Result<Vec<Option<Location>>> {
        let names = Vec::from_iter(self.rows.iter().map(|row| &row.clip));
        index.locate(&names, ids).map_err(|problem| Error::in_file(&self.path, problem))
    }

    /// Names each clip by its `alias` instead of its file, as COCO results do; unless an alias is
    /// shared or is the name of another row's file, since it would then find the wrong clip.
    pub(super) fn prefer_ids(&mut self) {
        let mut files = std::collections::BTreeMap::new();
        let is_ambiguous = self.rows.iter().any(|Record { clip, .. }| {
            let name = clip.id.rsplit(['/', '\\']).next().map(without_media_ending);
            let mut spellings = clip.alias.iter().flat_map(|alias| [Some(alias.as_str()), name]);
            spellings.any(|spelling| *files.entry(spelling).or_insert(&clip.id) != &clip.id)
        });
        for Record { clip, .. } in self.rows.iter_mut().filter(|_| !is_ambiguous) {
            clip.alias.iter_mut().for_each(|alias| std::mem::swap(alias, &mut clip.id));
        }
    }

    pub(crate) fn report(&self, events: &mut Events) {
        let path = self.path.display();
        self.notes.iter().for_each(|note| events.note(format!("{path}: {note}")));
        self.warnings.iter().for_each(|warning| events.warn(format!("{path}: {warning}")));
    }
}
