//! Finds grammar errors in the captioner's and the corpus's sentences. It goes by spellings and
//! counts, with no parser, and looks mainly at the first subject and its verb.

use english::grammar::{COLLECTIVES, is_dangling, looks_plural};

use crate::knowledge::{Graph, Head, Lexicon};

/// What a subject can start with, besides a plural.
const OPENERS: [&str; 12] = [
    "a", "an", "the", "some", "someone", "there", "two", "three", "four", "several", "people",
    "this",
];
const SINGULAR_AUXILIARIES: [&str; 3] = ["is", "was", "has"];
const PLURAL_AUXILIARIES: [&str; 3] = ["are", "were", "have"];
const CLAUSE_JOINERS: [&str; 9] =
    ["and", "while", "as", "who", "that", "which", "when", "then", "how"];
/// After one of these words, nouns only modify the subject.
const DESCRIBERS: [&str; 10] =
    ["of", "in", "on", "with", "from", "at", "for", "about", "who", "that"];
/// The costs of errors, on the scale of an n-gram's oddness.
const WRONG_NUMBER: f32 = 4.0;
const NO_START: f32 = 8.0;
/// A noun is expected as a verb's subject once in this many uses of the rarer of the two.
const USES_A_PAIRING: f32 = 60.0;

#[derive(Clone, Copy)]
pub(crate) struct Proofreader<'a> {
    pub(crate) graph: &'a Graph,
    pub(crate) lexicon: &'a Lexicon,
}

struct Text<'a> {
    words: &'a [&'a str],
    /// (word index, concept)
    nouns: Vec<(usize, u32)>,
    verbs: Vec<(usize, u32)>,
    /// The indices of the verbs that show a tense.
    finite: Vec<usize>,
}

impl Proofreader<'_> {
    /// 0 for a correct sentence. Positive if its start is missing, if its subject and verb differ
    /// in number, or if the corpus seldom has that subject with that verb.
    pub(crate) fn error_cost(&self, words: &[&str]) -> f32 {
        let lacks_start = matches!(words, ["of" | "and" | "or", ..]);
        NO_START * f32::from(lacks_start) + self.subject_verb_cost(&self.analyse(words))
    }

    /// A strict test, for choosing a few sentences among many. A sound sentence starts with a
    /// subject, has a finite verb, is no run-on, is not cut short, and has an error cost below 1.
    pub(crate) fn is_sound(&self, sentence: &str) -> bool {
        let words: Vec<&str> = sentence.split(' ').collect();
        let text = self.analyse(&words);
        let are_joined = |pair: &[usize]| {
            words[pair[0]..pair[1]].iter().any(|word| CLAUSE_JOINERS.contains(word))
        };
        let Some(&first) = text.finite.first().filter(|&&first| first > 0) else { return false };
        (OPENERS.contains(&words[0]) || looks_plural(words[first - 1]))
            && text.finite.windows(2).all(are_joined)
            && !is_dangling(words[words.len() - 1])
            && self.subject_verb_cost(&text) < 1.0
    }

    fn analyse<'t>(&self, words: &'t [&'t str]) -> Text<'t> {
        let mentions = self.lexicon.mentions(words).into_iter();
        let (nouns, verbs): (Vec<_>, Vec<_>) =
            mentions.partition(|own| self.graph.is_object(own.1));
        let is_finite = |&index: &usize| {
            SINGULAR_AUXILIARIES.contains(&words[index])
                || PLURAL_AUXILIARIES.contains(&words[index])
                || (looks_plural(words[index]) && verbs.iter().any(|verb| verb.0 == index))
        };
        Text { finite: (0..words.len()).filter(is_finite).collect(), words, nouns, verbs }
    }

    fn subject_verb_cost(&self, Text { words, nouns, verbs, finite }: &Text) -> f32 {
        let Some(&verb_index) = finite.first() else { return 0.0 };
        let modifier = words[..verb_index].iter().position(|word| DESCRIBERS.contains(word));
        let end = modifier.unwrap_or(verb_index);
        let follows_a_noun = |&index: &usize| nouns.first().is_some_and(|noun| noun.0 < index);
        let first_verb = verbs.iter().map(|verb| verb.0).find(follows_a_noun);
        let end = first_verb.map_or(end, |index| index.min(end));
        // The last noun before each "and", and before the end.
        let breaks = (0..end).filter(|&index| words[index] == "and").chain([end]);
        let mut subjects: Vec<_> =
            breaks.filter_map(|limit| nouns.iter().rfind(|noun| noun.0 < limit)).collect();
        subjects.dedup();
        let Some(&&(index, last)) = subjects.last() else { return 0.0 };

        let name = self.graph.concept(last).name.as_str();
        let head = words[(index + name.matches(' ').count()).min(end - 1)];
        let is_plural = head == "people" || !name.ends_with(head);
        let is_one = matches!(words[0], "a" | "an") && !matches!(words[1], "few" | "couple");
        let has_plural_verb = PLURAL_AUXILIARIES.contains(&words[verb_index]);
        let may_be_plural = COLLECTIVES.contains(&name) || words[..verb_index].contains(&"and");
        let disagrees = match (subjects.len() > 1, is_plural) {
            (true, _) => !has_plural_verb,
            (false, true) => is_one || !has_plural_verb,
            (false, false) => is_one && has_plural_verb && !may_be_plural,
        };
        let main = verbs.iter().find(|verb| (verb_index..verb_index + 3).contains(&verb.0));
        let misfits = subjects.iter().filter_map(|noun| Some(self.misfit(noun.1, main?.1)));
        WRONG_NUMBER * f32::from(disagrees) + misfits.sum::<f32>()
    }

    /// log(expected count / count) of a subject with its verb, where that is positive.
    fn misfit(&self, noun: u32, verb: u32) -> f32 {
        let uses = |head| self.graph.node(head).map_or(0.0, |node| node.usage.count as f32);
        let expected = uses(Head::Single(noun)).min(uses(Head::Single(verb))) / USES_A_PAIRING;
        ((1.0 + expected) / (1.0 + uses(Head::Pair(noun, verb)))).ln().max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::knowledge::tests::{graph_of, small_graph};

    #[test]
    fn fragments_run_ons_and_errors_of_number_are_not_sound() {
        let graph = small_graph().0;
        let proofreader = Proofreader { graph: &graph, lexicon: &Lexicon::new(&graph) };
        for sentence in [
            "a woman brushes her hair",
            "dogs are running while a man is dancing",
            "a man and a woman are dancing",
            "a group of people are dancing",
            "a man with dogs is dancing",
            "a man walking dogs is dancing",
            "a black and white dog is running",
            "there are dogs in the park",
        ] {
            assert!(proofreader.is_sound(sentence), "{sentence}");
        }
        for sentence in [
            "a man playing a guitar",
            "there is a man is dancing",
            "man is dancing",
            "a man is playing a",
            "a dog and a man is dancing",
            "an old dogs are running",
            "the video games is shown",
            "a man are dancing",
            "is",
            "",
        ] {
            assert!(!proofreader.is_sound(sentence), "{sentence}");
        }
    }

    #[test]
    fn a_common_noun_that_never_does_a_common_verb_cannot() {
        let graph = graph_of(&["a man is swimming at the beach"; 60]).0;
        let proofreader = Proofreader { graph: &graph, lexicon: &Lexicon::new(&graph) };
        assert_eq!(proofreader.error_cost(&["a", "man", "is", "swimming"]), 0.0);
        assert_eq!(proofreader.error_cost(&["the", "beach", "is", "swimming"]), 4_f32.ln());
        assert_eq!(proofreader.error_cost(&["of", "men", "swimming"]), NO_START);
    }
}
