//! Which of a table's columns hold what, by their names and their values.

use std::collections::BTreeSet;

use base::quoted;

use super::label_cells::{class_number, split_labels};
use super::names::{self, looks_like_split, text_columns};
use super::times::{self, TimeColumns};
use super::{Origin, Parsed, Table, Wanted};
use crate::inputs::table::{Row, column_named, plain_name};
use crate::inputs::{ConceptKind, Split};

/// Each `Vec` lists the candidates for a role, as named in `names`. A row uses the first that it
/// fills, since JSON keys may differ from record to record.
pub(super) struct Columns {
    pub(super) files: Vec<usize>,
    pub(super) clips: Vec<usize>,
    pub(super) segments: Vec<usize>,
    pub(super) videos: Vec<usize>,
    pub(super) vague_ids: Vec<usize>,
    pub(super) coco_number: Option<usize>,
    /// Groups of columns that are read together, as `caption` and `caption 2` are.
    pub(super) texts: Vec<Vec<usize>>,
    pub(super) kind: Option<usize>,
    pub(super) language: Option<usize>,
    pub(super) split: Option<SplitColumn>,
    pub(super) times: Option<TimeColumns>,
    pub(super) cut_files: Option<CutFiles>,
}

/// A data set whose times are part of its files' names, since the files are already cut.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CutFiles {
    Kinetics,
    Msvd,
}

#[derive(Clone, Copy)]
pub(super) enum SplitColumn {
    Named(usize),
    /// A true or false column, such as `is_valid`, and the split that true stands for.
    Flag(usize, Split),
}

impl Table {
    /// A column's filled cells.
    pub(super) fn values(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.rows.iter().map(move |row| row.cell(column)).filter(|cell| !cell.is_empty())
    }

    pub(super) fn column(&self, names: &[&str]) -> Option<usize> {
        column_named(&self.header, names)
    }

    fn columns(&self, names: &[&str]) -> Vec<usize> {
        names.iter().filter_map(|name| self.column(&[name])).collect()
    }
}

impl Columns {
    pub(super) fn of(table: &Table, wanted: Wanted) -> Parsed<Self> {
        let has = |names: &[&str]| table.columns(names).len() == names.len();
        let is_msvd = has(&["videoid", "start", "end", "language", "description"]);
        let cut_files = (has(&["youtubeid", "timestart"]).then_some(CutFiles::Kinetics))
            .or(is_msvd.then_some(CutFiles::Msvd));
        let holds_kinds =
            |&column: &usize| table.values(column).any(|value| ConceptKind::named(value).is_ok());
        let kind = (table.column(names::KINDS))
            .or(table.columns(names::VAGUE_KINDS).into_iter().find(holds_kinds));
        let mut columns = Self {
            files: table.columns(names::FILES),
            clips: table.columns(names::CLIPS),
            segments: table.columns(names::SEGMENTS),
            videos: table.columns(names::VIDEOS),
            vague_ids: table.columns(names::VAGUE_IDS),
            coco_number: table.column(&[names::COCO_NUMBER]),
            texts: best_texts(table, wanted),
            kind: kind.filter(|_| wanted != Wanted::Captions),
            language: table.column(&["language", "lang"]).filter(|_| wanted == Wanted::Captions),
            split: None,
            times: if cut_files.is_some() { None } else { TimeColumns::of(table)? },
            cut_files,
        };
        columns.split = columns.find_split(table);
        Ok(columns)
    }

    fn is_clip_or_text(&self, column: usize) -> bool {
        let ids = [&self.files, &self.clips, &self.videos, &self.vague_ids];
        ids.into_iter().chain(&self.texts).any(|columns| columns.contains(&column))
    }

    /// A column of any name is the split if its values can mean nothing else.
    fn find_split(&self, table: &Table) -> Option<SplitColumn> {
        let parts = |column: usize| table.values(column).map(Split::of_cell);
        let others = || (0..table.header.len()).filter(|&column| !self.is_clip_or_text(column));
        let is_named = |column: usize| looks_like_split(&table.header[column]);
        let named = (table.columns(names::SPLITS).into_iter())
            .chain(others().filter(|&column| is_named(column)))
            .find(|&column| parts(column).any(|part| part.is_some()));
        let holds_only_parts = |&column: &usize| {
            parts(column).all(|part| part.is_some())
                && parts(column).any(|part| part != Some(Split::Train))
        };
        let flag = |column: usize| {
            let name = plain_name(&table.header[column]);
            let if_true = Split::named(name.strip_prefix("is")?.trim_end_matches("img"))?;
            Some(SplitColumn::Flag(column, if_true))
        };
        (named.or_else(|| others().find(holds_only_parts)).map(SplitColumn::Named))
            .or_else(|| others().find_map(flag))
            // A `set` may be a film set, but a `split` of 0, 1 and 2 must be refused.
            .or(table.column(&names::SPLITS[..2]).map(SplitColumn::Named))
    }

    /// A warning for each column that looks like a split or a time, and is not read as one.
    pub(super) fn unread(&self, table: &Table) -> Vec<String> {
        let split = self.split.map(SplitColumn::column);
        let is_timed = self.times.is_some() || self.cut_files.is_some();
        let warning = |(column, name): (usize, &String)| {
            let example = quoted(table.values(column).next()?);
            let advice = if self.is_clip_or_text(column) || split == Some(column) {
                return None;
            } else if looks_like_split(name) {
                "if it is the split, name it `split`, and write train, val or test"
            } else if !is_timed && times::looks_like_time(name) {
                "if rows are segments of a video, name their times `start` and `end`"
            } else {
                return None;
            };
            Some(format!("the column {} ({example}, …) is not used; {advice}", quoted(name)))
        };
        table.header.iter().enumerate().filter_map(warning).collect()
    }
}

/// The groups of columns to read texts from. Names beat class numbers, and filled columns empty
/// ones.
fn best_texts(table: &Table, wanted: Wanted) -> Vec<Vec<usize>> {
    let mut groups = text_columns(&table.header, wanted);
    let is_name = |cell: &str| split_labels(cell).iter().any(|label| class_number(label).is_none());
    let is_free_text = |group: &[usize]| plain_name(&table.header[group[0]]) == "text";
    let is_empty = |group: &[usize]| group.iter().all(|&own| table.values(own).next().is_none());
    let has_names = |group: &[usize]| group.iter().any(|&own| table.values(own).any(is_name));
    if wanted != Wanted::Captions {
        groups
            .sort_by_cached_key(|group| (is_empty(group), !has_names(group), is_free_text(group)));
        let numbers = groups.first().filter(|best| !has_names(best));
        if let Some(column) = numbers.and_then(|best| names_beside_numbers(table, best[0])) {
            return vec![vec![column]];
        }
    }
    let is_json = matches!(table.origin, Origin::Json | Origin::JsonLines);
    // Beside labels, a `text` is a caption.
    let alternatives = groups.iter().skip(1).take_while(|group| is_json && !is_free_text(group));
    groups.truncate(1 + alternatives.count());
    groups
}

/// The column `name`, if it holds class names: another column names the clips, and it corresponds
/// one to one with the column of class `numbers`, of which some repeat.
fn names_beside_numbers(table: &Table, numbers: usize) -> Option<usize> {
    let clips = names::clip_column(&table.header);
    let name = table.column(&["name"]).filter(|&name| clips != Some(name))?;
    let count = |first: usize, second: usize| {
        BTreeSet::from_iter(table.rows.iter().map(|row| (row.cell(first), row.cell(second)))).len()
    };
    let pairs = count(numbers, name);
    let is_one_to_one = count(numbers, numbers) == pairs && count(name, name) == pairs;
    (pairs < table.rows.len() && is_one_to_one).then_some(name)
}

impl SplitColumn {
    fn column(self) -> usize {
        let (Self::Named(column) | Self::Flag(column, _)) = self;
        column
    }

    pub(super) fn read(self, row: &Row) -> Parsed<Option<Split>> {
        let cell = row.cell(self.column());
        let (split, expected) = match self {
            _ if cell.is_empty() => return Ok(None),
            Self::Named(_) => (Split::of_cell(cell), "train, val or test"),
            Self::Flag(_, if_true) => match cell.to_lowercase().as_str() {
                "true" | "yes" | "1" => (Some(if_true), ""),
                "false" | "no" | "0" if if_true == Split::Train => (Some(Split::Test), ""),
                "false" | "no" | "0" => (Some(Split::Train), ""),
                _ => (None, "true or false"),
            },
        };
        let unknown = || format!("the split {} is unknown; write {expected}", quoted(cell));
        split.map(Some).ok_or_else(unknown)
    }
}
