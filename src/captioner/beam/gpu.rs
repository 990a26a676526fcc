//! Beam search by the kernels in `cuda/beam.cuh`.

use std::iter::repeat;

use base::Result;
use candle_core::{DType, Device, Tensor};
use nn::gpu;

use super::{Hypothesis, Rules, Stepper};
use crate::captioner::vocabulary::BOUNDARY;

/// How often the host checks whether every sentence has ended.
const WORDS_BETWEEN_CHECKS: usize = 8;
/// Fills a row's list once the rules leave it no more words.
const NO_WORD: u32 = u32::MAX;

/// The rules, with each word's flags on the device.
pub(super) struct Chooser<'a> {
    rules: &'a Rules,
    traits: Tensor,
}

/// Sentences of one `length`: `beam` rows for each clip, of which the first `live` are in use.
struct Beams<'a> {
    beam: usize,
    length: usize,
    live: &'a Tensor,
    sentences: &'a Tensor,
    totals: &'a Tensor,
}

impl<'a> Chooser<'a> {
    pub(super) fn new(rules: &'a Rules, device: &Device) -> Result<Self> {
        let starts_word =
            |word: usize| rules.subwords.as_ref().is_some_and(|own| own.starts_word[word]);
        let flags = |(word, &can_end)| u32::from(can_end) | u32::from(starts_word(word)) << 1;
        Ok(Self {
            rules,
            traits: Tensor::from_iter(rules.can_end.iter().enumerate().map(flags), device)?,
        })
    }

    /// Each live row's `count` likeliest next words, and the log-probabilities of the longer sentences.
    fn best_words(&self, beams: Beams, logits: &Tensor, count: usize) -> Result<[Tensor; 2]> {
        let (Rules { least, most, subwords, .. }, device) = (self.rules, logits.device());
        let (least_words, most_words) =
            subwords.as_ref().map_or((0, 0), |own| (own.least_words, own.most_words));
        let (Beams { beam, length, live, sentences, totals }, (rows, vocabulary)) =
            (beams, logits.dims2()?);
        let sizes: [&dyn gpu::Argument; 8] =
            [&beam, &count, &vocabulary, &length, least, most, &least_words, &most_words];
        let found =
            [Tensor::zeros(rows * count, DType::U32, device)?, gpu::zeros(rows * count, device)?];
        let inputs = [&self.traits, live, sentences, totals, logits];
        gpu::for_rows("best_words", rows, &sizes, &inputs, &found.each_ref())?;
        Ok(found)
    }

    /// For each of the `sentences`, its likeliest next words that `permits(row, word)` allows: at
    /// least `needed`, if there are so many. Only these leave the device.
    pub(super) fn shortlists(
        &self,
        sentences: &[&Hypothesis],
        logits: &Tensor,
        needed: usize,
        permits: impl Fn(usize, u32) -> bool,
    ) -> Result<Vec<Vec<(u32, f32)>>> {
        let (device, room) = (logits.device(), self.rules.most + 1);
        let padded =
            sentences.iter().flat_map(|own| own.words.iter().copied().chain(repeat(0)).take(room));
        let (length, words) = (sentences[0].words.len(), &Tensor::from_iter(padded, device)?);
        let totals = &Tensor::from_iter(sentences.iter().map(|own| own.log_probability), device)?;
        let (live, mut count) = (&Tensor::ones(sentences.len(), DType::U32, device)?, needed);
        loop {
            let beams = Beams { beam: 1, length, live, sentences: words, totals };
            let [words, totals] = self.best_words(beams, logits, count)?;
            let found = Vec::from_iter(words.to_vec1::<u32>()?.into_iter().zip(totals.to_vec1()?));
            let shortlist = |(row, found): (usize, &[(u32, f32)])| {
                let allowed = found.iter().filter(|next| next.0 != NO_WORD && permits(row, next.0));
                let allowed = Vec::from_iter(allowed.copied());
                (allowed.len() >= needed || found[count - 1].0 == NO_WORD).then_some(allowed)
            };
            match found.chunks(count).enumerate().map(shortlist).collect() {
                Some(lists) => return Ok(lists),
                None => count *= 2,
            }
        }
    }
}

/// A search without a guide. The host queues word after word without waiting.
pub(super) fn search(
    stepper: &mut dyn Stepper,
    clips: usize,
    beam: usize,
    rules: &Rules,
) -> Result<Vec<Vec<Hypothesis>>> {
    let (device, rows, Rules { most, .. }) = (&stepper.device(), clips * beam, rules);
    let numbers = |count: usize| Tensor::zeros(count, DType::U32, device);
    let new_beams =
        || Ok::<_, base::Error>((numbers(rows * (most + 1))?, gpu::zeros(rows, device)?));
    let chooser = Chooser::new(rules, device)?;
    let row_clips = Vec::from_iter((0..rows).map(|row| (row / beam) as u32));

    let (live, ended) = (Tensor::ones(clips, DType::U32, device)?, numbers(clips)?);
    let (ended_sentences, ended_totals) = new_beams()?;
    let (mut sentences, mut totals) = new_beams()?;
    let (parents, words) = (numbers(rows)?, numbers(rows)?);
    for length in 0..=*most {
        let logits = stepper.step(&parents, &words, &row_clips)?;
        let beams = Beams { beam, length, live: &live, sentences: &sentences, totals: &totals };
        let [next_words, next_totals] = chooser.best_words(beams, &logits, beam)?;
        let (earlier, taken) = (sentences, numbers(rows)?);
        (sentences, totals) = new_beams()?;
        let inputs = [&earlier, &next_words, &next_totals];
        let finished = [&taken, &live, &ended, &ended_sentences, &ended_totals];
        let outputs = [&finished[..], &[&sentences, &totals, &parents, &words]].concat();
        gpu::for_elements("extend_beams", clips, &[&beam, &length, most], &inputs, &outputs)?;
        let is_check_due = (length + 1).is_multiple_of(WORDS_BETWEEN_CHECKS);
        if is_check_due && live.to_vec1::<u32>()?.iter().all(|&rows| rows == 0) {
            break;
        }
    }

    let (sentences, totals) = (ended_sentences.to_vec1::<u32>()?, ended_totals.to_vec1::<f32>()?);
    let hypothesis = |row: usize| {
        let words = sentences[row * (most + 1)..].split_inclusive(|&word| word == BOUNDARY).next();
        let words = words.unwrap_or_default().to_vec();
        Hypothesis { words, log_probability: totals[row], parent: 0 }
    };
    let of_clip = |(clip, count): (usize, u32)| {
        (clip * beam..).take(count as usize).map(hypothesis).collect()
    };
    Ok(ended.to_vec1::<u32>()?.into_iter().enumerate().map(of_clip).collect())
}
