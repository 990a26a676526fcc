//! Makes what is fixed before refinement: RotatE, word vectors, the vocabulary and the centring.

use std::collections::BTreeSet;
use std::path::Path;

use candle_core::Device;

use crate::captioner::Vocabulary;
use crate::concepts::Priors;
use crate::config::Settings;
use crate::events::{Events, examples};
use crate::features::{Centring, FeatureStore};
use crate::kg::{Graph, Lexicon, LinkModel};
use crate::model::Description;
use crate::refine::TrainingClip;
use crate::text::counter::Counter;
use crate::text::vectors::WordVectors;
use crate::trees::FUNCTION_WORDS;
use crate::{Error, Result, data};

/// The most corpus sentences that pools are drawn from, since each clip scores them all.
const MAX_POOL_SENTENCES: usize = 200_000;

pub(super) struct Preparation<'a> {
    pub(super) settings: &'a Settings,
    pub(super) graph: &'a Graph,
    pub(super) sentences: &'a [String],
    pub(super) store: &'a FeatureStore,
    pub(super) clips: &'a [TrainingClip],
}

impl Preparation<'_> {
    /// Fills a model's folder with all but the weights. What can fail on bad input comes first.
    pub(super) fn write(&self, folder: &Path, device: &Device, events: &mut Events) -> Result<()> {
        events.stage("preparing words and features", 0);
        let lexicon = Lexicon::new(self.graph);
        self.check_captions(&lexicon, events)?;
        let description = Description {
            backbone: self.store.backbone(),
            centring: Centring::of(
                self.store,
                &self.clips.iter().map(|clip| clip.row).collect::<Vec<_>>(),
            )?,
            priors: self.priors(&lexicon, events)?,
            vocabulary: self.vocabulary(),
        };
        self.graph.save(folder)?;
        LinkModel::train(
            self.graph.triplet_set(),
            &self.settings.links,
            self.settings.seed,
            device,
            events,
        )?
        .save(folder)?;

        let stride = self.sentences.len().div_ceil(MAX_POOL_SENTENCES).max(1);
        if stride > 1 {
            events.note(format!(
                "pools are drawn from one corpus sentence in {stride}; the graph has them all"
            ));
        }
        description
            .save(&self.sentences.iter().step_by(stride).cloned().collect::<Vec<_>>(), folder)
    }

    /// The concept models learn from a caption only the concepts that the corpus knows.
    fn check_captions(&self, lexicon: &Lexicon, events: &mut Events) -> Result<()> {
        let has_concept = |caption: &String| {
            !lexicon.mentions(&caption.split(' ').collect::<Vec<_>>()).is_empty()
        };
        let blind = self
            .clips
            .iter()
            .filter(|clip| clip.labels.is_empty() && !clip.captions().iter().any(has_concept));
        let blind: Vec<&String> = blind.map(|clip| &clip.id).collect();
        if blind.len() == self.clips.len() {
            return Err(Error::Invalid(
                "no caption has a noun or a verb of the corpus; use a corpus of like sentences"
                    .into(),
            ));
        }
        if !blind.is_empty() {
            events.warn(format!(
                "the captions of {} clips have no concept of the corpus ({})",
                blind.len(),
                examples(&blind)
            ));
        }
        Ok(())
    }

    fn priors(&self, lexicon: &Lexicon, events: &mut Events) -> Result<Priors> {
        let sentences: Vec<Vec<u32>> = self
            .sentences
            .iter()
            .map(|sentence| lexicon.concepts(&sentence.split(' ').collect::<Vec<_>>()))
            .collect();
        let mut counts = vec![0; self.graph.concepts.len()];
        sentences.iter().flatten().for_each(|&concept| counts[concept as usize] += 1);
        let words = match self.settings.words.file.as_str() {
            "" => WordVectors::from_sentences(
                &sentences,
                counts.len(),
                self.settings.words.dimensions,
                self.settings.seed,
            ),
            file => self.word_vectors_from(Path::new(file), events)?,
        };
        Ok(Priors { objects: self.graph.objects(), counts, words })
    }

    fn word_vectors_from(&self, path: &Path, events: &mut Events) -> Result<WordVectors> {
        let names: Vec<&str> =
            self.graph.concepts.iter().map(|concept| concept.name.as_str()).collect();
        let wanted: BTreeSet<&str> = names.iter().flat_map(|name| name.split(' ')).collect();
        let table = data::read_word_vectors(path, |word| wanted.contains(word))?;
        if table.is_empty() {
            return Err(Error::in_file(
                path,
                "none of the corpus's words is here; use lower-case English vectors, or leave words.file empty",
            ));
        }
        let (vectors, unknown) = WordVectors::from_table(&table, &names, self.settings.seed);
        if !unknown.is_empty() {
            events.warn(format!(
                "{} has no vector for {} concepts ({}); theirs are random",
                path.display(),
                unknown.len(),
                examples(&unknown)
            ));
        }
        Ok(vectors)
    }

    /// The corpus's commonest words, the captions' common words, and every form of a label.
    fn vocabulary(&self) -> Vocabulary {
        let settings = &self.settings.captioner;
        let forms = |concept: u32| {
            self.graph.concept(concept).forms.iter().flat_map(|(form, _)| form.split(' '))
        };
        let mut corpus: Counter<&str> =
            self.sentences.iter().flat_map(|sentence| sentence.split(' ')).collect();
        // Trees may be worded in forms that a small corpus lacks.
        (0..self.graph.concepts.len() as u32).flat_map(forms).for_each(|word| corpus.add(word, 0));
        let captions: Counter<&str> = self
            .clips
            .iter()
            .flat_map(TrainingClip::captions)
            .flat_map(|caption| caption.split(' '))
            .collect();
        let few_captions = captions.iter().count() <= settings.words;

        let of_corpus = corpus.ranked().into_iter().take(settings.words).map(|entry| *entry.0);
        let of_captions = captions
            .iter()
            .filter(|entry| few_captions || entry.1 >= settings.min_word_count)
            .map(|entry| *entry.0);
        let of_labels = self.clips.iter().flat_map(|clip| &clip.labels).copied().flat_map(forms);
        let sentences =
            self.sentences.iter().chain(self.clips.iter().flat_map(TrainingClip::captions));
        Vocabulary::new(
            of_corpus.chain(of_captions).chain(of_labels).chain(FUNCTION_WORDS),
            sentences.map(String::as_str),
        )
    }
}
