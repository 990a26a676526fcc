//! Trains the translator: on pairs, and on denoising unpaired target sentences through its slots.

use base::random::{self, Generator};
use base::{Error, Result};
use candle_core::{Device, Tensor};
use english::language::Language;
use nn::{Dropout, Optimiser, Sequences};
use rand::Rng;
use rand::seq::IndexedRandom;
use rayon::prelude::*;

use super::subwords::Subwords;
use super::translator::MOST_PIECES;
use super::{DENOISED_PER_PAIR, SLOT_NOISE, TransferSettings, Translator, TranslatorSettings};
use crate::captioner::{BOUNDARY, SENTENCES_A_SHARD};
use crate::job::{Checkpoints, Events, Stage, StageId, enough};

/// The share of pairs that the decoder must translate from the slots alone.
const SLOTS_ALONE: f64 = 0.4;
/// Noising drops this share of the subwords, and moves the rest by less than `MOVED` positions.
const DROPPED: f64 = 0.2;
const MOVED: f32 = 3.0;

/// The text that a language is learnt from.
#[derive(Default)]
pub(crate) struct Texts {
    /// The source, normalised like the run's captions, and its translation.
    pub(crate) pairs: Vec<[String; 2]>,
    /// Whether the pairs are only sentences that say about the same.
    pub(crate) are_mined: bool,
    pub(crate) unpaired: Vec<String>,
}

/// With no `source`, the target is reconstructed from a noised copy.
pub(super) struct Example {
    pub(super) source: Option<Vec<u32>>,
    pub(super) target: Vec<u32>,
}

impl Translator {
    pub(crate) fn train(
        languages: [Language; 2],
        texts: &Texts,
        all: &TransferSettings,
        checkpoints: &Checkpoints,
        device: &Device,
        events: &mut Events,
    ) -> Result<Self> {
        let (settings, seed, recipe) = (&all.translator, all.seed, all.translator.recipe());
        events.stage("finding the subwords", 0);
        let side = |side: usize| texts.pairs.iter().map(move |pair| &pair[side]);
        let subwords = [
            Subwords::train(side(0), recipe.subwords)?,
            Subwords::train(side(1).chain(&texts.unpaired), recipe.subwords)?,
        ];
        let translator = Self::untrained(languages, subwords, settings, seed, device)?;
        let (pairs, unpaired) = translator.examples(texts, events)?;
        let denoised =
            if unpaired.is_empty() { 0 } else { (DENOISED_PER_PAIR * pairs.len() as f32) as usize };
        let steps_of_epoch = (pairs.len() + denoised).div_ceil(settings.batch);
        let stage = Stage {
            id: StageId::Translator,
            seed,
            steps: enough(settings.epochs, steps_of_epoch, settings.min_steps),
            steps_of_epoch,
            models: &[&translator.parameters],
            judge: None,
            batch_setting: "translator.batch",
            rate_setting: None,
            checkpoints,
        };
        let plan = |generator: &mut Generator| {
            let drawn = Vec::from_iter((0..denoised).filter_map(|_| unpaired.choose(generator)));
            random::shuffled(pairs.iter().chain(drawn), generator)
        };
        let optimiser = &mut Optimiser::adam(stage.models, 1.0)?;
        stage.run([optimiser], events, plan, |batch, step, [optimiser]| {
            let loss = |shard: &[&Example], generator: &mut Generator| {
                translator.loss(shard, settings, generator)
            };
            let rate = step.rate(recipe.rates[0]);
            step.descend(optimiser, rate, batch, SENTENCES_A_SHARD, |_| 1.0, loss)
        })?;
        Ok(translator)
    }

    fn examples(&self, texts: &Texts, events: &mut Events) -> Result<(Vec<Example>, Vec<Example>)> {
        let example = |source: Option<&String>, target: &String| {
            let source = source.map(|source| self.tokenise(source)).transpose()?;
            Ok(Example { source, target: self.target.encode(target)? })
        };
        let pairs = texts.pairs.par_iter().map(|[source, target]| example(Some(source), target));
        let mut pairs = pairs.collect::<Result<Vec<_>>>()?;
        let unpaired = texts.unpaired.par_iter().map(|target| example(None, target));
        let mut unpaired = unpaired.collect::<Result<Vec<_>>>()?;
        let fits = |example: &Example| {
            example.source.iter().chain([&example.target]).all(|side| side.len() <= MOST_PIECES)
        };
        pairs.retain(fits);
        unpaired.retain(fits);
        if pairs.is_empty() {
            return Err(Error::Invalid(format!(
                "every pair of the parallel text has over {MOST_PIECES} subwords; write one sentence a line"
            )));
        }
        let long = texts.pairs.len() + texts.unpaired.len() - pairs.len() - unpaired.len();
        if long > 0 {
            events
                .note(format!("the translator skips {long} lines of over {MOST_PIECES} subwords"));
        }
        Ok((pairs, unpaired))
    }

    pub(super) fn loss(
        &self,
        examples: &[&Example],
        settings: &TranslatorSettings,
        generator: &mut Generator,
    ) -> Result<Tensor> {
        let dropout = settings.recipe().dropout;
        let (pairs, denoised): (Vec<&Example>, Vec<&Example>) =
            examples.iter().partition(|example| example.source.is_some());
        let sources: [Vec<Vec<u32>>; 2] = [
            pairs.iter().filter_map(|example| example.source.clone()).collect(),
            denoised.iter().map(|example| noised(&example.target, generator)).collect(),
        ];
        let tables = [&self.table, &self.decoder.embedding];
        let parts = sources.iter().zip(tables).filter(|(sentences, _)| !sentences.is_empty());
        let parts = parts.map(|(sentences, table)| Ok(self.encoder.embed(table, sentences)?.rows));
        let embedded = Sequences {
            rows: Tensor::cat(&parts.collect::<Result<Vec<_>>>()?, 0)?,
            spans: nn::spans_of(sources.iter().flatten().map(Vec::len)),
        };
        let mut encoded =
            self.encoder.forward(&embedded, None, &mut Dropout::new(dropout, generator))?;
        let slots = self.summarise(&encoded, &mut Dropout::new(dropout, generator))?;
        // Uniform on ±√3·σ, whose standard deviation is σ.
        let noise = (0..slots.rows.elem_count())
            .map(|_| SLOT_NOISE * 3f32.sqrt() * generator.random_range(-1.0..1.0));
        let noise = Tensor::from_iter(noise, slots.rows.device())?.reshape(slots.rows.shape())?;
        for (index, span) in encoded.spans.iter_mut().enumerate() {
            if index >= pairs.len() || generator.random_bool(SLOTS_ALONE) {
                *span = 0..0;
            }
        }
        let memory = Sequences::joined(&[slots.with((&slots.rows + noise)?), encoded])?;
        let targets: Vec<&[u32]> =
            pairs.iter().chain(&denoised).map(|example| &example.target[..]).collect();
        self.decoder.loss(&memory, &targets, &mut Dropout::new(dropout, generator))
    }
}

fn noised(sentence: &[u32], generator: &mut Generator) -> Vec<u32> {
    let mut kept: Vec<(f32, u32)> = Vec::new();
    for (index, &piece) in sentence.iter().enumerate() {
        if !generator.random_bool(DROPPED) {
            kept.push((index as f32 + generator.random_range(0.0..MOVED), piece));
        }
    }
    kept.sort_by(|a, b| a.0.total_cmp(&b.0));
    kept.into_iter().map(|entry| entry.1).chain([BOUNDARY]).collect()
}
