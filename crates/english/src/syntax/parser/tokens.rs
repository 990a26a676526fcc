//! Splits text into words as UD English EWT does, except that "t-shirt" stays whole.

#[rustfmt::skip]
const ABBREVIATIONS: &[&str] = &[
    "approx", "aug", "ave", "blvd", "capt", "co", "col", "corp", "dec", "dept", "dr", "etc", "feb",
    "ft", "gen", "gov", "inc", "jan", "jr", "lt", "ltd", "mr", "mrs", "ms", "mt", "nov", "oct",
    "ph.d", "prof", "rev", "sen", "sept", "sgt", "sr", "st", "vs",
];
const CLITICS: &[&str] =
    &["n't", "'s", "'m", "'d", "'ll", "'re", "'ve", "n’t", "’s", "’m", "’d", "’ll", "’re", "’ve"];
/// Two words written as one, with the length of the first.
#[rustfmt::skip]
const FUSED_WORDS: &[(&str, usize)] = &[
    ("arent", 3), ("cannot", 3), ("cant", 2), ("couldnt", 5), ("didnt", 3), ("doesnt", 4),
    ("dont", 2), ("gonna", 3), ("gotta", 3), ("im", 1), ("isnt", 2), ("thats", 4), ("theres", 5),
    ("wanna", 3), ("wasnt", 3), ("wont", 2), ("wouldnt", 5),
];
const EMOTICONS: &[&str] = &[":)", ":(", ";)", ":-)", ":-(", ";-)", ":D", ":P", "=)"];
const ADDRESS_BEGINNINGS: &[&str] = &["http://", "https://", "ftp://", "www.", "mailto:"];

/// The tokens in order. Together they hold all of the text but its white space.
pub(super) fn tokenize(text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    let mut chunks = text.split_whitespace().peekable();
    while let Some(mut rest) = chunks.next() {
        let ends_text = chunks.peek().is_none();
        while !rest.is_empty() {
            let token;
            (token, rest) = rest.split_at(first_token_length(rest, ends_text));
            push_with_clitics(&mut tokens, token);
        }
    }
    tokens
}

/// Whether a full stop after `word` is part of it: "Dr", "U.S", or an initial.
pub(super) fn is_abbreviation(word: &str) -> bool {
    let is_letter = |part: &str| part.len() == 1 && part.starts_with(char::is_alphabetic);
    let is_initial = word.starts_with(char::is_uppercase) && word != "I";
    (word.split('.').all(is_letter) && (word.len() > 1 || is_initial))
        || ABBREVIATIONS.iter().any(|known| known.eq_ignore_ascii_case(word))
}

fn starts_with_any_case(text: &str, beginning: &str) -> bool {
    text.get(..beginning.len()).is_some_and(|start| start.eq_ignore_ascii_case(beginning))
}

/// Accents, joiners and other marks that belong to the character before them.
fn is_mark(letter: char) -> bool {
    matches!(letter, '\u{ad}' | '\u{300}'..='\u{36f}' | '\u{200c}' | '\u{200d}' | '\u{fe0f}')
}

/// More than 0, for a chunk that is not empty and has no white space.
fn first_token_length(chunk: &str, ends_text: bool) -> usize {
    if ADDRESS_BEGINNINGS.iter().any(|beginning| starts_with_any_case(chunk, beginning)) {
        return chunk.trim_end_matches(|last| ".,;:!?)]>\"'”’".contains(last)).len();
    }
    if chunk.starts_with(char::is_alphanumeric) {
        let length = word_length(chunk);
        // At the end of the sentence, the full stop is a token even after an abbreviation.
        let keeps_stop = chunk[length..].strip_prefix('.').is_some_and(|after| {
            let is_last = ends_text && after.is_empty();
            !is_last && !after.starts_with('.') && is_abbreviation(&chunk[..length])
        });
        return length + usize::from(keeps_stop);
    }
    let is_whole = |token: &&&str| {
        chunk.strip_prefix(**token).is_some_and(|after| !after.starts_with(char::is_alphanumeric))
    };
    if let Some(token) = EMOTICONS.iter().chain(CLITICS).find(is_whole) {
        return token.len();
    }
    let mut letters = chunk.chars();
    let first = letters.next().unwrap_or_default();
    let continues = |next: char| match first {
        '.' | '!' | '?' => matches!(next, '.' | '!' | '?'),
        '(' | ')' | '[' | ']' | '"' => false,
        _ => next == first || is_mark(next),
    };
    chunk.len() - letters.as_str().trim_start_matches(continues).len()
}

fn word_length(chunk: &str) -> usize {
    let mut previous = ' ';
    for (index, letter) in chunk.char_indices() {
        if !letter.is_alphanumeric() && !is_mark(letter) {
            let after = &chunk[index + letter.len_utf8()..];
            let next = after.chars().next().unwrap_or(' ');
            let is_in_number = previous.is_numeric() && next.is_numeric();
            let joins = match letter {
                '-' | '‐' | '‑' | '\'' | '’' | '_' | '@' | '&' => next.is_alphanumeric(),
                ',' | ':' | '/' => is_in_number,
                // "example.com" and "U.S", but not "ends.Then".
                '.' if is_in_number || next.is_lowercase() => true,
                '.' => previous.is_uppercase() && next.is_uppercase(),
                _ => false,
            };
            if !joins {
                return index;
            }
        }
        previous = letter;
    }
    chunk.len()
}

fn push_with_clitics<'a>(tokens: &mut Vec<&'a str>, mut word: &'a str) {
    let first = tokens.len();
    while let Some(start) = last_clitic_start(word) {
        tokens.push(&word[start..]);
        word = &word[..start];
    }
    tokens.push(word);
    tokens[first..].reverse();
}

fn last_clitic_start(word: &str) -> Option<usize> {
    if let Some(fused) = FUSED_WORDS.iter().find(|fused| fused.0.eq_ignore_ascii_case(word)) {
        return Some(fused.1);
    }
    CLITICS.iter().find_map(|clitic| {
        let start = word.len().checked_sub(clitic.len()).filter(|&start| start > 0)?;
        word.get(start..)?.eq_ignore_ascii_case(clitic).then_some(start)
    })
}

#[cfg(test)]
mod tests {
    use super::tokenize;

    #[test]
    fn text_is_split_as_in_the_treebank() {
        for (text, expected) in [
            ("A man's dog can't swim.", "A man 's dog ca n't swim ."),
            ("“She’s here,” they said...", "“ She ’s here , ” they said ..."),
            ("the boys' t-shirts (red/blue)", "the boys ' t-shirts ( red / blue )"),
            ("push-ups--and a yo-yo?!", "push-ups -- and a yo-yo ?!"),
            ("$1,200.50 or 5% at 10:30", "$ 1,200.50 or 5 % at 10:30"),
            ("Dr. J. Lee of the U.S. left the U.K.", "Dr. J. Lee of the U.S. left the U.K ."),
            (
                "see https://example.com/a?b=1, or a@example.com",
                "see https://example.com/a?b=1 , or a@example.com",
            ),
            ("I cannot, shouldn't've :)", "I can not , should n't 've :)"),
            ("a man 's cafe\u{301} at 5 o'clock", "a man 's cafe\u{301} at 5 o'clock"),
            (" \t", ""),
        ] {
            assert_eq!(tokenize(text).join(" "), expected);
        }
    }
}
