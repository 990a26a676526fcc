//! JSON that keeps repeated keys, of which `serde_json::Value` would keep only the last.

use std::fmt;
use std::path::Path;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

pub(super) enum Json {
    Text(String),
    Integer(i128),
    List(Vec<Json>),
    Object(Vec<(String, Json)>),
    /// Null, a boolean or a fraction.
    Other,
}

/// An id may start with a bracket too, but then a separator comes before any quote.
pub(super) fn is_json(text: &str) -> bool {
    let text = text.trim_start();
    let after_brackets = text.trim_start_matches(|c: char| "[]{}".contains(c) || c.is_whitespace());
    let first_mark = after_brackets.chars().find(|c| matches!(c, '\t' | ',' | ';' | '"' | '\n'));
    text.starts_with(['{', '[']) && !matches!(first_mark, Some('\t' | ',' | ';'))
}

impl Json {
    /// `forms` says what to write instead.
    pub(super) fn parse(path: &Path, text: &str, forms: &str) -> crate::Result<Self> {
        serde_json::from_str(text).map_err(|cause| {
            let problem = format!("this is not valid JSON ({cause}); {forms}");
            crate::Error::at_line(path, cause.line().max(1), problem)
        })
    }

    /// Text, or a whole number as text.
    pub(super) fn as_id(&self) -> Option<String> {
        match self {
            Self::Text(id) => Some(id.clone()),
            Self::Integer(id) => Some(id.to_string()),
            _ => None,
        }
    }

    /// Every value of an object's key.
    pub(super) fn values_of<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Self> {
        let entries = if let Self::Object(entries) = self { &entries[..] } else { &[] };
        entries.iter().filter(move |(name, _)| name == key).map(|(_, value)| value)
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

    fn visit_f64<E>(self, _: f64) -> Result<Json, E> {
        Ok(Json::Other)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Json, E> {
        Ok(Json::Other)
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Other)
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
