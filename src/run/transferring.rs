//! Adds a language to a trained run.

mod job;
mod reading;
mod sources;

use std::collections::BTreeMap;
use std::path::PathBuf;

use base::{Error, Result};
use english::language::Language;

use super::{History, load_model, log};
use crate::captioner::EncoderKind;
use crate::encoders::check_unasked;
use crate::encoders::features::StreamKind;
use crate::job::{Device, Events, storage};
use crate::model::CaptionModel;
use crate::run::{Config, LanguageFolder};
use crate::transfer::LanguageMetadata;
use job::Job;
use reading::{read_texts, read_validation};
pub(super) use sources::TrainingSources;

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

/// Returns the finished language, and whether there was work to do.
pub(crate) fn add_language(
    history: &History,
    language: Language,
    config: &Config,
    inputs: &TransferInputs,
    device: Device,
    events: &mut Events,
) -> Result<(LanguageMetadata, bool)> {
    let folder = LanguageFolder::new(&history.path, &language);
    let mut settings = config.0.of_transfer();
    if let Some(named) = &inputs.translator {
        settings.translator.model.clone_from(named);
    }
    let wanted = LanguageMetadata {
        language,
        inputs: digests(inputs)?,
        streams: vec![],
        has_pool: false,
        validation: None,
        settings,
    };
    let stored = folder.is_begun().then(|| folder.resumed(&wanted)).transpose()?;
    let resized = stored.iter().flat_map(|stored| {
        Config::from(stored.settings.clone()).changes_to(&wanted.settings.clone().into())
    });
    let resized = Vec::from_iter(resized).join("; ");
    if let Some(finished) = stored.clone().filter(|_| folder.is_finished()) {
        events.note(format!("this run already has {}", finished.language));
        if !resized.is_empty() {
            events.warn(format!(
                "it keeps the sizes that it had ({resized}); to use the new ones, move {} away",
                folder.0.display()
            ));
        }
        return folder.checkpoints().remove().map(|()| (finished, false));
    }
    Config::from(wanted.settings.clone()).0.check_transfer_heads()?;
    let Config(own) = Config::of_run(&history.path)?;
    let model = load_model(&history.path, &own, device)?;
    if wanted.language == model.settings.captioner.language {
        let problem = format!("{} is this run's own language; give --to another", wanted.language);
        return Err(Error::Invalid(problem));
    }
    if inputs.parallel.is_none() && wanted.settings.translator.model.is_empty() {
        return Err(Error::Invalid(
            "a translator needs parallel text; give --parallel PIVOT_FILE TARGET_FILE or, for German or French, --translator google-t5/t5-small".into(),
        ));
    }
    if inputs.translator.is_none() && wanted.settings.translator.model == own.translator.model {
        check_unasked(&wanted.settings.translator.model, "--translator")?;
    }
    let metadata = log::logging(&history.path, events.0, |events| {
        if !resized.is_empty() {
            events.note(format!("going on with other sizes ({resized})"));
        }
        events.stage("reading the inputs", 0);
        let texts = read_texts(inputs, &model, &wanted.language, events)?;
        let mut sources = TrainingSources::of(&history.path)?;
        let store = sources.store(history, &model, &inputs.features)?;
        inputs.captions.iter().try_for_each(|path| sources.read_captions(path, &store, &model))?;
        let most = wanted.settings.injection.sentences;
        let clips = sources.sentences(history, &model, &store, most, events)?;
        let rows: Vec<usize> = clips.iter().map(|clip| clip.0).collect();
        let read = |path| read_validation(path, &store, &rows, events);
        let validation = inputs.validation.as_deref().map(read).transpose()?;
        let metadata = match stored {
            Some(stored) => LanguageMetadata { settings: wanted.settings, ..stored },
            None if has_own_encoder(&model, &wanted) => {
                LanguageMetadata { streams: model.metadata.streams.clone(), ..wanted }
            }
            None => LanguageMetadata { streams: StreamKind::all_of(&store, &rows)?, ..wanted },
        };
        let job = Job { folder, model: &model, store: &store, texts, validation };
        job.run(metadata, clips, events).map_err(naming_own_beams)
    })?;
    Ok((metadata, true))
}

/// Out of memory in a transfer, the beam to lower is `injection.beam`.
fn naming_own_beams(error: Error) -> Error {
    match error {
        Error::OutOfMemory { setting: "captioner.beam", .. } => error.relieved_by("injection.beam"),
        other => other,
    }
}

/// Whether the captioner's own encoder is the MCE that the transfer asks for, and can be reused.
fn has_own_encoder(model: &CaptionModel, metadata: &LanguageMetadata) -> bool {
    model.settings.captioner.encoder == EncoderKind::Streams
        && model.settings.mce == metadata.settings.mce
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
