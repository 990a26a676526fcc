//! The sheets of an xlsx workbook, as rows of text.

use std::fs::File;
use std::path::Path;

use base::{Error, Result};
use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxError, open_workbook};

use super::table::Row;

const MAX_UNPACKED_BYTES: u128 = 512 << 20;
/// Rows are stored whole, so a cell far to the right costs memory in each.
const MAX_COLUMNS: usize = 256;

pub(super) struct Sheet {
    pub(super) name: String,
    pub(super) rows: Vec<Row>,
}

/// The sheets that are shown and not empty.
pub(super) fn read_sheets(path: &Path) -> Result<Vec<Sheet>> {
    let archive = zip::ZipArchive::new(File::open(path).map_err(Error::io(path))?).ok();
    if archive.and_then(|archive| archive.decompressed_size()) > Some(MAX_UNPACKED_BYTES) {
        let problem = "the workbook unpacks to over the limit of 512 MiB; save its table as CSV";
        return Err(Error::in_file(path, problem));
    }
    let unreadable = |cause: XlsxError| {
        let problem = format!("this cannot be read as an xlsx workbook ({cause})");
        Error::in_file(path, problem + "; save it as xlsx or CSV")
    };
    let mut workbook: Xlsx<_> = open_workbook(path).map_err(unreadable)?;
    let shown = workbook.sheets_metadata().iter().filter(|sheet| {
        sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet
    });
    let mut sheets = Vec::new();
    for name in Vec::from_iter(shown.map(|sheet| sheet.name.clone())) {
        let mut cells = workbook.worksheet_cells_reader(&name).map_err(unreadable)?;
        let mut rows: Vec<Row> = Vec::new();
        while let Some(cell) = cells.next_cell().map_err(unreadable)? {
            let ((row, column), text) = (cell.get_position(), text_of(cell.get_value()));
            let (line, column) = (row as usize + 1, column as usize);
            if text.is_empty() {
                continue;
            }
            if column >= MAX_COLUMNS {
                let problem = format!("the row is over the limit of {MAX_COLUMNS} columns");
                return Err(Error::at_line(path, line, problem + "; remove some"));
            }
            let mut row = rows.pop_if(|row| row.line == line).unwrap_or(Row::new(line, vec![]));
            row.width = row.width.max(column + 1);
            row.cells.resize(row.width, String::new());
            row.cells[column] = text;
            rows.push(row);
        }
        sheets.extend((!rows.is_empty()).then_some(Sheet { name, rows }));
    }
    Ok(sheets)
}

fn text_of(value: &DataRef) -> String {
    match value {
        DataRef::Empty => String::new(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(value) => value.to_string(),
        DataRef::SharedString(text) => text.trim().into(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.trim().into()
        }
        // A clock time is stored as a fraction of a day.
        DataRef::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
            let milliseconds = (time.as_f64() * 86_400_000.0).round() as u64;
            let (minutes, seconds) = (milliseconds / 60_000, (milliseconds % 60_000) as f64 / 1e3);
            format!("{}:{:02}:{seconds:06.3}", minutes / 60, minutes % 60)
        }
        DataRef::DateTime(time) => {
            let (year, month, day, ..) = time.to_ymd_hms_milli();
            format!("{year}-{month:02}-{day:02}")
        }
        DataRef::Error(error) => error.to_string(),
    }
}
