//! The words that the decoder can write.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// Starts and ends a sentence.
pub(super) const BOUNDARY: u32 = 0;
/// Stands for any other word in training, and is never written.
pub(super) const UNKNOWN: u32 = 1;
pub(super) const FIRST_WORD: u32 = 2;

/// Sorted words, numbered from [`FIRST_WORD`].
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Vocabulary(Vec<String>);

impl Vocabulary {
    pub(crate) fn new<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        Self(words.into_iter().collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect())
    }

    pub(super) fn len(&self) -> usize {
        self.0.len() + FIRST_WORD as usize
    }

    pub(super) fn encode(&self, sentence: &str) -> impl Iterator<Item = u32> {
        let number = |word: &str| self.0.binary_search_by(|known| known.as_str().cmp(word));
        sentence
            .split(' ')
            .map(move |word| number(word).map_or(UNKNOWN, |place| place as u32 + FIRST_WORD))
    }

    pub(super) fn decode(&self, words: &[u32]) -> String {
        words
            .iter()
            .map(|&word| self.0[(word - FIRST_WORD) as usize].as_str())
            .collect::<Vec<_>>()
            .join(" ")
    }
}
