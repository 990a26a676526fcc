//! Beam search for many clips at once.

mod gpu;
mod host;
mod rules;
#[cfg(test)]
mod tests;

use base::{Error, Result};
use candle_core::{Device, Tensor};
use nn::fused::with_values;
use nn::kernels::normaliser;
use rayon::prelude::*;

use super::vocabulary::BOUNDARY;
pub(crate) use rules::{Rules, Search, SubwordRules};

/// A function of a clip's index in the batch, the words so far, and one more argument.
type Callback<'a, Argument, Output> = &'a (dyn Fn(usize, &[u32], Argument) -> Output + Sync);

/// Steers the search of each clip.
#[derive(Clone, Copy)]
pub(crate) struct Guide<'a> {
    /// Added to the score of some words. The flag says whether they are a whole sentence.
    pub(crate) bonus: Callback<'a, bool, f32>,
    /// Whether the given word may follow them.
    pub(crate) permits: Option<Callback<'a, u32, bool>>,
}

impl Guide<'_> {
    pub(crate) const NONE: Self = Self { bonus: &|_, _, _| 0.0, permits: None };
}

/// A decoder that advances a batch of sentences by one word.
pub(crate) trait Stepper {
    fn device(&self) -> Device;

    /// Row i continues row `parents[i]` of the last step (0 at the first) with `words[i]`, for
    /// clip `clips[i]`. Returns each row's logits of the next word.
    fn step(&mut self, parents: &Tensor, words: &Tensor, clips: &[u32]) -> Result<Tensor>;
}

/// Takes a step, and calls `read` with each row's logits on the CPU.
pub(super) fn with_logits<T>(
    stepper: &mut dyn Stepper,
    parents: &[u32],
    words: &[u32],
    clips: &[u32],
    read: impl FnOnce(Vec<&[f32]>) -> T,
) -> Result<T> {
    let device = &stepper.device();
    let (parents, words) = (Tensor::new(parents, device)?, Tensor::new(words, device)?);
    let logits = stepper.step(&parents, &words, clips)?.to_device(&Device::Cpu)?;
    Ok(with_values([&logits], |[all]| read(all.chunks_exact(all.len() / clips.len()).collect()))?)
}

pub(crate) struct Found<Words> {
    pub(crate) words: Words,
    pub(crate) log_probability: f32,
    /// log-probability / length^penalty + bonus
    pub(crate) score: f32,
}

impl<Words> Found<Words> {
    pub(crate) fn map<Other>(self, convert: impl FnOnce(Words) -> Other) -> Found<Other> {
        let Self { words, log_probability, score } = self;
        Found { words: convert(words), log_probability, score }
    }
}

#[derive(Clone, Default)]
struct Hypothesis {
    words: Vec<u32>,
    log_probability: f32,
    /// The row that predicted its last word.
    parent: u32,
}

impl Hypothesis {
    fn score(&self, clip: usize, settings: &Search, guide: Guide) -> f32 {
        let Self { words, log_probability, .. } = self;
        let prefix = words.strip_suffix(&[BOUNDARY]).unwrap_or(words);
        log_probability / (words.len() as f32).powf(settings.length_penalty)
            + (guide.bonus)(clip, prefix, prefix.len() < words.len())
    }
}

/// Each clip's sentences, the best first. There is at least one, and all keep to the `rules`. A
/// beam narrows as its sentences end. The guide's bonus ranks whole sentences and, if the search is
/// guided, their prefixes too.
pub(crate) fn search(
    stepper: &mut dyn Stepper,
    clips: usize,
    settings: &Search,
    rules: &Rules,
    guide: Guide,
) -> Result<Vec<Vec<Found<Vec<u32>>>>> {
    let needs_host = settings.guided || guide.permits.is_some();
    let finished = if nn::gpu::is_used(&stepper.device()) && !needs_host {
        gpu::search(stepper, clips, settings.beam, rules)?
    } else {
        host::search(stepper, clips, settings, rules, guide)?
    };
    let ranked = |(clip, finished): (usize, Vec<Hypothesis>)| {
        let found = |mut sentence: Hypothesis| {
            let score = sentence.score(clip, settings, guide);
            sentence.words.pop();
            Found { words: sentence.words, log_probability: sentence.log_probability, score }
        };
        let mut sentences: Vec<_> = finished.into_iter().map(found).collect();
        sentences.sort_by(|a, b| b.score.total_cmp(&a.score));
        let problem = "the captioner knows no word that can end a caption; \
                       train it on whole sentences, or ban fewer words";
        (!sentences.is_empty()).then_some(sentences).ok_or_else(|| Error::Invalid(problem.into()))
    };
    finished.into_par_iter().enumerate().map(ranked).collect()
}

/// The log-probability of each (clip's index in the batch, sentence). A clip's sentences often
/// begin alike, and share a row until they differ.
pub(super) fn force_decode(
    stepper: &mut dyn Stepper,
    sentences: &[(u32, Vec<u32>)],
) -> Result<Vec<f32>> {
    let mut totals = vec![0.0; sentences.len()];
    // The sentences that have not ended, each with its (clip, row in the last step, last word).
    let start = |(sentence, (clip, _)): (usize, &(u32, _))| (sentence, (*clip, 0, BOUNDARY));
    let mut live = Vec::from_iter(sentences.iter().enumerate().map(start));
    let mut position = 0;
    while !live.is_empty() {
        live.sort_unstable_by_key(|&(_, prefix)| prefix);
        let rows = Vec::from_iter(live.chunk_by(|a, b| a.1 == b.1));
        let (clips, parents, last): (Vec<_>, Vec<_>, Vec<_>) =
            rows.iter().map(|sharing| sharing[0].1).collect();
        let mut going = Vec::new();
        with_logits(stepper, &parents, &last, &clips, |logits| {
            for ((sharing, logits), row) in rows.iter().zip(logits).zip(0..) {
                let normaliser = normaliser(logits);
                for &(sentence, (clip, ..)) in *sharing {
                    let next = sentences[sentence].1.get(position).copied();
                    totals[sentence] += logits[next.unwrap_or(BOUNDARY) as usize] - normaliser;
                    going.extend(next.map(|word| (sentence, (clip, row, word))));
                }
            }
        })?;
        (live, position) = (going, position + 1);
    }
    Ok(totals)
}
