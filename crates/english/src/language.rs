//! Languages: their names, how their words are told apart, and how a sentence is written out.

pub mod detection;

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use base::{Counter, Error};
use jieba_rs::Jieba;
use serde::{Deserialize, Serialize};

const STOPS: [char; 9] = ['.', '!', '?', '。', '！', '？', '…', '।', '．'];
const NAMES: [(&str, &str); 6] = [
    ("english", "en"),
    ("german", "de"),
    ("french", "fr"),
    ("italian", "it"),
    ("spanish", "es"),
    ("chinese", "zh"),
];

/// A language's tag in lower case, as `de` or `pt-br`. It is safe as a folder's name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Language(String);

impl Language {
    pub fn english() -> Self {
        Self("en".into())
    }

    pub fn tag(&self) -> &str {
        &self.0
    }

    /// The tag without its region or script.
    pub fn primary(&self) -> &str {
        self.0.split('-').next().unwrap_or_default()
    }

    pub fn is_english(&self) -> bool {
        self.primary() == "en"
    }

    /// Whether the language is written without spaces between words.
    pub fn is_unspaced(&self) -> bool {
        ["zh", "ja"].contains(&self.primary())
    }

    /// Word segmentation: jieba for Chinese, single characters for Japanese, none for the rest.
    /// Chinese and Japanese lose their punctuation here, as other languages do in the metrics.
    pub fn segmented(&self, text: &str) -> String {
        static JIEBA: LazyLock<Jieba> = LazyLock::new(Jieba::new);
        if !self.is_unspaced() {
            return text.into();
        }
        let text = without_inner_spaces(text);
        let mut words: Vec<&str> = match self.primary() {
            "zh" => JIEBA.cut(&text, true).into_iter().map(|token| token.word).collect(),
            _ => text.split_inclusive(|letter: char| !letter.is_ascii_alphanumeric()).collect(),
        };
        words.retain(|word| word.contains(char::is_alphanumeric));
        words.join(" ")
    }

    /// Detokenizes into the form that the translator trains on: spaced by the language's rules,
    /// with a capital, and without a full stop.
    pub fn tidy(&self, text: &str) -> String {
        let mut tidy = String::new();
        let closing = if self.primary() == "fr" { ",.)" } else { ",.)!?;:" };
        let elides = ["fr", "it", "ca"].contains(&self.primary());
        for word in text.split_whitespace() {
            let is_elided = elides
                && tidy.ends_with(['\'', '’'])
                && !tidy.ends_with(" po'")
                && word.starts_with(char::is_alphabetic);
            let is_joined = tidy.is_empty()
                || is_elided
                || tidy.ends_with('(')
                || word.chars().all(|mark| closing.contains(mark));
            tidy.extend((!is_joined).then_some(' '));
            tidy.push_str(word);
        }
        if self.is_unspaced() {
            tidy = without_inner_spaces(&tidy);
        }
        let mut letters = tidy.trim_end_matches(['.', '。', '．', '।', ',', '，', ' ']).chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
    }

    /// The [tidied](Self::tidy) sentence with its language's full stop, for output.
    pub fn written(&self, text: &str) -> String {
        let stop = match self.primary() {
            "zh" | "ja" => "。",
            "hi" | "bn" | "ne" => "।",
            "th" | "lo" => "",
            _ => ".",
        };
        let tidy = self.tidy(text);
        if tidy.ends_with(STOPS) { tidy } else { tidy + stop }
    }
}

/// Spaces stay only between Latin words.
fn without_inner_spaces(text: &str) -> String {
    let mut joined = String::new();
    for word in text.split_whitespace() {
        let is_latin = |letter: char| letter.is_ascii_alphanumeric();
        joined.extend((joined.ends_with(is_latin) && word.starts_with(is_latin)).then_some(' '));
        joined.push_str(word);
    }
    joined
}

/// A truecasing table: each lower-case word's commonest casing mid-sentence, where that differs.
pub fn spellings<'a>(sentences: impl IntoIterator<Item = &'a String>) -> BTreeMap<String, String> {
    let mut seen: BTreeMap<String, Counter<&str>> = BTreeMap::new();
    for sentence in sentences {
        let words = sentence.split(|letter: char| !letter.is_alphanumeric() && letter != '-');
        for word in words.filter(|word| !word.is_empty()).skip(1) {
            seen.entry(word.to_lowercase()).or_default().add(word, 1);
        }
    }
    let commonest = seen.iter().filter_map(|(word, forms)| Some((word, *forms.commonest()?.0)));
    let recased = commonest.filter(|(word, form)| word != form);
    recased.map(|(word, form)| (word.clone(), form.into())).collect()
}

impl FromStr for Language {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let lower = text.trim().to_lowercase().replace('_', "-");
        let tag = NAMES.iter().find(|name| name.0 == lower).map_or(lower.as_str(), |name| name.1);
        let mut parts = tag.split('-');
        let is_primary = |part: &str| {
            (2..=3).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_lowercase())
        };
        let is_subtag = |part: &str| {
            (1..=8).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_alphanumeric())
        };
        if tag.len() <= 35 && parts.next().is_some_and(is_primary) && parts.all(is_subtag) {
            return Ok(Self(tag.into()));
        }
        let advice = "write one such as de, zh or pt-br";
        Err(Error::Invalid(format!("{} is not a language tag; {advice}", base::quoted(text))))
    }
}

impl TryFrom<String> for Language {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl fmt::Display for Language {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn language(tag: &str) -> Language {
        tag.parse().unwrap()
    }

    #[test]
    fn sentences_get_their_languages_case_spacing_and_stop() {
        for (tag, text, expected) in [
            ("de", "ein Hund ,  der läuft ( schnell ) .", "Ein Hund, der läuft (schnell)."),
            ("fr", "à l' eau , un chien ?", "À l'eau, un chien ?"),
            ("it", "un po' di sale all' alba", "Un po' di sale all'alba."),
            ("zh", "一个 男人 在 玩 iPad mini .", "一个男人在玩iPad mini。"),
            ("zh-TW", "狗在跑。", "狗在跑。"),
        ] {
            assert_eq!(language(tag).written(text), expected);
        }
    }

    #[test]
    fn chinese_is_cut_into_the_same_words_however_it_was_spaced() {
        for text in ["一个男人在海边跑步。", "一 个男 人 在海边 跑步 ，"] {
            assert_eq!(language("zh").segmented(text), "一个 男人 在 海边 跑步");
        }
    }

    #[test]
    fn a_tag_is_made_regular_and_is_never_a_path() {
        assert_eq!([language("pt_BR"), language("German")].map(|tag| tag.0), ["pt-br", "de"]);
        for tag in ["", "../de", "de/x", "deutsch", "de-", "d"] {
            assert!(tag.parse::<Language>().is_err(), "{tag}");
        }
    }

    #[test]
    fn a_word_is_spelt_as_it_mostly_is_inside_sentences() {
        let sentences = ["Ein Hund läuft.", "Ein Mann und ein Hund", "ein hund"].map(String::from);
        assert_eq!(Vec::from_iter(spellings(&sentences).into_values()), ["Hund", "Mann"]);
    }
}
