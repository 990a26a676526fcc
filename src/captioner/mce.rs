//! The multimodal collaborative encoder. A clip's concepts V_T attend to each of its streams V_i:
//! V′ = norm(V_T + dropout(Σ γ_i ⊙ A_i)), with A_i = Attention(V_T, V_i) and γ_i = σ([V_T; A_i]·W_i).

use base::Result;
use base::random::Generator;
use candle_core::{Device, Tensor};
use nn::transformer::MultiHead;
use nn::{Dropout, Linear, Norm, Parameters, Sequences, rows};
use serde::{Deserialize, Serialize};

use crate::concepts::{ConceptModel, Kept};
use crate::encoders::features::{ClipStreams, StreamWidths};
use crate::job::settings;

settings! {
    /// The encoder of a clip's streams, for other languages and for captioner.encoder = "streams".
    MceSettings {
        /// Let the concepts attend to the other streams. If not, the streams are concatenated.
        enabled: bool = true;
        /// How many of a clip's top concepts are used, and so the rows of the result.
        concepts: usize = 8, 1..=64;
        /// The width to which every stream is projected.
        width: usize = 256, 1..=4096;
        /// The heads of its attention.
        heads: usize = 8, 1..=64;
    }
}

impl MceSettings {
    /// The dropout of the inputs and of the attention's output. A narrow encoder overfits less.
    pub(crate) fn dropout(&self) -> f32 {
        if self.width <= 64 { 0.1 } else { 0.3 }
    }
}

/// A concept's scalar features: its lift, log p(concept | clip) − log p(concept), and probability.
const CUES: usize = 2;

/// A clip's top concepts with their cues: objects, and then actions.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TopConcepts(Vec<(u32, [f32; CUES])>);

pub(crate) struct StreamInputs {
    /// (clips · concepts, width): each concept's word vector and cues.
    pub(super) concepts: Tensor,
    pub(super) clips: ClipStreams,
}

pub(crate) struct Mce {
    settings: MceSettings,
    concepts: Linear,
    /// (concepts, width): a learnt position embedding for each rank.
    ranks: Tensor,
    regions: Linear,
    /// A projection for the key frames, and then one for each other stream.
    streams: Vec<Linear>,
    /// The attention and the gate of each stream.
    attentions: Vec<(MultiHead, Linear)>,
    norm: Norm,
}

impl TopConcepts {
    /// `kept` is never empty. A clip with too few repeats them.
    pub(crate) fn new(kept: &[Kept], objects: usize, settings: &MceSettings) -> Self {
        let (nouns, actions) =
            kept.split_at(kept.partition_point(|kept| (kept.concept as usize) < objects));
        let kinds = [nouns, actions].map(|kind| if kind.is_empty() { kept } else { kind });
        let of_actions = 3 * settings.concepts / 8;
        let chosen = (kinds[0].iter().cycle().take(settings.concepts - of_actions))
            .chain(kinds[1].iter().cycle().take(of_actions));
        let cues = |kept: &Kept| [kept.lift.clamp(-4.0, 8.0), 10.0 * kept.probability.min(0.5)];
        Self(chosen.map(|kept| (kept.concept, cues(kept))).collect())
    }
}

impl StreamInputs {
    pub(crate) fn new<'a>(
        top: impl IntoIterator<Item = &'a TopConcepts>,
        model: &ConceptModel,
        clips: ClipStreams,
        device: &Device,
    ) -> Result<Self> {
        let (concepts, cues): (Vec<u32>, Vec<[f32; CUES]>) =
            top.into_iter().flat_map(|clip| clip.0.iter().copied()).unzip();
        let cues = Tensor::from_slice(cues.as_flattened(), ((), CUES), device)?;
        Ok(Self { concepts: Tensor::cat(&[model.word_vectors(&concepts)?, cues], 1)?, clips })
    }
}

impl Mce {
    pub(crate) fn new(
        parameters: &mut Parameters,
        word_width: usize,
        widths: &StreamWidths,
        settings: &MceSettings,
    ) -> Result<Self> {
        let (width, mut streams, mut attentions) = (settings.width, Vec::new(), Vec::new());
        let others = widths.others.iter().map(|(stream, width)| (stream.name(), *width));
        for (name, inputs) in [("image", widths.frame)].into_iter().chain(others) {
            streams.push(Linear::new(parameters, &format!("mce.{name}"), inputs, width)?);
            if settings.enabled {
                let attention =
                    MultiHead::new(parameters, &format!("mce.{name}"), width, settings.heads)?;
                let gate = Linear::new(parameters, &format!("mce.{name}.gate"), 2 * width, width)?;
                attentions.push((attention, gate));
            }
        }
        Ok(Self {
            concepts: Linear::new(parameters, "mce.concepts", word_width + CUES, width)?,
            ranks: parameters.uniform("mce.ranks", (settings.concepts, width), 0.5)?,
            regions: Linear::new(parameters, "mce.regions", widths.region, width)?,
            norm: Norm::new(parameters, "mce", width)?,
            settings: settings.clone(),
            streams,
            attentions,
        })
    }

    /// V′ for each clip. A stream that a clip lacks adds nothing. Without `training`, no dropout.
    pub(crate) fn forward(
        &self,
        StreamInputs { concepts, clips }: &StreamInputs,
        training: Option<&mut Generator>,
    ) -> Result<Sequences> {
        let mut dropout = Dropout::during(training, self.settings.dropout());
        // Vectors come at length 1, and layers expect values of about 1.
        let mut project = |layer: &Linear, stream: &Sequences| -> Result<Sequences> {
            let scaled = (&stream.rows * (stream.rows.dim(1)? as f64).sqrt())?;
            Ok(stream.with(layer.forward(&dropout.apply(&scaled)?)?))
        };
        let image =
            [project(&self.streams[0], &clips.frames)?, project(&self.regions, &clips.regions)?];
        let mut streams = vec![Some(Sequences::joined(&image)?)];
        for (layer, stream) in self.streams[1..].iter().zip(&clips.others) {
            streams.push(stream.as_ref().map(|stream| project(layer, stream)).transpose()?);
        }
        let count = self.settings.concepts;
        let ranks: Vec<u32> = (0..concepts.dim(0)?).map(|row| (row % count) as u32).collect();
        let text =
            (self.concepts.forward(&dropout.apply(concepts)?)? + rows(&self.ranks, &ranks)?)?;
        let text = Sequences::of_length(text, count)?;
        if !self.settings.enabled {
            let parts = [text].into_iter().chain(streams.into_iter().flatten());
            let all = Sequences::joined(&Vec::from_iter(parts))?;
            return Ok(all.with(self.norm.centred(&all.rows)?));
        }
        let mut total = text.rows.zeros_like()?;
        for ((attention, gate), stream) in self.attentions.iter().zip(streams) {
            let Some(stream) = stream else { continue };
            let found = attention.forward(&text, &stream)?;
            let logits = gate.forward(&Tensor::cat(&[&text.rows, &found], 1)?)?;
            total = (total + (candle_nn::ops::sigmoid(&logits)? * found)?)?;
        }
        Ok(text.with(self.norm.centred(&(dropout.apply(&total)? + &text.rows)?)?))
    }
}
