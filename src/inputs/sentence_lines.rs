//! Sentences, one a line, also as a spreadsheet saves a column of them.

use std::path::Path;

use base::{Error, Result};

use super::Split;
use super::records::clip_column;
use super::table::{DELIMITERS, HEADER_SEARCH_ROWS, Row, column_named, count_filled, quoted_cell};
use super::text::TextFile;
use super::workbook::read_sheets;

const SENTENCE_HEADERS: &[&str] =
    &["sentence", "sentences", "text", "caption", "captions", "description"];
const SPLIT_HEADERS: &[&str] = &["split", "subset", "set", "partition"];

/// A table whose header names a column of sentences.
struct Table {
    delimiter: u8,
    header: Vec<String>,
    column: usize,
}

impl TextFile {
    /// Whether the file is a table with a column of sentences, and no column of clips.
    pub(super) fn is_table_of_sentences(&self) -> bool {
        if self.is_workbook() {
            let Ok(rows) = rows_of_workbook(self.path()) else { return false };
            return match header_of(&rows) {
                Some((header, _)) => clip_column(&header.cells).is_none(),
                None => rows.iter().all(|row| row.cells.len() == 1),
            };
        }
        Table::of(&self.first_lines()).is_some_and(|table| clip_column(&table.header).is_none())
    }

    /// Calls `each` with every line's number and sentence. The header, the lines above it, and the
    /// validation and test rows are passed as empty, so that parallel files stay aligned.
    pub(crate) fn sentence_lines(
        self,
        mut each: impl FnMut(usize, &str) -> Result<()>,
    ) -> Result<()> {
        if self.is_workbook() {
            return read_workbook(self.path(), each);
        }
        let first = self.first_lines();
        if let Some(table) = Table::of(&first) {
            return table.read(self, each);
        }
        // Prose has quotes and closing commas too, but not on every line that could have them.
        let is_padding =
            |mark: &char| first.len() > 1 && first.iter().all(|line| line.ends_with(*mark));
        let padding = Vec::from_iter([';', ','].into_iter().filter(is_padding));
        let has_cells = first.iter().all(|line| {
            !line.contains('"') || quoted_cell(line.trim_end_matches(&padding[..])).is_some()
        });
        self.lines(|number, line| {
            let line = line.trim().trim_end_matches(&padding[..]);
            each(number, quoted_cell(line).filter(|_| has_cells).as_deref().unwrap_or(line))
        })
    }

    /// The whole, non-blank lines at the start of the file.
    fn first_lines(&self) -> Vec<&str> {
        let start = self.start().rsplit_once('\n').map_or("", |split| split.0);
        let lines = start.lines().map(|line| line.trim_matches([' ', '\u{feff}']));
        lines.filter(|line| !line.trim().is_empty()).collect()
    }
}

impl Table {
    fn of(lines: &[&str]) -> Option<Self> {
        let indices = (0..lines.len().min(HEADER_SEARCH_ROWS))
            .flat_map(|index| DELIMITERS.map(|delimiter| (index, delimiter)));
        indices.into_iter().find_map(|(index, delimiter)| {
            let header = cells(lines[index], delimiter);
            let column = column_named(&header, SENTENCE_HEADERS)?;
            // A line of tags may hold the word "text", but the lines around it differ in width.
            let is_title =
                |line: &&str| count_filled(&cells(line, delimiter)) < count_filled(&header);
            let below = lines[index + 1..].iter().take(HEADER_SEARCH_ROWS);
            let fitting = below.clone().filter(|line| cells(line, delimiter).len() == header.len());
            let is_header = header.iter().all(|name| name.split(' ').count() <= 3)
                && lines[..index].iter().all(is_title)
                && match &header[..] {
                    // ",text" and "text," have cells, which another delimiter finds.
                    [only] => !only.contains([',', ';', '\t']),
                    _ => 4 * fitting.count() > 3 * below.count(),
                };
            is_header.then_some(Self { delimiter, header, column })
        })
    }

    fn read(&self, file: TextFile, mut each: impl FnMut(usize, &str) -> Result<()>) -> Result<()> {
        let (path, split) = (file.path().to_owned(), column_named(&self.header, SPLIT_HEADERS));
        let mut is_below_header = false;
        file.lines(|number, line| {
            let row = cells(line, self.delimiter);
            is_below_header |= row == self.header;
            let cell = |column: usize| row.get(column).map_or("", String::as_str);
            if !is_below_header || row == self.header || split.map(cell).is_some_and(is_held_out) {
                return each(number, "");
            }
            if self.header.len() == 1 {
                return each(number, quoted_cell(line.trim()).as_deref().unwrap_or(line));
            }
            let is_blank = row.iter().all(String::is_empty);
            let problem = if row.iter().skip(self.header.len()).any(|cell| !cell.is_empty()) {
                "the row has more cells than the header; put quotes around its sentence"
            } else if !is_blank && row.len() < self.header.len() && line.contains('"') {
                "a cell runs past the line; close its quote or remove the break"
            } else {
                return each(number, cell(self.column));
            };
            Err(Error::at_line(&path, number, problem))
        })
    }
}

fn is_held_out(cell: &str) -> bool {
    Split::of_cell(cell).is_some_and(|part| part != Split::Train)
}

fn rows_of_workbook(path: &Path) -> Result<Vec<Row>> {
    let mut sheets = read_sheets(path)?;
    if sheets.len() > 1 {
        return Err(Error::in_file(path, "it has several sheets; keep only that of the sentences"));
    }
    Ok(sheets.pop().map_or_else(Vec::new, |sheet| sheet.rows))
}

/// The row that names a column of sentences, and that column.
fn header_of(rows: &[Row]) -> Option<(&Row, usize)> {
    let mut first = rows.iter().take(HEADER_SEARCH_ROWS);
    first.find_map(|row| Some((row, column_named(&row.cells, SENTENCE_HEADERS)?)))
}

fn read_workbook(path: &Path, mut each: impl FnMut(usize, &str) -> Result<()>) -> Result<()> {
    let rows = rows_of_workbook(path)?;
    let header = header_of(&rows);
    let (top, column) = header.map_or((0, 0), |(row, column)| (row.line, column));
    let split = header.and_then(|(row, _)| column_named(&row.cells, SPLIT_HEADERS));
    let mut next_line = 1;
    for row in rows.iter().filter(|row| row.line > top) {
        if header.is_none() && row.cells.len() > 1 {
            let problem = "the row has several cells; head the column of sentences with `text`";
            return Err(Error::at_line(path, row.line, problem));
        }
        if !split.is_some_and(|split| is_held_out(row.cell(split))) {
            (next_line..row.line).try_for_each(|blank| each(blank, ""))?;
            each(row.line, &row.cell(column).replace('\n', " "))?;
            next_line = row.line + 1;
        }
    }
    Ok(())
}

fn cells(line: &str, delimiter: u8) -> Vec<String> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).trim(csv::Trim::All).buffer_capacity(256);
    let record = reader.from_reader(line.as_bytes()).into_records().flatten().next();
    record.iter().flatten().map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use crate::inputs::read_sentences;
    use crate::inputs::records::tests::workbook;
    use base::testing::file_with;

    fn read(text: &str) -> base::Result<Vec<String>> {
        read_sentences(file_with(text).path())
    }

    #[test]
    fn a_spreadsheets_column_gives_the_sentences_of_a_plain_file() {
        let cell = r#""Look, a ""stop"" sign""#;
        for text in [
            "A dog runs\nLook, a \"stop\" sign\n".into(),
            format!("A dog runs\r\n{cell}\r\n"),
            format!("A dog runs;;\n;;\n{cell};;\n"),
            "Sentence\nA dog runs\nLook, a \"stop\" sign\n".into(),
            format!("text,\nA dog runs,\n{cell},\n"),
            format!(",text\n0,A dog runs\n1,{cell}\n"),
            format!(
                "My corpus;;\n;;\nSource;Text;Split\nweb;A dog runs;train\n;{cell};\n;No;test\n"
            ),
            format!("clip,caption\na,A dog runs\nb,{cell}\n"),
        ] {
            assert_eq!(read(&text).unwrap(), ["A dog runs", "Look, a \"stop\" sign"], "{text}");
        }
    }

    #[test]
    fn a_workbook_may_hold_the_column() {
        for sheet in ["A dog\nA cat\n", "source,text,split\nweb,A dog,\n,A cat,train\n,No,test\n"] {
            let file = file_with(workbook(&[("Sheet1", sheet)]));
            assert_eq!(read_sentences(file.path()).unwrap(), ["A dog", "A cat"], "{sheet}");
        }
    }

    #[test]
    fn prose_and_tags_stay_as_they_are() {
        for text in [
            "\"Run!\"\nHe said \"no\", and left,\nslowly.\n",
            "text, sign, street\ndog, park\ncat, sofa, home, sleep\n",
            "a dog\ntext\na cat\n",
        ] {
            assert_eq!(read(text).unwrap(), Vec::from_iter(text.lines()));
        }
    }

    #[test]
    fn a_row_that_does_not_fit_its_header_is_named() {
        let table = "text,source\n".to_owned() + &"A dog runs,web\n".repeat(9);
        for (row, expected) in [
            ("Look, a dog,web\n", ":11: the row has more cells"),
            ("\"A dog\nruns\",web\n", ":11: a cell runs past"),
        ] {
            let message = read(&(table.clone() + row)).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
