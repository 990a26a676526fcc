//! Chooses which of a corpus's nouns and verbs become concepts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use base::{Counter, Result};
use english::grammar;
use english::syntax::NounPhrase;
use english::wordnet::{PartOfSpeech, WordNet};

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
/// The commonest are kept. Labels are concepts in any case.
pub(crate) const MAX_OBJECTS: usize = 1200;
pub(crate) const MAX_ACTIONS: usize = 400;

/// Every noun and verb of a corpus, with its spellings.
pub(crate) struct Dictionary {
    compounds: BTreeSet<String>,
    pub(super) forms: BTreeMap<Term, Counter<String>>,
    /// The terms that each spelling can stand for.
    pub(super) readings: BTreeMap<String, Counter<Term>>,
    /// The words that are mostly neither noun nor verb.
    pub(super) other_words: BTreeSet<String>,
}

impl Dictionary {
    /// A compound among `labels` is joined however rare it is.
    pub(crate) fn new(corpus: &Corpus, labels: &BTreeSet<String>) -> Self {
        let phrases = corpus.noun_phrases();
        let compounds: Counter<String> =
            phrases.iter().filter_map(|phrase| joined(phrase, &phrase.lemma)).collect();
        let compounds = compounds
            .iter()
            .filter(|&(name, count)| count >= MIN_COMPOUND_COUNT || labels.contains(name));
        let compounds = compounds.map(|(name, _)| name.clone()).collect();
        let other_words = corpus
            .readings
            .iter()
            .filter(|(_, readings)| 2 * readings.get(&None) > readings.total());
        let other_words = other_words.map(|(word, _)| word.clone()).collect();
        let mut dictionary =
            Self { compounds, forms: BTreeMap::new(), readings: BTreeMap::new(), other_words };

        let nouns = phrases.iter().map(|phrase| dictionary.noun(phrase));
        let verbs = corpus.clauses.iter().flat_map(|clause| &clause.verb);
        let mut uses: Counter<(Term, String)> = nouns
            .chain(verbs.map(|verb| ((Action, verb.lemma.clone()), verb.form.clone())))
            .collect();
        // Tags also show the words that head no phrase, as "music" in "music video".
        for (form, readings) in &corpus.readings {
            for (term, count) in
                readings.iter().filter_map(|(term, count)| Some((term.clone()?, count)))
            {
                let key = (term, form.clone());
                let in_clauses = uses.get(&key);
                uses.add(key, count.saturating_sub(in_clauses));
            }
        }
        for ((term, form), count) in uses.iter() {
            let forms = dictionary.forms.entry(term.clone()).or_default();
            // A rare reading of a common word is mostly the tagger's slip.
            if 10 * count >= corpus.readings.get(form).map_or(0, Counter::total) {
                forms.add(form.clone(), count);
                dictionary.readings.entry(form.clone()).or_default().add(term.clone(), count);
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
        for (kind, part_of_speech, most) in
            [(Object, PartOfSpeech::Noun, MAX_OBJECTS), (Action, PartOfSpeech::Verb, MAX_ACTIONS)]
        {
            let mut counts = Counter::default();
            for (term, forms) in self.forms.iter().filter(|(term, _)| term.0 == kind) {
                counts.add(term.1.as_str(), forms.total());
            }
            let frequent =
                counts.ranked().into_iter().take_while(|entry| entry.1 >= settings.min_count);
            let names: Vec<&str> = frequent.take(most).map(|entry| *entry.0).collect();
            let general =
                wordnet.as_ref().map(|wordnet| wordnet.hypernyms_among(&names, part_of_speech));
            for (rank, name) in names.iter().enumerate() {
                let term = (kind, name.to_string());
                if rank < settings.spare_commonest
                    || general.as_ref().is_none_or(|general| !general[rank])
                {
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
        // Trees may be worded by rule, and those sentences must be understood too.
        let mut by_rule = vec![name.clone()];
        if kind == Action {
            by_rule.extend([grammar::present_participle(&name), grammar::third_person(&name)]);
        }
        forms.extend(
            by_rule
                .into_iter()
                .filter(|form| !self.readings.contains_key(form))
                .map(|form| (form, 0)),
        );
        Concept { name, kind, forms, wording: Wording::default() }
    }
}

fn joined(phrase: &NounPhrase, noun: &str) -> Option<String> {
    phrase.compound.as_ref().map(|compound| format!("{compound} {noun}"))
}
