//! A run's `languages/LANG` folder. The language counts once it has its weights.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::Settings;
use crate::features::StreamKind;
use crate::stages::Checkpoints;
use crate::text::language::Language;
use crate::{Config, Error, Result, storage};

const VERSION: u32 = 1;
const LANGUAGES_FOLDER: &str = "languages";
const DESCRIPTION_FILE: &str = "language.json";
const CONFIG_FILE: &str = "config.toml";
const WEIGHTS_FILE: &str = "weights.safetensors";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Description {
    pub(crate) language: Language,
    /// The SHA-256 of each input, by its role.
    pub(crate) inputs: BTreeMap<String, String>,
    pub(crate) streams: Vec<StreamKind>,
    pub(crate) has_pool: bool,
    /// CIDEr on the validation references: directly, and by the pipeline.
    pub(crate) validation: Option<[f64; 2]>,
    /// Only the seed and the sections of transfer count.
    #[serde(skip)]
    pub(crate) settings: Settings,
}

pub(crate) struct LanguageFolder(pub(crate) PathBuf);

impl LanguageFolder {
    pub(crate) fn new(run: &Path, language: &Language) -> Self {
        Self(run.join(LANGUAGES_FOLDER).join(language.tag()))
    }

    /// The finished languages of a run, in order.
    pub(crate) fn all(run: &Path) -> Vec<Language> {
        let entries = std::fs::read_dir(run.join(LANGUAGES_FOLDER)).into_iter().flatten().flatten();
        let mut all: Vec<Language> =
            entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        all.retain(|language| Self::new(run, language).is_finished());
        all.sort();
        all.dedup();
        all
    }

    pub(crate) fn weights(&self) -> PathBuf {
        self.0.join(WEIGHTS_FILE)
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.weights().exists()
    }

    pub(crate) fn checkpoints(&self) -> Checkpoints {
        Checkpoints(self.0.join("checkpoints"))
    }

    /// Whether it holds work that took time.
    pub(crate) fn is_begun(&self) -> bool {
        self.0.join(DESCRIPTION_FILE).exists()
            && (self.is_finished()
                || self.checkpoints().has_weights()
                || super::Translator::is_in(&self.0))
    }

    pub(crate) fn save(&self, description: &Description) -> Result<()> {
        let config = Config(description.settings.clone()).transfer_toml();
        storage::write(&self.0.join(CONFIG_FILE), |file| file.write_all(config.as_bytes()))?;
        storage::write_versioned(&self.0.join(DESCRIPTION_FILE), VERSION, description)
    }

    pub(crate) fn description(&self) -> Result<Description> {
        let path = self.0.join(DESCRIPTION_FILE);
        let description: Description = storage::read_versioned(&path, VERSION)?;
        if description.streams.iter().any(|kind| kind.width() == 0) {
            return Err(storage::damaged(&path, "a stream has no width"));
        }
        let settings = Config::read_stored(&self.0.join(CONFIG_FILE))?.0;
        Ok(Description { settings, ..description })
    }

    /// The stored description, if it is that of the same transfer as `wanted`. Batches and beams
    /// may differ.
    pub(crate) fn resumed(&self, wanted: &Description) -> Result<Description> {
        let stored = self.description()?;
        let mut changes =
            Config(stored.settings.clone()).conflicts_with(&Config(wanted.settings.clone()));
        changes.extend(crate::config::changed_inputs(&stored.inputs, &wanted.inputs));
        if changes.is_empty() {
            return Ok(stored);
        }
        Err(Error::in_file(
            &self.0,
            format!(
                "this holds another transfer ({}); repeat its command, or move this folder away to begin again",
                changes.join("; ")
            ),
        ))
    }
}
