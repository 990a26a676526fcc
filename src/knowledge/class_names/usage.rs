//! Word usage counted from corpora, as far as parsing a class's name needs it.

use std::collections::{BTreeMap, BTreeSet};

use base::Counter;
use english::grammar::{indefinite_article, looks_plural};
use english::syntax::{ACTORS, is_ing_form};

use super::grammar::{self, PEOPLE, SUBSTANCES};
use crate::inputs::built_in_parser;
use crate::knowledge::Corpus;

#[derive(Default)]
pub(super) struct WordUsage {
    words: BTreeSet<String>,
    /// By lemma.
    verbs: Counter<String>,
    with_object: Counter<String>,
    /// Nouns are counted as they are written.
    subjects: Counter<String>,
    adjectives: Counter<String>,
    determiners: BTreeMap<String, Counter<String>>,
    /// For each noun, the verbs that take it as their object, with its determiner there.
    verbs_of: BTreeMap<String, Counter<(String, String)>>,
    /// Such as "parking lot".
    compounds: BTreeSet<String>,
}

pub(super) fn lemma_of(participle: &str) -> String {
    built_in_parser().lemma(participle, "VBG")
}

pub(super) fn is_plural(noun: &str) -> bool {
    // "teeth" and "men" are plurals too.
    looks_plural(noun)
        || noun == "people"
        || (!noun.ends_with('s') && built_in_parser().lemma(noun, "NNS") != noun)
}

impl WordUsage {
    pub(super) fn new(corpora: &[&Corpus]) -> Self {
        let mut usage = Self::default();
        for corpus in corpora {
            usage.words.extend(corpus.analyses.keys().cloned());
            for noun in corpus.noun_phrases() {
                let form = &noun.form;
                usage.determiners.entry(form.clone()).or_default().add(noun.determiner.clone(), 1);
                noun.adjective.iter().for_each(|word| usage.adjectives.add(word.clone(), 1));
                let before = noun.compound.as_ref().or(noun.adjective.as_ref());
                usage.compounds.extend(before.map(|before| format!("{before} {form}")));
            }
            for clause in &corpus.clauses {
                let Some(verb) = clause.verb.as_ref().map(|verb| &verb.lemma) else { continue };
                let object = clause.links.iter().find(|link| link.relation == "object");
                usage.verbs.add(verb.clone(), 1);
                usage.with_object.add(verb.clone(), object.is_some().into());
                if let Some(noun) = object.map(|link| &link.tail) {
                    let verbs = usage.verbs_of.entry(noun.form.clone()).or_default();
                    verbs.add((verb.clone(), noun.determiner.clone()), 1);
                }
                clause.subject.iter().for_each(|noun| usage.subjects.add(noun.form.clone(), 1));
            }
        }
        usage
    }

    pub(super) fn knows(&self, word: &str) -> bool {
        self.words.contains(word) || built_in_parser().knows(word)
    }

    pub(super) fn is_in_corpus(&self, word: &str) -> bool {
        self.words.contains(word)
    }

    /// Unlike [`knows`](Self::knows), false of names and abbreviations.
    pub(super) fn is_common(&self, word: &str) -> bool {
        let tag = built_in_parser().usual_tag(word);
        self.words.contains(word) || tag.is_some_and(|tag| !matches!(tag, "PROPN" | "X"))
    }

    pub(super) fn noun_uses(&self, word: &str) -> u32 {
        self.determiners.get(word).map_or(0, Counter::total)
    }

    pub(super) fn is_verb(&self, lemma: &str) -> bool {
        self.verbs.get(&lemma.into()) > 0 || built_in_parser().usual_tag(lemma) == Some("VERB")
    }

    pub(super) fn is_mostly_verb(&self, lemma: &str) -> bool {
        self.is_verb(lemma) && self.verbs.get(&lemma.into()) >= self.noun_uses(lemma)
    }

    /// True of "running" and of an unknown "canoeing"; false of "building" and "something".
    pub(super) fn is_participle(&self, word: &str) -> bool {
        if !is_ing_form(word) || grammar::is_function_word(word) {
            return false;
        }
        let (lemma, parser) = (lemma_of(word), built_in_parser());
        let (as_verb, as_noun) = (self.verbs.get(&lemma), self.noun_uses(word));
        let is_counted = self.noun_uses(&format!("{word}s")) > 0 || self.article_uses(word) > 0;
        match parser.usual_tag(word) {
            Some("NOUN") => as_verb > 2 * as_noun || (!is_counted && parser.knows(&lemma)),
            _ => as_verb >= as_noun || !is_counted,
        }
    }

    fn article_uses(&self, noun: &str) -> u32 {
        let of = |counts: &Counter<String>| counts.get(&"a".into()) + counts.get(&"an".into());
        self.determiners.get(noun).map_or(0, of)
    }

    pub(super) fn is_adjective(&self, word: &str) -> bool {
        let (as_adjective, as_noun) = (self.adjectives.get(&word.into()), self.noun_uses(word));
        let parser = built_in_parser();
        let is_past_form = || parser.lemma(word, "VBN") != word;
        match parser.usual_tag(word) {
            Some("ADJ") => as_adjective + 2 >= as_noun,
            Some("VERB") => as_adjective > as_noun + 2 || (as_noun == 0 && is_past_form()),
            Some(_) => as_adjective > as_noun + 2,
            None if as_adjective + as_noun > 0 => as_adjective > as_noun,
            None => grammar::ends_as_adjective(word) || is_past_form() || self.is_noun_and_y(word),
        }
    }

    /// "cloudy", "foggy" and "smoky", but not "bakery".
    fn is_noun_and_y(&self, word: &str) -> bool {
        let Some(stem) = word.strip_suffix('y').filter(|stem| !stem.ends_with("er")) else {
            return false;
        };
        let undoubled = stem.char_indices().last().filter(|&(at, last)| stem[..at].ends_with(last));
        let stems = [stem, &format!("{stem}e"), undoubled.map_or(stem, |(at, _)| &stem[..at])];
        stems.iter().any(|stem| self.noun_uses(stem) > 0 || SUBSTANCES.contains(stem))
    }

    pub(super) fn is_adverb(&self, word: &str) -> bool {
        word.ends_with("ly") && built_in_parser().usual_tag(word) == Some("ADV")
    }

    pub(super) fn is_compound(&self, words: &[&str]) -> bool {
        self.compounds.contains(&words.join(" "))
    }

    /// Whether the corpus has `noun` as an object of `verb`.
    pub(super) fn takes(&self, verb: &str, noun: &str) -> bool {
        self.determiner_after(verb, noun).is_some()
    }

    fn determiner_after(&self, verb: &str, noun: &str) -> Option<&str> {
        let uses = self.verbs_of.get(noun)?.ranked();
        uses.into_iter().find(|(used, _)| used.0 == verb).map(|(used, _)| used.1.as_str())
    }

    /// "play" for "tennis": the verb that most often takes a noun, if it takes it bare.
    pub(super) fn verb_of_activity(&self, noun: &str) -> Option<&str> {
        let ((verb, determiner), _) = self.verbs_of.get(noun)?.commonest()?;
        let is_light = matches!(verb.as_str(), "play" | "do" | "practice");
        (is_light && determiner.is_empty()).then_some(verb)
    }

    /// True of "dogs", and false of "water" in "water skiing".
    pub(super) fn can_act(&self, noun: &str) -> bool {
        // A parser often takes the first word of "hula hooping" for a subject, but seldom a plural.
        ACTORS.contains(&noun)
            || PEOPLE.contains(&noun)
            || (looks_plural(noun) && self.subjects.get(&noun.into()) > 0)
    }

    pub(super) fn is_transitive(&self, verb: &str) -> bool {
        2 * self.with_object.get(&verb.into()) > self.verbs.get(&verb.into())
    }

    /// True of "catch", which is hardly ever used without an object.
    pub(super) fn needs_object(&self, verb: &str) -> bool {
        let uses = self.verbs.get(&verb.into());
        uses >= 5 && 10 * self.with_object.get(&verb.into()) >= 9 * uses
    }

    /// The determiner, perhaps none, of a run of nouns. `verb` is the one whose object it is.
    pub(super) fn determiner(&self, verb: Option<&str>, nouns: &[&str]) -> &str {
        let (first, head) = (nouns[0], nouns[nouns.len() - 1]);
        let anywhere = self.determiners.get(head).and_then(Counter::commonest);
        let after_verb = verb.and_then(|verb| self.determiner_after(verb, head));
        // The noun after an intransitive verb takes no article: "dancing ballet".
        let is_manner =
            verb.is_some_and(|verb| self.verbs.get(&verb.into()) > 0 && !self.is_transitive(verb));
        let is_game = verb == Some("play") && head.ends_with("ball");
        match after_verb.or(anywhere.map(|entry| entry.0.as_str())) {
            _ if is_game || (is_manner && after_verb.is_none()) => "",
            Some(usual @ ("his" | "her")) if verb.is_some() => usual,
            Some("the") if verb.is_some() => "the",
            _ if is_plural(head) || (SUBSTANCES.contains(&head) && after_verb.is_none()) => "",
            Some("") if verb.is_some() || self.article_uses(head) == 0 => "",
            None if grammar::ends_as_mass_noun(head) || self.is_participle(head) => "",
            _ if first.starts_with(|letter: char| letter.is_ascii_digit()) => "",
            _ => indefinite_article(first),
        }
    }
}
