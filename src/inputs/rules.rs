//! The table of a steering file: `rule,what[,clip][,label]`.

use std::path::Path;

use base::{Error, Result, quoted};
use serde::{Deserialize, Serialize};

use super::records::clip_column;
use super::table::{Row, column_named, typed_rows, unguarded};
use super::text::TextFile;
use super::{Parsed, composed};

const HEADER: [&str; 4] = ["rule", "what", "clip", "label"];
const FORM: &str = "write rows of rule,what,clip,label, such as ban,guitar";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RuleKind {
    Ban,
    Pin,
    Sentence,
}

/// A steering rule. With neither a clip nor a label, it holds for all clips.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Rule {
    pub(crate) rule: RuleKind,
    pub(crate) what: String,
    pub(crate) clip: Option<String>,
    pub(crate) label: Option<String>,
}

/// Each rule with its line. A file without rules is valid: it cancels a run's earlier rules.
pub(crate) fn read_rules(path: &Path) -> Result<Vec<(usize, Rule)>> {
    let rows = typed_rows(TextFile::open(path)?, |row| columns(row).is_some())?;
    let header_line = rows.iter().find(|row| columns(row).is_some()).map_or(0, |row| row.line);
    let is_title =
        |row: &Row| row.line < header_line && row.cells.iter().all(|cell| kind(cell).is_err());
    let (mut positions, mut width, mut rules) = ([0, 1, 2, 3].map(Some), HEADER.len(), Vec::new());
    for row in rows {
        let error = |problem: String| Error::at_line(path, row.line, problem);
        if let Some(named) = columns(&row) {
            // A misspelt "clip" must not make a clip's rules hold for all.
            let is_unread =
                |column: &usize| !named.contains(&Some(*column)) && !is_note(row.cell(*column));
            if let Some(column) = (0..row.cells.len()).find(is_unread) {
                let problem = format!("the column {} is unknown", quoted(row.cell(column)));
                return Err(error(problem + "; name them rule, what, clip, label and note"));
            }
            (positions, width) = (named, row.cells.len());
        } else if !is_title(&row) {
            rules.push((row.line, rule(&row, positions, width).map_err(error)?));
        }
    }
    Ok(rules)
}

fn is_note(header: &str) -> bool {
    column_named(&[header], &["note", "notes", "comment", "comments", "remarks", "why"]).is_some()
}

fn columns(header: &Row) -> Option<[Option<usize>; 4]> {
    let named = |names: &[&str]| column_named(&header.cells, names);
    let (rule, what) = (named(&["rule"])?, named(&["what"])?);
    Some([Some(rule), Some(what), clip_column(&header.cells), named(&["label"])])
}

fn kind(name: &str) -> Parsed<RuleKind> {
    match name.to_lowercase().as_str() {
        "ban" => Ok(RuleKind::Ban),
        "pin" => Ok(RuleKind::Pin),
        "sentence" => Ok(RuleKind::Sentence),
        _ => Err(format!("the rule {} is not ban, pin or sentence; {FORM}", quoted(name))),
    }
}

fn rule(row: &Row, positions: [Option<usize>; 4], width: usize) -> Parsed<Rule> {
    let cells = positions.map(|column| column.map_or("", |column| unguarded(row.cell(column))));
    let [name, what, clip, label] = cells;
    let (rule, filled) = (kind(name)?, |cell: &str| (!cell.is_empty()).then(|| cell.to_owned()));
    let problem = if cells.iter().any(|cell| cell.contains('\n')) {
        "a cell runs past the line; close its quote or remove the break"
    } else if row.cells.len() > width {
        "the row has too many cells; put quotes around a sentence that has a comma"
    } else if what.is_empty() {
        "the row does not say what; name a word, a triplet or a sentence in its second cell"
    } else if !clip.is_empty() && !label.is_empty() {
        "the row has a clip and a label; give one, and put quotes around a sentence that has a comma"
    } else if rule == RuleKind::Sentence && clip.is_empty() && label.is_empty() {
        "a sentence needs the clip, or the label, that it describes"
    } else {
        let (clip, label) = (filled(clip), filled(&composed(label)));
        return Ok(Rule { rule, what: composed(what).into(), clip, label });
    };
    Err(problem.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use base::testing::file_with;

    fn read(table: &str) -> Result<Vec<Rule>> {
        Ok(read_rules(file_with(table).path())?.into_iter().map(|entry| entry.1).collect())
    }

    #[test]
    fn every_layout_gives_the_same_rules() {
        let (clip, label) = (Some("007".into()), Some("dog".into()));
        let expected = [
            Rule { rule: RuleKind::Ban, what: "cat".into(), clip: None, label },
            Rule { rule: RuleKind::Sentence, what: "Look, a dog".into(), clip, label: None },
        ];
        for table in [
            "rule,what,clip,label\nban,cat,,dog\nsentence,\"Look, a dog\",'007\n",
            "# it's 5\" long\r\nBAN\tcat\t\tdog\r\n\r\nSentence\tLook, a dog\t007",
            "sep=;\nMy rules;;\n\nLabel;Video ID;What;Rule;Note\ndog;;cat;ban;no cats\n;;;;\n;007;Look, a dog;sentence\n",
        ] {
            assert_eq!(read(table).unwrap(), expected, "{table}");
        }
        assert_eq!(read("rule,what\n# none\n").unwrap(), []);
    }

    #[test]
    fn errors_name_their_line() {
        for (table, expected) in [
            ("# first\nban,cat\nforbid,dog", ":3: the rule \"forbid\" is not"),
            ("rule,what,klip\nban,cat,a", ":1: the column \"klip\" is unknown"),
            ("rule,what\nban,cat,dog", ":2: the row has too many cells"),
            ("sentence,look, a dog,7", ":1: the row has a clip and a label"),
            ("sentence,a dog", ":1: a sentence needs the clip"),
            ("pin,\"dog\nban,cat", ":1: a quote opens on this line"),
            ("ban", ":1: the row does not say what"),
        ] {
            let message = read(table).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
