//! Beam search by the kernels in `cuda/beam.cuh`. The host queues word after word without waiting.

use base::Result;
use candle_core::{DType, Tensor};
use nn::gpu;

use super::{Hypothesis, Rules, Stepper};
use crate::captioner::vocabulary::BOUNDARY;

/// How often the host checks whether every sentence has ended.
const WORDS_BETWEEN_CHECKS: usize = 8;

pub(super) fn search(
    stepper: &mut dyn Stepper,
    clips: usize,
    beam: usize,
    rules: &Rules,
) -> Result<Vec<Vec<Hypothesis>>> {
    let (device, rows, Rules { least, most, .. }) = (&stepper.device(), clips * beam, rules);
    let numbers = |count: usize| Tensor::zeros(count, DType::U32, device);
    let new_beams =
        || Ok::<_, base::Error>((numbers(rows * (most + 1))?, gpu::zeros(rows, device)?));
    let subwords = rules.subwords.as_ref();
    let (least_words, most_words) =
        subwords.map_or((0, 0), |own| (own.least_words, own.most_words));
    let traits = rules.can_end.iter().enumerate().map(|(word, &can_end)| {
        u32::from(can_end) | u32::from(subwords.is_some_and(|own| own.starts_word[word])) << 1
    });
    let traits = Tensor::from_iter(traits, device)?;
    let row_clips = Vec::from_iter((0..rows).map(|row| (row / beam) as u32));

    let (live, ended) = (Tensor::ones(clips, DType::U32, device)?, numbers(clips)?);
    let (ended_sentences, ended_totals) = new_beams()?;
    let (mut sentences, mut totals) = new_beams()?;
    let (parents, words) = (numbers(rows)?, numbers(rows)?);
    let (next_words, next_totals) = (numbers(rows * beam)?, gpu::zeros(rows * beam, device)?);
    for length in 0..=*most {
        let logits = stepper.step(&parents, &words, &row_clips)?;
        let vocabulary = logits.dim(1)?;
        let sizes: [&dyn gpu::Argument; 7] =
            [&beam, &vocabulary, &length, least, most, &least_words, &most_words];
        let inputs = [&traits, &live, &sentences, &totals, &logits];
        gpu::for_rows("best_words", rows, &sizes, &inputs, &[&next_words, &next_totals])?;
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
