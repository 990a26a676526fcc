//! A run's `languages/LANG` folder. The language counts once it has its weights.

use std::path::{Path, PathBuf};

use base::{Error, Result};
use english::language::Language;

use crate::job::{Checkpoints, Events, ranks, storage};
use crate::model::CaptionModel;
use crate::run::Config;
use crate::transfer::{
    Checker, Dictionary, Glossary, Injector, Judge, LanguageMetadata, TargetDecoder,
    TargetRetriever, Translator,
};

/// A language of version 1 has no dictionary, and its captions are not checked.
const VERSION: u32 = 2;
const LANGUAGES_FOLDER: &str = "languages";
const METADATA_FILE: &str = "language.json";
const CONFIG_FILE: &str = "config.toml";
const WEIGHTS_FILE: &str = "weights.safetensors";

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

    /// Beside the folder, since a transfer that fails leaves none.
    pub(crate) fn draft(&self) -> PathBuf {
        self.0.with_added_extension("glossary.csv")
    }

    /// Removes a language that is not finished.
    pub(crate) fn discard(&self) -> Result<()> {
        ranks::lead(|| std::fs::remove_dir_all(&self.0).map_err(Error::io(&self.0)))
    }

    /// Changes whenever its captions may.
    pub(crate) fn digest(&self) -> Result<String> {
        let files = [WEIGHTS_FILE, METADATA_FILE, Glossary::FILE].map(|name| self.0.join(name));
        storage::digest_files(&Vec::from_iter(files.into_iter().filter(|path| path.exists())))
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.weights().exists()
    }

    pub(crate) fn checkpoints(&self) -> Checkpoints {
        Checkpoints(self.0.join("checkpoints"))
    }

    /// Whether the folder holds training progress that is worth keeping.
    pub(crate) fn is_begun(&self) -> bool {
        self.0.join(METADATA_FILE).exists()
            && (self.is_finished()
                || self.checkpoints().has_weights()
                || Translator::is_in(&self.0))
    }

    pub(crate) fn save(&self, metadata: &LanguageMetadata) -> Result<()> {
        let config = Config::from(metadata.settings.clone()).transfer_toml();
        storage::write(&self.0.join(CONFIG_FILE), |file| file.write_all(config.as_bytes()))?;
        storage::write_versioned(&self.0.join(METADATA_FILE), VERSION, metadata)
    }

    pub(crate) fn metadata(&self) -> Result<LanguageMetadata> {
        let path = self.0.join(METADATA_FILE);
        let metadata: LanguageMetadata = storage::read_versioned(&path, VERSION)?;
        if metadata.streams.iter().any(|kind| kind.width() == 0) {
            return Err(storage::damaged(&path, "a stream has no width"));
        }
        let settings = self.config()?.0.of_transfer();
        Ok(LanguageMetadata { settings, ..metadata })
    }

    fn config(&self) -> Result<Config> {
        Config::read_stored(&self.0.join(CONFIG_FILE))
    }

    /// `translator`, unless it is empty, says where a pretrained one is now.
    pub(crate) fn load(
        &self,
        model: &CaptionModel,
        translator: &str,
        events: &mut Events,
    ) -> Result<TargetDecoder> {
        self.config()?.warnings().iter().for_each(|warning| events.warn(warning));
        let (metadata, weights) = (self.metadata()?, self.weights());
        let translator = Translator::load(&self.0, translator, model.device(), events)?;
        let mut injector = None;
        if !metadata.is_pipeline_only {
            let own = injector.insert(Injector::new(model, &translator, &metadata)?);
            own.restore(&storage::read_tensors(&weights)?)
                .map_err(|cause| storage::damaged(&weights, cause))?;
        }
        let retriever = metadata.has_pool.then(|| TargetRetriever::load(&self.0, model, &metadata));
        let dictionary = Dictionary::load(&self.0)?.unwrap_or_default();
        let checker = Checker::new(dictionary, Glossary::load(&self.0)?, &metadata.language);
        Ok(TargetDecoder {
            retriever: retriever.transpose()?,
            judge: Judge::of(&translator, &metadata, model.device(), events)?,
            metadata,
            translator,
            checker,
            injector,
        })
    }

    /// The stored metadata, if it is that of the same transfer as `wanted`. Batches and beams
    /// may differ.
    pub(crate) fn resumed(&self, wanted: &LanguageMetadata) -> Result<LanguageMetadata> {
        let stored = self.metadata()?;
        let mut changes =
            Config::from(stored.settings.clone()).conflicts_with(&wanted.settings.clone().into());
        changes.extend(crate::run::config::changed_inputs(&stored.inputs, &wanted.inputs));
        if changes.is_empty() {
            return Ok(stored);
        }
        let changes = changes.join("; ");
        let fix = "repeat its command, or move this folder away to begin again";
        Err(Error::in_file(&self.0, format!("this holds another transfer ({changes}); {fix}")))
    }
}
