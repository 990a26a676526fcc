//! A clip's pool is the corpus sentences that suit it best, with weights. They stand in for the
//! references that it lacks: a sentence is worth its weighted mean CIDEr-D against them.

use rustc_hash::FxHashMap;

use super::TreeSettings;
use crate::kg::Lexicon;
use crate::nn::kernels::softmax;

const ORDERS: usize = 4;
/// The width of CIDEr-D's length penalty.
const SIGMA: f32 = 6.0;
const NO_PREFIX: u32 = u32::MAX;

/// A corpus's sentences as concepts and as tf-idf vectors.
pub(crate) struct SentenceIndex {
    words: FxHashMap<String, u32>,
    /// (the n-gram without its last word, that word) → n-gram
    ngrams: FxHashMap<(u32, u32), u32>,
    inverse_frequencies: Vec<f32>,
    /// That of an n-gram seen once or never.
    rarest: f32,
    pub(crate) concepts: Vec<Vec<u32>>,
    vectors: Vec<Vector>,
}

/// Scaled to length 1 in each order.
struct Vector {
    weights: Vec<(u32, f32)>,
    words: usize,
}

/// Sentences summed into one vector, so that agreement with all of them is one dot product.
pub(crate) struct Pool<'a> {
    index: &'a SentenceIndex,
    total: FxHashMap<u32, f32>,
    /// The weight of the sentences of each length.
    lengths: Vec<f32>,
}

impl SentenceIndex {
    /// `sentences` are lower-case words with spaces between.
    pub(crate) fn new(sentences: &[String], lexicon: &Lexicon) -> Self {
        let (mut words, mut ngrams) = (FxHashMap::<String, u32>::default(), FxHashMap::default());
        // For each n-gram: in how many sentences it is, and the last of them.
        let mut seen: Vec<(u32, usize)> = Vec::new();
        let mut concepts = Vec::with_capacity(sentences.len());
        for (number, sentence) in sentences.iter().enumerate() {
            let sentence: Vec<&str> = sentence.split(' ').collect();
            concepts.push(lexicon.concepts(&sentence));
            let mut number_of = |word: &&str| {
                let next = words.len() as u32;
                *words.entry(word.to_string()).or_insert(next)
            };
            let sentence: Vec<u32> = sentence.iter().map(&mut number_of).collect();
            for start in 0..sentence.len() {
                let mut ngram = NO_PREFIX;
                for &word in sentence[start..].iter().take(ORDERS) {
                    ngram = *ngrams.entry((ngram, word)).or_insert_with(|| {
                        seen.push((0, usize::MAX));
                        seen.len() as u32 - 1
                    });
                    let (count, last) = seen[ngram as usize];
                    seen[ngram as usize] = (count + u32::from(last != number), number);
                }
            }
        }
        let inverse = |count: u32| ((sentences.len() + 1) as f32 / count as f32).ln();
        let inverse_frequencies = seen.iter().map(|entry| inverse(entry.0)).collect();
        let mut index = Self {
            words,
            ngrams,
            inverse_frequencies,
            rarest: inverse(1),
            concepts,
            vectors: vec![],
        };
        index.vectors = sentences.iter().map(|sentence| index.vector(sentence, false)).collect();
        index
    }

    /// The best sentences by Σ lift / √(number of concepts), weighted by a softmax of that.
    /// They share what weight the `nearest` sentences leave.
    pub(crate) fn pool(
        &self,
        lifts: &[f32],
        nearest: &[(u32, f32)],
        settings: &TreeSettings,
    ) -> Pool<'_> {
        let score = |concepts: &[u32]| {
            concepts.iter().map(|&concept| lifts[concept as usize]).sum::<f32>()
                / (concepts.len() as f32).sqrt()
        };
        let sentences = self.concepts.iter().zip(0..).filter(|(concepts, _)| !concepts.is_empty());
        let mut scored: Vec<(f32, u32)> =
            sentences.map(|(concepts, number)| (score(concepts), number)).collect();
        if scored.len() > settings.pool {
            scored.select_nth_unstable_by(settings.pool, |a, b| {
                b.0.total_cmp(&a.0).then(a.1.cmp(&b.1))
            });
            scored.truncate(settings.pool);
            scored.sort_unstable_by_key(|entry| entry.1);
        }
        let mut weights: Vec<f32> =
            scored.iter().map(|entry| settings.pool_sharpness * entry.0).collect();
        softmax(&mut weights);
        let left = 1.0 - nearest.iter().map(|entry| entry.1).sum::<f32>();
        let by_concepts =
            scored.iter().zip(weights).map(|(entry, weight)| (entry.1, left * weight));
        let all = by_concepts.chain(nearest.iter().copied());
        self.sum(all.map(|(number, weight)| (&self.vectors[number as usize], weight)))
    }

    /// Any sentences, with equal weights.
    pub(crate) fn pool_of(&self, sentences: &[String]) -> Pool<'_> {
        let vectors: Vec<Vector> =
            sentences.iter().map(|sentence| self.vector(sentence, false)).collect();
        self.sum(vectors.iter().map(|vector| (vector, (vectors.len() as f32).recip())))
    }

    /// Each sentence's agreement with the others.
    pub(crate) fn consensus(&self, sentences: &[String]) -> Vec<f32> {
        let vectors: Vec<Vector> =
            sentences.iter().map(|sentence| self.vector(sentence, false)).collect();
        let others = |own: usize| {
            vectors[..own]
                .iter()
                .chain(&vectors[own + 1..])
                .map(|vector| (vector, ((vectors.len() - 1) as f32).recip()))
        };
        sentences
            .iter()
            .enumerate()
            .map(|(own, sentence)| self.sum(others(own)).agreement(sentence))
            .collect()
    }

    fn sum<'v>(&self, sentences: impl Iterator<Item = (&'v Vector, f32)>) -> Pool<'_> {
        let mut pool = Pool { index: self, total: FxHashMap::default(), lengths: vec![] };
        pool.total.reserve(12 * sentences.size_hint().0);
        for (vector, weight) in sentences {
            vector.weights.iter().for_each(|&(ngram, value)| {
                *pool.total.entry(ngram).or_default() += weight * value
            });
            pool.lengths.resize(pool.lengths.len().max(vector.words + 1), 0.0);
            pool.lengths[vector.words] += weight;
        }
        pool
    }

    /// A `clipped` vector gains nothing by repeating an n-gram, as in CIDEr-D.
    fn vector(&self, sentence: &str, clipped: bool) -> Vector {
        let words: Vec<Option<u32>> =
            sentence.split(' ').map(|word| self.words.get(word).copied()).collect();
        let mut weights = Vec::with_capacity(ORDERS * words.len());
        let mut ngrams = vec![Some(NO_PREFIX); words.len()];
        for order in 0..ORDERS.min(words.len()) {
            let extend = |(prefix, word): (&Option<u32>, &Option<u32>)| {
                self.ngrams.get(&((*prefix)?, (*word)?)).copied()
            };
            ngrams = ngrams.iter().zip(&words[order..]).map(extend).collect();
            let mut known: Vec<u32> = ngrams.iter().flatten().copied().collect();
            known.sort_unstable();
            let (start, mut squares) =
                (weights.len(), (ngrams.len() - known.len()) as f32 * self.rarest.powi(2));
            for run in known.chunk_by(|a, b| a == b) {
                let once = self.inverse_frequencies[run[0] as usize];
                squares += (once * run.len() as f32).powi(2);
                weights.push((run[0], if clipped { once } else { once * run.len() as f32 }));
            }
            weights[start..].iter_mut().for_each(|entry| entry.1 /= squares.sqrt().max(1e-9));
        }
        Vector { weights, words: words.len() }
    }
}

impl Pool<'_> {
    /// From 0 to 10, as CIDEr-D. The length penalty is averaged apart from the likeness.
    pub(crate) fn agreement(&self, sentence: &str) -> f32 {
        let vector = self.index.vector(sentence, true);
        let likeness: f32 = vector
            .weights
            .iter()
            .filter_map(|(ngram, weight)| Some(weight * self.total.get(ngram)?))
            .sum();
        let penalty = |(length, weight): (usize, &f32)| {
            weight * (-(length.abs_diff(vector.words) as f32 / SIGMA).powi(2) / 2.0).exp()
        };
        10.0 / ORDERS as f32 * likeness * self.lengths.iter().enumerate().map(penalty).sum::<f32>()
    }
}
