//! Matches users' labels to the corpus's nouns and verbs.

use base::Counter;
use english::grammar::{present_participle, third_person};

use super::{Dictionary, Term};
use crate::inputs::ConceptKind::{self, Action, Object};

/// Words of a label that name nothing, even if the corpus is too small to show it.
const SMALL_WORDS: [&str; 14] =
    ["a", "an", "the", "and", "or", "not", "of", "in", "on", "at", "to", "with", "up", "down"];

impl Dictionary {
    /// The terms that a label names: itself, or what it spells ("dogs"), or else its words' terms.
    /// What the corpus lacks becomes a new term. The flag is whether the corpus had every term.
    pub(crate) fn resolve(&self, label: &str, kind: Option<ConceptKind>) -> (Vec<Term>, bool) {
        let unhyphenated = || self.look_up(&label.replace('-', " "), kind);
        if let Some(term) = self.look_up(label, kind).or_else(unhyphenated) {
            return (vec![term], true);
        }
        let is_named = |word: &&str| {
            !SMALL_WORDS.contains(word)
                && !self.other_words.contains(*word)
                && word.contains(char::is_alphabetic)
        };
        let words: Vec<&str> = label.split(' ').filter(is_named).collect();
        // In "brush hair", `kind` applies to the first word. Later words are objects if possible.
        let kind_at =
            |index| if index == 0 { kind.filter(|&it| it == Action) } else { Some(Object) };
        let look_up = |(index, word): (usize, &&str)| {
            self.look_up(word, kind_at(index)).or_else(|| self.look_up(word, None))
        };
        let found: Vec<Option<Term>> = words.iter().enumerate().map(look_up).collect();
        if !label.contains(' ') || found.iter().all(Option::is_none) {
            return (vec![new_term(label, kind)], false);
        }
        let all_found = found.iter().all(Option::is_some);
        let terms = found.into_iter().enumerate();
        let terms =
            terms.map(|(at, term)| term.unwrap_or_else(|| new_term(words[at], kind_at(at))));
        (terms.collect(), all_found)
    }

    /// The commonest term that has this name or spelling, or else one that rules would spell so.
    fn look_up(&self, text: &str, kind: Option<ConceptKind>) -> Option<Term> {
        let fits = |term: &Term| kind.is_none_or(|kind| kind == term.0);
        let named = [Object, Action].map(|kind| (kind, text.to_owned()));
        let named = named.iter().filter_map(|term| Some((term, self.forms.get(term)?.total())));
        let spelt = self.analyses.get(text).into_iter().flat_map(Counter::iter);
        let seen = spelt.chain(named).filter(|(term, _)| fits(term)).max_by_key(|entry| entry.1);
        // Plurals are spelt like the third person.
        let by_rule = |term: &&Term| {
            fits(term)
                && term.1.chars().next() == text.chars().next()
                && (third_person(&term.1) == text
                    || (term.0 == Action && present_participle(&term.1) == text))
        };
        seen.map(|(term, _)| term).or_else(|| self.forms.keys().find(by_rule)).cloned()
    }
}

fn new_term(name: &str, kind: Option<ConceptKind>) -> Term {
    let is_participle = present_participle(name) == name;
    (kind.unwrap_or(if is_participle { Action } else { Object }), name.to_owned())
}

/// A label in the corpus's spelling: `brush_hair` and `BrushHair` are "brush hair".
pub(super) fn normalised(label: &str) -> String {
    let mut spaced = String::new();
    for (letter, before) in label.chars().zip(" ".chars().chain(label.chars())) {
        if letter.is_uppercase() && before.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if letter == '_' { ' ' } else { letter });
    }
    spaced.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")
}
