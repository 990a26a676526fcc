//! Parses an English question about a graph, through the corpus's spellings.

use base::{Error, Result, quoted};

use super::{Graph, Head, Lexicon, OBJECT};
use crate::inputs::ConceptKind::{Action, Object};

const QUESTION_WORDS: [&str; 4] = ["what", "who", "whom", "where"];
const AUXILIARIES: [&str; 9] = ["does", "do", "did", "is", "are", "was", "were", "can", "'s"];
const ARTICLES: [&str; 4] = ["a", "an", "the", "some"];
/// The most words of a noun, a verb or a preposition.
const LONGEST_PART: usize = 3;
const FORMS: &str = "ask as in \"what does a man play?\", \"what does a man talk about?\", \
    \"where does a woman cook?\", \"who plays a guitar?\" or \"what does a dog do?\"";

/// What a question asks for.
pub(super) enum Sought {
    /// "what does a man talk about?"
    Tails { head: Head, relation: u32 },
    /// "where does a woman cook?"
    Places { head: Head },
    /// "who plays a guitar?"
    Subjects { verb: u32, relation: u32, tail: u32 },
    /// "what does a dog do?", "who is dancing?"
    Partners { concept: u32 },
}

struct QuestionParser<'a> {
    graph: &'a Graph,
    lexicon: Lexicon,
    asks_where: bool,
}

pub(super) fn parse(text: &str, graph: &Graph) -> Result<Sought> {
    let refuse =
        |cause: &str| Error::Invalid(format!("cannot answer {}: {cause}; {FORMS}", quoted(text)));
    let tokens = metrics::tokenize(text);
    let words: Vec<&str> =
        tokens.iter().map(String::as_str).filter(|word| !ARTICLES.contains(word)).collect();
    let (asked, rest) = match &words[..] {
        [asked, auxiliary, rest @ ..] if AUXILIARIES.contains(auxiliary) => (*asked, rest),
        [asked, rest @ ..] => (*asked, rest),
        [] => ("", &[][..]),
    };
    if !QUESTION_WORDS.contains(&asked) {
        return Err(refuse("it does not start with what, who or where"));
    }
    let parser =
        QuestionParser { graph, lexicon: Lexicon::new(graph), asks_where: asked == "where" };
    let sought = cuts(rest).find_map(|[a, b, c]| parser.subject_first(a, b, c));
    sought.or_else(|| cuts(rest).find_map(|[a, b, c]| parser.verb_first(a, b, c))).ok_or_else(
        || match rest.iter().find(|word| !parser.knows(word)) {
            Some(word) => refuse(&format!("the graph does not know {}", quoted(word))),
            None => refuse("its form is not understood"),
        },
    )
}

/// Every way to cut words in three, the longest parts first.
fn cuts<'a>(words: &'a [&'a str]) -> impl Iterator<Item = [&'a [&'a str]; 3]> {
    let splits = |words: &'a [&'a str]| {
        (0..=words.len().min(LONGEST_PART)).rev().map(|length| words.split_at(length))
    };
    splits(words).flat_map(move |(first, rest)| {
        splits(rest).map(move |(second, third)| [first, second, third])
    })
}

impl QuestionParser<'_> {
    fn subject_first(
        &self,
        subject: &[&str],
        verb: &[&str],
        preposition: &[&str],
    ) -> Option<Sought> {
        let noun = match subject {
            ["someone" | "somebody" | "one" | "you"] => None,
            _ => Some(self.lexicon.concept(subject, Object)?),
        };
        if matches!((verb, preposition), (["do" | "doing"], [])) && !self.asks_where {
            return Some(Sought::Partners { concept: noun? });
        }
        let verb = self.lexicon.concept(verb, Action)?;
        let head = noun.map_or(Head::Single(verb), |noun| Head::Pair(noun, verb));
        if self.asks_where && preposition.is_empty() {
            return Some(Sought::Places { head });
        }
        Some(Sought::Tails { head, relation: self.relation(preposition)? })
    }

    fn verb_first(&self, verb: &[&str], preposition: &[&str], tail: &[&str]) -> Option<Sought> {
        let verb = self.lexicon.concept(verb, Action).filter(|_| !self.asks_where)?;
        if preposition.is_empty() && tail.is_empty() {
            return Some(Sought::Partners { concept: verb });
        }
        let (relation, tail) = (self.relation(preposition)?, self.lexicon.concept(tail, Object)?);
        Some(Sought::Subjects { verb, relation, tail })
    }

    /// No preposition means the object.
    fn relation(&self, preposition: &[&str]) -> Option<u32> {
        if preposition.is_empty() {
            Some(OBJECT)
        } else {
            self.graph.relation(&preposition.join(" "))
        }
    }

    fn knows(&self, word: &str) -> bool {
        let is_concept =
            [Object, Action].iter().any(|&kind| self.lexicon.concept(&[word], kind).is_some());
        is_concept || self.relation(&[word]).is_some()
    }
}
