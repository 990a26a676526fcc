//! Makes what is fixed before refinement: RotatE, word and text vectors, the vocabulary and the
//! centring.

use std::collections::BTreeSet;
use std::path::Path;

use base::{Counter, Error, Result, examples};
use candle_core::Device;
use nn::NamedTensors;

use super::folder::RunFolder;
use super::knowledge::Knowledge;
use super::texts::{Texts, tower_for};
use crate::captioner::{CORPUS_WORDS, EncoderKind, MIN_WORD_COUNT, Vocabulary};
use crate::concepts::Priors;
use crate::concepts::questions::shipped_answers;
use crate::encoders::features::{Centring, StreamKind};
use crate::job::Events;
use crate::knowledge::{Graph, Lexicon, LinkModel, WordVectors};
use crate::model::ModelMetadata;
use crate::refine::{TrainingClip, TrainingData};
use crate::retrieval::text_vectors;
use crate::run::config::Settings;
use crate::trees::FUNCTION_WORDS;

/// The largest retrieval corpus, since each clip scores all its sentences.
const MAX_RETRIEVAL_SENTENCES: usize = 200_000;

pub(super) struct Preparation<'a> {
    pub(super) settings: &'a Settings,
    pub(super) knowledge: &'a Knowledge,
    pub(super) data: &'a TrainingData,
}

/// What the text tower made of a run's texts.
pub(super) struct Embedded {
    /// The tensors that the model stores.
    pub(super) stored: NamedTensors,
    /// The corpus indices of the embedded sentences, and their vectors straight from the tower.
    pub(super) numbers: Vec<u32>,
    pub(super) sample: Vec<f32>,
}

/// The retrieval corpus. The sentences that were generated from labels are all kept, at the end.
pub(super) fn retrieval_corpus(knowledge: &Knowledge, events: &mut Events) -> Vec<String> {
    let (given, templates) =
        knowledge.sentences.split_at(knowledge.sentences.len() - knowledge.templates);
    let stride = given.len().div_ceil(MAX_RETRIEVAL_SENTENCES).max(1);
    if stride > 1 {
        events.note(format!(
            "retrieval uses one corpus sentence in {stride}; the graph has them all"
        ));
    }
    given.iter().step_by(stride).chain(&knowledge.everyday).chain(templates).cloned().collect()
}

impl Preparation<'_> {
    /// Fills a model's folder with all but the weights. What can fail on bad input comes first.
    pub(super) fn write(
        &self,
        priors: Priors,
        run: &RunFolder,
        device: &Device,
        events: &mut Events,
    ) -> Result<()> {
        let folder = &run.model();
        events.stage("preparing words and features", 0);
        let (graph, TrainingData { store, clips, .. }) = (&self.knowledge.graph, self.data);
        self.check_captions(&Lexicon::new(graph), events)?;
        let rows: Vec<usize> = clips.iter().map(|clip| clip.row).collect();
        let mut centring = Centring::of(store, &rows)?;
        centring.follows_motion &= self.settings.streams.motion;

        let reads_streams = self.settings.captioner.encoder == EncoderKind::Streams;
        let streams = if reads_streams { StreamKind::all_of(store, &rows)? } else { vec![] };
        let sentences = retrieval_corpus(self.knowledge, events);
        let text = self.text_vectors(&sentences, device, events)?;
        let has_no_captions = clips.iter().all(TrainingClip::is_weak);
        if text.is_none() && self.settings.labels.ignore && has_no_captions {
            return Err(Error::Invalid("with labels.ignore and no text tower, there is nothing to learn from; use SigLIP's features, or the labels".into()));
        }
        graph.save(folder)?;
        self.knowledge.sources.save(folder)?;
        let has_classes = !self.knowledge.classes.is_empty();
        let views = match has_classes {
            true => self.write_classes(&sentences, text.as_ref(), run, device, events)?,
            false => self.views_for_actions(events)?,
        };
        centring.dynamics = views.dynamics(store);
        let (links, seed) = (self.settings.links.for_trees(), self.settings.seed);
        LinkModel::train(graph.triplet_set(), &links, seed, folder, device, events)?;
        let blank = rows.iter().filter(|&&row| store.is_blank(row)).count();
        let metadata = ModelMetadata {
            backbone: store.backbone.clone(),
            sampled_frames: store.sampled_frames(),
            has_text: text.is_some(),
            centring,
            priors,
            vocabulary: self.vocabulary(),
            streams,
            spellings: self.knowledge.spellings.clone(),
            has_classes,
            answers: Some(if text.is_some() { shipped_answers().0 } else { vec![] }),
            flat_is_blank: 2 * blank <= rows.len(),
        };
        metadata.save(&sentences, text.map(|text| text.stored), folder)
    }

    /// Stored features can be trained on without the hub, so a tower that cannot be had is no error.
    fn text_vectors(
        &self,
        sentences: &[String],
        device: &Device,
        events: &mut Events,
    ) -> Result<Option<Embedded>> {
        let (backbone, Knowledge { graph, templates, .. }) =
            (&self.data.store.backbone, self.knowledge);
        let found = tower_for(&backbone.name, self.settings, events).and_then(|model| {
            let Some(model) = model else { return Ok(None) };
            Ok(model.text_tower(device, events)?.map(|tower| (tower, model)))
        });
        let (tower, model) = match found {
            Ok(Some(found)) if found.0.width() == backbone.frame_width => found,
            Ok(None) => return Ok(None),
            other => {
                let mismatch = "its vectors and the frames differ in width";
                let cause = other.err().map_or(mismatch.into(), |error| error.to_string());
                events.warn(format!(
                    "this run goes without the text tower, so its captions will be worse: {cause}"
                ));
                return Ok(None);
            }
        };
        let texts = Texts::new(graph, sentences, *templates, self.settings, &model)?;
        let (vectors, width) = (tower.embed(&texts.all, events)?, tower.width());
        let (names, rest) = vectors.split_at(graph.concepts.len() * width);
        let (sample, answers) = rest.split_at(texts.numbers.len() * width);
        let (objects, actions) = names.split_at(graph.objects() * width);
        let (groups, aids) =
            ([objects, actions, sample, answers], texts.aids(graph, &tower, events)?);
        let stored = text_vectors(groups, &texts.numbers, sentences, aids.as_ref(), width)?;
        Ok(Some(Embedded { stored, numbers: texts.numbers, sample: sample.to_vec() }))
    }

    /// The concept models learn from a caption only the concepts that the corpus knows.
    fn check_captions(&self, lexicon: &Lexicon, events: &mut Events) -> Result<()> {
        let has_concept = |caption: &String| {
            !lexicon.mentions(&caption.split(' ').collect::<Vec<_>>()).is_empty()
        };
        let blind = self.data.clips.iter().filter(|clip| {
            !clip.is_weak() && clip.labels.is_empty() && !clip.captions().iter().any(has_concept)
        });
        let blind: Vec<&String> = blind.map(|clip| &clip.id).collect();
        if blind.len() == self.data.clips.len() {
            let problem = "no caption has a noun or a verb of the corpus";
            return Err(Error::Invalid(format!("{problem}; use a corpus of like sentences")));
        }
        if !blind.is_empty() {
            let (count, ids) = (blind.len(), examples(&blind));
            events.warn(format!(
                "the captions of {count} clips have no concept of the corpus ({ids})"
            ));
        }
        Ok(())
    }

    /// The corpus's commonest words, the captions' common words, and every form of a label.
    fn vocabulary(&self) -> Vocabulary {
        let (Knowledge { graph, sentences, templates, .. }, clips) =
            (self.knowledge, &self.data.clips);
        let forms =
            |concept| graph.concept(concept).forms.iter().flat_map(|(form, _)| form.split(' '));
        let mut corpus: Counter<&str> = sentences.iter().flat_map(|own| own.split(' ')).collect();
        // Trees may be worded in forms that a small corpus lacks.
        (0..graph.concepts.len() as u32).flat_map(forms).for_each(|word| corpus.add(word, 0));
        let captions = || clips.iter().flat_map(TrainingClip::captions);
        let counts: Counter<&str> = captions().flat_map(|caption| caption.split(' ')).collect();
        let few_captions = counts.iter().count() <= CORPUS_WORDS;

        let of_corpus = corpus.ranked().into_iter().take(CORPUS_WORDS).map(|entry| *entry.0);
        let common = counts.iter().filter(|entry| few_captions || entry.1 >= MIN_WORD_COUNT);
        let of_captions = common.map(|entry| *entry.0);
        let of_labels = clips.iter().flat_map(|clip| &clip.labels).copied().flat_map(forms);
        let of_names =
            sentences[sentences.len() - templates..].iter().flat_map(|own| own.split(' '));
        let is_english = self.settings.captioner.language.is_english();
        let function_words = FUNCTION_WORDS.into_iter().filter(|_| is_english);
        Vocabulary::new(
            of_corpus.chain(of_captions).chain(of_labels).chain(of_names).chain(function_words),
            sentences.iter().chain(captions()).map(String::as_str),
        )
    }
}

pub(super) fn priors(
    knowledge: &Knowledge,
    settings: &Settings,
    events: &mut Events,
) -> Result<Priors> {
    let Knowledge { graph, sentences, .. } = knowledge;
    let lexicon = Lexicon::new(graph);
    let concepts = |sentence: &String| lexicon.concepts(&Vec::from_iter(sentence.split(' ')));
    let sentences: Vec<Vec<u32>> = sentences.iter().map(concepts).collect();
    let mut counts = vec![0; graph.concepts.len()];
    sentences.iter().flatten().for_each(|&concept| counts[concept as usize] += 1);
    let seed = settings.seed;
    let words = match settings.words.file.as_str() {
        "" => {
            WordVectors::from_sentences(&sentences, counts.len(), settings.words.dimensions, seed)
        }
        file => word_vectors_from(Path::new(file), graph, seed, events)?,
    };
    Ok(Priors { objects: graph.objects(), counts, words, classes: knowledge.concepts_of_names() })
}

fn word_vectors_from(
    path: &Path,
    graph: &Graph,
    seed: u64,
    events: &mut Events,
) -> Result<WordVectors> {
    let names: Vec<&str> = graph.concepts.iter().map(|concept| concept.name.as_str()).collect();
    let wanted: BTreeSet<&str> = names.iter().flat_map(|name| name.split(' ')).collect();
    let table = crate::inputs::read_word_vectors(path, |word| wanted.contains(word))?;
    if table.is_empty() {
        let problem = "none of the corpus's words is here; use lower-case English vectors, or leave words.file empty";
        return Err(Error::in_file(path, problem));
    }
    let (vectors, unknown) = WordVectors::from_table(&table, &names, seed);
    if !unknown.is_empty() {
        let (path, count, names) = (path.display(), unknown.len(), examples(&unknown));
        events.warn(format!(
            "{path} has no vector for {count} concepts ({names}); theirs are random"
        ));
    }
    Ok(vectors)
}
