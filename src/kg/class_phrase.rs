//! What a class's clips show, as a clause: `[a baby is] crawling [up] [a thing] [on a floor]...`.

use std::fmt;

use super::class_names::lemma_of;
use crate::syntax::{Clause, Inflection, Link, NounPhrase, Parser, VerbPhrase, is_ing_form};
use crate::text::english::looks_plural;

#[rustfmt::skip]
pub(super) const PREPOSITIONS: &[&str] = &[
    "about", "across", "against", "around", "at", "behind", "by", "for", "from", "in", "into",
    "near", "of", "off", "on", "onto", "over", "through", "to", "under", "with",
];
pub(super) const PARTICLES: &[&str] = &["up", "down", "out"];
const DETERMINERS: &[&str] = &["a", "an", "the", "his", "her", "their", "some", "two"];
/// Who may do what a class names, each with its possessive.
const ACTORS: [(&str, &str); 6] = [
    ("a man", "his"),
    ("a woman", "her"),
    ("a person", "their"),
    ("a boy", "his"),
    ("a girl", "her"),
    ("people", "their"),
];

#[derive(Clone)]
pub(super) struct ClassPhrase(pub(super) Clause);

impl ClassPhrase {
    /// `None` if it has no verb in -ing, or a preposition with no noun.
    pub(super) fn read(phrase: &str) -> Option<Self> {
        let phrase = phrase.to_lowercase();
        let words: Vec<&str> = phrase.split_whitespace().collect();
        let (subject, words) = match words.iter().position(|word| matches!(*word, "is" | "are")) {
            Some(place) => (Some(noun_phrase(&words[..place])?), &words[place + 1..]),
            None => (None, &words[..]),
        };
        let place = words.iter().position(|word| is_ing_form(word))?;
        let is_particle = |word: &&str| {
            PARTICLES.contains(word) || (words.len() == place + 2 && PREPOSITIONS.contains(word))
        };
        let (verb, rest) =
            words.split_at(place + 1 + usize::from(words.get(place + 1).is_some_and(is_particle)));
        let lemma = lemma_of(words[place]);
        let verb = VerbPhrase {
            lemma: [&verb[..place], &[&lemma], &verb[place + 1..]].concat().join(" "),
            form: verb.join(" "),
            inflection: Inflection::Progressive,
            has_other_complement: false,
        };
        let link = |words: &[&str]| {
            let (relation, nouns) = if PREPOSITIONS.contains(&words[0]) {
                (words[0], &words[1..])
            } else {
                ("object", words)
            };
            Some(Link { relation: relation.into(), tail: noun_phrase(nouns)? })
        };
        let links = rest
            .chunk_by(|_, next| !PREPOSITIONS.contains(next))
            .map(link)
            .collect::<Option<_>>()?;
        Some(Self(Clause { subject, verb: Some(verb), links }))
    }

    pub(super) fn nouns(&self) -> impl Iterator<Item = &NounPhrase> {
        self.0.subject.iter().chain(self.0.links.iter().map(|link| &link.tail))
    }

    /// Whether a corpus's clause has this verb, with all these nouns.
    pub(super) fn is_shown_by(&self, clause: &Clause) -> bool {
        let has = |noun: &NounPhrase| {
            let mut own = clause.subject.iter().chain(clause.links.iter().map(|link| &link.tail));
            own.any(|own| {
                own.lemma == noun.lemma
                    && (noun.compound.is_none() || own.compound == noun.compound)
            })
        };
        clause.verb.as_ref().map(|verb| &verb.lemma) == self.0.verb.as_ref().map(|verb| &verb.lemma)
            && self.nouns().all(has)
    }

    /// The phrase as it might be said of a man, a woman and so on, unless it has its own subject.
    pub(super) fn sentences(&self) -> impl Iterator<Item = Self> {
        ACTORS.into_iter().map(|(actor, possessive)| {
            let mut clause = self.0.clone();
            if clause.subject.is_none() {
                clause.subject = noun_phrase(&actor.split(' ').collect::<Vec<_>>());
                let owned = clause
                    .links
                    .iter_mut()
                    .filter(|link| super::POSSESSIVES.contains(&&*link.tail.determiner));
                owned.for_each(|link| link.tail.determiner = possessive.into());
            }
            Self(clause)
        })
    }
}

fn noun_phrase(words: &[&str]) -> Option<NounPhrase> {
    let (determiner, words) = words.split_at(usize::from(DETERMINERS.contains(words.first()?)));
    let (&head, before) = words.split_last()?;
    let singular = Parser::built_in().lemma(head, "NNS");
    // "teeth" and "men" are plurals too.
    let plural =
        looks_plural(head) || head == "people" || (!head.ends_with('s') && singular != head);
    Some(NounPhrase {
        lemma: if plural && head != "people" { singular } else { head.into() },
        form: head.into(),
        plural,
        determiner: determiner.concat(),
        compound: (!before.is_empty()).then(|| before.join(" ")),
        ..NounPhrase::default()
    })
}

impl fmt::Display for ClassPhrase {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn words(noun: &NounPhrase) -> [&str; 3] {
            [&noun.determiner, noun.compound.as_deref().unwrap_or_default(), &noun.form]
        }
        let Clause { subject, verb, links } = &self.0;
        let subject = subject.iter().flat_map(|noun| {
            words(noun).into_iter().chain([if noun.plural { "are" } else { "is" }])
        });
        let links = links.iter().flat_map(|Link { relation, tail }| {
            (relation != "object").then_some(relation.as_str()).into_iter().chain(words(tail))
        });
        let all = subject.chain(verb.iter().map(|verb| verb.form.as_str())).chain(links);
        out.write_str(&all.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "))
    }
}
