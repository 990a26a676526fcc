//! A vector for each word of the corpus, in the frames' space. With them any sentence, and any one
//! word, is compared with a clip in microseconds, where the text tower takes milliseconds.

use nn::kernels::{add_scaled, dot, vectorised};
use rustc_hash::FxHashMap;

use super::word_sums::{Bags, Known, LEAST_SENTENCES, known_words};

pub(crate) struct WordSpace {
    numbers: FxHashMap<String, u32>,
    /// (words, width)
    vectors: Vec<f32>,
    width: usize,
}

/// A word of one sentence stands for what is particular to that sentence, which is how a rare word
/// gets said. But in a large corpus most such words are misspelt.
fn words_of<'a>(corpus: &'a [String], sample: &[u32]) -> Known<'a> {
    let is_small = 2 * sample.len() >= corpus.len();
    known_words(corpus, sample, if is_small { 1 } else { LEAST_SENTENCES })
}

impl WordSpace {
    /// The vectors that [`new`](Self::new) takes, from the centred `vectors` of a `sample` of the corpus.
    pub(super) fn fit(
        corpus: &[String],
        sample: &[u32],
        vectors: &[f32],
        width: usize,
    ) -> Vec<f32> {
        Bags::of_words(corpus, &words_of(corpus, sample)).fit(sample, vectors, width)
    }

    /// `None` if the sizes do not fit.
    pub(crate) fn new(
        corpus: &[String],
        sample: &[u32],
        vectors: Vec<f32>,
        width: usize,
    ) -> Option<Self> {
        Self::of_words(words_of(corpus, sample), vectors, width)
    }

    pub(super) fn of_words(known: Known, vectors: Vec<f32>, width: usize) -> Option<Self> {
        let numbers = known.into_iter().map(|(word, at)| (word.into(), at));
        let numbers: FxHashMap<String, u32> = numbers.collect();
        (numbers.len() * width == vectors.len()).then_some(Self { numbers, vectors, width })
    }

    pub(crate) fn vector(&self, word: &str) -> Option<&[f32]> {
        Some(&self.vectors[*self.numbers.get(word)? as usize * self.width..][..self.width])
    }

    /// The sum of the distinct `words` that have a vector.
    #[inline(always)]
    pub(super) fn sum(&self, words: &[&str]) -> Vec<f32> {
        let mut total = vec![0.0; self.width];
        let distinct = (0..words.len()).filter(|&index| !words[..index].contains(&words[index]));
        for vector in distinct.filter_map(|index| self.vector(words[index])) {
            add_scaled(&mut total, 1.0, vector);
        }
        total
    }

    /// The cosine of a unit vector with the sum of the distinct `words`; 0 if none has a vector.
    pub(crate) fn cosine(&self, words: &[&str], clip: &[f32]) -> f32 {
        vectorised(
            #[inline(always)]
            || {
                let total = self.sum(words);
                dot(&total, clip) / dot(&total, &total).sqrt().max(1e-9)
            },
        )
    }
}
