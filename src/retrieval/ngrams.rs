//! A corpus's n-grams of up to four words, and *oddness*: the cost of an n-gram that it avoids.

use rustc_hash::FxHashMap;

pub(super) const ORDERS: usize = 4;
const NO_PREFIX: u32 = u32::MAX;
/// An n-gram may be this many times rarer than its parts predict before it is odd.
const TOLERANCE: f32 = 4.0;

/// A word's or an n-gram's number, if the corpus has it.
pub(crate) type Number = Option<u32>;

#[derive(Default)]
pub(super) struct Ngrams {
    words: FxHashMap<String, u32>,
    /// (the n-gram without its last word, that word) → n-gram
    numbers: FxHashMap<(u32, u32), u32>,
    /// For each n-gram, how many sentences have it, and how many end with it.
    pub(super) counts: Vec<[u32; 2]>,
    /// The `counts` of the empty n-gram: the corpus's numbers of words and of sentences.
    totals: [u32; 2],
}

impl Ngrams {
    pub(super) fn new(sentences: &[String]) -> Self {
        let (mut ngrams, mut last_seen) = (Self::default(), Vec::new());
        for (index, sentence) in sentences.iter().enumerate() {
            let mut number_of = |word: &str| {
                let next = ngrams.words.len() as u32;
                *ngrams.words.entry(word.into()).or_insert(next)
            };
            let words: Vec<u32> = sentence.split(' ').map(&mut number_of).collect();
            ngrams.totals = [ngrams.totals[0] + words.len() as u32, ngrams.totals[1] + 1];
            for start in 0..words.len() {
                let mut ngram = NO_PREFIX;
                for (&word, end) in words[start..].iter().take(ORDERS).zip(start + 1..) {
                    ngram = *ngrams.numbers.entry((ngram, word)).or_insert_with(|| {
                        ngrams.counts.push([0; 2]);
                        last_seen.push(usize::MAX);
                        last_seen.len() as u32 - 1
                    });
                    let is_first =
                        std::mem::replace(&mut last_seen[ngram as usize], index) != index;
                    ngrams.counts[ngram as usize][0] += u32::from(is_first);
                    ngrams.counts[ngram as usize][1] += u32::from(end == words.len());
                }
            }
        }
        ngrams
    }

    pub(super) fn word(&self, word: &str) -> Number {
        self.words.get(word).copied()
    }

    /// For each order, the n-gram that starts at each word.
    pub(super) fn of(&self, words: &[Number]) -> [Vec<Number>; ORDERS] {
        let extend =
            |(prefix, word): (&Number, &Number)| self.numbers.get(&((*prefix)?, (*word)?)).copied();
        let mut orders: [Vec<Number>; ORDERS] = Default::default();
        orders[0] = words.iter().map(|word| extend((&Some(NO_PREFIX), word))).collect();
        for order in 1..ORDERS {
            let last_words = words.iter().skip(order);
            orders[order] = orders[order - 1].iter().zip(last_words).map(extend).collect();
        }
        orders
    }

    /// Σ log(expected count / count) over the n-grams that are much rarer than their two
    /// overlapping parts predict: "car is" and "is talking" are common, so a missing "car is
    /// talking" is odd. A small corpus predicts low counts, and so penalises little. If the
    /// sentence `is_whole`, its end counts as a word.
    pub(super) fn oddness(&self, ngrams: &[Vec<Number>; ORDERS], is_whole: bool) -> f32 {
        let counts = |length: usize, start: usize| {
            let of_run =
                || ngrams[length - 1][start].map_or([0; 2], |ngram| self.counts[ngram as usize]);
            (if length == 0 { self.totals } else { of_run() }).map(|count| count as f32)
        };
        let surprise = |left: f32, right: f32, middle: f32, seen: f32| {
            let ratio = (1.0 + left * right / middle.max(1.0)) / (1.0 + TOLERANCE * seen);
            if ratio > 1.0 { ratio.ln() } else { 0.0 }
        };
        let mut oddness = 0.0;
        for length in 1..ORDERS.min(ngrams[0].len() + 1) {
            let last = ngrams[0].len() - length;
            for start in 0..last {
                let (left, right) = (counts(length, start)[0], counts(length, start + 1)[0]);
                let (middle, seen) =
                    (counts(length - 1, start + 1)[0], counts(length + 1, start)[0]);
                oddness += surprise(left, right, middle, seen);
            }
            if is_whole {
                let [left, seen] = counts(length, last);
                let [middle, right] = counts(length - 1, last + 1);
                oddness += surprise(left, right, middle, seen);
            }
        }
        oddness
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ngram_is_odd_only_if_a_corpus_of_that_size_should_have_it() {
        let oddness = |copies: usize, sentence: &str, is_whole| {
            let corpus =
                ["a man is talking", "a car is shown"].map(|text| vec![text.to_owned(); copies]);
            let ngrams = Ngrams::new(&corpus.concat());
            let words: Vec<Number> = sentence.split(' ').map(|word| ngrams.word(word)).collect();
            ngrams.oddness(&ngrams.of(&words), is_whole)
        };
        assert_eq!(oddness(100, "a man is talking", true), 0.0);
        // 100 × 100 / 200 sentences should have "car is talking".
        assert!((oddness(100, "a car is talking", true) - 51_f32.ln()).abs() < 1e-5);
        assert!(oddness(1, "a car is talking", true) < 0.5);
        assert!(oddness(100, "a man is", false) == 0.0 && oddness(100, "a man is", true) > 3.0);
    }
}
