//! Splits a paragraph into sentences.

use super::tokens::is_abbreviation;

const OPENERS: [char; 6] = ['"', '\'', '“', '‘', '(', '['];
const CLOSERS: [char; 6] = ['"', '\'', '”', '’', ')', ']'];
/// With a capital, these start a sentence even after an abbreviation.
const STARTERS: &[&str] =
    &["A", "An", "He", "I", "It", "She", "The", "Then", "There", "They", "This", "We"];

/// The sentences in order, trimmed. Capitals are not needed, and a line break is only a space.
pub fn split_sentences(text: &str) -> Vec<&str> {
    let mut sentences = Vec::new();
    let (mut start, mut end) = (0, 0);
    for piece in text.split_inclusive(char::is_whitespace) {
        end += piece.len();
        let chunk = piece.trim_end();
        if !chunk.is_empty()
            && let Some(next) = text[end..].split_whitespace().next()
            && ends_sentence(chunk, next)
        {
            sentences.push(text[start..end].trim());
            start = end;
        }
    }
    sentences.extend(Some(text[start..].trim()).filter(|last| !last.is_empty()));
    sentences
}

fn ends_sentence(chunk: &str, next: &str) -> bool {
    let unquoted = chunk.trim_end_matches(CLOSERS);
    let word = unquoted.trim_end_matches(['.', '!', '?', '…']);
    let next = next.trim_start_matches(OPENERS);
    let is_before_capital = next.starts_with(char::is_uppercase);
    match &unquoted[word.len()..] {
        "" => false,
        _ if next.starts_with(['.', '!', '?', ',', ';']) => false,
        "." if is_abbreviation(word.trim_start_matches(OPENERS)) => STARTERS.contains(&next),
        "." => true,
        // A sentence often goes on after a pause, or after a quoted cry or question.
        marks if marks.contains(['.', '…']) || unquoted != chunk => is_before_capital,
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::split_sentences;

    #[test]
    fn sentences_end_where_a_reader_would_stop() {
        for expected in [
            "a man cooks.|he adds 2.5 cups of rice!|is it done?|yes",
            "Dr. J. Smith (e.g. a vet) lives in the U.S. with a dog.|It barks.",
            "They flew to the U.S.|Then they slept.",
            "\"Stop!\" she said.|“Go home.”|He waits... and leaves.",
            "a dog runs .|a cat sits .",
        ] {
            assert_eq!(split_sentences(&expected.replace('|', " \n")).join("|"), expected);
        }
        assert!(split_sentences(" \n ").is_empty());
    }
}
