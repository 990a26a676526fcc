//! Which words translate which, learnt from pairs of sentences by IBM Model 1. It tells whether a
//! translation keeps a caption's meaning, and what a banned word is in the other language.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use base::{Counter, Result};
use english::grammar::is_function_word;
use english::language::Language;
use metrics::words_of;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::job::storage;

const VERSION: u32 = 1;
const FILE: &str = "dictionary.json";
const MOST_PAIRS: usize = 60_000;
/// Longer sentences say little about any one word.
const MOST_WORDS: usize = 40;
const SWEEPS: usize = 6;
/// Two words are linked if either translates the other with this probability.
const LINKED: f32 = 0.1;
/// A target word stands for a pivot word if it is translated back to it with this probability.
const STANDS_FOR: f32 = 0.3;
/// A word in more than this share of the sentences is taken for a function word.
const COMMON: f32 = 0.1;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Dictionary {
    /// For each pivot word, its target words, the likeliest first.
    links: BTreeMap<String, Vec<Link>>,
    /// The function words of the pivot, unless it is English, and of the target.
    common: [BTreeSet<String>; 2],
}

#[derive(Serialize, Deserialize)]
struct Link {
    word: String,
    stands_for: bool,
}

/// A sentence of the target language, as words to search.
pub(super) struct Words {
    pub(super) all: Vec<String>,
    is_unspaced: bool,
}

impl Words {
    pub(super) fn of(sentence: &str, language: &Language) -> Self {
        let words = words_of(sentence, language);
        // An apostrophe joins an article to its noun: "l'eau".
        let all = words.split([' ', '\'', '’']).filter(|word| !word.is_empty()).map(String::from);
        Self { all: all.collect(), is_unspaced: language.is_unspaced() }
    }

    /// Whether it has the word, perhaps with another ending or within a compound.
    pub(super) fn has(&self, word: &str) -> bool {
        self.all.iter().any(|own| self.is_form(own, word))
    }

    fn is_form(&self, own: &str, word: &str) -> bool {
        let kept = match word.chars().count() {
            letters if self.is_unspaced => letters,
            ..4 => return own == word,
            letters => (letters - 2).max(4),
        };
        own.contains(word.char_indices().nth(kept).map_or(word, |(end, _)| &word[..end]))
    }
}

/// p(word of the second side | word of the first), for each two words that share a pair.
fn model_1(pairs: &[[&[u32]; 2]]) -> FxHashMap<[u32; 2], f32> {
    // A word may also come from no word.
    const NOTHING: u32 = u32::MAX;
    let (mut numbers, mut cells) = (FxHashMap::default(), Vec::new());
    for [sources, targets] in pairs {
        for &target in *targets {
            for &source in sources.iter().chain(&[NOTHING]) {
                let next = numbers.len() as u32;
                cells.push(*numbers.entry([source, target]).or_insert(next));
            }
        }
    }
    let mut keys = vec![[0; 2]; numbers.len()];
    numbers.into_iter().for_each(|(key, number)| keys[number as usize] = key);
    let mut probabilities = vec![1.0; keys.len()];
    for _ in 0..SWEEPS {
        let (mut counts, mut rest) = (vec![0.0f32; keys.len()], &cells[..]);
        for sources in
            pairs.iter().flat_map(|[sources, targets]| targets.iter().map(|_| sources.len() + 1))
        {
            let own;
            (own, rest) = rest.split_at(sources);
            let total: f32 = own.iter().map(|&cell| probabilities[cell as usize]).sum();
            own.iter()
                .for_each(|&cell| counts[cell as usize] += probabilities[cell as usize] / total);
        }
        let mut totals = FxHashMap::<u32, f32>::default();
        keys.iter()
            .zip(&counts)
            .for_each(|(key, count)| *totals.entry(key[0]).or_default() += count);
        probabilities =
            keys.iter().zip(counts).map(|(key, count)| count / totals[&key[0]]).collect();
    }
    keys.into_iter().zip(probabilities).collect()
}

impl Dictionary {
    /// The pivot side of the `pairs` is tokenised. Two words need at `least` so many pairs.
    pub(crate) fn fit(pairs: &[[String; 2]], [pivot, target]: &[Language; 2], least: u32) -> Self {
        let sample = Vec::from_iter(pairs.iter().step_by(pairs.len().div_ceil(MOST_PAIRS).max(1)));
        let distinct = |pair: &&[String; 2]| {
            [
                BTreeSet::from_iter(pair[0].split(' ').map(String::from)),
                BTreeSet::from_iter(Words::of(&pair[1], target).all),
            ]
        };
        let mut bags: Vec<[BTreeSet<String>; 2]> = sample.par_iter().map(distinct).collect();
        bags.retain(|pair| pair.iter().all(|side| side.len() <= MOST_WORDS));
        let counts =
            [0, 1].map(|side| Counter::from_iter(bags.iter().flat_map(|pair| &pair[side])));
        let words = counts.each_ref().map(|own| Vec::from_iter(own.iter().map(|entry| *entry.0)));
        let number =
            |side: usize, word: &String| words[side].partition_point(|other| *other < word) as u32;
        let numbered = |pair: &[BTreeSet<String>; 2]| {
            [0, 1].map(|side| Vec::from_iter(pair[side].iter().map(|word| number(side, word))))
        };
        let numbered: Vec<[Vec<u32>; 2]> = bags.par_iter().map(numbered).collect();
        let of_direction = |from: usize| {
            model_1(&Vec::from_iter(numbered.iter().map(|pair| [&*pair[from], &*pair[1 - from]])))
        };
        let (forth, back) = rayon::join(|| of_direction(0), || of_direction(1));
        let mut shared = FxHashMap::<[u32; 2], u32>::default();
        for [sources, targets] in &numbered {
            let keys =
                sources.iter().flat_map(|&source| targets.iter().map(move |&own| [source, own]));
            keys.for_each(|key| *shared.entry(key).or_default() += 1);
        }
        let is_common = |count: u32| count as f32 > COMMON * bags.len() as f32;
        let mut found = Vec::new();
        for ([source, own], count) in shared {
            let (forth, back) = (forth[&[source, own]], back[&[own, source]]);
            // A rare word draws in the function words around it, which have no use for it.
            let is_mutual = forth.min(back) >= LINKED / 20.0
                || !is_common(counts[1].get(&words[1][own as usize]));
            if count >= least && forth.max(back) >= LINKED && is_mutual {
                found.push((forth * back, source, own, back >= STANDS_FOR));
            }
        }
        found.sort_by(|a, b| b.0.total_cmp(&a.0).then((a.1, a.2).cmp(&(b.1, b.2))));
        let mut links = BTreeMap::<String, Vec<Link>>::new();
        for (_, source, own, stands_for) in found {
            let link = Link { word: words[1][own as usize].clone(), stands_for };
            links.entry(words[0][source as usize].clone()).or_default().push(link);
        }
        let common = [0, 1].map(|side| {
            let frequent = counts[side]
                .iter()
                .filter(|entry| is_common(entry.1) && (side == 1 || !pivot.is_english()));
            frequent.map(|entry| (*entry.0).clone()).collect()
        });
        Self { links, common }
    }

    pub(crate) fn save(&self, folder: &Path) -> Result<()> {
        storage::write_versioned(&folder.join(FILE), VERSION, self)
    }

    /// A language of version 1 has none.
    pub(crate) fn load(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(FILE);
        path.exists().then(|| storage::read_versioned(&path, VERSION)).transpose()
    }

    /// The words of a tokenised pivot sentence that carry its meaning.
    pub(super) fn content<'a>(&self, sentence: &'a str) -> impl Iterator<Item = &'a str> {
        sentence
            .split(' ')
            .filter(|word| !is_function_word(word) && !self.common[0].contains(*word))
    }

    pub(super) fn is_common(&self, target_word: &str) -> bool {
        self.common[1].contains(target_word)
    }

    pub(super) fn translations(&self, word: &str) -> impl Iterator<Item = &str> {
        self.links.get(word).into_iter().flatten().map(|link| link.word.as_str())
    }

    pub(super) fn knows(&self, word: &str) -> bool {
        self.links.contains_key(word)
    }

    pub(super) fn translates(&self, word: &str, said: &Words) -> bool {
        // A name or a loan word is its own translation.
        self.translations(word).chain([word]).any(|own| said.has(own))
    }

    /// The target words that mostly mean a pivot word.
    pub(super) fn equivalents(&self, word: &str) -> Vec<&str> {
        let own = self.links.get(word).into_iter().flatten().filter(|link| link.stands_for);
        own.map(|link| link.word.as_str()).collect()
    }

    /// The share of the content words of `said` that translate a word of the pivot `sentence`.
    pub(super) fn grounded(&self, sentence: &str, said: &Words) -> f32 {
        let known = Vec::from_iter(
            sentence.split(' ').flat_map(|word| self.translations(word).chain([word])),
        );
        let content = said.all.iter().filter(|word| !self.is_common(word));
        share(content.map(|own| known.iter().any(|word| said.is_form(own, word))))
    }
}

/// The share of the `tests` that hold; 1 if there are none.
pub(super) fn share(tests: impl Iterator<Item = bool>) -> f32 {
    let (passed, all) = tests.fold((0, 0), |(passed, all), own| (passed + u32::from(own), all + 1));
    if all == 0 { 1.0 } else { passed as f32 / all as f32 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_find_their_translations_and_a_stranger_finds_none() {
        let english = include_str!("../../corpora/demo-parallel.en.txt").lines();
        let pairs = english.zip(include_str!("../../corpora/demo-parallel.es.txt").lines());
        let languages: [Language; 2] = ["en", "es"].map(|tag| tag.parse().unwrap());
        let pairs =
            Vec::from_iter(pairs.map(|(own, other)| [words_of(own, &languages[0]), other.into()]));
        let dictionary = Dictionary::fit(&pairs, &languages, 2);
        assert_eq!(dictionary.equivalents("dog"), ["perro"]);
        let said = Words::of("Dos perros saltando", &languages[1]);
        let translated =
            ["dog", "jumping", "cat", "chopping"].map(|word| dictionary.translates(word, &said));
        assert_eq!(translated, [true, true, false, false]);
    }

    #[test]
    fn a_word_is_found_in_its_forms_and_compounds() {
        let has = |tag: &str, sentence, word| Words::of(sentence, &tag.parse().unwrap()).has(word);
        assert!(has("de", "Beim Holzhacken", "hacken") && has("de", "Er hackt", "hacken"));
        assert!(has("zh", "一只小狗在跑", "狗") && has("fr", "Dans l'eau", "eau"));
        assert!(!has("de", "Ein Autor", "tor") && !has("zh", "一只猫在跑", "狗"));
    }
}
