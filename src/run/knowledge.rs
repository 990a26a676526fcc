//! A run's corpus and graph, and the concepts of its labels.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::annotations::Annotated;
use crate::Result;
use crate::config::Settings;
use crate::data::{Label, read_sentences};
use crate::events::Events;
use crate::kg::{Corpus, Graph, LabelKey, Resolution, Sources, build_graph, resolve_labels};
use crate::text::language::spellings;

/// For each data set, the concepts that each labelled clip's labels name.
pub(super) type ClipLabels = Vec<BTreeMap<String, Vec<u32>>>;

pub(super) struct Knowledge {
    pub(super) graph: Graph,
    pub(super) sources: Sources,
    pub(super) sentences: Vec<String>,
    /// How many of the last sentences were made from labels.
    pub(super) made: usize,
    pub(super) spellings: BTreeMap<String, String>,
    /// For each data set.
    pub(super) resolutions: Vec<BTreeMap<LabelKey, Resolution>>,
}

pub(super) fn key(label: &Label) -> LabelKey {
    (label.text.clone(), label.kind)
}

impl Knowledge {
    /// With a `graph`, none is built.
    pub(super) fn new(
        sets: &[Annotated],
        corpus: &[PathBuf],
        graph: Option<Graph>,
        settings: &Settings,
        events: &mut Events,
    ) -> Result<Self> {
        events.stage("reading the corpus", 0);
        let language = &settings.captioner.language;
        let (mut corpus, spellings) = if language.is_english() {
            (read_corpus(sets, corpus, events)?, BTreeMap::new())
        } else {
            let mut texts: Vec<String> =
                sets.iter().flat_map(|set| set.captions.values().flatten().cloned()).collect();
            corpus
                .iter()
                .try_for_each(|path| read_sentences(path).map(|more| texts.extend(more)))?;
            (Corpus::unparsed(&texts, language), spellings(&texts))
        };
        let labels: Vec<BTreeSet<LabelKey>> = sets
            .iter()
            .map(|set| {
                set.labels.values().flatten().filter(|_| !settings.labels.ignore).map(key).collect()
            })
            .collect();
        let (resolutions, dictionary) =
            resolve_labels(&labels, &mut corpus, (&settings.labels, &settings.graph), events)?;
        let terms = resolutions
            .iter()
            .flat_map(BTreeMap::values)
            .flat_map(|resolution| resolution.terms.clone());
        let graph = graph.map_or_else(
            || build_graph(&corpus, &dictionary, &terms.collect(), &settings.graph, events),
            Ok,
        )?;
        let sources = Sources::new(&corpus, &dictionary, &graph);
        Ok(Self {
            graph,
            sources,
            sentences: corpus.sentences,
            made: corpus.made,
            spellings,
            resolutions,
        })
    }

    /// The concepts of the labels that were read as classes' names, in order.
    pub(super) fn classes(&self) -> Vec<u32> {
        let (numbers, all) =
            (self.graph.numbers(), self.resolutions.iter().flat_map(BTreeMap::values));
        let terms = all.filter(|label| label.phrase.is_some()).flat_map(|label| &label.terms);
        BTreeSet::from_iter(terms.filter_map(|term| numbers.get(term)).copied())
            .into_iter()
            .collect()
    }

    pub(super) fn clip_labels(&self, sets: &[Annotated]) -> ClipLabels {
        let numbers = self.graph.numbers();
        let of_set = |(set, resolutions): (&Annotated, &BTreeMap<LabelKey, Resolution>)| {
            let of_clip = |(&clip, labels): (&usize, &Vec<Label>)| {
                let terms = labels
                    .iter()
                    .filter_map(|label| resolutions.get(&key(label)))
                    .flat_map(|label| &label.terms);
                let concepts: BTreeSet<u32> =
                    terms.filter_map(|term| numbers.get(term)).copied().collect();
                (set.ids[clip].clone(), concepts.into_iter().collect())
            };
            set.labels.iter().map(of_clip).collect()
        };
        sets.iter().zip(&self.resolutions).map(of_set).collect()
    }
}

/// Without files: the training captions, and the shipped corpus if any clip has only labels.
fn read_corpus(sets: &[Annotated], files: &[PathBuf], events: &mut Events) -> Result<Corpus> {
    if !files.is_empty() {
        let hidden = |id: &str| sets.iter().any(|set| set.hides_captions_of(id));
        return Corpus::read(files, &hidden, events);
    }
    let mut corpus = Corpus::default();
    if sets.iter().any(|set| set.sizes()[0] > 0) {
        events.note("using the shipped corpus; a larger one in the style that you want (--corpus) gives better captions");
        corpus = Corpus::shipped()?;
    }
    for (set, path) in sets.iter().filter_map(|set| Some((set, set.captions_file.as_ref()?))) {
        events.note(format!("using the training captions of {} as a corpus", path.display()));
        corpus.add_captions(path, set.captions.values().flatten())?;
    }
    Ok(corpus)
}
