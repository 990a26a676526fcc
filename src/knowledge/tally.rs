//! Counts a corpus's clauses into a graph.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use base::{Counter, Error, Result};
use english::syntax::{Clause, Inflection, Link, NounPhrase, VerbPhrase};

use super::corpus::{Corpus, Term};
use super::dictionary::{Dictionary, GraphSettings};
use super::graph::{Edge, Graph, Lists, Node, Phrase, Usage, Voice, Wording};
use super::triplets::{Head, Triplet, numbers};
use crate::inputs::ConceptKind;
use crate::job::Events;

/// The commonest prepositions become relations.
pub(crate) const MAX_RELATIONS: usize = 30;
pub(crate) const POSSESSIVES: [&str; 4] = ["his", "her", "its", "their"];

/// A noun's details or partners are the commonest so many of those seen so often.
const MOST_VARIANTS: usize = 12;
const LEAST_VARIANT_COUNT: u32 = 3;

/// Counts of (determiner, form, plural).
type Phrases = Counter<(String, String, bool)>;

#[derive(Default)]
struct NodeTally {
    usage: Usage,
    subjects: Phrases,
    relations: Counter<u32>,
}

#[derive(Default)]
struct ConceptTally {
    phrases: Phrases,
    as_tail: BTreeMap<u32, Phrases>,
    possessives: Counter<String>,
    inflections: [Counter<String>; 3],
    /// Of (adjective, the rest).
    details: Counter<(Option<String>, (String, String, bool))>,
    partners: Counter<u32>,
}

struct Tally<'a> {
    dictionary: &'a Dictionary,
    numbers: BTreeMap<Term, u32>,
    relations: BTreeMap<&'a str, u32>,
    adjectives: BTreeSet<&'a str>,
    concepts: Vec<ConceptTally>,
    nodes: BTreeMap<Head, NodeTally>,
    edges: BTreeMap<Triplet, Phrases>,
}

/// The graph of `corpus`, in which the `required` terms are concepts whatever their counts.
pub(crate) fn build(
    corpus: &Corpus,
    dictionary: &Dictionary,
    required: &BTreeSet<Term>,
    settings: &GraphSettings,
    events: &mut Events,
) -> Result<Graph> {
    let mut concepts = dictionary.concepts(required, settings, events)?;
    let relations = relations(corpus, settings);
    let mut tally = Tally {
        dictionary,
        numbers: concepts
            .iter()
            .map(|concept| (concept.kind, concept.name.clone()))
            .zip(0..)
            .collect(),
        relations: numbers(&relations),
        adjectives: adjectives(corpus),
        concepts: concepts.iter().map(|_| ConceptTally::default()).collect(),
        nodes: (0..concepts.len() as u32)
            .map(|number| (Head::Single(number), NodeTally::default()))
            .collect(),
        edges: BTreeMap::new(),
    };
    corpus.noun_phrases().into_iter().for_each(|phrase| tally.add_noun(phrase));
    corpus.clauses.iter().for_each(|clause| tally.add_clause(clause));

    for (concept, tally) in concepts.iter_mut().zip(&tally.concepts) {
        concept.wording = tally.wording();
    }
    let nodes = tally.nodes.iter().map(|(&head, node)| Node {
        head,
        subject: commonest(&node.subjects),
        relations: node
            .relations
            .ranked()
            .into_iter()
            .map(|(&relation, count)| (relation, count))
            .collect(),
        usage: node.usage,
    });
    let edges = tally.edges.iter().filter_map(|(&triplet, phrases)| {
        Some(Edge { triplet, count: phrases.total(), phrase: commonest(phrases)? })
    });
    let (nodes, edges) = (nodes.collect(), edges.collect());
    let graph = Graph::new(Lists { concepts, relations, nodes, edges });

    let (objects, triplets) = (graph.objects(), graph.edges().len());
    let sizes = format!(
        "{objects} objects, {} actions and {triplets} triplets",
        graph.concepts.len() - objects
    );
    if objects == graph.concepts.len() || triplets == 0 {
        return Err(Error::Invalid(format!(
            "the corpus gives {sizes}, and needs some of each; add sentences, or lower graph.min_count"
        )));
    }
    events.note(format!("the graph has {sizes}, from {} sentences", corpus.sentences.len()));
    Ok(graph)
}

/// "object", then the commonest prepositions.
impl Graph {
    /// The graph of a corpus, with no labels to make room for.
    pub(crate) fn of_corpus(
        files: &[PathBuf],
        settings: &GraphSettings,
        events: &mut Events,
    ) -> Result<Self> {
        let corpus = Corpus::read(files, &|_| false, events)?;
        build(
            &corpus,
            &Dictionary::new(&corpus, &BTreeSet::new()),
            &BTreeSet::new(),
            settings,
            events,
        )
    }
}

fn relations(corpus: &Corpus, settings: &GraphSettings) -> Vec<String> {
    let of_nouns = corpus.noun_phrases().into_iter().flat_map(|phrase| &phrase.links);
    let links = of_nouns.chain(corpus.clauses.iter().flat_map(|clause| &clause.links));
    let counts: Counter<&str> =
        links.map(|link| link.relation.as_str()).filter(|&relation| relation != "object").collect();
    let frequent = counts.ranked().into_iter().take_while(|entry| entry.1 >= settings.min_count);
    let prepositions = frequent.take(MAX_RELATIONS).map(|entry| *entry.0);
    std::iter::once("object").chain(prepositions).map(str::to_owned).collect()
}

/// The words that are adjectives more often than nouns, which keeps out "a suit man".
fn adjectives(corpus: &Corpus) -> BTreeSet<&str> {
    let phrases = corpus.noun_phrases();
    let nouns: Counter<&str> = phrases.iter().map(|phrase| phrase.form.as_str()).collect();
    let adjectives: Counter<&str> =
        phrases.iter().filter_map(|phrase| phrase.adjective.as_deref()).collect();
    adjectives
        .iter()
        .filter(|(word, count)| *count > nouns.get(word))
        .map(|entry| *entry.0)
        .collect()
}

fn commonest(phrases: &Phrases) -> Option<Phrase> {
    phrases.commonest().map(|(written, count)| phrase(None, written.clone(), count))
}

fn phrase(
    adjective: Option<String>,
    (determiner, form, plural): (String, String, bool),
    count: u32,
) -> Phrase {
    Phrase { determiner, adjective, form, plural, count }
}

fn variants<K: Ord + Clone>(counter: &Counter<K>) -> impl Iterator<Item = (K, u32)> {
    let common = counter.ranked().into_iter().take_while(|entry| entry.1 >= LEAST_VARIANT_COUNT);
    common.take(MOST_VARIANTS).map(|(key, count)| (key.clone(), count))
}

impl ConceptTally {
    fn wording(&self) -> Wording {
        let first = |counter: &Counter<String>| counter.commonest().map(|entry| entry.0.clone());
        let as_tail = self.as_tail.iter().filter_map(|(&relation, phrases)| {
            Some((relation, phrases.total(), commonest(phrases)?))
        });
        Wording {
            phrase: commonest(&self.phrases),
            as_tail: as_tail.collect(),
            possessive: first(&self.possessives),
            inflections: self.inflections.each_ref().map(first),
            details: variants(&self.details)
                .map(|((adjective, written), count)| phrase(adjective, written, count))
                .collect(),
            partners: variants(&self.partners).map(|entry| entry.0).collect(),
        }
    }
}

impl Tally<'_> {
    /// The phrase's concept and how it is written, if it is in the dictionary.
    fn noun(&self, phrase: &NounPhrase) -> Option<(u32, (String, String, bool))> {
        let (term, form) = self.dictionary.noun(phrase);
        Some((*self.numbers.get(&term)?, (phrase.determiner.clone(), form, phrase.plural)))
    }

    fn node(&mut self, head: Head) -> &mut NodeTally {
        self.nodes.entry(head).or_default()
    }

    fn add_noun(&mut self, phrase: &NounPhrase) {
        let Some((noun, written)) = self.noun(phrase) else { return };
        let tally = &mut self.concepts[noun as usize];
        // The adjective of "a young football player" is not put before a bare "player".
        let is_whole = phrase.compound.is_none() || written.1 != phrase.form;
        if is_whole
            && phrase
                .adjective
                .as_ref()
                .map_or(phrase.is_counted, |word| self.adjectives.contains(word.as_str()))
        {
            tally.details.add((phrase.adjective.clone(), written.clone()), 1);
        }
        tally.phrases.add(written, 1);
        let usage = &mut self.node(Head::Single(noun)).usage;
        usage.count += 1;
        usage.linked += u32::from(!phrase.links.is_empty());
        self.add_links(Head::Single(noun), &phrase.links);
    }

    fn add_clause(&mut self, clause: &Clause) {
        let subject = clause.subject.as_ref().and_then(|phrase| self.noun(phrase));
        if let Some((noun, written)) = subject.clone() {
            let node = self.node(Head::Single(noun));
            node.subjects.add(written, 1);
            node.usage.verbless += u32::from(clause.verb.is_none());
            let partner = clause.subject.as_ref().and_then(|phrase| phrase.partner.clone());
            if let Some(&partner) =
                partner.and_then(|name| self.numbers.get(&(ConceptKind::Object, name)))
            {
                self.concepts[noun as usize].partners.add(partner, 1);
            }
            let determiners = clause.links.iter().map(|link| &link.tail.determiner);
            for possessive in
                determiners.filter(|determiner| POSSESSIVES.contains(&determiner.as_str()))
            {
                self.concepts[noun as usize].possessives.add(possessive.clone(), 1);
            }
        }
        let Some(phrase) = &clause.verb else { return };
        let Some(&verb) = self.numbers.get(&(ConceptKind::Action, phrase.lemma.clone())) else {
            return;
        };
        if !matches!(phrase.inflection, Inflection::Base | Inflection::Past) {
            self.concepts[verb as usize].inflections[voice(phrase) as usize]
                .add(phrase.form.clone(), 1);
        }
        self.add_predicate(Head::Single(verb), phrase, &clause.links);
        if let Some((noun, written)) = subject {
            self.node(Head::Pair(noun, verb)).subjects.add(written, 1);
            self.add_predicate(Head::Pair(noun, verb), phrase, &clause.links);
        }
    }

    fn add_predicate(&mut self, head: Head, verb: &VerbPhrase, links: &[Link]) {
        let has_object = links.iter().any(|link| link.relation == "object");
        let usage = &mut self.node(head).usage;
        usage.count += 1;
        usage.linked += u32::from(!links.is_empty() || verb.has_other_complement);
        usage.voices[voice(verb) as usize] += 1;
        if voice(verb) != Voice::Passive {
            usage.with_object += u32::from(has_object);
            usage.without_object += u32::from(!has_object && !verb.has_other_complement);
        }
        self.add_links(head, links);
    }

    fn add_links(&mut self, head: Head, links: &[Link]) {
        for link in links {
            let Some(&relation) = self.relations.get(link.relation.as_str()) else { continue };
            let Some((tail, written)) = self.noun(&link.tail) else { continue };
            if matches!(head, Head::Single(_)) {
                self.concepts[tail as usize]
                    .as_tail
                    .entry(relation)
                    .or_default()
                    .add(written.clone(), 1);
            }
            self.node(head).relations.add(relation, 1);
            self.edges.entry(Triplet { head, relation, tail }).or_default().add(written, 1);
        }
    }
}

fn voice(verb: &VerbPhrase) -> Voice {
    match verb.inflection {
        Inflection::Progressive => Voice::Progressive,
        Inflection::Passive => Voice::Passive,
        Inflection::ThirdPerson | Inflection::Base | Inflection::Past => Voice::Simple,
    }
}
