//! Undoes English inflection by its spelling.

use crate::grammar::is_vowel;

/// An ending that inflects a word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    S,
    Ing,
    Ed,
    Er,
    Est,
}

/// The stems that could give `word` with this ending, the likeliest first.
pub(super) fn stems(word: &str, ending: Ending) -> Vec<String> {
    let letters = match ending {
        Ending::S => return stems_before_s(word),
        Ending::Ing => "ing",
        Ending::Ed => "ed",
        Ending::Er => "er",
        Ending::Est => "est",
    };
    let is_a_stem = |stem: &&str| stem.len() > 1 && stem.contains(|c| is_vowel(c) || c == 'y');
    let Some(stem) = word.strip_suffix(letters).filter(is_a_stem) else { return Vec::new() };
    let (bare, with_e) = (stem.to_owned(), format!("{stem}e"));
    match *stem.as_bytes() {
        [_, b'y'] if ending == Ending::Ing => vec![format!("{}ie", &stem[..1]), with_e],
        [_, b'i'] if ending != Ending::Ing => vec![with_e],
        [.., b'i'] if ending != Ending::Ing => {
            vec![format!("{}y", &stem[..stem.len() - 1]), with_e, bare]
        }
        [.., b'e'] if ending != Ending::Ing => vec![with_e],
        [.., before, last] if before == last && last.is_ascii_lowercase() && last != b'e' => {
            let single = stem[..stem.len() - 1].to_owned();
            let is_part_of_stem = stem.len() < 4 || b"flosz".contains(&last);
            if is_part_of_stem { vec![bare, single] } else { vec![single, bare, with_e] }
        }
        // "hoping" is no form of "hop", which would double its last letter.
        _ if is_one_short_syllable(stem) => vec![with_e],
        _ if has_lost_an_e(stem) => vec![with_e, bare],
        _ => vec![bare, with_e],
    }
}

fn stems_before_s(word: &str) -> Vec<String> {
    if let Some(start) = word.strip_suffix("men") {
        return vec![format!("{start}man")];
    }
    let is_a_stem = |stem: &&str| stem.len() > 1 && !stem.ends_with('s');
    let Some(stem) = word.strip_suffix('s').filter(is_a_stem) else { return Vec::new() };
    let Some(short) = stem.strip_suffix('e').filter(|short| short.len() > 1) else {
        return vec![stem.to_owned()];
    };
    if let Some(start) = short.strip_suffix('i').filter(|start| start.len() > 1) {
        vec![format!("{start}y"), stem.to_owned()]
    } else if ends_with_any(short, &["ss", "sh", "ch", "x", "zz", "to"]) {
        vec![short.to_owned(), stem.to_owned()]
    } else if short.ends_with(['s', 'o']) {
        vec![stem.to_owned(), short.to_owned()]
    } else {
        vec![stem.to_owned()]
    }
}

fn ends_with_any(word: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| word.ends_with(ending))
}

fn is_one_short_syllable(stem: &str) -> bool {
    match *stem.trim_start_matches(|letter| !is_vowel(letter)).as_bytes() {
        [_, last] => last.is_ascii_lowercase() && !b"aeiouwxy".contains(&last),
        _ => false,
    }
}

/// Whether English words rarely end as `stem` does: "juggl", "danc", "decorat".
fn has_lost_an_e(stem: &str) -> bool {
    const AFTER_A_CONSONANT: &[&str] = &[
        "ad", "ak", "am", "ap", "ar", "at", "ib", "id", "ik", "il", "in", "ip", "ir", "od", "ok",
        "ot", "ud", "um", "ur", "ut",
    ];
    let follows_consonant =
        |ending| stem.strip_suffix(ending).is_some_and(|start| !start.ends_with(is_vowel));
    stem.ends_with(['c', 's', 'u', 'v', 'z'])
        || ends_with_any(stem, &["ag", "dg", "lg", "rg", "iat", "uat", "uir", "yl", "yp"])
        || (follows_consonant("l") && !ends_with_any(stem, &["rl", "wl"]))
        || AFTER_A_CONSONANT.iter().copied().any(follows_consonant)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_stem_is_right_for_regular_words() {
        for (ending, pairs) in [
            (Ending::Ing, "juggling>juggle chopping>chop skiing>ski tying>tie grilling>grill"),
            (Ending::Ing, "slicing>slice kneading>knead decorating>decorate seeing>see"),
            (Ending::Ing, "twirling>twirl grating>grate boxing>box buttering>butter"),
            (Ending::Ed, "fried>fry tied>tie stirred>stir freed>free added>add"),
            (Ending::S, "slices>slice puppies>puppy pies>pie dishes>dish firemen>fireman"),
            (Ending::Est, "happiest>happy biggest>big"),
        ] {
            for (word, stem) in pairs.split(' ').filter_map(|pair| pair.split_once('>')) {
                assert_eq!(stems(word, ending)[0], stem);
            }
        }
        assert!(stems("sing", Ending::Ing).is_empty() && stems("glass", Ending::S).is_empty());
    }
}
