//! Which word may follow which, whatever the clip. `cuda/beam.cuh` has the same rules.

use crate::captioner::vocabulary::{BOUNDARY, UNKNOWN};

/// How captions are searched for. `CaptionerSettings` describes the fields.
#[derive(Clone, Copy)]
pub(crate) struct Search {
    pub(crate) beam: usize,
    pub(crate) length_penalty: f32,
    pub(crate) mbr_weight: f32,
    pub(crate) guided: bool,
    pub(crate) min_words: usize,
    pub(crate) max_words: usize,
}

impl Search {
    /// A whole sentence's log-probability, corrected for its length.
    pub(crate) fn normalised(&self, log_probability: f32, sentence: &str) -> f32 {
        log_probability / (sentence.split(' ').count() as f32 + 1.0).powf(self.length_penalty)
    }
}

impl Default for Search {
    fn default() -> Self {
        crate::captioner::CaptionerSettings::default().search(false)
    }
}

pub(crate) struct Rules {
    /// For each word, whether a sentence can end with it.
    pub(crate) can_end: Vec<bool>,
    /// The limits of a sentence's length, in tokens.
    pub(crate) least: usize,
    pub(crate) most: usize,
    pub(crate) subwords: Option<SubwordRules>,
}

/// For a decoder of subwords. It can fall into loops, so no 4-gram of subwords may repeat.
pub(crate) struct SubwordRules {
    pub(crate) starts_word: Vec<bool>,
    pub(crate) least_words: usize,
    pub(crate) most_words: usize,
}

impl Rules {
    /// For a decoder of whole words.
    pub(crate) fn of_words(search: &Search, can_end: Vec<bool>) -> Self {
        let most = search.max_words;
        Self { can_end, least: search.min_words.min(most), most, subwords: None }
    }

    pub(super) fn permits(&self, prefix: &[u32], next: u32) -> bool {
        let can_end = |word: u32| self.can_end[word as usize];
        let fits = match next {
            UNKNOWN => false,
            BOUNDARY => {
                prefix.len() >= self.least && prefix.last().is_some_and(|&last| can_end(last))
            }
            _ => prefix.len() + 1 < self.most || (prefix.len() < self.most && can_end(next)),
        };
        let Some(subwords) = self.subwords.as_ref().filter(|_| fits) else { return fits };
        let starts_word = |piece: u32| subwords.starts_word[piece as usize];
        let words = prefix.iter().skip(1).filter(|&&piece| starts_word(piece)).count() + 1;
        if next == BOUNDARY {
            return words >= subwords.least_words || prefix.len() >= self.most;
        }
        let repeats = prefix.windows(4).any(|run| run[3] == next && prefix.ends_with(&run[..3]));
        !repeats && (prefix.is_empty() || words < subwords.most_words || !starts_word(next))
    }
}
