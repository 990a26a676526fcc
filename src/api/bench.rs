//! Our side of `benches/compare.sh`. It is no part of the API, and may change in any release.

use std::path::Path;

use base::{Error, Result};
use candle_core::Tensor;
use nn::NamedTensors;

use crate::api::parser::{ParseOptions, parse};
use crate::encoders::{BackboneSettings, Pretrained, SIGLIP};
use crate::inputs::media::Frames;
pub use crate::job::workload::Workload;
use crate::job::{Device, Events, storage};
use crate::run::Config;
use crate::{captioner, knowledge};

impl Workload {
    /// `folder` holds the inputs of `parse` and `score`, and receives the workload's tensors.
    pub fn new(name: &str, folder: &Path, device: Device) -> Result<Self> {
        let device = &device.open()?;
        let workload = match name {
            "captioner-step" => captioner::bench::step(device),
            "captioner-products" => Ok(captioner::bench::products()),
            "transformer-step" => captioner::bench::transformer_step(device),
            "beam" => captioner::bench::beam(device),
            "rotate-step" => knowledge::rotate::bench::step(device),
            "siglip-f32" => siglip("f32", device),
            "siglip" | "siglip-bf16" => siglip("reduced", device),
            "parse" => parsing(folder),
            "score" => scoring(folder),
            _ => Err(Error::Invalid(format!("there is no benchmark {name}"))),
        }?;
        storage::write_tensors(&folder.join("tensors.safetensors"), workload.tensors.clone())?;
        Ok(workload)
    }
}

fn siglip(precision: &str, device: &candle_core::Device) -> Result<Workload> {
    let (mut config, events) = (Config::default(), &mut Events(&mut |_| {}));
    config.set("backbone.precision", precision)?;
    let settings: &BackboneSettings = &config.0.backbone;
    let tower =
        Pretrained::find(settings, SIGLIP, events)?.clip_encoder(settings.grid, device, events)?;
    let (side, count) = (tower.side(), if device.is_cpu() { 8 } else { settings.batch });
    let value = |index: usize| (index / 3 % side * (index % 3 + 1) + index / side / 2) as u8;
    let pixels = Vec::from_iter((0..count * side * side * 3).map(value));
    let pictures = Tensor::from_slice(&pixels, (count, side, side, 3), &candle_core::Device::Cpu)?;
    let pictures_of_clip = Vec::from_iter(pixels.chunks(side * side * 3).map(Vec::from));
    let clip = Frames { pictures: pictures_of_clip, order: (0..count).collect() };
    let embed =
        move || Ok::<_, Error>(tower.encode(&[&clip], Default::default())?.remove(0).frames.values);
    let tensors = NamedTensors::from([("pictures".into(), pictures)]);
    Ok(Workload { numbers: embed()?, turn: Box::new(move || embed().map(drop)), tensors })
}

fn parsing(folder: &Path) -> Result<Workload> {
    let (corpus, options, mut parsed) =
        (folder.join("corpus.txt"), ParseOptions::default(), vec![]);
    parse(&corpus, &options, &mut parsed)?;
    storage::write(&folder.join("corpus.conllu"), |file| file.write_all(&parsed))?;
    let turn = Box::new(move || parse(&corpus, &options, std::io::sink()));
    Ok(Workload { numbers: vec![], turn, tensors: NamedTensors::new() })
}

fn scoring(folder: &Path) -> Result<Workload> {
    let hypotheses = crate::inputs::read_hypotheses(&folder.join("hypotheses.json"))?;
    let references = crate::inputs::read_captions(&folder.join("references.json"))?;
    let score = move || metrics::without_meteor(&hypotheses, &references);
    let numbers = score()?.map(|score| score as f32);
    let turn = Box::new(move || score().map(drop));
    Ok(Workload { numbers: numbers.into(), turn, tensors: NamedTensors::new() })
}
