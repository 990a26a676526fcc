//! The table of a lexicon: `label,phrase`.

use base::{Error, Result, quoted};

use super::composed;
use super::table::{Row, column_named, typed_rows, unguarded};
use super::text::TextFile;

const FORM: &str = "write a label, a tab, and a phrase such as \"riding a bike\" or \"a red car\"";

/// Each label and its phrase, with their line. Under a header, other columns are ignored.
pub(crate) fn read_phrases(file: TextFile) -> Result<Vec<(usize, [String; 2])>> {
    let path = file.path().to_owned();
    let rows = typed_rows(file, |row| columns(row).is_some())?;
    let header = rows.iter().find_map(|row| Some((row, columns(row)?)));
    let (top, positions, width) =
        header.map_or((0, [0, 1], 2), |(row, positions)| (row.line, positions, row.cells.len()));
    let entry = |row: &Row| {
        let cells = positions.map(|column| composed(unguarded(row.cell(column))).into_owned());
        if row.cells.len() > width || cells.iter().any(String::is_empty) {
            let found = quoted(&row.cells.join("\t"));
            return Err(Error::at_line(&path, row.line, format!("found {found}; {FORM}")));
        }
        Ok((row.line, cells))
    };
    rows.iter().filter(|row| row.line > top).map(entry).collect()
}

fn columns(header: &Row) -> Option<[usize; 2]> {
    let named = |names: &[&str]| column_named(&header.cells, names);
    Some([named(&["label", "class", "name"])?, named(&["phrase"])?])
}

#[cfg(test)]
mod tests {
    use super::*;
    use base::testing::file_with;

    fn read(text: &str) -> Result<Vec<[String; 2]>> {
        let entries = read_phrases(TextFile::open(file_with(text).path())?)?;
        Ok(entries.into_iter().map(|entry| entry.1).collect())
    }

    #[test]
    fn a_spreadsheet_gives_the_phrases_of_a_typed_file() {
        for text in [
            "# Tiles\nc0\ta red, cracked tile\nc1\ta café\n",
            "c0,\"a red, cracked tile\"\r\nc1,a cafe\u{301}\r\n",
            "Tiles;;\nPhrase;Label;Remarks\na red, cracked tile;c0;rare\na café;c1;\n",
        ] {
            assert_eq!(read(text).unwrap(), [["c0", "a red, cracked tile"], ["c1", "a café"]]);
        }
    }

    #[test]
    fn a_row_without_one_label_and_one_phrase_is_named() {
        for text in ["c0,a tile\nc1\n", "c0,a tile\nc1,a red, cracked tile\n"] {
            let message = read(text).unwrap_err().to_string();
            assert!(message.contains(":2: found \"c1"), "{message}");
        }
    }
}
