//! Beam search for many clips at once.

use rayon::prelude::*;

use super::CaptionerSettings;
use super::vocabulary::{BOUNDARY, UNKNOWN};
use crate::{Error, Result};

/// The likeliest next words of a sentence, among which a guide chooses.
const GUIDED_WORDS: usize = 8;

/// Says something of some words, for the clip at some place in the batch.
type Judge<'a, Given, Verdict> = &'a (dyn Fn(usize, &[u32], Given) -> Verdict + Sync);

#[derive(Clone, Copy)]
pub(crate) struct Guide<'a> {
    /// What is added to their score, given whether they are a whole sentence.
    pub(crate) bonus: Judge<'a, bool, f32>,
    /// Whether the given word, or the end, may follow them.
    pub(crate) permits: Judge<'a, u32, bool>,
}

#[cfg(test)]
impl Guide<'_> {
    pub(super) const NONE: Self = Self { bonus: &|_, _, _| 0.0, permits: &|_, _, _| true };
}

/// A decoder that advances a batch of sentences by one word.
pub(crate) trait Stepper {
    /// Row i continues row `parents[i]` of the last step (0 at the first) with `words[i]`, for
    /// clip `clips[i]`. Returns each row's log-probabilities of the next word.
    fn step(&mut self, parents: &[u32], words: &[u32], clips: &[u32]) -> Result<Vec<f32>>;
}

pub(crate) struct Found<Words> {
    pub(crate) words: Words,
    pub(crate) log_probability: f32,
    /// log-probability / length^penalty + bonus
    pub(crate) score: f32,
}

impl<Words> Found<Words> {
    pub(crate) fn map<Other>(self, convert: impl FnOnce(Words) -> Other) -> Found<Other> {
        Found {
            words: convert(self.words),
            log_probability: self.log_probability,
            score: self.score,
        }
    }
}

#[derive(Clone, Default)]
struct Hypothesis {
    words: Vec<u32>,
    log_probability: f32,
    /// The row that predicted its last word.
    parent: u32,
}

/// Each clip's sentences, the best first. There is at least one, and its length is within the
/// limits. A beam narrows as its sentences end, and the last word is one that `can_end` them.
/// The `bonus` ranks whole sentences and, if the search is guided, their beginnings too.
pub(crate) fn search(
    stepper: &mut dyn Stepper,
    clips: usize,
    settings: &CaptionerSettings,
    can_end: &(dyn Fn(u32) -> bool + Sync),
    Guide { bonus, permits }: Guide,
) -> Result<Vec<Vec<Found<Vec<u32>>>>> {
    let (least, most) = (settings.min_words.min(settings.max_words), settings.max_words);
    let may_follow = |clip: usize, words: &[u32], word: u32| match word {
        UNKNOWN => false,
        BOUNDARY => {
            words.len() >= least
                && words.last().is_some_and(|&last| can_end(last))
                && permits(clip, words, word)
        }
        _ => {
            (words.len() + 1 < most || (words.len() < most && can_end(word)))
                && permits(clip, words, word)
        }
    };
    let score = |clip: usize, Hypothesis { words, log_probability, .. }: &Hypothesis| {
        let said = words.strip_suffix(&[BOUNDARY]).unwrap_or(words);
        log_probability / (words.len() as f32).powf(settings.length_penalty)
            + bonus(clip, said, said.len() < words.len())
    };
    let mut live = vec![vec![Hypothesis::default()]; clips];
    let mut finished: Vec<Vec<Hypothesis>> = vec![vec![]; clips];
    // The end of a sentence takes a step of its own.
    for _ in 0..=most {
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
        let rows: Vec<_> = scores.chunks_exact(scores.len() / parents.len()).zip(0..).collect();
        live.par_iter_mut().zip(&mut finished).enumerate().for_each(|(clip, (beam, finished))| {
            let first = row_clips.partition_point(|&other| (other as usize) < clip);
            let (beam_rows, width) =
                (beam.iter().zip(rows[first..].iter().copied()), settings.beam - finished.len());
            let may_follow = |words: &[u32], word: u32| may_follow(clip, words, word);
            let best = if settings.guided {
                let tried = beam_rows.flat_map(|row| {
                    best_continuations(
                        [row].into_iter(),
                        GUIDED_WORDS.max(width / beam.len()),
                        &may_follow,
                    )
                });
                let mut tried: Vec<_> = tried.map(|next| (score(clip, &next), next)).collect();
                tried.sort_by(|a, b| b.0.total_cmp(&a.0));
                tried.into_iter().take(width).map(|entry| entry.1).collect()
            } else {
                best_continuations(beam_rows, width, &may_follow)
            };
            let (ended, going): (Vec<_>, Vec<_>) =
                best.into_iter().partition(|next| next.words.last() == Some(&BOUNDARY));
            finished.extend(ended);
            *beam = going;
        });
    }
    let ranked = |(clip, finished): (usize, Vec<Hypothesis>)| {
        let found = |mut sentence: Hypothesis| {
            let score = score(clip, &sentence);
            sentence.words.pop();
            Found { words: sentence.words, log_probability: sentence.log_probability, score }
        };
        let mut sentences: Vec<_> = finished.into_iter().map(found).collect();
        sentences.sort_by(|a, b| b.score.total_cmp(&a.score));
        (!sentences.is_empty()).then_some(sentences).ok_or_else(|| {
            Error::Invalid(
                "the captioner knows no word that can end a caption; train it on whole sentences, or ban fewer words"
                    .into(),
            )
        })
    };
    finished.into_iter().enumerate().map(ranked).collect()
}

/// The log-probability of each sentence, which has its clip's place in the batch.
pub(super) fn follow(stepper: &mut dyn Stepper, sentences: &[(u32, Vec<u32>)]) -> Result<Vec<f32>> {
    let clips: Vec<u32> = sentences.iter().map(|sentence| sentence.0).collect();
    let (mut parents, mut last) = (vec![0; clips.len()], vec![BOUNDARY; clips.len()]);
    let mut totals = vec![0.0; clips.len()];
    for place in 0..=sentences.iter().map(|sentence| sentence.1.len()).max().unwrap_or(0) {
        let scores = stepper.step(&parents, &last, &clips)?;
        for (row, scores) in scores.chunks_exact(scores.len() / clips.len()).enumerate() {
            let words = &sentences[row].1;
            (parents[row], last[row]) = (row as u32, words.get(place).copied().unwrap_or(BOUNDARY));
            totals[row] += if place <= words.len() { scores[last[row] as usize] } else { 0.0 };
        }
    }
    Ok(totals)
}

fn best_continuations<'a, 'b>(
    beam: impl Iterator<Item = (&'a Hypothesis, (&'b [f32], u32))>,
    width: usize,
    may_follow: &impl Fn(&[u32], u32) -> bool,
) -> Vec<Hypothesis> {
    let mut best: Vec<(f32, &Hypothesis, u32, u32)> = Vec::with_capacity(width + 1);
    for (hypothesis, (scores, row)) in beam {
        for (score, word) in scores.iter().zip(0..) {
            let total = hypothesis.log_probability + score;
            let has_room = best.len() < width || best.last().is_some_and(|worst| total > worst.0);
            if has_room && may_follow(&hypothesis.words, word) {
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
        let clips =
            search(&mut Bigrams(tables.to_vec()), tables.len(), &settings, &|_| true, Guide::NONE)
                .unwrap();
        clips.into_iter().map(|mut sentences| sentences.remove(0).words).collect()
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
        let found =
            search(&mut Bigrams(vec![two_words]), 1, &settings, &|_| true, Guide::NONE).unwrap();
        assert_eq!(found[0][0].words, [2, 3]);
        assert!((found[0][0].log_probability - 0.9_f32.ln()).abs() < 1e-6);
    }

    #[test]
    fn a_word_that_is_not_permitted_is_never_written_for_that_clip() {
        let settings = CaptionerSettings { beam: 4, max_words: 3, ..Default::default() };
        let guide = Guide { permits: &|clip, _, word| (clip, word) != (1, 3), ..Guide::NONE };
        let found =
            search(&mut Bigrams(vec![GARDEN_PATH; 2]), 2, &settings, &|_| true, guide).unwrap();
        let has_it =
            |clip: &Vec<Found<Vec<u32>>>| clip.iter().any(|found| found.words.contains(&3));
        assert_eq!(found.iter().map(has_it).collect::<Vec<_>>(), [true, false]);
    }

    #[test]
    fn a_bonus_chooses_among_what_was_found_and_a_guided_search_finds_more() {
        let best = |guided, beam| {
            let settings = CaptionerSettings { beam, guided, max_words: 3, ..Default::default() };
            let bonus = |clip, words: &[u32], _| 9.0 * f32::from(clip == 1 && words[0] == 3);
            let found = search(
                &mut Bigrams(vec![ENDLESS; 2]),
                2,
                &settings,
                &|_| true,
                Guide { bonus: &bonus, ..Guide::NONE },
            );
            found.unwrap().iter().map(|clip| clip[0].words[0]).collect::<Vec<_>>()
        };
        assert_eq!([best(false, 1), best(false, 8), best(true, 1)], [[2, 2], [2, 3], [2, 3]]);
    }

    #[test]
    fn every_sentence_keeps_to_the_limits_and_none_is_left_hanging() {
        for (min_words, max_words, beam) in [(1, 1, 1), (2, 2, 3), (3, 6, 1), (3, 6, 8)] {
            let settings = CaptionerSettings { min_words, max_words, beam, ..Default::default() };
            let mut tables = Bigrams(vec![GARDEN_PATH, ENDLESS]);
            for clip in search(&mut tables, 2, &settings, &|word| word != 2, Guide::NONE).unwrap() {
                assert!((1..=beam).contains(&clip.len()));
                for Found { words, .. } in clip {
                    assert!((min_words..=max_words).contains(&words.len()), "{words:?}");
                    assert_eq!(words.last(), Some(&3));
                }
            }
        }
    }
}
