//! The words of a caption that claim a person's sex, age, origin or number, and how to take those claims back.

use crate::grammar::{is_function_word, with_articles_fixed};

/// Who a word says that someone is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Person {
    Man,
    Woman,
    Boy,
    Girl,
    Child,
    /// Claims nothing.
    Anyone,
}

use Person::{Anyone, Boy, Child, Girl, Man, Woman};

/// (singular, plural, who that is, the singular that claims no sex). A person's plain word is first.
#[rustfmt::skip]
const NOUNS: &[(&str, &str, Person, &str)] = &[
    ("person", "people", Anyone, ""), ("child", "children", Child, ""), ("kid", "kids", Child, ""),
    ("man", "men", Man, ""), ("guy", "guys", Man, ""), ("gentleman", "gentlemen", Man, ""),
    ("dude", "dudes", Man, ""), ("male", "males", Man, ""),
    ("woman", "women", Woman, ""), ("lady", "ladies", Woman, ""), ("female", "females", Woman, ""),
    ("boy", "boys", Boy, ""), ("girl", "girls", Girl, ""),
    ("actress", "actresses", Woman, "actor"), ("waitress", "waitresses", Woman, "server"),
    ("businessman", "businessmen", Man, ""), ("businesswoman", "businesswomen", Woman, ""),
    ("policeman", "policemen", Man, "police officer"), ("fireman", "firemen", Man, "firefighter"),
    ("father", "fathers", Man, "parent"), ("mother", "mothers", Woman, "parent"),
    ("dad", "dads", Man, "parent"), ("mom", "moms", Woman, "parent"),
    ("husband", "husbands", Man, "partner"), ("wife", "wives", Woman, "partner"),
    ("boyfriend", "boyfriends", Man, "partner"), ("girlfriend", "girlfriends", Woman, "partner"),
];
/// Before "man", these make a character's name.
const NAMES: [&str; 8] = ["spider", "iron", "super", "bat", "ant", "pac", "snow", "gingerbread"];
/// "A little boy" is not "a little person".
const OF_CHILDREN: [&str; 3] = ["little", "small", "teenage"];
/// Before a person's noun, these claim a race or a nation.
#[rustfmt::skip]
const ORIGINS: [&str; 14] = [
    "african", "american", "arab", "asian", "black", "caucasian", "chinese", "foreign", "hispanic",
    "indian", "japanese", "korean", "mexican", "white",
];
/// As (male, female, neither). "The person" needs no change of verb, as "they" would.
const PRONOUNS: [[&str; 3]; 4] = [
    ["his", "her", "their"],
    ["him", "her", "them"],
    ["he", "she", "the person"],
    ["himself", "herself", "themselves"],
];
const NUMBERS: [&str; 5] = ["two", "three", "four", "five", "six"];

impl Person {
    pub fn singular(self) -> &'static str {
        self.noun(false)
    }

    fn noun(self, is_plural: bool) -> &'static str {
        let plain = NOUNS.iter().find(|noun| noun.2 == self).unwrap_or(&NOUNS[0]);
        if is_plural { plain.1 } else { plain.0 }
    }

    /// Its column in [`PRONOUNS`].
    fn sex(self) -> usize {
        match self {
            Man | Boy => 0,
            Woman | Girl => 1,
            Child | Anyone => 2,
        }
    }
}

pub fn is_person(word: &str) -> bool {
    word == "someone" || NOUNS.iter().any(|noun| noun.0 == word || noun.1 == word)
}

/// The entry of [`NOUNS`] for the word at `index`.
fn noun_at(
    words: &[&str],
    index: usize,
) -> Option<(&'static str, &'static str, Person, &'static str)> {
    let is_name = index > 0 && NAMES.contains(&words[index - 1]);
    NOUNS.iter().find(|noun| [noun.0, noun.1].contains(&words[index]) && !is_name).copied()
}

/// The distinct people whose sex a sentence's nouns give.
pub fn named_in(sentence: &str) -> Vec<Person> {
    let words = Vec::from_iter(sentence.split(' '));
    let mut named = Vec::from_iter((0..words.len()).filter_map(|at| Some(noun_at(&words, at)?.2)));
    named.retain(|person| person.sex() < 2);
    named.sort_unstable();
    named.dedup();
    named
}

/// Calls each man, woman, boy and girl what `truly` says, with pronouns and articles to match.
pub fn reworded(sentence: &str, truly: impl Fn(Person) -> Person) -> String {
    let (words, named) = (Vec::from_iter(sentence.split(' ')), named_in(sentence));
    let mut new: Vec<String> = Vec::new();
    for (index, &word) in words.iter().enumerate() {
        let next = words.get(index + 1).copied();
        if let Some(pronouns) = pronouns_of(word, next) {
            let sex = usize::from(word != pronouns[0]);
            let owner = named.iter().copied().find(|person| person.sex() == sex);
            new.push(pronouns[truly(owner.unwrap_or([Man, Woman][sex])).sex()].into());
            continue;
        }
        let Some((_, plural, said, neutral)) =
            noun_at(&words, index).filter(|noun| noun.2.sex() < 2 && truly(noun.2) != noun.2)
        else {
            new.push(word.into());
            continue;
        };
        let describes_next =
            next.is_some_and(|next| !is_function_word(next) && !next.ends_with("ing"));
        if ["male", "female"].contains(&word) && describes_next {
            continue;
        }
        if !matches!(truly(said), Boy | Girl | Child) {
            new.pop_if(|before| OF_CHILDREN.contains(&before.as_str()));
        }
        new.push(match neutral {
            "" => truly(said).noun(word == plural).into(),
            _ => format!("{neutral}{}", if word == plural { "s" } else { "" }),
        });
    }
    if new == words {
        return sentence.into();
    }
    let mut text = format!(" {} ", with_articles_fixed(&new.join(" ")));
    for (clumsy, plain) in [
        (" a person and a person ", " two people "),
        (" a person and person ", " two people "),
        (" a child and a child ", " two children "),
        (" a child and child ", " two children "),
        (" people and people ", " people "),
        (" children and children ", " children "),
    ] {
        text = text.replace(clumsy, plain);
    }
    match text.split_once(" a person ") {
        Some((start, rest)) => {
            format!(
                "{start} a person{}",
                format!(" {rest}").replace(" a person ", " another person ")
            )
        }
        None => text,
    }
    .trim()
    .into()
}

fn pronouns_of(word: &str, next: Option<&str>) -> Option<&'static [&'static str; 3]> {
    let is_object = word == "her" && next.is_none_or(is_function_word);
    PRONOUNS.iter().skip(usize::from(is_object)).find(|forms| forms[..2].contains(&word))
}

/// Without the words for its people's race or nation, which no picture shows.
pub fn without_origins(sentence: &str) -> String {
    let mut kept: Vec<&str> = Vec::new();
    for word in sentence.split(' ') {
        // "A black and white man" is in an old film.
        while is_person(word)
            && !kept.ends_with(&["and", "white"])
            && kept.pop_if(|before| ORIGINS.contains(before)).is_some()
        {}
        kept.push(word);
    }
    if kept.len() < sentence.split(' ').count() {
        with_articles_fixed(&kept.join(" "))
    } else {
        sentence.into()
    }
}

/// How many people a sentence's first words count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Count {
    Two,
    Group,
}

/// What the sentence's first words count, and the sentence without them.
pub fn counted(sentence: &str) -> Option<(Count, String)> {
    let words = Vec::from_iter(sentence.split(' '));
    let (count, rest) = match &words[..] {
        ["two", rest @ ..] => (Count::Two, rest),
        [number, rest @ ..] if NUMBERS.contains(number) => (Count::Group, rest),
        ["a", "group" | "crowd" | "bunch", "of", rest @ ..] => (Count::Group, rest),
        _ => return None,
    };
    let head = rest.iter().take(2).position(|word| NOUNS.iter().any(|noun| noun.1 == *word))?;
    let mut rest = rest.to_vec();
    match rest.get_mut(head + 1) {
        Some(verb @ &mut "is") => *verb = "are",
        // "A group of people dances" would need another form of its verb.
        Some(verb) if verb.ends_with('s') => return None,
        _ => {}
    }
    Some((count, rest.join(" ")))
}

/// "A person is…" as "people are…". `None` if the person has a thing of their own, as in "throwing a
/// javelin": the others may only be watching.
pub fn as_several(sentence: &str) -> Option<String> {
    let rest = sentence.strip_prefix("a person is ")?;
    let is_shared = !rest.split(' ').any(|word| ["a", "an", "their", "themselves"].contains(&word));
    is_shared.then(|| format!("people are {rest}"))
}

/// Names the subject of "a person…" or "someone…", and mends "their".
pub fn with_subject(sentence: &str, person: Person) -> Option<String> {
    let rest = sentence.strip_prefix("a person ").or(sentence.strip_prefix("someone "))?;
    let is_alone = !rest.starts_with("and ") && !rest.split(' ').any(is_person);
    let own = |word| if word == "their" { PRONOUNS[0][person.sex()] } else { word };
    let rest = Vec::from_iter(rest.split(' ').map(own)).join(" ");
    is_alone.then(|| format!("a {} {rest}", person.singular()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neutral_sentences_read_well() {
        for (sentence, neutral) in [
            ("a woman is brushing her hair", "a person is brushing their hair"),
            ("an old man is talking to her", "an old person is talking to them"),
            ("a man and a woman are dancing", "two people are dancing"),
            ("a man is talking to a lady", "a person is talking to another person"),
            ("a little girl sings while she plays", "a person sings while the person plays"),
            ("two guys are wrestling", "two people are wrestling"),
            ("a female athlete is running", "an athlete is running"),
            ("a mother is feeding a baby", "a parent is feeding a baby"),
            ("spider man is climbing a wall", "spider man is climbing a wall"),
        ] {
            assert_eq!(reworded(sentence, |_| Anyone), neutral);
        }
    }

    #[test]
    fn a_person_can_be_corrected_or_named() {
        let swapped = reworded("a guy is washing his face", |_| Woman);
        assert_eq!(swapped, "a woman is washing her face");
        assert_eq!(reworded("a guy is washing his face", |said| said), "a guy is washing his face");
        assert_eq!(reworded("a little boy is running", |_| Child), "a little child is running");
        let named = with_subject("a person is brushing their hair", Girl);
        assert_eq!(named.unwrap(), "a girl is brushing her hair");
        assert_eq!(with_subject("a person is hugging a man", Girl), None);
    }

    #[test]
    fn nobody_gets_a_race_or_a_nation() {
        let plain = without_origins("an african american man hugs a white dog and two asian girls");
        assert_eq!(plain, "a man hugs a white dog and two girls");
    }

    #[test]
    fn a_count_of_people_can_be_left_out() {
        assert_eq!(counted("two young men run"), Some((Count::Two, "young men run".into())));
        let group = counted("a group of people is dancing");
        assert_eq!(group, Some((Count::Group, "people are dancing".into())));
        assert_eq!(counted("two dogs are running"), None);
        assert_eq!(as_several("a person is dancing").unwrap(), "people are dancing");
        assert_eq!(as_several("a person is throwing a ball"), None);
    }
}
