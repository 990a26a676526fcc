//! Trains a parser. The result depends only on the treebank and the seed.

use base::random::stream;
use base::{Counter, Error, Result};
use rand::Rng;
use rand::seq::SliceRandom;

use super::Parser;
use super::examples::{Example, FOLDS, examples};
use super::heads::{Attaching, is_mistake};
use super::lexicon::Lexicon;
use super::relations::Labelling;
use super::search::{best_actions, learn};
use super::tagger::{Tag, TagSet, Tagging};
use super::weights::{MAX_ACTIONS, Perceptron, Weights};
use super::words::Word;
use crate::syntax::conllu::{Sentence, Token};

/// The chance that a content word is made to look unknown, drawn anew in each epoch.
const WORD_DROPOUT: f64 = 0.1;

/// How long one model trains, and the size of its table.
struct Schedule {
    name: &'static str,
    epochs: usize,
    weights: usize,
}

const FOLD_TAGS: Schedule = Schedule { name: "fold tags", epochs: 4, weights: 1_400_000 };
const TAGS: Schedule = Schedule { name: "tags", epochs: 10, weights: 1_400_000 };
const HEADS: Schedule = Schedule { name: "heads", epochs: 12, weights: 2_300_000 };
const RELATIONS: Schedule = Schedule { name: "relations", epochs: 6, weights: 700_000 };
/// A small treebank gets tables of no more than this many weights for each word.
const MAX_WEIGHTS_PER_WORD: usize = 1000;

/// The bytes of a model of the treebank and some parsed `captions`.
/// `progress` is told how many epochs are done, and of how many.
pub fn train_parser(
    treebank: &[Sentence],
    captions: &[Sentence],
    seed: u64,
    progress: &mut dyn FnMut(usize, usize),
) -> Result<Vec<u8>> {
    let is_labelled = |token: &Token| {
        [&token.universal_tag, &token.treebank_tag, &token.relation].iter().all(|c| !c.is_empty())
    };
    let mut trees = trees_of(treebank);
    trees.retain(|tree| tree.iter().all(is_labelled));
    if !trees.iter().flat_map(|tree| tree.iter()).any(|token| token.head.is_some()) {
        let problem = "the treebank has no sentence of two or more words that all have UPOS, XPOS \
                       and DEPREL; train on a Universal Dependencies treebank such as English EWT";
        return Err(Error::Invalid(problem.into()));
    }
    Ok(train(&trees, &trees_of(captions), seed, progress).to_bytes())
}

fn trees_of(sentences: &[Sentence]) -> Vec<&[Token]> {
    sentences.iter().map(|sentence| &sentence.tokens[..]).collect()
}

/// Some word of the trees must have a head.
pub(super) fn train(
    treebank: &[&[Token]],
    captions: &[&[Token]],
    seed: u64,
    progress: &mut dyn FnMut(usize, usize),
) -> Parser {
    let trees = [treebank, captions].concat();
    let tokens = || trees.iter().copied().flatten();
    let tag_set = TagSet::new(most_frequent(tokens().map(|token| Tag {
        universal: token.universal_tag.clone(),
        treebank: token.treebank_tag.clone(),
    })));
    let dependents = tokens().filter(|token| token.head.is_some());
    let relations = most_frequent(dependents.map(|token| token.relation.clone()));
    let mut examples = examples(&trees, treebank.len(), &tag_set, &relations, seed);
    let max_weights = tokens().count().saturating_mul(MAX_WEIGHTS_PER_WORD);
    let mut trainer = Trainer { seed, max_weights, epochs_done: 0, progress };

    let learn_tags = |perceptron: &mut Perceptron, Example { tags, .. }: &Example, words: &[_]| {
        let tagging = Tagging { words, tag_set: &tag_set };
        learn(&tagging, perceptron, tags, |step, _, tag| tag != tags[step]);
    };
    let tag_weights = trainer.run(&TAGS, examples.iter(), learn_tags);
    let has_one_fold = examples.iter().all(|example| example.fold == 0);
    for fold in 0..FOLDS {
        let others = examples.iter().filter(|example| example.fold != fold || has_one_fold);
        let weights = trainer.run(&FOLD_TAGS, others, learn_tags);
        for Example { words, .. } in examples.iter_mut().filter(|example| example.fold == fold) {
            let tags = best_actions(&Tagging { words, tag_set: &tag_set }, &weights);
            tag_set.assign(words, &tags);
        }
    }
    let head_weights = trainer.run(&HEADS, examples.iter(), |perceptron, example, words| {
        let Some(actions) = &example.actions else { return };
        learn(&Attaching { words }, perceptron, actions, |_, stack, action| {
            is_mistake(&example.heads, stack, action)
        });
    });
    let relation_weights =
        trainer.run(&RELATIONS, examples.iter(), |perceptron, example, words| {
            let labelling = Labelling::new(words, &example.heads, relations.len());
            let gold: Vec<u8> =
                labelling.order.iter().map(|&word| example.relations[word]).collect();
            learn(&labelling, perceptron, &gold, |step, _, relation| relation != gold[step]);
        });
    let lexicon = Lexicon::learn(tokens(), &tag_set);
    Parser { tag_set, relations, lexicon, tag_weights, head_weights, relation_weights }
}

/// As many distinct values as a model can choose between, the most frequent first.
fn most_frequent<T: Ord + Clone>(values: impl Iterator<Item = T>) -> Vec<T> {
    let counts: Counter<T> = values.collect();
    counts.ranked().into_iter().take(MAX_ACTIONS).map(|(value, _)| value.clone()).collect()
}

struct Trainer<'a> {
    seed: u64,
    max_weights: usize,
    epochs_done: usize,
    progress: &'a mut dyn FnMut(usize, usize),
}

impl Trainer<'_> {
    const EPOCHS: usize = TAGS.epochs + FOLDS * FOLD_TAGS.epochs + HEADS.epochs + RELATIONS.epochs;

    fn run<'a>(
        &mut self,
        schedule: &Schedule,
        examples: impl Iterator<Item = &'a Example>,
        learn: impl Fn(&mut Perceptron, &Example, &[Word]),
    ) -> Weights {
        let mut examples: Vec<&Example> = examples.collect();
        let mut perceptron = Perceptron::new(schedule.weights.min(self.max_weights));
        for epoch in 0..schedule.epochs {
            let mut generator = stream(self.seed, schedule.name, epoch);
            examples.shuffle(&mut generator);
            for example in &examples {
                let mut words = example.words.clone();
                for (word, &is_content_word) in words.iter_mut().zip(&example.is_content_word) {
                    if is_content_word && generator.random_bool(WORD_DROPOUT) {
                        word.forget();
                    }
                }
                learn(&mut perceptron, example, &words);
            }
            self.epochs_done += 1;
            (self.progress)(self.epochs_done, Self::EPOCHS);
        }
        perceptron.averaged()
    }
}
