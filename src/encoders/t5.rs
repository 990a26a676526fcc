//! A pretrained T5 translator's weights, under the names of `nn::transformer`.

use std::sync::Arc;

use base::{Error, Result};
use candle_core::{Device, Tensor};
use nn::NamedTensors;
use nn::attention::DistanceBias;
use nn::transformer::StackSizes;
use tokenizers::Tokenizer;

use super::checkpoint::{Checkpoint, Origin, Purpose};
use crate::job::{Events, storage};

const TRANSLATING: Purpose = Purpose {
    accepts: |kind| kind == "t5",
    option: "--translator",
    examples: "google-t5/t5-small",
};
/// Longer distances share the last bucket.
const REACH: usize = 128;

pub(crate) struct T5 {
    /// Identifies the weights.
    pub(crate) fingerprint: String,
    /// What a sentence must begin with to be translated.
    pub(crate) prompt: String,
    pub(crate) tokenizer: Tokenizer,
    /// (tokens, width)
    pub(crate) table: Tensor,
    pub(crate) weights: NamedTensors,
    /// The encoder's, and the decoder's.
    pub(crate) stacks: [(StackSizes, Arc<DistanceBias>); 2],
}

impl T5 {
    pub(crate) fn load(
        model: &str,
        pivot: &str,
        target: &str,
        events: &mut Events,
    ) -> Result<Self> {
        let origin = Origin::new(model, TRANSLATING)?;
        let checkpoint = Checkpoint::open(&origin, events)?;
        let tasks = checkpoint.config.task_specific_params.clone().unwrap_or_default();
        let Some(prompt) = tasks[format!("translation_{pivot}_to_{target}")]["prefix"].as_str()
        else {
            let names = tasks.as_object().into_iter().flat_map(|tasks| tasks.keys());
            let pairs: Vec<String> = names
                .filter_map(|task| Some(task.strip_prefix("translation_")?.replace('_', " ")))
                .collect();
            return Err(Error::Invalid(format!(
                "{model} does not translate {pivot} to {target} (only {}); give --parallel, and no --translator",
                if pairs.is_empty() { "what its config names".into() } else { pairs.join(", ") }
            )));
        };
        let path = origin.file("tokenizer.json", events)?;
        let tokenizer =
            Tokenizer::from_file(&path).map_err(|cause| storage::damaged(&path, cause))?;
        let mut loader = Loader { checkpoint: &checkpoint, weights: NamedTensors::new() };
        let table = loader.matrix("shared.weight")?;
        if !(3..=table.dim(0)?).contains(&tokenizer.get_vocab_size(false)) {
            let problem = "this tokenizer is of another model; copy the model's own";
            return Err(Error::in_file(&path, problem));
        }
        let stacks = [loader.stack("encoder")?, loader.stack("decoder")?];
        let (weights, fingerprint) = (loader.weights, checkpoint.fingerprint);
        Ok(Self { weights, fingerprint, prompt: prompt.into(), tokenizer, table, stacks })
    }
}

struct Loader<'a> {
    checkpoint: &'a Checkpoint,
    weights: NamedTensors,
}

impl Loader<'_> {
    fn matrix(&self, name: &str) -> Result<Tensor> {
        let [rows, columns] = self.checkpoint.shape(name)?;
        let values = self.checkpoint.values(name, rows * columns)?;
        Ok(Tensor::from_vec(values, (rows, columns), &Device::Cpu)?)
    }

    fn dense(&mut self, ours: String, theirs: String, factor: f64) -> Result<()> {
        let weight = (self.matrix(&format!("{theirs}.weight"))?.t()?.contiguous()? * factor)?;
        self.weights.insert(format!("{ours}.weight"), weight);
        Ok(())
    }

    fn norm(&mut self, ours: &str, theirs: String, width: usize) -> Result<()> {
        let gain = self.checkpoint.values(&format!("{theirs}.weight"), width)?;
        self.weights.insert(format!("{ours}.gain"), Tensor::new(gain, &Device::Cpu)?);
        Ok(())
    }

    fn stack(&mut self, side: &str) -> Result<(StackSizes, Arc<DistanceBias>)> {
        let attentions: &[_] = &[("own", "SelfAttention"), ("memory", "EncDecAttention")]
            [..1 + usize::from(side == "decoder")];
        let part = |layer: usize, part: usize| format!("{side}.block.{layer}.layer.{part}");
        let buckets =
            self.matrix(&format!("{}.SelfAttention.relative_attention_bias.weight", part(0, 0)))?;
        let widen = format!("{}.DenseReluDense.wi.weight", part(0, attentions.len()));
        let [hidden, width] = self.checkpoint.shape(&widen)?;
        let norms = (0..).map(|layer| format!("{}.layer_norm.weight", part(layer, 0)));
        let layers = norms.take_while(|norm| self.checkpoint.has(norm)).count();
        let heads = buckets.dim(1)?;
        for layer in 0..layers {
            for (number, (ours, theirs)) in attentions.iter().enumerate() {
                let (ours, from) = (format!("{side}.{layer}.{ours}"), part(layer, number));
                self.norm(&ours, format!("{from}.layer_norm"), width)?;
                for name in ["query", "key", "value", "output"] {
                    // T5 does not divide its scores by √size, as our attention does.
                    let factor =
                        if name == "query" { (width as f64 / heads as f64).sqrt() } else { 1.0 };
                    let source = format!("{from}.{theirs}.{}", &name[..1]);
                    self.dense(format!("{ours}.{name}"), source, factor)?;
                }
            }
            let (ours, from) = (format!("{side}.{layer}.feed"), part(layer, attentions.len()));
            self.norm(&ours, format!("{from}.layer_norm"), width)?;
            self.dense(format!("{ours}.widen"), format!("{from}.DenseReluDense.wi"), 1.0)?;
            self.dense(format!("{ours}.narrow"), format!("{from}.DenseReluDense.wo"), 1.0)?;
        }
        self.norm(side, format!("{side}.final_layer_norm"), width)?;
        let by_distance = |buckets: &Vec<f32>| {
            let bias = |distance| buckets[bucket(distance, buckets.len(), side == "encoder")];
            (-(REACH as isize)..=REACH as isize).map(bias).collect()
        };
        let bias = DistanceBias(buckets.t()?.to_vec2()?.iter().map(by_distance).collect());
        Ok((StackSizes { width, hidden, heads, layers }, bias.into()))
    }
}

/// Half of a direction's buckets hold one distance each, and the rest grow geometrically.
fn bucket(distance: isize, buckets: usize, both_ways: bool) -> usize {
    let count = if both_ways { buckets / 2 } else { buckets };
    let (first, exact) = (if both_ways && distance > 0 { count } else { 0 }, count / 2);
    let far = if both_ways { distance } else { distance.min(0) }.unsigned_abs();
    if far < exact {
        return first + far;
    }
    let share = (far as f32 / exact as f32).ln() / (REACH as f32 / exact as f32).ln();
    first + (exact + (share * (count - exact) as f32) as usize).min(count.saturating_sub(1))
}
