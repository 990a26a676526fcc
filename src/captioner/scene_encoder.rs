//! Turns clips' scene graphs into the features that a decoder attends to.

use base::Result;
use candle_core::Tensor;
use nn::{Dropout, Linear, Parameters, Sequences, rows};

use super::gcn::Gcn;
use super::scene::{CUES, EXTRA_RELATIONS};
use super::{CaptionerSettings, Encoding, INPUT_STD, InputSizes, SceneBatch};

pub(super) struct SceneEncoder {
    concept_node: Linear,
    /// From the mean frame and the views of time.
    clip_node: Linear,
    relations: Tensor,
    /// What is added to a relation's vector if all of the clip's trees have the edge.
    support: Tensor,
    gcn: Gcn,
}

impl SceneEncoder {
    pub(super) fn new(
        parameters: &mut Parameters,
        inputs: &InputSizes,
        settings: &CaptionerSettings,
    ) -> Result<Self> {
        let (width, node, frame) = (settings.graph_width, inputs.node + CUES, inputs.streams.frame);
        let relations = inputs.relations + EXTRA_RELATIONS as usize;
        Ok(Self {
            concept_node: Linear::with_relu(parameters, "scene.concept_node", node, width)?,
            clip_node: Linear::with_relu(
                parameters,
                "scene.clip_node",
                frame + inputs.dynamics,
                width,
            )?,
            relations: parameters.uniform("scene.relations", (relations, width), 1.0)?,
            support: parameters.uniform("scene.support", (1, width), 1.0)?,
            gcn: Gcn::new(parameters, settings.graph_layers, width, settings.graph_hidden)?,
        })
    }

    pub(super) fn forward(
        &self,
        scenes: &SceneBatch,
        frames: &Tensor,
        dynamics: Option<&Tensor>,
        nodes: &Tensor,
        dropout: &mut Dropout,
    ) -> Result<Encoding> {
        let device = frames.device();
        let scale = INPUT_STD * (frames.dim(1)? as f64).sqrt();
        let frames = dropout.apply(&(frames * scale)?)?;
        let clips = match dynamics {
            Some(dynamics) => Tensor::cat(&[&frames, &dropout.apply(&(dynamics * scale)?)?], 1)?,
            None => frames.clone(),
        };
        let cues =
            Tensor::from_slice(scenes.cues.as_flattened(), (scenes.cues.len(), CUES), device)?;
        let concepts =
            self.concept_node.forward(&Tensor::cat(&[dropout.apply(nodes)?, cues], 1)?)?;
        let nodes = Tensor::cat(&[concepts, self.clip_node.forward(&clips)?], 0)?;
        let support = Tensor::from_slice(&scenes.support, (scenes.support.len(), 1), device)?
            .matmul(&self.support)?;
        let relations = (rows(&self.relations, &scenes.relations)? + support)?;
        let features = self.gcn.forward(nodes, relations, &scenes.heads, &scenes.tails)?;
        Ok((frames, Sequences { rows: standardised(&features)?, spans: scenes.spans.clone() }))
    }
}

/// Gives each row mean 0 and a fixed deviation. Otherwise the GCN's output, all positive, grows until
/// it holds the LSTM's gates open, and the decoder learns nothing but word frequencies.
fn standardised(features: &Tensor) -> candle_core::Result<Tensor> {
    let centred = features.broadcast_sub(&features.mean_keepdim(1)?)?;
    centred.broadcast_div(&((centred.sqr()?.mean_keepdim(1)? + 1e-6)?.sqrt()? / INPUT_STD)?)
}
