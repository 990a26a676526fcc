//! Captions in lines of `id<TAB>text`, and in tables with a header.

use std::borrow::Cow;
use std::path::Path;

use super::captions::{CaptionList, FORMS};
use super::ids::{IMAGE_ENDINGS, has_ending, without_media_ending};
use super::table::{
    CLIP_HEADERS, HEADER_SEARCH_ROWS, Row, column_named, rows, tab_cells, unguarded,
};
use crate::{Error, Result};

pub(super) const CAPTION_HEADERS: &[&str] =
    &["caption", "captions", "text", "sentence", "description", "comment"];

fn is_header(cells: &[impl AsRef<str>]) -> bool {
    column_named(cells, CLIP_HEADERS).is_some() && column_named(cells, CAPTION_HEADERS).is_some()
}

/// The header of a table with commas or semicolons, and which it has.
fn csv_header(path: &Path, text: &str) -> Option<(u8, Row)> {
    [b',', b';'].into_iter().find_map(|delimiter| {
        let mut first: Vec<Row> =
            rows(path, text, delimiter).take(HEADER_SEARCH_ROWS).flatten().collect();
        let place = first.iter().position(|row| is_header(&row.cells))?;
        let header = first.swap_remove(place);
        // Sentences have commas too, but a header's cells are names, and only a title is above it.
        let is_name = |cell: &String| !cell.contains('\t') && cell.split(' ').count() <= 3;
        let has_only_title =
            place <= 3 && first[..place].iter().all(|row| row.cells.len() < header.cells.len());
        (has_only_title && header.cells.iter().all(is_name)).then_some((delimiter, header))
    })
}

/// Whether a file that starts so holds captions by clip, and not bare sentences.
pub(super) fn is_table(path: &Path, start: &str) -> bool {
    let rows: Vec<_> = start
        .lines()
        .map(tab_cells)
        .filter(|cells| !cells.is_empty())
        .take(HEADER_SEARCH_ROWS)
        .collect();
    // An id is one word, or a file's name.
    let has_id = |cells: &&Vec<Cow<str>>| {
        cells.len() > 1
            && !cells[0].is_empty()
            && (!cells[0].contains(' ') || without_media_ending(&cells[0]) != cells[0])
    };
    // A table without a header is refused later, rather than read as sentences that start oddly.
    let has_id_and_comma = |cells: &&Vec<Cow<str>>| {
        let first = cells[0].split_once([',', ';']).map_or("", |split| split.0);
        !first.contains(' ') && first.contains(char::is_numeric)
    };
    2 * rows.iter().filter(|cells| has_id(cells) || has_id_and_comma(cells)).count() > rows.len()
        || rows.iter().any(|cells| is_header(cells))
        || csv_header(path, start).is_some()
}

pub(super) fn read(path: &Path, text: &str, list: &mut CaptionList) -> Result<()> {
    match csv_header(path, text) {
        Some((delimiter, header)) => from_csv(path, text, delimiter, &header, list),
        None => from_lines(path, text, list),
    }
}

fn from_lines(path: &Path, text: &str, list: &mut CaptionList) -> Result<()> {
    let mut rows = text.lines().zip(1..).map(|(line, number)| (line, tab_cells(line), number));
    // A title, which fills at most one cell of its line, may stand above a header.
    let header =
        rows.clone().find(|(_, cells, _)| cells.len() > 1).filter(|(_, cells, _)| is_header(cells));
    let (header, header_line) = header.map(|(_, cells, line)| (cells, line)).unwrap_or_default();
    let id_column = column_named(&header, CLIP_HEADERS).unwrap_or(0);
    let text_column = column_named(&header, CAPTION_HEADERS).unwrap_or(1);
    let columns = header.len().max(2);
    rows.try_for_each(|(line, cells, number)| {
        let cell = |column: usize| cells.get(column).map_or("", |cell| cell);
        let outcome = if number < header_line || cells.is_empty() || cells == header {
            Ok(())
        } else if line.contains('\t') && cells.len() <= columns {
            list.add(without_flickr_number(cell(id_column)), cell(text_column))
        } else {
            let found = cells.len();
            Err(format!("expected {columns} columns separated by tabs, found {found}; {FORMS}"))
        };
        outcome.map_err(|problem| Error::at_line(path, number, problem))
    })
}

/// Flickr numbers an image's captions: `1000.jpg#0`. One of its images is `2258277193.jpg.1`.
fn without_flickr_number(id: &str) -> &str {
    let is_image = |name: &str| has_ending(name.trim_end_matches(".1").as_ref(), IMAGE_ENDINGS);
    id.rsplit_once('#')
        .filter(|(name, number)| is_image(name) && number.parse::<u32>().is_ok())
        .map_or(id, |split| split.0)
}

/// MSVD's table names a clip by its video, start and end, and holds many languages.
fn from_csv(
    path: &Path,
    text: &str,
    delimiter: u8,
    header: &Row,
    list: &mut CaptionList,
) -> Result<()> {
    let column = |names: &[&str]| column_named(&header.cells, names);
    let (language, split) = (column(&["language"]), column(&["split"]));
    let times = column(&["start"]).zip(column(&["end"])).filter(|_| language.is_some());
    let (id_column, text_column) =
        (column(CLIP_HEADERS).unwrap_or(0), column(CAPTION_HEADERS).unwrap_or(1));
    // Columns without a name may come last, and `header` has lost them.
    let header_bytes = text.lines().nth(header.line - 1).unwrap_or_default().trim_end().bytes();
    let expected =
        header.cells.len() + header_bytes.rev().take_while(|&byte| byte == delimiter).count();
    for row in rows(path, text, delimiter) {
        let row = row?;
        if row.line < header.line || row.cells == header.cells {
            continue;
        }
        let name = language.map_or(String::new(), |column| row.cell(column).to_lowercase());
        if !["", "en", "eng", "english"]
            .contains(&name.split(['-', '_', ' ']).next().unwrap_or_default())
        {
            list.in_other_languages += 1;
            continue;
        }
        let fault = |problem| Error::at_line(path, row.line, problem);
        let found = row.cells.len();
        if found > expected {
            let separator = char::from(delimiter);
            return Err(fault(format!(
                "expected {expected} cells, found {found}; put quotes around a caption that holds \"{separator}\""
            )));
        }
        let mut id = unguarded(row.cell(id_column)).to_owned();
        if let Some((start, end)) = times {
            id += &format!("_{}_{}", row.cell(start), row.cell(end));
        }
        list.add(&id, row.cell(text_column)).map_err(fault)?;
        split.into_iter().for_each(|column| list.assign(&id, row.cell(column)));
    }
    Ok(())
}
