//! Words as integers, and the n-grams of a sentence.

use rustc_hash::FxHashMap;

/// BLEU and CIDEr both count n-grams of one to four words.
pub(super) const ORDERS: usize = 4;

pub(super) type WordId = u32;

/// A caption and its references, in any form.
pub(super) struct Clip<Sentence> {
    pub(super) hypothesis: Sentence,
    pub(super) references: Vec<Sentence>,
}

impl<Sentence> Clip<Sentence> {
    pub(super) fn sentences(&self) -> impl Iterator<Item = &Sentence> {
        std::iter::once(&self.hypothesis).chain(&self.references)
    }

    pub(super) fn map<Other>(&self, mut convert: impl FnMut(&Sentence) -> Other) -> Clip<Other> {
        let hypothesis = convert(&self.hypothesis);
        Clip { hypothesis, references: self.references.iter().map(convert).collect() }
    }
}

/// Numbers words in the order they are first seen.
#[derive(Default)]
pub(super) struct Vocabulary {
    ids: FxHashMap<String, WordId>,
    words: Vec<String>,
}

impl Vocabulary {
    pub(super) fn encode(&mut self, words: impl IntoIterator<Item: AsRef<str>>) -> Vec<WordId> {
        words.into_iter().map(|word| self.add(word.as_ref())).collect()
    }

    fn add(&mut self, word: &str) -> WordId {
        self.id(word).unwrap_or_else(|| {
            let id = self.words.len() as WordId;
            self.ids.insert(word.to_owned(), id);
            self.words.push(word.to_owned());
            id
        })
    }

    pub(super) fn id(&self, word: &str) -> Option<WordId> {
        self.ids.get(word).copied()
    }

    /// Indexed by id.
    pub(super) fn words(&self) -> &[String] {
        &self.words
    }
}

/// The ids of an n-gram's words, packed at 32 bits each with the last word lowest.
pub(super) type Ngram = u128;

pub(super) fn ngrams(sentence: &[WordId], order: usize) -> impl Iterator<Item = Ngram> {
    let pack = |ngram: Ngram, &word: &WordId| ngram << 32 | Ngram::from(word);
    sentence.windows(order).map(move |words| words.iter().fold(0, pack))
}

/// Each distinct n-gram with its count, sorted, so that sums over them are repeatable.
pub(super) fn count_ngrams(sentence: &[WordId], order: usize) -> Vec<(Ngram, usize)> {
    let mut counts = Vec::from_iter(ngrams(sentence, order).map(|ngram| (ngram, 1)));
    counts.sort_unstable_by_key(|entry| entry.0);
    counts.dedup_by(|next, first| {
        first.1 += usize::from(next.0 == first.0);
        next.0 == first.0
    });
    counts
}

/// The index of an n-gram in a list sorted by n-gram.
pub(super) fn index_of<T>(sorted: &[(Ngram, T)], ngram: Ngram) -> Option<usize> {
    sorted.binary_search_by_key(&ngram, |entry| entry.0).ok()
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// A clip in which each character is a word.
    pub(crate) fn clip(hypothesis: &str, references: &[&str]) -> Clip<Vec<WordId>> {
        Clip { hypothesis, references: references.to_vec() }
            .map(|text| text.chars().map(WordId::from).collect())
    }

    #[test]
    fn repeated_ngrams_are_counted_once() {
        let sentence = Vocabulary::default().encode(["a", "dog", "a", "dog"]);
        assert_eq!(count_ngrams(&sentence, 2), [(1, 2), (1 << 32, 1)]);
        assert!(count_ngrams(&sentence, 5).is_empty());
    }
}
