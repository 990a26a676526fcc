//! Weighted sums of sentences' tf-idf vectors.
//!
//! A clip retrieves thousands of sentences, and is then asked about few of their n-grams. So only
//! the common n-grams are summed ahead, in a small array. A rare one is summed when it is asked for.

use rustc_hash::FxHashMap;

use super::index::Vector;

/// An n-gram of at most so many sentences is rare.
const RARE: u32 = 8;

/// Lists of (number, value), end to end.
struct Lists {
    entries: Vec<(u32, f32)>,
    /// Where each list starts, and where the last ends.
    starts: Vec<usize>,
}

impl Lists {
    fn get(&self, list: u32) -> &[(u32, f32)] {
        &self.entries[self.starts[list as usize]..self.starts[list as usize + 1]]
    }
}

/// The vectors of a corpus's sentences.
pub(super) struct CorpusVectors {
    /// For each common n-gram, its place in a sum.
    places: Vec<Option<u32>>,
    common: usize,
    /// For each sentence, its common n-grams by their places.
    of_sentences: Lists,
    /// For each rare n-gram, its sentences.
    of_ngrams: Lists,
    words: Vec<u32>,
}

pub(super) struct Sum<'a> {
    values: Values<'a>,
    /// The weight of the sentences of each length.
    pub(super) lengths: Vec<f32>,
}

enum Values<'a> {
    Whole(FxHashMap<u32, f32>),
    OfCorpus { vectors: &'a CorpusVectors, common: Vec<f32>, weights: FxHashMap<u32, f32> },
}

fn add_length(lengths: &mut Vec<f32>, words: usize, weight: f32) {
    lengths.resize(lengths.len().max(words + 1), 0.0);
    lengths[words] += weight;
}

impl CorpusVectors {
    /// `counts` says how many of the sentences have each n-gram.
    pub(super) fn new(sentences: Vec<Vector>, counts: impl Iterator<Item = u32>) -> Self {
        let (mut places, mut common, mut starts) = (Vec::new(), 0, vec![0]);
        for count in counts {
            places.push((count > RARE).then_some(common));
            common += u32::from(count > RARE);
            starts.push(starts[starts.len() - 1] + if count > RARE { 0 } else { count as usize });
        }
        let (mut next, entries) = (starts.clone(), vec![(0, 0.0); starts[places.len()]]);
        let mut of_ngrams = Lists { entries, starts };
        let (mut of_sentences, mut words) = (Lists { entries: vec![], starts: vec![0] }, vec![]);
        for (vector, sentence) in sentences.into_iter().zip(0..) {
            for (ngram, value) in vector.weights {
                if let Some(place) = places[ngram as usize] {
                    of_sentences.entries.push((place, value));
                } else {
                    of_ngrams.entries[next[ngram as usize]] = (sentence, value);
                    next[ngram as usize] += 1;
                }
            }
            of_sentences.starts.push(of_sentences.entries.len());
            words.push(vector.words as u32);
        }
        Self { places, common: common as usize, of_sentences, of_ngrams, words }
    }

    /// `members` are (sentence, weight).
    pub(super) fn sum(&self, members: &[(u32, f32)]) -> Sum<'_> {
        let (mut common, mut lengths) = (vec![0.0; self.common], Vec::new());
        let mut weights =
            FxHashMap::with_capacity_and_hasher(2 * members.len(), Default::default());
        for &(sentence, weight) in members {
            *weights.entry(sentence).or_default() += weight;
            add_length(&mut lengths, self.words[sentence as usize] as usize, weight);
        }
        for &(sentence, weight) in members {
            for &(place, value) in self.of_sentences.get(sentence) {
                common[place as usize] += weight * value;
            }
        }
        Sum { values: Values::OfCorpus { vectors: self, common, weights }, lengths }
    }
}

impl Sum<'_> {
    /// Of any sentences, with their weights.
    pub(super) fn of<'v>(sentences: impl Iterator<Item = (&'v Vector, f32)>) -> Self {
        let (mut total, mut lengths) = (FxHashMap::default(), Vec::new());
        for (vector, weight) in sentences {
            for &(ngram, value) in &vector.weights {
                *total.entry(ngram).or_default() += weight * value;
            }
            add_length(&mut lengths, vector.words, weight);
        }
        Self { values: Values::Whole(total), lengths }
    }

    pub(super) fn get(&self, ngram: u32) -> f32 {
        match &self.values {
            Values::Whole(total) => total.get(&ngram).copied().unwrap_or(0.0),
            Values::OfCorpus { vectors, common, weights } => match vectors.places[ngram as usize] {
                Some(place) => common[place as usize],
                None => {
                    let term =
                        |(sentence, value): &(u32, f32)| Some(weights.get(sentence)? * value);
                    vectors.of_ngrams.get(ngram).iter().filter_map(term).sum()
                }
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_over_the_corpus_equals_the_plain_one_for_common_and_rare_ngrams() {
        // N-gram n is in every sentence whose number it divides.
        let has = |sentence: u32, ngram: u32| sentence.is_multiple_of(ngram + 1);
        let vector = |sentence: u32| {
            let ngrams = (0..12).filter(|&ngram| has(sentence, ngram));
            let weights = ngrams.map(|ngram| (ngram, (sentence + ngram) as f32)).collect();
            Vector { weights, words: sentence as usize % 3 }
        };
        let counts = (0..12).map(|ngram| (0..40).filter(|&own| has(own, ngram)).count() as u32);
        let corpus = CorpusVectors::new((0..40).map(vector).collect(), counts);
        assert_eq!(corpus.common, 4);
        let members = [(36, 0.5), (7, 0.25), (10, 2.0), (7, 1.0)];
        let vectors = members.map(|(sentence, weight)| (vector(sentence), weight));
        let (fast, plain) =
            (corpus.sum(&members), Sum::of(vectors.iter().map(|own| (&own.0, own.1))));
        assert_eq!(fast.lengths, plain.lengths);
        (0..12).for_each(|ngram| assert_eq!(fast.get(ngram), plain.get(ngram), "{ngram}"));
    }
}
