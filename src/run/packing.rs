//! Copies the part of a run that captions, for sharing.

use std::fs::{self, File};
use std::path::Path;

use base::{Error, Result};
use serde_json::Value;

use super::folder::{CONFIG_FILE, RUN_FILE};
use crate::job::storage;
use crate::knowledge::MODEL_FOLDER;
use crate::run::{Config, LanguageFolder};

pub(crate) const CARD_FILE: &str = "README.md";
const TRANSLATOR_FILE: &str = "translator.json";
/// A language's files that only training and the report read.
const NOT_FOR_CAPTIONS: [&str; 2] = ["checkpoints", "showcase.json"];

/// Copies what captioning needs of a run into `out`.
pub(crate) fn pack(run: &Path, card: &str, out: &Path) -> Result<()> {
    if fs::read_dir(out).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Error::in_file(out, "this folder holds files; choose a new or empty one"));
    }
    if lies_in(out, run) {
        return Err(Error::in_file(out, "this is inside the run; choose a folder outside it"));
    }
    copy_folder(&run.join(MODEL_FOLDER), &out.join(MODEL_FOLDER), &[])?;
    for language in LanguageFolder::all(run) {
        let [from, to] = [run, out].map(|folder| LanguageFolder::new(folder, &language));
        pack_language(&from, &to)?;
    }
    let config = without_paths(Config::of_run(run)?)?.to_toml();
    storage::write(&out.join(CONFIG_FILE), |file| file.write_all(config.as_bytes()))?;
    storage::write(&out.join(CARD_FILE), |file| file.write_all(card.as_bytes()))?;
    // This goes last, so that a folder that was packed only in part is not taken for a run.
    copy(&run.join(RUN_FILE), &out.join(RUN_FILE))
}

/// `path` need not exist yet.
fn lies_in(path: &Path, folder: &Path) -> bool {
    let path = std::path::absolute(path).unwrap_or_default();
    let nearest = path.ancestors().find_map(|above| above.canonicalize().ok());
    nearest.zip(folder.canonicalize().ok()).is_some_and(|(path, folder)| path.starts_with(folder))
}

fn pack_language(from: &LanguageFolder, to: &LanguageFolder) -> Result<()> {
    copy_folder(&from.0, &to.0, &NOT_FOR_CAPTIONS)?;
    let mut metadata = from.metadata()?;
    metadata.settings = without_paths(metadata.settings.into())?.0.of_transfer();
    to.save(&metadata)?;

    // A pretrained translator from a folder keeps only the folder's own name.
    let path = to.0.join(TRANSLATOR_FILE);
    let mut translator: Value = serde_json::from_str(&storage::read_text(&path)?)
        .map_err(|cause| storage::damaged(&from.0.join(TRANSLATOR_FILE), cause))?;
    if let Some(Value::String(model)) = translator.pointer_mut("/pretrained/model")
        && !crate::encoders::is_model_name(model)
    {
        *model = Path::new(model).file_name().unwrap_or_default().to_string_lossy().into();
        storage::write(&path, |file| Ok(serde_json::to_writer(file, &translator)?))?;
    }
    Ok(())
}

/// Clears the data sets and every setting that names a file or a model: those whose default is the
/// empty text. The model's own files say which pretrained models it needs.
fn without_paths(mut config: Config) -> Result<Config> {
    config.0.data.clear();
    let defaults: toml::Table = toml::from_str(&Config::default().to_toml())
        .map_err(|cause| Error::Invalid(cause.to_string()))?;
    for (section, settings) in &defaults {
        for (name, default) in settings.as_table().into_iter().flatten() {
            if default.as_str() == Some("") {
                config.set(&format!("{section}.{name}"), "")?;
            }
        }
    }
    Ok(config)
}

/// Copies a folder, apart from the entries `left_out` and unfinished files.
fn copy_folder(from: &Path, to: &Path, left_out: &[&str]) -> Result<()> {
    for entry in fs::read_dir(from).map_err(Error::io(from))? {
        let entry = entry.map_err(Error::io(from))?;
        let (path, name) = (entry.path(), entry.file_name());
        if left_out.iter().any(|other| name == *other) || storage::is_unfinished(&path) {
            continue;
        }
        // A link to a folder is not followed, since it may lead in a circle.
        if entry.file_type().map_err(Error::io(&path))?.is_dir() {
            copy_folder(&path, &to.join(name), &[])?;
        } else {
            copy(&path, &to.join(name))?;
        }
    }
    Ok(())
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    let mut source = File::open(from).map_err(Error::io(from))?;
    storage::write(to, |file| std::io::copy(&mut source, file).map(drop))
}
