//! Chooses among the candidate matches by beam search, left to right through the reference.

use std::cmp::Reverse;
use std::ops::Range;

use super::matchers::{Match, Matcher};

const BEAM_WIDTH: usize = 40;

/// Matches that share no word, in the reference's order.
pub(super) struct Alignment<'a> {
    pub(super) matches: Vec<&'a Match>,
    /// Runs of matches that are adjacent and in order in both sentences.
    pub(super) chunks: usize,
}

/// What ranks a partial alignment.
#[derive(Clone, Copy, Default)]
struct Progress {
    matched_words: usize,
    closed_chunks: usize,
    distance: usize,
    /// Where in the hypothesis a match must start to continue the open chunk.
    open_chunk_end: Option<usize>,
    next_reference_word: usize,
}

impl Progress {
    fn rank(&self) -> impl Ord + use<> {
        (Reverse(self.matched_words), self.closed_chunks, self.distance)
    }

    fn taking(mut self, found: &Match) -> Self {
        // A match that is not exact counts half, rounded down on each side.
        let divisor = if found.matcher == Matcher::Exact { 1 } else { 2 };
        self.matched_words += found.hypothesis.len() / divisor + found.reference.len() / divisor;
        let breaks_chunk = self.open_chunk_end.is_some_and(|end| end != found.hypothesis.start);
        self.closed_chunks += usize::from(breaks_chunk);
        self.open_chunk_end = Some(found.hypothesis.end);
        self.next_reference_word = found.reference.end;
        self
    }

    fn skipping(mut self) -> Self {
        self.closed_chunks += usize::from(self.open_chunk_end.take().is_some());
        self
    }
}

#[derive(Clone)]
struct Path<'a> {
    progress: Progress,
    matches: Vec<&'a Match>,
    hypothesis_used: Vec<bool>,
}

/// A way to extend a path. Only the steps that stay in the beam pay for a copy of their path.
struct Step<'a> {
    path: usize,
    taken: Option<&'a Match>,
    progress: Progress,
}

/// `candidates[i]` are the matches that start at the reference's word `i`.
pub(super) fn align(candidates: &[Vec<Match>], hypothesis_length: usize) -> Alignment<'_> {
    let certain = certain_matches(candidates, hypothesis_length);
    let hypothesis_used = vec![false; hypothesis_length];
    let mut beam = vec![Path { progress: Progress::default(), matches: vec![], hypothesis_used }];
    let mut steps = Vec::new();
    for (position, options) in candidates.iter().enumerate() {
        for (index, path) in beam.iter().enumerate() {
            let mut add =
                |taken, progress| offer(&mut steps, Step { path: index, taken, progress });
            let mut progress = path.progress;
            if position < progress.next_reference_word {
                add(None, progress);
            } else if certain[position] {
                progress.distance += distance(&options[0]);
                add(Some(&options[0]), progress.taking(&options[0]));
            } else {
                let is_free =
                    |it: &&Match| !path.hypothesis_used[it.hypothesis.clone()].contains(&true);
                // As in METEOR, whose ties this reproduces, the earlier options' distances add up.
                for option in options.iter().filter(is_free) {
                    add(Some(option), progress.taking(option));
                    progress.distance += distance(option);
                }
                add(None, progress.skipping());
            }
        }
        beam = steps.drain(..).map(|step| extend(&beam, &step)).collect();
    }
    let best = beam.into_iter().min_by_key(|path| path.progress.skipping().rank());
    let best = best.expect("every path has a next step");
    Alignment { chunks: best.progress.skipping().closed_chunks, matches: best.matches }
}

/// Keeps the best steps in order of rank, the earlier first among equals.
fn offer<'a>(steps: &mut Vec<Step<'a>>, step: Step<'a>) {
    let stays_ahead = |other: &Step| other.progress.rank() <= step.progress.rank();
    if !steps.get(BEAM_WIDTH - 1).is_some_and(stays_ahead) {
        steps.insert(steps.partition_point(stays_ahead), step);
        steps.truncate(BEAM_WIDTH);
    }
}

fn extend<'a>(beam: &[Path<'a>], step: &Step<'a>) -> Path<'a> {
    let mut path = Path { progress: step.progress, ..beam[step.path].clone() };
    if let Some(taken) = step.taken {
        path.matches.push(taken);
        path.hypothesis_used[taken.hypothesis.clone()].fill(true);
    }
    path
}

fn distance(found: &Match) -> usize {
    found.hypothesis.start.abs_diff(found.reference.start)
}

/// For each reference word, whether it starts a match that has no rival for any of its words.
fn certain_matches(candidates: &[Vec<Match>], hypothesis_length: usize) -> Vec<bool> {
    let mut hypothesis_claims = vec![0_usize; hypothesis_length];
    let mut reference_claims = vec![0_usize; candidates.len()];
    for found in candidates.iter().flatten() {
        found.hypothesis.clone().for_each(|word| hypothesis_claims[word] += 1);
        found.reference.clone().for_each(|word| reference_claims[word] += 1);
    }
    let alone =
        |claims: &[usize], words: &Range<usize>| words.clone().all(|word| claims[word] == 1);
    let has_no_rival = |found: &Match| {
        alone(&hypothesis_claims, &found.hypothesis) && alone(&reference_claims, &found.reference)
    };
    candidates.iter().map(|options| options.first().is_some_and(has_no_rival)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn word(from: usize, at: usize, matcher: Matcher) -> Match {
        Match { hypothesis: from..from + 1, reference: at..at + 1, matcher }
    }

    #[test]
    fn the_match_that_continues_a_chunk_beats_the_nearer_one() {
        let exact = |from, at| word(from, at, Matcher::Exact);
        let candidates = [vec![exact(0, 0), exact(2, 0)], vec![exact(3, 1)]];
        let alignment = align(&candidates, 4);
        assert_eq!((alignment.matches, alignment.chunks), (vec![&exact(2, 0), &exact(3, 1)], 1));
    }

    #[test]
    fn a_lone_inexact_match_is_kept_only_if_it_has_no_rival() {
        assert_eq!(align(&[vec![word(0, 0, Matcher::Stem)]], 1).chunks, 1);
        let ambiguous = [vec![word(0, 0, Matcher::Stem), word(0, 0, Matcher::Synonym)]];
        assert!(align(&ambiguous, 1).matches.is_empty());
    }
}
