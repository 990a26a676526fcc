//! What each training clip is taught, in the run's language and in the target.

use base::Result;
use metrics::words_of;
use nn::fused::values;
use nn::kernels::unit_length;
use rayon::prelude::*;

use super::{LanguageMetadata, TargetRetriever, Texts, Translator};
use crate::captioner::{Search, TopConcepts};
use crate::encoders::features::ClipSource;
use crate::job::{Checkpoints, Events, StageId};
use crate::model::CaptionModel;
use crate::refine::weight;

/// Of a pool's typical sentences, a clip's translations choose among this many times as many.
const CANDIDATES: usize = 6;
/// The most sentences that are translated to place the target's words among the frames.
const MOST_ANCHORS: usize = 20_000;

/// A training clip.
pub(crate) struct InjectionClip {
    pub(crate) row: usize,
    pub(crate) concepts: TopConcepts,
    /// Its captions or pseudo sentences, the best first. Never empty.
    pub(crate) sentences: Vec<String>,
}

/// What every stage of injection works with.
pub(crate) struct InjectionData<'a> {
    pub(crate) model: &'a CaptionModel,
    pub(crate) source: ClipSource<'a>,
    pub(crate) metadata: &'a LanguageMetadata,
    pub(crate) clips: &'a [InjectionClip],
    pub(crate) checkpoints: &'a Checkpoints,
}

/// For each clip, target sentences with the weights by which they are drawn.
pub(crate) struct TargetSentences(pub(super) Vec<Vec<(Vec<u32>, f32)>>);

impl Translator {
    /// The best translation of each, as one stage.
    fn translate_all(
        &self,
        stage: StageId,
        checkpoints: &Checkpoints,
        sentences: &[&str],
        events: &mut Events,
    ) -> Result<Vec<String>> {
        let mut distinct = sentences.to_vec();
        distinct.sort_by_key(|sentence| (sentence.len(), *sentence));
        distinct.dedup();
        let beam = if self.sizes().is_some() { 2 } else { 1 };
        let search = Search { beam, length_penalty: 1.0, max_words: 60, ..Default::default() };
        let best = checkpoints.in_batches(stage, &distinct, events, |batch| {
            Ok(self
                .translate(batch, &search)?
                .into_iter()
                .map(|mut found| found.swap_remove(0).words)
                .collect())
        })?;
        let place = |sentence: &str| {
            distinct.partition_point(|other| (other.len(), *other) < (sentence.len(), sentence))
        };
        Ok(sentences.iter().map(|sentence| best[place(sentence)].clone()).collect())
    }
}

impl InjectionData<'_> {
    /// Each clip's sentences in the target language.
    pub(crate) fn translations(
        &self,
        translator: &Translator,
        events: &mut Events,
    ) -> Result<Vec<Vec<String>>> {
        let all: Vec<&str> =
            self.clips.iter().flat_map(|clip| &clip.sentences).map(String::as_str).collect();
        let mut translated = translator
            .translate_all(StageId::ClipTranslations, self.checkpoints, &all, events)?
            .into_iter();
        Ok(self
            .clips
            .iter()
            .map(|clip| translated.by_ref().take(clip.sentences.len()).collect())
            .collect())
    }

    /// Target sentences are placed among the frames by their words. Those learn their places from
    /// translations of the sentences that the text tower embedded or, without one, of the clips'.
    pub(crate) fn retriever(
        &self,
        translator: &Translator,
        texts: &Texts,
        translations: &[Vec<String>],
        events: &mut Events,
    ) -> Result<Option<TargetRetriever>> {
        let (model, width) = (self.model, self.model.metadata.backbone.frame_width);
        let rows: Vec<usize> = self.clips.iter().map(|clip| clip.row).collect();
        let (anchors, vectors) = match &model.text {
            Some(text) => {
                let (numbers, vectors) = text.sample()?;
                let sample = numbers
                    .iter()
                    .take(MOST_ANCHORS)
                    .map(|&number| model.corpus.sentences[number as usize].as_str());
                let sample: Vec<&str> = sample.collect();
                (
                    translator.translate_all(
                        StageId::CorpusTranslations,
                        self.checkpoints,
                        &sample,
                        events,
                    )?,
                    vectors[..sample.len() * width].to_vec(),
                )
            }
            None => {
                let (mut anchors, mut vectors) = (Vec::new(), Vec::new());
                let stride =
                    translations.iter().map(Vec::len).sum::<usize>().div_ceil(MOST_ANCHORS);
                for (&row, own) in rows.iter().zip(translations).step_by(stride) {
                    vectors.extend(
                        unit_length(values(&self.source.batch(&[row])?.frames)?, width)
                            .repeat(own.len()),
                    );
                    anchors.extend_from_slice(own);
                }
                (anchors, vectors)
            }
        };
        events.stage("placing the target language's sentences", 0);
        let paired = || texts.pairs.iter().map(|pair| pair[1].clone()).collect();
        let members = [texts.unpaired.clone()]
            .into_iter()
            .chain([paired(), anchors.clone()])
            .find(|all| !all.is_empty());
        TargetRetriever::fit(members.unwrap_or_default(), anchors, &vectors, self)
    }

    pub(crate) fn target_sentences(
        &self,
        translator: &Translator,
        pool: Option<&TargetRetriever>,
        translations: &[Vec<String>],
        events: &mut Events,
    ) -> Result<TargetSentences> {
        let (settings, language) = (&self.metadata.settings.injection, &self.metadata.language);
        let encoded = |(sentence, weight): (&str, f32)| {
            Ok((translator.target.encode(&language.tidy(sentence))?, weight))
        };
        let clips: Vec<(&InjectionClip, &Vec<String>)> =
            self.clips.iter().zip(translations).collect();
        let lessons =
            self.checkpoints.in_batches(StageId::TargetSentences, &clips, events, |batch| {
                let Some(target) = pool.filter(|_| settings.native_sentences > 0) else {
                    return batch
                        .iter()
                        .map(|clip| clip.1.iter().map(|text| encoded((text, 1.0))).collect())
                        .collect();
                };
                let rows: Vec<usize> = batch.iter().map(|clip| clip.0.row).collect();
                let of_clip = |(pool, (_, translations)): (_, &(_, &Vec<String>))| {
                    let pool: crate::retrieval::Retrieved = pool;
                    let own: Vec<String> =
                        translations.iter().map(|text| words_of(text, language)).collect();
                    let (of_own, among_own) =
                        (target.index.references_of(&own), target.index.consensus(&own));
                    let typical =
                        pool.typical(CANDIDATES * settings.native_sentences, |_| true).into_iter();
                    let mut native: Vec<(&str, f32)> = typical
                        .map(|(words, agreement)| {
                            (target.spelt(words), agreement + of_own.utility(words) / 2.0)
                        })
                        .collect();
                    native.sort_by(|a, b| b.1.total_cmp(&a.1));
                    native.truncate(settings.native_sentences);
                    // Translations share their translator's habits, so they agree more than people's sentences do.
                    let translated = translations.iter().zip(&own).zip(among_own);
                    let translated = translated.map(|((text, words), among)| {
                        (text.as_str(), pool.utility(words) + among / 4.0)
                    });
                    translated
                        .chain(native)
                        .map(|(text, agreement)| {
                            encoded((text, weight(agreement, settings.preference)))
                        })
                        .collect()
                };
                target
                    .retrieve(&self.source.batch(&rows)?.frames)?
                    .into_par_iter()
                    .zip(batch)
                    .map(of_clip)
                    .collect()
            })?;
        Ok(TargetSentences(lessons))
    }
}
