//! Beam search for many clips at once.

use super::CaptionerSettings;
use super::vocabulary::{BOUNDARY, UNKNOWN};
use crate::Result;

/// A decoder that advances a batch of sentences by one word.
pub(super) trait Stepper {
    /// Row i continues row `parents[i]` of the last step (0 at the first) with `words[i]`, for
    /// clip `clips[i]`. Returns each row's log-probabilities of the next word.
    fn step(&mut self, parents: &[u32], words: &[u32], clips: &[u32]) -> Result<Vec<f32>>;
}

/// Words, and their log-probability / length^penalty.
type Scored = (Vec<u32>, f32);

#[derive(Clone, Default)]
struct Hypothesis {
    words: Vec<u32>,
    log_probability: f32,
    /// The row that predicted its last word.
    parent: u32,
}

/// Each clip's sentences with their scores, the best first. There is at least one, and none is
/// empty. A beam narrows as its sentences end; if none ends, the unfinished ones are taken.
pub(super) fn search(
    stepper: &mut dyn Stepper,
    clips: usize,
    settings: &CaptionerSettings,
) -> Result<Vec<Vec<Scored>>> {
    let mut live = vec![vec![Hypothesis::default()]; clips];
    let mut finished: Vec<Vec<Hypothesis>> = vec![vec![]; clips];
    // The end of a sentence takes a step of its own.
    for _ in 0..=settings.max_words {
        let rows = || {
            live.iter()
                .zip(0..)
                .flat_map(|(beam, clip)| beam.iter().map(move |hypothesis| (clip, hypothesis)))
        };
        let (row_clips, parents): (Vec<u32>, Vec<u32>) =
            rows().map(|(clip, hypothesis)| (clip, hypothesis.parent)).unzip();
        if parents.is_empty() {
            break;
        }
        let words: Vec<u32> = rows()
            .map(|(_, hypothesis)| hypothesis.words.last().copied().unwrap_or(BOUNDARY))
            .collect();
        let scores = stepper.step(&parents, &words, &row_clips)?;
        let mut rows = scores.chunks_exact(scores.len() / parents.len()).zip(0..);
        for (beam, finished) in live.iter_mut().zip(&mut finished) {
            let best =
                best_continuations(beam.iter().zip(&mut rows), settings.beam - finished.len());
            let (ended, going): (Vec<_>, Vec<_>) =
                best.into_iter().partition(|next| next.words.last() == Some(&BOUNDARY));
            finished.extend(ended);
            *beam = going;
        }
    }
    let scored = |Hypothesis { words, log_probability, .. }| {
        let score = log_probability / (words.len() as f32).powf(settings.length_penalty);
        (
            words.into_iter().filter(|&word| word != BOUNDARY).take(settings.max_words).collect(),
            score,
        )
    };
    let ranked = |(finished, live): (Vec<Hypothesis>, Vec<Hypothesis>)| {
        let mut sentences: Vec<Scored> =
            if finished.is_empty() { live } else { finished }.into_iter().map(scored).collect();
        sentences.sort_by(|a, b| b.1.total_cmp(&a.1));
        sentences
    };
    Ok(finished.into_iter().zip(live).map(ranked).collect())
}

fn best_continuations<'a, 'b>(
    beam: impl Iterator<Item = (&'a Hypothesis, (&'b [f32], u32))>,
    width: usize,
) -> Vec<Hypothesis> {
    let mut best: Vec<(f32, &Hypothesis, u32, u32)> = Vec::with_capacity(width + 1);
    for (hypothesis, (scores, row)) in beam {
        for (score, word) in scores.iter().zip(0..) {
            let total = hypothesis.log_probability + score;
            let has_room = best.len() < width || best.last().is_some_and(|worst| total > worst.0);
            if has_room && word != UNKNOWN && !(word == BOUNDARY && hypothesis.words.is_empty()) {
                best.insert(
                    best.partition_point(|entry| entry.0 >= total),
                    (total, hypothesis, word, row),
                );
                best.truncate(width);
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

#[cfg(test)]
mod tests {
    use super::*;

    /// For each clip, the probabilities of the next word given the last.
    struct Bigrams(Vec<[[f32; 4]; 4]>);

    impl Stepper for Bigrams {
        fn step(&mut self, _: &[u32], words: &[u32], clips: &[u32]) -> Result<Vec<f32>> {
            Ok(words
                .iter()
                .zip(clips)
                .flat_map(|(&word, &clip)| self.0[clip as usize][word as usize].map(f32::ln))
                .collect())
        }
    }

    /// Word 2 is the likelier start, but word 3 the likelier sentence.
    const GARDEN_PATH: [[f32; 4]; 4] =
        [[0.3, 0.3, 0.25, 0.15], [0.25; 4], [0.4, 0.0, 0.3, 0.3], [0.98, 0.0, 0.01, 0.01]];
    const ENDLESS: [[f32; 4]; 4] = [[1e-9, 0.0, 0.6, 0.4]; 4];

    fn found(tables: &[[[f32; 4]; 4]], beam: usize) -> Vec<Vec<u32>> {
        let settings =
            CaptionerSettings { beam, max_words: 3, length_penalty: 0.0, ..Default::default() };
        let clips = search(&mut Bigrams(tables.to_vec()), tables.len(), &settings).unwrap();
        clips.into_iter().map(|mut sentences| sentences.remove(0).0).collect()
    }

    #[test]
    fn a_beam_finds_what_greed_misses_and_never_writes_nothing_or_unknown() {
        assert_eq!(found(&[GARDEN_PATH], 1), [[2]]);
        assert_eq!(found(&[GARDEN_PATH], 2), [[3]]);
    }

    #[test]
    fn a_beam_wider_than_the_vocabulary_or_without_an_end_still_gives_a_caption() {
        assert_eq!(found(&[GARDEN_PATH], 50), [[3]]);
        assert_eq!(
            found(&[ENDLESS, GARDEN_PATH, ENDLESS], 2),
            [vec![2, 2, 2], vec![3], vec![2, 2, 2]]
        );
    }

    #[test]
    fn a_sentence_of_the_greatest_length_can_end() {
        let two_words =
            [[0.0, 0.0, 1.0, 0.0], [0.25; 4], [0.1, 0.0, 0.0, 0.9], [1.0, 0.0, 0.0, 0.0]];
        let settings = CaptionerSettings { max_words: 2, beam: 5, ..Default::default() };
        assert_eq!(search(&mut Bigrams(vec![two_words]), 1, &settings).unwrap()[0][0].0, [2, 3]);
    }
}
