//! The captioner: a GCN reads a clip's trees, and a top-down LSTM writes the sentence.

mod beam;
mod decoder;
mod gcn;
mod scene;
#[cfg(test)]
mod tests;
mod vocabulary;

use candle_core::{Device, Tensor};

use crate::Result;
use crate::config::settings;
use crate::nn::{Dropout, Linear, NamedTensors, Parameters, rows};
use crate::random::Generator;
use crate::text::english::leaves_hanging;
pub(crate) use beam::{Found, Guide};
use decoder::{Decoder, Memory, Packed, Sizes};
use gcn::Gcn;
use scene::{CUES, EXTRA_RELATIONS};
pub(crate) use scene::{Scene, SceneBatch};
pub(crate) use vocabulary::Vocabulary;

settings! {
    /// The GCN and the decoder.
    CaptionerSettings {
        /// The most words taken from the corpus. Labels' and captions' words are added.
        words: usize = 1500, 1..=1_000_000;
        /// How often the training captions must use a word for it to be added. Captions with
        /// no more distinct words than `words` give them all.
        min_word_count: u32 = 5, 1..=1_000_000;
        /// The GCN's layers. With 0, the decoder reads the nodes as they start.
        graph_layers: usize = 1, 0..=32;
        /// The width of nodes and relations.
        graph_width: usize = 64, 1..=4096;
        /// The width of the GCN's hidden layers and messages.
        graph_hidden: usize = 192, 1..=8192;
        /// The width of the decoder's word embeddings.
        embedding: usize = 128, 1..=4096;
        /// The cells of each LSTM.
        hidden: usize = 192, 1..=8192;
        /// The width of the decoder's attention.
        attention: usize = 64, 1..=4096;
        /// The dropout of word embeddings and of the decoder's output.
        dropout: f32 = 0.3, 0.0..=0.95;
        /// The dropout of the frame vector and of the nodes' inputs.
        feature_dropout: f32 = 0.3, 0.0..=0.95;
        /// The width of the beam. 0 for 5, or 20 with a text tower, whose pool chooses
        /// among them better.
        beam: usize = 0, 0..=100;
        /// Finished captions are compared by log-probability / length to this power.
        length_penalty: f32 = 0.7, 0.0..=2.0;
        /// To choose among the beam's captions, their agreement with the clip's pool is added to
        /// their scores with this weight.
        pool_weight: f32 = 2.0, 0.0..=1000.0;
        /// Let that agreement steer the search at every word, and not only choose at its end.
        guided: bool = false;
        /// The fewest words of a caption.
        min_words: usize = 1, 1..=200;
        /// The most words of a caption. Longer training captions are cut.
        max_words: usize = 20, 1..=200;
    }
}

impl CaptionerSettings {
    /// With a beam of 0 replaced by the width that it stands for.
    pub(crate) fn with_beam(&self, has_text: bool) -> Self {
        let usual = if has_text { 20 } else { 5 };
        Self { beam: if self.beam > 0 { self.beam } else { usual }, ..self.clone() }
    }
}

/// The standard deviation of the frame vector and the edge features as the LSTMs get them. Both are
/// wide, and at 1 they would drown the last word.
const INPUT_SPREAD: f64 = 0.3;

/// The sizes of what the captioner reads.
#[derive(Clone, Copy)]
pub(crate) struct InputSizes {
    pub(crate) frame: usize,
    pub(crate) node: usize,
    pub(crate) relations: usize,
}

/// A batch of clips, as the captioner reads it.
pub(crate) struct Inputs {
    pub(crate) scenes: SceneBatch,
    /// (clips, frame width)
    pub(crate) frames: Tensor,
    /// A row for each of the scenes' concepts: its attended feature and word vector.
    pub(crate) nodes: Tensor,
}

pub(crate) struct Captioner {
    pub(crate) parameters: Parameters,
    settings: CaptionerSettings,
    pub(crate) vocabulary: Vocabulary,
    concept_node: Linear,
    clip_node: Linear,
    relations: Tensor,
    /// What is added to a relation's vector if all of the clip's trees have the edge.
    support: Tensor,
    gcn: Gcn,
    decoder: Decoder,
}

impl Captioner {
    pub(crate) fn new(
        vocabulary: Vocabulary,
        inputs: InputSizes,
        settings: &CaptionerSettings,
        seed: u64,
        device: &Device,
    ) -> Result<Self> {
        let mut parameters = Parameters::new(seed, device);
        let &CaptionerSettings { graph_width: width, embedding, hidden, attention, .. } = settings;
        let sizes = Sizes {
            vocabulary: vocabulary.len(),
            embedding,
            global: inputs.frame,
            feature: 3 * width,
            hidden,
            attention,
        };
        let decoder = Decoder::new(&mut parameters, sizes)?;
        // A decoder that must first learn how common each word is does so by saturating its cells.
        parameters.set("decoder.output.bias", vocabulary.log_counts())?;
        Ok(Self {
            concept_node: Linear::with_relu(
                &mut parameters,
                "scene.concept_node",
                inputs.node + CUES,
                width,
            )?,
            clip_node: Linear::with_relu(&mut parameters, "scene.clip_node", inputs.frame, width)?,
            relations: parameters.uniform(
                "scene.relations",
                (inputs.relations + EXTRA_RELATIONS as usize, width),
                1.0,
            )?,
            support: parameters.uniform("scene.support", (1, width), 1.0)?,
            gcn: Gcn::new(&mut parameters, settings.graph_layers, width, settings.graph_hidden)?,
            decoder,
            parameters,
            settings: settings.clone(),
            vocabulary,
        })
    }

    /// The mean of −log p over the words of `sentences`, each with its clip's place in the batch.
    pub(crate) fn loss(
        &self,
        inputs: &Inputs,
        sentences: &[(u32, &str)],
        generator: &mut Generator,
    ) -> Result<Tensor> {
        let memory =
            self.encode(inputs, &mut Dropout::new(self.settings.feature_dropout, generator))?;
        let encode = |&(clip, sentence): &(u32, &str)| {
            (clip, self.vocabulary.encode(sentence).take(self.settings.max_words).collect())
        };
        let packed = Packed::new(sentences.iter().map(encode).collect());
        self.decoder.loss(&memory, &packed, &mut Dropout::new(self.settings.dropout, generator))
    }

    /// What each clip's beam found, the best first.
    pub(crate) fn captions(
        &self,
        inputs: &Inputs,
        search: &CaptionerSettings,
        guide: Guide,
    ) -> Result<Vec<Vec<Found<String>>>> {
        let memory = self.encode(inputs, &mut Dropout::off())?;
        let mut stepper = self.decoder.stepper(&memory)?;
        let can_end = |word: u32| !leaves_hanging(self.vocabulary.word(word));
        let found =
            beam::search(&mut *stepper, inputs.scenes.spans.len(), search, &can_end, guide)?;
        let decode = |Found { words, score, log_probability }: Found<Vec<u32>>| Found {
            words: self.vocabulary.decode(&words),
            score,
            log_probability,
        };
        Ok(found.into_iter().map(|beam| beam.into_iter().map(decode).collect()).collect())
    }

    /// Scores given sentences as the search would have. They are in the order of their clips.
    pub(crate) fn dictate(
        &self,
        inputs: &Inputs,
        sentences: &[(u32, &str)],
        search: &CaptionerSettings,
    ) -> Result<Vec<Found<String>>> {
        let memory = self.encode(inputs, &mut Dropout::off())?;
        let encode =
            |&(clip, sentence): &(u32, &str)| (clip, self.vocabulary.encode(sentence).collect());
        let encoded: Vec<(u32, Vec<u32>)> = sentences.iter().map(encode).collect();
        let totals = beam::follow(&mut *self.decoder.stepper(&memory)?, &encoded)?;
        let found = |(&(_, sentence), log_probability): (&(u32, &str), f32)| Found {
            score: log_probability
                / (sentence.split(' ').count() as f32 + 1.0).powf(search.length_penalty),
            words: sentence.to_owned(),
            log_probability,
        };
        Ok(sentences.iter().zip(totals).map(found).collect())
    }

    /// Words that were added to the vocabulary after `weights` were saved keep their first values.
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

    fn encode(
        &self,
        Inputs { scenes, frames, nodes }: &Inputs,
        dropout: &mut Dropout,
    ) -> Result<Memory> {
        let device = frames.device();
        let frames = dropout.apply(&(frames * (INPUT_SPREAD * (frames.dim(1)? as f64).sqrt()))?)?;
        let cues =
            Tensor::from_slice(scenes.cues.as_flattened(), (scenes.cues.len(), CUES), device)?;
        let concepts =
            self.concept_node.forward(&Tensor::cat(&[dropout.apply(nodes)?, cues], 1)?)?;
        let nodes = Tensor::cat(&[concepts, self.clip_node.forward(&frames)?], 0)?;
        let support = Tensor::from_slice(&scenes.support, (scenes.support.len(), 1), device)?
            .matmul(&self.support)?;
        let relations = (rows(&self.relations, &scenes.relations)? + support)?;
        let features = self.gcn.forward(nodes, relations, &scenes.heads, &scenes.tails)?;
        self.decoder.remember(&frames, standardised(&features)?, scenes.spans.clone())
    }
}

/// Gives each row mean 0 and a fixed spread. Otherwise the GCN's output, all positive, grows until
/// it holds the LSTM's gates open, and the decoder learns nothing but word frequencies.
fn standardised(features: &Tensor) -> candle_core::Result<Tensor> {
    let centred = features.broadcast_sub(&features.mean_keepdim(1)?)?;
    centred.broadcast_div(&((centred.sqr()?.mean_keepdim(1)? + 1e-6)?.sqrt()? / INPUT_SPREAD)?)
}
