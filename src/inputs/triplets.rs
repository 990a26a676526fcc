//! Files of triplets: three cells a row, or a table whose header names the columns.

use std::borrow::Cow;
use std::path::Path;

use base::{Error, Result, quoted};

use super::composed;
use super::table::{HEADER_SEARCH_ROWS, Row, Rows, count_filled, rows, tab_cells, unguarded};
use super::text::read_text;

const DELIMITERS: [u8; 4] = *b"\t;,|";
const ROLES: [&str; 3] = ["head", "relation", "tail"];
/// What a header may call each role.
const NAMES: [&str; 3] = [
    "head h subject subj s source src from entity1 e1 node1",
    "relation relationship rel r predicate pred p property edge verb type label",
    "tail t object obj o target dst to entity2 e2 node2",
];
/// What may follow a name, as in `head_entity`.
const SUFFIXES: [&str; 7] = ["", "name", "label", "entity", "node", "type", "id"];

/// The triplets of a file, which may have none.
#[derive(Default)]
pub(crate) struct TripletFile {
    /// Head, relation and tail.
    pub(crate) triplets: Vec<[String; 3]>,
    /// The columns of head, relation and tail, if a header names them.
    pub(crate) columns: Option<[usize; 3]>,
}

/// Without a header, each row is head, relation and tail. With one, other columns are passed over.
pub(crate) fn read_triplets(path: &Path) -> Result<TripletFile> {
    let text = read_text(path)?;
    let (delimiter, header) = layout(path, &text);
    let columns = header.as_ref().and_then(columns_of);
    let mut triplets = Vec::new();
    for row in rows_of(path, &text, delimiter) {
        let row = row?;
        // Files that were joined repeat their header.
        if header.as_ref().is_some_and(|top| row.line < top.line || row.cells == top.cells) {
            continue;
        }
        let cells = columns.unwrap_or([0, 1, 2]).map(|column| row.cell(column));
        let is_whole = cells.iter().all(|cell| !cell.is_empty() && !cell.contains('\n'));
        if !is_whole || row.cells.len() > header.as_ref().map_or(3, |header| header.cells.len()) {
            let fix = match header {
                Some(_) => "give a head, a relation and a tail, each in its column",
                None => "write head<TAB>relation<TAB>tail, or name those columns in a header",
            };
            let found = quoted(&row.cells.join(&char::from(delimiter).to_string()));
            return Err(Error::at_line(path, row.line, format!("found {found}; {fix}")));
        }
        if cells != ROLES && ROLES.iter().all(|role| cells.contains(role)) {
            let problem = "this header stands below triplets, so their order is unclear; \
                           keep one header, on the first line";
            return Err(Error::at_line(path, row.line, problem));
        }
        if cells != ROLES {
            triplets.push(cells.map(|cell| composed(unguarded(cell)).into_owned()));
        }
    }
    Ok(TripletFile { triplets, columns })
}

/// With tabs, a quote never spans lines, since names in public graphs hold stray ones.
fn rows_of<'a>(path: &'a Path, text: &'a str, delimiter: u8) -> Rows<'a> {
    if delimiter != b'\t' {
        return rows(path, text, delimiter);
    }
    let rows = text.lines().zip(1..).map(|(text, line)| {
        Row::new(line, tab_cells(text).into_iter().map(Cow::into_owned).collect())
    });
    Box::new(rows.filter(|row| !row.cells.is_empty()).map(Ok))
}

/// The delimiter that reveals a header, with that header; or else the one that gives the most rows
/// of three cells. Only rows of fewer cells, such as a title, may stand above a header.
fn layout(path: &Path, text: &str) -> (u8, Option<Row>) {
    let mut best = (0, b'\t');
    for delimiter in DELIMITERS {
        let mut whole_rows = 0;
        for row in rows_of(path, text, delimiter).take(HEADER_SEARCH_ROWS).map_while(Result::ok) {
            if whole_rows == 0 && columns_of(&row).is_some() {
                return (delimiter, Some(row));
            }
            whole_rows += usize::from(count_filled(&row.cells) >= 3);
        }
        if whole_rows > best.0 {
            best = (whole_rows, delimiter);
        }
    }
    (best.1, None)
}

/// The columns of head, relation and tail, if the row names all three.
fn columns_of(row: &Row) -> Option<[usize; 3]> {
    let plain = |cell: &String| cell.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let cells: Vec<String> = row.cells.iter().map(plain).collect();
    let [head, relation, tail] = NAMES.map(|names| {
        // A single letter takes no suffix: "r" and "id" would make "rid".
        let mut spellings = names.split(' ').flat_map(|name| {
            let suffixes = if name.len() > 1 { &SUFFIXES[..] } else { &SUFFIXES[..1] };
            suffixes.iter().map(move |suffix| format!("{name}{suffix}"))
        });
        spellings.find_map(|spelling| cells.iter().position(|cell| *cell == spelling))
    });
    Some([head?, relation?, tail?])
}

#[cfg(test)]
mod tests {
    use super::*;
    use base::testing::file_with;

    fn read(text: &str) -> Result<Vec<[String; 3]>> {
        Ok(read_triplets(file_with(text).path())?.triplets)
    }

    #[test]
    fn columns_go_by_their_names_in_any_order_and_with_any_delimiter() {
        for text in [
            "man\tride\thorse\t\n\ndog\tnext to\tcafé\n",
            "man,ride,horse\ndog,next to,cafe\u{301}\n",
            "tail\trelation\thead\nhorse\tride\tman\ncafé\tnext to\tdog\n",
            "My graph;;\n;;\nSubject;Object;Predicate\nman;horse;ride\ndog;café;\"next to\"\n",
            ",Source,Target,Type,Weight\n0,man,horse,ride,2\n1,dog,café,next to,\n",
            "head_id,head_name,tail_name,relation\n1,man,horse,ride\n2,dog,café,next to\n",
            "r\th\tt\nride\tman\thorse\nr\th\tt\nnext to\tdog\tcafé\n",
        ] {
            let expected = [["man", "ride", "horse"], ["dog", "next to", "café"]];
            assert_eq!(read(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn facts_that_resemble_a_header_or_hold_delimiters_stay_facts() {
        assert_eq!(read("head\tof\ttail\n").unwrap(), [["head", "of", "tail"]]);
        assert_eq!(read("a, b, c\tin\t\"d\n").unwrap(), [["a, b, c", "in", "\"d"]]);
    }

    #[test]
    fn a_wrong_row_is_named() {
        for (text, expected) in [
            ("a\tb\tc\na\t\tc\n", ":2: found"),
            ("a\tb\tc\t1\n", ":1: found"),
            ("tail,relation,head\na,b,c,d\n", ":2: found"),
            ("a\tb\tc\ntail\trelation\thead\n", ":2: this header stands below triplets"),
        ] {
            let message = read(text).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
