//! Scores a parser against a treebank.

use super::Parser;
use crate::syntax::conllu::Sentence;

/// Per-word accuracies in percent, punctuation included.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Accuracy {
    /// How many words there were.
    pub words: usize,
    /// The universal part of speech.
    pub tags: f64,
    /// The lemma.
    pub lemmas: f64,
    /// The head.
    pub uas: f64,
    /// The head and the relation, with its subtype.
    pub las: f64,
}

impl Parser {
    /// Parses from the treebank's words, with the parser's own tags.
    pub fn evaluate(&self, gold: &[Sentence]) -> Accuracy {
        let (mut words, mut counts) = (0, [0_usize; 4]);
        for sentence in gold {
            let forms: Vec<&str> = sentence.tokens.iter().map(|token| &*token.form).collect();
            for (found, right) in self.parse_words(&forms).tokens.iter().zip(&sentence.tokens) {
                words += 1;
                counts[0] += usize::from(found.universal_tag == right.universal_tag);
                counts[1] += usize::from(found.lemma == right.lemma);
                counts[2] += usize::from(found.head == right.head);
                counts[3] +=
                    usize::from(found.head == right.head && found.relation == right.relation);
            }
        }
        let [tags, lemmas, uas, las] =
            counts.map(|count| 100.0 * count as f64 / words.max(1) as f64);
        Accuracy { words, tags, lemmas, uas, las }
    }
}
