//! Our side of `benches/compare.sh`. It is no part of the API, and may change in any release.

use std::path::Path;

use candle_core::Tensor;
use rand::Rng;

use crate::backbone::{BackboneSettings, Pretrained, SIGLIP};
use crate::events::Events;
use crate::nn::{NamedTensors, Optimiser, Parameters};
use crate::parser::{ParseOptions, parse};
use crate::{Config, Device, Error, Result, captioner, kg, random, storage};

/// Work to be timed, once the peer has given the same numbers for it.
pub struct Workload {
    pub numbers: Vec<f32>,
    pub turn: Box<dyn FnMut() -> Result<()>>,
    /// The weights and inputs, for the peer.
    pub(crate) tensors: NamedTensors,
}

impl Workload {
    /// Reads the files of `parse` and `score` in `folder`, and writes the tensors there.
    pub fn new(name: &str, folder: &Path, device: Device) -> Result<Self> {
        let device = &device.open()?;
        let workload = match name {
            "captioner-step" => captioner::bench::step(device),
            "captioner-products" => Ok(captioner::bench::products()),
            "transformer-step" => captioner::bench::transformer_step(device),
            "beam" => captioner::bench::beam(device),
            "rotate-step" => kg::rotate::bench::step(device),
            "siglip-f32" => siglip("f32", device),
            "siglip" | "siglip-bf16" => siglip("reduced", device),
            "parse" => parsing(folder),
            "score" => scoring(folder),
            _ => Err(Error::Invalid(format!("there is no benchmark {name}"))),
        }?;
        storage::write_tensors(&folder.join("tensors.safetensors"), workload.tensors.clone())?;
        Ok(workload)
    }

    /// Its numbers are the losses of three steps, which every gradient and update goes into. `step`
    /// is told whether it is being timed.
    pub(crate) fn training(
        (parameters, mut optimiser): (&Parameters, Optimiser),
        mut tensors: NamedTensors,
        step: impl Fn(&mut Optimiser, bool) -> Result<f32> + 'static,
    ) -> Result<Self> {
        tensors.extend(parameters.snapshot()?);
        let numbers = (0..3).map(|_| step(&mut optimiser, false)).collect::<Result<_>>()?;
        let device = parameters.device().clone();
        let turn = move || step(&mut optimiser, true).and_then(|_| Ok(device.synchronize()?));
        Ok(Self { numbers, turn: Box::new(turn), tensors })
    }
}

/// Rows of numbers from 2 up to `limit`, which leaves out the boundary and the unknown word.
pub(crate) fn drawn(name: &str, [rows, columns]: [usize; 2], limit: usize) -> Vec<Vec<u32>> {
    let mut generator = random::stream(0, name, 0);
    let mut row = |_| Vec::from_iter((0..columns).map(|_| generator.random_range(2..limit as u32)));
    (0..rows).map(&mut row).collect()
}

pub(crate) fn named(name: &str, rows: &[Vec<u32>]) -> Result<(String, Tensor)> {
    let integers = Tensor::new(rows.to_vec(), &candle_core::Device::Cpu)?;
    Ok((name.into(), integers.to_dtype(candle_core::DType::I64)?))
}

fn siglip(precision: &str, device: &candle_core::Device) -> Result<Workload> {
    let (mut config, events) = (Config::default(), &mut Events(&mut |_| {}));
    config.set("backbone.precision", precision)?;
    let settings: &BackboneSettings = &config.0.backbone;
    let tower =
        Pretrained::find(settings, SIGLIP, events)?.vision_tower(settings.grid, device, events)?;
    let (side, count) = (tower.side, if device.is_cpu() { 8 } else { settings.batch });
    let value = |place: usize| (place / 3 % side * (place % 3 + 1) + place / side / 2) as u8;
    let pixels = Vec::from_iter((0..count * side * side * 3).map(value));
    let pictures = Tensor::from_slice(&pixels, (count, side, side, 3), &candle_core::Device::Cpu)?;
    let embed = move || {
        let pictures = pixels.chunks(side * side * 3).map(|picture| (picture, false));
        tower.embed(&Vec::from_iter(pictures))
    };
    let tensors = NamedTensors::from([("pictures".into(), pictures)]);
    Ok(Workload { numbers: embed()?.concat(), turn: Box::new(move || embed().map(drop)), tensors })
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
    let hypotheses = crate::read_hypotheses(&folder.join("hypotheses.json"))?;
    let references = crate::read_captions(&folder.join("references.json"))?;
    let score = move || crate::metrics::without_meteor(&hypotheses, &references);
    let numbers = score()?.map(|score| score as f32);
    let turn = Box::new(move || score().map(drop));
    Ok(Workload { numbers: numbers.into(), turn, tensors: NamedTensors::new() })
}
