//! RotatE's scores by the kernels in `cuda/rotate.cuh`: no tensor of negatives is ever built.

use candle_core::{Result, Tensor};
use nn::gpu;

use super::{EPSILON, RotatE};
use crate::knowledge::triplets::Triplet;

pub(super) fn scores(model: &RotatE, triplets: &[Triplet]) -> Result<Tensor> {
    let (device, count, width) = (model.entities.device(), triplets.len(), model.shape.dimensions);
    let ids = triplets
        .iter()
        .flat_map(|own| [own.head.parts().0, own.head.parts().1, own.relation, own.tail]);
    let (ids, is_gated) = (Tensor::from_iter(ids, device)?, u32::from(model.gate.is_some()));
    let shares = model.gate_shares()?.map_or_else(|| gpu::zeros(1, device), Ok)?;
    let inputs = [&model.entities, &model.angles()?, &shares];
    let ([entities, angles, shares], distances) =
        (inputs.map(Tensor::detach), gpu::zeros(count, device)?);
    gpu::for_rows(
        ("link_distances", device),
        count,
        &[&width, &is_gated, &EPSILON, &ids, &entities, &angles, &shares, &distances],
    )?;
    let distances = gpu::differentiable(inputs, distances, move |upstream| {
        let sums = [entities.zeros_like()?, angles.zeros_like()?, shares.zeros_like()?];
        gpu::for_rows(
            ("link_distances_backward", ids.device()),
            count,
            &[
                &width, &is_gated, &EPSILON, &ids, &entities, &angles, &shares, upstream, &sums[0],
                &sums[1], &sums[2],
            ],
        )?;
        Ok(sums.map(Some))
    })?;
    f64::from(model.shape.margin) - distances
}
