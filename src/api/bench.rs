//! Our side of `benches/compare.sh`. It is no part of the API, and may change in any release.

use std::path::Path;

use base::{Error, Result};
use nn::NamedTensors;

use crate::api::parser::{ParseOptions, parse};
pub use crate::job::workload::Workload;
use crate::job::{Device, storage};
use crate::{captioner, encoders, knowledge};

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
            "parse" => parsing(folder),
            "score" => scoring(folder),
            _ => encoders::bench::workload(name, device)
                .unwrap_or_else(|| Err(Error::Invalid(format!("there is no benchmark {name}")))),
        }?;
        storage::write_tensors(&folder.join("tensors.safetensors"), workload.tensors.clone())?;
        Ok(workload)
    }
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
