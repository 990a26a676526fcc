//! English spelling rules, for the forms that a corpus does not show.

/// Singular nouns that may take a plural verb: "a group of people are…".
pub const COLLECTIVES: [&str; 8] =
    ["group", "bunch", "couple", "lot", "number", "pair", "crowd", "variety"];

pub(crate) fn is_vowel(letter: char) -> bool {
    "aeiou".contains(letter)
}

/// "a" or "an", by the sound that the spelling suggests.
pub fn indefinite_article(word: &str) -> &'static str {
    let starts_with =
        |beginnings: &[&str]| beginnings.iter().any(|beginning| word.starts_with(beginning));
    let vowel =
        word.starts_with(is_vowel) && !starts_with(&["uni", "use", "uk", "ut", "eu", "one"]);
    if vowel || starts_with(&["hour", "honest", "honor", "heir"]) { "an" } else { "a" }
}

/// With each "a" and "an" fitted to the word after it.
pub fn with_articles_fixed(sentence: &str) -> String {
    let words = Vec::from_iter(sentence.split(' '));
    let fixed = |index: usize| match words[index..] {
        ["a" | "an", next, ..] => indefinite_article(next),
        _ => words[index],
    };
    Vec::from_iter((0..words.len()).map(fixed)).join(" ")
}

/// Words that only hold a sentence together, and so claim nothing of a clip.
#[rustfmt::skip]
pub const FUNCTION_WORDS: &[&str] = &[
    "a", "an", "the", "some", "this", "that", "these", "those", "another", "each", "other",
    "his", "her", "its", "their", "he", "she", "it", "they", "him", "them", "himself",
    "herself", "themselves", "something", "there", "who", "which", "how", "what", "'s",
    "is", "are", "was", "were", "be", "being", "been", "has", "have", "and", "or", "while",
    "as", "then", "when", "of", "to", "with", "for", "at", "from", "into", "onto", "in", "on",
    "by", "about", "up", "down", "out", "off", "over", "under", "through", "around", "along",
    "across", "near", "next", "behind", "against", "front", "shown",
];

pub fn is_function_word(word: &str) -> bool {
    FUNCTION_WORDS.contains(&word)
}

/// Whether a caption that ends with this word is cut off.
pub fn is_dangling(word: &str) -> bool {
    const OPENERS: [&str; 23] = [
        "about", "a", "an", "the", "his", "its", "their", "and", "or", "while", "is", "are",
        "being", "of", "to", "with", "for", "at", "from", "into", "onto", "as", "who",
    ];
    OPENERS.contains(&word)
}

/// "scissors", but not "glass", "cactus" or "tennis".
pub fn looks_plural(noun: &str) -> bool {
    noun.ends_with('s') && !["ss", "us", "is"].iter().any(|ending| noun.ends_with(ending))
}

/// "pick up" → "picking up"
pub fn present_participle(verb: &str) -> String {
    let is_participle = |word: &str| {
        word.len() > 5 && word.strip_suffix("ing").is_some_and(|stem| stem.contains(is_vowel))
    };
    let drops_e = |stem: &str| stem.len() > 1 && !stem.ends_with(['e', 'o', 'y']);
    inflect_first_word(verb, |word| match (word.strip_suffix("ie"), word.strip_suffix('e')) {
        (Some(stem), _) => format!("{stem}ying"),
        (_, Some(stem)) if drops_e(stem) => format!("{stem}ing"),
        _ if is_participle(word) => word.to_owned(),
        _ => with_last_consonant_doubled(word) + "ing",
    })
}

/// "pick up" → "picks up"
pub fn third_person(verb: &str) -> String {
    inflect_first_word(verb, |word| match word.strip_suffix('y') {
        _ if word == "have" => "has".to_owned(),
        Some(stem) if !stem.ends_with(is_vowel) => format!("{stem}ies"),
        _ if ["s", "x", "z", "ch", "sh", "o"].iter().any(|ending| word.ends_with(ending)) => {
            format!("{word}es")
        }
        _ => format!("{word}s"),
    })
}

fn inflect_first_word(verb: &str, inflect: impl Fn(&str) -> String) -> String {
    match verb.split_once(' ') {
        Some((word, particle)) => format!("{} {particle}", inflect(word)),
        None => inflect(verb),
    }
}

/// A word of one syllable that ends in one vowel and one consonant doubles it: run, running.
fn with_last_consonant_doubled(word: &str) -> String {
    let letters: Vec<char> = word.replace("qu", "q").chars().collect();
    let [ref start @ .., vowel, last] = letters[..] else { return word.to_owned() };
    let is_one_syllable = is_vowel(vowel) && !start.iter().copied().any(is_vowel);
    let doubles = is_one_syllable && !is_vowel(last) && !"wxy".contains(last);
    if doubles { format!("{word}{last}") } else { word.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn verbs_are_spelt_by_rule() {
        for (verb, participle, third) in [
            ("run", "running", "runs"),
            ("squat", "squatting", "squats"),
            ("dive", "diving", "dives"),
            ("see", "seeing", "sees"),
            ("tie", "tying", "ties"),
            ("fry", "frying", "fries"),
            ("play", "playing", "plays"),
            ("mix", "mixing", "mixes"),
            ("open", "opening", "opens"),
            ("spring", "springing", "springs"),
            ("sit up", "sitting up", "sits up"),
        ] {
            assert_eq!([present_participle(verb), third_person(verb)], [participle, third]);
        }
    }

    #[test]
    fn a_final_s_is_mostly_a_plural() {
        assert!(looks_plural("scissors"));
        assert_eq!(["glass", "tennis", "emu"].map(looks_plural), [false; 3]);
    }

    #[test]
    fn the_article_follows_the_sound() {
        assert_eq!(["egg", "hour"].map(indefinite_article), ["an"; 2]);
        assert_eq!(["unicycle", "dog"].map(indefinite_article), ["a"; 2]);
    }
}
