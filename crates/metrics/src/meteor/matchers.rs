//! Finds every way in which words of a hypothesis and a reference may be matched.

use std::borrow::Cow;
use std::ops::Range;

use english::wordnet::{Synset, WordNet};
use rust_stemmers::{Algorithm, Stemmer};

use super::resources::{LONGEST_PHRASE, Paraphrases};
use crate::ngrams::{Vocabulary, WordId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Matcher {
    Exact,
    Stem,
    Synonym,
    Paraphrase,
}

/// The positions of words that may stand for each other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Match {
    pub(super) hypothesis: Range<usize>,
    pub(super) reference: Range<usize>,
    pub(super) matcher: Matcher,
}

/// What the matchers know of the words being scored. The lists are indexed by word id.
pub(super) struct Lexicon {
    stems: Vec<WordId>,
    /// The senses of a word and of its base forms, sorted.
    synsets: Vec<Vec<Synset>>,
    paraphrases: Paraphrases,
}

impl Lexicon {
    pub(super) fn new(
        vocabulary: &Vocabulary,
        stemmer: Option<Algorithm>,
        wordnet: Option<&WordNet>,
        paraphrases: Paraphrases,
    ) -> Self {
        let stemmer = stemmer.map(Stemmer::create);
        let words = vocabulary.words();
        let stem = |word| stemmer.as_ref().map_or(Cow::from(word), |stemmer| stemmer.stem(word));
        let stems = Vocabulary::default().encode(words.iter().map(String::as_str).map(stem));
        let senses = |word: &String| wordnet.map_or(Vec::new(), |wordnet| senses(wordnet, word));
        let synsets = words.iter().map(senses).collect();
        Self { stems, synsets, paraphrases }
    }

    /// The candidates that start at each word of the reference, in the order of the matchers.
    pub(super) fn candidates(
        &self,
        hypothesis: &[WordId],
        reference: &[WordId],
    ) -> Vec<Vec<Match>> {
        let mut candidates = vec![Vec::new(); reference.len()];
        for matcher in [Matcher::Exact, Matcher::Stem, Matcher::Synonym] {
            for (at, &wanted) in reference.iter().enumerate() {
                let matches = |&from: &usize| self.words_match(matcher, hypothesis[from], wanted);
                for from in (0..hypothesis.len()).filter(matches) {
                    let (hypothesis, reference) = (from..from + 1, at..at + 1);
                    candidates[at].push(Match { hypothesis, reference, matcher });
                }
            }
            if hypothesis == reference {
                return candidates;
            }
        }
        let forward = self.paraphrased(reference, hypothesis).into_iter().map(|[r, h]| [h, r]);
        for [hypothesis, reference] in forward.chain(self.paraphrased(hypothesis, reference)) {
            let list = &mut candidates[reference.start];
            list.push(Match { hypothesis, reference, matcher: Matcher::Paraphrase });
        }
        candidates
    }

    /// Two words may match by stem and as synonyms at once, which makes the match ambiguous.
    fn words_match(&self, matcher: Matcher, first: WordId, second: WordId) -> bool {
        let (first, second) = (first as usize, second as usize);
        match matcher {
            _ if first == second => matcher == Matcher::Exact,
            Matcher::Stem => self.stems[first] == self.stems[second],
            Matcher::Synonym => (self.synsets[first].iter())
                .any(|sense| self.synsets[second].binary_search(sense).is_ok()),
            Matcher::Exact | Matcher::Paraphrase => false,
        }
    }

    /// Each span of `source` with each span of `target` that the table gives for it.
    fn paraphrased(&self, source: &[WordId], target: &[WordId]) -> Vec<[Range<usize>; 2]> {
        let mut spans = Vec::new();
        for start in 0..source.len() {
            for end in start + 1..=source.len().min(start + LONGEST_PHRASE) {
                for phrase in self.paraphrases.get(&source[start..end]).into_iter().flatten() {
                    let found = (0..target.len()).filter(|&at| target[at..].starts_with(phrase));
                    spans.extend(found.map(|at| [start..end, at..at + phrase.len()]));
                }
            }
        }
        spans
    }
}

fn senses(wordnet: &WordNet, word: &str) -> Vec<Synset> {
    let mut senses = wordnet.synsets(word).to_vec();
    senses.extend(wordnet.base_forms(word).iter().flat_map(|base| wordnet.synsets(base)));
    senses.sort_unstable();
    senses
}
