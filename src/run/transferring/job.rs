//! The stages of a transfer, in order.

use super::has_own_encoder;
use crate::events::Events;
use crate::features::FeatureStore;
use crate::metrics::cider;
use crate::model::Model;
use crate::refine::Validation;
use crate::text::language::Language;
use crate::transfer::{
    Description, Injector, LanguageFolder, Pupil, Showcase, Speaker, Teacher, Texts, Translator,
    align, train_encoder, tune,
};
use crate::{Error, Result, ranks, storage};

pub(super) struct Job<'a> {
    pub(super) folder: LanguageFolder,
    pub(super) model: &'a Model,
    pub(super) store: &'a FeatureStore,
    pub(super) texts: Texts,
    pub(super) validation: Option<Validation>,
}

impl Job<'_> {
    pub(super) fn run(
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
