//! Whisper's encoder: a stretch of sound's vector is the mean of its positions.

use base::Result;
use candle_core::Device;
use nn::kernels::{add_scaled, sum_rows, unit_length};

use super::checkpoint::{Checkpoint, Origin, Purpose};
use super::form::Form;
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
const SAMPLES_A_POSITION: usize = 2 * HOP;
const LONGEST_STRETCH: usize = 3 * SAMPLE_RATE;

pub(crate) struct Whisper {
    pub(crate) name: String,
    spectrogram: Spectrogram,
    /// Each with the width of its input.
    convolutions: [(Dense, usize); 2],
    positions: Vec<f32>,
    encoder: Encoder,
    norm: Norm,
}

impl Whisper {
    pub(crate) fn load(model: &str, device: &Device, events: &mut Events) -> Result<Self> {
        let origin = Origin::new(model, SOUND)?;
        let mut checkpoint = Checkpoint::open(&origin, events)?;
        checkpoint.config.layer_norm_eps = Some(1e-5);
        let (checkpoint, part) = (&checkpoint, |part: &str| format!("model.encoder.{part}"));
        let encoder = Encoder::load(
            checkpoint,
            &part("layers"),
            &NAMES,
            Some(&checkpoint.config),
            &Form::exact(device),
        )?;
        let ([_, bands, _], width) = (checkpoint.shape(&part("conv1.weight"))?, encoder.width);
        let convolution = |name: &str, inputs: usize| -> Result<_> {
            Ok((DenseWeights::load(checkpoint, &part(name), 3 * inputs, width)?.into(), inputs))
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

    /// How long each of `count` stretches may be, for all to be heard at once.
    pub(crate) fn samples_of_each(&self, count: usize) -> usize {
        ((self.length() / count).max(1) * SAMPLES_A_POSITION).min(LONGEST_STRETCH)
    }

    /// A row of length 1 for each of the `count` stretches in `sound`.
    pub(crate) fn embed(&self, sound: &[f32], count: usize) -> Result<Vec<f32>> {
        let (width, mut padded) = (self.encoder.width, sound.to_vec());
        padded.resize(self.length() * SAMPLES_A_POSITION, 0.0);
        let first = convolved(&self.convolutions[0], &self.spectrogram.of(&padded), 1);
        let mut tokens = convolved(&self.convolutions[1], &first, 2);
        add_scaled(&mut tokens, 1.0, &self.positions);
        let tokens =
            self.norm.forward(&self.encoder.forward(tokens, self.length(), Output::All)?);
        let stretches =
            tokens.chunks(sound.len() / count / SAMPLES_A_POSITION * width).cycle().take(count);
        Ok(unit_length(stretches.flat_map(|stretch| sum_rows(stretch, width)).collect(), width))
    }
}

/// GELU of a convolution over three rows, with zeros past the ends.
fn convolved((layer, width): &(Dense, usize), rows: &[f32], stride: usize) -> Vec<f32> {
    let at = |row: usize, channel: usize| {
        row.checked_sub(1).and_then(|row| rows.get(row * width + channel)).copied().unwrap_or(0.0)
    };
    let window = |row: usize| (0..3 * width).map(move |place| at(row + place % 3, place / 3));
    let mut output =
        layer.forward(&Vec::from_iter((0..rows.len() / width).step_by(stride).flat_map(window)));
    Gelu::Exact.apply(&mut output);
    output
}
