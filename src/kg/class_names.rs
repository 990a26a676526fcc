//! Reads the class names of an action data set as clauses: `brush_hair` is "brushing hair", and
//! `HorseRiding` "riding a horse".

use std::collections::{BTreeMap, BTreeSet};

use super::Corpus;
use super::class_phrase::{ClassPhrase, PARTICLES, PREPOSITIONS};
use super::labels::normalised;
use crate::data::{TextFile, quoted};
use crate::syntax::{ACTORS, Parser, is_ing_form};
use crate::text::counter::Counter;
use crate::text::english::{indefinite_article, looks_plural, present_participle};
use crate::{Error, Result};

const BUILT_IN: &str = include_str!("../../kg/labels.en.tsv");

/// The lexicons, and what corpora show of how words are used.
#[derive(Default)]
pub(super) struct ClassNames {
    /// By the name's letters and digits.
    lexicon: BTreeMap<String, ClassPhrase>,
    /// The names that the user's own lexicon gives.
    own: BTreeSet<String>,
    verbs: Counter<String>,
    with_object: Counter<String>,
    /// Of nouns as written.
    subjects: Counter<String>,
    /// Of (verb, noun as written).
    objects: BTreeSet<(String, String)>,
    /// For each noun as written.
    determiners: BTreeMap<String, Counter<String>>,
}

fn key(name: &str) -> String {
    name.to_lowercase().chars().filter(|letter| letter.is_alphanumeric()).collect()
}

impl ClassNames {
    pub(super) fn new(corpora: &[&Corpus], own_lexicon: &str) -> Result<Self> {
        let mut names = Self {
            lexicon: read_lexicon(TextFile::built_in("labels.en.tsv", BUILT_IN))?,
            ..Self::default()
        };
        if !own_lexicon.is_empty() {
            let own = read_lexicon(TextFile::open(own_lexicon.as_ref())?)?;
            names.own.extend(own.keys().cloned());
            names.lexicon.extend(own);
        }
        for corpus in corpora {
            for noun in corpus.noun_phrases() {
                names
                    .determiners
                    .entry(noun.form.clone())
                    .or_default()
                    .add(noun.determiner.clone(), 1);
            }
            for clause in &corpus.clauses {
                let Some(verb) = clause.verb.as_ref().map(|verb| &verb.lemma) else { continue };
                let object = clause.links.iter().find(|link| link.relation == "object");
                names.verbs.add(verb.clone(), 1);
                names.with_object.add(verb.clone(), object.is_some().into());
                names.objects.extend(object.map(|link| (verb.clone(), link.tail.form.clone())));
                clause.subject.iter().for_each(|noun| names.subjects.add(noun.form.clone(), 1));
            }
        }
        Ok(names)
    }

    /// The phrases of one data set's labels. Only if two in three of them name actions is the rest
    /// read so too: in an archive of things, "wave" and "basketball" stay things.
    pub(super) fn phrases<'a>(&self, labels: &BTreeSet<&'a str>) -> BTreeMap<&'a str, ClassPhrase> {
        let actions = labels.iter().filter(|label| self.names_action(&normalised(label))).count();
        let are_actions = 3 * actions >= 2 * labels.len();
        let phrase = |label: &str| {
            let name = normalised(label);
            match self.lexicon.get(&key(&name)) {
                Some(phrase)
                    if are_actions
                        || self.noun_uses(&name) == 0
                        || self.own.contains(&key(&name)) =>
                {
                    Some(phrase.clone())
                }
                _ if are_actions => ClassPhrase::read(&self.by_rule(&name)?),
                _ => None,
            }
        };
        labels.iter().filter_map(|&label| Some((label, phrase(label)?))).collect()
    }

    fn noun_uses(&self, word: &str) -> u32 {
        self.determiners.get(word).map_or(0, Counter::total)
    }

    fn names_action(&self, name: &str) -> bool {
        let first = name.split(' ').next().unwrap_or_default();
        let is_mostly_verb =
            |word: &str, lemma: &String| self.verbs.get(lemma) >= self.noun_uses(word);
        (self.lexicon.contains_key(&key(name)) && self.noun_uses(name) == 0)
            || name
                .split(' ')
                .any(|word| is_ing_form(word) && is_mostly_verb(word, &lemma_of(word)))
            || (self.verbs.get(&first.into()) > 0 && is_mostly_verb(first, &first.into()))
    }

    fn by_rule(&self, name: &str) -> Option<String> {
        // "riding or walking with horse", "passing American football (in game)"
        let is_word = |word: &&str| {
            !matches!(*word, "or" | "and")
                && word.chars().all(|letter| letter.is_alphabetic() || letter == '-')
        };
        let words: Vec<&str> = name.split_whitespace().take_while(is_word).collect();
        let is_verb = |word: &str| self.verbs.get(&word.into()) > 0;
        let (&first, &last) = (words.first()?, words.last()?);
        let nouns = &words[..words.len() - 1];
        let takes = |verb: &str, nouns: &[&str]| {
            nouns.last().is_some_and(|&noun| self.objects.contains(&(verb.into(), noun.into())))
        };
        if let Some(place) = words.iter().position(|word| is_ing_form(word)) {
            let (before, verb, after) = (&words[..place], words[place], &words[place + 1..]);
            let (lemma, head) = (lemma_of(verb), before.last().copied().unwrap_or_default());
            let rest = self.with_articles(&lemma, after);
            return Some(
                if takes(&lemma, before)
                    || (self.noun_uses(head) > 0 && self.is_transitive(&lemma))
                    || (lemma == "make" && !before.is_empty())
                {
                    format!("{verb} {} {rest}", self.with_articles(&lemma, before))
                } else if self.can_act(head) {
                    format!(
                        "{} {} {verb} {rest}",
                        self.with_articles("", before),
                        if looks_plural(head) { "are" } else { "is" }
                    )
                } else {
                    format!("{} {verb} {rest}", before.join(" "))
                },
            );
        }
        let is_noun_first =
            takes(last, nouns) || (is_verb(last) && !is_verb(first) && self.is_transitive(last));
        match (is_noun_first, is_verb(first)) {
            (true, _) => {
                Some(format!("{} {}", present_participle(last), self.with_articles(last, nouns)))
            }
            (_, true) => Some(format!(
                "{} {}",
                present_participle(first),
                self.with_articles(first, &words[1..])
            )),
            // "zumba"
            _ => (self.noun_uses(last) == 0).then(|| format!("doing {}", words.join(" "))),
        }
    }

    /// True of "dogs", and false of "water" in "water skiing".
    fn can_act(&self, noun: &str) -> bool {
        // A parser often takes the first word of "hula hooping" for a subject, but seldom a plural.
        ACTORS.contains(&noun) || (looks_plural(noun) && self.subjects.get(&noun.into()) > 0)
    }

    fn is_transitive(&self, verb: &str) -> bool {
        2 * self.with_object.get(&verb.into()) > self.verbs.get(&verb.into())
    }

    /// Each run of nouns gets the determiner that its last usually has, or else one by rule.
    fn with_articles(&self, verb: &str, words: &[&str]) -> String {
        let is_small = |word: &&str| PREPOSITIONS.contains(word) || PARTICLES.contains(word);
        let run = |(words, place): (&[&str], usize)| {
            let (first, head) = (words[0], words[words.len() - 1]);
            // "dancing ballet" is no object that can be counted.
            let is_manner =
                place == 0 && self.verbs.get(&verb.into()) > 0 && !self.is_transitive(verb);
            let usual = self
                .determiners
                .get(head)
                .and_then(Counter::commonest)
                .map(|entry| entry.0.as_str());
            let determiner = match usual {
                _ if is_small(&first) || matches!(first, "a" | "an" | "the") => "",
                Some(usual @ ("" | "the" | "his" | "her")) => usual,
                _ if looks_plural(head) || (usual.is_none() && is_manner) => "",
                _ => indefinite_article(first),
            };
            format!("{determiner} {}", words.join(" "))
        };
        words
            .chunk_by(|a, b| is_small(a) == is_small(b))
            .zip(0..)
            .map(run)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

pub(super) fn lemma_of(participle: &str) -> String {
    Parser::built_in().lemma(participle, "VBG")
}

/// Lines of `name<TAB>phrase`, and comments after `#`.
fn read_lexicon(file: TextFile) -> Result<BTreeMap<String, ClassPhrase>> {
    let (path, mut lexicon) = (file.path().to_owned(), BTreeMap::new());
    file.lines(|number, line| {
        if line.trim().is_empty() || line.starts_with('#') {
            return Ok(());
        }
        let fault = |problem: &str| {
            Error::at_line(&path, number, format!("found {}; {problem}", quoted(line)))
        };
        let cells = crate::data::tab_cells(line);
        let entry = <&[_; 2]>::try_from(&cells[..])
            .ok()
            .and_then(|[name, phrase]| Some((key(name), ClassPhrase::read(phrase)?)));
        let (name, phrase) = entry.ok_or_else(|| {
            fault("write a label, a tab, and a phrase with an -ing verb, as \"riding a bike\"")
        })?;
        lexicon
            .insert(name, phrase)
            .map_or(Ok(()), |_| Err(fault("an earlier line has this label, so keep one")))
    })?;
    Ok(lexicon)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(labels: &[&str]) -> Vec<String> {
        let names = ClassNames::new(&[&Corpus::shipped().unwrap()], "").unwrap();
        let phrases = names.phrases(&labels.iter().copied().collect());
        labels
            .iter()
            .map(|label| phrases.get(label).map_or(String::new(), ToString::to_string))
            .collect()
    }

    #[test]
    fn class_names_become_phrases() {
        let cases = [
            ("ride_horse", "riding a horse"),
            ("ApplyEyeMakeup", "applying eye makeup"),
            ("wave", "waving"),
            ("PlayingOboe", "playing an oboe"),
            ("peeling_turnips", "peeling turnips"),
            ("cake decorating", "decorating a cake"),
            ("belly dancing", "belly dancing"),
            ("tap_dancing", "tap dancing"),
            ("sushi making", "making sushi"),
            ("water_skiing", "water skiing"),
            ("hula_hooping", "hula hooping"),
            ("DogsRunning", "dogs are running"),
            ("ball_throw", "throwing a ball"),
            ("jumping into pool (outdoors)", "jumping into a pool"),
            ("capoeira", "doing capoeira"),
            ("<script>", ""),
        ];
        assert_eq!(read(&cases.map(|case| case.0)), cases.map(|case| case.1));
    }

    #[test]
    fn among_things_only_odd_names_are_rewritten() {
        assert_eq!(
            read(&["wave", "basketball", "dog", "flic_flac"]),
            ["", "", "", "doing a backflip"]
        );
    }

    #[test]
    fn a_users_lexicon_comes_first_and_its_faults_name_their_line() {
        let names =
            |text| ClassNames::new(&[], crate::data::file_with(text).path().to_str().unwrap());
        let phrases = names("# mine\nFlic Flac\tFlipping over a mat\n")
            .unwrap()
            .phrases(&["flic_flac"].into());
        assert_eq!(phrases["flic_flac"].to_string(), "flipping over a mat");
        assert!(names("\nx\ta flip\n").err().unwrap().to_string().contains(":2: found"));
    }
}
