//! Adds a language to a trained run.

mod reading;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::folder::RunFolder;
use super::material::Material;
use super::{History, log};
use crate::captioner::EncoderKind;
use crate::events::{Event, Events};
use crate::features::{FeatureStore, StreamKind};
use crate::metrics::cider;
use crate::model::Model;
use crate::refine::Validation;
use crate::text::language::Language;
use crate::transfer::{
    Description, Injector, LanguageFolder, Pupil, Showcase, Speaker, Teacher, Texts, Translator,
    align, train_encoder, tune,
};
use crate::{Config, Device, Error, Result, backbone, ranks, report, storage};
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
/// other inputs or settings.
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
    if let Some(finished) = stored.clone().filter(|_| folder.is_finished()) {
        Events(on_event).note(format!("this run already has {}", finished.language));
        return folder.checkpoints().remove().map(|()| (finished, false));
    }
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
            Some(stored) => stored,
            None if has_own_encoder(&model, &wanted) => {
                Description { streams: model.streams().to_vec(), ..wanted }
            }
            None => Description { streams: StreamKind::all_of(&store, &rows)?, ..wanted },
        };
        Job { folder, model: &model, store: &store, texts, validation }.run(
            description,
            clips,
            events,
        )
    })?;
    Ok((description, true))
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

struct Job<'a> {
    folder: LanguageFolder,
    model: &'a Model,
    store: &'a FeatureStore,
    texts: Texts,
    validation: Option<Validation>,
}

impl Job<'_> {
    fn run(
        &self,
        description: Description,
        clips: Vec<(usize, Vec<String>)>,
        events: &mut Events,
    ) -> Result<Description> {
        let Self { folder, model, texts, .. } = self;
        let (source, settings) = (model.source(self.store)?, &description.settings);
        let rows: Vec<usize> = clips.iter().map(|clip| clip.0).collect();
        let checkpoints = &folder.checkpoints();
        if !ranks::leaders(folder.is_begun())? {
            checkpoints.remove()?;
        }
        folder.save(&description)?;
        let concepts =
            checkpoints.in_batches("finding the clips' concepts", &rows, events, |rows| {
                model.top_concepts(source, rows, &settings.mce)
            })?;
        let pupil = |((row, sentences), concepts)| Pupil { row, concepts, sentences };
        let pupils: Vec<Pupil> = clips.into_iter().zip(concepts).map(pupil).collect();
        let teacher =
            Teacher { model, source, description: &description, pupils: &pupils, checkpoints };

        let translator = &self.translator(&description, events)?;
        let injector = &Injector::new(model, translator, &description)?;
        if has_own_encoder(model, &description) {
            injector.restore_encoder(&model.weights()?)?;
        } else {
            train_encoder(&teacher, injector, events)?;
        }
        let mut unrelated: Vec<&str> = texts.pairs.iter().map(|pair| pair[0].as_str()).collect();
        if unrelated.is_empty() {
            unrelated.extend(model.corpus.sentences.iter().map(String::as_str));
        }
        align(&teacher, (injector, translator), &unrelated, events)?;

        let injection = &settings.injection;
        let (is_tuned, chooses) = (injection.decoder_epochs > 0, injection.pool_weight > 0.0);
        let translations =
            if is_tuned || chooses { teacher.translations(translator, events)? } else { vec![] };
        let has_pool = chooses || (is_tuned && injection.native_sentences > 0);
        let pool =
            if has_pool { teacher.pool(translator, texts, &translations, events)? } else { None };
        let speaker = Speaker {
            description: &description,
            translator,
            injector: Some(injector),
            pool: pool.as_ref(),
        };
        let judge = |speaker: Speaker| -> Result<Option<f64>> {
            let score = |Validation { rows, references }: &Validation| {
                Ok(cider(&speaker.best(model, source, rows)?, references, &description.language))
            };
            self.validation.as_ref().map(score).transpose()
        };
        if is_tuned {
            let lessons = teacher.lessons(translator, pool.as_ref(), &translations, events)?;
            let of_epoch = |epoch: usize, events: &mut Events| {
                Ok(judge(speaker)?.inspect(|score| {
                    events.note(format!("epoch {epoch}: validation CIDEr {score:.1}"))
                }))
            };
            tune(&teacher, (injector, translator), &lessons, &of_epoch, events)?;
        }

        events.stage("comparing with the pipeline", 0);
        let validation =
            judge(speaker)?.zip(judge(Speaker { injector: None, ..speaker })?).map(Into::into);
        Showcase::new(&teacher, speaker, injector)?.save(folder)?;
        pool.iter().try_for_each(|pool| pool.save(&folder.0))?;
        let finished = Description { has_pool: pool.is_some(), validation, ..description.clone() };
        folder.save(&finished)?;
        storage::write_tensors(&folder.weights(), injector.weights()?)?;
        checkpoints.remove().map(|()| finished)
    }

    /// It is read back from the folder, as captioning will read it.
    fn translator(&self, description: &Description, events: &mut Events) -> Result<Translator> {
        let (folder, settings) = (&self.folder.0, &description.settings);
        let (device, named) = (self.model.concepts.parameters.device(), &settings.translator.model);
        let languages =
            [self.model.settings.captioner.language.clone(), description.language.clone()];
        if !Translator::is_in(folder) {
            let translator = if named.is_empty() {
                let place = (&self.folder.checkpoints(), device);
                Translator::train(
                    languages.clone(),
                    &self.texts,
                    (&settings.translator, settings.seed),
                    place,
                    events,
                )?
            } else if Translator::is_in(named.as_ref()) {
                Translator::load(named.as_ref(), "", device, events)?
            } else {
                Translator::pretrained(
                    named,
                    languages.clone(),
                    settings.translator.slots,
                    device,
                    events,
                )?
            };
            let [from, to] = translator.languages();
            if [from, to].map(Language::primary) != languages.each_ref().map(Language::primary) {
                let [pivot, target] = &languages;
                return Err(Error::Invalid(format!(
                    "{named} translates {from} to {to}, not {pivot} to {target}; name another"
                )));
            }
            translator.save(folder)?;
        }
        Translator::load(folder, "", device, events)
    }
}
