//! What a cell of labels may hold: one label, several, class numbers, or Charades' timed actions.

use crate::inputs::ids::Timing;

/// What spreadsheets and pandas write where there is no value.
const NO_VALUE: [&str; 9] =
    ["nan", "null", "n/a", "#n/a", "#ref!", "#value!", "#name?", "#div/0!", "#null!"];
/// A comma before or after one of these is part of a sentence.
#[rustfmt::skip]
const JOINING_WORDS: [&str; 16] = [
    "and", "or", "but", "so", "then", "not", "while", "because", "which", "who", "that", "it",
    "is", "are", "causing", "revealing",
];
/// The most words of each label in a list with commas, and in one with semicolons.
const MAX_WORDS_WITH_COMMAS: usize = 3;
const MAX_WORDS_WITH_SEMICOLONS: usize = 8;

/// The labels of a cell. `|` always separates them; a comma or a semicolon only between short
/// names, and never in brackets. The items of a list such as `["a, b"]` are taken as they are.
pub(in crate::inputs) fn split_labels(cell: &str) -> Vec<String> {
    if NO_VALUE.iter().any(|word| cell.eq_ignore_ascii_case(word)) {
        return vec![];
    }
    list_items(cell).unwrap_or_else(|| {
        (pieces(cell, |letter, _| matches!(letter, '|' | '\n')).into_iter())
            .flat_map(|piece| names_between(piece, ';', MAX_WORDS_WITH_SEMICOLONS))
            .flat_map(|piece| names_between(piece, ',', MAX_WORDS_WITH_COMMAS))
            .flat_map(|piece| pieces(piece, |letter, after| letter == '#' && after.is_alphabetic()))
            .flat_map(|piece| {
                let numbers = piece.split([' ', '#']).filter(|word| !word.is_empty());
                let are_numbers = numbers.clone().all(|word| class_number(word).is_some());
                if are_numbers { numbers.collect() } else { vec![piece] }
            })
            .map(String::from)
            .collect()
    })
}

/// The non-empty pieces between separators outside brackets. `is_separator` also sees the next
/// letter.
fn pieces(text: &str, is_separator: impl Fn(char, char) -> bool) -> Vec<&str> {
    let (mut pieces, mut start, mut depth) = (Vec::new(), 0, 0usize);
    for ((offset, letter), after) in text.char_indices().zip(text.chars().skip(1).chain([' '])) {
        match letter {
            '(' | '[' => depth += 1,
            ')' | ']' => depth = depth.saturating_sub(1),
            _ if depth == 0 && is_separator(letter, after) => {
                pieces.push(text[start..offset].trim());
                start = offset + letter.len_utf8();
            }
            _ => {}
        }
    }
    pieces.push(text[start..].trim());
    pieces.retain(|piece| !piece.is_empty());
    pieces
}

/// The pieces if they all look like names, and else the whole text.
fn names_between(text: &str, separator: char, most_words: usize) -> Vec<&str> {
    let joins = |word: &str| JOINING_WORDS.contains(&&*word.to_lowercase());
    let is_name = |piece: &&str| {
        let mut words = piece.split_whitespace();
        words.clone().count() <= most_words && (separator == ';' || !words.any(joins))
    };
    let pieces = pieces(text, |letter, _| letter == separator);
    if pieces.iter().all(is_name) { pieces } else { vec![text] }
}

/// The items of a list as JSON or Python writes it.
fn list_items(cell: &str) -> Option<Vec<String>> {
    let mut rest = cell.strip_prefix('[')?.strip_suffix(']')?.trim();
    let mut items: Vec<String> = serde_json::from_str(cell).unwrap_or_default();
    let is_json = !items.is_empty();
    while !is_json && !rest.is_empty() {
        let (item, after) = match rest.chars().next() {
            Some(quote @ ('"' | '\'')) => rest[1..].split_once(quote)?,
            _ => rest.split_once(',').unwrap_or((rest, "")),
        };
        // As in "[something] falling on [something]".
        if item.contains(']') && !rest.starts_with(['"', '\'']) {
            return None;
        }
        items.push(item.into());
        rest = after.trim_start_matches([',', ' ']);
    }
    let items = items.iter().map(|item| item.trim()).filter(|item| !item.is_empty());
    Some(items.map(String::from).collect())
}

/// The number of a class that has no name: `17`, `17.0`, or a code such as Charades' `c017`.
pub(in crate::inputs) fn class_number(label: &str) -> Option<i64> {
    let code = label.strip_prefix(|letter: char| letter.is_ascii_alphabetic());
    let code =
        code.filter(|digits| digits.len() >= 3 && digits.bytes().all(|byte| byte.is_ascii_digit()));
    code.unwrap_or(label.strip_suffix(".0").unwrap_or(label)).parse().ok()
}

/// Charades' `c092 11.9 21.2;c147 0 12.6`: labels, each with its start and end.
pub(super) fn timed_labels(cell: &str) -> Option<Vec<(&str, Timing)>> {
    let seconds = |word: &str| word.parse::<f64>().ok().filter(|time| (0.0..1e8).contains(time));
    let mut labels = Vec::new();
    for piece in cell.split([';', '|']).map(str::trim).filter(|piece| !piece.is_empty()) {
        let mut words = piece.rsplitn(3, ' ');
        let (end, start, label) = (seconds(words.next()?)?, seconds(words.next()?)?, words.next()?);
        // `1 2 3` is three classes, and `boeing 737 800` a name.
        let is_code = class_number(label).is_some() && label.starts_with(char::is_alphabetic);
        if !is_code && !piece.contains('.') && !cell.contains([';', '|']) {
            return None;
        }
        labels.push((label.trim(), Timing::of_seconds(&(start..end))));
    }
    Some(labels).filter(|labels| !labels.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_split() {
        for cell in [
            "red ball|dog",
            "red ball; dog;",
            "red ball, dog",
            "red ball#dog",
            "#red ball #dog",
            "red ball\ndog",
            r#"["red ball", "dog"]"#,
            "['red ball' 'dog']",
            "[red ball, dog]",
        ] {
            assert_eq!(split_labels(cell), ["red ball", "dog"], "{cell}");
        }
        assert_eq!(split_labels("3 17"), ["3", "17"]);
        assert_eq!(split_labels(r#"["salt, pepper"]"#), ["salt, pepper"]);
        assert!(split_labels("#N/A").is_empty());
    }

    #[test]
    fn names_and_sentences_stay_whole() {
        for cell in [
            "washing hands/feet",
            "wave to (e.g., a friend, a crowd)",
            "tilting a box with a pen on it, so it slides",
            "putting pen, cup and box down",
            "running, then falling",
            "[something] falling on [something]",
            "playing C#",
            "take #2",
        ] {
            assert_eq!(split_labels(cell), [cell]);
        }
    }
}
