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
const USUAL_LENGTH: f32 = 10.0;
/// A pool's typical sentences are sought among so many of its heaviest.
const HEAVIEST: usize = 300;

/// A corpus's sentences as concepts and as tf-idf vectors.
pub(crate) struct SentenceIndex {
    words: FxHashMap<String, u32>,
    /// (the n-gram without its last word, that word) → n-gram
    ngrams: FxHashMap<(u32, u32), u32>,
    /// In how many sentences each n-gram is.
    counts: Vec<u32>,
    inverse_frequencies: Vec<f32>,
    /// That of an n-gram seen once or never.
    rarest: f32,
    pub(crate) sentences: Vec<String>,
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
    caution: f32,
    /// Its corpus sentences by number, with weights. One may come twice.
    members: Vec<(u32, f32)>,
}

impl SentenceIndex {
    /// `sentences` are lower-case words with spaces between.
    /// CIDEr counts an n-gram by the clips that have it; a clip is taken to have so many `references`.
    pub(crate) fn new(sentences: Vec<String>, lexicon: &Lexicon, references: u32) -> Self {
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
        let inverse = |count: u32| {
            let rarity = (sentences.len() + 1) as f32 / count as f32;
            // −log(1 − (1 − p)ⁿ). The floor keeps a weight for a word that is everywhere.
            let missing = (1.0 - f64::from(rarity).recip()).powi(references as i32);
            if references == 1 { rarity.ln() } else { (-(-missing).ln_1p() as f32).max(0.01) }
        };
        let inverse_frequencies = seen.iter().map(|entry| inverse(entry.0)).collect();
        let mut index = Self {
            words,
            ngrams,
            counts: seen.iter().map(|entry| entry.0).collect(),
            inverse_frequencies,
            rarest: inverse(1),
            concepts,
            sentences,
            vectors: vec![],
        };
        index.vectors = index.sentences.iter().map(|sentence| index.reference(sentence)).collect();
        index
    }

    pub(crate) fn word(&self, word: &str) -> Option<u32> {
        self.words.get(word).copied()
    }

    /// How surprising it is that the corpus lacks some of these words' n-grams: Σ log(1 + expected
    /// count) over those it has at most once. "stroller is" and "is talking" are common, so the lack of
    /// "stroller is talking" says much. A small corpus expects little, and objects to little.
    pub(crate) fn oddness(&self, words: &[Option<u32>]) -> f32 {
        let count =
            |ngram: Option<u32>| ngram.map_or(0.0, |ngram| self.counts[ngram as usize] as f32);
        let mut ngrams: Vec<_> =
            words.iter().map(|word| self.extended(Some(NO_PREFIX), *word)).collect();
        let all_words = self.sentences.len() as f32 * USUAL_LENGTH;
        let (mut middles, mut oddness) = (vec![all_words; words.len() + 1], 0.0);
        for order in 1..ORDERS.min(words.len()) {
            let parts: Vec<f32> = ngrams.iter().copied().map(count).collect();
            ngrams = ngrams
                .iter()
                .zip(&words[order..])
                .map(|(start, word)| self.extended(*start, *word))
                .collect();
            for (start, seen) in
                ngrams.iter().copied().map(count).enumerate().filter(|entry| entry.1 <= 1.0)
            {
                let expected = parts[start] * parts[start + 1] / middles[start + 1].max(1.0);
                oddness += ((1.0 + expected) / (1.0 + seen)).ln().max(0.0);
            }
            middles = parts;
        }
        oddness
    }

    fn extended(&self, ngram: Option<u32>, word: Option<u32>) -> Option<u32> {
        self.ngrams.get(&(ngram?, word?)).copied()
    }

    fn numbered(&self, sentence: &str) -> Vec<Option<u32>> {
        sentence.split(' ').map(|word| self.word(word)).collect()
    }

    fn reference(&self, sentence: &str) -> Vector {
        self.vector(&self.numbered(sentence), false)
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
        let left = 1.0 - nearest.iter().map(|entry| entry.1).sum::<f32>();
        let scanned = if left > 1e-3 { &self.concepts[..] } else { &[] };
        let sentences = scanned.iter().zip(0..).filter(|(concepts, _)| !concepts.is_empty());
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
        let by_concepts =
            scored.iter().zip(weights).map(|(entry, weight)| (entry.1, left * weight));
        let members: Vec<(u32, f32)> = by_concepts.chain(nearest.iter().copied()).collect();
        let pool = self
            .sum(members.iter().map(|&(number, weight)| (&self.vectors[number as usize], weight)));
        Pool { members, caution: settings.caution, ..pool }
    }

    /// Any sentences, with equal weights.
    pub(crate) fn pool_of(&self, sentences: &[String]) -> Pool<'_> {
        let vectors: Vec<Vector> =
            sentences.iter().map(|sentence| self.reference(sentence)).collect();
        self.sum(vectors.iter().map(|vector| (vector, (vectors.len() as f32).recip())))
    }

    /// Each sentence's agreement with the others.
    pub(crate) fn consensus(&self, sentences: &[String]) -> Vec<f32> {
        let vectors: Vec<Vector> =
            sentences.iter().map(|sentence| self.reference(sentence)).collect();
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
        let mut pool = Pool {
            index: self,
            total: FxHashMap::default(),
            lengths: vec![],
            members: vec![],
            caution: 0.0,
        };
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
    fn vector(&self, words: &[Option<u32>], clipped: bool) -> Vector {
        let mut weights = Vec::with_capacity(ORDERS * words.len());
        let mut ngrams = vec![Some(NO_PREFIX); words.len()];
        for order in 0..ORDERS.min(words.len()) {
            let extend =
                |(prefix, word): (&Option<u32>, &Option<u32>)| self.extended(*prefix, *word);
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

impl<'a> Pool<'a> {
    /// At most `count` of its sentences that agree best with the others, and how well.
    pub(crate) fn typical(&self, count: usize) -> Vec<(&'a str, f32)> {
        if count == 0 {
            return vec![];
        }
        let mut weights: FxHashMap<&str, f32> = FxHashMap::default();
        for &(number, weight) in &self.members {
            *weights.entry(&self.index.sentences[number as usize]).or_default() += weight;
        }
        let keep_best = |sentences: &mut Vec<(&str, f32)>, count: usize| {
            sentences.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(b.0)));
            sentences.truncate(count);
        };
        let mut sentences: Vec<(&str, f32)> = weights.into_iter().collect();
        keep_best(&mut sentences, HEAVIEST);
        for (sentence, figure) in &mut sentences {
            // Each agrees with itself by about 10.
            *figure = (self.agreement(sentence) - 10.0 * *figure).max(0.0);
        }
        keep_best(&mut sentences, count);
        sentences
    }

    /// From 0 to 10, as CIDEr-D. The length penalty is averaged apart from the likeness.
    pub(crate) fn agreement(&self, sentence: &str) -> f32 {
        self.agreement_of(&self.index.numbered(sentence))
    }

    /// The same for words by their [numbers](SentenceIndex::word).
    pub(crate) fn agreement_of(&self, words: &[Option<u32>]) -> f32 {
        let vector = self.index.vector(words, true);
        let likeness: f32 = vector
            .weights
            .iter()
            .filter_map(|(ngram, weight)| Some(weight * self.total.get(ngram)?))
            .sum();
        let penalty = |(length, weight): (usize, &f32)| {
            weight * (-(length.abs_diff(vector.words) as f32 / SIGMA).powi(2) / 2.0).exp()
        };
        let trust = if self.caution > 0.0 {
            (-self.caution * self.index.oddness(words)).exp()
        } else {
            1.0
        };
        10.0 / ORDERS as f32
            * trust
            * likeness
            * self.lengths.iter().enumerate().map(penalty).sum::<f32>()
    }
}
