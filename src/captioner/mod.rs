//! The captioner: a GCN encodes a clip's trees, and a top-down LSTM decodes the sentence. The
//! multimodal encoder (MCE) can replace the GCN, and a Transformer can replace the LSTM.

mod beam;
#[cfg(feature = "bench")]
pub(crate) mod bench;
mod decoder;
mod gcn;
mod mce;
mod scene;
mod scene_encoder;
#[cfg(test)]
mod tests;
mod transformer;
mod vocabulary;

use base::random::Generator;
use base::{Error, Result};
use candle_core::{Device, Tensor};
use english::grammar::is_dangling;
use english::language::Language;
use nn::transformer::StackSizes;
use nn::{Dropout, Linear, NamedTensors, Parameters, Sequences};
use serde::{Deserialize, Serialize};

use crate::encoders::features::StreamWidths;
use crate::job::settings;
use beam::Stepper;
pub(crate) use beam::{Found, Guide, Rules, Search, SubwordRules, search};
use decoder::{Decoder, Layout, Precise, Sizes};
pub(crate) use mce::{Mce, MceSettings, StreamInputs, TopConcepts};
pub(crate) use scene::{Scene, SceneBatch};
use scene_encoder::SceneEncoder;
pub(crate) use transformer::TransformerDecoder;
pub(crate) use vocabulary::{BOUNDARY, CORPUS_WORDS, MIN_WORD_COUNT, Vocabulary};

settings! {
    /// The encoder and the decoder.
    CaptionerSettings {
        /// The language of the captions and the corpus. Labels need "en", the only one with a parser.
        language: Language = Language::english();
        /// What the decoder reads: a clip's trees through the "gcn", or its "streams" as [mce] says.
        encoder: EncoderKind = EncoderKind::Gcn;
        /// "lstm" or "transformer".
        decoder: DecoderKind = DecoderKind::Lstm;
        /// The GCN's layers. With 0, the decoder reads the initial node vectors.
        graph_layers: usize = 1, 0..=32;
        /// The width of nodes and relations.
        graph_width: usize = 64, 1..=4096;
        /// The width of the GCN's hidden layers and messages.
        graph_hidden: usize = 192, 1..=8192;
        /// The width of the decoder's word embeddings.
        embedding: usize = 128, 1..=4096;
        /// The cells of each LSTM, or the Transformer's width.
        hidden: usize = 192, 1..=8192;
        /// The Transformer's layers.
        layers: usize = 2, 1..=48;
        /// The heads of its attention.
        heads: usize = 4, 1..=64;
        /// The width of the decoder's attention.
        attention: usize = 64, 1..=4096;
        /// The dropout of the GCN's inputs, of word embeddings and of the decoder's output.
        dropout: f32 = 0.3, 0.0..=0.95;
        /// The width of the beam. 0 for 5, or 20 with a text tower, whose retrieved sentences
        /// rerank a wide beam better.
        beam: usize = 0, 0..=100;
        /// Finished captions are compared by log-probability / length to this power.
        length_penalty: f32 = 0.7, 0.0..=2.0;
        /// To choose among the beam's captions, their MBR utility against the clip's retrieved
        /// sentences is added to their scores with this weight.
        pool_weight: f32 = 2.0, 0.0..=1000.0;
        /// Let that utility steer the search at every word, and not only choose at its end.
        guided: bool = false;
        /// Say "a person" and "people" for every man, woman, boy and girl, whatever the clip shows.
        neutral_people: bool = false;
        /// The fewest words of a caption.
        min_words: usize = 1, 1..=200;
        /// The most words of a caption. Longer training captions are cut.
        max_words: usize = 20, 1..=200;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum EncoderKind {
    Gcn,
    Streams,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DecoderKind {
    Lstm,
    Transformer,
}

impl CaptionerSettings {
    pub(crate) fn search(&self, has_text_encoder: bool) -> Search {
        let Self { beam, length_penalty, pool_weight, guided, min_words, max_words, .. } = *self;
        let default_beam = if has_text_encoder { 20 } else { 5 };
        let beam = if beam > 0 { beam } else { default_beam };
        Search { beam, length_penalty, mbr_weight: pool_weight, guided, min_words, max_words }
    }
}

/// Sentences per thread in a training step. With fewer, loading the weights would dominate.
pub(crate) const SENTENCES_A_SHARD: usize = 40;

/// The standard deviation of the frame vector and the edge features as the LSTMs get them. Both are
/// wide, and at 1 they would drown the last word.
const INPUT_STD: f64 = 0.3;

/// The sizes of what the captioner reads.
pub(crate) struct InputSizes {
    pub(crate) streams: StreamWidths,
    /// The width of the views of time; 0 if there are none.
    pub(crate) dynamics: usize,
    pub(crate) word: usize,
    pub(crate) node: usize,
    pub(crate) relations: usize,
}

/// A batch of clips, as the captioner's encoder reads it.
pub(crate) enum Inputs {
    Scenes {
        scenes: SceneBatch,
        /// (clips, frame width)
        frames: Tensor,
        /// (clips, width): the views of time.
        dynamics: Option<Tensor>,
        /// A row for each of the scenes' concepts: its attended feature and word vector.
        nodes: Tensor,
    },
    Streams(StreamInputs),
}

pub(crate) struct Captioner {
    pub(crate) parameters: Parameters,
    settings: CaptionerSettings,
    pub(crate) vocabulary: Vocabulary,
    /// Whether dropout covers the GCN's inputs too.
    pub(crate) drops_inputs: bool,
    encoder: AnyEncoder,
    decoder: AnyDecoder,
}

enum AnyEncoder {
    Scenes(SceneEncoder),
    Streams(Mce),
}

enum AnyDecoder {
    Lstm(Decoder),
    /// With the layers that bring the global vector and the features to its width.
    Transformer(TransformerDecoder, [Linear; 2]),
}

/// A global vector for each clip, and the features that the decoder attends to.
type Encoding = (Tensor, Sequences);

impl Captioner {
    pub(crate) fn new(
        vocabulary: Vocabulary,
        inputs: &InputSizes,
        settings: &CaptionerSettings,
        mce: &MceSettings,
        seed: u64,
        device: &Device,
    ) -> Result<Self> {
        let mut parameters = Parameters::new(seed, device);
        let &CaptionerSettings { embedding, hidden, attention, heads, layers, .. } = settings;
        let (encoder, global, feature) = match settings.encoder {
            EncoderKind::Gcn => {
                let encoder = SceneEncoder::new(&mut parameters, inputs, settings)?;
                (AnyEncoder::Scenes(encoder), inputs.streams.frame, 3 * settings.graph_width)
            }
            EncoderKind::Streams => {
                let encoder = Mce::new(&mut parameters, inputs.word, &inputs.streams, mce)?;
                (AnyEncoder::Streams(encoder), mce.width, mce.width)
            }
        };
        let words = vocabulary.len();
        let decoder = match settings.decoder {
            DecoderKind::Lstm => {
                let sizes =
                    Sizes { vocabulary: words, embedding, global, feature, hidden, attention };
                let decoder = Decoder::new(&mut parameters, sizes)?;
                // A decoder that must first learn how common each word is does so by saturating its cells.
                parameters.set("decoder.output.bias", vocabulary.log_counts())?;
                AnyDecoder::Lstm(decoder)
            }
            DecoderKind::Transformer => {
                let sizes = StackSizes { width: hidden, hidden: 2 * hidden, heads, layers };
                let decoder = TransformerDecoder::new(&mut parameters, words, sizes)?;
                let mut layer = |name, inputs| Linear::new(&mut parameters, name, inputs, hidden);
                let layers = [layer("memory.global", global)?, layer("memory.features", feature)?];
                AnyDecoder::Transformer(decoder, layers)
            }
        };
        Ok(Self {
            parameters,
            settings: settings.clone(),
            vocabulary,
            drops_inputs: true,
            encoder,
            decoder,
        })
    }

    /// The mean of −log p over the words of `sentences`, each with its clip's index in the batch.
    pub(crate) fn loss(
        &self,
        inputs: &Inputs,
        sentences: &[(u32, &str)],
        generator: &mut Generator,
    ) -> Result<Tensor> {
        let (global, features) = self.encode(inputs, Some(generator))?;
        let encode = |&(clip, sentence): &(u32, &str)| -> (u32, Vec<u32>) {
            (clip, self.vocabulary.encode(sentence).take(self.settings.max_words).collect())
        };
        let sentences = sentences.iter().map(encode);
        match &self.decoder {
            AnyDecoder::Lstm(decoder) => {
                let memory = decoder.memory(&global, features)?;
                let dropout = &mut Dropout::new(self.settings.dropout, generator);
                decoder.loss(&memory, &Layout::new(sentences.collect()), dropout)
            }
            AnyDecoder::Transformer(decoder, layers) => {
                let (clips, sentences): (Vec<u32>, Vec<_>) = sentences.unzip();
                // A lower rate: dropout follows every sublayer here, but the LSTM has it only twice.
                let dropout = &mut Dropout::new(self.settings.dropout / 3.0, generator);
                let memory = memory_of(layers, &global, &features)?.select(clips);
                decoder.loss(&memory, &sentences, dropout)
            }
        }
    }

    /// Encodes a batch, and calls `search` with its decoder and its number of clips.
    fn with_stepper<T>(
        &self,
        inputs: &Inputs,
        precise: Precise,
        search: impl FnOnce(&mut dyn Stepper, usize) -> Result<T>,
    ) -> Result<T> {
        let (global, features) = self.encode(inputs, None)?;
        let clips = features.spans.len();
        match &self.decoder {
            AnyDecoder::Lstm(decoder) => {
                let memory = decoder.memory(&global, features)?;
                search(&mut *decoder.stepper(&memory, precise)?, clips)
            }
            AnyDecoder::Transformer(decoder, layers) => {
                search(&mut decoder.stepper(&memory_of(layers, &global, &features)?)?, clips)
            }
        }
    }

    /// What each clip's beam found, the best first.
    pub(crate) fn captions(
        &self,
        inputs: &Inputs,
        search: &Search,
        guide: Guide,
    ) -> Result<Vec<Vec<Found<String>>>> {
        let is_english = self.settings.language.is_english();
        let can_end = |word: Option<&str>| !(is_english && word.is_some_and(is_dangling));
        let rules = Rules::of_words(search, self.vocabulary.numbered().map(can_end).collect());
        // A guide can prefer words that the decoder finds unlikely.
        let precise = if search.guided { Precise::AllWords } else { Precise::Likeliest };
        let found = self.with_stepper(inputs, precise, |stepper, clips| {
            beam::search(stepper, clips, search, &rules, guide)
        })?;
        let decode = |found: Found<Vec<u32>>| found.map(|words| self.vocabulary.decode(&words));
        Ok(found.into_iter().map(|beam| beam.into_iter().map(decode).collect()).collect())
    }

    /// Scores given sentences as the search would have.
    pub(crate) fn force_decode(
        &self,
        inputs: &Inputs,
        sentences: &[(u32, &str)],
        search: &Search,
    ) -> Result<Vec<Found<String>>> {
        let encode =
            |&(clip, sentence): &(u32, &str)| (clip, self.vocabulary.encode(sentence).collect());
        let encoded: Vec<(u32, Vec<u32>)> = sentences.iter().map(encode).collect();
        let totals = self.with_stepper(inputs, Precise::AllWords, |stepper, _| {
            beam::force_decode(stepper, &encoded)
        })?;
        let found = |(&(_, sentence), log_probability): (&(u32, &str), f32)| {
            let score = search.normalised(log_probability, sentence);
            Found { words: sentence.to_owned(), log_probability, score }
        };
        Ok(sentences.iter().zip(totals).map(found).collect())
    }

    /// Words that were added to the vocabulary after `weights` were saved keep their initial values.
    pub(crate) fn restore(&self, weights: &NamedTensors) -> Result<()> {
        const WORD_AXES: [(&str, usize); 3] =
            [("decoder.embedding", 0), ("decoder.output.weight", 1), ("decoder.output.bias", 0)];
        let (mut weights, own) = (weights.clone(), self.parameters.snapshot()?);
        let earlier_sizes =
            self.vocabulary.len() - self.vocabulary.added.len()..self.vocabulary.len();
        for (name, axis) in WORD_AXES {
            if let Some(saved) = weights.get_mut(name)
                && let Some(size) = saved.dim(axis).ok().filter(|size| earlier_sizes.contains(size))
            {
                let new = own[name].narrow(axis, size, self.vocabulary.len() - size)?;
                *saved = Tensor::cat(&[saved.to_device(new.device())?, new], axis)?.contiguous()?;
            }
        }
        self.parameters.restore(&weights)
    }

    /// Without `training`, there is no dropout.
    fn encode(&self, inputs: &Inputs, training: Option<&mut Generator>) -> Result<Encoding> {
        match (&self.encoder, inputs) {
            (AnyEncoder::Scenes(encoder), Inputs::Scenes { scenes, frames, dynamics, nodes }) => {
                let mut dropout =
                    Dropout::during(training.filter(|_| self.drops_inputs), self.settings.dropout);
                encoder.forward(scenes, frames, dynamics.as_ref(), nodes, &mut dropout)
            }
            (AnyEncoder::Streams(mce), Inputs::Streams(inputs)) => {
                let encoded = mce.forward(inputs, training)?;
                let features = encoded.with((&encoded.rows * INPUT_STD)?);
                Ok((features.resampled(1)?.rows, features))
            }
            _ => Err(Error::Compute("the captioner was given another encoder's inputs".into())),
        }
    }
}

/// The Transformer's memory: each clip's global vector, and then its features.
fn memory_of(layers: &[Linear; 2], global: &Tensor, features: &Sequences) -> Result<Sequences> {
    let project = |layer: &Linear, rows: &Tensor| layer.forward(&(rows / INPUT_STD)?);
    let global = Sequences::of_length(project(&layers[0], global)?, 1)?;
    Ok(Sequences::joined(&[global, features.with(project(&layers[1], &features.rows)?)])?)
}
