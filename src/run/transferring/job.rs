//! The stages of a transfer, in order.

use base::{Error, Result};
use english::language::Language;
use metrics::cider;

use super::review::{Review, held_out};
use super::{TransferInputs, has_own_encoder};
use crate::encoders::{MULTILINGUAL, is_model_name};
use crate::job::{Events, ranks, storage};
use crate::refine::Validation;
use crate::transfer::{
    Bridge, Checker, Coverage, Dictionary, Glossary, Injector, Judge, LanguageMetadata, Route,
    TargetDecoder, Texts, Translator, align, spread, train_encoder, tune,
};

/// The most of the clips' own sentences that are paired with the target text.
const MOST_MINED: usize = 6000;
/// Two words that share only one pair of the user's text may do so by chance.
const LEAST_PAIRS: u32 = 2;
/// So many pairs tie the languages better alone than with the multilingual encoder's rough vectors.
const AMPLE_PAIRS: usize = 15_000;

pub(super) struct Job<'a> {
    pub(super) review: Review<'a>,
    pub(super) inputs: &'a TransferInputs,
    pub(super) texts: Texts,
    pub(super) glossary: Glossary,
}

impl Job<'_> {
    pub(super) fn run(
        mut self,
        mut metadata: LanguageMetadata,
        events: &mut Events,
    ) -> Result<LanguageMetadata> {
        let (folder, model) = (self.review.folder, self.review.model);
        let checkpoints = &folder.checkpoints();
        if !ranks::leaders(folder.is_begun())? {
            checkpoints.remove()?;
        }
        let languages = [model.settings.captioner.language.clone(), metadata.language.clone()];
        let trains_translator = metadata.settings.translator.model.is_empty();
        let (mut bridge, said) = (self.bridge(&mut metadata, events)?, self.review.said());
        let has_text = !(self.texts.pairs.is_empty() && self.texts.unpaired.is_empty());
        if trains_translator && self.texts.pairs.is_empty() {
            self.make_pairs(bridge.as_ref(), &metadata, events)?;
        }
        let mut dictionary = None;
        if trains_translator || !self.texts.pairs.is_empty() {
            events.stage("learning which words translate which", 0);
            let (pairs, judge) =
                (&self.texts.pairs, bridge.as_ref().filter(|_| self.texts.are_mined));
            let confirmed = judge.map(|bridge| bridge.confirmed(pairs, events)).transpose()?;
            dictionary =
                Some(Dictionary::fit(confirmed.as_ref().unwrap_or(pairs), &languages, LEAST_PAIRS));
        }
        let checker =
            dictionary.map(|own| Checker::new(own, self.glossary.clone(), &metadata.language));
        if let Some(checker) =
            checker.as_ref().filter(|_| trains_translator && !self.inputs.keep_unusable)
        {
            let coverage = Coverage::new(checker, model, &said);
            if let Some(obstacle) = coverage.obstacle("the text") {
                return Err(self.review.refusal(&obstacle, &coverage, None, &metadata.language)?);
            }
        }

        folder.save(&metadata)?;
        let translator = self.translator(&metadata, languages, events)?;
        metadata.has_judge = checker.is_some() || bridge.is_some();
        let checker = match checker {
            Some(checker) => checker,
            None => {
                let reused = Dictionary::load(metadata.settings.translator.model.as_ref())?;
                let reused = reused.filter(|_| !translator.is_pretrained());
                metadata.has_judge |= reused.is_some();
                let own = reused.map_or_else(
                    || self.review.dictionary_of(&translator, bridge.as_ref(), events),
                    Ok,
                )?;
                Checker::new(own, self.glossary.clone(), &metadata.language)
            }
        };
        let is_judged =
            translator.is_pretrained() && bridge.is_some() && self.texts.pairs.is_empty();
        let coverage = Coverage::new(&checker, model, &said);
        if let Some(obstacle) =
            coverage.obstacle("the translator").filter(|_| is_judged && !self.inputs.keep_unusable)
        {
            let refusal =
                self.review.refusal(&obstacle, &coverage, Some(&translator), &metadata.language)?;
            return folder.discard().and(Err(refusal));
        }
        if let count @ 1.. = coverage.unglossed_classes()
            && (self.texts.are_mined || is_judged)
        {
            let draft = folder.draft();
            events.warn(format!(
                "the words for {count} classes are a machine's guess; check them in {}",
                draft.display()
            ));
        }
        // A pretrained decoder is not tuned, and without native text it only imitates the pipeline, slowly.
        let imitates = translator.is_pretrained()
            && metadata.settings.injection.tune
            && self.texts.unpaired.is_empty();
        metadata.is_pipeline_only = imitates || (trains_translator && !has_text);
        metadata.is_checked = !self.inputs.keep_unusable;
        let mut target = TargetDecoder {
            metadata,
            translator,
            checker,
            judge: None,
            injector: None,
            retriever: None,
        };
        if !target.metadata.is_pipeline_only {
            self.inject(&mut target, bridge.take(), events)?;
        }
        // The judge loads the same model again.
        drop(bridge);
        target.judge = Judge::of(&target.translator, &target.metadata, model.device(), events)?;

        self.review.measure(&mut target, events)?;
        target.metadata.route = self.better_route(&target.metadata);
        let [direct, pipeline] = target.metadata.fidelity;
        let best = direct.filter(|_| target.metadata.route == Route::Direct).or(pipeline);
        if let Some(best) = best.filter(|own| !own.is_usable() && !self.inputs.keep_unusable) {
            let (obstacle, coverage) = (
                format!("its captions are not usable ({best})"),
                Coverage::new(&target.checker, model, &said),
            );
            let pretrained = Some(&target.translator).filter(|own| own.is_pretrained());
            let refusal =
                self.review.refusal(&obstacle, &coverage, pretrained, &target.metadata.language)?;
            return folder.discard().and(Err(refusal));
        }
        target.retriever.iter().try_for_each(|retriever| retriever.save(&folder.0))?;
        self.review.save(&target, events)?;
        let weights = target.injector.as_ref().map(Injector::weights).transpose()?;
        storage::write_tensors(&folder.weights(), weights.unwrap_or_default())?;
        checkpoints.remove().map(|()| target.metadata)
    }

    /// The multilingual encoder, where it has work. It is needed only if nothing else ties the languages.
    fn bridge(
        &self,
        metadata: &mut LanguageMetadata,
        events: &mut Events,
    ) -> Result<Option<Bridge>> {
        let (Texts { pairs, unpaired, .. }, translator) =
            (&self.texts, &metadata.settings.translator.model);
        let judges =
            pairs.is_empty() && !translator.is_empty() && !Translator::is_in(translator.as_ref());
        let named = self.inputs.text_encoder.as_deref();
        if (unpaired.is_empty() && !judges) || (pairs.len() >= AMPLE_PAIRS && named.is_none()) {
            return Ok(None);
        }
        let is_needed = named.is_some() || (pairs.is_empty() && translator.is_empty());
        let model = named.unwrap_or(MULTILINGUAL);
        match Bridge::new(model, unpaired, self.review.model.device(), events) {
            Err(Error::Invalid(problem)) if !is_needed => {
                events.note(format!("going on without the multilingual text encoder: {problem}"));
                Ok(None)
            }
            found => {
                metadata.text_encoder = (is_model_name(model)
                    && !std::path::Path::new(model).is_dir())
                .then(|| model.into());
                found.map(Some)
            }
        }
    }

    /// Stands in for parallel text: pairs that are mined from the target text, or else the glossary.
    fn make_pairs(
        &mut self,
        bridge: Option<&Bridge>,
        metadata: &LanguageMetadata,
        events: &mut Events,
    ) -> Result<()> {
        let Review { model, clips, .. } = &self.review;
        let Some(bridge) = bridge else {
            self.texts.pairs = self.glossary.pairs(model);
            return Ok(());
        };
        let checkpoints = &self.review.folder.checkpoints();
        let anchors = self.review.data(clips, metadata, checkpoints).pivot_anchors()?.0;
        let taught = spread(clips.iter().flat_map(|clip| &clip.sentences), MOST_MINED);
        let mut pairs = bridge.mined(&spread(anchors.iter().chain(&taught), usize::MAX), events)?;
        events.note(format!(
            "{} pairs of sentences say about the same in both languages",
            pairs.len()
        ));
        pairs.extend(self.glossary.pairs(model));
        (self.texts.pairs, self.texts.are_mined) = (pairs, true);
        Ok(())
    }

    /// By the references if there are any. Otherwise the direct route wins only where it has learnt
    /// from native text: without that, it can only imitate the pipeline.
    fn better_route(
        &self,
        LanguageMetadata { fidelity, validation, .. }: &LanguageMetadata,
    ) -> Route {
        let [direct, pipeline] = fidelity.map(|own| own.is_some_and(|own| own.is_usable()));
        let is_preferred =
            validation.map_or(!self.texts.unpaired.is_empty(), |scores| scores[0] > scores[1]);
        if direct && (is_preferred || !pipeline) { Route::Direct } else { Route::Pipeline }
    }

    /// Trains the direct route, on all but the held-out clips.
    fn inject(
        &self,
        target: &mut TargetDecoder,
        bridge: Option<Bridge>,
        events: &mut Events,
    ) -> Result<()> {
        let Self { review, texts, .. } = self;
        let (model, metadata, checkpoints) =
            (review.model, &target.metadata.clone(), &review.folder.checkpoints());
        let is_held_out = held_out(review.clips.len());
        let clips = review.clips.iter().enumerate().filter(|clip| !is_held_out(clip.0));
        let clips = Vec::from_iter(clips.map(|clip| clip.1.clone()));
        let (data, translator) = (review.data(&clips, metadata, checkpoints), &target.translator);
        let injection = &metadata.settings.injection;
        let (is_tuned, reranks) = (injection.decoder_epochs > 0, injection.pool_weight > 0.0);
        if reranks || (is_tuned && injection.native_sentences > 0) {
            target.retriever = data.retriever(translator, texts, bridge.as_ref(), events)?;
            target.metadata.has_pool = target.retriever.is_some();
        }
        drop(bridge);

        let injector = Injector::new(model, translator, metadata)?;
        if has_own_encoder(model, metadata) {
            injector.restore_encoder(&model.weights()?)?;
        } else {
            train_encoder(&data, &injector, events)?;
        }
        let mut unrelated: Vec<&str> = texts.pairs.iter().map(|pair| pair[0].as_str()).collect();
        if unrelated.is_empty() {
            unrelated.extend(model.corpus.sentences.iter().map(String::as_str));
        }
        align(&data, &injector, translator, &unrelated, events)?;
        if is_tuned {
            let translations = data.translations(translator, events)?;
            let sentences = data.target_sentences(
                translator,
                target.retriever.as_ref(),
                &translations,
                events,
            )?;
            let of_epoch = |epoch: usize, events: &mut Events| {
                let Some(Validation { rows, references }) = &review.validation else {
                    return Ok(None);
                };
                let beams = target.direct(
                    &injector,
                    model,
                    data.source,
                    rows,
                    &target.searches(model).direct,
                )?;
                let best =
                    Vec::from_iter(beams.into_iter().map(|mut beam| beam.swap_remove(0).caption));
                let score = cider(&best, references, &metadata.language);
                events.note(format!("epoch {epoch}: validation CIDEr {score:.1}"));
                Ok(Some(score))
            };
            tune(&data, &injector, translator, &sentences, &of_epoch, events)?;
        }
        target.injector = Some(injector);
        Ok(())
    }

    /// Trains or fetches the translator, and then loads it from the folder, as captioning will.
    fn translator(
        &self,
        metadata: &LanguageMetadata,
        languages: [Language; 2],
        events: &mut Events,
    ) -> Result<Translator> {
        let (folder, settings) = (&self.review.folder.0, &metadata.settings);
        let (device, named) = (self.review.model.device(), &settings.translator.model);
        if !Translator::is_in(folder) {
            let (pair, checkpoints) = (languages.clone(), &self.review.folder.checkpoints());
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
