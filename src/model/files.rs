//! A model's folder. Training opens it just as captioning does, so the two cannot drift apart.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use base::Result;
use nn::{NamedTensors, Parameters};
use serde::{Deserialize, Serialize};

use super::revision::Donors;
use super::{CaptionModel, ModelSettings};
use crate::captioner::{Captioner, InputSizes, Vocabulary};
use crate::concepts::classes::Classes;
use crate::concepts::questions::Answer;
use crate::concepts::{ConceptModel, Priors, Readout, TextModel};
use crate::encoders::features::{Backbone, Centring, StreamKind, StreamWidths};
use crate::job::storage;
use crate::knowledge::{Graph, Lexicon, LinkModel};
use crate::retrieval::{SentenceIndex, TextSpace};
use crate::trees::steering::Steering;

const VERSION: u32 = 5;
const METADATA_FILE: &str = "model.json";
const SENTENCES_FILE: &str = "sentences.txt";
const TEXT_FILE: &str = "text.safetensors";
const WEIGHTS_FILE: &str = "weights.safetensors";

/// All that is fixed before training, besides the graph and the corpus.
#[derive(Serialize, Deserialize)]
pub(crate) struct ModelMetadata {
    pub(crate) backbone: Backbone,
    /// The frames taken from each clip, if the features said.
    pub(crate) sampled_frames: Option<usize>,
    /// Whether the folder has text vectors.
    pub(crate) has_text: bool,
    pub(crate) centring: Centring,
    pub(crate) priors: Priors,
    pub(crate) vocabulary: Vocabulary,
    /// The feature streams that the captioner takes besides the image.
    #[serde(default)]
    pub(crate) streams: Vec<StreamKind>,
    /// How words are capitalised, in a language other than English.
    #[serde(default)]
    pub(crate) spellings: BTreeMap<String, String>,
    /// Whether the folder has classes. Since version 3.
    #[serde(default)]
    pub(crate) has_classes: bool,
    /// Whether a clip of one flat colour counts as blank. False if most training clips are flat,
    /// and before version 3.
    #[serde(default)]
    pub(crate) flat_is_blank: bool,
    /// The answers that have text vectors. `None` before version 4, when no caption was checked.
    #[serde(default)]
    pub(crate) answers: Option<Vec<Answer>>,
}

impl ModelMetadata {
    /// Call this last: the metadata file marks a folder that has everything but the weights.
    pub(crate) fn save(
        &self,
        sentences: &[String],
        text: Option<NamedTensors>,
        folder: &Path,
    ) -> Result<()> {
        text.map_or(Ok(()), |text| storage::write_tensors(&folder.join(TEXT_FILE), text))?;
        storage::write_lines(&folder.join(SENTENCES_FILE), sentences)?;
        storage::write_versioned(&folder.join(METADATA_FILE), VERSION, self)
    }

    pub(crate) fn load(folder: &Path) -> Result<(Self, Graph)> {
        let path = folder.join(METADATA_FILE);
        let metadata: Self = storage::read_versioned(&path, VERSION)?;
        let graph = Graph::load(folder)?;
        if !metadata.fits(&graph) {
            return Err(storage::damaged(&path, "its sizes do not fit the graph or the backbone"));
        }
        Ok((metadata, graph))
    }

    /// Every word that the model in `folder` may say: revision takes some from the corpus.
    pub(crate) fn sayable(&self, folder: &Path) -> Result<BTreeSet<String>> {
        let corpus = storage::read_text(&folder.join(SENTENCES_FILE))?;
        let answers = self.answers.iter().flatten().flat_map(Answer::words);
        let words =
            corpus.split_whitespace().chain(answers).chain(self.vocabulary.numbered().flatten());
        Ok(BTreeSet::from_iter(words).into_iter().map(str::to_owned).collect())
    }

    pub(super) fn concept_model(
        &self,
        settings: &ModelSettings,
        device: &candle_core::Device,
    ) -> Result<ConceptModel> {
        let dynamics = self.centring.dynamics.width();
        ConceptModel::new(
            &self.priors,
            &self.backbone,
            dynamics,
            &settings.concepts,
            settings.seed,
            device,
        )
    }

    pub(crate) fn input_sizes(
        &self,
        streams: &[StreamKind],
        graph: &Graph,
        concepts: &ConceptModel,
    ) -> Result<InputSizes> {
        Ok(InputSizes {
            streams: StreamWidths::new(&self.backbone, streams),
            dynamics: self.centring.dynamics.width(),
            word: self.priors.words.width,
            node: concepts.description_width()?,
            relations: graph.relations.len(),
        })
    }

    fn fits(&self, graph: &Graph) -> bool {
        let Priors { objects, counts, words, classes } = &self.priors;
        (*objects, counts.len()) == (graph.objects(), graph.concepts.len())
            && classes.iter().all(|&concept| (concept as usize) < counts.len())
            && words.width > 0
            && Some(words.values.len()) == counts.len().checked_mul(words.width)
            && self.centring.fits(&self.backbone)
            && self.vocabulary.is_consistent()
            && self.sampled_frames != Some(0)
            && self.streams.iter().all(|kind| kind.width() > 0)
    }
}

impl CaptionModel {
    pub(crate) fn is_prepared(folder: &Path) -> bool {
        folder.join(METADATA_FILE).exists()
    }

    pub(crate) fn is_trained(folder: &Path) -> bool {
        folder.join(WEIGHTS_FILE).exists()
    }

    /// Tells trained models apart.
    pub(crate) fn digest(folder: &Path) -> Result<String> {
        storage::digest_files(&[folder.join(WEIGHTS_FILE)])
    }

    /// A prepared model, with the weights that training starts from.
    pub(crate) fn untrained(
        folder: &Path,
        settings: ModelSettings,
        device: &candle_core::Device,
    ) -> Result<Self> {
        let (metadata, graph) = ModelMetadata::load(folder)?;
        let steering = Steering::load(folder, &graph)?;
        let mut vocabulary = metadata.vocabulary.clone();
        vocabulary.added.clone_from(&steering.words);
        let lexicon = Lexicon::new(&graph);
        let sentences: Vec<String> =
            storage::read_text(&folder.join(SENTENCES_FILE))?.lines().map(str::to_owned).collect();
        let mut concepts = metadata.concept_model(&settings, device)?;
        let sizes = metadata.input_sizes(&metadata.streams, &graph, &concepts)?;
        let corpus = SentenceIndex::new(sentences, &lexicon, settings.trees.retrieval());
        let (count, frame_width) = (graph.concepts.len(), metadata.backbone.frame_width);
        let text = metadata.has_text.then(|| {
            let path = folder.join(TEXT_FILE);
            let vectors = storage::read_tensors(&path)?;
            let space =
                TextSpace::new(&vectors, &corpus.sentences, count, sizes.streams.frame, device);
            let misfit = || storage::damaged(&path, "its sizes do not fit the graph or the corpus");
            let answers = metadata.answers.as_ref().map_or(0, Vec::len);
            let space = space.filter(|space| space.answers.len() == answers * frame_width);
            TextModel::new(
                space.ok_or_else(misfit)?,
                &corpus.concepts,
                count,
                &settings.text,
                device,
            )
        });
        let text = text.transpose()?;
        // Tags and captions name objects, and so teach where those are. Classes do not.
        let places_objects = metadata.has_classes && metadata.backbone.region_width == frame_width;
        if let Some(text) = text.as_ref().filter(|_| places_objects) {
            concepts.place_objects_by(&text.space.names);
        }
        let classes = metadata
            .has_classes
            .then(|| Classes::load(folder, &corpus.sentences, count, frame_width));
        let ModelSettings { captioner, mce, seed, .. } = &settings;
        let corpus_words = vocabulary.numbered().map(|word| corpus.word(word?)).collect();
        let mut captioner = Captioner::new(vocabulary, &sizes, captioner, mce, *seed, device)?;
        // The paper's concept models come with its GCN, whose inputs have no dropout.
        captioner.drops_inputs = settings.concepts.readout == Readout::Ranked;
        Ok(Self {
            classes: classes.transpose()?,
            text,
            corpus_words,
            donors: Donors::new(corpus.sentences.len()),
            captioner,
            links: LinkModel::load_for(&graph, folder)?.scorer()?,
            corpus,
            settings,
            metadata,
            graph,
            lexicon,
            concepts,
            steering,
        })
    }

    fn parameters(&self) -> impl Iterator<Item = &Parameters> {
        let text = self.text.as_ref().map(|text| &text.parameters);
        [&self.concepts.parameters, &self.captioner.parameters].into_iter().chain(text)
    }

    pub(crate) fn weights(&self) -> Result<NamedTensors> {
        let parts = self.parameters().map(Parameters::snapshot).collect::<Result<Vec<_>>>()?;
        Ok(parts.into_iter().flatten().collect())
    }

    pub(crate) fn restore(&self, weights: &NamedTensors) -> Result<()> {
        self.concepts.parameters.restore(weights)?;
        self.text.iter().try_for_each(|text| text.parameters.restore(weights))?;
        self.captioner.restore(weights)
    }

    pub(crate) fn save_weights(&self, folder: &Path) -> Result<()> {
        storage::write_tensors(&folder.join(WEIGHTS_FILE), self.weights()?)
    }

    pub(crate) fn load_weights(&self, folder: &Path) -> Result<()> {
        let path = folder.join(WEIGHTS_FILE);
        self.restore(&storage::read_tensors(&path)?)
            .map_err(|cause| base::Error::in_file(&path, cause.to_string()))
    }
}
