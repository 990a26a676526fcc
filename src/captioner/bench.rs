//! The decoders' benchmarks. `benches/peers/` has the same models in PyTorch.

use std::ops::Range;

use base::{Result, random};
use candle_core::Device;
use nn::matrix::Matrix;
use nn::transformer::{Role, Stack, StackSizes};
use nn::{
    Algorithm, Dropout, NamedTensors, Optimiser, OptimiserSettings, Parameters, Sequences,
    even_part, shard_size,
};

use super::decoder::{Decoder, Layout, Memory, Precise, Sizes};
use super::{CaptionerSettings, Guide, SENTENCES_A_SHARD, Search, TransformerDecoder, search};
use crate::job::BATCH;
use crate::job::workload::{Workload, drawn, named};

const SENTENCES: usize = 64;
/// With the end of the sentence.
const WORDS: usize = 12;
const FEATURES: usize = 8;
const STEP_SIZES: Sizes = Sizes {
    vocabulary: 3000,
    embedding: 300,
    global: 512,
    feature: 512,
    hidden: 512,
    attention: 512,
};

fn clips(count: usize, sizes: Sizes, device: &Device) -> Result<NamedTensors> {
    let mut made = Parameters::new(0, device);
    made.uniform("global", (count, sizes.global), 1.0)?;
    made.uniform("features", (count * FEATURES, sizes.feature), 1.0)?;
    made.snapshot()
}

fn memory(decoder: &Decoder, clips: &NamedTensors, part: Range<usize>) -> Result<Memory> {
    let global = clips["global"].narrow(0, part.start, part.len())?;
    let features = clips["features"].narrow(0, part.start * FEATURES, part.len() * FEATURES)?;
    decoder.memory(&global, Sequences::of_length(features, FEATURES)?)
}

pub(crate) fn step(device: &Device) -> Result<Workload> {
    let mut parameters = Parameters::new(0, device);
    let decoder = Decoder::new(&mut parameters, STEP_SIZES)?;
    let clips = clips(SENTENCES, STEP_SIZES, device)?;
    let words = drawn("words", [SENTENCES, WORDS - 1], STEP_SIZES.vocabulary);
    let tensors = clips.clone().into_iter().chain([named("words", &words)?]).collect();
    let settings = OptimiserSettings { algorithm: Algorithm::Rmsprop, l2: 0.0, clip: 0.0 };
    let shards = SENTENCES.div_ceil(shard_size(SENTENCES_A_SHARD, device));
    let optimiser = Optimiser::new(&[&parameters], settings)?;
    Workload::training(&parameters, optimiser, tensors, move |optimiser, _| {
        optimiser.step_over(&vec![1.0; shards], 1e-4, |shard| {
            let part = even_part(SENTENCES, shard, shards);
            let layout = Layout::new((0..).zip(words[part.clone()].to_vec()).collect());
            decoder.loss(&memory(&decoder, &clips, part)?, &layout, &mut Dropout::off())
        })
    })
}

/// Only the matrix products of [`step`], with their operands ready: a lower bound on its time.
pub(crate) fn products() -> Workload {
    let Sizes { vocabulary, embedding, global, feature, hidden, attention } = STEP_SIZES;
    let (gates, all) = (4 * hidden, SENTENCES * WORDS);
    // Rows at once, how many times, inputs, outputs, and whether the inputs need a gradient.
    let layers = [
        (SENTENCES, 1, global, gates, false),
        (SENTENCES * FEATURES, 1, feature, attention, false),
        (all, 1, embedding, gates, true),
        (SENTENCES, WORDS, 2 * hidden, gates, true),
        (SENTENCES, WORDS, hidden, attention, true),
        (SENTENCES, WORDS, feature + 2 * hidden, gates, true),
        (all, 1, hidden, vocabulary, true),
    ];
    let (operands, mut total) = (vec![0.01; 1 << 22], vec![0.0; 1 << 22]);
    let turn = move || {
        let mut multiply = |rows: usize, inner: usize, columns: usize| {
            let right = Matrix::new(&operands[..inner * columns], columns);
            Matrix::new(&operands[..rows * inner], inner)
                .add_product(right, &mut total[..rows * columns]);
        };
        for (rows, times, inputs, outputs, passes_back) in layers {
            (0..times).for_each(|_| multiply(rows, inputs, outputs));
            (0..times).filter(|_| passes_back).for_each(|_| multiply(rows, outputs, inputs));
            multiply(inputs, rows * times, outputs);
        }
        Ok(())
    };
    Workload { numbers: vec![], turn: Box::new(turn), tensors: NamedTensors::new() }
}

/// The default decoder. Every caption has ten words, so that both sides do the same work.
pub(crate) fn beam(device: &Device) -> Result<Workload> {
    const CLIPS: usize = 956;
    let settings = Search { beam: 5, min_words: 10, max_words: 10, ..Default::default() };
    let vocabulary = super::CORPUS_WORDS;
    let CaptionerSettings { embedding, hidden, attention, graph_width, .. } = Default::default();
    let sizes =
        Sizes { vocabulary, embedding, global: 768, feature: 3 * graph_width, hidden, attention };
    let mut parameters = Parameters::new(0, device);
    let (decoder, clips) = (Decoder::new(&mut parameters, sizes)?, clips(CLIPS, sizes, device)?);
    let tensors = parameters.snapshot()?.into_iter().chain(clips.clone()).collect();
    let rules = super::Rules::of_words(&settings, vec![true; vocabulary]);
    let best = move || -> Result<Vec<f32>> {
        let mut best = Vec::new();
        for first in (0..CLIPS).step_by(BATCH) {
            let part = first..CLIPS.min(first + BATCH);
            let memory = memory(&decoder, &clips, part.clone())?;
            let mut stepper = decoder.stepper(&memory, Precise::Likeliest)?;
            let found = search(&mut *stepper, part.len(), &settings, &rules, Guide::NONE)?;
            best.extend(found.iter().map(|beam| beam[0].log_probability));
        }
        Ok(best)
    };
    Ok(Workload { numbers: best()?, turn: Box::new(move || best().map(drop)), tensors })
}

/// An encoder and a decoder of the translator's sizes. Only the timed steps have dropout.
pub(crate) fn transformer_step(device: &Device) -> Result<Workload> {
    const PIECES: usize = 15;
    // Those of the default translator.
    let (subwords, width, hidden, heads, layers, batch, dropout) = (4000, 128, 384, 4, 2, 64, 0.1);
    let sizes = StackSizes { width, hidden, heads, layers };
    let mut parameters = Parameters::new(0, device);
    let table = parameters.embeddings("encoder.embedding", subwords, width)?;
    let encoder = Stack::new(&mut parameters, "encoder", sizes, Role::Encoder)?;
    let decoder = TransformerDecoder::new(&mut parameters, subwords, sizes)?;
    let [sources, targets] =
        ["sources", "targets"].map(|side| drawn(side, [batch, PIECES], subwords));
    let tensors = NamedTensors::from([named("sources", &sources)?, named("targets", &targets)?]);
    let shards = batch.div_ceil(shard_size(SENTENCES_A_SHARD, device));
    let optimiser = Optimiser::adam(&[&parameters], 1.0)?;
    Workload::training(&parameters, optimiser, tensors, move |optimiser, is_timed| {
        optimiser.step_over(&vec![1.0; shards], 1e-3, |shard| {
            let part = even_part(batch, shard, shards);
            let mut generator = random::stream(0, "dropout", shard);
            let dropout = &mut Dropout::during(is_timed.then_some(&mut generator), dropout);
            let embedded = encoder.embed(&table, &sources[part.clone()])?;
            let memory = encoder.forward(&embedded, None, dropout)?;
            decoder.loss(&memory, &targets[part], dropout)
        })
    })
}
