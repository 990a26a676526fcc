//! Measures a language and stores what was found: at the end of its transfer, and again after a
//! round of steering or with a new glossary.

use base::{Error, Result, examples};
use english::language::Language;
use metrics::cider;

use crate::encoders::features::ClipSource;
use crate::job::{Checkpoints, Events, StageId, ranks};
use crate::model::CaptionModel;
use crate::refine::Validation;
use crate::run::LanguageFolder;
use crate::transfer::{
    Bridge, Coverage, Dictionary, InjectionClip, InjectionData, LanguageMetadata, Showcase,
    TargetDecoder, Translator, best_captions, spread,
};

/// At most so many clips, and one in so many, are held out of the direct route's training.
const MOST_HELD_OUT: usize = 100;
const ONE_IN: usize = 10;
/// The most of the run's sentences that are translated to learn a translator's words.
const MOST_SAID: usize = 2000;

pub(super) struct Review<'a> {
    pub(super) folder: &'a LanguageFolder,
    pub(super) model: &'a CaptionModel,
    pub(super) source: ClipSource<'a>,
    pub(super) clips: Vec<InjectionClip>,
    pub(super) validation: Option<Validation>,
    /// The run's round of steering.
    pub(super) round: usize,
}

/// Which of so many clips are held out, by their index. Of a few clips, none is.
pub(super) fn held_out(clips: usize) -> impl Fn(usize) -> bool {
    let step = clips.div_ceil(MOST_HELD_OUT).max(ONE_IN);
    move |index| clips >= 5 * ONE_IN && index % step == step - 1
}

impl Review<'_> {
    pub(super) fn data<'a>(
        &'a self,
        clips: &'a [InjectionClip],
        metadata: &'a LanguageMetadata,
        checkpoints: &'a Checkpoints,
    ) -> InjectionData<'a> {
        InjectionData { model: self.model, source: self.source, metadata, clips, checkpoints }
    }

    /// Some of the sentences that the run teaches its clips, and those of its classes' names.
    pub(super) fn said(&self) -> Vec<String> {
        let of_names =
            self.model.class_names().into_iter().map(|name| name.phrase.sentences().swap_remove(0));
        spread(self.clips.iter().flat_map(|clip| &clip.sentences), MOST_SAID)
            .into_iter()
            .chain(of_names)
            .collect()
    }

    /// From the translator's own translations of what the run says.
    pub(super) fn dictionary_of(
        &self,
        translator: &Translator,
        bridge: Option<&Bridge>,
        events: &mut Events,
    ) -> Result<Dictionary> {
        let said = self.said();
        let sentences = Vec::from_iter(said.iter().map(String::as_str));
        let translations = translator.translate_all(
            StageId::SaidTranslations,
            &self.folder.checkpoints(),
            &sentences,
            events,
        )?;
        let pairs = Vec::from_iter(said.iter().cloned().zip(translations).map(Into::into));
        let confirmed = bridge.map(|bridge| bridge.confirmed(&pairs, events)).transpose()?;
        Ok(Dictionary::fit(&confirmed.unwrap_or(pairs), translator.languages(), 1))
    }

    /// Fills in the language's figures.
    pub(super) fn measure(&self, target: &mut TargetDecoder, events: &mut Events) -> Result<()> {
        let Self { model, source, clips, .. } = self;
        events.stage("comparing its captions with the run's own", 0);
        let is_held_out = held_out(clips.len());
        let mut chosen = Vec::from_iter((0..clips.len()).filter(|&index| is_held_out(index)));
        // A translator has seen no clip, so any will do.
        if chosen.is_empty() || target.injector.is_none() {
            chosen = (0..clips.len()).step_by(clips.len().div_ceil(2 * MOST_HELD_OUT)).collect();
        }
        let compared = target.compare(
            model,
            *source,
            &Vec::from_iter(chosen.iter().map(|&index| clips[index].row)),
        )?;
        let routes = [compared.direct.as_deref(), Some(&compared.pipeline[..])];
        target.metadata.fidelity =
            routes.map(|spoken| Some(target.fidelity(model, &compared.own, spoken?)));
        if let Some(Validation { rows, references }) = &self.validation {
            let compared = target.compare(model, *source, rows)?;
            let routes =
                [compared.direct.as_ref().unwrap_or(&compared.pipeline), &compared.pipeline];
            target.metadata.validation = Some(
                routes.map(|own| cider(&best_captions(own), references, &target.metadata.language)),
            );
        }
        let lacking = Coverage::new(&target.checker, model, &self.said()).lacking_classes();
        (target.metadata.lacking_classes, target.metadata.round) = (lacking, self.round);
        Ok(())
    }

    /// Stores all but the language's weights.
    pub(super) fn save(&self, target: &TargetDecoder, events: &mut Events) -> Result<()> {
        let TargetDecoder { metadata, checker, translator, .. } = target;
        let (folder, said) = (self.folder, self.said());
        Showcase::new(&self.data(&self.clips, metadata, &folder.checkpoints()), target)?
            .save(&folder.0)?;
        checker.dictionary.save(&folder.0)?;
        checker.glossary.save(&folder.0)?;
        self.draft(&Coverage::new(checker, self.model, &said), Some(translator))?;
        if let lacking @ [_, ..] = &metadata.lacking_classes[..] {
            let (count, lacking, draft) = (lacking.len(), examples(lacking), folder.draft());
            let problem = match translator.is_pretrained() {
                true => format!(
                    "the translations of {count} classes could not be confirmed ({lacking})"
                ),
                false => format!(
                    "the text does not mention {count} classes ({lacking}), so their captions stay untranslated"
                ),
            };
            events.warn(format!(
                "{problem}; give them in {}, and name that with --glossary",
                draft.display()
            ));
        }
        folder.save(metadata)
    }

    /// A draft that is there may have been filled in, and is left alone.
    fn draft(&self, coverage: &Coverage, translator: Option<&Translator>) -> Result<()> {
        let path = self.folder.draft();
        if self.model.classes.is_none() || ranks::leaders(path.exists())? {
            return Ok(());
        }
        coverage.write_draft(&path, translator)
    }

    /// The error for a language that cannot be added, with the text that would mend it.
    pub(super) fn refusal(
        &self,
        obstacle: &str,
        coverage: &Coverage,
        translator: Option<&Translator>,
        language: &Language,
    ) -> Result<Error> {
        self.draft(coverage, translator)?;
        let mut fixes = Vec::from_iter(self.model.classes.as_ref().map(|_| {
            format!(
                "give each class its translation in {} and name that with --glossary",
                self.folder.draft().display()
            )
        }));
        fixes.push(match coverage.lacking_words() {
            words if words.is_empty() => "give more text that resembles the captions".into(),
            words => format!("give text that has these words in {language}: {words}"),
        });
        Ok(Error::Invalid(format!("{language} was not added: {obstacle}; {}", fixes.join(", or "))))
    }
}
