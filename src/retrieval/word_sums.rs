//! Estimates the text vector of every corpus sentence from those of a sample, as the tower is too
//! slow for them all: a sentence's vector is the sum of its words' vectors, scaled to length 1.

use std::collections::BTreeMap;

use base::Counter;
use nn::kernels::{add_scaled, dot, vectorised};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// A word needs this many sentences of the sample to get a vector.
pub(super) const LEAST_SENTENCES: u32 = 2;
/// The weight of ‖word vectors‖² beside the squared errors.
const RIDGE: f32 = 0.125;
const SWEEPS: usize = 20;
/// The dimensions are fitted apart from each other, so many to a thread.
const DIMENSIONS: usize = 48;

/// Each word's number, in alphabetical order.
pub(super) type Known<'a> = BTreeMap<&'a str, u32>;

/// For each sentence, the numbers of its distinct words that have a vector.
pub(super) struct Bags {
    pub(super) words: usize,
    numbers: Vec<u32>,
    /// Where each sentence's numbers start, and where the last one's end.
    starts: Vec<usize>,
    /// For each word, its sentences.
    of_words: Vec<Vec<u32>>,
}

fn distinct(sentence: &str) -> Vec<&str> {
    let mut words: Vec<&str> = sentence.split(' ').collect();
    words.sort_unstable();
    words.dedup();
    words
}

/// The words that are in at `least` so many sentences of the `sample`.
pub(super) fn known_words<'a>(sentences: &'a [String], sample: &[u32], least: u32) -> Known<'a> {
    let counts: Counter<&str> =
        sample.iter().flat_map(|&number| distinct(&sentences[number as usize])).collect();
    counts.iter().filter(|entry| entry.1 >= least).map(|entry| *entry.0).zip(0..).collect()
}

impl Bags {
    /// `sample` must be indices into `sentences`.
    pub(super) fn new(sentences: &[String], sample: &[u32]) -> Self {
        Self::of_words(sentences, &known_words(sentences, sample, LEAST_SENTENCES))
    }

    pub(super) fn of_words(sentences: &[String], known: &Known) -> Self {
        let known = FxHashMap::from_iter(known.iter().map(|(&word, &number)| (word, number)));
        let bag = |sentence: &String| {
            Vec::from_iter(distinct(sentence).iter().filter_map(|word| known.get(word).copied()))
        };
        let (mut numbers, mut starts, mut of_words) = (vec![], vec![0], vec![vec![]; known.len()]);
        for (bag, sentence) in sentences.par_iter().map(bag).collect::<Vec<_>>().iter().zip(0..) {
            bag.iter().for_each(|&word| of_words[word as usize].push(sentence));
            numbers.extend(bag);
            starts.push(numbers.len());
        }
        Self { words: known.len(), numbers, starts, of_words }
    }

    fn of(&self, sentence: usize) -> &[u32] {
        &self.numbers[self.starts[sentence]..self.starts[sentence + 1]]
    }

    /// Word vectors w for which Σ w / √(number of words) is nearest to the `sample`'s `vectors`:
    /// ridge regression.
    pub(super) fn fit(&self, sample: &[u32], vectors: &[f32], width: usize) -> Vec<f32> {
        let mut uses = vec![Vec::new(); self.words];
        for (row, &sentence) in sample.iter().enumerate() {
            let bag = self.of(sentence as usize);
            let share = (bag.len() as f32).sqrt().recip();
            bag.iter().for_each(|&word| uses[word as usize].push((row, share)));
        }
        let of_dimensions = |first: usize| {
            let part = first..width.min(first + DIMENSIONS);
            let errors = vectors.chunks(width).flat_map(|vector| &vector[part.clone()]);
            (descend(&uses, errors.copied().collect(), part.len()), part.len())
        };
        let parts: Vec<_> =
            (0..width).into_par_iter().step_by(DIMENSIONS).map(of_dimensions).collect();
        let of_word = |word| parts.iter().flat_map(move |(all, own)| &all[word * own..][..*own]);
        (0..self.words).flat_map(of_word).copied().collect()
    }

    /// As [`fit`](Self::fit) for all the sentences, with each word drawn to its `prior`, not to zero.
    pub(super) fn fit_near(
        &self,
        prior: Vec<f32>,
        mut vectors: Vec<f32>,
        width: usize,
    ) -> Vec<f32> {
        vectors.par_chunks_mut(width).enumerate().for_each(|(sentence, vector)| {
            let share = (self.of(sentence).len() as f32).sqrt().recip();
            for &word in self.of(sentence) {
                add_scaled(vector, -share, &prior[word as usize * width..][..width]);
            }
        });
        let mut words = self.fit(&Vec::from_iter(0..self.starts.len() as u32 - 1), &vectors, width);
        add_scaled(&mut words, 1.0, &prior);
        words
    }

    /// For each sentence, 1 / the length of the sum of its `words`; 0 if it has none.
    pub(super) fn scales(&self, words: &[f32], width: usize) -> Vec<f32> {
        let scale = |sentence: usize| {
            let mut total = vec![0.0; width];
            for &word in self.of(sentence) {
                add_scaled(&mut total, 1.0, &words[word as usize * width..][..width]);
            }
            let scale = dot(&total, &total).sqrt().recip();
            if scale.is_finite() { scale } else { 0.0 }
        };
        (0..self.starts.len() - 1).into_par_iter().map(scale).collect()
    }

    /// A unit vector's cosine with each sentence, from its dot product with each word's vector.
    pub(super) fn cosines(&self, products: &[f32], scales: &[f32]) -> Vec<f32> {
        // Word by word, the loops are long, and their ends are seldom mispredicted.
        let mut cosines = vec![0.0; self.starts.len() - 1];
        for (sentences, product) in self.of_words.iter().zip(products) {
            sentences.iter().for_each(|&sentence| cosines[sentence as usize] += product);
        }
        cosines.truncate(scales.len());
        cosines.iter_mut().zip(scales).for_each(|(cosine, scale)| *cosine *= scale);
        cosines
    }
}

/// Coordinate descent on the sentences' `errors`. A word's `uses` are (sentence, share).
fn descend(uses: &[Vec<(usize, f32)>], mut errors: Vec<f32>, width: usize) -> Vec<f32> {
    let (mut words, mut step) = (vec![0.0; uses.len() * width], vec![0.0; width]);
    vectorised(
        #[inline(always)]
        || {
            for _ in 0..SWEEPS {
                for (word, uses) in words.chunks_exact_mut(width).zip(uses) {
                    let curvature = RIDGE + uses.iter().map(|at| at.1 * at.1).sum::<f32>();
                    step.fill(0.0);
                    add_scaled(&mut step, -RIDGE / curvature, word);
                    for &(row, share) in uses {
                        add_scaled(&mut step, share / curvature, &errors[row * width..][..width]);
                    }
                    add_scaled(word, 1.0, &step);
                    for &(row, share) in uses {
                        add_scaled(&mut errors[row * width..][..width], -share, &step);
                    }
                }
            }
        },
    );
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentence_outside_the_sample_is_placed_by_its_words() {
        let sentences = ["red car", "red dog", "blue car", "blue", "dog", "blue dog", "emu"];
        let (half, sample) = (0.5_f32.sqrt(), [0, 1, 2, 3, 4]);
        // The axes are blue, car, dog and red.
        let vectors = [
            [0.0, half, 0.0, half],
            [0.0, 0.0, half, half],
            [half, half, 0.0, 0.0],
            [1.0, 0.0, 0.0, 0.0],
            [0.0, 0.0, 1.0, 0.0],
        ];
        let bags = Bags::new(&sentences.map(String::from), &sample);
        let words = bags.fit(&sample, vectors.as_flattened(), 4);
        let products: Vec<f32> =
            words.chunks(4).map(|word| dot(word, &[half, 0.0, half, 0.0])).collect();
        let cosines = bags.cosines(&products, &bags.scales(&words, 4));
        assert!(cosines[5] > 0.98 && cosines[0] < 0.2 && cosines[6] == 0.0, "{cosines:?}");
    }

    #[test]
    fn words_that_stand_alone_get_their_sentences_vectors_in_every_dimension() {
        let (sentences, width) = (["dog", "emu"].map(String::from), DIMENSIONS + 3);
        let (vectors, known) = (nn::testing::waves(2 * width), known_words(&sentences, &[0, 1], 1));
        let words = Bags::of_words(&sentences, &known).fit(&[0, 1], &vectors, width);
        let expected = Vec::from_iter(vectors.iter().map(|value| value / (1.0 + RIDGE)));
        nn::testing::assert_close(&words, &expected, "the words");
    }
}
