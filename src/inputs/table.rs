//! Reads delimited text as spreadsheets save it, and writes CSV that a spreadsheet will not alter.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::io;
use std::path::Path;

use base::{Error, Result};

use super::ids::is_media_file;
use super::text::TextFile;
use super::workbook::read_sheets;

pub(super) const DELIMITERS: [u8; 3] = *b"\t;,";
pub(super) const HEADER_SEARCH_ROWS: usize = 20;

/// A row that has at least one filled cell. Cells are trimmed; empty ones at the end are cut.
pub(super) struct Row {
    pub(super) line: usize,
    pub(super) cells: Vec<String>,
    /// The number of cells before the empty ones were cut.
    pub(super) width: usize,
}

impl Row {
    pub(super) fn new(line: usize, mut cells: Vec<String>) -> Self {
        let width = cells.len();
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        Self { line, cells, width }
    }

    pub(super) fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }
}

pub(super) fn count_filled(cells: &[String]) -> usize {
    cells.iter().filter(|cell| !cell.is_empty()).count()
}

/// The column headed by the earliest of `names`, ignoring case, spaces and punctuation.
pub(super) fn column_named(header: &[impl AsRef<str>], names: &[&str]) -> Option<usize> {
    names.iter().find_map(|name| header.iter().position(|cell| plain_name(cell.as_ref()) == *name))
}

/// A column's name as it is compared: `Video ID` is `videoid`.
pub(super) fn plain_name(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase()).collect()
}

pub(super) type Rows<'a> = Box<dyn Iterator<Item = Result<Row>> + 'a>;

pub(super) fn rows<'a>(path: &'a Path, text: &'a str, delimiter: u8) -> Rows<'a> {
    let rows: Rows = match delimiter {
        b'\t' => Box::new(tab_rows(text).map(Ok)),
        _ => csv_rows(path, text, delimiter),
    };
    Box::new(rows.filter(|row| !row.as_ref().is_ok_and(|row| row.cells.is_empty())))
}

/// The rows of a small table that people type, or keep in a workbook, less comments after `#`.
pub(super) fn typed_rows(file: TextFile, is_header: impl Fn(&Row) -> bool) -> Result<Vec<Row>> {
    let is_comment = |line: &str| line.trim_start().trim_start_matches('"').starts_with('#');
    let path = &file.path().to_owned();
    if file.is_workbook() {
        let rows = read_sheets(path)?.into_iter().flat_map(|sheet| sheet.rows);
        return Ok(rows.filter(|row| !is_comment(row.cell(0))).collect());
    }
    // Comments are removed before the table is parsed, since they may hold a stray quote.
    let text = file.text()?;
    let lines = Vec::from_iter(text.lines().map(|line| if is_comment(line) { "" } else { line }));
    let text = lines.join("\n") + "\n";
    let (delimiter, _) = find_layout(path, &text, is_header)?;
    rows(path, &text, delimiter).collect()
}

fn csv_rows<'a>(path: &'a Path, text: &'a str, delimiter: u8) -> Rows<'a> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    Box::new(builder.from_reader(text.as_bytes()).into_records().map(move |record| {
        let record = record.map_err(|cause| Error::in_file(path, cause.to_string()))?;
        // A record's position is that of the blank lines before it.
        let (byte, line) = record.position().map_or((0, 1), |at| (at.byte(), at.line()));
        let rest = text.get(byte as usize..).unwrap_or_default();
        let source = rest.trim_start_matches('\n');
        let line = line as usize + rest.len() - source.len();
        if has_open_quote(&record, source, delimiter.into()) {
            let problem = "a quote opens on this line and is not closed on it, so the next rows \
                           would become one cell; close the quote, or remove it";
            return Err(Error::at_line(path, line, problem));
        }
        Ok(Row::new(line, record.iter().map(|cell| unquoted(cell).into()).collect()))
    }))
}

/// The csv crate lets an open quote run on. A cell may hold a line break only if `source`, the
/// text from the record's start, quotes it properly, and none of its lines looks like a row.
fn has_open_quote(record: &csv::StringRecord, source: &str, delimiter: char) -> bool {
    let longest = 2 * record.as_slice().len() + 3 * record.len();
    let source = &source[..source.floor_char_boundary(longest)];
    let is_id =
        |id: &str| is_media_file(id) || (!id.contains(' ') && id.contains(char::is_numeric));
    let is_row = |line: &str| {
        let cells: Vec<&str> = line.split(delimiter).collect();
        // In a sentence, a space follows the comma.
        let starts_with_word = || !cells[0].contains(' ') && !cells[1].starts_with(' ');
        cells.len() >= record.len().max(2) && (is_id(cells[0]) || starts_with_word())
    };
    record.iter().filter(|cell| cell.contains('\n')).any(|cell| {
        !source.contains(&format!("\"{}\"", cell.replace('"', "\"\"")))
            || cell.lines().skip(1).any(is_row)
    })
}

/// Sentences often hold a stray quote. So a quote spans lines only if it closes before the next
/// tab, as when a spreadsheet saves a cell with a line break.
fn tab_rows(text: &str) -> impl Iterator<Item = Row> {
    const LONGEST_QUOTED_CELL: usize = 4096;
    let quoted_length = |rest: &str| {
        let inside = rest.strip_prefix('"')?;
        let near = &inside[..inside.floor_char_boundary(LONGEST_QUOTED_CELL)];
        let field = near.split('\t').next()?;
        let end = field.find("\"\n").or(field.strip_suffix('"').map(str::len))?;
        let ends_cell = inside[end + 1..].starts_with(['\t', '\n']);
        (ends_cell && !field[..end].replace("\"\"", "").contains('"')).then_some(end + 2)
    };
    let (mut rest, mut next_line) = (text, 1);
    std::iter::from_fn(move || {
        let (line, mut cells) = (next_line, Vec::new());
        while !rest.is_empty() {
            let length = quoted_length(rest).or_else(|| rest.find(['\t', '\n']));
            let (cell, after) = rest.split_at(length.unwrap_or(rest.len()));
            next_line += cell.matches('\n').count();
            cells.push(unquoted(cell).into_owned());
            rest = after.get(1..).unwrap_or_default();
            if !after.starts_with('\t') {
                break;
            }
        }
        next_line += 1;
        (!cells.is_empty()).then(|| Row::new(line, cells))
    })
}

/// The delimiter that reveals a header, with that header; or else the one that splits most rows.
pub(super) fn find_layout(
    path: &Path,
    text: &str,
    is_header: impl Fn(&Row) -> bool,
) -> Result<(u8, Option<Row>)> {
    let (mut counts, mut error) = (Vec::new(), None);
    for delimiter in DELIMITERS {
        let mut split_rows = 0;
        for row in rows(path, text, delimiter).take(HEADER_SEARCH_ROWS) {
            match row {
                Ok(row) if is_header(&row) => return Ok((delimiter, Some(row))),
                Ok(row) => split_rows += usize::from(row.width > 1),
                // It may be the delimiter that is wrong.
                Err(cause) => error = Some(cause),
            }
        }
        // On a tie a tab wins, and then the earliest: in `a,dog;cat` the semicolon separates
        // labels.
        let first_at = if delimiter == b'\t' { Some(0) } else { text.find(char::from(delimiter)) };
        counts.push((split_rows, Reverse(first_at), delimiter));
    }
    // `|` is a delimiter only if it reveals a header; otherwise it more likely separates labels.
    let with_bars = rows(path, text, b'|').take(HEADER_SEARCH_ROWS).flatten().find(is_header);
    if let Some(header) = with_bars {
        return Ok((b'|', Some(header)));
    }
    match (counts.into_iter().max(), error) {
        (Some((1.., _, delimiter)), _) => Ok((delimiter, None)),
        (_, Some(error)) => Err(error),
        _ => Ok((b',', None)),
    }
}

/// The cells of a tab-separated line, less the empty ones at its end. Quotes never span lines
/// here, since sentences often hold a stray one.
pub(super) fn tab_cells(line: &str) -> Vec<Cow<'_, str>> {
    line.trim_end().split_terminator('\t').map(unquoted).collect()
}

/// A cell without its padding, or the quotes that a spreadsheet put around all of it.
pub(super) fn unquoted(cell: &str) -> Cow<'_, str> {
    let cell = cell.trim();
    quoted_cell(cell).map_or(cell.into(), |inner| inner.trim().to_owned().into())
}

/// The text inside a cell that is wholly in quotes.
pub(super) fn quoted_cell(cell: &str) -> Option<String> {
    let inner = cell.strip_prefix('"')?.strip_suffix('"')?;
    (!inner.replace("\"\"", "").contains('"')).then(|| inner.replace("\"\"", "\""))
}

/// Writes CSV whose cells are all [`guarded`].
pub(crate) fn write_table<const WIDTH: usize>(
    header: [&str; WIDTH],
    rows: impl IntoIterator<Item = [String; WIDTH]>,
    out: impl io::Write,
) -> io::Result<()> {
    let rows = rows.into_iter().map(|row| row.map(|cell| guarded(&cell).into_owned()));
    write_figures(header, rows, out)
}

/// Writes CSV without [`guarded`], for cells that we made and a spreadsheet may read as numbers.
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
    // A value such as `'=a` is guarded too, so that `unguarded` cannot strip its own apostrophe.
    let value = value.trim_start_matches('\'').trim_start();
    let is_number = value.starts_with(|c: char| c.is_ascii_digit()) && value.parse::<f64>().is_ok();
    let is_short_integer = value.parse::<u32>().is_ok_and(|number| number.to_string() == value);
    value.starts_with(['=', '+', '-', '@']) || (is_number && !is_short_integer)
}
