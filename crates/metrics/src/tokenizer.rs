//! Captions into coco-caption's tokens: Penn Treebank rules, lower case, no punctuation.

use std::sync::LazyLock;

use regex::Regex;

use super::treebank_rules::{FUSED_WORDS, RULES};

/// Stands for a space inside one token, as in `1 1/2`.
pub(super) const INNER_SPACE: char = '\u{a0}';

/// No rule sees more bytes than this, which keeps the time linear in the text's length.
const LONGEST_TOKEN: usize = 512;

/// `&amp;` comes last, so that what it gives is not read as an entity again.
const ENTITIES: [(&str, &str); 8] = [
    ("&quot;", "\""),
    ("&apos;", "'"),
    ("&nbsp;", " "),
    ("&mdash;", "—"),
    ("&ndash;", "–"),
    ("&lt;", " < "),
    ("&gt;", " > "),
    ("&amp;", "&"),
];

/// Punctuation that is not scored, invisible characters, and emoji.
static DROPPED: LazyLock<Regex> = LazyLock::new(|| {
    let marks = r#"[.?!,:;'"`‘’‛“”«»‹›–—―‐‑…\pC\x{10000}-\x{10FFFF}]"#;
    Regex::new(&format!(r"^(?:{marks}|''|-{{1,4}}|\.+)$")).expect("a fixed pattern")
});

/// The tokens that coco-caption scores.
pub fn tokenize(text: &str) -> Vec<String> {
    plain_tokens(text).unwrap_or_else(|| tokens_by_rules(text))
}

/// The fast path, for the many captions that are only letters and spaces.
fn plain_tokens(text: &str) -> Option<Vec<String>> {
    if !text.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b' ') {
        return None;
    }
    let mut tokens = Vec::with_capacity(text.len() / 4);
    for word in text.split_ascii_whitespace() {
        if is_fused(word) || word.len() >= LONGEST_TOKEN {
            return None;
        }
        tokens.push(word.to_ascii_lowercase());
    }
    Some(tokens)
}

fn tokens_by_rules(text: &str) -> Vec<String> {
    let mut text = text.replace('\u{ad}', "").replace(char::is_whitespace, " ");
    if text.contains('&') {
        text = ENTITIES.iter().fold(text, |text, (entity, plain)| text.replace(entity, plain));
    }
    // coco-caption reads all captions as one text, so the first word of the next one decides
    // whether a closing "B." keeps its full stop. This caption's first word stands in for it.
    let padded = format!("{text}\n{}\n", text.split_whitespace().next().unwrap_or_default());
    let mut tokens = Vec::new();
    let mut position = 0;
    while position < text.len() {
        let rest = &padded[position..];
        if rest.starts_with(' ') {
            position += 1;
            continue;
        }
        let token = first_token(&rest[..rest.floor_char_boundary(LONGEST_TOKEN)]);
        position += token.len();
        tokens.extend(spelling(token));
    }
    tokens
}

fn first_token(text: &str) -> &str {
    if let Some(word) = plain_word(text) {
        return word;
    }
    // Reversed, because `max_by_key` takes the last among equals.
    let matches = RULES.iter().rev().filter_map(|rule| Some((rule, rule.find(text)?)));
    let Some((rule, found)) = matches.max_by_key(|(_, found)| found.len()) else {
        return &text[..text.ceil_char_boundary(1)];
    };
    rule.captures(text).and_then(|groups| groups.name("token")).unwrap_or(found).as_str()
}

/// Nearly every token is letters before a space, which needs no rule.
fn plain_word(text: &str) -> Option<&str> {
    let (word, rest) = text.split_at(text.find(|c: char| !c.is_ascii_alphabetic())?);
    (!word.is_empty() && rest.starts_with([' ', '\n']) && !is_fused(word)).then_some(word)
}

fn is_fused(word: &str) -> bool {
    FUSED_WORDS.iter().any(|(first, second)| {
        word.len() == first.len() + second.len()
            && word[..first.len()].eq_ignore_ascii_case(first)
            && word[first.len()..].eq_ignore_ascii_case(second)
    })
}

/// How the treebank writes a token, or `None` where it is not scored.
fn spelling(token: &str) -> Option<String> {
    if token.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Some(token.to_ascii_lowercase());
    }
    if DROPPED.is_match(token) {
        return None;
    }
    let lower = token.to_lowercase();
    let written = match lower.as_str() {
        "[" => "-lsb-",
        "]" => "-rsb-",
        "{" => "-lcb-",
        "}" => "-rcb-",
        "£" => "#",
        "€" | "¤" => "$",
        "¢" => "cents",
        "¼" => "1/4",
        "½" => "1/2",
        "¾" => "3/4",
        "⅓" => "1/3",
        "⅔" => "2/3",
        "’s" | "’m" | "’d" | "’re" | "’ve" | "’ll" | "n’t" => {
            &lower.replace('’', "'")
        }
        _ if lower.contains(['(', ')', ' ']) => &lower
            .replace('(', "-lrb-")
            .replace(')', "-rrb-")
            .replace(' ', &INNER_SPACE.to_string()),
        _ => return Some(lower),
    };
    Some(written.to_owned())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn follows_the_treebank() {
        for (text, expected) in [
            ("He’s sure it isn't Ann's.", "he 's sure it is n't ann 's"),
            ("You cannot, I wanna", "you can not i wan na"),
            ("Dr. Li (vs. a 3.5-inch bug)", "dr. li -lrb- vs. a 3.5-inch bug -rrb-"),
            ("R&B, r&b &amp; rock'n'roll?!", "r&b r & b & rock 'n' roll ?!"),
            ("No. 5 says no. 'Twice'...", "no. 5 says no twice"),
            ("Plan B. The end of J. Doe", "plan b the end of j. doe"),
            ("one\r\ntwo\u{2028}three\u{feff} 😀", "one two three"),
            ("1 1/2 cups for £2", "1\u{a0}1/2 cups for # 2"),
            (" ... ", ""),
        ] {
            assert_eq!(tokenize(text).join(" "), expected);
        }
    }

    #[test]
    fn plain_sentences_get_the_tokens_that_the_rules_give() {
        let long = "a".repeat(LONGEST_TOKEN + 1);
        for text in ["", " A  Dog runs ", "Plan B", "I CANnot go", "no vs Dr", &long] {
            assert_eq!(tokenize(text), tokens_by_rules(text));
        }
    }

    #[test]
    fn an_endless_word_is_cut_between_characters() {
        let word = "中".repeat(1000);
        assert_eq!(tokenize(&word).concat(), word);
    }

    #[test]
    #[ignore = "needs CAPSPROUT_DATA"]
    fn equals_the_recorded_tokens_of_coco_caption() {
        let path = base::testing::research_data("metrics/tokens.json");
        let json = std::fs::read_to_string(path).unwrap();
        let recorded: BTreeMap<String, String> = serde_json::from_str(&json).unwrap();
        assert!(!recorded.is_empty());
        for (text, expected) in recorded {
            assert_eq!(tokenize(&text).join(" "), expected);
        }
    }
}
