//! Reads a run's inputs and fits them together, saying what is left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::Inputs;
use super::folder::Digests;
use crate::config::Settings;
use crate::data::{Label, read_captions, read_labels};
use crate::events::{Events, examples};
use crate::features::FeatureStore;
use crate::kg::{Corpus, Dictionary, Graph, Term, build_graph, normalised};
use crate::refine::{Supervision, TrainingClip, Validation};
use crate::{Config, Error, Result, metrics, storage};

pub(super) struct TrainingData {
    pub(super) store: FeatureStore,
    pub(super) graph: Graph,
    pub(super) sentences: Vec<String>,
    /// In the order of the store.
    pub(super) clips: Vec<TrainingClip>,
    pub(super) validation: Option<Validation>,
}

/// By row of the store.
type ByRow<T> = BTreeMap<usize, Vec<T>>;

impl Inputs {
    fn store(&self) -> Result<FeatureStore> {
        let lack = |what: &str| {
            Error::Invalid(format!(
                "training needs {what}; to try capsprout without data, train the config `demo`"
            ))
        };
        let features =
            self.features.as_ref().ok_or_else(|| lack("a feature store (--features)"))?;
        if self.labels.is_none() && self.captions.is_none() {
            return Err(lack("labels (--labels) or captions (--captions)"));
        }
        if self.corpus.is_empty() {
            return Err(lack("a parsed corpus (--corpus), from which the graph is built"));
        }
        FeatureStore::open(features)
    }

    pub(super) fn digests(&self, config: &Config) -> Result<Digests> {
        let word_vectors =
            Some(&config.0.words.file).filter(|file| !file.is_empty()).map(PathBuf::from);
        let roles = [
            ("features", self.store()?.files()),
            ("labels", self.labels.iter().cloned().collect()),
            ("captions", self.captions.iter().cloned().collect()),
            ("corpus", self.corpus.clone()),
            ("validation references", self.validation.iter().cloned().collect()),
            ("word vectors", word_vectors.into_iter().collect()),
        ];
        let given = roles.into_iter().filter(|(_, files)| !files.is_empty());
        given.map(|(role, files)| Ok((role.to_owned(), storage::digest_files(&files)?))).collect()
    }

    /// With a `prepared` model, its graph is used instead of a new one.
    pub(super) fn read(
        &self,
        settings: &Settings,
        prepared: Option<&PathBuf>,
        events: &mut Events,
    ) -> Result<TrainingData> {
        events.stage("reading the inputs", 0);
        let store = self.store()?;
        let mut labels = ByRow::new();
        if let Some(path) = &self.labels {
            labels = by_row(
                read_labels(path)?.into_iter().map(|label| (label.clip.clone(), label)),
                path,
                &store,
                events,
            )?;
        }
        let mut captions = self
            .captions
            .as_ref()
            .map_or(Ok(ByRow::new()), |path| sentences_by_row(path, &store, events))?;
        let references = self
            .validation
            .as_ref()
            .map(|path| sentences_by_row(path, &store, events))
            .transpose()?;
        let rows: BTreeSet<usize> = labels.keys().chain(captions.keys()).copied().collect();
        let validation = self.validation.as_ref().zip(references);
        let validation = validation
            .map(|(path, references)| checked(references, path, &rows, &store, events))
            .transpose()?;
        report_sizes(&rows, captions.len(), validation.as_ref(), &store, events);

        let corpus = Corpus::read(&self.corpus)?;
        let texts = labels.values().flatten().map(|label| normalised(&label.text)).collect();
        let dictionary = Dictionary::new(&corpus, &texts, &settings.graph);
        let terms = resolve(&labels, &dictionary, events);
        let graph = match prepared {
            Some(folder) => Graph::load(folder)?,
            None => build_graph(
                &corpus,
                &dictionary,
                &terms.values().flatten().cloned().collect(),
                &settings.graph,
                events,
            )?,
        };
        let numbers: BTreeMap<Term, u32> = graph
            .concepts
            .iter()
            .map(|concept| (concept.kind, concept.name.clone()))
            .zip(0..)
            .collect();
        let clip = |row: usize| TrainingClip {
            id: store.ids()[row].clone(),
            row,
            labels: terms
                .get(&row)
                .into_iter()
                .flatten()
                .filter_map(|term| numbers.get(term))
                .copied()
                .collect(),
            supervision: captions.remove(&row).map_or(Supervision::Weak, |captions| {
                Supervision::Captions(
                    captions.iter().map(|caption| metrics::tokenize(caption).join(" ")).collect(),
                )
            }),
        };
        let clips = rows.into_iter().map(clip).collect();
        Ok(TrainingData { store, graph, sentences: corpus.sentences, clips, validation })
    }
}

/// Groups a file's entries by clip. Those whose clip has no features are reported and left out.
fn by_row<T>(
    entries: impl Iterator<Item = (String, T)>,
    path: &Path,
    store: &FeatureStore,
    events: &mut Events,
) -> Result<ByRow<T>> {
    let (mut found, mut missing) = (ByRow::new(), BTreeSet::new());
    for (id, entry) in entries {
        match store.row(&id) {
            Some(row) => found.entry(row).or_default().push(entry),
            None => drop(missing.insert(id)),
        }
    }
    let missing: Vec<String> = missing.into_iter().collect();
    if found.is_empty() {
        let (these, stored) = (examples(&missing), examples(store.ids()));
        return Err(Error::in_file(
            path,
            format!(
                "none of its clips ({these}) is in the feature store ({stored}); use the same ids in both"
            ),
        ));
    }
    if !missing.is_empty() {
        events.warn(format!(
            "{}: left out {} clips that have no features ({})",
            path.display(),
            missing.len(),
            examples(&missing)
        ));
    }
    Ok(found)
}

fn sentences_by_row(
    path: &Path,
    store: &FeatureStore,
    events: &mut Events,
) -> Result<ByRow<String>> {
    let (mut entries, mut blank) = (Vec::new(), Vec::new());
    for (id, captions) in read_captions(path)? {
        let (wordless, worded): (Vec<_>, Vec<_>) =
            captions.into_iter().partition(|caption| metrics::tokenize(caption).is_empty());
        blank.extend((!wordless.is_empty() || worded.is_empty()).then(|| id.clone()));
        entries.extend(worded.into_iter().map(|caption| (id.clone(), caption)));
    }
    if entries.is_empty() {
        return Err(Error::in_file(
            path,
            "no caption has a word in it; write each clip's captions",
        ));
    }
    if !blank.is_empty() {
        events.warn(format!(
            "{}: left out the empty captions of {} clips ({})",
            path.display(),
            blank.len(),
            examples(&blank)
        ));
    }
    by_row(entries.into_iter(), path, store, events)
}

fn checked(
    references: ByRow<String>,
    path: &Path,
    training: &BTreeSet<usize>,
    store: &FeatureStore,
    events: &mut Events,
) -> Result<Validation> {
    if references.len() < 2 {
        return Err(Error::in_file(
            path,
            "CIDEr of one clip is always 0, so it cannot choose an iteration; add clips, or train without references",
        ));
    }
    let shared: Vec<&String> = references
        .keys()
        .filter(|row| training.contains(row))
        .map(|&row| &store.ids()[row])
        .collect();
    if !shared.is_empty() {
        events.warn(format!(
            "{} validation clips are also trained on ({}), which flatters their score",
            shared.len(),
            examples(&shared)
        ));
    }
    let (rows, references) = references.into_iter().unzip();
    Ok(Validation { rows, references })
}

fn report_sizes(
    training: &BTreeSet<usize>,
    captioned: usize,
    validation: Option<&Validation>,
    store: &FeatureStore,
    events: &mut Events,
) {
    let validation = validation.map_or(&[][..], |validation| &validation.rows);
    let (labelled, validating) = (training.len() - captioned, validation.len());
    events.note(format!("training on {labelled} labelled and {captioned} captioned clips, and validating on {validating}"));
    let is_unused = |row: &usize| !training.contains(row) && validation.binary_search(row).is_err();
    let unused: Vec<&String> =
        (0..store.ids().len()).filter(is_unused).map(|row| &store.ids()[row]).collect();
    if !unused.is_empty() {
        events.note(format!(
            "{} stored clips have no label or caption, and are not used ({})",
            unused.len(),
            examples(&unused)
        ));
    }
}

/// Each clip's labels as the corpus's terms.
fn resolve(
    labels: &ByRow<Label>,
    dictionary: &Dictionary,
    events: &mut Events,
) -> BTreeMap<usize, BTreeSet<Term>> {
    let (mut terms, mut added, mut split) =
        (BTreeMap::<usize, BTreeSet<Term>>::new(), BTreeSet::new(), BTreeSet::new());
    let mut resolved = BTreeMap::new();
    for (&row, label) in
        labels.iter().flat_map(|(row, labels)| labels.iter().map(move |label| (row, label)))
    {
        let text = normalised(&label.text);
        let (found, in_corpus) = resolved
            .entry((&label.text, label.kind))
            .or_insert_with(|| dictionary.resolve(&text, label.kind))
            .clone();
        if !in_corpus {
            added.insert(text);
        } else if found.iter().map(|term| term.1.split(' ').count()).ne([text.split(' ').count()]) {
            split.insert(format!(
                "{text} = {}",
                found.iter().map(|term| term.1.as_str()).collect::<Vec<_>>().join(" + ")
            ));
        }
        terms.entry(row).or_default().extend(found);
    }
    if !split.is_empty() {
        events.note(format!(
            "{} labels were read word by word ({})",
            split.len(),
            examples(&Vec::from_iter(split))
        ));
    }
    if !added.is_empty() {
        events.warn(format!(
            "the corpus lacks {} labels or some of their words, which were added as concepts ({})",
            added.len(),
            examples(&Vec::from_iter(added))
        ));
    }
    terms
}
