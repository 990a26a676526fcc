//! METEOR 1.5's parameters by language (Denkowski and Lavie 2011 and 2014).

use english::language::Language;
use rust_stemmers::Algorithm;

use super::matchers::Matcher;

pub(super) struct Parameters {
    pub(super) alpha: f64,
    pub(super) beta: f64,
    pub(super) gamma: f64,
    /// The weight of a content word; a function word has the rest.
    pub(super) delta: f64,
    pub(super) stemmer: Option<Algorithm>,
    stem_weight: f64,
}

impl Parameters {
    /// METEOR's defaults: those tuned for ranking in five languages, and its language-independent
    /// ones in all others.
    pub(super) fn of(language: &Language) -> Self {
        let [alpha, beta, gamma, delta, stem_weight] = match language.primary() {
            "en" => [0.85, 0.2, 0.6, 0.75, 0.6],
            // METEOR calls Czech "cz" too. It has no stemmer.
            "cs" | "cz" => [0.95, 0.2, 0.6, 0.8, 0.0],
            "de" => [0.95, 1.0, 0.55, 0.55, 0.8],
            "es" => [0.65, 1.3, 0.5, 0.8, 0.8],
            "fr" => [0.9, 1.4, 0.6, 0.65, 0.2],
            _ => [0.75, 1.4, 0.7, 0.5, 0.5],
        };
        Self { alpha, beta, gamma, delta, stemmer: stemmer(language), stem_weight }
    }

    pub(super) fn weight(&self, matcher: Matcher) -> f64 {
        match matcher {
            Matcher::Exact => 1.0,
            Matcher::Stem => self.stem_weight,
            Matcher::Synonym => 0.8,
            Matcher::Paraphrase => 0.6,
        }
    }
}

/// The Snowball stemmers that METEOR uses.
fn stemmer(language: &Language) -> Option<Algorithm> {
    Some(match language.primary() {
        "da" => Algorithm::Danish,
        "de" => Algorithm::German,
        "en" => Algorithm::English,
        "es" => Algorithm::Spanish,
        "fi" => Algorithm::Finnish,
        "fr" => Algorithm::French,
        "hu" => Algorithm::Hungarian,
        "it" => Algorithm::Italian,
        "nb" | "no" => Algorithm::Norwegian,
        "nl" => Algorithm::Dutch,
        "pt" => Algorithm::Portuguese,
        "ro" => Algorithm::Romanian,
        "ru" => Algorithm::Russian,
        "sv" => Algorithm::Swedish,
        "tr" => Algorithm::Turkish,
        _ => return None,
    })
}
