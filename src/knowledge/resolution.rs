//! Finds the classes of a run and the concepts of every label, and adds a few template sentences
//! for each class name to the corpus.

use std::collections::{BTreeMap, BTreeSet};

use base::{Result, examples, quoted};
use english::syntax::{Clause, NounPhrase};

use super::class_names::{ClassMatcher, ClassName, Form, NameParser, label_key};
use super::label_roles::{LabelKey, LabelSet};
use super::labels::normalised;
use super::{Corpus, Dictionary, Term};
use crate::inputs::ConceptKind;
use crate::job::{Events, settings};

/// A name that occurs in fewer sentences is reported as missing from the corpus.
const MIN_SENTENCES: u32 = 3;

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
    /// The label's English phrase; `None` for a tag that was matched word by word.
    pub(crate) phrase: Option<String>,
    /// If false, the label relies on the concepts or sentences that were added for it.
    pub(crate) in_corpus: bool,
}

pub(crate) struct ResolvedLabels {
    /// For each data set, what its labels stand for.
    pub(crate) sets: Vec<BTreeMap<LabelKey, Resolution>>,
    /// The classes of all the sets, with their terms.
    pub(crate) classes: Vec<(ClassName, Vec<Term>)>,
    /// Includes the terms of every label.
    pub(crate) dictionary: Dictionary,
}

/// The labels that are read as phrases: every class, and the tags that need it.
#[derive(Default)]
struct Names {
    names: Vec<ClassName>,
    is_class: Vec<bool>,
    /// For each data set, each such label's index in `names`.
    indices: Vec<BTreeMap<LabelKey, usize>>,
}

pub(crate) fn resolve_labels(
    sets: &[LabelSet],
    corpus: &mut Corpus,
    settings: &LabelSettings,
    events: &mut Events,
) -> Result<ResolvedLabels> {
    let Names { names, is_class, indices } = Names::read(sets, corpus, settings, events)?;
    let mut uses = vec![0; names.len()];
    let matcher = ClassMatcher::new(names.iter().map(|name| &name.patterns));
    for sentence in corpus.sentences.iter().filter(|_| !names.is_empty()) {
        matcher.matches(sentence).fully.iter().for_each(|&name| uses[name as usize] += 1);
    }
    let mut clauses: Vec<Option<Clause>> = Vec::new();
    for (index, name) in names.iter().enumerate() {
        let made = name.phrase.clauses();
        clauses.push(made[0].1.clone());
        // A class always gets its templates, as the corpus's "runway" may have another sense.
        if is_class[index] || uses[index] < MIN_SENTENCES {
            made.into_iter().for_each(|(sentence, clause)| corpus.add_template(sentence, clause));
        }
    }

    let compounds = (names.iter().zip(&clauses))
        .flat_map(|(name, clause)| nouns_of(name, clause))
        .filter_map(|noun| Some(format!("{} {}", noun.compound.as_ref()?, noun.lemma)));
    let tags = sets.iter().zip(&indices);
    let tags = tags.flat_map(|(set, named)| set.counts.keys().filter(|it| !named.contains_key(it)));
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
    let mut resolve = |label: &LabelKey, index: Option<&usize>| match index {
        Some(&index) => Resolution {
            terms: terms[index].clone(),
            phrase: Some(names[index].phrase.text.clone()),
            in_corpus: uses[index] >= MIN_SENTENCES,
        },
        None => tags.resolve(label),
    };
    let of_set = |(set, indices): (&LabelSet, &BTreeMap<LabelKey, usize>)| {
        set.counts.keys().map(|label| (label.clone(), resolve(label, indices.get(label)))).collect()
    };
    let sets = sets.iter().zip(&indices).map(of_set).collect();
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
        let mut read = Self { indices: vec![BTreeMap::new(); sets.len()], ..Self::default() };
        if !settings.class_names || sets.iter().all(|set| set.counts.is_empty()) {
            return Ok(read);
        }
        // The shipped corpus knows everyday verbs that a small one may not.
        let parser = NameParser::new(&[corpus, &Corpus::shipped()?], &settings.lexicon)?;
        let (mut by_key, mut respelt) = (BTreeMap::new(), Vec::new());
        let sets = sets.iter().zip(&mut read.indices);
        for (set, indices) in sets.filter(|(set, _)| !set.counts.is_empty()) {
            let reason = set.reason_for_tags();
            if let Some(reason) = reason {
                let decision = "the labels are taken for tags, and not for classes";
                events.note(format!("{decision}, since {reason}"));
            }
            let (names, are_actions) = parser.parse(&Vec::from_iter(set.counts.keys()));
            for (label, name) in set.counts.keys().zip(names) {
                let is_phrase = label.1.is_none()
                    && name.phrase.form != Form::Unread
                    && (are_actions || normalised(&label.0).contains(' '));
                if reason.is_some() && !is_phrase && !parser.needs_phrase(&name) {
                    continue;
                }
                let index = *by_key.entry(label_key(&label.0)).or_insert_with(|| {
                    read.names.push(name);
                    read.is_class.push(false);
                    read.names.len() - 1
                });
                let first = &read.names[index].label;
                respelt.extend((*first != label.0).then(|| format!("{} = {first}", label.0)));
                read.is_class[index] |= reason.is_none();
                indices.insert(label.clone(), index);
            }
        }
        if !respelt.is_empty() {
            let (count, examples) = (respelt.len(), examples(&respelt));
            let what = "labels differ from another only in case or spacing, and are taken for it";
            events.note(format!("{count} {what} ({examples})"));
        }
        ClassName::keep_apart(&mut read.names);
        Ok(read)
    }
}

/// `uses[i]` counts the corpus sentences that name `names[i]`.
fn report_names(names: &[ClassName], uses: &[u32], events: &mut Events) {
    let (unread, read): (Vec<_>, Vec<_>) =
        names.iter().zip(uses).partition(|(name, _)| name.phrase.form == Form::Unread);
    let lacking = read.iter().filter(|entry| *entry.1 < MIN_SENTENCES);
    let lacking = Vec::from_iter(lacking.map(|entry| &entry.0.phrase.text));
    if !lacking.is_empty() {
        let problem = format!("the corpus seldom or never names {} of the labels", lacking.len());
        let examples = examples(&lacking);
        events.note(format!("{problem}, so sentences were made from their names ({examples})"));
    }
    if let Some((first, _)) = unread.first() {
        let labels = Vec::from_iter(unread.iter().map(|entry| &entry.0.label));
        let (count, examples, first) = (labels.len(), examples(&labels), quoted(&first.label));
        events.warn(format!(
            "{count} labels cannot be read as English, or not apart from another ({examples}), so \
             captions quote them. To give each a phrase, add --set labels.lexicon=FILE, where FILE \
             has lines of a label, a tab and a phrase: {first}, a tab, and \"riding a bike\" or \
             \"a red car\""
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
            let problem = format!("the corpus lacks {} labels or some of their words", added.len());
            events.warn(format!("{problem}, which were added as concepts ({})", examples(&added)));
        }
    }
}
