//! From a clip's trees to its captions: the search, the pool's choice, and the user's rules.

use rayon::prelude::*;

use super::{Candidate, Model, Reading};
use crate::Result;
use crate::captioner::{CaptionerSettings, Found, Guide, Inputs};
use crate::classes::Topic;
use crate::features::ClipSource;
use crate::trees::Pool;

impl Candidate {
    pub(crate) fn of(Found { words, score, log_probability }: Found<String>) -> Self {
        Self { caption: words, score, log_probability }
    }
}

impl Model {
    /// Captions a batch from its trees: each clip's candidates, the best first.
    pub(crate) fn write<'a>(
        &self,
        source: ClipSource,
        rows: &[usize],
        readings: impl IntoIterator<Item = &'a Reading>,
        search: &CaptionerSettings,
    ) -> Result<Vec<Vec<Candidate>>> {
        let readings: Vec<&Reading> = readings.into_iter().collect();
        let (corpus, settings) = (&self.corpus, &self.settings);
        let inputs = self.inputs((source, rows), &source.batch(rows)?, readings.iter().copied())?;
        let trust = if self.text.is_some() { settings.text.pool_trust } else { 1.0 };
        let weight = trust * settings.captioner.pool_weight;
        let pool = |reading: &&Reading| {
            let is_needed = weight > 0.0 || reading.topic != Topic::Open;
            is_needed.then(|| corpus.pool(&reading.lifts, &reading.nearest, &settings.trees))
        };
        let pools: Vec<Option<Pool>> = readings.par_iter().map(pool).collect();
        let spelt = |words: &[u32]| -> Vec<&str> {
            words.iter().map(|&word| self.captioner.vocabulary.word(word)).collect()
        };
        let bonus = |clip: usize, words: &[u32], is_whole: bool| {
            let Some(pool) = &pools[clip] else { return 0.0 };
            let numbers: Vec<_> =
                words.iter().map(|&word| self.corpus_words[word as usize]).collect();
            let slips = if is_whole && settings.captioner.language.is_english() {
                self.proofreader().slips(&spelt(words))
            } else {
                0.0
            };
            weight * pool.agreement_of(&numbers, is_whole) * (-settings.trees.caution * slips).exp()
        };
        let permits = |clip: usize, words: &[u32], next: u32| {
            let directions = self.directions(readings[clip]);
            !directions.has_bans()
                || directions.permits(&spelt(&[words, &[next]].concat()), self.names())
        };
        let has_bans = readings.iter().any(|reading| self.directions(reading).has_bans());
        let guide = Guide { bonus: &bonus, permits: if has_bans { Some(&permits) } else { None } };
        let mut beams = self.captioner.captions(&inputs, search, guide)?;
        let clips = Vec::from_iter(readings.iter().copied().zip(pools.iter().map(Option::as_ref)));
        self.keep_to_topics(&mut beams, &clips, &inputs, search, |clip, sentence| {
            pools[clip].as_ref().map_or(0.0, |pool| weight * self.agreement(pool, sentence))
        })?;
        self.obey(&mut beams, &readings, &inputs, search)?;
        Ok(beams.into_iter().map(|beam| beam.into_iter().map(Candidate::of).collect()).collect())
    }

    /// A whole sentence's agreement with a pool, lowered for its slips.
    pub(super) fn agreement(&self, pool: &Pool, sentence: &str) -> f32 {
        let slips = self.proofreader().slips(&Vec::from_iter(sentence.split(' ')));
        pool.agreement(sentence) * (-self.settings.trees.caution * slips).exp()
    }

    /// Keeps the captions that meet a clip's pins. If its trees' sentences meet more, or it has
    /// corrections, those are its captions, ranked by the decoder.
    fn obey(
        &self,
        beams: &mut [Vec<Found<String>>],
        readings: &[&Reading],
        inputs: &Inputs,
        search: &CaptionerSettings,
    ) -> Result<()> {
        let (names, mut dictated) = (self.names(), Vec::new());
        let fits = |sentence: &&String| {
            (search.min_words..=search.max_words).contains(&sentence.split(' ').count())
        };
        for ((beam, reading), clip) in beams.iter_mut().zip(readings).zip(0..) {
            let directions = self.directions(reading);
            let mut sentences: Vec<&String> = directions.sentences.iter().filter(fits).collect();
            if sentences.is_empty() && !directions.pinned.is_empty() {
                *beam = directions.obedient(beam.drain(..), |found| &found.words, names);
                let faults =
                    |sentence: &str| directions.faults(sentence, names).unwrap_or(usize::MAX);
                let found = beam.first().map_or(usize::MAX, |found| faults(&found.words));
                let better =
                    reading.sentences().filter(fits).filter(|sentence| faults(sentence) < found);
                sentences = directions.obedient(better, |sentence| sentence, names);
            }
            if !sentences.is_empty() {
                beam.clear();
                dictated.extend(
                    sentences
                        .into_iter()
                        .take(search.beam)
                        .map(|sentence| (clip, sentence.as_str())),
                );
            }
        }
        if !dictated.is_empty() {
            for ((clip, _), found) in
                dictated.iter().zip(self.captioner.dictate(inputs, &dictated, search)?)
            {
                let beam = &mut beams[*clip as usize];
                beam.insert(beam.partition_point(|other| other.score >= found.score), found);
            }
        }
        Ok(())
    }
}
