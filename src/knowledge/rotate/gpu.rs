//! RotatE's scores by the kernels in `cuda/rotate.cuh`: no tensor of negatives is ever built.

use candle_core::{Result, Tensor};
use nn::gpu;

use super::{EPSILON, RotatE};
use crate::knowledge::triplets::Triplet;

pub(super) fn scores(model: &RotatE, triplets: &[Triplet]) -> Result<Tensor> {
    let (device, count, width) = (model.entities.device(), triplets.len(), model.shape.dimensions);
    let last_entity = |own: &Triplet| own.head.parts().0.max(own.head.parts().1).max(own.tail);
    gpu::check_indices(
        triplets.iter().map(|own| last_entity(own) as usize + 1),
        model.shape.entities,
    )?;
    gpu::check_indices(
        triplets.iter().map(|own| own.relation as usize + 1),
        model.shape.relations,
    )?;
    let ids = triplets.iter().flat_map(|&Triplet { head, relation, tail }| {
        [head.parts().0, head.parts().1, relation, tail]
    });
    let (ids, is_gated) = (Tensor::from_iter(ids, device)?, u32::from(model.gate.is_some()));
    let shares = model.gate_shares()?.map_or_else(|| gpu::zeros(1, device), Ok)?;
    let inputs = [&model.entities, &model.angles()?, &shares];
    let [entities, angles, shares] = inputs.map(Tensor::detach);
    let distances = gpu::zeros(count, device)?;
    let read = [&ids, &entities, &angles, &shares];
    gpu::for_rows("link_distances", count, &[&width, &is_gated, &EPSILON], &read, &[&distances])?;
    let distances = gpu::differentiable(inputs, distances, move |upstream| {
        let sums = [entities.zeros_like()?, angles.zeros_like()?, shares.zeros_like()?];
        let scalars: [&dyn gpu::Argument; 3] = [&width, &is_gated, &EPSILON];
        let read = [&ids, &entities, &angles, &shares, upstream];
        gpu::for_rows("link_distances_backward", count, &scalars, &read, &sums.each_ref())?;
        Ok(sums.map(Some))
    })?;
    f64::from(model.shape.margin) - distances
}
