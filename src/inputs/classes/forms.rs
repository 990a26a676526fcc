//! The forms that a file of class names takes.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use base::Result;
use regex::Regex;

use crate::inputs::json::{Json, is_json};
use crate::inputs::records::class_number;
use crate::inputs::table::{Row, column_named, find_layout, rows, unquoted};

const NUMBERS: &[&str] =
    &["id", "classid", "labelid", "index", "classindex", "number", "label", "class"];
const NAMES: &[&str] = &[
    "name",
    "classname",
    "labelname",
    "displayname",
    "key",
    "label",
    "class",
    "category",
    "action",
];
/// Headers of a file that has one column.
const LIST_HEADERS: &[&str] = &["name", "label", "labels", "class", "classes", "classname"];
/// The keys under which a JSON document may keep its classes.
const COLLECTIONS: [&str; 5] = ["id2label", "categories", "classes", "labels", "names"];
const SEPARATORS: [char; 5] = [' ', '\t', ',', ';', ':'];

/// A class with its line, and its number if the file states one.
pub(super) struct Entry {
    pub(super) line: usize,
    pub(super) number: Option<i64>,
    pub(super) name: String,
}

pub(super) fn of_text(path: &Path, text: &str) -> Result<Vec<Entry>> {
    /// A block of a `.pbtxt` file, and the name and the number in it.
    static BLOCK: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [r"(?m)^\s*\w+\s*\{[^}]*\}", r#"\bname:\s*["'](.*)["']"#, r"id:\s*(\d+)"]
            .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    if is_json(text) && text.contains('"') {
        let values = Json::parse(path, text)?;
        return Ok(values.iter().flat_map(|(line, json)| of_json(*line, json)).collect());
    }
    let [block, name, number] = &*BLOCK;
    let blocks = block.find_iter(text).filter_map(|block| {
        let [name, number] =
            [name, number].map(|field| Some(field.captures(block.as_str())?.get(1)?.as_str()));
        Some(Entry { line: 1, number: number.and_then(class_number), name: name?.into() })
    });
    let blocks: Vec<Entry> = blocks.collect();
    if !blocks.is_empty() {
        return Ok(blocks);
    }
    if let Ok((delimiter, Some(_))) = find_layout(path, text, |row| columns(row).is_some()) {
        return Ok(of_rows(rows(path, text, delimiter).collect::<Result<_>>()?));
    }
    let lines =
        text.lines().zip(1..).map(|(line, number)| Row::new(number, vec![line.trim().into()]));
    Ok(of_rows(lines.filter(|row| !row.cells.is_empty()).collect()))
}

fn of_json(line: usize, json: &Json) -> Vec<Entry> {
    let entry = |number: Option<String>, name: Option<String>| Entry {
        line,
        number: number.as_deref().and_then(class_number),
        name: name.unwrap_or_default(),
    };
    if let Some(inner) = COLLECTIONS.iter().find_map(|key| json.get(key)) {
        return of_json(line, inner);
    }
    if let Json::List(items) = json {
        let field =
            |item: &Json, keys: &[&str]| keys.iter().find_map(|key| item.get(key)?.as_cell());
        let of_item =
            |item: &Json| entry(field(item, NUMBERS), item.as_cell().or(field(item, NAMES)));
        return items.iter().map(of_item).collect();
    }
    let pair = |(key, value): &(String, Json)| {
        let (own, cell) = (Some(key.clone()), value.items().last().and_then(Json::as_cell));
        if class_number(key).is_some() { entry(own, cell) } else { entry(cell, own) }
    };
    json.entries().iter().map(pair).collect()
}

/// The columns of the number and of the name.
fn columns(header: &Row) -> Option<(usize, usize)> {
    let name = column_named(&header.cells, NAMES)?;
    let mut numbers = NUMBERS.iter().filter_map(|number| column_named(&header.cells, &[number]));
    // pandas leaves the column of its index unnamed.
    let unnamed = header.cells.iter().position(String::is_empty);
    Some((numbers.find(|&column| column != name).or(unnamed)?, name))
}

pub(super) fn of_rows(rows: Vec<Row>) -> Vec<Entry> {
    let header = rows.iter().enumerate().find_map(|(index, row)| Some((index, columns(row)?)));
    if let Some((index, (number, name))) = header {
        let entry = |row: &Row| Entry {
            line: row.line,
            number: class_number(row.cell(number)),
            name: row.cell(name).into(),
        };
        return rows[index + 1..].iter().map(entry).collect();
    }
    let mut lines = Vec::from_iter(rows.iter().map(|row| (row.line, row.cells.join("\t"))));
    if lines.first().is_some_and(|(_, first)| column_named(&[first], LIST_HEADERS).is_some()) {
        lines.remove(0);
    }
    let tidy = |name: &str| unquoted(name.trim_matches(SEPARATORS)).into_owned();
    let numbered = |number_first: bool| {
        let entry = |(line, text): &(usize, String)| {
            let text = text.trim_matches(SEPARATORS);
            let parts = match number_first {
                true => text.split_once(SEPARATORS),
                false => text.rsplit_once(SEPARATORS).map(|(name, number)| (number, name)),
            };
            let number =
                parts.and_then(|(number, _)| class_number(unquoted(number).trim_end_matches('.')));
            let name = parts.filter(|_| number.is_some()).map_or(text, |parts| parts.1);
            Entry { line: *line, number, name: tidy(name) }
        };
        Vec::from_iter(lines.iter().map(entry))
    };
    // Some names start or end with a number ("8 ball", "level 1"), but not most, and not all alike.
    let is_numbered = |entries: &Vec<Entry>| {
        let with_number = entries.iter().filter(|entry| entry.number.is_some());
        2 * BTreeSet::from_iter(with_number.map(|entry| &entry.name)).len() > entries.len()
    };
    let entries = [true, false].map(numbered).into_iter().find(is_numbered);
    let unnumbered =
        |(line, text): (usize, String)| Entry { line, number: None, name: tidy(&text) };
    entries.unwrap_or_else(|| lines.into_iter().map(unnumbered).collect())
}
