//! What put each word into a caption.

use english::grammar::is_function_word;
use serde::{Deserialize, Serialize};

use super::{Analysis, CaptionModel, Prediction};
use crate::concepts::Source;
use crate::knowledge::{Fact, Triplet};

/// A word is credited to a retrieved sentence only if that is among so many with the largest weights.
const NEAREST: usize = 100;
/// From this probability on, it is the concept models that led to the sentences with the word.
const SEEN: f32 = 0.1;
const NEUTRAL: [&str; 3] = ["person", "people", "someone"];

/// A caption, with the reason for each of its words.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Reasoned {
    pub(crate) caption: String,
    /// The class that it names.
    pub(crate) label: Option<String>,
    pub(crate) confidence: f32,
    /// The decoder's caption, if revision changed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) draft: Option<String>,
    /// Empty for a blank clip, and for a language other than English.
    pub(crate) words: Vec<WordReason>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WordReason {
    pub(crate) word: String,
    pub(crate) source: WordSource,
    /// The sentence, the link or the answer that the source gave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) quote: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) probability: Option<f32>,
    /// Its cosine with the clip.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) support: Option<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum WordSource {
    /// It claims nothing.
    Grammar,
    Correction,
    Pin,
    /// The clip's label was given.
    Label,
    /// It is in the name of the class that the classifier chose.
    Class,
    /// It answers a question about the clip, or the concept models found it there.
    Evidence,
    /// Nobody is seen clearly enough to say more, or people are to be neutral.
    Neutral,
    Corpus,
    /// A sentence that was made from a class's name.
    ClassName,
    /// A sentence that a model wrote from a clip.
    Written,
    /// A link that the corpus lacks.
    Predicted,
    /// Only the decoder's habits.
    Decoder,
}

fn rounded(value: f32) -> f32 {
    (value * 1e3).round() / 1e3
}

fn has_word(sentence: &str, word: &str) -> bool {
    sentence.split(' ').any(|own| own == word)
}

impl CaptionModel {
    /// Every corpus sentence is put down to the corpus, since the model does not know who made it.
    pub(crate) fn reasoned(&self, prediction: &Prediction) -> Reasoned {
        let Prediction { candidates, label, confidence, analysis, revision, .. } = prediction;
        let caption = candidates[0].caption.clone();
        let analysis = analysis.as_ref().filter(|_| revision.is_of(&caption));
        Reasoned {
            words: analysis.map_or(vec![], |analysis| self.word_reasons(prediction, analysis)),
            draft: Some(revision.draft.clone())
                .filter(|draft| analysis.is_some() && *draft != caption),
            label: label.clone(),
            confidence: rounded(*confidence),
            caption,
        }
    }

    fn word_reasons(&self, prediction: &Prediction, analysis: &Analysis) -> Vec<WordReason> {
        let Prediction { candidates, revision, is_told, confidence, .. } = prediction;
        let (caption, rules) = (&candidates[0].caption, self.rules(analysis));
        let words = Vec::from_iter(caption.split(' '));
        let mentions = self.lexicon.mentions(&words);
        let nearest =
            self.corpus.heaviest(self.corpus.members(&analysis.lifts, &analysis.nearest), NEAREST);
        let nearest = nearest.iter().map(|&number| &self.corpus.sentences[number as usize]);
        let class_names =
            self.classes.as_ref().map_or(vec![], |classes| classes.phrases(&analysis.topic));

        let source = |index: usize| -> (WordSource, Option<String>, Option<f32>) {
            let word = words[index];
            let covers = |&&(start, concept): &&(usize, u32)| {
                (start..start + self.graph.concept(concept).name.split(' ').count())
                    .contains(&index)
            };
            let concept = mentions.iter().find(covers).map(|mention| mention.1);
            let kept = analysis.kept.iter().find(|kept| Some(kept.concept) == concept);
            let is_of_class = class_names.iter().any(|name| has_word(name, word));
            let answer = revision.answers.iter().find(|answer| has_word(&answer.0, word));
            let is_seen = kept.is_some_and(|kept| kept.probability >= SEEN);
            let mut sentences = revision.donors.iter().chain(nearest.clone().filter(|_| !is_seen));
            let sentence = sentences.find(|own| has_word(own, word));
            match (kept.map(|kept| kept.source), answer, sentence) {
                _ if rules.sentences.contains(caption) => (WordSource::Correction, None, None),
                _ if is_function_word(word) => (WordSource::Grammar, None, None),
                (Some(Source::Pin), ..) => (WordSource::Pin, None, None),
                (source, ..) if is_of_class || source == Some(Source::Label) => match is_told {
                    true => (WordSource::Label, None, None),
                    false => (WordSource::Class, None, Some(*confidence)),
                },
                (_, Some((phrase, share)), _) => {
                    (WordSource::Evidence, Some(phrase.clone()), Some(*share))
                }
                _ if NEUTRAL.contains(&word)
                    && (self.checks_details() || !has_word(&revision.draft, word)) =>
                {
                    (WordSource::Neutral, None, None)
                }
                (.., Some(sentence)) => (WordSource::Corpus, Some(sentence.clone()), None),
                _ => match (concept.and_then(|own| self.predicted_link(analysis, own)), kept) {
                    (Some(link), _) => (WordSource::Predicted, Some(link), None),
                    (_, Some(kept)) => (WordSource::Evidence, None, Some(kept.probability)),
                    _ => (WordSource::Decoder, None, None),
                },
            }
        };
        let reason = |index: usize| {
            let (word, (source, quote, probability)) = (words[index].to_owned(), source(index));
            let support =
                revision.support.iter().find(|own| own.0 == word).map(|own| rounded(own.1));
            WordReason { word, source, quote, probability: probability.map(rounded), support }
        };
        (0..words.len()).map(reason).collect()
    }

    /// The name of a link of the clip's trees that leads to `concept`, and that the corpus lacks.
    fn predicted_link(&self, analysis: &Analysis, concept: u32) -> Option<String> {
        let links = analysis.grown.trees.iter().flat_map(|tree| tree.tree.links());
        let mut links =
            links.map(|(head, own)| Triplet { head, relation: own.relation, tail: own.tail });
        let link = links.find(|&link| link.tail == concept && self.graph.count(link) == 0)?;
        Some(Fact::Link(link).name(&self.graph.entity_names(), &self.graph.relations))
    }
}
