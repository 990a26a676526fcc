//! A trained RotatE with the names of its entities and relations, as it is stored.

use std::path::Path;

use base::{Error, Result};
use candle_core::Device;
use serde::{Deserialize, Serialize};

use super::rotate::{self, LinkScorer, LinkSettings, RotatE, Shape};
use super::triplets::TripletSet;
use crate::job::{Checkpoints, Events, storage};

const VERSION: u32 = 1;
const METADATA_FILE: &str = "links.json";
const WEIGHTS_FILE: &str = "links.safetensors";
const CHECKPOINTS_FOLDER: &str = "links.checkpoints";

pub(crate) struct LinkModel {
    pub(super) metadata: LinkMetadata,
    rotate: RotatE,
}

#[derive(Serialize, Deserialize)]
pub(super) struct LinkMetadata {
    shape: Shape,
    pub(super) entities: Vec<String>,
    pub(super) relations: Vec<String>,
    /// Of the triplets, settings and seed that it was trained with.
    pub(super) digest: String,
}

impl LinkModel {
    /// Trains into `folder`. A model or checkpoint there from the same inputs is reused.
    pub(crate) fn train(
        set: TripletSet,
        settings: &LinkSettings,
        seed: u64,
        folder: &Path,
        device: &Device,
        events: &mut Events,
    ) -> Result<Self> {
        let digest = Self::digest(&set, settings, seed);
        let all = Checkpoints(folder.join(CHECKPOINTS_FOLDER));
        if let Some(stored) = Self::load(folder).ok().filter(|it| it.metadata.digest == digest) {
            return all.remove().map(|()| stored);
        }
        // The checkpoint's name ignores the batch size, so training can resume with another.
        let usual = LinkSettings { batch: LinkSettings::default().batch, ..*settings };
        let own = Checkpoints(all.0.join(Self::digest(&set, &usual, seed)));
        let rotate = rotate::train(&set, settings, seed, &own, device, events)?;
        let TripletSet { entities, relations, .. } = set;
        let metadata = LinkMetadata { shape: rotate.shape, entities, relations, digest };
        let model = Self { metadata, rotate };
        model.save(folder)?;
        all.remove().map(|()| model)
    }

    pub(crate) fn was_trained_on(&self, set: &TripletSet, links: &LinkSettings, seed: u64) -> bool {
        self.metadata.digest == Self::digest(set, links, seed)
    }

    fn digest(set: &TripletSet, settings: &LinkSettings, seed: u64) -> String {
        let mut settings =
            Vec::from_iter(settings.describe().into_iter().map(|setting| setting.value));
        // Stored digests have the number of negatives at this position.
        settings.insert(4, rotate::NEGATIVES.to_string());
        let parts =
            serde_json::json!([set.entities, set.relations, set.train, set.valid, settings, seed]);
        storage::digest(parts.to_string().as_bytes())
    }

    pub(crate) fn is_in(folder: &Path) -> bool {
        folder.join(METADATA_FILE).exists()
    }

    /// The metadata goes last: a folder that has it has the whole model.
    fn save(&self, folder: &Path) -> Result<()> {
        storage::remove(&folder.join(METADATA_FILE))?;
        storage::write_tensors(&folder.join(WEIGHTS_FILE), self.rotate.parameters.snapshot()?)?;
        storage::write_versioned(&folder.join(METADATA_FILE), VERSION, &self.metadata)
    }

    pub(crate) fn load(folder: &Path) -> Result<Self> {
        if !Self::is_in(folder) {
            let problem = "there is no RotatE model here; make one with `capsprout kg train`";
            return Err(Error::in_file(folder, problem));
        }
        let path = folder.join(METADATA_FILE);
        let metadata: LinkMetadata = storage::read_versioned(&path, VERSION)?;
        let (shape, weights) = (metadata.shape, storage::read_tensors(&folder.join(WEIGHTS_FILE))?);
        let stored = weights.get("links.entities").map(|entities| entities.dims());
        if (shape.entities, shape.relations) != (metadata.entities.len(), metadata.relations.len())
            || shape.dimensions == 0
            || stored != Some(&[shape.entities, shape.dimensions.saturating_mul(2)])
        {
            return Err(storage::damaged(&path, "its sizes fit neither its names nor its weights"));
        }
        let rotate = RotatE::new(shape, 0, &Device::Cpu)?;
        rotate.parameters.restore(&weights)?;
        Ok(Self { metadata, rotate })
    }

    /// The model of a folder that also holds `graph`, numbered as the graph is.
    pub(crate) fn load_for(graph: &super::Graph, folder: &Path) -> Result<Self> {
        let model = Self::load(folder)?;
        let LinkMetadata { entities, relations, .. } = &model.metadata;
        if *entities != graph.entity_names() || *relations != graph.relations {
            let path = folder.join(METADATA_FILE);
            return Err(storage::damaged(&path, "it belongs to another graph"));
        }
        Ok(model)
    }

    pub(crate) fn scorer(&self) -> Result<LinkScorer> {
        self.rotate.scorer()
    }
}
