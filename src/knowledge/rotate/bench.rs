//! RotatE's benchmark, on a graph of FB15k-237's size.

use base::Result;
use candle_core::Device;
use nn::{NamedTensors, Optimiser, Parameters};

use super::{Batch, RotatE, Shape};
use crate::job::workload::{Workload, drawn, named};
use crate::knowledge::triplets::{Head, Triplet};

const POSITIVES: usize = 512;
const NEGATIVES: usize = 128;

pub(crate) fn step(device: &Device) -> Result<Workload> {
    let shape =
        Shape { entities: 14_541, relations: 237, dimensions: 500, margin: 9.0, gated: false };
    let [heads, relations, tails] = [
        drawn("heads", [POSITIVES, 1], shape.entities),
        drawn("relations", [POSITIVES, 1], shape.relations),
        drawn("tails", [POSITIVES, 1 + NEGATIVES], shape.entities),
    ];
    let tensors = NamedTensors::from([
        named("heads", &heads)?,
        named("relations", &relations)?,
        named("tails", &tails)?,
    ]);
    let triplets = (0..POSITIVES).flat_map(|row| {
        let (head, relation) = (Head::Single(heads[row][0]), relations[row][0]);
        tails[row].iter().map(move |&tail| Triplet { head, relation, tail })
    });
    let batch = Batch { triplets: triplets.collect(), group: 1 + NEGATIVES, adversarial: 1.0 };
    let mut model = RotatE::new(shape, 0, device)?;
    let parameters = std::mem::replace(&mut model.parameters, Parameters::new(0, device));
    let optimiser = Optimiser::adam(&[&parameters], 0.0)?;
    let step = move |optimiser: &mut Optimiser, _| model.step(&batch, optimiser, 1e-4);
    Workload::training(&parameters, optimiser, tensors, step)
}
