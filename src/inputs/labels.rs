//! Clips' labels.

use std::path::Path;
use std::{fmt, io};

use base::{Result, quoted};
use serde::{Deserialize, Serialize};

use super::ids::ClipName;
use super::records::{Record, Records, Text, Wanted, split_labels};
use super::table::write_table;
use super::{Parsed, Split};

/// Whether a concept is a thing or something done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ConceptKind {
    /// A noun.
    Object,
    /// A verb.
    Action,
}

impl ConceptKind {
    pub(super) fn named(name: &str) -> Parsed<Self> {
        let fix = "write object, action or nothing, and separate several labels with |";
        match name.to_lowercase().as_str() {
            "object" | "noun" => Ok(Self::Object),
            "action" | "verb" => Ok(Self::Action),
            _ => Err(format!("the kind {} is unknown; {fix}", quoted(name))),
        }
    }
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

/// The labels that class folders give, and the clips that are in folders such as `test`.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct LabelList {
    pub(crate) labels: Vec<Label>,
    pub(crate) held_out: Vec<String>,
}

impl LabelList {
    /// Messages about the records name `folder` in place of a file.
    pub(crate) fn into_records(self, folder: &Path) -> Records {
        let labelled = self.labels.into_iter().map(|Label { clip, text, kind }| Record {
            clip: ClipName::whole(clip),
            texts: vec![Text { text, kind }],
            ..Record::default()
        });
        let held_out = self.held_out.into_iter().map(|clip| Record {
            clip: ClipName::whole(clip),
            split: Some(Split::Test),
            ..Record::default()
        });
        let mut records = Records::default();
        (records.path, records.rows) = (folder.into(), labelled.chain(held_out).collect());
        records
    }
}

impl Record {
    /// Its texts, as the labels of the clip with this id.
    pub(crate) fn labels<'a>(&'a self, clip: &'a str) -> impl Iterator<Item = Label> + 'a {
        let label =
            |own: &Text| Label { clip: clip.into(), text: own.text.clone(), kind: own.kind };
        self.texts.iter().map(label)
    }
}

/// Reads the training rows of a table of clips and labels: CSV, TSV, xlsx, JSON or JSON Lines; a
/// list of HMDB51, UCF101 or MMAction2; or a folder of the first two's lists, for their first
/// split. A timed row's clip is `VIDEO@START-END`. Numbered classes stay numbers.
pub fn read_labels(path: &Path) -> Result<Vec<Label>> {
    let mut records = Records::read(path, Wanted::Labels, 1)?;
    records.keep_some(Split::Train)?;
    records.prefer_ids();
    let labels = |row: &Record| Vec::from_iter(row.labels(&row.clip.key()));
    Ok(records.rows.iter().flat_map(labels).collect())
}

/// Writes `clip,label,kind`. A cell that a spreadsheet would take for a formula, or change as a
/// number, gets a leading apostrophe, which [`read_labels`] removes.
pub fn write_labels(labels: &[Label], out: impl io::Write) -> io::Result<()> {
    let row = |Label { clip, text, kind }: &Label| {
        // A label that looks like several is written as a list of one.
        let is_plain = split_labels(text) == [text.as_str()];
        let text = if is_plain { text.clone() } else { serde_json::json!([text]).to_string() };
        [clip.clone(), text, kind.map(|kind| kind.to_string()).unwrap_or_default()]
    };
    write_table(["clip", "label", "kind"], labels.iter().map(row), out)
}

#[cfg(test)]
mod tests {
    use super::*;
    use base::testing::file_with;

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
    fn errors_name_their_line() {
        for (table, expected) in [
            ("clip,label\n\n\n,dog\n", ":4: the row names no clip"),
            ("a,dog\nb,dog,cat\n", ":2: the kind \"cat\""),
            ("clip,label\na,dog,cat\n", ":2: expected at most 2"),
            ("clip,label\na,\"dog\nb,cat\n", ":2: a quote opens"),
            ("a,dog\nclip,label\n", ":1: this row is above"),
            ("video,thing\na,dog\n", ":1: there is no label among the fields"),
            (r#"{"a": null}"#, "a label of clip \"a\" is not text"),
            ("A/a.avi 1\nA/b.avi 1\nc.avi\n", ":3: found \"c.avi\""),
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
            label("13", "a|b", None),
        ];
        let mut written = Vec::new();
        write_labels(&labels, &mut written).unwrap();
        let expected = "clip,label,kind\n'-4wsu,'=SUM(A1),object\n'007,''=a,\n12,\"'tis, so\",\n13,\"[\"\"a|b\"\"]\",\n";
        assert_eq!(String::from_utf8_lossy(&written), expected);
        assert_eq!(read_labels(file_with(written).path()).unwrap(), labels);
    }
}
