//! Finds the classes of a run and the concepts of every label, and gives the corpus a few plain
//! sentences for each name.

use std::collections::{BTreeMap, BTreeSet};

use base::{Result, examples, quoted};
use english::syntax::{Clause, NounPhrase};

use super::class_names::{ClassName, Form, NameReader, Namer, label_key};
use super::label_roles::{LabelKey, LabelSet};
use super::labels::normalised;
use super::{Corpus, Dictionary, Term};
use crate::inputs::ConceptKind;
use crate::job::{Events, settings};

/// A name that fewer sentences have is reported as missing from the corpus.
const LEAST_SENTENCES: u32 = 3;

settings! {
    /// Reading labels.
    LabelSettings {
        /// Which official split to train on, if the labels are a folder of HMDB51's or UCF101's lists.
        split: usize = 1, 1..=99;
        /// Take labels for classes, which govern the captions, unless they look like stray tags.
        /// If false, all are tags: words that are matched to the corpus one by one.
        class_names: bool = true;
        /// Use the labels only to say which clips to train on, so that all comes from the text tower.
        ignore: bool = false;
        /// `capsprout labels` draws only verbs, as an action data set has.
        draw_actions: bool = false;
        /// A file of label<TAB>phrase, for names that are misread.
        lexicon: String = String::new();
    }
}

pub(crate) struct Resolution {
    pub(crate) terms: Vec<Term>,
    /// How its name was read, unless it is a tag that was matched word by word.
    pub(crate) phrase: Option<String>,
    /// If not, it rests on the concepts or sentences that were added for it.
    pub(crate) in_corpus: bool,
}

pub(crate) struct ResolvedLabels {
    /// For each data set, what its labels stand for.
    pub(crate) sets: Vec<BTreeMap<LabelKey, Resolution>>,
    /// The classes of all the sets, with their terms.
    pub(crate) classes: Vec<(ClassName, Vec<Term>)>,
    /// It has all those terms.
    pub(crate) dictionary: Dictionary,
}

/// The labels that are read as phrases: every class, and the tags that need it.
#[derive(Default)]
struct Names {
    names: Vec<ClassName>,
    is_class: Vec<bool>,
    /// For each data set, the place of each such label's name.
    places: Vec<BTreeMap<LabelKey, usize>>,
}

pub(crate) fn resolve_labels(
    sets: &[LabelSet],
    corpus: &mut Corpus,
    settings: &LabelSettings,
    events: &mut Events,
) -> Result<ResolvedLabels> {
    let Names { names, is_class, places } = Names::read(sets, corpus, settings, events)?;
    let mut uses = vec![0; names.len()];
    let namer = Namer::new(names.iter().map(|name| &name.patterns));
    for sentence in corpus.sentences.iter().filter(|_| !names.is_empty()) {
        namer.named(sentence).fully.iter().for_each(|&name| uses[name as usize] += 1);
    }
    let mut clauses: Vec<Option<Clause>> = Vec::new();
    for (place, name) in names.iter().enumerate() {
        let made = name.phrase.clauses();
        clauses.push(made[0].1.clone());
        // A class always has them, as what the corpus says of a "runway" may be of another kind.
        if is_class[place] || uses[place] < LEAST_SENTENCES {
            made.into_iter().for_each(|(sentence, clause)| corpus.add_made(sentence, clause));
        }
    }

    let compounds = (names.iter().zip(&clauses))
        .flat_map(|(name, clause)| nouns_of(name, clause))
        .filter_map(|noun| Some(format!("{} {}", noun.compound.as_ref()?, noun.lemma)));
    let tags = sets
        .iter()
        .zip(&places)
        .flat_map(|(set, places)| set.counts.keys().filter(|label| !places.contains_key(label)));
    let joined = tags.map(|label| normalised(&label.0)).chain(compounds).collect();
    let dictionary = Dictionary::new(corpus, &joined);
    let terms_of = |(name, clause): (&ClassName, &Option<Clause>)| {
        let Some(Clause { verb, .. }) = clause else {
            return dictionary.resolve(&name.phrase.text, None).0;
        };
        let verb = verb.iter().map(|verb| (ConceptKind::Action, verb.lemma.clone()));
        verb.chain(nouns_of(name, clause).map(|noun| dictionary.noun(noun).0)).collect()
    };
    let terms: Vec<Vec<Term>> = names.iter().zip(&clauses).map(terms_of).collect();

    let mut tags =
        TagMatcher { dictionary: &dictionary, split: BTreeSet::new(), added: BTreeSet::new() };
    let mut resolve = |label: &LabelKey, place: Option<&usize>| match place {
        Some(&place) => Resolution {
            terms: terms[place].clone(),
            phrase: Some(names[place].phrase.text.clone()),
            in_corpus: uses[place] >= LEAST_SENTENCES,
        },
        None => tags.resolve(label),
    };
    let of_set = |(set, places): (&LabelSet, &BTreeMap<LabelKey, usize>)| {
        set.counts.keys().map(|label| (label.clone(), resolve(label, places.get(label)))).collect()
    };
    let sets = sets.iter().zip(&places).map(of_set).collect();
    tags.report(events);
    report_names(&names, &uses, events);
    let classes = names.into_iter().zip(terms).zip(is_class);
    let classes = classes.filter_map(|(class, is_class)| is_class.then_some(class)).collect();
    Ok(ResolvedLabels { sets, classes, dictionary })
}

/// The nouns of a name's clause. An action's subject is not part of its name.
fn nouns_of<'a>(
    name: &ClassName,
    clause: &'a Option<Clause>,
) -> impl Iterator<Item = &'a NounPhrase> + use<'a> {
    let has_subject = name.phrase.form != Form::Action;
    clause.iter().flat_map(move |clause| {
        let subject = clause.subject.iter().filter(move |_| has_subject);
        subject.chain(clause.links.iter().map(|link| &link.tail))
    })
}

impl Names {
    fn read(
        sets: &[LabelSet],
        corpus: &Corpus,
        settings: &LabelSettings,
        events: &mut Events,
    ) -> Result<Self> {
        let mut read = Self { places: vec![BTreeMap::new(); sets.len()], ..Self::default() };
        if !settings.class_names || sets.iter().all(|set| set.counts.is_empty()) {
            return Ok(read);
        }
        // The shipped corpus knows everyday verbs that a small one may not.
        let reader = NameReader::new(&[corpus, &Corpus::shipped()?], &settings.lexicon)?;
        let (mut by_key, mut respelt) = (BTreeMap::new(), Vec::new());
        for (set, places) in
            sets.iter().zip(&mut read.places).filter(|set| !set.0.counts.is_empty())
        {
            let reason = set.reason_for_tags();
            if let Some(reason) = reason {
                events.note(format!(
                    "the labels are taken for tags, and not for classes, since {reason}"
                ));
            }
            let (names, are_actions) = reader.read(&Vec::from_iter(set.counts.keys()));
            for (label, name) in set.counts.keys().zip(names) {
                let is_phrase = label.1.is_none()
                    && name.phrase.form != Form::Unread
                    && (are_actions || normalised(&label.0).contains(' '));
                if reason.is_some() && !is_phrase && !reader.needs_phrase(&name) {
                    continue;
                }
                let place = *by_key.entry(label_key(&label.0)).or_insert_with(|| {
                    read.names.push(name);
                    read.is_class.push(false);
                    read.names.len() - 1
                });
                let first = &read.names[place].label;
                respelt.extend((*first != label.0).then(|| format!("{} = {first}", label.0)));
                read.is_class[place] |= reason.is_none();
                places.insert(label.clone(), place);
            }
        }
        if !respelt.is_empty() {
            events.note(format!(
                "{} labels differ from another only in case or spacing, and are taken for it ({})",
                respelt.len(),
                examples(&respelt)
            ));
        }
        ClassName::keep_apart(&mut read.names);
        Ok(read)
    }
}

/// `uses` are the corpus sentences that name each.
fn report_names(names: &[ClassName], uses: &[u32], events: &mut Events) {
    let (unread, read): (Vec<_>, Vec<_>) =
        names.iter().zip(uses).partition(|(name, _)| name.phrase.form == Form::Unread);
    let lacking = read.iter().filter(|entry| *entry.1 < LEAST_SENTENCES);
    let lacking = Vec::from_iter(lacking.map(|entry| &entry.0.phrase.text));
    if !lacking.is_empty() {
        events.note(format!(
            "the corpus seldom or never names {} of the classes, so sentences were made from their names ({})",
            lacking.len(),
            examples(&lacking)
        ));
    }
    if let Some((first, _)) = unread.first() {
        let labels = Vec::from_iter(unread.iter().map(|entry| &entry.0.label));
        events.warn(format!(
            "{} labels cannot be read as English, or not apart from another ({}), so captions quote them. \
             To give each a phrase, add --set labels.lexicon=FILE, where FILE has lines of a label, \
             a tab and a phrase: {}, a tab, and \"riding a bike\" or \"a red car\"",
            labels.len(),
            examples(&labels),
            quoted(&first.label)
        ));
    }
}

/// Matches tags to the corpus word by word, and remembers which did not match as they stand.
struct TagMatcher<'a> {
    dictionary: &'a Dictionary,
    split: BTreeSet<String>,
    added: BTreeSet<String>,
}

impl TagMatcher<'_> {
    fn resolve(&mut self, (text, kind): &LabelKey) -> Resolution {
        let text = normalised(text);
        let (terms, in_corpus) = self.dictionary.resolve(&text, *kind);
        let names: Vec<&str> = terms.iter().map(|term| term.1.as_str()).collect();
        if !in_corpus {
            self.added.insert(text);
        } else if names.iter().map(|name| name.split(' ').count()).ne([text.split(' ').count()]) {
            self.split.insert(format!("{text} = {}", names.join(" + ")));
        }
        Resolution { terms, phrase: None, in_corpus }
    }

    fn report(self, events: &mut Events) {
        let [split, added] = [self.split, self.added].map(Vec::from_iter);
        if !split.is_empty() {
            let (count, examples) = (split.len(), examples(&split));
            events.note(format!("{count} labels were read word by word ({examples})"));
        }
        if !added.is_empty() {
            events.warn(format!(
                "the corpus lacks {} labels or some of their words, which were added as concepts ({})",
                added.len(),
                examples(&added)
            ));
        }
    }
}
