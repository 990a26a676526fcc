//! A run's corpus and graph, and the concepts of its labels.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use base::Result;
use english::language::spellings;

use super::annotations::{Annotated, Clips};
use crate::concepts::classes::{Class, is_about_classes};
use crate::inputs::{Label, read_sentences};
use crate::job::Events;
use crate::knowledge::{
    ClassMatcher, Corpus, Dictionary, Graph, GraphSettings, LabelKey, LabelSet, Resolution,
    ResolvedLabels, Sources, build_graph, resolve_labels,
};
use crate::run::config::Settings;

/// With more captions than this, no graph is built only to see if they give one.
const FEW_CAPTIONS: usize = 5000;

/// For each data set, the concepts that each labelled clip's labels name.
pub(super) type ClipLabels = Vec<BTreeMap<String, Vec<u32>>>;

pub(super) struct Knowledge {
    pub(super) graph: Graph,
    pub(super) sources: Sources,
    pub(super) sentences: Vec<String>,
    /// How many of the last sentences were made from labels.
    pub(super) templates: usize,
    pub(super) classes: Vec<Class>,
    /// Whether the user's corpus is mostly about the classes.
    pub(super) is_about_classes: bool,
    /// Such a corpus cannot describe a clip of no class, so retrieval adds these shipped sentences.
    pub(super) everyday: Vec<String>,
    pub(super) spellings: BTreeMap<String, String>,
    /// For each data set.
    pub(super) resolutions: Vec<BTreeMap<LabelKey, Resolution>>,
}

pub(super) fn key(label: &Label) -> LabelKey {
    (label.text.clone(), label.kind)
}

impl Knowledge {
    pub(super) fn new(
        sets: &[Annotated],
        corpus: &[PathBuf],
        settings: &Settings,
        events: &mut Events,
    ) -> Result<Self> {
        events.stage("reading the corpus", 0);
        let language = &settings.captioner.language;
        let (mut corpus, spellings) = if language.is_english() {
            (read_corpus(sets, corpus, &settings.graph, events)?, BTreeMap::new())
        } else {
            let mut texts: Vec<String> =
                sets.iter().flat_map(|set| set.captions.values().flatten().cloned()).collect();
            for path in corpus {
                texts.extend(read_sentences(path)?);
            }
            (Corpus::unparsed(&texts, language), spellings(&texts))
        };
        let of_set =
            |set| if settings.labels.ignore { LabelSet::default() } else { label_set(set) };
        let labels = Vec::from_iter(sets.iter().map(of_set));
        let ResolvedLabels { sets: resolutions, classes, dictionary } =
            resolve_labels(&labels, &mut corpus, &settings.labels, events)?;
        let resolved = resolutions.iter().flat_map(BTreeMap::values);
        let terms = resolved.flat_map(|resolution| resolution.terms.clone());
        let graph = build_graph(&corpus, &dictionary, &terms.collect(), &settings.graph, events)?;
        let (sources, numbers) =
            (Sources::new(&corpus, &dictionary, &graph), graph.concept_indices());
        let mut classes = Vec::from_iter(classes.into_iter().map(|(name, terms)| {
            let concepts = terms.iter().filter_map(|term| numbers.get(term)).copied().collect();
            Class { name, concepts, tied: vec![], is_described: false }
        }));
        let matcher = ClassMatcher::new(classes.iter().map(|class| &class.name.patterns));
        let given = &corpus.sentences[..corpus.sentences.len() - corpus.templates];
        let is_about_classes =
            corpus.has_own_file && !classes.is_empty() && is_about_classes(&matcher, given);
        classes.iter_mut().for_each(|class| class.is_described = is_about_classes);
        let mut everyday = if is_about_classes { Corpus::shipped()?.sentences } else { vec![] };
        let given = BTreeSet::from_iter(given.iter().filter(|_| is_about_classes));
        everyday.retain(|sentence| {
            !given.contains(sentence) && matcher.matches(sentence).all.is_empty()
        });
        Ok(Self {
            graph,
            sources,
            sentences: corpus.sentences,
            templates: corpus.templates,
            classes,
            is_about_classes,
            everyday,
            spellings,
            resolutions,
        })
    }

    /// The concepts of the labels that were read as phrases, in order.
    pub(super) fn concepts_of_names(&self) -> Vec<u32> {
        let numbers = self.graph.concept_indices();
        let all = self.resolutions.iter().flat_map(BTreeMap::values);
        let terms = all.filter(|label| label.phrase.is_some()).flat_map(|label| &label.terms);
        Vec::from_iter(BTreeSet::from_iter(terms.filter_map(|term| numbers.get(term)).copied()))
    }

    pub(super) fn clip_labels(&self, sets: &[Annotated]) -> ClipLabels {
        let numbers = self.graph.concept_indices();
        let of_set = |(set, resolutions): (&Annotated, &BTreeMap<LabelKey, Resolution>)| {
            let of_clip = |(&clip, labels): (&usize, &Vec<Label>)| {
                let resolved = labels.iter().filter_map(|label| resolutions.get(&key(label)));
                let terms = resolved.flat_map(|label| &label.terms);
                let concepts = BTreeSet::from_iter(terms.filter_map(|term| numbers.get(term)));
                (set.ids[clip].clone(), concepts.into_iter().copied().collect())
            };
            set.labels.iter().map(of_clip).collect()
        };
        sets.iter().zip(&self.resolutions).map(of_set).collect()
    }
}

fn label_set(set: &Annotated) -> LabelSet {
    let mut counts = BTreeMap::new();
    set.labels.values().flatten().for_each(|label| *counts.entry(key(label)).or_default() += 1);
    let is_its_folder = |(&clip, labels): (&usize, &Vec<Label>)| {
        let Clips::Files { clips, .. } = &set.clips else { return false };
        labels.iter().all(|label| clips[clip].folders.contains(&label.text))
    };
    LabelSet {
        counts,
        clips: set.labels.len(),
        clips_with_several: set.labels.values().filter(|labels| labels.len() > 1).count(),
        is_from_folders: set.labels.iter().all(is_its_folder),
        is_captioned: set.labels.keys().all(|clip| set.captions.contains_key(clip)),
    }
}

/// Without files: the training captions, and the shipped corpus if any clip has only labels or the
/// captions are too few for a graph.
fn read_corpus(
    sets: &[Annotated],
    files: &[PathBuf],
    settings: &GraphSettings,
    events: &mut Events,
) -> Result<Corpus> {
    if !files.is_empty() {
        let hidden = |id: &str| sets.iter().any(|set| set.hides_captions_of(id));
        return Corpus::read(files, &hidden, events);
    }
    let captioned = || sets.iter().filter_map(|set| Some((set, set.captions_file.as_ref()?)));
    let with_captions = |mut corpus: Corpus| {
        for (set, path) in captioned() {
            corpus.add_captions(path, set.captions.values().flatten())?;
        }
        Ok(corpus)
    };
    for (_, path) in captioned() {
        events.note(format!("using the training captions of {} as a corpus", path.display()));
    }
    if sets.iter().all(|set| set.sizes()[0] == 0) {
        let corpus = with_captions(Corpus::default())?;
        if corpus.sentences.len() > FEW_CAPTIONS || gives_a_graph(&corpus, settings) {
            return Ok(corpus);
        }
    }
    events.note("using the shipped corpus; a larger one in the style that you want (--corpus) gives better captions");
    with_captions(Corpus::shipped()?)
}

fn gives_a_graph(corpus: &Corpus, settings: &GraphSettings) -> bool {
    let dictionary = Dictionary::new(corpus, &BTreeSet::new());
    build_graph(corpus, &dictionary, &BTreeSet::new(), settings, &mut Events(&mut |_| {})).is_ok()
}
