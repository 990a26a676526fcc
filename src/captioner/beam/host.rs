//! Beam search that chooses each word on the CPU, where a guide can have its say.

use base::Result;
use nn::kernels::{normaliser, vectorised};
use rayon::prelude::*;

use super::{Guide, Hypothesis, Rules, Stepper, with_logits};
use crate::captioner::Search;
use crate::captioner::vocabulary::BOUNDARY;

/// The likeliest next words of a sentence, among which a guide chooses.
const GUIDED_WORDS: usize = 8;
/// Words that are passed over at once if none of them is likely enough.
const BLOCK: usize = 32;

pub(super) fn search(
    stepper: &mut dyn Stepper,
    clips: usize,
    settings: &Search,
    rules: &Rules,
    guide: Guide,
) -> Result<Vec<Vec<Hypothesis>>> {
    let mut live = vec![vec![Hypothesis::default()]; clips];
    let mut finished: Vec<Vec<Hypothesis>> = vec![vec![]; clips];
    // The end of a sentence takes a step of its own.
    for _ in 0..=rules.most {
        let rows = live.iter().zip(0..).flat_map(|(beam, clip)| {
            beam.iter()
                .map(move |own| (own.parent, own.words.last().copied().unwrap_or(BOUNDARY), clip))
        });
        let (parents, words, row_clips): (Vec<u32>, Vec<u32>, Vec<u32>) = rows.collect();
        if parents.is_empty() {
            break;
        }
        with_logits(stepper, [&parents, &words, &row_clips], |rows| {
            live.par_iter_mut().zip(&mut finished).enumerate().for_each(
                |(clip, (beam, finished))| {
                    let first = row_clips.partition_point(|&other| (other as usize) < clip);
                    let rows = beam.iter().zip(rows[first..].iter().copied().zip(first as u32..));
                    let may_follow = |words: &[u32], next: u32| {
                        rules.permits(words, next)
                            && (next == BOUNDARY
                                || guide.permits.is_none_or(|permits| permits(clip, words, next)))
                    };
                    let width = settings.beam - finished.len();
                    let best = if settings.guided {
                        let tried = rows.flat_map(|row| {
                            best_continuations(
                                [row].into_iter(),
                                GUIDED_WORDS.max(width / beam.len()),
                                &may_follow,
                            )
                        });
                        let mut tried: Vec<_> =
                            tried.map(|next| (next.score(clip, settings, guide), next)).collect();
                        tried.sort_by(|a, b| b.0.total_cmp(&a.0));
                        tried.into_iter().take(width).map(|entry| entry.1).collect()
                    } else {
                        best_continuations(rows, width, &may_follow)
                    };
                    let (ended, going): (Vec<_>, Vec<_>) =
                        best.into_iter().partition(|next| next.words.last() == Some(&BOUNDARY));
                    finished.extend(ended);
                    *beam = going;
                },
            );
        })?;
    }
    Ok(finished)
}

fn best_continuations<'a, 'b>(
    beam: impl Iterator<Item = (&'a Hypothesis, (&'b [f32], u32))>,
    width: usize,
    may_follow: &impl Fn(&[u32], u32) -> bool,
) -> Vec<Hypothesis> {
    let mut best: Vec<(f32, &Hypothesis, u32, u32)> = Vec::with_capacity(width + 1);
    for (hypothesis, (logits, row)) in beam {
        let base = hypothesis.log_probability
            - vectorised(
                #[inline(always)]
                || normaliser(logits),
            );
        for (block, first) in logits.chunks(BLOCK).zip((0..).step_by(BLOCK)) {
            // Without an early exit, the comparison is vectorised.
            if let Some(&(worst, ..)) = best.last().filter(|_| best.len() == width)
                && !block.iter().fold(false, |any, logit| any | (base + logit > worst))
            {
                continue;
            }
            for (logit, word) in block.iter().zip(first..) {
                let total = base + logit;
                let has_room =
                    best.len() < width || best.last().is_some_and(|worst| total > worst.0);
                if has_room && may_follow(&hypothesis.words, word) {
                    best.insert(
                        best.partition_point(|entry| entry.0 >= total),
                        (total, hypothesis, word, row),
                    );
                    best.truncate(width);
                }
            }
        }
    }
    let extend = |(log_probability, last, word, parent): (f32, &Hypothesis, u32, u32)| Hypothesis {
        words: [&last.words[..], &[word]].concat(),
        log_probability,
        parent,
    };
    best.into_iter().map(extend).collect()
}
