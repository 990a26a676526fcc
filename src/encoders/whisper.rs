//! Whisper's encoder. The vector of a segment of sound is the mean of the outputs over its time.

use base::Result;
use candle_core::Device;
use nn::kernels::{add_scaled, sum_rows, unit_length};

use super::backend::Backend;
use super::checkpoint::{Checkpoint, Origin, Purpose};
use super::layers::{Dense, DenseWeights, Gelu, Norm};
use super::spectrogram::{HOP, Spectrogram};
use super::transformer::{Encoder, Names, Output};
use crate::inputs::media::SAMPLE_RATE;
use crate::job::Events;

const SOUND: Purpose = Purpose {
    accepts: |kind| kind == "whisper",
    option: "streams.audio",
    examples: "openai/whisper-tiny",
};
const NAMES: Names = Names {
    norms: ["self_attn_layer_norm", "final_layer_norm"],
    attention: ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "self_attn.out_proj"],
    mlp: ["fc1", "fc2"],
    scales: None,
    gelu: Gelu::Exact,
};
/// The second convolution halves the rate.
const SAMPLES_PER_POSITION: usize = 2 * HOP;
const LONGEST_SEGMENT: usize = 3 * SAMPLE_RATE;

pub(crate) struct Whisper {
    pub(crate) name: String,
    spectrogram: Spectrogram,
    convolutions: [Convolution; 2],
    positions: Vec<f32>,
    encoder: Encoder,
    norm: Norm,
}

impl Whisper {
    pub(crate) fn load(model: &str, device: &Device, events: &mut Events) -> Result<Self> {
        let origin = Origin::new(model, SOUND)?;
        let mut checkpoint = Checkpoint::open(&origin, events)?;
        checkpoint.config.layer_norm_eps = Some(1e-5);
        let (checkpoint, config) = (&checkpoint, Some(&checkpoint.config));
        let part = |part: &str| format!("model.encoder.{part}");
        let encoder =
            Encoder::load(checkpoint, &part("layers"), &NAMES, config, &Backend::exact(device))?;
        let ([_, bands, _], width) = (checkpoint.shape(&part("conv1.weight"))?, encoder.width);
        let convolution = |name: &str, inputs: usize| -> Result<_> {
            let layer = DenseWeights::load(checkpoint, &part(name), 3 * inputs, width)?.into();
            Ok(Convolution { layer, inputs })
        };
        let table = part("embed_positions.weight");
        Ok(Self {
            name: origin.identity(events)?,
            spectrogram: Spectrogram::new(bands),
            convolutions: [convolution("conv1", bands)?, convolution("conv2", width)?],
            positions: checkpoint
                .values(&table, checkpoint.shape::<2>(&table)?[0].max(2) * width)?,
            norm: Norm::load(checkpoint, &part("layer_norm"), width, encoder.epsilon)?,
            encoder,
        })
    }

    fn length(&self) -> usize {
        self.positions.len() / self.encoder.width
    }

    /// The most samples that each of `count` segments may have, for all to fit one input.
    pub(crate) fn samples_of_each(&self, count: usize) -> usize {
        ((self.length() / count).max(1) * SAMPLES_PER_POSITION).min(LONGEST_SEGMENT)
    }

    /// A row of length 1 for each of the `count` segments in `sound`.
    pub(crate) fn embed(&self, sound: &[f32], count: usize) -> Result<Vec<f32>> {
        let (width, mut padded) = (self.encoder.width, sound.to_vec());
        padded.resize(self.length() * SAMPLES_PER_POSITION, 0.0);
        let first = self.convolutions[0].forward(&self.spectrogram.of(&padded), 1);
        let mut tokens = self.convolutions[1].forward(&first, 2);
        add_scaled(&mut tokens, 1.0, &self.positions);
        let tokens =
            self.norm.forward(&self.encoder.forward(tokens, self.length(), Output::All)?);
        let segments =
            tokens.chunks(sound.len() / count / SAMPLES_PER_POSITION * width).cycle().take(count);
        Ok(unit_length(segments.flat_map(|segment| sum_rows(segment, width)).collect(), width))
    }
}

/// A convolution over three rows, with zero padding, followed by GELU.
struct Convolution {
    layer: Dense,
    inputs: usize,
}

impl Convolution {
    fn forward(&self, rows: &[f32], stride: usize) -> Vec<f32> {
        let width = self.inputs;
        let at = |row: usize, channel: usize| rows.get(row.checked_sub(1)? * width + channel);
        let window = |row: usize| (0..3 * width).map(move |tap| at(row + tap % 3, tap / 3));
        let taps = (0..rows.len() / width).step_by(stride).flat_map(window);
        let mut output = self.layer.forward(&Vec::from_iter(taps.map(|tap| *tap.unwrap_or(&0.0))));
        Gelu::Exact.apply(&mut output);
        output
    }
}
