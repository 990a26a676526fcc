//! Facts, the single parts of a tree, and their names: `guitar`, `man + to play` and
//! `man + to play > object > guitar`.

use std::cmp::Reverse;

use base::{nearest, quoted};
use serde::{Deserialize, Serialize};

use super::triplets::INFINITIVE;
use super::{Graph, Head, Lexicon, Triplet};
use crate::inputs::ConceptKind::{self, Action, Object};

const ARTICLES: [&str; 3] = ["a ", "an ", "the "];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Fact {
    Concept(u32),
    /// A noun as the subject of a verb.
    Root(u32, u32),
    Link(Triplet),
    /// Two nouns as one subject.
    Partners(u32, u32),
}

/// The error gives the cause and the fix.
type Parsed<T> = std::result::Result<T, String>;

impl Fact {
    pub(crate) fn concepts(self) -> Vec<u32> {
        let mut concepts = match self {
            Self::Concept(concept) => vec![concept],
            Self::Root(first, second) | Self::Partners(first, second) => vec![first, second],
            Self::Link(Triplet { head, tail, .. }) => vec![head.parts().0, head.parts().1, tail],
        };
        concepts.dedup();
        concepts
    }

    /// A link with its subject dropped, so that it starts from the verb alone.
    pub(crate) fn without_subject(self) -> Self {
        let Self::Link(link) = self else { return self };
        Self::Link(Triplet { head: Head::Single(link.head.parts().1), ..link })
    }

    /// Whether the graph has all its concepts and its relation.
    pub(crate) fn fits(self, graph: &Graph) -> bool {
        self.concepts().iter().all(|&concept| (concept as usize) < graph.concepts.len())
            && !matches!(self, Self::Link(link) if link.relation as usize >= graph.relations.len())
    }

    /// `entities` are the graph's [names](Graph::entity_names).
    pub(crate) fn name(self, entities: &[String], relations: &[String]) -> String {
        let entity = |concept: u32| &entities[concept as usize];
        match self {
            Self::Concept(concept) => entity(concept).clone(),
            Self::Root(noun, verb) => Head::Pair(noun, verb).name(entities),
            Self::Link(link) => link.names(entities, relations).join(" > "),
            Self::Partners(first, second) => format!("{} and {}", entity(first), entity(second)),
        }
    }
}

/// Parses facts' names as users write them: in any case, and with any inflection in the corpus.
#[derive(Clone, Copy)]
pub(crate) struct Names<'a> {
    pub(crate) graph: &'a Graph,
    pub(crate) lexicon: &'a Lexicon,
}

impl Names<'_> {
    /// A bare word may name a noun and a verb, which gives two facts.
    pub(crate) fn facts(&self, name: &str) -> Parsed<Vec<Fact>> {
        let name = name.replace("->", ">").replace('→', ">");
        match name.split('>').collect::<Vec<_>>()[..] {
            [alone] => Ok(self.heads(alone)?.into_iter().map(Fact::from).collect()),
            [head, relation, tail] => {
                let (relation, tail) = (self.relation(relation)?, self.one(tail, Object)?);
                let mut heads = self.heads(head)?;
                if relation == super::OBJECT {
                    heads.retain(|head| !self.graph.is_object(head.parts().1));
                }
                if heads.is_empty() {
                    let problem = "only a verb takes an object; write noun > preposition > noun";
                    return Err(problem.into());
                }
                let link = |head| Fact::Link(Triplet { head, relation, tail });
                Ok(heads.into_iter().map(link).collect())
            }
            _ => Err("a triplet has three parts, as in play > object > guitar".into()),
        }
    }

    /// The noun and the verb that `name` spells, the commoner first. "to" or an article picks one.
    pub(crate) fn concepts(&self, name: &str) -> Parsed<Vec<u32>> {
        let found = [Object, Action].into_iter().filter_map(|kind| self.spelt(name, kind));
        let mut found = Vec::from_iter(found);
        found.sort_by_key(|&concept| Reverse(self.graph.concept_node(concept).usage.count));
        if found.is_empty() { Err(self.unknown(name, None)) } else { Ok(found) }
    }

    fn heads(&self, name: &str) -> Parsed<Vec<Head>> {
        let Some((noun, verb)) = name.split_once('+') else {
            return Ok(self.concepts(name)?.into_iter().map(Head::Single).collect());
        };
        Ok(vec![Head::Pair(self.one(noun, Object)?, self.one(verb, Action)?)])
    }

    fn one(&self, name: &str, kind: ConceptKind) -> Parsed<u32> {
        self.spelt(name, kind).ok_or_else(|| self.unknown(name, Some(kind)))
    }

    fn spelt(&self, name: &str, kind: ConceptKind) -> Option<u32> {
        let name = plain(name);
        let (marked, word) = marked_kind(&name);
        if marked.is_some_and(|marked| marked != kind) {
            return None;
        }
        let exact =
            self.graph.concepts.iter().position(|known| known.kind == kind && known.name == word);
        let inflected = || self.lexicon.concept(&word.split(' ').collect::<Vec<_>>(), kind);
        exact.map(|number| number as u32).or_else(inflected)
    }

    fn relation(&self, name: &str) -> Parsed<u32> {
        let name = plain(name);
        self.graph.relation(&name).ok_or_else(|| {
            let known = self.graph.relations.join(", ");
            format!("the graph has no relation {}; it has {known}", quoted(&name))
        })
    }

    fn unknown(&self, name: &str, kind: Option<ConceptKind>) -> String {
        let name = plain(name);
        let (marked, word) = marked_kind(&name);
        let kind = kind.or(marked);
        let known = self.graph.concepts.iter().filter(|it| kind.is_none_or(|kind| it.kind == kind));
        let nearest = nearest(word, known.map(|known| known.name.as_str()));
        let kind = kind.map_or("concept".into(), |kind| kind.to_string());
        format!("the graph has no {kind} {}; the nearest is {nearest}", quoted(word))
    }
}

impl From<Head> for Fact {
    fn from(head: Head) -> Self {
        match head {
            Head::Single(concept) => Self::Concept(concept),
            Head::Pair(noun, verb) => Self::Root(noun, verb),
        }
    }
}

/// In lower case, with one space between words.
fn plain(name: &str) -> String {
    name.to_lowercase().replace('_', " ").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The kind that "to" or an article gives a name, and the rest of it.
pub(crate) fn marked_kind(name: &str) -> (Option<ConceptKind>, &str) {
    let noun = ARTICLES.iter().find_map(|article| name.strip_prefix(article));
    match (name.strip_prefix(INFINITIVE), noun) {
        (Some(verb), _) => (Some(Action), verb),
        (_, Some(noun)) => (Some(Object), noun),
        _ => (None, name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::knowledge::tests::small_graph;

    #[test]
    fn names_are_read_as_people_write_them_and_errors_say_why() {
        let graph = small_graph().0;
        let names = Names { graph: &graph, lexicon: &Lexicon::new(&graph) };
        let entities = graph.entity_names();
        let show = |fact: &Fact| fact.name(&entities, &graph.relations);
        let read = |name: &str| match names.facts(name) {
            Ok(facts) => Vec::from_iter(facts.iter().map(show)).join(", "),
            Err(problem) => problem,
        };
        for (written, expected) in [
            (" Dogs ", "dog"),
            ("video_games", "video game"),
            ("to dance", "to dance"),
            ("man+playing", "man + to play"),
            ("man + to play > object > guitar", "man + to play > object > guitar"),
            ("dancing -> on -> a stage", "to dance > on > stage"),
            ("gitar", "the graph has no concept \"gitar\"; the nearest is \"guitar\""),
            ("man > object > dog", "only a verb takes an object; write noun > preposition > noun"),
            ("play > guitar", "a triplet has three parts, as in play > object > guitar"),
        ] {
            assert_eq!(read(written), expected);
        }
        assert!(read("play > under > guitar").starts_with("the graph has no relation \"under\""));
        assert!(read("a play").starts_with("the graph has no object \"play\""));
    }
}
