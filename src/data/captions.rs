//! Captions by clip: references, and a model's hypotheses.

use std::collections::BTreeMap;
use std::path::Path;

use super::json::Json;
use super::table::{CLIP_HEADERS, column_named, tab_cells};
use super::text::{quoted, read_text};
use crate::{Error, Result};

const CAPTION_HEADERS: &[&str] = &["caption", "captions", "text", "sentence", "description"];
const ID_KEYS: &[&str] = &["image_id", "video_id", "clip", "id"];
const FORMS: &str = "write {id: [captions]}, COCO annotations or results, or lines of id<TAB>text";

type Captions = BTreeMap<String, Vec<String>>;
/// The error is the cause and the fix, still without its file.
type Parsed<T> = std::result::Result<T, String>;

/// Reads `{id: [captions]}`, `{id: caption}`, COCO annotations, COCO results, or lines of
/// `id<TAB>text`. The captions of a repeated id are merged in file order.
pub fn read_captions(path: &Path) -> Result<BTreeMap<String, Vec<String>>> {
    let text = read_text(path)?;
    let captions = if is_json(&text) {
        let json = serde_json::from_str(&text).map_err(|cause| {
            let problem = format!("this is not valid JSON ({cause}); {FORMS}");
            Error::at_line(path, cause.line().max(1), problem)
        })?;
        from_json(&json).map_err(|problem| Error::in_file(path, problem))?
    } else {
        from_lines(path, &text)?
    };
    if captions.is_empty() {
        return Err(Error::in_file(path, format!("there are no captions; {FORMS}")));
    }
    Ok(captions)
}

/// Reads the forms of [`read_captions`], with exactly one caption a clip, which may be empty.
pub fn read_hypotheses(path: &Path) -> Result<BTreeMap<String, String>> {
    let only_caption = |(id, captions): (String, Vec<String>)| match captions.try_into() {
        Ok::<[String; 1], _>([caption]) => Ok((id, caption)),
        Err(captions) => Err(Error::in_file(
            path,
            format!(
                "clip {} has {} captions; keep one a clip, and check that this is not the file \
                 of references",
                quoted(&id),
                captions.len()
            ),
        )),
    };
    read_captions(path)?.into_iter().map(only_caption).collect()
}

/// An id may start with a bracket too, but then a tab comes before any quote.
fn is_json(text: &str) -> bool {
    let text = text.trim_start();
    let after_brackets = text.trim_start_matches(|c: char| "[]{}".contains(c) || c.is_whitespace());
    let first_mark = after_brackets.chars().find(|c| matches!(c, '\t' | '"' | '\n'));
    text.starts_with(['{', '[']) && first_mark != Some('\t')
}

fn from_lines(path: &Path, text: &str) -> Result<Captions> {
    let mut rows = text.lines().zip(1..).map(|(line, number)| (line, tab_cells(line), number));
    // A title, which fills at most one cell of its line, may stand above a header.
    let header = rows.clone().find(|(_, cells, _)| cells.len() > 1).filter(|(_, cells, _)| {
        column_named(cells, CLIP_HEADERS).is_some()
            && column_named(cells, CAPTION_HEADERS).is_some()
    });
    let (header, header_line) = header.map(|(_, cells, line)| (cells, line)).unwrap_or_default();
    let id_column = column_named(&header, CLIP_HEADERS).unwrap_or(0);
    let text_column = column_named(&header, CAPTION_HEADERS).unwrap_or(1);
    let columns = header.len().max(2);
    let mut captions = Captions::new();
    rows.try_for_each(|(line, cells, number)| {
        let cell = |column: usize| cells.get(column).map_or("", |cell| cell);
        let outcome = if number < header_line || cells.is_empty() || cells == header {
            Ok(())
        } else if line.contains('\t') && cells.len() <= columns {
            add(&mut captions, cell(id_column), cell(text_column))
        } else {
            let found = cells.len();
            Err(format!("expected {columns} columns separated by tabs, found {found}; {FORMS}"))
        };
        outcome.map_err(|problem| Error::at_line(path, number, problem))
    })?;
    Ok(captions)
}

fn from_json(json: &Json) -> Parsed<Captions> {
    let mut captions = Captions::new();
    match json {
        Json::List(records) => add_records(&mut captions, records)?,
        Json::Object(entries) => {
            let annotations = values_of(entries, "annotations").filter_map(|value| match value {
                Json::List(records) if !matches!(records[..], [Json::Text(_), ..]) => Some(records),
                _ => None,
            });
            let annotations: Vec<_> = annotations.collect();
            if annotations.is_empty() {
                entries.iter().try_for_each(|(id, value)| add_value(&mut captions, id, value))?;
            }
            annotations.iter().try_for_each(|records| add_records(&mut captions, records))?;
        }
        _ => {}
    }
    Ok(captions)
}

fn values_of<'a>(entries: &'a [(String, Json)], key: &'a str) -> impl Iterator<Item = &'a Json> {
    entries.iter().filter(move |(name, _)| name == key).map(|(_, value)| value)
}

fn add_records(captions: &mut Captions, records: &[Json]) -> Parsed<()> {
    for (record, number) in records.iter().zip(1..) {
        let fault = |needed| format!("item {number} must have {needed}; {FORMS}");
        let Json::Object(entries) = record else { return Err(fault("image_id and caption")) };
        let mut ids = ID_KEYS.iter().map(|key| values_of(entries, key).collect::<Vec<_>>());
        let id = match ids.find(|ids| !ids.is_empty()).as_deref() {
            Some([Json::Text(id)]) => id.clone(),
            Some([Json::Integer(id)]) => id.to_string(),
            _ => return Err(fault("one image_id, as text or a whole number")),
        };
        let [caption] = values_of(entries, "caption").collect::<Vec<_>>()[..] else {
            return Err(fault("one caption"));
        };
        add_value(captions, &id, caption)?;
    }
    Ok(())
}

fn add_value(captions: &mut Captions, id: &str, value: &Json) -> Parsed<()> {
    let items = match value {
        Json::List(items) => items,
        _ => std::slice::from_ref(value),
    };
    if items.is_empty() {
        return Err(format!("clip {} has an empty list; add a caption or remove it", quoted(id)));
    }
    items.iter().try_for_each(|item| match item {
        Json::Text(text) => add(captions, id, text),
        _ => Err(format!("a caption of clip {} is not text; {FORMS}", quoted(id))),
    })
}

fn add(captions: &mut Captions, id: &str, text: &str) -> Parsed<()> {
    let (id, text) = (id.trim(), text.trim());
    if id.is_empty() {
        return Err(format!("the caption {} has no clip id; add one", quoted(text)));
    }
    let inside_brackets = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    if inside_brackets.is_some_and(|inside| inside.trim_start().starts_with(['"', '\''])) {
        return Err(format!(
            "the caption of clip {} is one string that looks like a list; store a JSON list, or \
             one caption a line",
            quoted(id)
        ));
    }
    captions.entry(id.into()).or_default().push(text.into());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::file_with;

    #[test]
    fn every_form_gives_the_same_captions() {
        let expected = Captions::from([("7".into(), vec!["a dog".into(), "a cat".into()])]);
        let records =
            r#"[{"id":1,"image_id":7,"caption":"a dog"},{"image_id":"7","caption":"a cat"}]"#;
        for text in [
            r#"{"7": ["a dog", "a cat"]}"#,
            "{\n\t\"7\": \"a dog\", \"7\": [\"a cat\"]}",
            records,
            &format!(r#"{{"info": {{"year": 1.5}}, "annotations": {records}}}"#),
            "My title\t\n\ntext\tnote\tclip\na dog\tgood\t7\na cat\t\t7\n",
            "Video ID\tCaption\n7\ta dog\n\t\n7\t\"a cat\"\t\n",
        ] {
            assert_eq!(read_captions(file_with(text).path()).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn a_hypothesis_may_be_empty_or_hold_a_line_break() {
        let read = |text| read_hypotheses(file_with(text).path()).unwrap();
        assert_eq!(read("[a] b\t\n")["[a] b"], "");
        assert_eq!(read(r#"{"007": "a\ndog"}"#)["007"], "a\ndog");
    }

    #[test]
    fn faults_are_named() {
        for (text, expected) in [
            ("", "there are no captions"),
            (r#"{"a": "['x', 'y']"}"#, "looks like a list"),
            (r#"{"a": "x", "a": "y"}"#, "clip \"a\" has 2 captions"),
            (r#"{"a": null}"#, "is not text"),
            (r#"{"a": []}"#, "an empty list"),
            (r#"[{"image_id": 1, "caption": "x", "caption": "y"}]"#, "item 1 must have one"),
            ("{\n\"a\" 1}", ":2: this is not valid JSON"),
            ("a\tx\nb y\n", ":2: expected 2 columns"),
        ] {
            let message = read_hypotheses(file_with(text).path()).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
