//! Finds the concepts of every label of a run, and makes up for classes that its corpus lacks.

use std::collections::{BTreeMap, BTreeSet};

use super::class_names::ClassNames;
use super::class_phrase::ClassPhrase;
use super::labels::normalised;
use super::{Corpus, Dictionary, GraphSettings, Term};
use crate::Result;
use crate::config::settings;
use crate::data::ConceptKind;
use crate::events::{Events, examples};

/// A class that fewer clauses show gets sentences made from its name.
const LEAST_CLAUSES: usize = 3;

settings! {
    /// Reading labels.
    LabelSettings {
        /// Which official split to train on, if the labels are a folder of HMDB51's or UCF101's lists.
        split: usize = 1, 1..=99;
        /// Read the labels of an action data set as phrases, `brush_hair` as "brushing hair", and
        /// add a few sentences for each that the corpus lacks. If false, match them word by word.
        class_names: bool = true;
        /// Use the labels only to say which clips to train on, so that all comes from the text tower.
        ignore: bool = false;
        /// `capsprout labels` draws only verbs, as an action data set has.
        draw_actions: bool = false;
        /// A file of label<TAB>phrase, for names that are misread.
        lexicon: String = String::new();
    }
}

/// A label as written, and its kind if one was given.
pub(crate) type LabelKey = (String, Option<ConceptKind>);

pub(crate) struct Resolution {
    pub(crate) terms: Vec<Term>,
    /// How a class's name was read.
    pub(crate) phrase: Option<String>,
    /// If not, concepts or sentences were added for it.
    pub(crate) in_corpus: bool,
}

/// For each data set, what its labels stand for; and the dictionary that has those terms.
pub(crate) fn resolve_labels(
    sets: &[BTreeSet<LabelKey>],
    corpus: &mut Corpus,
    (settings, graph): (&LabelSettings, &GraphSettings),
    events: &mut Events,
) -> Result<(Vec<BTreeMap<LabelKey, Resolution>>, Dictionary)> {
    let mut phrases: Vec<BTreeMap<&str, ClassPhrase>> = vec![BTreeMap::new(); sets.len()];
    if settings.class_names && sets.iter().flatten().any(|label| label.1.is_none()) {
        // The shipped corpus knows everyday verbs that a small one may not.
        let names = ClassNames::new(&[corpus, &Corpus::shipped()?], &settings.lexicon)?;
        for (phrases, labels) in phrases.iter_mut().zip(sets) {
            *phrases = names.phrases(
                &labels
                    .iter()
                    .filter(|label| label.1.is_none())
                    .map(|label| label.0.as_str())
                    .collect(),
            );
        }
    }
    let all_phrases = || phrases.iter().flat_map(BTreeMap::values);
    let is_lacking = |phrase: &&ClassPhrase| {
        corpus
            .clauses
            .iter()
            .filter(|clause| phrase.is_shown_by(clause))
            .nth(LEAST_CLAUSES - 1)
            .is_none()
    };
    let lacking: BTreeMap<String, &ClassPhrase> =
        all_phrases().filter(is_lacking).map(|phrase| (phrase.to_string(), phrase)).collect();
    lacking
        .values()
        .flat_map(|phrase| phrase.sentences())
        .for_each(|sentence| corpus.add_made(sentence.to_string(), sentence.0));

    let compounds = all_phrases()
        .flat_map(ClassPhrase::nouns)
        .filter_map(|noun| Some(format!("{} {}", noun.compound.as_ref()?, noun.lemma)));
    let texts = sets.iter().zip(&phrases).flat_map(|(labels, phrases)| {
        labels.iter().filter(|label| !phrases.contains_key(&*label.0))
    });
    let dictionary = Dictionary::new(
        corpus,
        &texts.map(|label| normalised(&label.0)).chain(compounds).collect(),
        graph,
    );

    let (mut split, mut added) = (BTreeSet::new(), BTreeSet::new());
    let mut resolve = |(text, kind): &LabelKey, phrase: Option<&ClassPhrase>| {
        if let Some(phrase) = phrase.filter(|_| kind.is_none()) {
            let verb = phrase.0.verb.iter().map(|verb| (ConceptKind::Action, verb.lemma.clone()));
            let terms = verb.chain(phrase.nouns().map(|noun| dictionary.noun(noun).0)).collect();
            let phrase = phrase.to_string();
            return Resolution {
                terms,
                in_corpus: !lacking.contains_key(&phrase),
                phrase: Some(phrase),
            };
        }
        let text = normalised(text);
        let (terms, in_corpus) = dictionary.resolve(&text, *kind);
        let names: Vec<&str> = terms.iter().map(|term| term.1.as_str()).collect();
        if !in_corpus {
            added.insert(text);
        } else if names.iter().map(|name| name.split(' ').count()).ne([text.split(' ').count()]) {
            split.insert(format!("{text} = {}", names.join(" + ")));
        }
        Resolution { terms, phrase: None, in_corpus }
    };
    let of_set = |(labels, phrases): (&BTreeSet<LabelKey>, &BTreeMap<&str, ClassPhrase>)| {
        labels.iter().map(|label| (label.clone(), resolve(label, phrases.get(&*label.0)))).collect()
    };
    let resolved = sets.iter().zip(&phrases).map(of_set).collect();

    let [split, added, lacking] = [split, added, lacking.into_keys().collect()].map(Vec::from_iter);
    if !split.is_empty() {
        events.note(format!(
            "{} labels were read word by word ({})",
            split.len(),
            examples(&split)
        ));
    }
    if !lacking.is_empty() {
        events.note(format!(
            "the corpus seldom or never shows {} classes, so sentences were made from their names ({})",
            lacking.len(),
            examples(&lacking)
        ));
    }
    if !added.is_empty() {
        events.warn(format!(
            "the corpus lacks {} labels or some of their words, which were added as concepts ({})",
            added.len(),
            examples(&added)
        ));
    }
    Ok((resolved, dictionary))
}
