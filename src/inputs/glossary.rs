//! The table of a glossary: `label,translation`.

use std::path::Path;

use base::{Error, Result, quoted};

use super::composed;
use super::table::{Row, column_named, typed_rows, unguarded};
use super::text::TextFile;

const SOURCES: [&str; 8] =
    ["label", "class", "classname", "name", "english", "en", "source", "original"];
const FORM: &str = "write a class or a sentence, a comma and its translation, with quotes around a cell that has a comma";

/// Each class or sentence and its translation, with their line. A row with no translation is
/// passed over, since a draft has such rows. Under a header, other columns are ignored.
pub(crate) fn read_glossary(path: &Path) -> Result<Vec<(usize, [String; 2])>> {
    let rows = typed_rows(TextFile::open(path)?, |row| columns(row).is_some())?;
    // Further down, such a row is that of a class called "name" or "source".
    let is_filled =
        |row: &&Row| row.cells.iter().filter(|cell| !cell.trim().is_empty()).count() > 1;
    let header = rows.iter().find(is_filled).and_then(|row| Some((row, columns(row)?)));
    let (top, positions, width) =
        header.map_or((0, [0, 1], 2), |(row, own)| (row.line, own, row.cells.len()));
    let mut entries = Vec::new();
    for row in rows.iter().filter(|row| row.line > top) {
        let cells = positions.map(|column| composed(unguarded(row.cell(column))).into_owned());
        let is_wide = (width..row.cells.len()).any(|column| !row.cell(column).is_empty());
        if is_wide || (cells[0].is_empty() && !cells[1].is_empty()) {
            let found = quoted(&row.cells.join("\t"));
            return Err(Error::at_line(path, row.line, format!("found {found}; {FORM}")));
        }
        entries.extend((!cells[1].is_empty()).then_some((row.line, cells)));
    }
    if entries.is_empty() {
        return Err(Error::in_file(path, format!("no row has a translation; {FORM}")));
    }
    Ok(entries)
}

/// Of two columns, the second may go by its language's name.
fn columns(header: &Row) -> Option<[usize; 2]> {
    let source = column_named(&header.cells, &SOURCES)?;
    let named = column_named(&header.cells, &["translation", "translated", "target"]);
    let filled =
        Vec::from_iter((0..header.cells.len()).filter(|&column| !header.cell(column).is_empty()));
    let other =
        filled.iter().copied().find(|&column| column != source).filter(|_| filled.len() == 2);
    Some([source, named.or(other)?])
}

#[cfg(test)]
mod tests {
    use super::*;
    use base::testing::file_with;

    fn read(text: &str) -> Result<Vec<[String; 2]>> {
        Ok(read_glossary(file_with(text).path())?.into_iter().map(|entry| entry.1).collect())
    }

    #[test]
    fn a_draft_a_spreadsheet_and_a_typed_file_give_the_same_entries() {
        for text in [
            "# Deutsch\nrun\tJemand läuft, schnell\nname\tName\n",
            "en,de\r\nrun,\"Jemand la\u{308}uft, schnell\"\r\nname,Name\r\n",
            "Glossar;;\nlabel;english;translation\nrun;a person runs;Jemand läuft, schnell\nsit;a person sits;\nname;;Name\n",
        ] {
            assert_eq!(
                read(text).unwrap(),
                [["run", "Jemand läuft, schnell"], ["name", "Name"]],
                "{text}"
            );
        }
    }

    #[test]
    fn a_stray_comma_and_an_untouched_draft_are_refused() {
        for (text, expected) in [
            ("sit,Sitzen\nrun,Jemand läuft, schnell\n", ":2: found \"run"),
            ("label,translation\nrun,\n", "no row has a translation"),
        ] {
            let message = read(text).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
