//! The same rows must mean the same in every container.

mod data_sets;
mod times;

use std::io::{Cursor, Write};

use base::testing::file_with;
use serde_json::{Map, Value};

use super::*;
use crate::inputs::Classes;
use crate::inputs::table::rows;

fn read(content: impl AsRef<[u8]>, wanted: Wanted) -> Result<Records> {
    Records::read(file_with(content).path(), wanted, 1)
}

/// As in `tape@1-2=dog+ball; b=cat`.
fn summary(records: &Records) -> String {
    let row = |row: &Record| {
        let texts = Vec::from_iter(row.texts.iter().map(|own| own.text.as_str()));
        format!("{}={}", row.clip.key(), texts.join("+"))
    };
    Vec::from_iter(records.rows.iter().map(row)).join("; ")
}

#[track_caller]
fn training(content: impl AsRef<[u8]>, wanted: Wanted) -> String {
    let mut records = read(content, wanted).unwrap();
    records.keep_some(Split::Train).unwrap();
    summary(&records)
}

#[track_caller]
fn assert_refused(content: &str, wanted: Wanted, expected: &str) {
    let message = read(content, wanted).map(|records| summary(&records)).expect_err(content);
    assert!(message.to_string().contains(expected), "{content}: {message}");
}

/// A workbook of named sheets, each given as CSV. A cell `T0.5` is a time of day, in days.
pub(in crate::inputs) fn workbook(sheets: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, content: String| {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    };
    let cell = |cell: &String| match (cell.parse::<f64>(), cell.strip_prefix("T0")) {
        (Ok(number), _) => format!("<c><v>{number}</v></c>"),
        (_, Some(days)) => format!(r#"<c s="1"><v>0{days}</v></c>"#),
        _ => format!(r#"<c t="inlineStr"><is><t>{cell}</t></is></c>"#),
    };
    let schema = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |id: usize, kind: &str, target: &str| {
        format!(r#"<Relationship Id="r{id}" Type="{schema}/{kind}" Target="{target}"/>"#)
    };
    let (mut names, mut links) = (String::new(), String::new());
    for ((name, table), id) in sheets.iter().zip(1..) {
        let row =
            |row: Row| format!("<row>{}</row>", String::from_iter(row.cells.iter().map(cell)));
        let rows: String = rows(Path::new(name), table, b',').flatten().map(row).collect();
        let part = format!("worksheets/sheet{id}.xml");
        add(&format!("xl/{part}"), format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"));
        names += &format!(r#"<sheet name="{name}" sheetId="{id}" r:id="r{id}"/>"#);
        links += &link(id, "worksheet", &part);
    }
    let root = link(1, "officeDocument", "xl/workbook.xml");
    add("_rels/.rels", format!("<Relationships>{root}</Relationships>"));
    let book = format!(r#"<workbook xmlns:r="{schema}"><sheets>{names}</sheets></workbook>"#);
    add("xl/workbook.xml", book);
    add("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>"));
    let styles = r#"<cellXfs><xf numFmtId="0"/><xf numFmtId="21"/></cellXfs>"#;
    add("xl/styles.xml", format!("<styleSheet>{styles}</styleSheet>"));
    archive.finish().unwrap().into_inner()
}

/// A CSV table, and the same as TSV, with semicolons, as JSON, as JSON Lines and as xlsx.
fn in_every_container(table: &str) -> Vec<Vec<u8>> {
    let rows = Vec::from_iter(rows(Path::new("table"), table, b',').flatten());
    let joined = |delimiter: &str, quote: &str| -> String {
        let cell =
            |cell: &String| format!("{quote}{}{quote}", cell.replace('"', &format!("\"{quote}")));
        let line = |row: &Row| Vec::from_iter(row.cells.iter().map(cell)).join(delimiter) + "\r\n";
        rows.iter().map(line).collect()
    };
    let record = |row: &Row| {
        let value = |cell: &String| serde_json::from_str(cell).unwrap_or(Value::from(&**cell));
        let entries = rows[0].cells.iter().cloned().zip(row.cells.iter().map(value));
        Value::Object(Map::from_iter(entries)).to_string()
    };
    let records = Vec::from_iter(rows[1..].iter().map(record));
    let list = format!("[{}]", records.join(","));
    let texts = [table.into(), joined("\t", ""), joined(";", "\""), list, records.join("\n")];
    texts.into_iter().map(String::into_bytes).chain([workbook(&[("Sheet1", table)])]).collect()
}

#[track_caller]
fn assert_everywhere(table: &str, wanted: Wanted, expected: &str) {
    for content in in_every_container(table) {
        assert_eq!(training(&content, wanted), expected, "{}", String::from_utf8_lossy(&content));
    }
}

#[test]
fn only_training_rows_are_kept_whatever_the_column_is_called() {
    for name in ["split", "Subset", "set", "PARTITION", "data_split", "usage"] {
        for wanted in [Wanted::Labels, Wanted::Captions] {
            let text = wanted.noun();
            let table = format!("clip,{text},{name}\na,dog,training\nb,cat,Val\nc,cow,test\n");
            assert_everywhere(&table, wanted, "a=dog");
        }
    }
    assert_everywhere("clip,label,is_valid\na,dog,false\nb,cat,true\n", Wanted::Labels, "a=dog");
    let by_key = r#"{"train": {"a": "dog"}, "test": {"b": "cat"}}"#;
    assert_eq!(training(by_key, Wanted::Labels), "a=dog");
    for by_column in [
        r#"{"clip": ["a", "b"], "label": ["dog", "cat"], "split": ["train", "test"]}"#,
        r#"{"id": {"0": "a", "1": "b"}, "tag": {"0": "dog", "1": "cat"}, "set": {"0": "train", "1": "val"}}"#,
    ] {
        assert_eq!(training(by_column, Wanted::Labels), "a=dog");
    }
    let sheets = [("test", "clip,label\nb,cat"), ("Train", "clip,label\na,dog")];
    assert_eq!(training(workbook(&sheets), Wanted::Labels), "a=dog");
}

#[test]
fn a_column_like_a_split_or_a_time_is_read_refused_or_named() {
    assert_refused("clip,label,split\na,dog,0\nb,cat,1\n", Wanted::Labels, ":2: the split \"0\"");
    assert_refused("clip,label,set\na,dog,train\nb,cat,tset\n", Wanted::Labels, ":3: the split");
    assert_refused("clip,label,start\na,dog,3\n", Wanted::Labels, "a segment needs two");
    assert_refused("clip,label,time\na,dog,3\na,cat,9\n", Wanted::Labels, "a segment needs two");
    for name in ["fold", "set", "upload_time"] {
        for content in in_every_container(&format!("clip,label,{name}\na,dog,1\nb,cat,2\n")) {
            let warnings = read(content, Wanted::Labels).unwrap().warnings;
            assert!(warnings[0].contains(&format!("the column {name:?}")), "{warnings:?}");
        }
    }
}

#[test]
fn a_clip_may_have_several_labels_or_captions() {
    let table = "file_name,tags\na.mp4,dog|ball\nb.mp4,cat;sofa\nc.mp4,\"cow, field\"\nd.mp4,\"[\"\"boy\"\",\"\"bike\"\"]\"\n";
    let expected = "a.mp4=dog+ball; b.mp4=cat+sofa; c.mp4=cow+field; d.mp4=boy+bike";
    assert_everywhere(table, Wanted::Labels, expected);
    let numbered = "clip,label 1,label 2\na,dog,ball\nb,cat\n";
    assert_everywhere(numbered, Wanted::Labels, "a=dog+ball; b=cat");
    for content in in_every_container("video,caption,caption 2,caption 3\na,x,y,z\nb,u,,w\n") {
        let captions = crate::inputs::read_captions(file_with(content).path()).unwrap();
        assert_eq!(Vec::from_iter(captions.values().map(|all| all.concat())), ["xyz", "uw"]);
    }
}

#[test]
fn a_column_of_names_beats_one_of_numbers() {
    for header in ["label,class_name", "class_idx,action_label", "label,label_text", "label,name"] {
        let table = format!("clip,{header}\na,17,dog\nb,3,cat\nc,3,cat\n");
        assert_everywhere(&table, Wanted::Labels, "a=dog; b=cat; c=cat");
    }
    assert_eq!(training("a,17,dog\nb,3,cat\n", Wanted::Labels), "a=dog; b=cat");
    assert_eq!(training("a,dog,17\nb,cat,3\n", Wanted::Labels), "a=dog; b=cat");
    assert_eq!(training("clip,label,name\na,1,Ann\nb,1,Bo\n", Wanted::Labels), "a=1; b=1");
}

#[test]
fn a_stray_quote_never_swallows_rows() {
    for table in [
        "clip,caption\nv1,x\nv2,\"big dog\nv3,y\nv4,z\n",
        "clip,caption\nyard,x\npark,\"big dog\nroom,a nail of 5\"\n",
        "clip;caption\nv1;x\nv2;\"big dog\nv3;a \"small\" cat\n",
    ] {
        assert_refused(table, Wanted::Captions, ":3: a quote opens");
    }
    assert_eq!(training("a\t\"big dog\nb\tcat\n", Wanted::Captions), "a=\"big dog; b=cat");
    let closed = "clip,caption\na,\"dog\nthen, cat\"\n";
    assert_eq!(training(closed, Wanted::Captions), "a=dog\nthen, cat");
}
