//! The words that the decoder can produce, and their numbers (token ids).

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// The most words taken from the corpus. Those of labels and captions are added.
pub(crate) const CORPUS_WORDS: usize = 1500;
/// If the training captions have more distinct words than that, rarer ones are left out.
pub(crate) const MIN_WORD_COUNT: u32 = 5;
/// Starts and ends a sentence.
pub(crate) const BOUNDARY: u32 = 0;
/// Stands for any other word in training, and is never decoded.
pub(super) const UNKNOWN: u32 = 1;
pub(super) const FIRST_WORD: u32 = 2;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Vocabulary {
    /// Sorted, and numbered from [`FIRST_WORD`].
    words: Vec<String>,
    /// How often each number occurs in a sample of text like the training sentences.
    counts: Vec<u32>,
    /// The words of corrected sentences, numbered after the others.
    #[serde(skip)]
    pub(crate) added: Vec<String>,
}

impl Vocabulary {
    pub(crate) fn new<'a>(
        words: impl IntoIterator<Item = &'a str>,
        sentences: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let words =
            words.into_iter().collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect();
        let vocabulary = Self { words, counts: vec![], added: vec![] };
        let mut counts = vec![0; vocabulary.len()];
        for sentence in sentences {
            let numbers = vocabulary.encode(sentence).chain([BOUNDARY]);
            numbers.for_each(|word| counts[word as usize] += 1);
        }
        Self { counts, ..vocabulary }
    }

    pub(crate) fn is_consistent(&self) -> bool {
        self.counts.len() == self.len() && self.words.is_sorted()
    }

    /// log(count + 1) of each number, less the mean.
    pub(super) fn log_counts(&self) -> Vec<f32> {
        let logs: Vec<f32> = self.counts.iter().map(|&count| (count as f32).ln_1p()).collect();
        let mean = logs.iter().sum::<f32>() / logs.len() as f32;
        logs.into_iter().chain(self.added.iter().map(|_| 0.0)).map(|log| log - mean).collect()
    }

    pub(super) fn len(&self) -> usize {
        self.words.len() + self.added.len() + FIRST_WORD as usize
    }

    pub(super) fn encode(&self, sentence: &str) -> impl Iterator<Item = u32> {
        sentence.split(' ').map(|word| self.number(word).unwrap_or(UNKNOWN))
    }

    pub(crate) fn number(&self, word: &str) -> Option<u32> {
        let sorted = self.words.binary_search_by(|known| known.as_str().cmp(word)).ok();
        let added = || Some(self.words.len() + self.added.iter().position(|known| known == word)?);
        sorted.or_else(added).map(|index| index as u32 + FIRST_WORD)
    }

    /// The word of each number, if it stands for one.
    pub(crate) fn numbered(&self) -> impl Iterator<Item = Option<&str>> {
        (0..self.len() as u32).map(|number| (number >= FIRST_WORD).then(|| self.word(number)))
    }

    pub(crate) fn word(&self, number: u32) -> &str {
        let index = (number - FIRST_WORD) as usize;
        self.words.get(index).unwrap_or_else(|| &self.added[index - self.words.len()])
    }

    pub(super) fn decode(&self, words: &[u32]) -> String {
        words.iter().map(|&word| self.word(word)).collect::<Vec<_>>().join(" ")
    }
}
