//! The stages of a transfer, in order.

use base::{Error, Result};
use english::language::Language;
use metrics::cider;

use super::has_own_encoder;
use crate::encoders::features::FeatureStore;
use crate::job::{Events, StageId, ranks, storage};
use crate::model::CaptionModel;
use crate::refine::Validation;
use crate::run::LanguageFolder;
use crate::transfer::{
    InjectionClip, InjectionData, Injector, LanguageMetadata, Route, Showcase, TargetDecoder,
    Texts, Translator, align, train_encoder, tune,
};

pub(super) struct Job<'a> {
    pub(super) folder: LanguageFolder,
    pub(super) model: &'a CaptionModel,
    pub(super) store: &'a FeatureStore,
    pub(super) texts: Texts,
    pub(super) validation: Option<Validation>,
}

impl Job<'_> {
    pub(super) fn run(
        &self,
        metadata: LanguageMetadata,
        clips: Vec<(usize, Vec<String>)>,
        events: &mut Events,
    ) -> Result<LanguageMetadata> {
        let Self { folder, model, texts, .. } = self;
        let (source, settings) = (model.source(self.store)?, &metadata.settings);
        let rows: Vec<usize> = clips.iter().map(|clip| clip.0).collect();
        let checkpoints = &folder.checkpoints();
        if !ranks::leaders(folder.is_begun())? {
            checkpoints.remove()?;
        }
        folder.save(&metadata)?;
        let concepts = checkpoints.in_batches(StageId::TopConcepts, &rows, events, |rows| {
            model.top_concepts(source, rows, &settings.mce)
        })?;
        let clip = |((row, sentences), concepts)| InjectionClip { row, concepts, sentences };
        let clips: Vec<InjectionClip> = clips.into_iter().zip(concepts).map(clip).collect();
        let data = InjectionData { model, source, metadata: &metadata, clips: &clips, checkpoints };

        let translator = self.translator(&metadata, events)?;
        let injector = Injector::new(model, &translator, &metadata)?;
        if has_own_encoder(model, &metadata) {
            injector.restore_encoder(&model.weights()?)?;
        } else {
            train_encoder(&data, &injector, events)?;
        }
        let mut unrelated: Vec<&str> = texts.pairs.iter().map(|pair| pair[0].as_str()).collect();
        if unrelated.is_empty() {
            unrelated.extend(model.corpus.sentences.iter().map(String::as_str));
        }
        align(&data, &injector, &translator, &unrelated, events)?;

        let injection = &settings.injection;
        let (is_tuned, reranks) = (injection.decoder_epochs > 0, injection.pool_weight > 0.0);
        let translations =
            if is_tuned || reranks { data.translations(&translator, events)? } else { vec![] };
        let retrieves = reranks || (is_tuned && injection.native_sentences > 0);
        let retriever =
            retrieves.then(|| data.retriever(&translator, texts, &translations, events));
        let retriever = retriever.transpose()?.flatten();
        let target = TargetDecoder { metadata: metadata.clone(), translator, injector, retriever };
        let TargetDecoder { translator, injector, retriever, .. } = &target;
        let validate = |route: Route| -> Result<Option<f64>> {
            let score = |Validation { rows, references }: &Validation| {
                Ok(cider(&target.best(model, source, rows, route)?, references, &metadata.language))
            };
            self.validation.as_ref().map(score).transpose()
        };
        if is_tuned {
            let sentences =
                data.target_sentences(translator, retriever.as_ref(), &translations, events)?;
            let of_epoch = |epoch: usize, events: &mut Events| {
                Ok(validate(Route::Direct)?.inspect(|score| {
                    events.note(format!("epoch {epoch}: validation CIDEr {score:.1}"))
                }))
            };
            tune(&data, injector, translator, &sentences, &of_epoch, events)?;
        }

        events.stage("comparing with the pipeline", 0);
        let validation = validate(Route::Direct)?.zip(validate(Route::Pipeline)?).map(Into::into);
        Showcase::new(&data, &target)?.save(&folder.0)?;
        retriever.iter().try_for_each(|retriever| retriever.save(&folder.0))?;
        let finished =
            LanguageMetadata { has_pool: retriever.is_some(), validation, ..metadata.clone() };
        folder.save(&finished)?;
        storage::write_tensors(&folder.weights(), injector.weights()?)?;
        checkpoints.remove().map(|()| finished)
    }

    /// Trains or fetches the translator, and then loads it from the folder, as captioning will.
    fn translator(&self, metadata: &LanguageMetadata, events: &mut Events) -> Result<Translator> {
        let (folder, settings) = (&self.folder.0, &metadata.settings);
        let (device, named) = (self.model.device(), &settings.translator.model);
        let languages = [self.model.settings.captioner.language.clone(), metadata.language.clone()];
        if !Translator::is_in(folder) {
            let (pair, checkpoints) = (languages.clone(), &self.folder.checkpoints());
            let translator = if named.is_empty() {
                Translator::train(pair, &self.texts, settings, checkpoints, device, events)?
            } else if Translator::is_in(named.as_ref()) {
                Translator::load(named.as_ref(), "", device, events)?
            } else {
                Translator::pretrained(named, pair, settings.translator.slots, device, events)?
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
