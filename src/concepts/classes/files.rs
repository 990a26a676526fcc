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
const FRAME_WEIGHTS: &str = "weights_without_streams";
const PROTOTYPES: &str = "looks";
const VIDEO_PROTOTYPES: &str = "video_prototypes";
const NAMES: &str = "names";

/// All that is stored of the classes.
#[derive(Serialize, Deserialize)]
pub(crate) struct Catalogue {
    pub(crate) classes: Vec<Class>,
    pub(crate) classifier: Classifier,
}

impl Catalogue {
    pub(crate) fn save(&self, folder: &Path) -> Result<()> {
        let Classifier { weights, prototypes, names, video_prototypes, without_streams, .. } =
            &self.classifier;
        let of_frames = without_streams.iter().map(|own| (FRAME_WEIGHTS, &own.weights));
        let mut vectors = NamedTensors::new();
        for (name, values) in [
            (WEIGHTS, weights),
            (PROTOTYPES, prototypes),
            (NAMES, names),
            (VIDEO_PROTOTYPES, video_prototypes),
        ]
        .into_iter()
        .chain(of_frames)
        {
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
        let count = classes.len();
        let fill = |own: &mut Classifier, weights| {
            [own.weights, own.prototypes, own.names] = [weights, PROTOTYPES, NAMES].map(values);
            let (inputs, video_width) = (own.views.width() + 1, own.views.mean_video().len());
            own.video_prototypes = if video_width > 0 { values(VIDEO_PROTOTYPES) } else { vec![] };
            own.classes == count
                && own.views.mean_appearance().len() == frame_width
                && [count * inputs, (count + 1) * inputs].contains(&own.weights.len())
                && own.prototypes.len() == count * frame_width
                && [0, count * frame_width].contains(&own.names.len())
                && own.video_prototypes.len() == count * video_width
                && own.temperature > 0.0
        };
        let is_sound = |Class { name, concepts: own, .. }: &Class| {
            name.patterns.iter().all(Pattern::is_well_formed)
                && own.iter().all(|&concept| (concept as usize) < concepts)
        };
        let fits = count > 0
            && fill(&mut classifier, WEIGHTS)
            && (classifier.without_streams.as_mut())
                .is_none_or(|own| own.without_streams.is_none() && fill(own, FRAME_WEIGHTS))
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
