//! Cells as spreadsheets save them, and as they must be written to survive one.

use std::borrow::Cow;
use std::io;
use std::path::Path;

use crate::{Error, Result};

const DELIMITERS: [u8; 3] = *b"\t;,";
pub(super) const HEADER_SEARCH_ROWS: usize = 20;

/// A row that has at least one filled cell. Cells are trimmed; empty ones at the end are cut.
pub(super) struct Row {
    pub(super) line: usize,
    pub(super) cells: Vec<String>,
}

impl Row {
    pub(super) fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }
}

/// Headers of a column of clip ids, the most telling first.
#[rustfmt::skip]
pub(super) const CLIP_HEADERS: &[&str] = &[
    "clip", "clipid", "clipname", "videoid", "video", "videoname", "youtubeid", "imageid", "image",
    "filename", "file", "path", "id", "name",
];

/// The column headed by the earliest of `names`, ignoring case, spaces and punctuation.
pub(super) fn column_named(header: &[impl AsRef<str>], names: &[&str]) -> Option<usize> {
    names.iter().find_map(|name| header.iter().position(|cell| is_named(cell.as_ref(), name)))
}

fn is_named(cell: &str, name: &str) -> bool {
    cell.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase()).eq(name.chars())
}

pub(super) fn rows<'a>(
    path: &'a Path,
    text: &'a str,
    delimiter: u8,
) -> impl Iterator<Item = Result<Row>> + 'a {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    let records = builder.from_reader(text.as_bytes()).into_records();
    let rows = records.map(move |record| {
        let record = record.map_err(|cause| Error::in_file(path, cause.to_string()))?;
        // A record's position is that of the blank lines before it.
        let line = record.position().map_or(1, |position| {
            let rest = text.as_bytes().get(position.byte() as usize..).unwrap_or_default();
            position.line() as usize + rest.iter().take_while(|&&byte| byte == b'\n').count()
        });
        let mut cells: Vec<String> = record.iter().map(|cell| unquoted(cell).into()).collect();
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        Ok(Row { line, cells })
    });
    rows.filter(|row| !row.as_ref().is_ok_and(|row| row.cells.is_empty()))
}

/// The delimiter that shows a header, with that header; or else the one that splits most rows.
pub(super) fn find_layout(
    path: &Path,
    text: &str,
    is_header: impl Fn(&Row) -> bool,
) -> Result<(u8, Option<Row>)> {
    let mut best = (0, b',');
    for delimiter in DELIMITERS {
        let mut split_rows = 0;
        for row in rows(path, text, delimiter).take(HEADER_SEARCH_ROWS) {
            let row = row?;
            if is_header(&row) {
                return Ok((delimiter, Some(row)));
            }
            split_rows += usize::from(row.cells.len() > 1);
        }
        if split_rows > best.0 {
            best = (split_rows, delimiter);
        }
    }
    Ok((best.1, None))
}

/// The cells of a tab-separated line, less the empty ones at its end. Quotes never span lines
/// here, since sentences often hold a stray one.
pub(crate) fn tab_cells(line: &str) -> Vec<Cow<'_, str>> {
    line.trim_end().split_terminator('\t').map(unquoted).collect()
}

/// A cell without its padding, or the quotes that a spreadsheet put around all of it.
fn unquoted(cell: &str) -> Cow<'_, str> {
    let cell = cell.trim();
    match cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) if !inner.replace("\"\"", "").contains('"') => {
            inner.trim().replace("\"\"", "\"").into()
        }
        _ => cell.into(),
    }
}

/// Writes CSV whose cells are all [`guarded`].
pub(crate) fn write_table<const WIDTH: usize>(
    header: [&str; WIDTH],
    rows: impl IntoIterator<Item = [String; WIDTH]>,
    out: impl io::Write,
) -> io::Result<()> {
    write_figures(
        header,
        rows.into_iter().map(|row| row.map(|cell| guarded(&cell).into_owned())),
        out,
    )
}

/// Writes CSV whose cells are our own, and may be read as numbers.
pub(crate) fn write_figures<const WIDTH: usize>(
    header: [&str; WIDTH],
    rows: impl IntoIterator<Item = [String; WIDTH]>,
    out: impl io::Write,
) -> io::Result<()> {
    // The csv crate's own conversion would hide a closed pipe.
    let to_io = |error: csv::Error| match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    };
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(header).map_err(to_io)?;
    for row in rows {
        writer.write_record(row).map_err(to_io)?;
    }
    writer.flush()
}

/// Puts an apostrophe before what a spreadsheet would run as a formula or change as a number.
pub(crate) fn guarded(value: &str) -> Cow<'_, str> {
    if needs_guard(value) { format!("'{value}").into() } else { value.into() }
}

/// Undoes [`guarded`], and leaves other apostrophes alone.
pub(super) fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|value| needs_guard(value)).unwrap_or(cell)
}

fn needs_guard(value: &str) -> bool {
    // Looking past apostrophes keeps a value that has its own apart from a guarded one.
    let value = value.trim_start_matches('\'').trim_start();
    let is_number = value.starts_with(|c: char| c.is_ascii_digit()) && value.parse::<f64>().is_ok();
    let is_short_integer = value.parse::<u32>().is_ok_and(|number| number.to_string() == value);
    value.starts_with(['=', '+', '-', '@']) || (is_number && !is_short_integer)
}
