//! From a table's rows to records.

use std::path::Path;

use base::{Result, examples, quoted};

use super::columns::{Columns, CutFiles};
use super::label_cells::{split_labels, timed_labels};
use super::names::{NOUNS, VERBS, clip_column};
use super::{Origin, Parsed, Record, Records, Table, Text, Wanted, documents};
use crate::inputs::ids::{ClipName, Timing, is_media_file, split_stretch_id};
use crate::inputs::table::{Row, plain_name, unguarded};
use crate::inputs::{ConceptKind, Split};

/// Published data sets have a few rows that end before they start. Up to one in so many is left
/// out; more mean that the columns are not what they seem.
const ROWS_PER_BAD_SEGMENT: usize = 100;

struct RowReader<'a> {
    table: &'a Table,
    columns: Columns,
    wanted: Wanted,
    /// Charades joins a clip's captions with semicolons.
    is_charades: bool,
    /// The first cell that was read as several labels.
    multi_label_cell: Option<&'a str>,
}

impl Records {
    pub(super) fn add_table(&mut self, path: &Path, table: Table, wanted: Wanted) -> Result<()> {
        let table = documents::with_cells_unpacked(path, table, wanted)?;
        let Some(first) = table.rows.first().map(|row| row.line) else { return Ok(()) };
        let error = |line: usize, problem: String| table.origin.error(path, line, problem);
        let columns = Columns::of(&table, wanted).map_err(|problem| error(first, problem))?;
        if clip_column(&table.header).is_none() {
            return Err(error(first, lacking("clip", &table.header)));
        }
        if columns.texts.is_empty() && wanted != Wanted::Clips {
            return Err(error(first, lacking(wanted.noun(), &table.header)));
        }
        self.warnings.extend(columns.unread(&table));
        self.warnings.extend(columns.times.as_ref().and_then(|times| times.warning(&table)));
        if columns.cut_files == Some(CutFiles::Kinetics) {
            self.is_kinetics = true;
            let fix = "for whole videos, name the columns `start` and `end`";
            self.notes.push(format!("Kinetics' files are taken to be cut at its times; {fix}"));
        }
        let rows = self.in_english(&table.rows, columns.language);
        let is_charades = table.column(&["script"]).and(table.column(&["descriptions"])).is_some();
        let mut reader =
            RowReader { table: &table, columns, wanted, is_charades, multi_label_cell: None };
        let mut records = Vec::new();
        for row in rows {
            reader.add(row, &mut records).map_err(|problem| error(row.line, problem))?;
        }

        let is_backwards = |record: &mut Record| record.clip.timing.is_some_and(Timing::is_empty);
        let backwards: Vec<Record> = records.extract_if(.., is_backwards).collect();
        if let Some(record) = backwards.first() {
            let id = quoted(&record.clip.key());
            let problem = format!("the segment {id} does not end after it starts");
            let line = record.line.unwrap_or(first);
            if backwards.len() * ROWS_PER_BAD_SEGMENT > records.len() {
                return Err(error(line, problem + "; correct its times"));
            }
            let count = backwards.len();
            self.warnings.push(format!("left out {count} rows, such as {}", error(line, problem)));
        }
        let unmarked = records.iter().filter(|record| record.split.is_none());
        let unmarked = Vec::from_iter(unmarked.map(|record| &record.clip.id));
        if !unmarked.is_empty() && unmarked.len() < records.len() {
            let problem = format!("{} rows have no split", unmarked.len());
            let ids = examples(&unmarked);
            self.warnings.push(format!("{problem}, and count as training rows ({ids})"));
        }
        let has_commas = |cell: &&str| cell.contains(',') && !cell.starts_with('[');
        if let Some(cell) = reader.multi_label_cell.filter(has_commas).map(quoted) {
            let fix = r#"to keep a name whole, write it as ["a, b"]"#;
            self.notes.push(format!("cells such as {cell} are read as several labels; {fix}"));
        }
        for record in &mut records {
            record.line = record.line.filter(|_| table.origin != Origin::Json);
            if let Origin::Sheet(name) = &table.origin {
                record.split = record.split.or(Split::of_cell(name));
            }
        }
        self.rows.extend(records);
        Ok(())
    }

    /// Of captions in English and in other languages, only the English ones.
    fn in_english<'a>(&mut self, rows: &'a [Row], language: Option<usize>) -> Vec<&'a Row> {
        let is_english = |row: &&Row| {
            let name = language.map_or(String::new(), |column| row.cell(column).to_lowercase());
            ["", "en", "eng", "english"].contains(&name.split(['-', '_', ' ']).next().unwrap_or(""))
        };
        let (english, others): (Vec<&Row>, Vec<&Row>) = rows.iter().partition(is_english);
        if english.is_empty() {
            return others;
        }
        if !others.is_empty() {
            self.notes.push(format!("left out {} captions that are not in English", others.len()));
        }
        english
    }
}

pub(super) fn lacking(column: &str, header: &[String]) -> String {
    format!("there is no {column} among the fields ({}); name one `{column}`", examples(header))
}

impl<'a> RowReader<'a> {
    fn add(&mut self, row: &'a Row, records: &mut Vec<Record>) -> Parsed<()> {
        let mut record = Record {
            clip: self.clip(row)?,
            split: self.columns.split.map(|column| column.read(row)).transpose()?.flatten(),
            line: Some(row.line),
            ..Record::default()
        };
        let is_filled =
            |group: &&Vec<usize>| group.iter().any(|&column| !row.cell(column).is_empty());
        let before = records.len();
        for column in self.columns.texts.iter().find(is_filled).cloned().unwrap_or_default() {
            let cell = unguarded(row.cell(column));
            if self.wanted == Wanted::Captions {
                record.texts.extend(self.captions(cell, &record.clip)?);
                continue;
            }
            let kind = self.kind(row, column)?;
            let text = |label: &str| Text::new(label, kind);
            if let Some(labels) = timed_labels(cell).filter(|_| record.clip.timing.is_none()) {
                records.extend(labels.into_iter().map(|(label, timing)| Record {
                    clip: ClipName { timing: Some(timing), ..record.clip.clone() },
                    texts: vec![text(label)],
                    ..record.clone()
                }));
            } else if self.columns.cut_files == Some(CutFiles::Kinetics) && !cell.is_empty() {
                record.texts.push(text(cell));
            } else {
                let labels = split_labels(cell);
                self.multi_label_cell =
                    self.multi_label_cell.or(Some(cell).filter(|_| labels.len() > 1));
                record.texts.extend(labels.iter().map(|label| text(label)));
            }
        }
        // A caption that is to be scored may be empty.
        if self.wanted == Wanted::Captions && record.texts.is_empty() {
            record.texts.push(Text { text: String::new(), kind: None });
        }
        if records.len() == before || !record.texts.is_empty() {
            records.push(record);
        }
        Ok(())
    }

    fn clip(&self, row: &Row) -> Parsed<ClipName> {
        let Columns { files, clips, segments, videos, vague_ids, .. } = &self.columns;
        let filled = |columns: &[usize]| {
            columns.iter().map(|&column| unguarded(row.cell(column))).find(|cell| !cell.is_empty())
        };
        let timing =
            self.columns.times.as_ref().map(|times| times.read(row)).transpose()?.flatten();
        let (file, own, video) = (filled(files), filled(clips), filled(videos));
        let (id, cut_id) = match timing {
            Some(_) if video.or(file).is_some() => (video, own.or(filled(segments))),
            _ => (own.or(video), None),
        };
        // A number in `id` must not stand in for a name that one row lacks.
        let has_names = [files, clips, videos].iter().any(|columns| !columns.is_empty());
        let vague = filled(vague_ids).filter(|id| !has_names || id.parse::<u64>().is_err());
        let name =
            file.or(id).or(vague).ok_or("the row names no clip; add one, or remove the row")?;
        if name.contains('\n') {
            return Err("the clip's cell runs past the line; remove the line break".into());
        }
        let is_number = self.columns.coco_number.is_some_and(|column| row.cell(column) == name);
        let segment = split_stretch_id(name).filter(|_| timing.is_some());
        let mut clip = ClipName {
            id: segment.map_or(name, |(video, _)| video).into(),
            alias: id.filter(|&id| is_number || id != name).map(String::from),
            timing,
            cut_id: cut_id.map(String::from),
        };
        let time = |name: &str| self.table.column(&[name]).map_or("", |column| row.cell(column));
        match self.columns.cut_files {
            Some(CutFiles::Msvd) => clip.id = format!("{name}_{}_{}", time("start"), time("end")),
            Some(CutFiles::Kinetics) if file.is_none() => {
                let times = ["timestart", "timeend"].map(|name| time(name).parse::<u32>());
                if let [Ok(start), Ok(end)] = times {
                    clip.id = format!("{name}_{start:06}_{end:06}");
                    clip.alias = Some(name.into());
                }
            }
            _ => clip.id.truncate(without_flickr_number(&clip.id).len()),
        }
        Ok(clip)
    }

    fn kind(&self, row: &Row, column: usize) -> Parsed<Option<ConceptKind>> {
        let stated = self.columns.kind.map(|kind| row.cell(kind)).filter(|cell| !cell.is_empty());
        let name = plain_name(&self.table.header[column]);
        let implied = (VERBS.contains(&&*name).then_some(ConceptKind::Action))
            .or(NOUNS.contains(&&*name).then_some(ConceptKind::Object));
        Ok(stated.map(ConceptKind::named).transpose()?.or(implied))
    }

    fn captions(&self, cell: &str, clip: &ClipName) -> Parsed<Vec<Text>> {
        let inside_brackets = cell.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        if inside_brackets.is_some_and(|inside| inside.trim_start().starts_with(['"', '\''])) {
            let (id, fix) = (quoted(&clip.id), "store a JSON list, or one caption a line");
            return Err(format!(
                "the caption of clip {id} is one string that looks like a list; {fix}"
            ));
        }
        let captions = cell.split(|letter| self.is_charades && letter == ';').map(str::trim);
        let text = |caption| Text::new(caption, None);
        Ok(captions.filter(|caption| !caption.is_empty()).map(text).collect())
    }
}

/// Flickr numbers an image's captions: `1000.jpg#0`. One of its images is `2258277193.jpg.1`.
fn without_flickr_number(id: &str) -> &str {
    let is_file = |name: &str| is_media_file(name.trim_end_matches(".1"));
    id.rsplit_once('#')
        .filter(|(name, number)| is_file(name) && number.parse::<u32>().is_ok())
        .map_or(id, |split| split.0)
}
