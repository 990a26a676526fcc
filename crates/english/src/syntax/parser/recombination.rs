//! Data augmentation: new captions from the parts of others. They may be nonsense, but they are
//! grammatical, and show the tagger that "stands" in "a man in a grey suit stands" is a verb.

use base::random::Generator;
use rand::Rng;
use rand::seq::IndexedRandom;

use super::variants::{child, children, root, select, subtree};
use super::vocabulary::{VERBS, VERBS_AND_NOUNS};
use crate::grammar::{present_participle, third_person};
use crate::syntax::conllu::Token;

/// The lengths of the noun phrases that stand in for subjects. Shorter ones are common anyway.
const SUBJECT_WORDS: std::ops::RangeInclusive<usize> = 3..=9;
const NEW_SUBJECT_SHARE: f64 = 0.6;
const NEW_VERB_SHARE: f64 = 0.4;
const NEW_NOUN_SHARE: f64 = 0.12;

pub(super) struct Recombiner {
    /// The singular ones, then the plural ones.
    subjects: [Vec<Vec<Token>>; 2],
    verbs: Vec<&'static str>,
    /// Nouns that could be taken for verbs.
    nouns: Vec<&'static str>,
}

fn is_plural(tokens: &[Token], noun: usize) -> bool {
    tokens[noun].treebank_tag == "NNS" || child(tokens, noun, "conj").is_some()
}

/// The subject of the main clause, or the root of a caption that is only a noun phrase.
fn topic(tokens: &[Token]) -> Option<usize> {
    let root = root(tokens)?;
    let subject = children(tokens, root).find(|&word| tokens[word].relation.starts_with("nsubj"));
    Some(subject.unwrap_or(root)).filter(|&word| tokens[word].universal_tag == "NOUN")
}

impl Recombiner {
    pub(super) fn new(captions: &[&[Token]]) -> Self {
        let mut subjects = [Vec::new(), Vec::new()];
        for tokens in captions {
            let Some(noun) = topic(tokens) else { continue };
            let phrase = select(tokens, &subtree(tokens, noun));
            // Participle phrases are so common as captions that they would crowd out the rest.
            let is_action = tokens[noun].head.is_none() && child(tokens, noun, "acl").is_some();
            if SUBJECT_WORDS.contains(&phrase.len()) && !is_action {
                subjects[usize::from(is_plural(tokens, noun))].push(phrase);
            }
        }
        let nouns: Vec<&str> = VERBS_AND_NOUNS.split(' ').collect();
        let verbs = VERBS.split(' ').chain(nouns.iter().copied()).collect();
        Self { subjects, verbs, nouns }
    }

    pub(super) fn vary(&self, caption: &[Token], generator: &mut Generator) -> Vec<Token> {
        let mut tokens = caption.to_vec();
        if generator.random_bool(NEW_SUBJECT_SHARE)
            && let Some(noun) = topic(caption)
            && let Some(phrase) =
                self.subjects[usize::from(is_plural(caption, noun))].choose(generator)
        {
            tokens = with_subject(caption, noun, phrase).unwrap_or(tokens);
        }
        for word in 0..tokens.len() {
            let (lemmas, share) = match &*tokens[word].universal_tag {
                "VERB" if is_simple_verb(&tokens, word) => (&self.verbs, NEW_VERB_SHARE),
                "NOUN" => (&self.nouns, NEW_NOUN_SHARE),
                _ => continue,
            };
            if generator.random_bool(share)
                && let Some(&lemma) = lemmas.choose(generator)
                && let Some(form) = inflected(lemma, &tokens[word].treebank_tag)
            {
                (tokens[word].form, tokens[word].lemma) = (form, lemma.into());
            }
        }
        tokens
    }
}

/// Whether most other verbs would fit in its place.
fn is_simple_verb(tokens: &[Token], verb: usize) -> bool {
    let ties = ["compound:prt", "xcomp", "ccomp", "iobj", "expl"];
    tokens[verb].relation != "amod" && ties.iter().all(|tie| child(tokens, verb, tie).is_none())
}

fn inflected(lemma: &str, treebank_tag: &str) -> Option<String> {
    match treebank_tag {
        "NN" | "VB" | "VBP" => Some(lemma.into()),
        "NNS" | "VBZ" => Some(third_person(lemma)),
        "VBG" => Some(present_participle(lemma)),
        _ => None,
    }
}

/// Puts `phrase` in the place of `noun` and its dependents, if they are the caption's first words.
fn with_subject(caption: &[Token], noun: usize, phrase: &[Token]) -> Option<Vec<Token>> {
    let old = subtree(caption, noun);
    let verb = caption[noun].head.filter(|_| old.last() == Some(&(old.len() - 1)))?;
    let moved = |word: usize| word - old.len() + phrase.len();
    let mut tokens = phrase.to_vec();
    let subject = &mut tokens[root(phrase)?];
    (subject.head, subject.relation) = (Some(moved(verb)), caption[noun].relation.clone());
    let rest = caption[old.len()..].iter();
    tokens.extend(rest.map(|token| Token { head: token.head.map(moved), ..token.clone() }));
    Some(tokens)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::parser::tests::tree;

    #[test]
    fn a_subject_is_replaced_with_its_dependents() {
        let caption = tree("men/man/NOUN/NNS/2/nsubj eat/eat/VERB/VBP/0/root it/it/PRON/PRP/2/obj");
        let phrase = tree("two/two/NUM/CD/2/nummod dogs/dog/NOUN/NNS/0/root");
        let expected = tree(
            "two/two/NUM/CD/2/nummod dogs/dog/NOUN/NNS/3/nsubj eat/eat/VERB/VBP/0/root \
             it/it/PRON/PRP/3/obj",
        );
        assert_eq!(with_subject(&caption.tokens, 0, &phrase.tokens), Some(expected.tokens));
        assert_eq!(with_subject(&phrase.tokens, 1, &phrase.tokens), None);
    }
}
