//! What a class's name says in English, and the sentences and clauses that are made from it.

use english::grammar::indefinite_article;
use english::syntax::{Clause, Inflection, Link, NounPhrase, VerbPhrase, is_ing_form};
use serde::{Deserialize, Serialize};

use super::grammar::{self, COPULAS, JOINERS, NEGATIONS, PARTICLES, POSSESSIVES, PREPOSITIONS};
use super::usage::{is_plural, lemma_of};
use crate::inputs::built_in_parser;
use crate::knowledge::corpus::bare_noun;

/// Subjects for an action's sentences, each with its possessive. The first is the most neutral.
const ACTORS: [(&str, &str); 6] = [
    ("a person is", "their"),
    ("a man is", "his"),
    ("a woman is", "her"),
    ("a boy is", "his"),
    ("a girl is", "her"),
    ("people are", "their"),
];

/// Nouns to follow an adjective such as "coastal". The first is the most neutral.
const KINDS: [&str; 2] = ["scene", "area"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ClassPhrase {
    pub(crate) form: Form,
    /// Lower-case words with spaces between.
    pub(crate) text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Form {
    /// "riding a horse", "not fighting"
    Action,
    /// "a red car", "no helmet"
    Thing,
    /// "defective"
    State,
    /// "a baby is crawling"
    Statement,
    /// A name that is not English, such as "c0". Captions quote it.
    Unread,
}

impl Form {
    pub(super) fn of(self, text: &str) -> ClassPhrase {
        ClassPhrase { form: self, text: Vec::from_iter(text.split_whitespace()).join(" ") }
    }
}

impl ClassPhrase {
    pub(super) fn words(&self) -> Vec<&str> {
        self.text.split(' ').collect()
    }

    /// Template sentences, the most neutral first. The class's clips later choose among them.
    pub(crate) fn sentences(&self) -> Vec<String> {
        let (text, words) = (&self.text, self.words());
        match self.form {
            Form::Action => Vec::from_iter(ACTORS.iter().map(|&(actor, possessive)| {
                let own = |&word| if POSSESSIVES.contains(&word) { possessive } else { word };
                format!("{actor} {}", Vec::from_iter(words.iter().map(own)).join(" "))
            })),
            Form::Thing if is_plural(head_of(&words)) => vec![format!("there are {text}")],
            Form::Thing => vec![format!("there is {text}")],
            Form::State if words[0] == "not" => vec![format!("this is {text}")],
            // Relational adjectives need a noun: "industrial", "medical".
            Form::State if text.ends_with("al") => {
                let article = indefinite_article(text);
                KINDS.map(|noun| format!("this is {article} {text} {noun}")).into()
            }
            Form::State => vec![format!("this looks {text}")],
            Form::Statement => vec![text.clone()],
            Form::Unread => vec![format!("this is {text}")],
        }
    }

    /// Each of its [`sentences`](Self::sentences) with the clause that the graph counts for it.
    pub(crate) fn clauses(&self) -> Vec<(String, Option<Clause>)> {
        let verbless = |noun| Clause { subject: Some(noun), verb: None, links: vec![] };
        let clause = |sentence: &str| match self.form {
            Form::Action | Form::Statement => progressive(sentence, self.form == Form::Action),
            Form::Thing => noun_phrase(&self.words()).map(verbless),
            // So that a tree says "there is something defective", and not "a defective".
            Form::State => {
                let determiner = "something".into();
                Some(verbless(NounPhrase { determiner, ..bare_noun(&self.text) }))
            }
            Form::Unread => None,
        };
        self.sentences().into_iter().map(|text| (text.clone(), clause(&text))).collect()
    }

    /// What is true of both: "juggling" of "juggling fire" and "juggling a ball", or "a car" of
    /// "a red car" and "a blue car".
    pub(crate) fn shared_with(&self, other: &Self) -> Option<Self> {
        let (own, others) = (self.words(), other.words());
        let is_negated = |words: &[&str]| words.iter().any(|word| NEGATIONS.contains(word));
        if self.form != other.form || is_negated(&own) || is_negated(&others) {
            return None;
        }
        let ending = own.iter().rev().zip(others.iter().rev()).take_while(|(a, b)| a == b).count();
        let ending = own[own.len() - ending..].join(" ");
        match self.form {
            Form::Action => {
                let verb = *own.iter().find(|word| is_ing_form(word))?;
                // "doing", "making" and "using" say nothing alone.
                let is_light = matches!(verb, "doing" | "making" | "using" | "taking" | "getting");
                (others.contains(&verb) && !is_light).then(|| Form::Action.of(verb))
            }
            _ if ending.is_empty() => None,
            Form::Thing if head_of(&own) != own[own.len() - 1] => None,
            Form::Thing if grammar::ARTICLES.contains(&own[0]) => {
                Some(Form::Thing.of(&format!("{} {ending}", indefinite_article(&ending))))
            }
            Form::Thing | Form::State => Some(self.form.of(&ending)),
            Form::Statement | Form::Unread => None,
        }
    }
}

/// "cup" of "a cup of tea".
fn head_of<'a>(words: &[&'a str]) -> &'a str {
    let is_noun = |word: &&&str| !PREPOSITIONS.contains(word) && !JOINERS.contains(word);
    words.iter().take_while(is_noun).last().unwrap_or(&words[0])
}

/// Parses `SUBJECT is VERBing [OBJECT] [PREPOSITION NOUN]...`. A predicate that a tree cannot
/// express, such as "not fighting" or "turning left", becomes one long verb if `may_be_whole`.
fn progressive(sentence: &str, may_be_whole: bool) -> Option<Clause> {
    let words: Vec<&str> = sentence.split(' ').collect();
    let copula = words.iter().position(|word| COPULAS.contains(word))?;
    let (subject, words) = (noun_phrase(&words[..copula]), &words[copula + 1..]);
    let index = words.iter().position(|word| is_ing_form(word))?;
    let is_particle = |word: &&str| {
        PARTICLES.contains(word) || (words.len() == index + 2 && PREPOSITIONS.contains(word))
    };
    let end = index + 1 + usize::from(words.get(index + 1).is_some_and(is_particle));
    let link = |words: &[&str]| {
        let is_object = !PREPOSITIONS.contains(&words[0]);
        let (relation, nouns) = if is_object { ("object", words) } else { (words[0], &words[1..]) };
        let is_plain = nouns.iter().all(|word| !grammar::is_function_word(word))
            && nouns.iter().skip(1).all(|word| !grammar::is_determiner(word));
        Some(Link { relation: relation.into(), tail: noun_phrase(nouns).filter(|_| is_plain)? })
    };
    // "something" is only a placeholder for an object, which a tree may fill.
    let rest = if words[end..] == ["something"] { &[] } else { &words[end..] };
    let links: Option<Vec<Link>> =
        rest.chunk_by(|_, next| !PREPOSITIONS.contains(next)).map(link).collect();
    let (verb, links) = match links {
        Some(links) => (&words[..end], links),
        None if may_be_whole => (words, vec![]),
        None => return None,
    };
    let lemma = lemma_of(words[index]);
    let verb = VerbPhrase {
        lemma: [&verb[..index], &[&lemma], &verb[index + 1..]].concat().join(" "),
        form: verb.join(" "),
        inflection: Inflection::Progressive,
        has_other_complement: false,
    };
    Some(Clause { subject, verb: Some(verb), links })
}

/// All the words before the last are its compound, so that "a red car" is a concept of its own.
fn noun_phrase(words: &[&str]) -> Option<NounPhrase> {
    let has_determiner = grammar::is_determiner(words.first()?) && words[0] != "no";
    let (determiner, words) = words.split_at(usize::from(has_determiner));
    let (&last, before) = words.split_last()?;
    let is_inflected = is_plural(last) && last != "people";
    Some(NounPhrase {
        lemma: if is_inflected { built_in_parser().lemma(last, "NNS") } else { last.into() },
        form: last.into(),
        plural: is_plural(head_of(words)),
        determiner: determiner.concat(),
        compound: (!before.is_empty()).then(|| before.join(" ")),
        ..NounPhrase::default()
    })
}
