//! Tables from delimited text and from workbooks: finds the header, or makes one up.

use std::path::Path;

use base::{Error, Result, quoted};

use super::label_cells::class_number;
use super::names::{self, clip_column, text_columns};
use super::reading::lacking;
use super::time_cells::is_seconds;
use super::{Origin, Parsed, Table, Wanted, times};
use crate::inputs::ids::is_media_file;
use crate::inputs::json::is_json;
use crate::inputs::table::{
    HEADER_SEARCH_ROWS, Row, column_named, count_filled, find_layout, plain_name, rows, tab_cells,
};
use crate::inputs::workbook::{Sheet, read_sheets};
use crate::inputs::{ConceptKind, Split};

const AVA_COLUMNS: [&str; 8] =
    ["video_id", "timestamp", "x1", "y1", "x2", "y2", "action_id", "person_id"];

fn is_header(row: &Row, wanted: Wanted) -> bool {
    let has_times = || row.cells.iter().any(|cell| times::is_time(cell));
    clip_column(&row.cells).is_some()
        && row.cells.iter().all(|cell| !cell.contains('\t'))
        && (!text_columns(&row.cells, wanted).is_empty()
            || (wanted == Wanted::Clips && has_times()))
}

pub(super) fn of_text(path: &Path, text: &str, wanted: Wanted) -> Result<Table> {
    let (mut delimiter, header) = find_layout(path, text, |row| is_header(row, wanted))?;
    // Sentences hold commas, so captions without a header are separated by tabs.
    let first = rows(path, text, delimiter).flatten().find(|row| row.width > 1);
    let has_header = header.is_some() || first.is_some_and(|row| is_partial_header(&row));
    if wanted == Wanted::Captions && !has_header {
        delimiter = b'\t';
    }
    table(path, rows(path, text, delimiter).collect::<Result<_>>()?, Origin::Text, wanted)
}

/// Every sheet that has a header, or else the first.
pub(super) fn of_workbook(
    path: &Path,
    wanted: Wanted,
    warnings: &mut Vec<String>,
) -> Result<Vec<Table>> {
    let has_header = |sheet: &Sheet| {
        sheet.rows.iter().take(HEADER_SEARCH_ROWS).any(|row| is_header(row, wanted))
    };
    let (mut sheets, mut others): (Vec<_>, Vec<_>) =
        read_sheets(path)?.into_iter().partition(has_header);
    if sheets.is_empty() && !others.is_empty() {
        sheets.push(others.remove(0));
    }
    let reason = format!("it has no header with `clip` and `{}`", wanted.noun());
    let unused =
        |sheet: &Sheet| format!("the sheet {} is not used, as {reason}", quoted(&sheet.name));
    warnings.extend(others.iter().map(unused));
    let table = |Sheet { name, rows }| table(path, rows, Origin::Sheet(name), wanted);
    sheets.into_iter().map(table).collect()
}

/// A first row that names some column that we know, though not all that are needed.
fn is_partial_header(row: &Row) -> bool {
    clip_column(&row.cells[..1]).is_some()
        || row.cells.iter().any(|cell| names::is_clip(&plain_name(cell)) && cell.len() > 5)
        || column_named(&row.cells, &["label", "labels", "caption", "captions"]).is_some()
}

fn table(path: &Path, mut rows: Vec<Row>, origin: Origin, wanted: Wanted) -> Result<Table> {
    let error = |row: &Row, problem: String| origin.error(path, row.line, problem);
    let first = rows.iter().position(|row| row.cells.len() > 1);
    let index = (rows.iter().take(HEADER_SEARCH_ROWS).position(|row| is_header(row, wanted)))
        .or(first.filter(|&first| first < HEADER_SEARCH_ROWS && is_partial_header(&rows[first])));
    let (header, width, advice) = match index {
        Some(index) => {
            let body = rows.split_off(index + 1);
            let top = rows.remove(index);
            let header = completed(&top, wanted).map_err(|problem| error(&top, problem))?;
            let filled = count_filled(&top.cells);
            let is_data =
                |row: &&Row| count_filled(&row.cells) >= filled && !row.cell(0).ends_with(':');
            if let Some(row) = rows.iter().find(is_data) {
                return Err(error(row, "this row is above the header; move or remove it".into()));
            }
            rows = body;
            // Joined files repeat their header.
            rows.retain(|row| row.cells != top.cells);
            let width = if origin == Origin::Text { top.width } else { usize::MAX };
            let advice =
                "put quotes, with no space before them, around a cell that holds the separator";
            (header, width, advice)
        }
        None => {
            let needs_two = origin == Origin::Text && wanted != Wanted::Clips;
            if let Some(row) = rows.iter().find(|row| needs_two && row.width == 1) {
                let (cell, forms) = (quoted(row.cell(0)), wanted.forms());
                return Err(error(row, format!("found {cell}, which is one cell; {forms}")));
            }
            let names = implied_header(&rows, wanted);
            let header = Vec::from_iter(names.iter().map(|&name| name.into()));
            (header, names.len(), "add a header that names the columns, such as clip,label,split")
        }
    };
    if let Some(row) = rows.iter().find(|row| row.cells.len() > width) {
        let found = row.cells.len();
        return Err(error(row, format!("expected at most {width} cells, found {found}; {advice}")));
    }
    Ok(Table { header, rows, origin })
}

/// The header's names. If none names the clip and only one is unknown, that one becomes `clip`.
fn completed(row: &Row, wanted: Wanted) -> Parsed<Vec<String>> {
    let mut header = row.cells.clone();
    if text_columns(&header, wanted).is_empty() && wanted != Wanted::Clips {
        return Err(lacking(wanted.noun(), &header));
    }
    let is_known = |name: &str| {
        names::is_text(name)
            || column_named(&[name], names::KINDS).is_some()
            || names::looks_like_split(name)
            || times::is_time(name)
    };
    if clip_column(&header).is_none() {
        match Vec::from_iter((0..header.len()).filter(|&column| !is_known(&header[column])))[..] {
            [column] => header[column] = "clip".into(),
            _ => return Err(lacking("clip", &header)),
        }
    }
    Ok(header)
}

/// The columns of a table without a header, by what most of its first rows hold.
fn implied_header(rows: &[Row], wanted: Wanted) -> Vec<&'static str> {
    let sample = &rows[..rows.len().min(HEADER_SEARCH_ROWS)];
    let holds = |columns: std::ops::Range<usize>, test: &dyn Fn(&str) -> bool| {
        let fits = |row: &&Row| columns.clone().all(|column| test(row.cell(column)));
        2 * sample.iter().filter(fits).count() > sample.len()
    };
    let is_fraction = |cell: &str| cell.parse().is_ok_and(|edge: f64| (0.0..=1.0).contains(&edge));
    if wanted != Wanted::Captions && holds(1..2, &is_seconds) && holds(2..6, &is_fraction) {
        return AVA_COLUMNS.into();
    }
    let is_number = |cell: &str| class_number(cell).is_some();
    let is_name = |cell: &str| {
        cell.contains(char::is_alphabetic)
            && ConceptKind::named(cell).is_err()
            && Split::of_cell(cell).is_none()
    };
    let mut header = match wanted.noun() {
        text if holds(2..4, &is_seconds) && !holds(1..2, &is_seconds) => {
            vec!["clip", text, "start", "end"]
        }
        text if holds(1..3, &is_seconds) => vec!["clip", "start", "end", text],
        "label" if holds(1..2, &is_number) && holds(2..3, &is_name) => {
            vec!["clip", "class_id", "label"]
        }
        "label" if holds(1..2, &is_name) && holds(2..3, &is_number) => {
            vec!["clip", "label", "class_id"]
        }
        text => vec!["clip", text],
    };
    if holds(header.len()..header.len() + 1, &|cell| Split::of_cell(cell).is_some()) {
        header.push("split");
    } else if wanted != Wanted::Captions {
        header.push("kind");
    }
    header
}

/// If the text opens with a code fence, or a comment before JSON: that line's number, and the rest.
fn wrapping(text: &str) -> Option<(usize, &str)> {
    let start = text.trim_start();
    let (first, rest) = start.split_once('\n')?;
    let line = 1 + text[..text.len() - start.len()].matches('\n').count();
    (first.starts_with("```") || (first.starts_with("//") && is_json(rest))).then_some((line, rest))
}

pub(super) fn refuse_wrapping(path: &Path, text: &str) -> Result<()> {
    let problem = "this line is a code fence or a comment, and not data; remove such lines";
    wrapping(text).map_or(Ok(()), |(line, _)| Err(Error::at_line(path, line, problem)))
}

/// Whether a file with this `start` holds captions by clip, and not bare sentences.
pub(in crate::inputs) fn holds_captions(path: &Path, start: &str) -> bool {
    let start = wrapping(start).map_or(start, |(_, rest)| rest);
    // "[music] a man sings" is a sentence.
    let is_opening = |letter: char| "[{".contains(letter) || letter.is_whitespace();
    let opens_with_key = start.trim_start_matches(is_opening).starts_with('"');
    // An id is one word, or a file's name. A table with commas and no header is refused later,
    // rather than read as sentences that start oddly.
    let is_code = |id: &str| !id.contains(' ') && id.contains(char::is_numeric);
    let has_id = |line: &&str| match &tab_cells(line)[..] {
        [id, _, ..] => !id.is_empty() && (!id.contains(' ') || is_media_file(id)),
        _ => line.split_once([',', ';']).is_some_and(|(id, _)| is_code(id)),
    };
    let lines = start.lines().filter(|line| !line.trim().is_empty()).take(HEADER_SEARCH_ROWS);
    // Sentences have commas too, but a header's cells are names, and it is near the top.
    let is_near_top = |row: &Row| {
        start.lines().take(row.line).filter(|line| !line.trim().is_empty()).count() <= 6
    };
    let is_caption_header = |row: &Row| {
        is_header(row, Wanted::Captions)
            && row.cells.iter().all(|cell| cell.split(' ').count() <= 3)
            && is_near_top(row)
    };
    (is_json(start) && opens_with_key)
        || 2 * lines.clone().filter(has_id).count() > lines.count()
        || find_layout(path, start, is_caption_header).is_ok_and(|(_, header)| header.is_some())
}
