//! Turns trees into what the models train on.
//!
//! Jackknifing: each model must train on input as noisy as that of new text. So the sentences are
//! split into folds, and each fold gets its lexicon, and later its tags, from the other folds.

use base::random::{Generator, stream};
use rand::Rng;

use super::heads::actions_for;
use super::lexicon::Lexicon;
use super::recombination::Recombiner;
use super::tagger::TagSet;
use super::variants;
use super::words::{Word, describe};
use crate::syntax::conllu::Token;

pub(super) const FOLDS: usize = 5;
/// Sentences go to folds in runs, since those of one document share their rare words.
const RUN_LENGTH: usize = 20;
/// The longest sentence that is also seen in lower case.
const MAX_PLAIN_WORDS: usize = 24;
/// Copies of each caption per epoch: unchanged, and recombined with parts of other captions.
const CAPTION_COPIES: usize = 2;
const RECOMBINED_COPIES: usize = 6;
/// The share of captions that get a capital and a full stop.
const FORMAL_SHARE: f64 = 0.25;

pub(super) struct Example {
    pub(super) fold: usize,
    pub(super) words: Vec<Word>,
    pub(super) is_content_word: Vec<bool>,
    pub(super) tags: Vec<u8>,
    pub(super) heads: Vec<Option<usize>>,
    pub(super) relations: Vec<u8>,
    /// `None` for a tree that the transitions cannot build. The other two models still train on it.
    pub(super) actions: Option<Vec<u8>>,
}

/// The trees from `first_caption` on are captions.
pub(super) fn examples(
    trees: &[&[Token]],
    first_caption: usize,
    tag_set: &TagSet,
    relations: &[String],
    seed: u64,
) -> Vec<Example> {
    let recombiner = Recombiner::new(&trees[first_caption..]);
    let mut examples = Vec::new();
    for fold in 0..FOLDS {
        let (inside, outside): (Vec<_>, Vec<_>) =
            (0..trees.len()).partition(|index| index / RUN_LENGTH % FOLDS == fold);
        // With no other sentences, every word would be unknown and no form would be learnt.
        let known = if outside.is_empty() { &inside } else { &outside };
        let lexicon = Lexicon::learn(known.iter().flat_map(|&index| trees[index]), tag_set);
        for index in inside {
            let variants = if index < first_caption {
                sentence_variants(trees[index])
            } else {
                let generator = &mut stream(seed, "caption variants", index - first_caption);
                caption_variants(trees[index], &recombiner, generator)
            };
            for tokens in variants {
                examples.push(example(&tokens, fold, &lexicon, tag_set, relations));
            }
        }
    }
    examples
}

fn sentence_variants(tokens: &[Token]) -> Vec<Vec<Token>> {
    let plain = variants::plain(tokens);
    let mut all = vec![tokens.to_vec()];
    all.extend(variants::participle_phrases(&plain));
    all.extend(variants::noun_phrases(&plain));
    all.extend((plain.len() <= MAX_PLAIN_WORDS).then_some(plain));
    all
}

fn caption_variants(
    caption: &[Token],
    recombiner: &Recombiner,
    generator: &mut Generator,
) -> Vec<Vec<Token>> {
    let mut all = Vec::new();
    for copy in 0..CAPTION_COPIES + RECOMBINED_COPIES {
        let is_exact = copy < CAPTION_COPIES;
        let tokens = if is_exact { caption.to_vec() } else { recombiner.vary(caption, generator) };
        all.extend(variants::participle_phrases(&tokens));
        all.extend(variants::simple_present(&tokens));
        all.push(tokens);
    }
    for tokens in all.iter_mut().filter(|_| generator.random_bool(FORMAL_SHARE)) {
        *tokens = variants::formal(tokens);
    }
    all
}

fn example(
    tokens: &[Token],
    fold: usize,
    lexicon: &Lexicon,
    tag_set: &TagSet,
    relations: &[String],
) -> Example {
    let forms: Vec<&str> = tokens.iter().map(|token| token.form.as_str()).collect();
    let heads: Vec<Option<usize>> = tokens.iter().map(|token| token.head).collect();
    let tag = |token: &Token| tag_set.nearest(&token.universal_tag, &token.treebank_tag);
    let relation = |token: &Token| {
        relations.iter().position(|known| *known == token.relation).unwrap_or_default() as u8
    };
    let is_content_word =
        |token: &Token| matches!(&*token.universal_tag, "NOUN" | "PROPN" | "VERB" | "ADJ");
    Example {
        fold,
        words: describe(lexicon, &forms),
        is_content_word: tokens.iter().map(is_content_word).collect(),
        tags: tokens.iter().map(tag).collect(),
        relations: tokens.iter().map(relation).collect(),
        actions: actions_for(&heads),
        heads,
    }
}
