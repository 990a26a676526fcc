//! Surface realisation: turns a tree into English. Determiners, number and verb forms come from the
//! most specific context that the corpus shows often enough, and else from rules.

use english::grammar::{
    COLLECTIVES, indefinite_article, looks_plural, present_participle, third_person,
};

use super::{Branch, Tree};
use crate::knowledge::{Concept, Graph, Head, OBJECT, POSSESSIVES, Phrase, Triplet, Voice};

/// The words that the rules add.
pub(crate) const FUNCTION_WORDS: [&str; 11] =
    ["and", "a", "an", "the", "their", "is", "are", "being", "there", "someone", "another"];

/// A phrase seen less often than this gives way to that of a wider context.
const TRUSTED_COUNT: u32 = 3;
/// A singular with no determiner needs this count, as it is an idiom ("on stage") or else an error.
const TRUSTED_BARE_COUNT: u32 = 10;

struct Realiser<'a> {
    graph: &'a Graph,
    details: &'a [(u32, Phrase)],
    words: Vec<String>,
    /// What "his" must become for this sentence's subject.
    possessive: &'a str,
}

impl Tree {
    pub(super) fn sentence(&self, graph: &Graph) -> String {
        let mut realiser =
            Realiser { graph, details: &self.details, words: vec![], possessive: "the" };
        let plural = match self.noun {
            Some(noun) => realiser.subject(noun, self),
            None => {
                realiser.words.push("someone".into());
                false
            }
        };
        match self.predicate() {
            Some(head) => {
                realiser.verb(head.parts().1, self, plural);
                realiser.branches(head, &self.of_verb);
            }
            None => realiser.words.insert(0, format!("there {}", be(plural))),
        }
        realiser.words.join(" ")
    }
}

fn be(plural: bool) -> &'static str {
    if plural { "are" } else { "is" }
}

/// Whether a noun's regular plural makes up at least a tenth of its uses.
pub(super) fn is_countable(noun: &Concept) -> bool {
    let (plural, uses) = (third_person(&noun.name), noun.forms.iter().map(|form| form.1).sum());
    noun.forms.iter().any(|(form, count)| *form == plural && count.saturating_mul(10) >= uses)
}

impl<'a> Realiser<'a> {
    /// Returns whether the verb must be plural.
    fn subject(&mut self, noun: u32, tree: &Tree) -> bool {
        let graph = self.graph;
        let mut write = |noun: u32| {
            let pair = tree.verb.map(|verb| Head::Pair(noun, verb));
            let heads = pair.into_iter().chain([Head::Single(noun)]);
            self.words.extend((Some(noun) == tree.partner).then(|| "and".into()));
            self.noun(noun, heads.filter_map(|head| graph.node(head)?.subject.as_ref()).collect())
        };
        let plural = write(noun) | tree.partner.map(write).is_some();
        let owner =
            graph.concept(noun).wording.possessive.as_deref().filter(|&owner| owner != "their");
        self.possessive = if plural { "their" } else { owner.unwrap_or("the") };
        let of_many = self.branches(Head::Single(noun), &tree.of_noun);
        let is_collective = COLLECTIVES.contains(&graph.concept(noun).name.as_str());
        plural || (of_many && tree.verb.is_some() && is_collective)
    }

    fn verb(&mut self, verb: u32, tree: &Tree, plural: bool) {
        let concept = self.graph.concept(verb);
        let seen = |voice: Voice| concept.wording.inflections[voice as usize].clone();
        self.words.push(match (tree.voice, seen(Voice::Passive)) {
            _ if concept.name == "be" => be(plural).into(),
            (Voice::Simple, _) if plural => concept.name.clone(),
            (Voice::Simple, _) => {
                seen(Voice::Simple).unwrap_or_else(|| third_person(&concept.name))
            }
            (Voice::Passive, Some(done)) => {
                format!("{} {}{done}", be(plural), if tree.ongoing { "being " } else { "" })
            }
            _ => {
                let by_rule = || present_participle(&concept.name);
                format!("{} {}", be(plural), seen(Voice::Progressive).unwrap_or_else(by_rule))
            }
        });
    }

    /// Returns whether one of the branches is "of" with a plural.
    fn branches(&mut self, head: Head, branches: &[Branch]) -> bool {
        let graph = self.graph;
        let mut of_many = false;
        for &Branch { relation, tail, ref branches, .. } in branches {
            let preposition = &graph.relations[relation as usize];
            if relation != OBJECT {
                self.words.push(preposition.clone());
            }
            let edges = [head, Head::Single(head.parts().1)]
                .map(|head| graph.edge(Triplet { head, relation, tail }));
            let anywhere =
                graph.concept(tail).wording.as_tail.iter().filter(|entry| entry.0 == relation);
            let of_edges = edges.into_iter().flatten().map(|edge| &edge.phrase);
            let phrases = of_edges.chain(anywhere.map(|entry| &entry.2));
            of_many |= self.noun(tail, phrases.collect()) && preposition == "of";
            self.branches(Head::Single(tail), branches);
        }
        of_many
    }

    /// Writes a noun as the first trusted of `phrases` has it, and returns whether it is plural.
    fn noun(&mut self, noun: u32, mut phrases: Vec<&'a Phrase>) -> bool {
        let concept = self.graph.concept(noun);
        phrases.extend(&concept.wording.phrase);
        let is_trusted = |phrase: &&&Phrase| {
            let is_bare = phrase.determiner.is_empty() && !phrase.plural;
            phrase.count >= if is_bare { TRUSTED_BARE_COUNT } else { TRUSTED_COUNT }
        };
        let detail = self.details.iter().find(|detail| detail.0 == noun).map(|detail| &detail.1);
        let phrase = detail.or(phrases.iter().find(is_trusted).or(phrases.last()).copied());
        let by_rule = ("a", &concept.name, looks_plural(&concept.name));
        let (determiner, form, plural) = phrase
            .map_or(by_rule, |phrase| (phrase.determiner.as_str(), &phrase.form, phrase.plural));
        if (determiner, form.as_str()) == ("each", "other") && self.possessive != "their" {
            self.words.push("another".into());
            return false;
        }
        // Captions often drop the first article: "athlete runs".
        let is_subject = self.words.last().is_none_or(|word| word == "and");
        let lacks_article = determiner.is_empty() && is_subject && is_countable(concept);
        let form = phrase.map_or(form.clone(), Phrase::described);
        let determiner = if lacks_article { "a" } else { determiner };
        let determiner = match determiner {
            // The corpus's choice may have been for an adjective: "an old man".
            "a" | "an" if plural => "",
            "a" | "an" => indefinite_article(&form),
            owner if POSSESSIVES.contains(&owner) => self.possessive,
            other => other,
        };
        self.words.push(format!("{determiner} {form}").trim_start().to_owned());
        plural
    }
}
