//! Beam search in which a `Guide` can rescore or forbid each word. A GPU finds each sentence's few
//! likeliest words, and the guide, which needs the corpus, sees only those.

use base::Result;
use candle_core::Tensor;
use nn::fused::with_values;
use nn::kernels::normaliser;
use rayon::prelude::*;

use super::gpu::Chooser;
use super::{Guide, Hypothesis, Rules, Stepper};
use crate::captioner::Search;
use crate::captioner::vocabulary::BOUNDARY;

/// A guided search rescores at least this many of each sentence's likeliest next words.
const GUIDED_WORDS: usize = 8;
/// Logits are scanned in blocks of this size, and a block with no candidate is skipped whole.
const BLOCK: usize = 32;

/// What may follow a sentence.
#[derive(Clone, Copy)]
enum Next<'a> {
    Logits(&'a [f32]),
    /// Some words, with the log-probabilities of the longer sentences.
    Shortlist(&'a [(u32, f32)]),
}

pub(super) fn search(
    stepper: &mut dyn Stepper,
    clips: usize,
    settings: &Search,
    rules: &Rules,
    guide: Guide,
) -> Result<Vec<Vec<Hypothesis>>> {
    let mut live = vec![vec![Hypothesis::default()]; clips];
    let mut finished: Vec<Vec<Hypothesis>> = vec![vec![]; clips];
    let device = &stepper.device();
    let chooser = nn::gpu::is_used(device).then(|| Chooser::new(rules, device)).transpose()?;
    let may_follow = |clip: usize, words: &[u32], next: u32| {
        let guide_permits = || guide.permits.is_none_or(|permits| permits(clip, words, next));
        rules.permits(words, next) && (next == BOUNDARY || guide_permits())
    };
    // The end of a sentence takes a step of its own.
    for _ in 0..=rules.most {
        let last_word = |sentence: &Hypothesis| sentence.words.last().copied().unwrap_or(BOUNDARY);
        let rows = live.iter().zip(0..).flat_map(|(beam, clip)| {
            beam.iter().map(move |sentence| (sentence.parent, last_word(sentence), clip))
        });
        let (parents, words, row_clips): (Vec<u32>, Vec<u32>, Vec<u32>) = rows.collect();
        if parents.is_empty() {
            break;
        }
        let (parents, words) = (Tensor::new(parents, device)?, Tensor::new(words, device)?);
        let logits = stepper.step(&parents, &words, &row_clips)?;
        let shortlists = chooser.as_ref().map(|chooser| {
            let sentences = Vec::from_iter(live.iter().flatten());
            let permits =
                |row: usize, next| may_follow(row_clips[row] as usize, &sentences[row].words, next);
            chooser.shortlists(&sentences, &logits, GUIDED_WORDS.max(settings.beam), permits)
        });
        let mut extend = |rows: Vec<Next>| {
            let beams = live.par_iter_mut().zip(&mut finished).enumerate();
            beams.for_each(|(clip, (beam, finished))| {
                let first = row_clips.partition_point(|&other| (other as usize) < clip);
                let rows = beam.iter().zip(rows[first..].iter().copied().zip(first as u32..));
                let may_follow = |words: &[u32], next: u32| may_follow(clip, words, next);
                let width = settings.beam - finished.len();
                let best = if settings.guided {
                    let tried = rows.flat_map(|row| {
                        let per_row = GUIDED_WORDS.max(width / beam.len());
                        best_continuations([row].into_iter(), per_row, rules.most, &may_follow)
                    });
                    let scored = tried.map(|next| (next.score(clip, settings, guide), next));
                    let mut scored = Vec::from_iter(scored);
                    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
                    scored.into_iter().take(width).map(|entry| entry.1).collect()
                } else {
                    best_continuations(rows, width, rules.most, &may_follow)
                };
                let (ended, going): (Vec<_>, Vec<_>) =
                    best.into_iter().partition(|next| next.words.last() == Some(&BOUNDARY));
                finished.extend(ended);
                *beam = going;
            });
        };
        match shortlists.transpose()? {
            Some(lists) => extend(lists.iter().map(|list| Next::Shortlist(list)).collect()),
            None => with_values([&logits], |[all]| {
                extend(all.chunks_exact(all.len() / row_clips.len()).map(Next::Logits).collect());
            })?,
        }
    }
    Ok(finished)
}

/// The `width` likeliest one-word extensions. Each sentence comes with what may follow, and its row.
fn best_continuations<'a, 'b>(
    beam: impl Iterator<Item = (&'a Hypothesis, (Next<'b>, u32))>,
    width: usize,
    most_words: usize,
    may_follow: &impl Fn(&[u32], u32) -> bool,
) -> Vec<Hypothesis> {
    let mut best: Vec<(f32, &Hypothesis, u32, u32)> = Vec::with_capacity(width + 1);
    for (hypothesis, (next, row)) in beam {
        let offer = |best: &mut Vec<(f32, _, _, _)>, word: u32, total: f32| {
            let has_room = best.len() < width || best.last().is_some_and(|worst| total > worst.0);
            if has_room && may_follow(&hypothesis.words, word) {
                let rank = best.partition_point(|entry| entry.0 >= total);
                best.insert(rank, (total, hypothesis, word, row));
                best.truncate(width);
            }
        };
        let logits = match next {
            Next::Logits(logits) => logits,
            Next::Shortlist(words) => {
                words.iter().for_each(|&(word, total)| offer(&mut best, word, total));
                continue;
            }
        };
        let base = hypothesis.log_probability - normaliser(logits);
        if hypothesis.words.len() >= most_words {
            // It can only end, and asking of every other word would be slow.
            offer(&mut best, BOUNDARY, base + logits[BOUNDARY as usize]);
            continue;
        }
        for (block, first) in logits.chunks(BLOCK).zip((0..).step_by(BLOCK)) {
            // Without an early exit, the comparison is vectorised.
            if let Some(&(worst, ..)) = best.last().filter(|_| best.len() == width)
                && !block.iter().fold(false, |any, logit| any | (base + logit > worst))
            {
                continue;
            }
            block
                .iter()
                .zip(first..)
                .for_each(|(logit, word)| offer(&mut best, word, base + logit));
        }
    }
    let extend = |(log_probability, last, word, parent): (f32, &Hypothesis, u32, u32)| Hypothesis {
        words: [&last.words[..], &[word]].concat(),
        log_probability,
        parent,
    };
    best.into_iter().map(extend).collect()
}
