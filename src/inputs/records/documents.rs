//! Tables from JSON: finds the records of a document, and joins COCO's and MSR-VTT's two lists.

use std::collections::HashMap;
use std::path::Path;

use base::{Result, quoted};

use super::names::{self, COLLECTIONS, clip_column, text_columns, text_rank};
use super::nesting::{Field, Flattening, fields_of, names_a_clip};
use super::{Origin, Parsed, Table, Wanted, times};
use crate::inputs::Split;
use crate::inputs::json::Json;
use crate::inputs::table::plain_name;

pub(super) fn read(path: &Path, text: &str, wanted: Wanted) -> Result<Table> {
    let (values, mut flat) = (Json::parse(path, text)?, Flattening::new(wanted));
    let (origin, outcome) = match &values[..] {
        [(_, document)] => (Origin::Json, add_document(&mut flat, document)),
        lines => {
            let add = |(line, record): &(usize, Json)| {
                flat.line = *line;
                flat.add(record, &[])
            };
            (Origin::JsonLines, lines.iter().try_for_each(add))
        }
    };
    outcome.map_err(|problem| origin.error(path, flat.line.max(1), problem))?;
    Ok(flat.into_table(origin))
}

/// Label Studio's CSV keeps JSON records in its cells. Such a table is read as JSON would be.
pub(super) fn with_cells_unpacked(path: &Path, table: Table, wanted: Wanted) -> Result<Table> {
    let holds_records = |cell: &str| cell.starts_with("{\"") || cell.starts_with("[{");
    let columns = text_columns(&table.header, wanted).concat();
    if !columns.iter().any(|&column| table.values(column).any(holds_records)) {
        return Ok(table);
    }
    let mut flat = Flattening::new(wanted);
    for row in &table.rows {
        let value = |cell: &String| {
            let records = holds_records(cell).then(|| serde_json::from_str(cell).ok());
            records.flatten().unwrap_or_else(|| Json::Text(cell.clone()))
        };
        let entries = table.header.iter().cloned().zip(row.cells.iter().map(value));
        let record = Json::Object(entries.collect());
        flat.line = row.line;
        flat.add(&record, &[]).map_err(|problem| table.origin.error(path, row.line, problem))?;
    }
    Ok(flat.into_table(Origin::JsonLines))
}

/// A list of records that name their clips, or an object of records by clip.
fn is_collection(value: &Json) -> bool {
    match value {
        Json::List(records) => records.first().is_some_and(names_a_clip),
        Json::Object(entries) => entries.iter().any(|(key, _)| !names::is_text(key)),
        _ => false,
    }
}

/// The records of a table that is kept column by column, as pandas and Hugging Face write it.
fn records_of_columns(document: &Json, wanted: Wanted) -> Option<Json> {
    fn cells(column: &Json) -> Option<Vec<&Json>> {
        match column {
            Json::List(cells) => Some(cells.iter().collect()),
            Json::Object(cells) => Some(cells.iter().map(|cell| &cell.1).collect()),
            _ => None,
        }
    }
    let keys = Vec::from_iter(document.entries().iter().map(|entry| &entry.0));
    let clip = clip_column(&keys).filter(|_| !text_columns(&keys, wanted).is_empty())?;
    let columns: Vec<Vec<&Json>> =
        document.entries().iter().map(|entry| cells(&entry.1)).collect::<Option<_>>()?;
    let record = |row: usize| {
        let cells = columns.iter().map(|cells| cells[row].clone());
        Json::Object(keys.iter().copied().cloned().zip(cells).collect())
    };
    let count = columns[clip].len();
    let is_table = columns.iter().all(|cells| cells.len() == count)
        && columns[clip].iter().all(|cell| cell.as_cell().is_some());
    is_table.then(|| Json::List((0..count).map(record).collect()))
}

fn add_document(flat: &mut Flattening, document: &Json) -> Parsed<()> {
    if let Some(records) = records_of_columns(document, flat.wanted) {
        return add_collection(flat, &records, &[]);
    }
    let entries = document.entries();
    let is_part =
        |(key, value): &(String, Json)| Split::of_cell(key).is_some() && is_collection(value);
    if entries.iter().any(is_part) {
        return entries.iter().filter(|entry| is_part(entry)).try_for_each(|(part, records)| {
            add_collection(flat, records, &[Field::new("split", part)])
        });
    }
    let collection =
        COLLECTIONS.iter().find_map(|name| document.get(name).filter(|value| is_collection(value)));
    let keys = Vec::from_iter(entries.iter().map(|entry| &entry.0));
    let mut cells = entries.iter().filter(|(_, value)| value.as_cell().is_some());
    let has_clip = cells.any(|(key, _)| names::is_clip(&plain_name(key)));
    let has_text = !text_columns(&keys, flat.wanted).is_empty();
    let has_records = entries.iter().any(|(key, _)| COLLECTIONS.contains(&&*plain_name(key)));
    let is_record = (has_clip && (has_text || has_records))
        || (collection.is_none() && has_text && clip_column(&keys).is_some());
    let clips = ["images", "videos"].iter().find_map(|name| document.get(name));
    match (collection, clips) {
        _ if is_record => flat.add(document, &[]),
        (Some(Json::List(records)), Some(Json::List(clips))) if !std::ptr::eq(records, clips) => {
            add_joined(flat, records, clips, document.get("categories"))
        }
        _ => add_collection(flat, collection.unwrap_or(document), &[]),
    }
}

fn add_collection(flat: &mut Flattening, collection: &Json, outer: &[Field]) -> Parsed<()> {
    let Json::Object(entries) = collection else {
        return collection.items().iter().try_for_each(|record| {
            flat.line += 1;
            flat.add(record, outer)
        });
    };
    for (id, value) in entries {
        flat.line += 1;
        let outer = [outer, &[Field::new("video_id", id.trim())]].concat();
        let noun = flat.wanted.noun();
        if value.items().is_empty() && flat.wanted == Wanted::Captions {
            let id = quoted(id);
            return Err(format!("clip {id} has an empty list; add a caption or remove it"));
        }
        let (records, texts): (Vec<&Json>, Vec<&Json>) =
            value.items().iter().partition(|item| item.is_object());
        records.into_iter().try_for_each(|record| flat.add(record, &outer))?;
        let text = |item: &&Json| match item {
            Json::Text(text) => Some(text.trim().into()),
            _ => item.as_cell().filter(|_| flat.wanted != Wanted::Captions),
        };
        let Some(values) = texts.iter().map(text).collect::<Option<Vec<String>>>() else {
            let forms = flat.wanted.forms();
            return Err(format!("a {noun} of clip {} is not text; {forms}", quoted(id)));
        };
        if !values.is_empty() {
            let field = Field { key: noun.into(), values, is_list: matches!(value, Json::List(_)) };
            flat.add_row(&[outer, vec![field]].concat())?;
        }
    }
    Ok(())
}

/// Each record names an entry of `clips`, which gives its file and its split.
fn add_joined(
    flat: &mut Flattening,
    records: &[Json],
    clips: &[Json],
    categories: Option<&Json>,
) -> Parsed<()> {
    let cell = |record: &Json, name: &str| record.get(name)?.as_cell();
    let mut by_id: HashMap<String, Vec<Field>> = HashMap::new();
    for (clip, index) in clips.iter().zip(1..) {
        let Some(id) = ["videoid", "imageid", "id"].iter().find_map(|name| cell(clip, name)) else {
            continue;
        };
        // MSR-VTT's times are those of the video at the `url`. Its files are already cut.
        let is_cut = clip.get("url").is_some();
        let is_passed_on = |field: &Field| {
            let name = plain_name(&field.key);
            names::FILES.contains(&&*name)
                || name == "clip"
                || names::looks_like_split(&field.key)
                || text_rank(&name, Wanted::Clips).is_some()
                || (times::is_time(&name) && !is_cut)
        };
        let fields = Vec::from_iter(fields_of(clip).into_iter().filter(is_passed_on));
        if by_id.insert(id.clone(), fields.clone()).is_some_and(|other| other != fields) {
            flat.line = index;
            let problem = format!("two different images or videos have the id {}", quoted(&id));
            return Err(problem + "; give each its own");
        }
    }
    let categories = categories.map_or(&[][..], Json::items).iter();
    let class_names: HashMap<String, String> =
        categories.filter_map(|class| cell(class, "id").zip(cell(class, "name"))).collect();
    for record in records {
        flat.line += 1;
        let id = ["imageid", "videoid"].iter().find_map(|name| cell(record, name));
        let mut outer = id.and_then(|id| by_id.get(&id)).cloned().unwrap_or_default();
        // Our own exports state each image's clip, which is all that is needed to find it.
        if outer.iter().any(|field| field.key == "clip") {
            outer.retain(|field| !names::FILES.contains(&&*plain_name(&field.key)));
        }
        let class = cell(record, "categoryid").and_then(|id| class_names.get(&id));
        outer.extend(class.map(|name| Field::new("category_name", name)));
        flat.add(record, &outer)?;
    }
    Ok(())
}
