//! Chooses which of a corpus's nouns and verbs become concepts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use base::{Counter, Result};
use english::grammar;
use english::syntax::NounPhrase;
use english::wordnet::PartOfSpeech::{Noun, Verb};
use english::wordnet::WordNet;

use super::corpus::{Corpus, Term};
use super::graph::{Concept, Wording};
use crate::inputs::ConceptKind::{Action, Object};
use crate::job::{Events, settings};

settings! {
    /// The knowledge graph.
    GraphSettings {
        /// How often a noun, verb or preposition must occur to count.
        min_count: u32 = 2, 1..=1_000_000;
        /// Whether to drop concepts that WordNet places above another, as "animal" above "dog".
        prune_hypernyms: bool = true;
        /// How many of the commonest objects, and actions, pruning spares ("man" is above "guy").
        spare_commonest: usize = 400, 0..=10_000;
        /// WordNet's folder. If empty: $WNSEARCHDIR, then /usr/share/wordnet.
        wordnet: String = String::new();
    }
}

/// How often two nouns must occur together to be one concept, as "video game".
pub(crate) const MIN_COMPOUND_COUNT: u32 = 25;
/// Caps on the dictionary, which keeps the commonest terms. Labels are concepts in any case.
pub(crate) const MAX_OBJECTS: usize = 1200;
pub(crate) const MAX_ACTIONS: usize = 400;

/// Every noun and verb of a corpus, with its spellings.
pub(crate) struct Dictionary {
    compounds: BTreeSet<String>,
    pub(super) forms: BTreeMap<Term, Counter<String>>,
    /// The terms that each spelling can stand for.
    pub(super) analyses: BTreeMap<String, Counter<Term>>,
    /// The words that are mostly neither noun nor verb.
    pub(super) other_words: BTreeSet<String>,
}

impl Dictionary {
    /// A compound among `labels` is joined however rare it is.
    pub(crate) fn new(corpus: &Corpus, labels: &BTreeSet<String>) -> Self {
        let phrases = corpus.noun_phrases();
        let compounds: Counter<String> =
            phrases.iter().filter_map(|phrase| joined(phrase, &phrase.lemma)).collect();
        let is_kept =
            |&(name, count): &(&String, u32)| count >= MIN_COMPOUND_COUNT || labels.contains(name);
        let compounds = compounds.iter().filter(is_kept).map(|(name, _)| name.clone()).collect();
        let others = corpus.analyses.iter().filter(|(_, tags)| 2 * tags.get(&None) > tags.total());
        let other_words = others.map(|(word, _)| word.clone()).collect();
        let mut dictionary =
            Self { compounds, forms: BTreeMap::new(), analyses: BTreeMap::new(), other_words };

        let nouns = phrases.iter().map(|phrase| dictionary.noun(phrase));
        let verbs = corpus.clauses.iter().flat_map(|clause| &clause.verb);
        let verbs = verbs.map(|verb| ((Action, verb.lemma.clone()), verb.form.clone()));
        let mut uses: Counter<(Term, String)> = nouns.chain(verbs).collect();
        // Tags also show the words that head no phrase, as "music" in "music video".
        for (form, tags) in &corpus.analyses {
            for (term, count) in tags.iter() {
                let Some(key) = term.clone().map(|term| (term, form.clone())) else { continue };
                let in_clauses = uses.get(&key);
                uses.add(key, count.saturating_sub(in_clauses));
            }
        }
        for ((term, form), count) in uses.iter() {
            let forms = dictionary.forms.entry(term.clone()).or_default();
            // A rare analysis of a common word is mostly a tagging error.
            if 10 * count >= corpus.analyses.get(form).map_or(0, Counter::total) {
                forms.add(form.clone(), count);
                dictionary.analyses.entry(form.clone()).or_default().add(term.clone(), count);
            }
        }
        dictionary
    }

    /// A noun phrase's term and spelling, with its compound if that is frequent.
    pub(super) fn noun(&self, phrase: &NounPhrase) -> (Term, String) {
        match joined(phrase, &phrase.lemma).zip(joined(phrase, &phrase.form)) {
            Some((name, form)) if self.compounds.contains(&name) => ((Object, name), form),
            _ => ((Object, phrase.lemma.clone()), phrase.form.clone()),
        }
    }

    /// The commonest terms that pruning leaves, and all the `required`; objects first.
    pub(super) fn concepts(
        &self,
        required: &BTreeSet<Term>,
        settings: &GraphSettings,
        events: &mut Events,
    ) -> Result<Vec<Concept>> {
        let named = (!settings.wordnet.is_empty()).then(|| Path::new(&settings.wordnet));
        let wordnet = if settings.prune_hypernyms { WordNet::find(named)? } else { None };
        if settings.prune_hypernyms && wordnet.is_none() {
            events.warn(
                "hypernym pruning was skipped, as WordNet was not found; \
                 install Debian's wordnet-base, or set graph.wordnet to its folder",
            );
        }
        let (mut chosen, mut pruned) = (required.clone(), 0);
        let kinds = [(Object, Noun, MAX_OBJECTS), (Action, Verb, MAX_ACTIONS)];
        for (kind, pos, most) in kinds {
            let mut counts = Counter::default();
            for (term, forms) in self.forms.iter().filter(|(term, _)| term.0 == kind) {
                counts.add(term.1.as_str(), forms.total());
            }
            let frequent = counts.ranked().into_iter().take_while(|it| it.1 >= settings.min_count);
            let names: Vec<&str> = frequent.take(most).map(|entry| *entry.0).collect();
            let general = wordnet.as_ref().map(|wordnet| wordnet.hypernyms_among(&names, pos));
            for (rank, name) in names.iter().enumerate() {
                let term = (kind, name.to_string());
                let is_hypernym = general.as_ref().is_some_and(|general| general[rank]);
                if rank < settings.spare_commonest || !is_hypernym {
                    chosen.insert(term);
                } else if !required.contains(&term) {
                    pruned += 1;
                }
            }
        }
        if wordnet.is_some() {
            events.note(format!("WordNet pruned {pruned} hypernyms"));
        }
        Ok(chosen.into_iter().map(|term| self.concept(term)).collect())
    }

    fn concept(&self, term: Term) -> Concept {
        let seen = self.forms.get(&term).map(Counter::ranked).unwrap_or_default();
        let mut forms: Vec<(String, u32)> =
            seen.into_iter().map(|(form, count)| (form.clone(), count)).collect();
        let (kind, name) = term;
        // A tree's sentence may use a form made by rule, which must map back to the concept too.
        let mut by_rule = vec![name.clone()];
        if kind == Action {
            by_rule.extend([grammar::present_participle(&name), grammar::third_person(&name)]);
        }
        by_rule.retain(|form| !self.analyses.contains_key(form));
        forms.extend(by_rule.into_iter().map(|form| (form, 0)));
        Concept { name, kind, forms, wording: Wording::default() }
    }
}

fn joined(phrase: &NounPhrase, noun: &str) -> Option<String> {
    phrase.compound.as_ref().map(|compound| format!("{compound} {noun}"))
}
