//! METEOR 1.5's parameters by language (Denkowski and Lavie 2011 and 2014).

use rust_stemmers::Algorithm;

use super::matchers::Matcher;
use crate::text::language::Language;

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
    /// A language for which METEOR was not tuned gets its universal ones.
    pub(super) fn of(language: &Language) -> Self {
        let ([alpha, beta, gamma, delta, stem_weight], stemmer) = match language.primary() {
            "en" => ([0.85, 0.2, 0.6, 0.75, 0.6], Some(Algorithm::English)),
            "de" => ([0.95, 1.0, 0.55, 0.55, 0.8], Some(Algorithm::German)),
            "fr" => ([0.9, 1.4, 0.6, 0.65, 0.2], Some(Algorithm::French)),
            "es" => ([0.65, 1.3, 0.5, 0.8, 0.8], Some(Algorithm::Spanish)),
            other => ([0.7, 1.4, 0.3, 0.7, 0.6], (other == "it").then_some(Algorithm::Italian)),
        };
        Self { alpha, beta, gamma, delta, stemmer, stem_weight }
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
