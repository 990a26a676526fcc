//! Captions in an added language: directly, or by translating the run's own.

use base::Result;
use metrics::words_of;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::checking::Brief;
use super::{
    Checker, Injector, Judge, LanguageMetadata, PIPELINE_BEAM, TargetRetriever, Translator,
};
use crate::captioner::{CaptionerSettings, Found, Guide, Search};
use crate::encoders::features::ClipSource;
use crate::model::{Candidate, CaptionModel, Prediction};

/// Clips that one thread captions at a time.
const GROUP: usize = 32;
/// A translation may need more words than the caption had.
const MAX_WORDS: usize = 40;

/// How a caption reaches another language.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Route {
    /// The one that [`transfer`](crate::transfer()) found better.
    #[default]
    Best,
    /// From the clip straight into the translator's decoder, with no sentence in between. A
    /// language that was not trained for that takes the pipeline.
    Direct,
    /// The run's own caption, translated.
    Pipeline,
}

/// Where a caption came from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    Direct,
    Translation,
    Glossary,
    /// No caption passed the checks, so it is the run's own.
    Untranslated,
}

/// A clip's captions, the best first.
pub(crate) type Spoken = (Vec<Candidate>, Source);

/// The search of each route.
#[derive(Clone, Copy)]
pub(crate) struct Searches {
    pub(crate) direct: Search,
    pub(crate) pipeline: Search,
}

/// The models that caption in one target language.
pub(crate) struct TargetDecoder {
    pub(crate) metadata: LanguageMetadata,
    pub(crate) translator: Translator,
    pub(crate) checker: Checker,
    /// Where there is one, it checks translations in place of the dictionary.
    pub(crate) judge: Option<Judge>,
    /// `None` if it has no direct route.
    pub(crate) injector: Option<Injector>,
    pub(crate) retriever: Option<TargetRetriever>,
}

impl TargetDecoder {
    /// The run's settings, with the search of this language in place of its own.
    pub(crate) fn settings(&self, model: &CaptionModel, route: Route) -> CaptionerSettings {
        let own = &self.metadata.settings.injection;
        let (beam, length_penalty) =
            if route == Route::Direct { (own.beam, 1.0) } else { (PIPELINE_BEAM, 0.6) };
        let (pool_weight, max_words) = (own.pool_weight, MAX_WORDS);
        let run = model.settings.captioner.clone();
        CaptionerSettings { beam, length_penalty, pool_weight, max_words, ..run }
    }

    pub(crate) fn searches(&self, model: &CaptionModel) -> Searches {
        let [direct, pipeline] =
            [Route::Direct, Route::Pipeline].map(|route| self.settings(model, route).search(false));
        Searches { direct, pipeline }
    }

    /// `Direct` or `Pipeline`.
    pub(crate) fn route(&self, asked: Route) -> Route {
        match asked {
            _ if self.injector.is_none() => Route::Pipeline,
            Route::Best => self.metadata.route,
            _ => asked,
        }
    }

    /// Each clip's captions, from its row and the run's own prediction. A clip takes the first of
    /// these that passes the checks: the direct route, if that is asked for; a translation; its
    /// class in the glossary.
    pub(crate) fn speak(
        &self,
        (model, source): (&CaptionModel, ClipSource),
        rows: &[usize],
        own: &[Prediction],
        route: Route,
        searches: Searches,
    ) -> Result<Vec<Spoken>> {
        let briefs = Vec::from_iter(own.iter().map(|own| self.checker.brief(own, model)));
        let plain = |clip: usize, caption, source| {
            (vec![Candidate { caption, ..own[clip].candidates[0].clone() }], source)
        };
        let given = |clip: usize| Some(plain(clip, briefs[clip].given()?, Source::Glossary));
        let mut all = Vec::from_iter((0..own.len()).map(given));
        let open = |all: &[Option<Spoken>]| {
            Vec::from_iter((0..all.len()).filter(|&clip| all[clip].is_none()))
        };
        let take =
            |all: &mut [Option<Spoken>], clips: &[usize], beams: Vec<Vec<Candidate>>, source| {
                let passed = clips.par_iter().zip(beams);
                let passed = passed.map(|(&clip, beam)| self.passed(&briefs[clip], beam, source));
                for (&clip, beam) in clips.iter().zip(passed.collect::<Result<Vec<_>>>()?) {
                    all[clip] = (!beam.is_empty()).then_some((beam, source));
                }
                Result::Ok(())
            };
        if let Some(injector) =
            self.injector.as_ref().filter(|_| self.route(route) == Route::Direct)
        {
            // It sees only the clip, and knows only the training clips' sentences.
            let mut clips = open(&all);
            clips.retain(|&clip| {
                let is_foreign = model.classes.is_some() && own[clip].label.is_none();
                !(own[clip].is_told || is_foreign || briefs[clip].needs_translation)
            });
            let rows = Vec::from_iter(clips.iter().map(|&clip| rows[clip]));
            take(
                &mut all,
                &clips,
                self.direct(injector, model, source, &rows, &searches.direct)?,
                Source::Direct,
            )?;
        }
        let clips = open(&all);
        let sentences = Vec::from_iter(clips.iter().map(|&clip| &*briefs[clip].sentence));
        let beams = self.translator.translate(&sentences, &searches.pipeline)?;
        take(&mut all, &clips, beams.into_iter().map(candidates).collect(), Source::Translation)?;
        for clip in open(&all).into_iter().filter(|&clip| briefs[clip].has_bans()) {
            let (brief, search) = (&briefs[clip], &searches.pipeline);
            let beam = self
                .translator
                .translate_within(&brief.sentence, search, &|text| brief.obeys(text));
            take(&mut all, &[clip], vec![candidates(beam)], Source::Translation)?;
        }
        let last_resort = |clip: usize| match briefs[clip].glossed() {
            Some(caption) => plain(clip, caption, Source::Glossary),
            None => (own[clip].candidates[..1].to_vec(), Source::Untranslated),
        };
        Ok(all
            .into_iter()
            .enumerate()
            .map(|(clip, found)| found.unwrap_or_else(|| last_resort(clip)))
            .collect())
    }

    /// The captions of a beam that pass the checks.
    fn passed(
        &self,
        brief: &Brief,
        mut beam: Vec<Candidate>,
        source: Source,
    ) -> Result<Vec<Candidate>> {
        let is_translation = source == Source::Translation;
        let judge = self.judge.as_ref().filter(|_| is_translation);
        let by_dictionary = self.metadata.is_checked && self.metadata.has_judge && judge.is_none();
        beam.retain(|Candidate { caption, .. }| {
            // A pretrained translator coins words that only look like the glossary's.
            brief.obeys(caption)
                && (!self.translator.is_pretrained() || brief.is_spelt_in(caption))
                && (!(by_dictionary || brief.is_glossed()) || brief.is_named_by(caption))
                && (!(by_dictionary && is_translation) || brief.is_faithful(caption))
        });
        let Some(judge) = judge.filter(|_| !beam.is_empty()) else { return Ok(beam) };
        let (is_faithful, mut kept) = (judge.test_for(&brief.sentence)?, Vec::new());
        for translation in beam {
            if is_faithful(&translation.caption)? {
                kept.push(translation);
            }
        }
        Ok(kept)
    }

    /// Captions by visual injection, with no sentence in the run's language in between.
    pub(crate) fn direct(
        &self,
        injector: &Injector,
        model: &CaptionModel,
        source: ClipSource,
        rows: &[usize],
        search: &Search,
    ) -> Result<Vec<Vec<Candidate>>> {
        let Self { metadata, translator, retriever, .. } = self;
        let of_group = |rows: &[usize]| {
            let concepts = model.top_concepts(source, rows, &injector.settings)?;
            let inputs = injector.inputs(model, source, rows.iter().copied().zip(&concepts))?;
            let memory = injector.inject(&injector.encode(&inputs, None)?)?;
            let mut beams =
                translator.decode(injector.decoder(translator), &memory, search, Guide::NONE)?;
            let reranks = search.mbr_weight > 0.0 && search.beam > 1;
            if let Some(retriever) = retriever.as_ref().filter(|_| reranks) {
                let retrieved = retriever.retrieve(&source.frames(rows)?)?;
                for (beam, retrieved) in beams.iter_mut().zip(retrieved) {
                    for found in beam.iter_mut() {
                        let words = words_of(&found.words, &metadata.language);
                        found.score += search.mbr_weight * retrieved.utility(&words);
                    }
                    beam.sort_by(|a, b| b.score.total_cmp(&a.score));
                }
            }
            Ok(beams)
        };
        let groups =
            rows.par_chunks(GROUP).with_max_len(1).map(of_group).collect::<Result<Vec<_>>>()?;
        Ok(groups.into_iter().flatten().map(candidates).collect())
    }
}

fn candidates(beam: Vec<Found<String>>) -> Vec<Candidate> {
    beam.into_iter().map(Candidate::of).collect()
}
