//! Shows users' own text in messages.

/// The start of a value from a file, in quotes and short enough for a message.
pub fn quoted(value: &str) -> String {
    match value.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &value[..end]),
        None => format!("{value:?}"),
    }
}

/// The first few of many names, for a message.
pub fn examples(names: &[impl AsRef<str>]) -> String {
    let shown: Vec<String> = names.iter().take(5).map(|name| quoted(name.as_ref())).collect();
    shown.join(", ") + if names.len() > shown.len() { ", …" } else { "" }
}

/// The one of `known` that is spelt most like `name`, in quotes.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    // Edit distance is quadratic in length, and a name may be a whole pasted page.
    let name: String = name.chars().take(100).collect();
    let nearest = known.into_iter().min_by_key(|other| strsim::levenshtein(&name, other));
    quoted(nearest.unwrap_or_default())
}
