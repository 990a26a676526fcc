//! Captions in an added language: directly, or by translating the run's own.

use rayon::prelude::*;

use super::{Description, Injector, LanguageFolder, TargetPool, Translator};
use crate::captioner::{CaptionerSettings, Found};
use crate::events::{Event, Events};
use crate::features::{ClipSource, StreamKind};
use crate::metrics::words_of;
use crate::model::{Candidate, Model, Voice};
use crate::text::language::Language;
use crate::{Error, Result, storage};

/// Clips that one thread captions at a time.
const GROUP: usize = 32;
/// A translation may need more words than the caption had.
const MOST_WORDS: usize = 40;

/// How a caption reaches another language.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Route {
    /// From the clip straight into the translator's decoder, with no sentence in between.
    #[default]
    Direct,
    /// The run's own caption, translated. It is the baseline.
    Pipeline,
}

#[derive(Clone, Copy)]
pub(crate) struct Speaker<'a> {
    pub(crate) description: &'a Description,
    pub(crate) translator: &'a Translator,
    /// `None` for the pipeline.
    pub(crate) injector: Option<&'a Injector>,
    pub(crate) pool: Option<&'a TargetPool>,
}

struct Loaded {
    description: Description,
    translator: Translator,
    injector: Option<Injector>,
    pool: Option<TargetPool>,
}

impl Speaker<'_> {
    /// The language's own settings, but for those that the model's user has set.
    fn search(&self, model: &Model) -> CaptionerSettings {
        let (own, given) = (&self.description.settings, &model.settings.captioner);
        let (beam, length_penalty) = match self.injector {
            Some(_) => (own.injection.beam, 1.0),
            None => (own.translator.beam, 0.6),
        };
        let is_set = |name: &str| model.changed.contains(&format!("captioner.{name}"));
        CaptionerSettings {
            beam: if is_set("beam") && given.beam > 0 { given.beam } else { beam },
            pool_weight: if is_set("pool_weight") {
                given.pool_weight
            } else {
                own.injection.pool_weight
            },
            length_penalty: if is_set("length_penalty") {
                given.length_penalty
            } else {
                length_penalty
            },
            max_words: if is_set("max_words") { given.max_words } else { MOST_WORDS },
            ..given.clone()
        }
    }

    pub(crate) fn candidates(
        &self,
        model: &Model,
        source: ClipSource,
        rows: &[usize],
    ) -> Result<Vec<Vec<Candidate>>> {
        let search = self.search(model);
        let beams = match self.injector {
            Some(injector) => {
                let groups = rows
                    .par_chunks(GROUP)
                    .with_max_len(1)
                    .map(|rows| self.direct(injector, (model, source), rows, &search));
                groups.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect()
            }
            None => {
                let captions = model.captions_of(source, rows)?.1;
                self.translator.translate(
                    &Vec::from_iter(captions.iter().map(|found| found[0].caption.as_str())),
                    &search,
                )?
            }
        };
        Ok(beams
            .into_iter()
            .map(|beam: Vec<Found<String>>| beam.into_iter().map(Candidate::of).collect())
            .collect())
    }

    pub(crate) fn best(
        &self,
        model: &Model,
        source: ClipSource,
        rows: &[usize],
    ) -> Result<Vec<String>> {
        let mut best = Vec::new();
        for rows in rows.chunks(crate::stages::BATCH) {
            best.extend(
                self.candidates(model, source, rows)?
                    .into_iter()
                    .map(|mut found| found.swap_remove(0).caption),
            );
        }
        Ok(best)
    }

    fn direct(
        &self,
        injector: &Injector,
        (model, source): (&Model, ClipSource),
        rows: &[usize],
        search: &CaptionerSettings,
    ) -> Result<Vec<Vec<Found<String>>>> {
        let concepts = model.top_concepts(source, rows, &injector.settings)?;
        let inputs = injector.inputs((model, source), rows.iter().copied().zip(&concepts))?;
        let memory = injector.inject(&injector.encode(&inputs, None)?)?;
        let mut beams =
            self.translator.write(injector.decoder(self.translator), &memory, search)?;
        if let Some(pool) = self.pool.filter(|_| search.pool_weight > 0.0 && search.beam > 1) {
            for (beam, pool) in beams.iter_mut().zip(pool.pools(&source.batch(rows)?.frames)?) {
                for found in beam.iter_mut() {
                    found.score += search.pool_weight
                        * pool.agreement(&words_of(&found.words, &self.description.language));
                }
                beam.sort_by(|a, b| b.score.total_cmp(&a.score));
            }
        }
        Ok(beams)
    }
}

impl Loaded {
    fn speaker(&self) -> Speaker<'_> {
        let Self { description, translator, injector, pool } = self;
        Speaker { description, translator, injector: injector.as_ref(), pool: pool.as_ref() }
    }
}

impl Voice for Loaded {
    fn candidates(
        &self,
        model: &Model,
        source: ClipSource,
        rows: &[usize],
    ) -> Result<Vec<Vec<Candidate>>> {
        self.speaker().candidates(model, source, rows)
    }

    fn is_direct(&self) -> bool {
        self.injector.is_some()
    }

    fn translate(&self, model: &Model, captions: &[&str]) -> Result<Vec<Vec<Candidate>>> {
        let search = Speaker { injector: None, ..self.speaker() }.search(model);
        let beams = self.translator.translate(captions, &search)?.into_iter();
        Ok(beams.map(|beam| beam.into_iter().map(Candidate::of).collect()).collect())
    }

    fn beam(&self, model: &Model) -> usize {
        self.speaker().search(model).beam
    }

    fn streams(&self) -> Option<&[StreamKind]> {
        self.injector.as_ref().map(|injector| &injector.streams[..])
    }
}

impl Model {
    /// The tags of the languages that it can caption in: its own, and then those that
    /// [`transfer`](crate::transfer()) added.
    pub fn languages(&self) -> Vec<String> {
        let own = self.settings.captioner.language.clone();
        [own].iter().chain(&LanguageFolder::all(self.run())).map(Language::to_string).collect()
    }

    /// From now on, captions are in this language, with its case, spacing and punctuation.
    ///
    /// # Errors
    ///
    /// If it is not among its [`languages`](Self::languages), or a pretrained translator cannot be had.
    pub fn speak(
        &mut self,
        language: &str,
        route: Route,
        mut on_event: impl FnMut(&Event),
    ) -> Result<()> {
        let language: Language = language.parse()?;
        if language == self.settings.captioner.language {
            self.voice = None;
            return Ok(());
        }
        let folder = LanguageFolder::new(self.run(), &language);
        if !folder.is_finished() {
            let fix = if folder.is_begun() {
                "finish it by its".into()
            } else {
                format!("it has {}; add it with", self.languages().join(", "))
            };
            let problem = format!(
                "this run cannot caption in {language} yet: {fix} `capsprout transfer --to {language}`"
            );
            return Err(Error::in_file(self.run(), problem));
        }
        let (description, device) = (folder.description()?, self.concepts.parameters.device());
        let named = if self.changed.contains("translator.model") {
            &self.settings.translator.model
        } else {
            ""
        };
        let translator = Translator::load(&folder.0, named, device, &mut Events(&mut on_event))?;
        let (mut injector, mut pool) = (None, None);
        if route == Route::Direct {
            let (own, weights) = (
                injector.insert(Injector::new(self, &translator, &description)?),
                folder.weights(),
            );
            own.restore(&storage::read_tensors(&weights)?)
                .map_err(|cause| storage::damaged(&weights, cause))?;
            pool = description
                .has_pool
                .then(|| TargetPool::load(&folder.0, self, &description))
                .transpose()?;
        }
        self.voice = Some(Box::new(Loaded { description, translator, injector, pool }));
        Ok(())
    }
}
