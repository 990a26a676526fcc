//! Tables of clips and their labels.

use std::path::Path;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use super::composed;
use super::json::{Json, is_json};
use super::json_labels::from_json;
use super::splits::{self, LabelList, Split, label_files};
use super::table::{CLIP_HEADERS, Row, column_named, find_layout, rows, unguarded, write_table};
use super::text::{quoted, read_text};
use crate::{Error, Result};

#[rustfmt::skip]
pub(super) const LABEL_HEADERS: &[&str] = &[
    "label", "labels", "labelname", "classname", "class", "category", "concept", "tag", "word",
    "activity", "action", "text",
];
pub(super) const KIND_HEADERS: &[&str] = &["kind", "labelkind", "labeltype", "type", "pos"];

/// Whether a concept is a thing or something done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ConceptKind {
    /// A noun.
    Object,
    /// A verb.
    Action,
}

impl fmt::Display for ConceptKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Object => "object",
            Self::Action => "action",
        })
    }
}

/// One label of one clip.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Label {
    /// The clip's id.
    pub clip: String,
    /// The label as written.
    pub text: String,
    /// The kind, where the file gives one.
    pub kind: Option<ConceptKind>,
}

/// Reads a table of `clip,label[,kind]` with commas, semicolons or tabs; the same in JSON; a list
/// of Kinetics, HMDB51 or UCF101; or a folder of the last two's lists, for their first split.
/// Clips that a list keeps for testing are left out.
pub fn read_labels(path: &Path) -> Result<Vec<Label>> {
    Ok(read_label_list(path, 1)?.labels)
}

pub(crate) fn read_label_list(path: &Path, split: usize) -> Result<LabelList> {
    const FORM: &str = "write rows of clip,label[,kind]";
    let mut list = LabelList::default();
    for path in &label_files(path, split)? {
        if let Some(class) = splits::hmdb_class(path) {
            splits::read_hmdb(path, class, &mut list)?;
            continue;
        }
        let text = read_text(path)?;
        if is_json(&text) {
            let labels = from_json(&Json::parse(path, &text, FORM)?);
            list.labels.extend(labels.map_err(|problem| Error::in_file(path, problem))?);
        } else if let Some(labels) = splits::read_ucf(path, &text) {
            list.labels.extend(labels?);
        } else {
            read_table(path, &text, &mut list)?;
        }
    }
    if list.labels.is_empty() {
        return Err(Error::in_file(path, format!("there are no labels to train on; {FORM}")));
    }
    Ok(list)
}

fn read_table(path: &Path, text: &str, list: &mut LabelList) -> Result<()> {
    let (delimiter, header) = find_layout(path, text, |row| Columns::named_by(row).is_some())?;
    let columns = header.as_ref().and_then(Columns::named_by).unwrap_or(Columns::WITHOUT_HEADER);
    let mut labels = Vec::new();
    for row in rows(path, text, delimiter) {
        let row = row?;
        let label = columns.label(&row);
        let fault = |problem| Error::at_line(path, row.line, problem);
        match &header {
            // Joined files repeat their header.
            Some(header) if row.cells == header.cells => {}
            Some(header) if row.line < header.line => {
                if label.is_ok() && row.cells.len() == header.cells.len() {
                    return Err(fault("this row is above the header; move or remove it".into()));
                }
            }
            None if column_named(&[row.cell(0)], CLIP_HEADERS).is_some() => {
                return Err(fault("the header has no label column; name one `label`".into()));
            }
            _ => labels.push((
                label.map_err(fault)?,
                columns.split.and_then(|column| Split::named(row.cell(column))),
            )),
        }
    }
    // Kinetics gives each part a file of its own. Whichever one is named is the one to train on.
    let is_kinetics =
        header.is_some_and(|header| column_named(&header.cells, &["timestart"]).is_some());
    let has_training = labels.iter().any(|entry| entry.1 == Some(Split::Train));
    for (label, part) in labels {
        let is_other = has_training && part.is_some_and(|part| part != Split::Train);
        if is_other && is_kinetics {
            list.held_out.push(label.clip);
        } else {
            list.marked_otherwise += usize::from(is_other);
            list.labels.push(label);
        }
    }
    Ok(())
}

/// Writes `clip,label,kind`. A cell that a spreadsheet would take for a formula, or change as a
/// number, gets a leading apostrophe, which [`read_labels`] removes.
pub fn write_labels(labels: &[Label], out: impl io::Write) -> io::Result<()> {
    let row = |label: &Label| {
        let kind = label.kind.map(|kind| kind.to_string()).unwrap_or_default();
        [label.clip.clone(), label.text.clone(), kind]
    };
    write_table(["clip", "label", "kind"], labels.iter().map(row), out)
}

struct Columns {
    clip: usize,
    label: usize,
    kind: Option<usize>,
    split: Option<usize>,
    count: usize,
}

impl Columns {
    const WITHOUT_HEADER: Self = Self { clip: 0, label: 1, kind: Some(2), split: None, count: 3 };

    fn named_by(header: &Row) -> Option<Self> {
        Some(Self {
            clip: column_named(&header.cells, CLIP_HEADERS)?,
            label: column_named(&header.cells, LABEL_HEADERS)?,
            kind: column_named(&header.cells, KIND_HEADERS),
            split: column_named(&header.cells, &["split"]),
            count: header.cells.len(),
        })
    }

    fn label(&self, row: &Row) -> std::result::Result<Label, String> {
        let (clip, text) = (unguarded(row.cell(self.clip)), unguarded(row.cell(self.label)));
        let kind = self.kind.map_or("", |column| row.cell(column));
        if [clip, text, kind].iter().any(|cell| cell.contains('\n')) {
            return Err("a cell runs past the line; close its quote or remove the break".into());
        }
        if row.cells.len() > self.count {
            return Err(format!(
                "expected at most {} cells, found {}; give each label its own row, and name any \
                 further column in a header",
                self.count,
                row.cells.len()
            ));
        }
        if clip.is_empty() || text.is_empty() {
            let missing = if clip.is_empty() { "clip" } else { "label" };
            return Err(format!(
                "the row has no {missing}; write clip,label[,kind] with commas, semicolons or \
                 tabs, or remove the row"
            ));
        }
        Ok(Label { clip: clip.into(), text: composed(text).into(), kind: kind_named(kind)? })
    }
}

pub(super) fn kind_named(name: &str) -> std::result::Result<Option<ConceptKind>, String> {
    match name.to_lowercase().as_str() {
        "" => Ok(None),
        "object" | "noun" => Ok(Some(ConceptKind::Object)),
        "action" | "verb" => Ok(Some(ConceptKind::Action)),
        _ => Err(format!(
            "the kind {} is unknown; write object, action or nothing, and give each label its \
             own row",
            quoted(name)
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::file_with;

    fn label(clip: &str, text: &str, kind: Option<ConceptKind>) -> Label {
        Label { clip: clip.into(), text: text.into(), kind }
    }

    #[test]
    fn every_layout_gives_the_same_labels() {
        let expected = [label("007", "cook", Some(ConceptKind::Action)), label("007", "pan", None)];
        for table in [
            "clip,label,kind\n007,cook,action\n007,pan,\n",
            r#"{"007": [{"label": "cook", "kind": "action"}, "pan"]}"#,
            r#"[{"video_id": "007", "Class": "cook", "kind": "verb"}, {"clip": "007", "labels": ["pan"]}]"#,
            "label,youtube_id,time_start,split,kind\ncook,007,1,train,verb\npan,007,1,train\ndog,x,1,test\n",
            "007\tcook\taction\n007\tpan",
            "My labels, May\n\nKind;Class;Video ID\nAction;cook;007\n;;\n;pan;007\n",
            "id,video,label,kind\n1, 007 , \"cook\" ,verb\nid,video,label,kind\n2,007,pan\n",
        ] {
            assert_eq!(read_labels(file_with(table).path()).unwrap(), expected, "{table}");
        }
    }

    #[test]
    fn faults_name_their_line() {
        for (table, expected) in [
            ("clip,label\n\n\na,\n", ":4: the row has no label"),
            ("a,dog\nb,dog,cat\n", ":2: the kind \"cat\""),
            ("clip,label\na,dog,cat\n", ":2: expected at most 2"),
            ("clip,label\na,\"dog\nb,cat\n", ":2: a cell runs past"),
            ("a,dog\nclip,label\n", ":1: this row is above"),
            ("video,thing\na,dog\n", ":1: the header has no label"),
            (r#"{"a": 3}"#, "clip \"a\" has no label in words"),
            ("A/a.avi 1\nb.avi 1\n", ":2: found \"b.avi 1\""),
            ("", "there are no labels"),
        ] {
            let message = read_labels(file_with(table).path()).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn written_cells_stay_text_and_are_read_back() {
        let labels = [
            label("-4wsu", "=SUM(A1)", Some(ConceptKind::Object)),
            label("007", "'=a", None),
            label("12", "'tis, so", None),
        ];
        let mut written = Vec::new();
        write_labels(&labels, &mut written).unwrap();
        let expected = "clip,label,kind\n'-4wsu,'=SUM(A1),object\n'007,''=a,\n12,\"'tis, so\",\n";
        assert_eq!(String::from_utf8_lossy(&written), expected);
        assert_eq!(read_labels(file_with(written).path()).unwrap(), labels);
    }
}
