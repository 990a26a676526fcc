//! The classes in a model's folder.

use std::path::Path;

use base::Result;
use candle_core::{Device, Tensor};
use nn::NamedTensors;
use serde::{Deserialize, Serialize};

use super::{Class, Classes, Classifier};
use crate::job::storage;
use crate::knowledge::Pattern;

const VERSION: u32 = 1;
const CATALOGUE_FILE: &str = "classes.json";
const VECTORS_FILE: &str = "classes.safetensors";
const WEIGHTS: &str = "weights";
const PROTOTYPES: &str = "looks";
const NAMES: &str = "names";

/// All that is stored of the classes.
#[derive(Serialize, Deserialize)]
pub(crate) struct Catalogue {
    pub(crate) classes: Vec<Class>,
    pub(crate) classifier: Classifier,
}

impl Catalogue {
    pub(crate) fn save(&self, folder: &Path) -> Result<()> {
        let Classifier { weights, prototypes, names, .. } = &self.classifier;
        let mut vectors = NamedTensors::new();
        for (name, values) in [(WEIGHTS, weights), (PROTOTYPES, prototypes), (NAMES, names)] {
            if !values.is_empty() {
                vectors.insert(name.into(), Tensor::new(&values[..], &Device::Cpu)?);
            }
        }
        storage::write_tensors(&folder.join(VECTORS_FILE), vectors)?;
        storage::write_versioned(&folder.join(CATALOGUE_FILE), VERSION, self)
    }

    /// `concepts` is the number of concepts in the graph.
    pub(crate) fn load(folder: &Path, concepts: usize, frame_width: usize) -> Result<Self> {
        let path = folder.join(CATALOGUE_FILE);
        let Self { classes, mut classifier } = storage::read_versioned(&path, VERSION)?;
        let vectors = storage::read_tensors(&folder.join(VECTORS_FILE))?;
        let values =
            |name| vectors.get(name).and_then(|own| own.to_vec1().ok()).unwrap_or_default();
        [classifier.weights, classifier.prototypes, classifier.names] =
            [WEIGHTS, PROTOTYPES, NAMES].map(values);
        let (count, Classifier { views, weights, prototypes, names, temperature, .. }) =
            (classes.len(), &classifier);
        let is_sound = |Class { name, concepts: own, .. }: &Class| {
            name.patterns.iter().all(Pattern::is_well_formed)
                && own.iter().all(|&concept| (concept as usize) < concepts)
        };
        let fits = count > 0
            && classifier.classes == count
            && views.fits(frame_width)
            && [count, count + 1].map(|outputs| outputs * views.width()).contains(&weights.len())
            && prototypes.len() == count * frame_width
            && [0, count * frame_width].contains(&names.len())
            && *temperature > 0.0
            && classes.iter().all(is_sound);
        if !fits {
            return Err(storage::damaged(&path, "its sizes do not fit the graph or the backbone"));
        }
        Ok(Self { classes, classifier })
    }
}

impl Classes {
    pub(crate) fn load(
        folder: &Path,
        sentences: &[String],
        concepts: usize,
        frame_width: usize,
    ) -> Result<Self> {
        let Catalogue { classes, classifier } = Catalogue::load(folder, concepts, frame_width)?;
        let mut tied = classes.iter().flat_map(|class| &class.tied);
        if tied.any(|&sentence| sentence as usize >= sentences.len()) {
            return Err(storage::damaged(
                &folder.join(CATALOGUE_FILE),
                "it does not fit the corpus",
            ));
        }
        Ok(Self::new(classes, classifier, sentences))
    }
}
