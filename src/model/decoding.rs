//! From a clip's trees to its captions: beam search, MBR reranking, and the user's rules.

use base::Result;
use rayon::prelude::*;

use super::{Analysis, Candidate, CaptionModel};
use crate::captioner::{Found, Guide, Inputs, Search};
use crate::concepts::classes::Topic;
use crate::encoders::features::ClipSource;
use crate::retrieval::{Retrieved, TEXT_TRUST};

impl Candidate {
    pub(crate) fn of(Found { words, score, log_probability }: Found<String>) -> Self {
        Self { caption: words, score, log_probability }
    }
}

/// What the decoder made of a batch.
pub(super) struct Drafts<'a> {
    pub(super) inputs: Inputs,
    /// Each clip's centred mean frame.
    pub(super) frames: Vec<Vec<f32>>,
    /// Each clip's retrieved sentences, if the search needed them.
    pub(super) retrieved: Vec<Option<Retrieved<'a>>>,
    /// Each clip's captions, the best first.
    pub(super) beams: Vec<Vec<Found<String>>>,
}

impl CaptionModel {
    /// The decoder's own captions for a batch, before any revision: each clip's, the best first.
    pub(crate) fn decode<'a>(
        &self,
        source: ClipSource,
        rows: &[usize],
        analyses: impl IntoIterator<Item = &'a Analysis>,
        search: &Search,
    ) -> Result<Vec<Vec<Candidate>>> {
        let beams = self.drafts(source, rows, analyses, search)?.beams.into_iter();
        Ok(beams.map(|beam| beam.into_iter().map(Candidate::of).collect()).collect())
    }

    pub(super) fn drafts<'a>(
        &self,
        source: ClipSource,
        rows: &[usize],
        analyses: impl IntoIterator<Item = &'a Analysis>,
        search: &Search,
    ) -> Result<Drafts<'_>> {
        let analyses: Vec<&Analysis> = analyses.into_iter().collect();
        let (corpus, settings, batch) = (&self.corpus, &self.settings, source.batch(rows)?);
        let inputs = self.inputs(source, rows, &batch, analyses.iter().copied())?;
        let trust = if self.text.is_some() { TEXT_TRUST } else { 1.0 };
        let weight = trust * search.mbr_weight;
        let retrieved = |analysis: &&Analysis| {
            let is_needed = weight > 0.0 || analysis.topic != Topic::Open;
            is_needed.then(|| corpus.retrieve(&analysis.lifts, &analysis.nearest))
        };
        let all_retrieved: Vec<Option<Retrieved>> = analyses.par_iter().map(retrieved).collect();
        let spelt = |words: &[u32]| -> Vec<&str> {
            words.iter().map(|&word| self.captioner.vocabulary.word(word)).collect()
        };
        let bonus = |clip: usize, words: &[u32], is_whole: bool| {
            let Some(retrieved) = &all_retrieved[clip] else { return 0.0 };
            let numbers: Vec<_> =
                words.iter().map(|&word| self.corpus_words[word as usize]).collect();
            let is_checked = is_whole && settings.captioner.language.is_english();
            let cost = if is_checked { self.proofreader().error_cost(&spelt(words)) } else { 0.0 };
            weight * retrieved.utility_of(&numbers, is_whole) * retrieved.penalty(cost)
        };
        let permits = |clip: usize, words: &[u32], next: u32| {
            let rules = self.rules(analyses[clip]);
            !rules.has_bans() || rules.permits(&spelt(&[words, &[next]].concat()), self.names())
        };
        let has_bans = analyses.iter().any(|analysis| self.rules(analysis).has_bans());
        let guide = Guide { bonus: &bonus, permits: if has_bans { Some(&permits) } else { None } };
        let mut beams = self.captioner.captions(&inputs, search, guide)?;
        let clips =
            Vec::from_iter(analyses.iter().copied().zip(all_retrieved.iter().map(Option::as_ref)));
        self.keep_to_topics(&mut beams, &clips, &inputs, search, weight)?;
        self.obey(&mut beams, &analyses, &inputs, search)?;
        Ok(Drafts { inputs, frames: batch.frames.to_vec2()?, retrieved: all_retrieved, beams })
    }

    /// Keeps the captions that meet the most of a clip's pins. Corrected sentences, or else trees'
    /// sentences that meet more pins, replace the beam, and are ranked by forced decoding.
    fn obey(
        &self,
        beams: &mut [Vec<Found<String>>],
        analyses: &[&Analysis],
        inputs: &Inputs,
        search: &Search,
    ) -> Result<()> {
        let (names, mut forced) = (self.names(), Vec::new());
        let fits = |sentence: &&String| {
            (search.min_words..=search.max_words).contains(&sentence.split(' ').count())
        };
        for ((beam, analysis), clip) in beams.iter_mut().zip(analyses).zip(0..) {
            let rules = self.rules(analysis);
            let mut sentences: Vec<&String> = rules.sentences.iter().filter(fits).collect();
            if sentences.is_empty() && !rules.pinned.is_empty() {
                *beam = rules.most_compliant(beam.drain(..), |found| &found.words, names);
                let violations =
                    |sentence: &str| rules.violations(sentence, names).unwrap_or(usize::MAX);
                let found = beam.first().map_or(usize::MAX, |found| violations(&found.words));
                let better = analysis
                    .sentences()
                    .filter(fits)
                    .filter(|sentence| violations(sentence) < found);
                sentences = rules.most_compliant(better, |sentence| sentence, names);
            }
            if !sentences.is_empty() {
                beam.clear();
                let sentences = sentences.into_iter().take(search.beam);
                forced.extend(sentences.map(|sentence| (clip, sentence.as_str())));
            }
        }
        if !forced.is_empty() {
            let scored = self.captioner.force_decode(inputs, &forced, search)?;
            for ((clip, _), found) in forced.iter().zip(scored) {
                let beam = &mut beams[*clip as usize];
                beam.insert(beam.partition_point(|other| other.score >= found.score), found);
            }
        }
        Ok(())
    }
}
