//! METEOR 1.5: normalize, find candidate matches, align, and apply the formula.

mod align;
mod matchers;
mod normalize;
mod parameters;
mod resources;
mod statistics;

use std::path::Path;

use base::Result;
use english::language::Language;
use english::wordnet::WordNet;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use self::matchers::Lexicon;
use self::normalize::normalize;
use self::parameters::Parameters;
use self::resources::{MeteorFolder, Paraphrases};
use self::statistics::Statistics;
use super::ngrams::{Clip, Vocabulary, WordId};

/// Stands in for METEOR's list: articles, pronouns, auxiliaries, conjunctions and prepositions.
const BUILT_IN_FUNCTION_WORDS: &str = "\
    a an the this that some i you he she it we they his her its their who which there \
    am is are was were be been has have had will would can not \
    and or but as if when about at by for from in into of on out over to up with ' s 't";

/// The scorer, with whichever of its resources were found.
pub(super) struct Meteor {
    language: Language,
    parameters: Parameters,
    folder: Option<MeteorFolder>,
    wordnet: Option<WordNet>,
    function_words: FxHashSet<String>,
}

impl Meteor {
    pub(super) fn load(
        language: &Language,
        meteor_data: Option<&Path>,
        wordnet: Option<&Path>,
    ) -> Result<Self> {
        let (parameters, language) = (Parameters::of(language), language.clone());
        if !language.is_english() {
            let function_words = FxHashSet::default();
            return Ok(Self { language, parameters, folder: None, wordnet: None, function_words });
        }
        let folder = meteor_data.map(MeteorFolder::find).transpose()?;
        let list = folder.as_ref().map(MeteorFolder::function_words).transpose()?;
        let list = list.as_deref().unwrap_or(BUILT_IN_FUNCTION_WORDS);
        let function_words = list.split_whitespace().map(String::from).collect();
        Ok(Self { language, parameters, folder, wordnet: WordNet::find(wordnet)?, function_words })
    }

    /// The score of the corpus and of each clip, from treebank tokens.
    pub(super) fn score(&self, clips: &[Clip<Vec<String>>]) -> Result<(f64, Vec<f64>)> {
        let mut vocabulary = Vocabulary::default();
        let words = |tokens: &Vec<String>| {
            if self.language.is_english() { normalize(tokens) } else { tokens.clone() }
        };
        let clips: Vec<_> =
            clips.iter().map(|clip| clip.map(|it| vocabulary.encode(words(it)))).collect();
        let sentences = clips.iter().flat_map(Clip::sentences);
        let paraphrases = match &self.folder {
            Some(folder) => folder.paraphrases(&vocabulary, sentences)?,
            None => Paraphrases::default(),
        };
        let parameters = &self.parameters;
        let lexicon =
            Lexicon::new(&vocabulary, parameters.stemmer, self.wordnet.as_ref(), paraphrases);
        let is_function_word: Vec<bool> =
            vocabulary.words().iter().map(|word| self.function_words.contains(word)).collect();
        let best = |clip| best_reference(clip, &lexicon, &is_function_word, parameters);
        let best: Vec<Statistics> = clips.par_iter().map(best).collect();
        let total = best.iter().fold(Statistics::default(), Statistics::plus);
        Ok((total.score(parameters), best.iter().map(|own| own.score(parameters)).collect()))
    }

    pub(super) fn matcher_names(&self) -> Vec<String> {
        let stem = self.parameters.stemmer.map(|_| "stem");
        let synonym = self.wordnet.as_ref().map(|_| "synonym");
        let paraphrase = self.folder.as_ref().map(|_| "paraphrase");
        [Some("exact"), stem, synonym, paraphrase].into_iter().flatten().map(String::from).collect()
    }

    /// Says why the score differs from the papers', if it does.
    pub(super) fn note(&self) -> Option<String> {
        let mut lacks = String::new();
        if !self.language.is_english() {
            lacks += " Outside English it has no paraphrases and no function words.";
        } else {
            if self.folder.is_none() {
                lacks += " It has no paraphrases, and a built-in list of function words: name a \
                          METEOR 1.5 or pycocoevalcap folder with --meteor-data DIR.";
            }
            if self.wordnet.is_none() {
                lacks += " It has no synonyms: install WordNet 3.0, or name its folder with \
                          --wordnet DIR.";
            }
        }
        let matchers = self.matcher_names().join(", ");
        let note = format!("This is not the papers' METEOR (matchers: {matchers}).{lacks}");
        (!lacks.is_empty()).then_some(note)
    }
}

/// The statistics of the reference that scores highest, the first among equals.
fn best_reference(
    clip: &Clip<Vec<WordId>>,
    lexicon: &Lexicon,
    is_function_word: &[bool],
    parameters: &Parameters,
) -> Statistics {
    let compare = |reference: &Vec<WordId>| {
        let candidates = lexicon.candidates(&clip.hypothesis, reference);
        let alignment = align::align(&candidates, clip.hypothesis.len());
        Statistics::new(&clip.hypothesis, reference, &alignment, is_function_word, parameters)
    };
    let score = |statistics: Statistics| statistics.score(parameters);
    let better = |best, next| if score(next) > score(best) { next } else { best };
    clip.references.iter().map(compare).reduce(better).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tokenize;

    fn score(pairs: &[(&str, &str)]) -> f64 {
        let folder = tempfile::tempdir().unwrap();
        resources::tests::write_tiny_package(folder.path(), "0.5\nleaps\njumps up\n");
        english::wordnet::write_tiny_database(folder.path());
        let meteor =
            Meteor::load(&Language::english(), Some(folder.path()), Some(folder.path())).unwrap();
        assert_eq!(meteor.note(), None);
        let clip = |&(hypothesis, reference): &(&str, &str)| Clip {
            hypothesis: tokenize(hypothesis),
            references: vec![tokenize("unrelated"), tokenize(reference)],
        };
        meteor.score(&pairs.iter().map(clip).collect::<Vec<_>>()).unwrap().0
    }

    fn harmonic_mean(precision: f64, recall: f64) -> f64 {
        precision * recall / (0.85 * precision + 0.15 * recall)
    }

    #[test]
    fn each_matcher_has_its_weight() {
        for (pair, weight) in [
            (("a dog", "a dog"), 1.0),
            (("cats", "cat"), 0.6),
            (("hounds", "dog"), 0.8),
            (("leaps", "jumps up"), 0.6),
            (("jumps up", "leaps"), 0.6),
            (("", "dog"), 0.0),
        ] {
            assert!((score(&[pair]) - weight).abs() < 1e-12, "{pair:?}");
        }
    }

    #[test]
    fn function_words_weigh_less_and_chunks_are_penalised() {
        // Two words in two chunks, weighing 0.25 + 0.75, of 1 and of 1.75.
        let expected = harmonic_mean(1.0, 1.0 / 1.75) * (1.0 - 0.6);
        assert!((score(&[("a dog", "a big dog")]) - expected).abs() < 1e-12);
    }

    #[test]
    fn the_corpus_score_comes_from_summed_statistics() {
        // The whole match adds two words and no chunk.
        let expected = harmonic_mean(1.0, 2.0 / 2.75) * (1.0 - 0.6 * 0.5_f64.powf(0.2));
        assert!((score(&[("a dog", "a big dog"), ("a cat", "a cat")]) - expected).abs() < 1e-12);
    }

    fn score_in(tag: &str, hypothesis: &str, reference: &str) -> f64 {
        let meteor = Meteor::load(&tag.parse().unwrap(), None, None).unwrap();
        let clip = Clip { hypothesis: tokenize(hypothesis), references: vec![tokenize(reference)] };
        meteor.score(&[clip]).unwrap().0
    }

    #[test]
    fn another_language_has_its_own_stems_and_weights() {
        for (tag, plural, singular, weight) in [
            ("de", "Hunde", "Hund", 0.8),
            ("it", "gatti", "gatto", 0.5),
            ("pt-br", "gatos", "gato", 0.5),
            ("ru", "собаки", "собака", 0.5),
            ("sv", "hundar", "hund", 0.5),
            ("cs", "kočky", "kočka", 0.0),
        ] {
            assert!((score_in(tag, plural, singular) - weight).abs() < 1e-12, "{tag}");
        }
    }

    #[test]
    fn czech_is_tuned_and_other_languages_get_the_independent_parameters() {
        let other = [0.75, 1.4, 0.7];
        let cases = [("cs", [0.95, 0.2, 0.6]), ("it", other), ("ru", other), ("pl", other)];
        for (tag, [alpha, beta, gamma]) in cases {
            // Precision 1, recall 1/2, and one chunk of two words.
            let expected = 0.5 / (alpha + (1.0 - alpha) * 0.5) * (1.0 - gamma * 0.5_f64.powf(beta));
            assert!((score_in(tag, "k l", "k l m n") - expected).abs() < 1e-12, "{tag}");
        }
    }

    #[test]
    fn the_note_names_what_is_missing() {
        let meteor =
            Meteor { wordnet: None, ..Meteor::load(&Language::english(), None, None).unwrap() };
        let note = meteor.note().unwrap();
        for part in ["(matchers: exact, stem)", "--meteor-data DIR", "--wordnet DIR"] {
            assert!(note.contains(part), "{note}");
        }
    }
}
