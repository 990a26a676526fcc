//! A model's folder. Training opens it just as captioning does, so the two cannot drift apart.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Model;
use crate::captioner::{Captioner, InputSizes, Vocabulary};
use crate::concepts::{ConceptModel, Priors};
use crate::config::Settings;
use crate::features::{Backbone, Centring};
use crate::kg::{Graph, Lexicon, LinkModel};
use crate::nn::NamedTensors;
use crate::trees::SentenceIndex;
use crate::{Result, data, storage};

const VERSION: u32 = 1;
const DESCRIPTION_FILE: &str = "model.json";
const SENTENCES_FILE: &str = "sentences.txt";
const WEIGHTS_FILE: &str = "weights.safetensors";

/// All that is fixed before training, besides the graph and the corpus.
#[derive(Serialize, Deserialize)]
pub(crate) struct Description {
    pub(crate) backbone: Backbone,
    pub(crate) centring: Centring,
    pub(crate) priors: Priors,
    pub(crate) vocabulary: Vocabulary,
}

impl Description {
    /// Goes last: a folder that has it has all but the weights.
    pub(crate) fn save(&self, sentences: &[String], folder: &Path) -> Result<()> {
        storage::write_lines(&folder.join(SENTENCES_FILE), sentences)?;
        storage::write_versioned(&folder.join(DESCRIPTION_FILE), VERSION, self)
    }

    pub(super) fn concept_model(
        &self,
        settings: &Settings,
        device: &candle_core::Device,
    ) -> Result<ConceptModel> {
        ConceptModel::new(&self.priors, &self.backbone, &settings.concepts, settings.seed, device)
    }

    fn fits(&self, graph: &Graph) -> bool {
        let Priors { objects, counts, words } = &self.priors;
        (*objects, counts.len()) == (graph.objects(), graph.concepts.len())
            && words.width > 0
            && Some(words.values.len()) == counts.len().checked_mul(words.width)
            && self.centring.fits(&self.backbone)
            && self.vocabulary.is_consistent()
    }
}

impl Model {
    pub(crate) fn is_prepared(folder: &Path) -> bool {
        folder.join(DESCRIPTION_FILE).exists()
    }

    pub(crate) fn is_trained(folder: &Path) -> bool {
        folder.join(WEIGHTS_FILE).exists()
    }

    /// A prepared model, with the weights that training starts from.
    pub(crate) fn untrained(
        folder: &Path,
        settings: &Settings,
        device: &candle_core::Device,
    ) -> Result<Self> {
        let path = folder.join(DESCRIPTION_FILE);
        let (description, graph): (Description, _) =
            (storage::read_versioned(&path, VERSION)?, Graph::load(folder)?);
        if !description.fits(&graph) {
            return Err(storage::damaged(&path, "its sizes do not fit the graph or the backbone"));
        }
        let lexicon = Lexicon::new(&graph);
        let sentences: Vec<String> =
            data::read_text(&folder.join(SENTENCES_FILE))?.lines().map(str::to_owned).collect();
        let concepts = description.concept_model(settings, device)?;
        let sizes = InputSizes {
            frame: description.backbone.frame_width,
            node: concepts.description_width()?,
            relations: graph.relations.len(),
        };
        Ok(Self {
            captioner: Captioner::new(
                description.vocabulary.clone(),
                sizes,
                &settings.captioner,
                settings.seed,
                device,
            )?,
            links: LinkModel::load_for(&graph, folder)?.scorer()?,
            corpus: SentenceIndex::new(&sentences, &lexicon),
            settings: settings.clone(),
            description,
            graph,
            lexicon,
            concepts,
        })
    }

    pub(crate) fn weights(&self) -> Result<NamedTensors> {
        Ok(self
            .concepts
            .parameters
            .snapshot()?
            .into_iter()
            .chain(self.captioner.parameters.snapshot()?)
            .collect())
    }

    pub(crate) fn restore(&self, weights: &NamedTensors) -> Result<()> {
        self.concepts.parameters.restore(weights)?;
        self.captioner.parameters.restore(weights)
    }

    pub(crate) fn save_weights(&self, folder: &Path) -> Result<()> {
        storage::write_tensors(&folder.join(WEIGHTS_FILE), self.weights()?)
    }

    pub(crate) fn load_weights(&self, folder: &Path) -> Result<()> {
        let path = folder.join(WEIGHTS_FILE);
        self.restore(&storage::read_tensors(&path)?)
            .map_err(|cause| crate::Error::in_file(&path, cause.to_string()))
    }
}
