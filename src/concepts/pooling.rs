//! Scores every concept on what it attends to: sᵢ = Σᵣ softmaxᵣ(vᵣ·qᵢ) · vᵣ·wᵢ.

use candle_core::{CpuStorage, CustomOp3, Layout, Result, Shape, Tensor};
use candle_nn::ops::softmax;
use nn::fused::{slice, values};
use nn::kernels::{exp, sum_rows, vectorised};
use nn::matrix::Matrix;
use rayon::prelude::*;

/// From (clips, regions, width) and two (concepts, width) tables, to (clips, concepts).
pub(super) fn own_scores(regions: &Tensor, queries: &Tensor, weights: &Tensor) -> Result<Tensor> {
    if nn::gpu::is_used(regions.device()) {
        plain(regions, queries, weights)
    } else {
        regions.apply_op3(queries, weights, Fused)
    }
}

fn plain(regions: &Tensor, queries: &Tensor, weights: &Tensor) -> Result<Tensor> {
    let (clips, count, _) = regions.dims3()?;
    let against =
        |table: &Tensor| regions.flatten_to(1)?.matmul(&table.t()?)?.reshape((clips, count, ()));
    (softmax(&against(queries)?, 1)? * against(weights)?)?.sum(1)
}

/// Turns each column of a matrix into probabilities.
pub(super) fn softmax_columns(matrix: &mut [f32], width: usize) {
    vectorised(
        #[inline(always)]
        || {
            let (mut largest, mut totals) = (matrix[..width].to_vec(), vec![0.0; width]);
            for row in matrix.chunks_exact(width) {
                for (largest, &value) in largest.iter_mut().zip(row) {
                    *largest = if value > *largest { value } else { *largest };
                }
            }
            for row in matrix.chunks_exact_mut(width) {
                for ((value, largest), total) in row.iter_mut().zip(&largest).zip(&mut totals) {
                    *value = exp(*value - largest);
                    *total += *value;
                }
            }
            for row in matrix.chunks_exact_mut(width) {
                row.iter_mut().zip(&totals).for_each(|(value, total)| *value /= total);
            }
        },
    );
}

/// The attention maps and the regions' logits, both (clips · regions, concepts).
fn maps_and_logits(
    regions: &[f32],
    queries: &[f32],
    weights: &[f32],
    count: usize,
    width: usize,
) -> [Vec<f32>; 2] {
    let against = |table| Matrix::new(regions, width).times(Matrix::new(table, width).transposed());
    let (mut maps, concepts) = (against(queries), queries.len() / width);
    maps.par_chunks_mut(count * concepts).for_each(|maps| softmax_columns(maps, concepts));
    [maps, against(weights)]
}

struct Fused;

impl CustomOp3 for Fused {
    fn name(&self) -> &'static str {
        "own-scores"
    }

    fn cpu_fwd(
        &self,
        regions: &CpuStorage,
        regions_layout: &Layout,
        queries: &CpuStorage,
        queries_layout: &Layout,
        weights: &CpuStorage,
        weights_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let ((clips, count, width), concepts) =
            (regions_layout.shape().dims3()?, queries_layout.dims()[0]);
        let (queries, weights) = (slice(queries, queries_layout)?, slice(weights, weights_layout)?);
        let [mut maps, logits] =
            maps_and_logits(slice(regions, regions_layout)?, queries, weights, count, width);
        let by_clip =
            maps.par_chunks_mut(count * concepts).zip(logits.par_chunks(count * concepts));
        let scores = by_clip.flat_map_iter(|(maps, logits)| {
            maps.iter_mut().zip(logits).for_each(|(weight, logit)| *weight *= logit);
            sum_rows(maps, concepts)
        });
        Ok((CpuStorage::F32(scores.collect()), (clips, concepts).into()))
    }

    /// ∂s/∂logit = α;  ∂s/∂(v·q) = α·(logit − s)
    fn bwd(
        &self,
        regions: &Tensor,
        queries: &Tensor,
        weights: &Tensor,
        scores: &Tensor,
        upstream: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let ((_, count, width), concepts) = (regions.dims3()?, queries.dim(0)?);
        let inputs = [values(regions)?, values(queries)?, values(weights)?];
        let (scores, upstream) = (values(scores)?, values(upstream)?);
        // Each table is overwritten with a gradient.
        let [mut of_logits, mut of_matches] =
            maps_and_logits(&inputs[0], &inputs[1], &inputs[2], count, width);
        let rows = of_logits.par_chunks_mut(concepts).zip(of_matches.par_chunks_mut(concepts));
        rows.enumerate().for_each(|(row, (maps, logits))| {
            let start = row / count * concepts;
            for ((weight, logit), (score, upstream)) in
                maps.iter_mut().zip(logits).zip(scores[start..].iter().zip(&upstream[start..]))
            {
                *weight *= upstream;
                *logit = *weight * (*logit - score);
            }
        });
        let [region_rows, query_rows, weight_rows] =
            inputs.each_ref().map(|input| Matrix::new(input, width));
        let (of_matches, of_logits) =
            (Matrix::new(&of_matches, concepts), Matrix::new(&of_logits, concepts));
        let mut of_regions = of_matches.times(query_rows);
        of_logits.add_product(weight_rows, &mut of_regions);
        let like = |input: &Tensor, gradient| {
            Tensor::from_vec(gradient, input.shape(), input.device()).map(Some)
        };
        Ok((
            like(regions, of_regions)?,
            like(queries, of_matches.transposed().times(region_rows))?,
            like(weights, of_logits.transposed().times(region_rows))?,
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use nn::testing::{assert_same_loss_and_gradients, new_parameters};

    #[test]
    fn the_fused_form_equals_the_plain_one() {
        let mut parameters = new_parameters();
        let regions = parameters.uniform("regions", (3, 4, 5), 1.0).unwrap();
        let [queries, weights] =
            ["queries", "weights"].map(|name| parameters.uniform(name, (19, 5), 2.0).unwrap());
        let [fused, plain] = [own_scores, plain].map(|form| {
            form(&regions, &queries, &weights).unwrap().sin().unwrap().sum_all().unwrap()
        });
        assert_same_loss_and_gradients(&parameters, &fused, &plain);
    }
}
