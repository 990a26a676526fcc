//! Labels in JSON: `{clip: label}`, `{clip: [labels]}`, or a list of `{clip, label, kind}`.

use super::json::Json;
use super::labels::{KIND_HEADERS, LABEL_HEADERS, Label, kind_named};
use super::table::{CLIP_HEADERS, column_named};
use super::text::quoted;

/// The error is the cause and the fix, still without its file.
type Parsed<T> = Result<T, String>;

const FORMS: &str = "write {clip: label}, {clip: [labels]} or a list of {clip, label, kind}";

pub(super) fn from_json(json: &Json) -> Parsed<Vec<Label>> {
    let mut labels = Vec::new();
    match json {
        Json::Object(entries) => {
            entries.iter().try_for_each(|(clip, value)| add(&mut labels, clip, value, ""))?
        }
        Json::List(records) => {
            for (record, number) in records.iter().zip(1..) {
                let clip = field(record, CLIP_HEADERS).and_then(Json::as_id);
                add(
                    &mut labels,
                    &clip.ok_or(format!("item {number} has no clip; {FORMS}"))?,
                    record,
                    "",
                )?;
            }
        }
        _ => {}
    }
    Ok(labels)
}

fn field<'a>(record: &'a Json, names: &[&str]) -> Option<&'a Json> {
    let Json::Object(entries) = record else { return None };
    let keys: Vec<&String> = entries.iter().map(|entry| &entry.0).collect();
    Some(&entries[column_named(&keys, names)?].1)
}

fn add(labels: &mut Vec<Label>, clip: &str, value: &Json, kind: &str) -> Parsed<()> {
    match (value, field(value, LABEL_HEADERS), field(value, KIND_HEADERS)) {
        (Json::Text(text), ..) if !text.trim().is_empty() && !clip.trim().is_empty() => {
            labels.push(Label {
                clip: clip.trim().into(),
                text: super::composed(text.trim()).into(),
                kind: kind_named(kind)?,
            });
            Ok(())
        }
        (Json::List(items), ..) => items.iter().try_for_each(|item| add(labels, clip, item, kind)),
        (_, Some(label), Some(Json::Text(kind))) => add(labels, clip, label, kind),
        (_, Some(label), _) => add(labels, clip, label, kind),
        _ => Err(format!("clip {} has no label in words; {FORMS}", quoted(clip))),
    }
}
