//! METEOR's own second tokenization: symbols, hyphens and apostrophes split words.

use std::sync::LazyLock;

use regex::Regex;

/// Rewrites, in order. Matches do not overlap, so `a-b-c` becomes `a b-c`, as in METEOR.
static REWRITES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    // Other scripts are split into characters.
    let letter = r"a-zà-öø-ž\p{Cyrillic}";
    [
        ("[`‘’]".to_owned(), "'"),
        ("[“”]|''".to_owned(), " \" "),
        (format!(r"[^{letter}0-9\s.',-]|\.{{2,}}"), " $0 "),
        ("([^0-9]),([^0-9])".to_owned(), "$1 , $2"),
        ("([0-9]),([^0-9])".to_owned(), "$1 , $2"),
        ("([^0-9]),([0-9])".to_owned(), "$1 , $2"),
        ("--".to_owned(), "-"),
        (format!("([{letter}0-9.])-([{letter}0-9])"), "$1 $2"),
        (format!("([^{letter}])'([^{letter}])"), "$1 ' $2"),
        (format!("([^{letter}0-9])'([{letter}])"), "$1 ' $2"),
        (format!("([{letter}])'([^{letter}])"), "$1 ' $2"),
        (format!("([{letter}])'([{letter}])"), "$1 '$2"),
        ("([0-9])'s".to_owned(), "$1 's"),
    ]
    .map(|(pattern, with)| (Regex::new(&pattern).expect("a fixed pattern"), with))
    .into()
});

/// METEOR's words for a sentence of lower-case treebank tokens.
pub(super) fn normalize(tokens: &[String]) -> Vec<String> {
    if tokens.iter().all(|token| token.bytes().all(|byte| byte.is_ascii_alphanumeric())) {
        return tokens.to_vec();
    }
    let text = REWRITES.iter().fold(format!(" {} ", tokens.join(" ")), |text, (pattern, with)| {
        pattern.replace_all(&text, *with).into_owned()
    });
    let mut words = Vec::new();
    let mut pieces = text.split_whitespace().peekable();
    while let Some(piece) = pieces.next() {
        match piece.strip_suffix('.').filter(|body| body.contains(|c| c != '.')) {
            Some(body) if body.contains('.') && body.contains(char::is_alphabetic) => {
                words.push(body.replace('.', ""));
            }
            Some(body) if ends_sentence(body, pieces.peek().unwrap_or(&"")) => {
                words.extend([body.to_owned(), ".".to_owned()]);
            }
            _ => words.push(piece.to_owned()),
        }
    }
    words
}

/// Whether the full stop between two words is a word of its own.
fn ends_sentence(before: &str, after: &str) -> bool {
    let continues = matches!(before, "v" | "vs" | "rev")
        || after.starts_with(|c: char| c.is_ascii_lowercase())
        || (before == "pp" && after.starts_with(|c: char| c.is_ascii_digit()));
    !continues
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_again_where_meteor_does() {
        for (tokens, expected) in [
            ("it 's a t-shirt", "it ' s a t shirt"),
            ("do n't mix black/white", "do n 't mix black / white"),
            ("-lrb- 1,000 at 10:30 -rrb-", "-lrb- 1,000 at 10 : 30 -rrb-"),
            ("mr. li on t.v. etc.", "mr. li on tv etc ."),
        ] {
            let tokens: Vec<String> = tokens.split(' ').map(String::from).collect();
            assert_eq!(normalize(&tokens).join(" "), expected);
        }
    }
}
