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
    /// Trains into `folder`, or goes on with what it holds of the same training.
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
        if let Some(stored) =
            Self::load(folder).ok().filter(|stored| stored.metadata.digest == digest)
        {
            return all.remove().map(|()| stored);
        }
        // Another batch goes on from the same checkpoint.
        let usual = LinkSettings { batch: LinkSettings::default().batch, ..*settings };
        let own = Checkpoints(all.0.join(Self::digest(&set, &usual, seed)));
        let rotate = rotate::train(&set, settings, seed, &own, device, events)?;
        let metadata = LinkMetadata {
            shape: rotate.shape,
            entities: set.entities,
            relations: set.relations,
            digest,
        };
        let model = Self { metadata, rotate };
        model.save(folder)?;
        all.remove().map(|()| model)
    }

    pub(crate) fn was_trained_on(
        &self,
        set: &TripletSet,
        settings: &LinkSettings,
        seed: u64,
    ) -> bool {
        self.metadata.digest == Self::digest(set, settings, seed)
    }

    fn digest(set: &TripletSet, settings: &LinkSettings, seed: u64) -> String {
        let mut settings =
            Vec::from_iter(settings.describe().into_iter().map(|setting| setting.value));
        // Stored digests have it in this place.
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
            return Err(Error::in_file(
                folder,
                "there is no RotatE model here; make one with `capsprout kg train`",
            ));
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
        if model.metadata.entities != graph.entity_names()
            || model.metadata.relations != graph.relations
        {
            return Err(storage::damaged(
                &folder.join(METADATA_FILE),
                "it belongs to another graph",
            ));
        }
        Ok(model)
    }

    pub(crate) fn scorer(&self) -> Result<LinkScorer> {
        self.rotate.scorer()
    }
}
