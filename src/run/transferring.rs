//! Adds a language to a trained run.

mod job;
mod reading;
mod review;
mod sources;

use std::collections::BTreeMap;
use std::path::PathBuf;

use base::{Error, Result};
use english::language::Language;

use super::{History, load_model, log};
use crate::captioner::EncoderKind;
use crate::encoders::check_unasked;
use crate::encoders::features::{FeatureStore, StreamKind};
use crate::job::{Device, Events, in_batches, storage};
use crate::model::CaptionModel;
use crate::run::{Config, LanguageFolder};
use crate::transfer::{Checker, Dictionary, Glossary, InjectionClip, LanguageMetadata};
use job::Job;
use reading::{read_texts, read_validation};
use review::Review;
pub(super) use sources::TrainingSources;

/// What to learn a language from. No clip needs a caption in it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TransferInputs {
    /// A file in the run's language and one in the new, whose lines translate each other. It may be
    /// left out if there is a target text, a glossary or a translator.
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
    /// A table of classes or sentences, each with its translation. A finished language takes a new one.
    pub glossary: Option<PathBuf>,
    /// A multilingual BERT from sentence-transformers, as a folder or a name on the hub, in place of
    /// `sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2`.
    pub text_encoder: Option<String>,
    /// Adds the language however badly it does, and does not check its captions. For experiments.
    pub keep_unusable: bool,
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
    let wanted = LanguageMetadata::new(language, digests(inputs)?, settings);
    let is_only_glossary =
        wanted.inputs.is_empty() && inputs.translator.is_none() && inputs.glossary.is_some();
    if is_only_glossary && folder.is_finished() {
        return update(history, &folder, inputs, device, events);
    }
    let stored = folder.is_begun().then(|| folder.resumed(&wanted)).transpose()?;
    let resized = stored.iter().flat_map(|stored| {
        Config::from(stored.settings.clone()).changes_to(&wanted.settings.clone().into())
    });
    let resized = Vec::from_iter(resized).join("; ");
    if let Some(finished) = stored.as_ref().filter(|_| folder.is_finished()) {
        events.note(format!("this run already has {}", finished.language));
        if !resized.is_empty() {
            events.warn(format!(
                "it keeps the sizes that it had ({resized}); to use the new ones, move {} away",
                folder.0.display()
            ));
        }
        return update(history, &folder, inputs, device, events);
    }
    Config::from(wanted.settings.clone()).0.check_transfer_heads()?;
    let Config(own) = Config::of_run(&history.path)?;
    let model = load_model(&history.path, &own, device)?;
    if wanted.language == model.settings.captioner.language {
        let problem = format!("{} is this run's own language; give --to another", wanted.language);
        return Err(Error::Invalid(problem));
    }
    let has_text =
        inputs.parallel.is_some() || inputs.target_text.is_some() || inputs.glossary.is_some();
    if !has_text && wanted.settings.translator.model.is_empty() {
        return Err(Error::Invalid(
            "a language needs text; give --target-text FILE, --parallel PIVOT_FILE TARGET_FILE, --glossary FILE or, for German or French, --translator google-t5/t5-small".into(),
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
        let glossary =
            inputs.glossary.as_ref().map(|path| Glossary::read(path, &model, &wanted.language));
        let glossary = glossary.transpose()?.unwrap_or_default();
        let (store, sources) = training_data(history, &model, inputs)?;
        let review = review(history, &folder, (&model, &store, &sources), &wanted, inputs, events)?;
        let rows: Vec<usize> = review.clips.iter().map(|clip| clip.row).collect();
        let metadata = match stored {
            Some(stored) => LanguageMetadata { settings: wanted.settings, ..stored },
            None if has_own_encoder(&model, &wanted) => {
                LanguageMetadata { streams: model.metadata.streams.clone(), ..wanted }
            }
            None => LanguageMetadata { streams: StreamKind::all_of(&store, &rows)?, ..wanted },
        };
        Job { review, inputs, texts, glossary }.run(metadata, events).map_err(naming_own_beams)
    })?;
    Ok((metadata, true))
}

/// Brings the languages that are older than the run's steering rules up to date. They obey the
/// rules even so, and a failure is only a warning.
pub(crate) fn update_languages(
    history: &History,
    device: Device,
    events: &mut Events,
) -> Result<bool> {
    let mut has_changed = false;
    for language in LanguageFolder::all(&history.path) {
        let folder = LanguageFolder::new(&history.path, &language);
        match update(history, &folder, &TransferInputs::default(), device, events) {
            Ok((_, is_updated)) => has_changed |= is_updated,
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(error) => events.warn(format!("{language} was not measured again: {error}")),
        }
    }
    Ok(has_changed)
}

/// Measures a finished language again, if there is a new glossary or a new round of steering.
fn update(
    history: &History,
    folder: &LanguageFolder,
    inputs: &TransferInputs,
    device: Device,
    events: &mut Events,
) -> Result<(LanguageMetadata, bool)> {
    folder.checkpoints().remove()?;
    let stored = folder.metadata()?;
    let is_steered = stored.round != history.progress()?.rounds.len();
    if !is_steered && inputs.glossary.is_none() {
        return Ok((stored, false));
    }
    let model = load_model(&history.path, &Config::of_run(&history.path)?.0, device)?;
    let old = Glossary::load(&folder.0)?;
    let glossary =
        inputs.glossary.as_ref().map(|path| Glossary::read(path, &model, &stored.language));
    let glossary = glossary.transpose()?.unwrap_or(old.clone());
    if !is_steered && glossary == old {
        return Ok((stored, false));
    }
    events.note(format!("bringing {} up to date", stored.language));
    let (store, sources) = training_data(history, &model, inputs)?;
    let review = review(history, folder, (&model, &store, &sources), &stored, inputs, events)?;
    let mut target = folder.load(&model, "", events)?;
    let dictionary = Dictionary::load(&folder.0)?;
    let dictionary =
        dictionary.map_or_else(|| review.dictionary_of(&target.translator, None, events), Ok)?;
    target.checker = Checker::new(dictionary, glossary, &stored.language);
    // The scores were of other captions.
    target.metadata.validation = None;
    review.measure(&mut target, events)?;
    review.save(&target, events)?;
    folder.checkpoints().remove().map(|()| (target.metadata, true))
}

fn training_data(
    history: &History,
    model: &CaptionModel,
    inputs: &TransferInputs,
) -> Result<(FeatureStore, TrainingSources)> {
    let mut sources = TrainingSources::of(&history.path)?;
    let store = sources.store(history, model, &inputs.features)?;
    inputs.captions.iter().try_for_each(|path| sources.read_captions(path, &store, model))?;
    Ok((store, sources))
}

fn review<'a>(
    history: &History,
    folder: &'a LanguageFolder,
    (model, store, sources): (&'a CaptionModel, &'a FeatureStore, &TrainingSources),
    LanguageMetadata { settings, .. }: &LanguageMetadata,
    inputs: &TransferInputs,
    events: &mut Events,
) -> Result<Review<'a>> {
    let clips = sources.sentences(history, model, store, settings.injection.sentences, events)?;
    let (rows, source) = (Vec::from_iter(clips.iter().map(|clip| clip.0)), model.source(store)?);
    let read = |path| read_validation(path, store, &rows, events);
    let validation = inputs.validation.as_deref().map(read).transpose()?;
    let concepts = in_batches("finding the clips' concepts", &rows, events, |rows| {
        model.top_concepts(source, rows, &settings.mce)
    })?;
    let clip = |((row, sentences), concepts)| InjectionClip { row, concepts, sentences };
    let (clips, round) =
        (clips.into_iter().zip(concepts).map(clip).collect(), history.progress()?.rounds.len());
    Ok(Review { folder, model, source, clips, validation, round })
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
