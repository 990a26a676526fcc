//! A pretrained model's files: where they are, which model they hold, and its weights.

use std::fs::File;
use std::path::{Path, PathBuf};

use base::{Error, Result, quoted};
use memmap2::Mmap;
use safetensors::SafeTensors;
use safetensors::tensor::Metadata;
use serde::Deserialize;

use super::hub::{self, Environment, Hub};
use super::{DINOV2, FAMILIES, SIGLIP, SIGLIP_2, XCLIP};
use crate::inputs::arrays;
use crate::job::{Events, storage};

const CONFIG_FILE: &str = "config.json";
pub(super) const WEIGHTS_FILE: &str = "model.safetensors";
/// The bytes of each tensor that go into a fingerprint.
const SAMPLED_BYTES: usize = 1024;
/// Fingerprints of the hub's files, so that a copy in any folder has the hub's name.
const KNOWN: [(&str, &str); 4] = [
    ("305cc88d57376495", SIGLIP),
    ("adb1c1440b1c87c2", SIGLIP_2),
    ("c03c0b964bd832d1", XCLIP),
    ("ac896d98414f40ea", DINOV2),
];

/// What a model is wanted for.
#[derive(Clone, Copy)]
pub(super) struct Purpose {
    /// Whether a model of this `model_type` can do the job.
    pub(super) accepts: fn(&str) -> bool,
    /// The option or setting that names such a model.
    pub(super) option: &'static str,
    pub(super) examples: &'static str,
}

pub(super) const FRAMES: Purpose = Purpose {
    accepts: |kind| FAMILIES.iter().any(|family| family.model_type == kind),
    option: "--backbone",
    examples: "google/siglip-base-patch16-224 or facebook/dinov2-small",
};

pub(super) const VIDEO: Purpose =
    Purpose { option: "--set streams.video", examples: XCLIP, ..FRAMES };

/// Guards a `model` that a run or a store names, and the user did not. The name may come from a
/// stranger, so only pinned models are downloaded. `option` is how the user can name the model.
pub(crate) fn check_unasked(model: &str, option: &str) -> Result<()> {
    let is_cached = || Hub::new(Environment::of_process()).cached(model, WEIGHTS_FILE).is_some();
    let is_on_hub = hub::is_model_name(model) && !Path::new(model).is_dir();
    if !is_on_hub || hub::pinned(model).is_some() || is_cached() {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "this needs the model {}, which is not downloaded unless you name it; if you trust it, \
         name it with {option}",
        quoted(model)
    )))
}

/// A folder, or a model of the hub.
pub(super) struct Origin {
    model: String,
    hub: Option<Hub>,
    purpose: Purpose,
}

impl Origin {
    pub(super) fn new(model: &str, purpose: Purpose) -> Result<Self> {
        let is_folder = Path::new(model).is_dir();
        if !is_folder && !hub::is_model_name(model) {
            let Purpose { option, examples, .. } = purpose;
            return Err(Error::Invalid(format!(
                "the model {} is neither a folder nor a name on the hub; give {option} a folder \
                 with {CONFIG_FILE} and {WEIGHTS_FILE}, or {examples}",
                quoted(model)
            )));
        }
        let hub = (!is_folder).then(|| Hub::new(Environment::of_process()));
        Ok(Self { model: model.into(), hub, purpose })
    }

    pub(super) fn file(&self, name: &str, events: &mut Events) -> Result<PathBuf> {
        let folder = Path::new(&self.model);
        match &self.hub {
            Some(hub) => hub.file(&self.model, name, events).map_err(|error| match error {
                Error::Interrupted => error,
                _ => Error::Invalid(format!(
                    "{error}; try again, or copy the model's files to a folder and name it with {}",
                    self.purpose.option
                )),
            }),
            None if folder.join(name).is_file() => Ok(folder.join(name)),
            None => Err(Error::in_file(
                folder,
                format!("there is no {name} here; copy it from the model's page on the hub"),
            )),
        }
    }

    pub(super) fn must_fetch(&self, file: &str) -> bool {
        self.hub.as_ref().is_some_and(|hub| hub.cached(&self.model, file).is_none())
    }

    /// The hub's name or, for other weights, the folder's kind of model and their fingerprint.
    pub(super) fn identity(&self, events: &mut Events) -> Result<String> {
        if self.hub.is_some() {
            return Ok(self.model.clone());
        }
        let checkpoint = Checkpoint::open(self, events)?;
        let Checkpoint { config, fingerprint, .. } = &checkpoint;
        Ok(checkpoint
            .known_name()
            .map_or(format!("{}@{fingerprint}", config.model_type), Into::into))
    }
}

/// What `config.json` must say; the sizes come from the weights.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ModelConfig {
    pub(super) model_type: String,
    #[serde(alias = "encoder_attention_heads", alias = "num_heads")]
    pub(super) num_attention_heads: Option<usize>,
    pub(super) layer_norm_eps: Option<f32>,
    /// Of a Llama language model.
    pub(super) rms_norm_eps: Option<f32>,
    pub(super) rope_theta: Option<f32>,
    /// Where transformers 5 keeps `rope_theta`.
    pub(super) rope_parameters: Option<Box<ModelConfig>>,
    pub(super) vision_config: Option<Box<ModelConfig>>,
    pub(super) text_config: Option<Box<ModelConfig>>,
    /// Of X-CLIP's Transformer over time.
    pub(super) mit_num_attention_heads: Option<usize>,
    /// T5's prompts, by task.
    pub(super) task_specific_params: Option<serde_json::Value>,
}

impl ModelConfig {
    pub(super) fn of_layers(
        num_attention_heads: Option<usize>,
        layer_norm_eps: Option<f32>,
    ) -> Self {
        Self { num_attention_heads, layer_norm_eps, ..Self::default() }
    }
}

pub(super) struct Checkpoint {
    pub(super) config: ModelConfig,
    /// A hash of the start of every tensor, which tells weights apart without reading them all.
    pub(super) fingerprint: String,
    path: PathBuf,
    examples: &'static str,
    map: Mmap,
    data_start: usize,
    index: Metadata,
}

impl Checkpoint {
    pub(super) fn open(origin: &Origin, events: &mut Events) -> Result<Self> {
        let path = origin.file(CONFIG_FILE, events)?;
        let config: ModelConfig = serde_json::from_str(&storage::read_text(&path)?)
            .map_err(|cause| storage::damaged(&path, cause))?;
        let Purpose { accepts, examples, .. } = origin.purpose;
        if !accepts(&config.model_type) {
            let kind = quoted(&config.model_type);
            let problem = format!("models of type {kind} are not supported; use {examples}");
            return Err(Error::in_file(&path, problem));
        }
        let path = origin.file(WEIGHTS_FILE, events)?;
        let file = File::open(&path).map_err(Error::io(&path))?;
        // SAFETY: the map is read-only, and a model's files are replaced, not rewritten.
        let map = unsafe { Mmap::map(&file) }.map_err(Error::io(&path))?;
        let (header, index) =
            SafeTensors::read_metadata(&map).map_err(|cause| storage::damaged(&path, cause))?;
        let data_start = header + size_of::<u64>();
        let mut tensors: Vec<_> = index.tensors().into_iter().collect();
        tensors.sort_by(|a, b| a.0.cmp(&b.0));
        let samples = tensors.iter().flat_map(|(_, tensor)| {
            let (start, end) = tensor.data_offsets;
            &map[data_start + start..data_start + end.min(start + SAMPLED_BYTES)]
        });
        let fingerprint = storage::digest(&samples.copied().collect::<Vec<_>>())[..16].to_owned();
        Ok(Self { config, fingerprint, path, examples, map, data_start, index })
    }

    /// The hub's name for these weights, if they are of a default model.
    pub(super) fn known_name(&self) -> Option<&'static str> {
        KNOWN.iter().find(|known| known.0 == self.fingerprint).map(|known| known.1)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.index.info(name).is_some()
    }

    /// The shape of a tensor, which must have `N` dimensions, none of them 0.
    pub(super) fn shape<const N: usize>(&self, name: &str) -> Result<[usize; N]> {
        let shape = self.index.info(name).and_then(|tensor| tensor.shape[..].try_into().ok());
        shape.filter(|shape: &[usize; N]| !shape.contains(&0)).ok_or_else(|| self.misfit(name))
    }

    /// The values of a tensor, which must have `count` of them.
    pub(super) fn values(&self, name: &str, count: usize) -> Result<Vec<f32>> {
        let values = self.index.info(name).and_then(|tensor| {
            let (start, end) = tensor.data_offsets;
            let bytes = &self.map[self.data_start + start..self.data_start + end];
            Some(arrays::Number::of_safetensors(tensor.dtype)?.decode(bytes))
        });
        values.filter(|values| values.len() == count).ok_or_else(|| self.misfit(name))
    }

    /// One row of a matrix, for a table too large to copy. `None` if it has no such row.
    pub(super) fn row(&self, name: &str, row: usize) -> Option<Vec<f32>> {
        let (tensor, [rows, _]) = (self.index.info(name)?, self.shape(name).ok()?);
        let (start, end) = tensor.data_offsets;
        let bytes = &self.map[self.data_start + start..self.data_start + end];
        let bytes = bytes.chunks_exact(bytes.len() / rows).nth(row)?;
        Some(arrays::Number::of_safetensors(tensor.dtype)?.decode(bytes))
    }

    pub(super) fn misfit(&self, name: &str) -> Error {
        let (kind, examples) = (&self.config.model_type, self.examples);
        let problem = format!(
            "{name} is missing or does not fit a {kind} model; use the files of {examples}"
        );
        Error::in_file(&self.path, problem)
    }
}
