//! A few corpus sentences for each fact of the graph, to show why a tree has it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use base::Result;
use english::syntax::{Clause, Link, NounPhrase};
use serde::{Deserialize, Serialize};

use super::{Corpus, Dictionary, Fact, Graph, Head, Triplet};
use crate::inputs::ConceptKind::{Action, Object};
use crate::job::storage;

const VERSION: u32 = 1;
const FILE: &str = "sources.json";
const SENTENCES_PER_FACT: usize = 3;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Sources {
    sentences: Vec<String>,
    /// Sorted by fact, with indices into `sentences`.
    facts: Vec<(Fact, Vec<u32>)>,
    /// The sentences that were made from labels which the corpus lacks.
    #[serde(rename = "made")]
    pub(crate) templates: Vec<String>,
    /// The sentences that a model wrote from clips.
    #[serde(default)]
    pub(crate) written: BTreeSet<String>,
    /// How much of each fact's count is from `templates`. Sorted; empty in a run before format 4.
    #[serde(default)]
    from_names: Vec<(Fact, u32)>,
}

/// Finds the facts of a clause, as the graph counts them.
struct Finder<'a> {
    dictionary: &'a Dictionary,
    concepts: BTreeMap<super::Term, u32>,
    relations: BTreeMap<&'a str, u32>,
    found: Vec<Fact>,
}

impl Sources {
    pub(crate) fn new(corpus: &Corpus, dictionary: &Dictionary, graph: &Graph) -> Self {
        let relations = super::triplets::indices(&graph.relations);
        let mut finder =
            Finder { dictionary, concepts: graph.concept_indices(), relations, found: vec![] };
        let (mut facts, mut indices) = (BTreeMap::<Fact, Vec<u32>>::new(), BTreeMap::new());
        let mut sentences: Vec<String> = Vec::new();
        let mut from_names = BTreeMap::<Fact, u32>::new();
        let first_template = corpus.sentences.len() - corpus.templates;
        for (clause, number, sentence) in corpus.clauses_with_sentences() {
            finder.clause(clause);
            for &fact in finder.found.iter().filter(|_| number >= first_template) {
                *from_names.entry(fact).or_default() += 1;
            }
            for fact in finder.found.drain(..) {
                let known = facts.entry(fact).or_default();
                if known.len() < SENTENCES_PER_FACT {
                    let index = *indices.entry(sentence).or_insert_with(|| {
                        sentences.push(sentence.into());
                        sentences.len() as u32 - 1
                    });
                    if !known.contains(&index) {
                        known.push(index);
                    }
                }
            }
        }
        Self {
            sentences,
            facts: facts.into_iter().collect(),
            templates: corpus.sentences[first_template..].to_vec(),
            written: corpus.written.clone(),
            from_names: from_names.into_iter().collect(),
        }
    }

    /// How much of a fact's `count` in the graph is the corpus's own.
    pub(crate) fn without_names(&self, fact: Fact, count: u32) -> u32 {
        if !self.from_names.is_empty() {
            let found = self.from_names.binary_search_by_key(&fact, |entry| entry.0);
            return count.saturating_sub(found.map_or(0, |index| self.from_names[index].1));
        }
        // The corpus's sentences come first, so if a template is quoted, they all are.
        let is_made = |sentence: &&str| self.templates.iter().any(|made| made == sentence);
        let (made, own): (Vec<&str>, Vec<&str>) = self.of(fact).into_iter().partition(is_made);
        if made.is_empty() { count } else { own.len() as u32 }
    }

    pub(crate) fn save(&self, folder: &Path) -> Result<()> {
        storage::write_versioned(&folder.join(FILE), VERSION, self)
    }

    pub(crate) fn load(folder: &Path) -> Result<Self> {
        storage::read_versioned(&folder.join(FILE), VERSION)
    }

    pub(crate) fn of(&self, fact: Fact) -> Vec<&str> {
        let found = self.facts.binary_search_by_key(&fact, |entry| entry.0).ok();
        let indices = found.into_iter().flat_map(|index| &self.facts[index].1);
        indices
            .filter_map(|&index| self.sentences.get(index as usize))
            .map(String::as_str)
            .collect()
    }
}

impl Finder<'_> {
    fn clause(&mut self, Clause { subject, verb, links }: &Clause) {
        let noun = subject.as_ref().and_then(|phrase| self.phrase(phrase));
        let partner = subject.as_ref().and_then(|phrase| phrase.partner.clone());
        let partner = partner.and_then(|name| self.concepts.get(&(Object, name)).copied());
        self.found.extend(noun.zip(partner).map(|(noun, partner)| Fact::Partners(noun, partner)));
        let verb = verb.as_ref().map(|verb| (Action, verb.lemma.clone()));
        let verb = verb.and_then(|term| self.concepts.get(&term).copied());
        let pair = noun.zip(verb).map(|(noun, verb)| Head::Pair(noun, verb));
        self.found.extend(pair.map(Fact::from));
        self.links(&[verb.map(Head::Single), pair], links);
    }

    /// Adds the facts within a phrase, and returns its concept.
    fn phrase(&mut self, phrase: &NounPhrase) -> Option<u32> {
        let noun = self.concepts.get(&self.dictionary.noun(phrase).0).copied();
        self.links(&[noun.map(Head::Single)], &phrase.links);
        noun
    }

    fn links(&mut self, heads: &[Option<Head>], links: &[Link]) {
        for link in links {
            let relation = self.relations.get(link.relation.as_str()).copied();
            let Some((tail, relation)) = self.phrase(&link.tail).zip(relation) else { continue };
            let facts = heads.iter().flatten().map(|&head| Triplet { head, relation, tail });
            self.found.extend(facts.map(Fact::Link));
        }
    }
}
