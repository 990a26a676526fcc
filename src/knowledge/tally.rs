//! Counts a corpus's clauses into a graph.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use base::{Counter, Error, Result};
use english::syntax::{Clause, Inflection, Link, NounPhrase, VerbPhrase};

use super::corpus::{Corpus, Term};
use super::dictionary::{Dictionary, GraphSettings};
use super::graph::{Edge, Graph, Lists, Node, Phrase, Usage, Voice, Wording};
use super::triplets::{Head, Triplet, indices};
use crate::inputs::ConceptKind::{Action, Object};
use crate::job::Events;

/// The commonest prepositions become relations.
pub(crate) const MAX_RELATIONS: usize = 30;
pub(crate) const POSSESSIVES: [&str; 4] = ["his", "her", "its", "their"];

/// A noun keeps at most this many details and partners, each seen at least `MIN_VARIANT_COUNT`.
const MAX_VARIANTS: usize = 12;
const MIN_VARIANT_COUNT: u32 = 3;

/// A noun phrase as written, without its adjective. The order of the fields breaks ties in counts.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Written {
    determiner: String,
    form: String,
    plural: bool,
}

type Phrases = Counter<Written>;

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
    /// Phrases with an adjective or a number.
    details: Counter<(Option<String>, Written)>,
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
    let terms = concepts.iter().map(|concept| (concept.kind, concept.name.clone()));
    let heads = (0..concepts.len() as u32).map(Head::Single);
    let mut tally = Tally {
        dictionary,
        numbers: terms.zip(0..).collect(),
        relations: indices(&relations),
        adjectives: adjectives(corpus),
        concepts: concepts.iter().map(|_| ConceptTally::default()).collect(),
        nodes: heads.map(|head| (head, NodeTally::default())).collect(),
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
        relations: node.relations.ranked().into_iter().map(|(&id, count)| (id, count)).collect(),
        usage: node.usage,
    });
    let edges = tally.edges.iter().filter_map(|(&triplet, phrases)| {
        Some(Edge { triplet, count: phrases.total(), phrase: commonest(phrases)? })
    });
    let (nodes, edges) = (nodes.collect(), edges.collect());
    let graph = Graph::new(Lists { concepts, relations, nodes, edges });

    let (objects, triplets) = (graph.objects(), graph.edges().len());
    let actions = graph.concepts.len() - objects;
    let sizes = format!("{objects} objects, {actions} actions and {triplets} triplets");
    if actions == 0 || triplets == 0 {
        let problem = format!("the corpus gives {sizes}, and needs some of each");
        return Err(Error::Invalid(problem + "; add sentences, or lower graph.min_count"));
    }
    events.note(format!("the graph has {sizes}, from {} sentences", corpus.sentences.len()));
    Ok(graph)
}

impl Graph {
    /// The graph of a corpus alone, with no concepts required by labels.
    pub(crate) fn of_corpus(
        files: &[PathBuf],
        settings: &GraphSettings,
        events: &mut Events,
    ) -> Result<Self> {
        let corpus = Corpus::read(files, &|_| false, events)?;
        let dictionary = Dictionary::new(&corpus, &BTreeSet::new());
        build(&corpus, &dictionary, &BTreeSet::new(), settings, events)
    }
}

/// "object", then the commonest prepositions.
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
    let mostly = adjectives.iter().filter(|(word, count)| *count > nouns.get(word));
    mostly.map(|entry| *entry.0).collect()
}

fn commonest(phrases: &Phrases) -> Option<Phrase> {
    phrases.commonest().map(|(written, count)| phrase(None, written.clone(), count))
}

fn phrase(adjective: Option<String>, written: Written, count: u32) -> Phrase {
    let Written { determiner, form, plural } = written;
    Phrase { determiner, adjective, form, plural, count }
}

fn variants<K: Ord + Clone>(counter: &Counter<K>) -> impl Iterator<Item = (K, u32)> {
    let common = counter.ranked().into_iter().take_while(|entry| entry.1 >= MIN_VARIANT_COUNT);
    common.take(MAX_VARIANTS).map(|(key, count)| (key.clone(), count))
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
    fn noun(&self, phrase: &NounPhrase) -> Option<(u32, Written)> {
        let (term, form) = self.dictionary.noun(phrase);
        let written =
            Written { determiner: phrase.determiner.clone(), form, plural: phrase.plural };
        Some((*self.numbers.get(&term)?, written))
    }

    fn node(&mut self, head: Head) -> &mut NodeTally {
        self.nodes.entry(head).or_default()
    }

    fn add_noun(&mut self, phrase: &NounPhrase) {
        let Some((noun, written)) = self.noun(phrase) else { return };
        let tally = &mut self.concepts[noun as usize];
        // The adjective of "a young football player" is not put before a bare "player".
        let is_whole = phrase.compound.is_none() || written.form != phrase.form;
        let is_adjective = |word: &str| self.adjectives.contains(word);
        if is_whole && phrase.adjective.as_deref().map_or(phrase.is_counted, is_adjective) {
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
            let tally = &mut self.concepts[noun as usize];
            let partner = clause.subject.as_ref().and_then(|phrase| phrase.partner.clone());
            if let Some(&partner) = partner.and_then(|name| self.numbers.get(&(Object, name))) {
                tally.partners.add(partner, 1);
            }
            let determiners = clause.links.iter().map(|link| link.tail.determiner.as_str());
            for possessive in determiners.filter(|word| POSSESSIVES.contains(word)) {
                tally.possessives.add(possessive.into(), 1);
            }
        }
        let Some(phrase) = &clause.verb else { return };
        let Some(&verb) = self.numbers.get(&(Action, phrase.lemma.clone())) else { return };
        if !matches!(phrase.inflection, Inflection::Base | Inflection::Past) {
            let inflections = &mut self.concepts[verb as usize].inflections;
            inflections[voice(phrase) as usize].add(phrase.form.clone(), 1);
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
                let as_tail = &mut self.concepts[tail as usize].as_tail;
                as_tail.entry(relation).or_default().add(written.clone(), 1);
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
