//! Turns a JSON record, and the records nested in it, into rows. A nested record inherits what it
//! does not say itself: its clip, its split, and its times or its text.

use super::names::{self, text_columns, text_rank};
use super::{Origin, Parsed, Table, Wanted, times};
use crate::inputs::json::Json;
use crate::inputs::table::{Row, plain_name};

const MAX_KEYS: usize = 256;
/// Objects whose keys count as their parent's. Label Studio has both.
const WRAPPERS: [&str; 2] = ["data", "value"];

#[derive(Clone, PartialEq)]
pub(super) struct Field {
    pub(super) key: String,
    pub(super) values: Vec<String>,
    pub(super) is_list: bool,
}

/// A table that is being built from JSON records.
pub(super) struct Flattening {
    pub(super) wanted: Wanted,
    /// The line or the number of the record that is being read.
    pub(super) line: usize,
    header: Vec<String>,
    rows: Vec<Row>,
}

impl Field {
    pub(super) fn new(key: &str, value: impl Into<String>) -> Self {
        Self { key: key.into(), values: vec![value.into()], is_list: false }
    }

    fn is_text(&self, wanted: Wanted) -> bool {
        text_rank(&self.key, wanted).is_some()
    }
}

fn entries(record: &Json) -> impl Iterator<Item = &(String, Json)> {
    record.entries().iter().flat_map(|entry| match &entry.1 {
        Json::Object(inner) if WRAPPERS.contains(&entry.0.as_str()) => &inner[..],
        _ => std::slice::from_ref(entry),
    })
}

/// A record's plain values, and its lists of them.
pub(super) fn fields_of(record: &Json) -> Vec<Field> {
    let field = |(key, value): &(String, Json)| {
        // A taxonomy's choice is a path, whose last step is the label.
        let cell = |item: &Json| {
            if key == "taxonomy" { item.items().last()?.as_cell() } else { item.as_cell() }
        };
        let values: Vec<String> = value.items().iter().map(cell).collect::<Option<_>>()?;
        let is_number = matches!(value, Json::Integer(_)) && key == "image_id";
        let key = if is_number { names::COCO_NUMBER } else { key };
        let is_list = matches!(value, Json::List(_));
        (!values.is_empty()).then(|| Field { key: key.into(), values, is_list })
    };
    entries(record).filter_map(field).collect()
}

pub(super) fn names_a_clip(record: &Json) -> bool {
    names::clip_column(&Vec::from_iter(entries(record).map(|entry| &entry.0))).is_some()
}

impl Flattening {
    pub(super) fn new(wanted: Wanted) -> Self {
        Self { wanted, line: 0, header: vec![], rows: vec![] }
    }

    pub(super) fn into_table(self, origin: Origin) -> Table {
        Table { header: self.header, rows: self.rows, origin }
    }

    pub(super) fn add(&mut self, record: &Json, outer: &[Field]) -> Parsed<()> {
        if !record.is_object() {
            return Err(format!("this is not a record with keys; {}", self.wanted.forms()));
        }
        let fields = self.inherit(fields_of(record), outer);
        if !self.add_nested(record, &fields)? {
            self.add_row(&fields)?;
        }
        Ok(())
    }

    /// Adds the rows of what is nested in a record, and says whether there were any.
    fn add_nested(&mut self, record: &Json, fields: &[Field]) -> Parsed<bool> {
        let before = self.rows.len();
        for (key, value) in entries(record) {
            let is_list_of_pairs =
                matches!(value, Json::List(items) if matches!(items[..], [Json::List(_), ..]));
            if is_list_of_pairs && times::is_time(key) {
                self.add_timed_texts(value.items(), fields)?;
            }
            if !value.items().iter().any(Json::is_object) {
                continue;
            }
            let is_nest = names::NESTS.contains(&&*plain_name(key));
            if is_nest || names::is_text(key) || times::is_time(key) {
                value.items().iter().try_for_each(|inner| self.add_inner(key, inner, fields))?;
            }
        }
        Ok(self.rows.len() > before)
    }

    fn add_inner(&mut self, key: &str, record: &Json, outer: &[Field]) -> Parsed<()> {
        if matches!(record.get("wascancelled"), Some(Json::Boolean(true))) {
            return Ok(());
        }
        let mut own = fields_of(record);
        for field in &mut own {
            match (key, field.key.as_str()) {
                // Label Studio counts frames from 1, and includes the last.
                ("ranges", "start") => {
                    let cell = &field.values[0];
                    let frame =
                        cell.parse::<u64>().map(|frame| frame.saturating_sub(1).to_string());
                    *field = Field::new("start_frame", frame.unwrap_or(cell.clone()));
                }
                ("ranges", "end") => field.key = "end_frame".into(),
                (_, "name") if text_rank(key, Wanted::Clips).is_some() => field.key = key.into(),
                _ => {}
            }
        }
        let has_text = |wanted| own.iter().any(|field| field.is_text(wanted));
        let is_timed = own.iter().any(|field| times::is_time(&field.key));
        // The times of a label must not be given to the whole clip's caption, nor the reverse.
        let has_any_text = own.iter().any(|field| names::is_text(&field.key));
        let is_other = self.wanted != Wanted::Clips && has_any_text;
        let is_row = has_text(self.wanted) || (is_timed && !is_other);
        let fields = self.inherit(own, outer);
        if !self.add_nested(record, &fields)? && is_row {
            self.add_row(&fields)?;
        }
        Ok(())
    }

    fn inherit(&self, mut own: Vec<Field>, outer: &[Field]) -> Vec<Field> {
        if outer.is_empty() {
            return own;
        }
        let outer_keys = Vec::from_iter(outer.iter().map(|field| plain_name(&field.key)));
        let has_clip = names::clip_column(&outer_keys).is_some();
        own.retain(|field| {
            let name = plain_name(&field.key);
            let is_settled = names::is_clip(&name) && outer_keys.contains(&name);
            let is_superseded =
                name == names::COCO_NUMBER && outer_keys.iter().any(|key| key == "clip");
            !(is_settled || is_superseded || (has_clip && names::VAGUE_IDS.contains(&&*name)))
        });
        let is_name = |field: &Field| field.is_text(self.wanted) && field.key != "category_id";
        let has_text = own.iter().any(is_name);
        let is_timed = own.iter().any(|field| times::is_time(&field.key));
        let is_replaced = |field: &Field| {
            own.iter().any(|other| other.key == field.key)
                || (has_text && field.is_text(self.wanted))
                || (is_timed && times::is_time(&field.key))
        };
        let inherited = Vec::from_iter(outer.iter().filter(|field| !is_replaced(field)).cloned());
        [inherited, own].concat()
    }

    /// ActivityNet keeps a list of `timestamps` beside a list of `sentences`.
    fn add_timed_texts(&mut self, spans: &[Json], fields: &[Field]) -> Parsed<()> {
        for (index, span) in spans.iter().enumerate() {
            let mut row = fields.to_vec();
            let wanted = self.wanted;
            for field in row.iter_mut().filter(|field| field.is_list && field.is_text(wanted)) {
                let (pairs, texts, noun) = (spans.len(), field.values.len(), wanted.noun());
                if texts == pairs {
                    field.values = vec![field.values.swap_remove(index)];
                } else if pairs > 1 {
                    let problem = format!("there are {pairs} pairs of times but {texts} {noun}s");
                    return Err(problem + "; give each its own pair");
                }
            }
            let values = span.items().iter().filter_map(Json::as_cell).collect();
            row.push(Field { key: "segment".into(), values, is_list: true });
            self.add_row(&row)?;
        }
        Ok(())
    }

    /// A list becomes one cell that holds it, but each caption of a list gets a row.
    pub(super) fn add_row(&mut self, fields: &[Field]) -> Parsed<()> {
        let (wanted, mut cells) = (self.wanted, Vec::new());
        let are_captions = wanted == Wanted::Captions;
        for field in fields.iter().filter(|field| !(are_captions && field.is_text(wanted))) {
            let cell = match &field.values[..] {
                [value] if !(field.is_list && field.is_text(self.wanted)) => value.clone(),
                values => serde_json::json!(values).to_string(),
            };
            self.set(&mut cells, &field.key, cell)?;
        }
        let keys = Vec::from_iter(fields.iter().map(|field| &field.key));
        match text_columns(&keys, self.wanted).first().filter(|_| are_captions) {
            Some(best) => {
                for caption in best.iter().flat_map(|&index| &fields[index].values) {
                    self.set(&mut cells, "caption", caption.clone())?;
                    self.rows.push(Row::new(self.line, cells.clone()));
                }
            }
            None => self.rows.push(Row::new(self.line, cells)),
        }
        Ok(())
    }

    fn set(&mut self, cells: &mut Vec<String>, key: &str, value: String) -> Parsed<()> {
        let known = self.header.iter().position(|other| other.eq_ignore_ascii_case(key));
        let column = known.unwrap_or(self.header.len());
        if column == MAX_KEYS {
            let problem = format!("the records have over the limit of {MAX_KEYS} different keys");
            return Err(problem + "; remove some");
        }
        self.header.extend(known.is_none().then(|| key.to_owned()));
        cells.resize(cells.len().max(column + 1), String::new());
        cells[column] = value;
        Ok(())
    }
}
