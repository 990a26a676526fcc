//! Each clip's training sentences, in the run's language and in the target.

use base::Result;
use metrics::words_of;
use nn::fused::values;
use nn::kernels::unit_length;
use rayon::prelude::*;

use super::{Bridge, LanguageMetadata, TargetRetriever, Texts, Translator};
use crate::captioner::{Search, TopConcepts};
use crate::encoders::features::ClipSource;
use crate::job::{Checkpoints, Events, StageId};
use crate::model::CaptionModel;
use crate::refine::weight;
use crate::retrieval::Retrieved;

/// Retrieved candidates per native sentence, before reranking by the clip's translations.
const CANDIDATES: usize = 6;
/// The most anchors: translated sentences with known vectors in the frames' embedding space.
const MOST_ANCHORS: usize = 20_000;
/// With fewer, too few of the target language's words would get a vector.
const LEAST_ANCHORS: usize = 8000;

/// A training clip.
#[derive(Clone)]
pub(crate) struct InjectionClip {
    pub(crate) row: usize,
    pub(crate) concepts: TopConcepts,
    /// Its captions or pseudo sentences, the best first. Never empty.
    pub(crate) sentences: Vec<String>,
}

/// What every stage of injection works with.
#[derive(Clone, Copy)]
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
    pub(crate) fn translate_all(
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
            let beams = self.translate(batch, &search)?;
            Ok(beams.into_iter().map(|mut found| found.swap_remove(0).words).collect())
        })?;
        let index = |sentence: &str| {
            distinct.partition_point(|other| (other.len(), *other) < (sentence.len(), sentence))
        };
        Ok(sentences.iter().map(|sentence| best[index(sentence)].clone()).collect())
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
        let stage = StageId::ClipTranslations;
        let mut rest = translator.translate_all(stage, self.checkpoints, &all, events)?.into_iter();
        let of_clip = |clip: &InjectionClip| rest.by_ref().take(clip.sentences.len()).collect();
        Ok(self.clips.iter().map(of_clip).collect())
    }

    /// Sentences of the run's language, with vectors in the frames' space: the corpus's or,
    /// without a text tower, some clips' sentences with their clip's frame vector.
    pub(crate) fn pivot_anchors(&self) -> Result<(Vec<String>, Vec<f32>)> {
        let (model, width) = (self.model, self.model.metadata.backbone.frame_width);
        if let Some(text) = &model.text {
            return text.space.anchors(&model.corpus.sentences, LEAST_ANCHORS, MOST_ANCHORS);
        }
        let (mut anchors, mut vectors) = (Vec::new(), Vec::new());
        let count: usize = self.clips.iter().map(|clip| clip.sentences.len()).sum();
        for clip in self.clips.iter().step_by(count.div_ceil(MOST_ANCHORS)) {
            let frame = unit_length(values(&self.source.frames(&[clip.row])?)?, width);
            vectors.extend(frame.repeat(clip.sentences.len()));
            anchors.extend_from_slice(&clip.sentences);
        }
        Ok((anchors, vectors))
    }

    /// Fits the retriever to target sentences whose vectors are known: translations of the pivot
    /// anchors, and the sentences that the `bridge` maps there.
    pub(crate) fn retriever(
        &self,
        translator: &Translator,
        texts: &Texts,
        bridge: Option<&Bridge>,
        events: &mut Events,
    ) -> Result<Option<TargetRetriever>> {
        let (pivots, known) = self.pivot_anchors()?;
        let bridge = bridge.filter(|_| !texts.unpaired.is_empty());
        let mapped = bridge.map(|bridge| bridge.anchors(&pivots, &known, events)).transpose()?;
        let (mut anchors, mut vectors) = mapped.unwrap_or_default();
        // Mined pairs know no more than the bridge, and a pretrained translator is slow.
        if bridge.is_none() || !(texts.are_mined || translator.is_pretrained()) {
            let (stage, pivots) =
                (StageId::CorpusTranslations, Vec::from_iter(pivots.iter().map(String::as_str)));
            anchors.extend(translator.translate_all(stage, self.checkpoints, &pivots, events)?);
            vectors.extend(known);
        }
        events.stage("embedding the target language's sentences", 0);
        let paired = texts.pairs.iter().map(|pair| pair[1].clone()).collect();
        let sources = [texts.unpaired.clone(), paired, anchors.clone()];
        let candidates = sources.into_iter().find(|sentences| !sentences.is_empty());
        TargetRetriever::fit(candidates.unwrap_or_default(), anchors, &vectors, self)
    }

    pub(crate) fn target_sentences(
        &self,
        translator: &Translator,
        retriever: Option<&TargetRetriever>,
        translations: &[Vec<String>],
        events: &mut Events,
    ) -> Result<TargetSentences> {
        let (settings, language) = (&self.metadata.settings.injection, &self.metadata.language);
        let encode =
            |text: &str, weight: f32| Ok((translator.target.encode(&language.tidy(text))?, weight));
        let clips = Vec::from_iter(self.clips.iter().map(|clip| clip.row).zip(translations));
        let stage = StageId::TargetSentences;
        let sentences = self.checkpoints.in_batches(stage, &clips, events, |batch| {
            let Some(retriever) = retriever.filter(|_| settings.native_sentences > 0) else {
                let unweighted =
                    |texts: &[String]| texts.iter().map(|text| encode(text, 1.0)).collect();
                return batch.iter().map(|clip| unweighted(clip.1)).collect();
            };
            let rows = Vec::from_iter(batch.iter().map(|clip| clip.0));
            let retrieved = retriever.retrieve(&self.source.frames(&rows)?)?;
            let of_clip = |(retrieved, clip): (Retrieved, &(usize, &Vec<String>))| {
                let scored = self.scored_sentences(retriever, &retrieved, clip.1).into_iter();
                scored
                    .map(|(text, score)| encode(&text, weight(score, settings.preference)))
                    .collect()
            };
            retrieved.into_par_iter().zip(batch).map(of_clip).collect()
        })?;
        Ok(TargetSentences(sentences))
    }

    /// A clip's translations, and then its best retrieved sentences, each with its MBR utility.
    fn scored_sentences(
        &self,
        retriever: &TargetRetriever,
        retrieved: &Retrieved,
        translations: &[String],
    ) -> Vec<(String, f32)> {
        let (language, count) =
            (&self.metadata.language, self.metadata.settings.injection.native_sentences);
        let own = Vec::from_iter(translations.iter().map(|text| words_of(text, language)));
        let references = retriever.index.references_of(&own);
        let mut native: Vec<(String, f32)> = Vec::new();
        for (words, utility) in retrieved.typical(CANDIDATES * count, |_| true) {
            native.push((retriever.spelt(words).into(), utility + references.utility(words) / 2.0));
        }
        native.sort_by(|a, b| b.1.total_cmp(&a.1));
        native.truncate(count);
        // Translations share their translator's habits, so they agree more than people's sentences do.
        let consensus = own.iter().zip(retriever.index.consensus(&own));
        let scores = consensus.map(|(words, consensus)| retrieved.utility(words) + consensus / 4.0);
        translations.iter().cloned().zip(scores).chain(native).collect()
    }
}
