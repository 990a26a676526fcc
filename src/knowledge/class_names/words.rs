//! Cuts a label into English words: `HorseRiding`, `riding (bike)`, `hands/feet`, `tenniscourt`.

use std::sync::LazyLock;

use super::grammar::{JOINERS, NEGATIONS, PARTICLES};
use super::usage::WordUsage;
use crate::knowledge::labels::normalised;

/// No English word is longer, and the splitter counts letters in a byte.
const LONGEST_WORD: usize = 60;
/// A piece of a word that no corpus has must be this long, or "segway" would be "seg way".
const SHORTEST_UNKNOWN_PIECE: usize = 5;

/// `None` if the label has no English word, or has a meaningful symbol, as "C++" does.
pub(super) fn words_of(label: &str, usage: &WordUsage) -> Option<Vec<String>> {
    let spaced = normalised(label)
        .replace("(not ", "(but not ")
        .replace("w/o ", "without ")
        .replace('/', " or ")
        .replace(['&', '+'].as_slice(), " and ")
        .replace(',', " , ")
        .replace(['(', ')', '[', ']', '.', ':', '"'].as_slice(), " ");
    let pieces: Vec<&str> = spaced.split_whitespace().collect();
    let is_plain = |letter: char| letter.is_alphanumeric() || "-',".contains(letter);
    let is_latin = |letter: char| !letter.is_alphabetic() || letter < '\u{250}';
    if !spaced.chars().all(|letter| letter == ' ' || (is_plain(letter) && is_latin(letter)))
        || pieces.last().is_some_and(|&last| matches!(last, "and" | "or"))
    {
        return None;
    }
    let mut words = Vec::new();
    for (index, &piece) in pieces.iter().enumerate() {
        match pieces.get(index + 1) {
            _ if piece != "," => words.extend(parts_of(piece, usage)),
            // A list of names, and not a pause in a sentence.
            Some(next) if !JOINERS.contains(next) => words.push("or".into()),
            _ => {}
        }
    }
    let is_word = |word: &String| word.len() > 1 && word.chars().all(|letter| !letter.is_numeric());
    words.iter().any(is_word).then_some(words)
}

/// "t-shirt" stays whole, but "red-car" and "tenniscourt" are two words each.
fn parts_of(word: &str, usage: &WordUsage) -> Vec<String> {
    static SPLITTER: LazyLock<untanglr::LanguageModel> =
        LazyLock::new(untanglr::LanguageModel::new);
    if word.contains('-') {
        let parts: Vec<&str> = word.split('-').filter(|part| !part.is_empty()).collect();
        if parts.len() > 1 && parts.iter().any(|part| part.len() == 1) {
            return vec![word.into()];
        }
        return parts.into_iter().flat_map(|part| parts_of(part, usage)).collect();
    }
    let is_ascii = word.bytes().all(|letter| letter.is_ascii_lowercase());
    if usage.knows(word) || word.len() > LONGEST_WORD || !is_ascii {
        return vec![word.into()];
    }
    let pieces = SPLITTER.untangle(word);
    let is_sound = |piece: &String| {
        piece.len() >= SHORTEST_UNKNOWN_PIECE
            || (piece.len() == 4 && usage.is_common(piece))
            || (piece.len() == 3 && usage.is_in_corpus(piece))
            || [NEGATIONS, PARTICLES].iter().any(|list| list.contains(&piece.as_str()))
    };
    if pieces.iter().all(is_sound) { pieces } else { vec![word.into()] }
}

/// A label without the number that orders it among the others, as in `001.Albatross` or `n0208-Beagle`.
pub(super) fn without_index(label: &str) -> Option<&str> {
    let is_number = |rest: &&str| rest.bytes().take_while(u8::is_ascii_digit).count() > 2;
    let after_letter = label.strip_prefix(|letter: char| letter.is_ascii_alphabetic());
    let label = after_letter.filter(is_number).unwrap_or(label);
    let rest = label.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let name = rest.trim_start_matches(['.', '_', '-', ' ', ')']);
    (rest.len() < label.len() && name.len() < rest.len() && !name.is_empty()).then_some(name)
}
