//! The built-in English parser, which gives trees in the scheme of Universal Dependencies.
//!
//! `sentences` and `tokens` split the text, and `words` looks each token up in the `lexicon`.
//! Then three linear models (`weights`) each run a beam `search`: `tagger`, `heads` and
//! `relations`. `training` learns them from `examples`: a treebank, some captions, and new
//! trees that `variants` and `recombination` make of those.

mod accuracy;
mod examples;
mod format;
mod heads;
mod lexicon;
mod recombination;
mod relations;
mod search;
mod sentences;
mod spelling;
mod tagger;
#[cfg(test)]
mod tests;
mod tokens;
mod training;
mod variants;
mod vocabulary;
mod weights;
mod words;

use super::conllu::{Sentence, Token, on_one_line};
pub use accuracy::Accuracy;
use heads::{Attaching, heads_from};
use lexicon::Lexicon;
use relations::Labelling;
use search::best_actions;
pub use sentences::split_sentences;
use tagger::{TagSet, Tagging};
pub use training::train_parser;
use weights::Weights;

/// A tokenizer, tagger, lemmatiser and dependency parser.
pub struct Parser {
    tag_set: TagSet,
    relations: Vec<String>,
    lexicon: Lexicon,
    tag_weights: Weights,
    head_weights: Weights,
    relation_weights: Weights,
}

impl Parser {
    /// Parses `text` as one sentence, which has no tokens if the text is blank. Any length is
    /// parsed, but the reader of CoNLL-U takes no more than `MAX_SENTENCE_WORDS`.
    pub fn parse(&self, text: &str) -> Sentence {
        let text = on_one_line(text);
        Sentence::new(self.annotate(&tokens::tokenize(&text)), &text)
    }

    pub fn count_words(text: &str) -> usize {
        tokens::tokenize(&on_one_line(text)).len()
    }

    /// Parses a sentence that is already split into words. A blank word becomes `_`.
    pub fn parse_words(&self, words: &[&str]) -> Sentence {
        let words: Vec<String> = words.iter().map(|word| on_one_line(word)).collect();
        let forms: Vec<&str> =
            words.iter().map(|word| if word.is_empty() { "_" } else { word }).collect();
        Sentence::new(self.annotate(&forms), &forms.join(" "))
    }

    /// The lemma of a word with a Penn Treebank tag: "juggle" for "juggling" and "VBG".
    pub fn lemma(&self, word: &str, treebank_tag: &str) -> String {
        self.lexicon.lemma(word, treebank_tag)
    }

    /// Whether a lower-case word, or its stem, is in the model's lexicon.
    pub fn knows(&self, word: &str) -> bool {
        // The mask keeps the class bits of both bytes, and drops the ending's code.
        self.lexicon.usage(word).is_some() || self.lexicon.stem_classes(word) & 0x0707 != 0
    }

    /// The universal part of speech that the treebank most often gives a lower-case word.
    pub fn usual_tag(&self, word: &str) -> Option<&str> {
        let tag = self.lexicon.usage(word)?.usual_tag;
        Some(&self.tag_set.tags.get(usize::from(tag))?.universal)
    }

    fn annotate(&self, forms: &[&str]) -> Vec<Token> {
        let mut words = words::describe(&self.lexicon, forms);
        let tagging = Tagging { words: &words, tag_set: &self.tag_set };
        let tags = best_actions(&tagging, &self.tag_weights);
        self.tag_set.assign(&mut words, &tags);
        let heads = heads_from(&best_actions(&Attaching { words: &words }, &self.head_weights));
        let labelling = Labelling::new(&words, &heads, self.relations.len());
        let mut relations = vec!["root"; forms.len()];
        let actions = best_actions(&labelling, &self.relation_weights);
        for (&word, action) in labelling.order.iter().zip(actions) {
            relations[word] = &self.relations[usize::from(action)];
        }
        let token = |(index, &form): (usize, &&str)| {
            let tag = &self.tag_set.tags[usize::from(tags[index])];
            Token {
                form: form.into(),
                lemma: self.lemma(form, &tag.treebank),
                universal_tag: tag.universal.clone(),
                treebank_tag: tag.treebank.clone(),
                features: String::new(),
                head: heads[index],
                relation: relations[index].into(),
            }
        };
        forms.iter().enumerate().map(token).collect()
    }
}
