//! Captions in an added language: directly, or by translating the run's own.

use base::Result;
use metrics::words_of;
use rayon::prelude::*;

use super::{Injector, LanguageMetadata, PIPELINE_BEAM, TargetRetriever, Translator};
use crate::captioner::{CaptionerSettings, Found, Search};
use crate::encoders::features::ClipSource;
use crate::job::BATCH;
use crate::model::{Candidate, CaptionModel};

/// Clips that one thread captions at a time.
const GROUP: usize = 32;
/// A translation may need more words than the caption had.
const MAX_WORDS: usize = 40;

/// How a caption reaches another language.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Route {
    /// From the clip straight into the translator's decoder, with no sentence in between.
    #[default]
    Direct,
    /// The run's own caption, translated. It is the baseline.
    Pipeline,
}

/// The models that caption in one target language.
pub(crate) struct TargetDecoder {
    pub(crate) metadata: LanguageMetadata,
    pub(crate) translator: Translator,
    pub(crate) injector: Injector,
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

    /// Each clip's best caption, by the language's own search.
    pub(crate) fn best(
        &self,
        model: &CaptionModel,
        source: ClipSource,
        rows: &[usize],
        route: Route,
    ) -> Result<Vec<String>> {
        let (search, mut best) = (&self.settings(model, route).search(false), Vec::new());
        for rows in rows.chunks(BATCH) {
            let found = match route {
                Route::Direct => self.direct(model, source, rows, search)?,
                Route::Pipeline => self.translate(&model.caption(source, rows)?.1, search)?,
            };
            best.extend(found.into_iter().map(|mut found| found.swap_remove(0).caption));
        }
        Ok(best)
    }

    pub(crate) fn translate(
        &self,
        captions: &[String],
        search: &Search,
    ) -> Result<Vec<Vec<Candidate>>> {
        let captions = Vec::from_iter(captions.iter().map(String::as_str));
        Ok(self.translator.translate(&captions, search)?.into_iter().map(candidates).collect())
    }

    /// Captions by visual injection, with no sentence in the run's language in between.
    pub(crate) fn direct(
        &self,
        model: &CaptionModel,
        source: ClipSource,
        rows: &[usize],
        search: &Search,
    ) -> Result<Vec<Vec<Candidate>>> {
        let Self { metadata, translator, injector, retriever } = self;
        let of_group = |rows: &[usize]| {
            let concepts = model.top_concepts(source, rows, &injector.settings)?;
            let inputs = injector.inputs(model, source, rows.iter().copied().zip(&concepts))?;
            let memory = injector.inject(&injector.encode(&inputs, None)?)?;
            let mut beams = translator.decode(injector.decoder(translator), &memory, search)?;
            let reranks = search.mbr_weight > 0.0 && search.beam > 1;
            if let Some(retriever) = retriever.as_ref().filter(|_| reranks) {
                let retrieved = retriever.retrieve(&source.batch(rows)?.frames)?;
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
