//! The F-score of a caption's scene graph against the union of its references', as SPICE has it,
//! but from the built-in parser and with no synonyms.

use std::collections::BTreeSet;

use english::syntax::{Link, NounPhrase, Parser, clauses};
use rayon::prelude::*;
use serde::Serialize;

use super::ngrams::Clip;

const COLOURS: [&str; 18] = [
    "black", "white", "grey", "gray", "red", "orange", "yellow", "green", "blue", "purple", "pink",
    "brown", "tan", "beige", "gold", "golden", "silver", "blond",
];

/// Mean F-scores × 100, each over the clips whose references have such tuples.
#[derive(Serialize, Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SceneGraphScores {
    /// Of all tuples.
    pub all: f64,
    /// Of nouns.
    pub objects: f64,
    /// Of a noun with an adjective, a number, a noun before it, or a verb that links to nothing.
    pub attributes: f64,
    /// Of two nouns with the verb or the preposition between them.
    pub relations: f64,
    /// Of the attributes that are colours.
    pub colours: f64,
}

/// An object has one part, an attribute two, and a relation three.
#[derive(Default)]
struct Tuples(BTreeSet<Vec<String>>);

impl Tuples {
    fn of(sentences: &[Vec<String>], parser: &Parser) -> Self {
        let mut tuples = Self::default();
        for clause in sentences.iter().flat_map(|words| clauses(&parser.parse(&words.join(" ")))) {
            let subject = clause.subject.as_ref();
            let verb = clause.verb.as_ref().map(|verb| verb.lemma.as_str());
            subject.iter().for_each(|subject| tuples.add_noun(subject));
            clause.links.iter().for_each(|link| tuples.add_link(subject, verb, link));
            if let Some((subject, verb)) = subject.zip(verb).filter(|_| clause.links.is_empty()) {
                tuples.0.insert(vec![subject.lemma.clone(), verb.into()]);
            }
        }
        tuples
    }

    fn add_noun(&mut self, noun: &NounPhrase) {
        let number = noun.is_counted.then_some(&noun.determiner);
        let attributes = noun.adjective.iter().chain(&noun.compound).chain(number);
        self.0.extend(attributes.map(|attribute| vec![noun.lemma.clone(), attribute.clone()]));
        self.0.insert(vec![noun.lemma.clone()]);
        noun.links.iter().for_each(|link| self.add_link(Some(noun), None, link));
    }

    fn add_link(&mut self, head: Option<&NounPhrase>, verb: Option<&str>, link: &Link) {
        let verb = verb.filter(|&verb| verb != "be");
        let preposition = Some(link.relation.as_str()).filter(|&word| word != "object");
        let relation = Vec::from_iter(verb.into_iter().chain(preposition)).join(" ");
        self.0.extend(head.map(|head| vec![head.lemma.clone(), relation, link.tail.lemma.clone()]));
        self.add_noun(&link.tail);
    }
}

pub(super) fn score(clips: &[Clip<Vec<String>>], parser: &Parser) -> SceneGraphScores {
    let graphs = |Clip { hypothesis, references }: &Clip<_>| {
        (Tuples::of(std::slice::from_ref(hypothesis), parser), Tuples::of(references, parser))
    };
    let graphs: Vec<_> = clips.par_iter().map(graphs).collect();
    let mean_of = |counts: fn(&[String]) -> bool| {
        let f_score = |(Tuples(said), Tuples(wanted)): &(Tuples, Tuples)| {
            let [said_count, wanted_count] =
                [said, wanted].map(|tuples| tuples.iter().filter(|tuple| counts(tuple)).count());
            let shared = said.intersection(wanted).filter(|tuple| counts(tuple)).count();
            (wanted_count > 0).then(|| 200.0 * shared as f64 / (said_count + wanted_count) as f64)
        };
        super::mean(&Vec::from_iter(graphs.iter().filter_map(f_score)))
    };
    SceneGraphScores {
        all: mean_of(|_| true),
        objects: mean_of(|tuple| tuple.len() == 1),
        attributes: mean_of(|tuple| tuple.len() == 2),
        relations: mean_of(|tuple| tuple.len() == 3),
        colours: mean_of(|tuple| tuple.len() == 2 && COLOURS.contains(&tuple[1].as_str())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tokenize;

    #[test]
    fn each_kind_of_tuple_is_scored_against_all_the_references() {
        let parser = Parser::from_bytes(include_bytes!("../../../kg/parser.en.bin")).unwrap();
        let references = ["a black dog chases a ball", "a small dog is running on the grass"];
        let clip =
            Clip { hypothesis: "a brown dog is chasing a ball", references: references.into() };
        // Two of three objects, none of two attributes, one of two relations: 3 of 4 said, and of 7.
        let SceneGraphScores { all, objects, attributes, relations, colours } =
            score(&[clip.map(|text| tokenize(text))], &parser);
        let rounded = [all, objects, attributes, relations, colours].map(f64::round);
        assert_eq!(rounded, [55.0, 80.0, 0.0, 67.0, 0.0]);
    }
}
