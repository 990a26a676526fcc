//! JSON that keeps repeated keys, of which `serde_json::Value` would keep only the last.

use std::fmt;
use std::path::Path;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use super::table::plain_name;

#[derive(Clone)]
pub(super) enum Json {
    Text(String),
    Integer(i128),
    Fraction(f64),
    Boolean(bool),
    List(Vec<Json>),
    Object(Vec<(String, Json)>),
    Null,
}

/// Whether text looks like JSON. A table's first id may start with a bracket too, but then a
/// delimiter comes before any quote.
pub(super) fn is_json(text: &str) -> bool {
    let text = text.trim_start();
    let after_brackets = text.trim_start_matches(|c: char| "[]{}".contains(c) || c.is_whitespace());
    let first_mark = after_brackets.chars().find(|c| matches!(c, '\t' | ',' | ';' | '"' | '\n'));
    text.starts_with(['{', '[']) && !matches!(first_mark, Some('\t' | ',' | ';'))
}

impl Json {
    /// The values of a file, each with the line on which it starts. JSON Lines has several.
    pub(super) fn parse(path: &Path, text: &str) -> base::Result<Vec<(usize, Self)>> {
        let mut stream = serde_json::Deserializer::from_str(text).into_iter();
        let (mut values, mut line, mut counted) = (Vec::new(), 1, 0);
        loop {
            let start = text.len() - text[stream.byte_offset()..].trim_start().len();
            line += text[counted..start].matches('\n').count();
            counted = start;
            match stream.next() {
                None => return Ok(values),
                Some(Ok(value)) => values.push((line, value)),
                Some(Err(cause)) => {
                    let problem = format!("this is not valid JSON ({cause}); correct it there");
                    return Err(base::Error::at_line(path, cause.line().max(1), problem));
                }
            }
        }
    }

    /// Text, a number or a boolean, as a table's cell would hold it.
    pub(super) fn as_cell(&self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text.trim().into()),
            Self::Integer(number) => Some(number.to_string()),
            Self::Fraction(number) => Some(number.to_string()),
            Self::Boolean(value) => Some(value.to_string()),
            _ => None,
        }
    }

    /// Empty unless it is an object.
    pub(super) fn entries(&self) -> &[(String, Self)] {
        if let Self::Object(entries) = self { entries } else { &[] }
    }

    /// A list's items, or else itself.
    pub(super) fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { std::slice::from_ref(self) }
    }

    pub(super) fn is_object(&self) -> bool {
        matches!(self, Self::Object(_))
    }

    /// The value of the key with this [`plain_name`].
    pub(super) fn get(&self, name: &str) -> Option<&Self> {
        self.entries().iter().find(|(key, _)| plain_name(key) == name).map(|(_, value)| value)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(JsonVisitor)
    }
}

struct JsonVisitor;

impl<'de> Visitor<'de> for JsonVisitor {
    type Value = Json;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        Ok(Json::Text(text.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json, E> {
        Ok(Json::Integer(number.into()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Json, E> {
        Ok(Json::Integer(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Json, E> {
        Ok(Json::Fraction(number))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json, E> {
        Ok(Json::Boolean(value))
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Json, A::Error> {
        let items = std::iter::from_fn(|| items.next_element().transpose());
        items.collect::<Result<_, _>>().map(Json::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Json, A::Error> {
        let entries = std::iter::from_fn(|| entries.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Json::Object)
    }
}
