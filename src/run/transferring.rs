//! Adds a language to a trained run.

mod job;
mod reading;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::folder::RunFolder;
use super::material::Material;
use super::{History, log};
use crate::captioner::EncoderKind;
use crate::events::{Event, Events};
use crate::features::StreamKind;
use crate::model::Model;
use crate::text::language::Language;
use crate::transfer::{Description, LanguageFolder};
use crate::{Config, Device, Error, Result, backbone, report, storage};
use job::Job;
use reading::{read_texts, read_validation};

/// What to learn a language from. No clip needs a caption in it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TransferInputs {
    /// A file in the run's language and one in the new, whose lines translate each other. It may be
    /// left out if `translator.model` names a translator.
    pub parallel: Option<[PathBuf; 2]>,
    /// Sentences as people write them in the new language, one a line, about any clips.
    pub target_text: Option<PathBuf>,
    /// References in the new language, which choose the epoch to keep.
    pub validation: Option<PathBuf>,
    /// The store of each of the run's data sets, if they have moved or the run does not name them.
    pub features: Vec<PathBuf>,
    /// The captions that a supervised run was trained on, if it does not hold them.
    pub captions: Option<PathBuf>,
    /// Takes the place of `translator.model`. A run may be a stranger's, so a model that only the
    /// run's own settings name is not downloaded unless it is `google-t5/t5-small`.
    pub translator: Option<String>,
}

/// What [`transfer`] added.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Transferred {
    /// The language's tag.
    pub language: String,
    /// CIDEr of direct captions on the validation references, scaled by 100.
    pub validation_cider: Option<f64>,
    /// The same for the pipeline.
    pub pipeline_cider: Option<f64>,
    /// The run's `report.html`, unless it could not be written.
    #[serde(skip)]
    pub report: Option<PathBuf>,
}

/// Teaches a trained run to caption in another `language`, by the seed and the sections `mce`,
/// `translator` and `injection` of `config`, which is usually [the run's](Config::of_run). Called
/// again, it goes on from its last save, or does nothing if the language is finished. The
/// run's model and its other languages stay as they are.
///
/// # Errors
///
/// If the run has no captioner, an input is missing or wrong, or the language was begun with
/// other inputs or settings. Batches and beams may change.
pub fn transfer(
    run: impl AsRef<Path>,
    language: &str,
    config: &Config,
    inputs: &TransferInputs,
    device: Device,
    mut on_event: impl FnMut(&Event),
) -> Result<Transferred> {
    let (language, history) = (language.parse()?, History::open(run.as_ref())?);
    let _lock = RunFolder::open(&history.path)?;
    let (description, is_new) =
        add_language(&history, language, config, inputs, device, &mut on_event)?;
    let written =
        Some(history.path.join(report::REPORT_FILE)).filter(|path| !is_new && path.exists());
    let write = || super::report_of(&history, || Ok(BTreeMap::new()), &mut Events(&mut on_event));
    Ok(Transferred {
        language: description.language.to_string(),
        validation_cider: description.validation.map(|scores| scores[0]),
        pipeline_cider: description.validation.map(|scores| scores[1]),
        report: written.map_or_else(write, |path| Ok(Some(path)))?,
    })
}

/// Returns the finished language, and whether there was work to do.
pub(super) fn add_language(
    history: &History,
    language: Language,
    config: &Config,
    inputs: &TransferInputs,
    device: Device,
    on_event: &mut dyn FnMut(&Event),
) -> Result<(Description, bool)> {
    let (folder, mut settings) =
        (LanguageFolder::new(&history.path, &language), config.for_transfer().0);
    if let Some(named) = &inputs.translator {
        settings.translator.model.clone_from(named);
    }
    let wanted = Description {
        language,
        inputs: digests(inputs)?,
        streams: vec![],
        has_pool: false,
        validation: None,
        settings,
    };
    let stored = folder.is_begun().then(|| folder.resumed(&wanted)).transpose()?;
    let resized = stored.iter().flat_map(|stored| {
        Config(stored.settings.clone()).changes_to(&Config(wanted.settings.clone()))
    });
    let resized = Vec::from_iter(resized).join("; ");
    if let Some(finished) = stored.clone().filter(|_| folder.is_finished()) {
        let mut events = Events(on_event);
        events.note(format!("this run already has {}", finished.language));
        if !resized.is_empty() {
            events.warn(format!(
                "it keeps the sizes that it had ({resized}); to use the new ones, move {} away",
                folder.0.display()
            ));
        }
        return folder.checkpoints().remove().map(|()| (finished, false));
    }
    wanted.settings.check_transfer_heads()?;
    let model = Model::load(&history.path, device)?;
    if wanted.language == model.settings.captioner.language {
        return Err(Error::Invalid(format!(
            "{} is this run's own language; give --to another",
            wanted.language
        )));
    }
    if inputs.parallel.is_none() && wanted.settings.translator.model.is_empty() {
        return Err(Error::Invalid(
            "a translator needs parallel text; give --parallel PIVOT_FILE TARGET_FILE or, for German or French, --translator google-t5/t5-small".into(),
        ));
    }
    if inputs.translator.is_none()
        && wanted.settings.translator.model == model.settings.translator.model
    {
        backbone::check_unasked(&wanted.settings.translator.model, "--translator")?;
    }
    let description = log::logging(&history.path, on_event, |events| {
        if !resized.is_empty() {
            events.note(format!("going on with other sizes ({resized})"));
        }
        events.stage("reading the inputs", 0);
        let texts = read_texts(inputs, &model, &wanted.language, events)?;
        let mut material = Material::of(&history.path)?;
        let store = material.store((history, &model), &inputs.features)?;
        inputs.captions.iter().try_for_each(|path| material.read_captions(path, &store, &model))?;
        let clips = material.sentences(
            (history, &model),
            &store,
            wanted.settings.injection.sentences,
            events,
        )?;
        let rows: Vec<usize> = clips.iter().map(|clip| clip.0).collect();
        let validation = inputs
            .validation
            .as_ref()
            .map(|path| read_validation(path, &store, &rows, events))
            .transpose()?;
        let description = match stored {
            Some(stored) => Description { settings: wanted.settings, ..stored },
            None if has_own_encoder(&model, &wanted) => {
                Description { streams: model.streams().to_vec(), ..wanted }
            }
            None => Description { streams: StreamKind::all_of(&store, &rows)?, ..wanted },
        };
        let job = Job { folder, model: &model, store: &store, texts, validation };
        job.run(description, clips, events).map_err(naming_own_beams)
    })?;
    Ok((description, true))
}

/// A transfer's searches have settings of their own.
fn naming_own_beams(fault: Error) -> Error {
    match fault {
        Error::OutOfMemory { setting: "captioner.beam" } => {
            fault.relieved_by("injection.beam and translator.beam")
        }
        other => other,
    }
}

fn has_own_encoder(model: &Model, description: &Description) -> bool {
    model.settings.captioner.encoder == EncoderKind::Streams
        && model.settings.mce == description.settings.mce
}

fn digests(inputs: &TransferInputs) -> Result<BTreeMap<String, String>> {
    let files = [
        ("parallel text", inputs.parallel.iter().flatten().cloned().collect::<Vec<_>>()),
        ("target text", inputs.target_text.iter().cloned().collect()),
        ("validation references", inputs.validation.iter().cloned().collect()),
        ("captions", inputs.captions.iter().cloned().collect()),
    ];
    let given = files.into_iter().filter(|(_, files)| !files.is_empty());
    given.map(|(role, files)| Ok((role.into(), storage::digest_files(&files)?))).collect()
}
