//! Edits that keep a caption grammatical: leaving a detail out, and taking one from a like sentence.

use std::ops::Range;

use crate::grammar::{is_function_word, looks_plural, with_articles_fixed};
use crate::people::is_person;
use crate::syntax::{Parser, Token, is_ing_form};

/// Verbs that are incomplete without their prepositional phrase.
#[rustfmt::skip]
const NEED_A_PHRASE: [&str; 18] = [
    "put", "place", "look", "lie", "lay", "go", "come", "get", "point", "listen", "react",
    "lean", "hang", "dress", "fill", "cover", "surround", "take",
];
const LOCATIVES: [&str; 11] =
    ["in", "on", "at", "by", "inside", "outside", "near", "under", "through", "along", "down"];
const PLACES: [&str; 5] = ["indoors", "outdoors", "outside", "inside", "underwater"];

/// A caption in lower-case words, with its dependency tree.
pub struct Parsed {
    tokens: Vec<Token>,
}

impl Parsed {
    pub fn new(sentence: &str, parser: &Parser) -> Self {
        Self { tokens: parser.parse_words(&Vec::from_iter(sentence.split(' '))).tokens }
    }

    pub fn words(&self, range: Range<usize>) -> Vec<&str> {
        self.tokens[range].iter().map(|token| token.form.as_str()).collect()
    }

    /// The runs of words that the sentence can do without: adjectives, prepositional phrases and
    /// further clauses.
    pub fn details(&self) -> Vec<Range<usize>> {
        let has_verb = self.verb().is_some();
        let is_detail = |&index: &usize| {
            let Some(head) = self.tokens[index].head else { return false };
            match self.relation(index) {
                "obl" => {
                    let is_first = self.children(head, "obl").next() == Some(index);
                    !(is_first && NEED_A_PHRASE.contains(&self.tokens[head].lemma.as_str()))
                }
                "nmod" => self.preposition(index).is_some_and(|word| word != "of") && has_verb,
                "acl" => has_verb,
                "conj" => self.tokens[index].universal_tag == "VERB",
                relation => ["advcl", "amod"].contains(&relation),
            }
        };
        (0..self.tokens.len()).filter(is_detail).filter_map(|index| self.span(index)).collect()
    }

    pub fn without(&self, detail: Range<usize>) -> String {
        self.spliced(detail, &[])
    }

    /// This sentence with one more detail of `donor`, in every way: a noun's modifiers, or a phrase
    /// of the same verb under a like subject.
    pub fn with_details_of(&self, donor: &Self) -> Vec<String> {
        let has = |word: &&str| self.tokens.iter().any(|token| token.form == *word);
        let is_new = |words: &[&str]| !words.iter().filter(|word| !is_function_word(word)).any(has);
        let mut all = Vec::new();
        for noun in self.nouns().filter(|&noun| self.modifiers(noun).is_empty()) {
            let same =
                donor.nouns().filter(|&own| donor.tokens[own].form == self.tokens[noun].form);
            let modifiers = same.map(|own| donor.words(donor.modifiers(own)));
            let modifiers = modifiers.filter(|words| !words.is_empty() && is_new(words));
            all.extend(modifiers.map(|words| self.spliced(noun..noun, &words)));
        }
        let Some((verb, donors)) = self.verb().zip(donor.verb()) else { return all };
        let are_alike = self.subject().zip(donor.subject()).is_some_and(|(own, other)| {
            let (own, other) = (&self.tokens[own], &donor.tokens[other]);
            own.lemma == other.lemma || (is_person(&own.form) && is_person(&other.form))
        });
        let object =
            |own: &Self, verb| Some(own.tokens[own.children(verb, "obj").next()?].lemma.clone());
        if are_alike
            && self.tokens[verb].lemma == donor.tokens[donors].lemma
            && self.is_one_clause()
        {
            let has_like_object = object(self, verb) == object(donor, donors);
            for phrase in donor.children(donors, "obl").filter(|_| has_like_object) {
                let Some((span, preposition)) = donor.span(phrase).zip(donor.preposition(phrase))
                else {
                    continue;
                };
                let (words, end) = (donor.words(span), self.tokens.len());
                let is_second =
                    has(&preposition) || (LOCATIVES.contains(&preposition) && self.has_place());
                if !is_second && is_new(&words) {
                    all.push(self.spliced(end..end, &words));
                }
            }
        }
        all
    }

    /// Whether it says where, after its subject.
    pub fn has_place(&self) -> bool {
        let rest = self.words(self.verb().unwrap_or(0)..self.tokens.len());
        rest.iter().any(|word| LOCATIVES.contains(word) || PLACES.contains(word))
    }

    /// Its subject's noun, if it has a subject and a verb.
    pub fn subject_word(&self) -> Option<&str> {
        Some(&self.tokens[self.subject()?].form)
    }

    /// With a phrase after its subject, if that is singular and has none yet.
    pub fn with_subject_described(&self, phrase: &str) -> Option<String> {
        let end = self.subject()? + 1;
        let next = self.tokens.get(end)?;
        let is_bare = next.form == "is" || (Some(end) == self.verb() && looks_plural(&next.form));
        is_bare.then(|| self.spliced(end..end, &[phrase]))
    }

    fn spliced(&self, range: Range<usize>, new: &[&str]) -> String {
        let (start, end) = (self.words(0..range.start), self.words(range.end..self.tokens.len()));
        with_articles_fixed(&[&start[..], new, &end].concat().join(" "))
    }

    fn relation(&self, index: usize) -> &str {
        self.tokens[index].relation.split(':').next().unwrap_or_default()
    }

    fn children(&self, head: usize, relation: &'static str) -> impl Iterator<Item = usize> {
        let is_child = move |&index: &usize| {
            self.tokens[index].head == Some(head) && self.relation(index) == relation
        };
        (0..self.tokens.len()).filter(is_child)
    }

    fn verb(&self) -> Option<usize> {
        self.tokens.iter().position(|token| token.head.is_none() && token.universal_tag == "VERB")
    }

    fn subject(&self) -> Option<usize> {
        self.children(self.verb()?, "nsubj").next()
    }

    fn is_one_clause(&self) -> bool {
        let rest = &self.tokens[self.verb().map_or(0, |verb| verb + 1)..];
        rest.iter().all(|token| token.universal_tag != "VERB")
    }

    fn preposition(&self, noun: usize) -> Option<&str> {
        let word = self.tokens[self.children(noun, "case").next()?].form.as_str();
        (word != "'s").then_some(word)
    }

    /// The nouns that head a phrase.
    fn nouns(&self) -> impl Iterator<Item = usize> {
        let is_head = |&index: &usize| {
            self.tokens[index].universal_tag == "NOUN" && self.relation(index) != "compound"
        };
        (0..self.tokens.len()).filter(is_head)
    }

    /// The adjectives and nouns that stand before a noun.
    fn modifiers(&self, noun: usize) -> Range<usize> {
        let all = self.children(noun, "amod").chain(self.children(noun, "compound"));
        all.filter_map(|index| Some(self.span(index)?.start))
            .min()
            .map_or(noun, |start| start.min(noun))..noun
    }

    /// A word with all below it, if they stand together.
    fn span(&self, top: usize) -> Option<Range<usize>> {
        let is_below = |&index: &usize| {
            std::iter::successors(Some(index), |&word| self.tokens[word].head)
                .any(|word| word == top)
        };
        let below = Vec::from_iter((0..self.tokens.len()).filter(is_below));
        let span = *below.first()?..below.last()? + 1;
        (span.len() == below.len()).then_some(span)
    }
}

/// A loosely written caption as a plain sentence: "there is a man cooking" and "the man cooking"
/// become "a man is cooking".
pub fn mended(sentence: &str, parser: &Parser) -> String {
    let mut words = Vec::from_iter(sentence.split(' '));
    let participle = |words: &[&str]| {
        let is_participle = |&index: &usize| {
            let follows_noun =
                !is_function_word(words[index - 1]) && !words[index - 1].ends_with("ly");
            follows_noun && is_ing_form(words[index]) && words[index] != "wearing"
        };
        let candidate = (1..words.len()).find(is_participle)?;
        let is_verb = parser.parse_words(words).tokens[candidate].universal_tag == "VERB";
        is_verb.then_some(candidate)
    };
    if matches!(words[..], ["there", "is" | "are", ..]) && participle(&words[2..]).is_some() {
        words.drain(..2);
    }
    let is_finite = |word: &&str| ["is", "are", "was", "were", "has", "have"].contains(word);
    if !words.iter().any(is_finite)
        && let Some(verb) = participle(&words)
    {
        let parsed = Parsed { tokens: parser.parse_words(&words).tokens };
        let has_own_verb = parsed.verb().is_some_and(|main| !is_ing_form(words[main]));
        let head =
            words[..verb].iter().skip(1).position(|word| is_function_word(word) && *word != "of");
        let (head, joiner) = head.map_or((verb - 1, ""), |head| (head, words[head + 1]));
        let is_plural = joiner == "and" || is_plural(words[head]);
        if !has_own_verb {
            words.insert(verb, if is_plural { "are" } else { "is" });
        }
    }
    let verb = words.iter().position(is_finite);
    if words[0] == "the" && verb.is_some_and(|verb| words[verb] == "is") && words.len() > 2 {
        words[0] = "a";
    }
    with_articles_fixed(&words.join(" "))
}

fn is_plural(noun: &str) -> bool {
    looks_plural(noun) || ["people", "men", "women", "children"].contains(&noun)
}
