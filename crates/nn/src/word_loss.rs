//! Cross-entropy over a vocabulary, with logits = states · embeddingsᵀ.

use candle_core::{Result, Tensor};
use rayon::prelude::*;

use super::fused::{loss_with_gradients, with_values};
use super::gpu;
use super::kernels::{softmax, sum, vectorised};
use super::matrix::Matrix;

/// The mean cross-entropy, with label `smoothing`.
pub fn word_loss(
    states: &Tensor,
    table: &Tensor,
    targets: &[u32],
    smoothing: f32,
) -> Result<Tensor> {
    if gpu::is_used(states.device()) {
        let (rows, embeddings) = (states.detach(), table.detach());
        let of_logits = rows.matmul(&embeddings.t()?)?;
        let loss = cross_entropy_on_gpu(&of_logits, targets, smoothing)?;
        let mut gradients = vec![(states, of_logits.matmul(&embeddings)?)];
        if table.track_op() {
            gradients.push((table, of_logits.t()?.matmul(&rows)?));
        }
        return gpu::loss_with_gradients(loss, gradients);
    }
    let (words, width) = table.dims2()?;
    let (loss, gradients) = with_values([states, table], |[rows, embeddings]| {
        let (rows, embeddings) = (Matrix::new(rows, width), Matrix::new(embeddings, width));
        let mut logits = rows.roughly_times(embeddings.transposed());
        let loss = cross_entropy(&mut logits, targets, smoothing);
        let of_logits = Matrix::new(&logits, words);
        let of_table =
            table.track_op().then(|| (table, of_logits.transposed().roughly_times(rows)));
        (loss, [Some((states, of_logits.roughly_times(embeddings))), of_table])
    })?;
    loss_with_gradients(loss, gradients.into_iter().flatten())
}

/// Returns the mean cross-entropy, and replaces the logits with its gradient.
pub fn cross_entropy(logits: &mut [f32], targets: &[u32], smoothing: f32) -> f32 {
    let (words, share) = (logits.len() / targets.len(), (targets.len() as f32).recip());
    let even = smoothing / words as f32;
    let rows = logits.par_chunks_mut(words).zip(targets).with_min_len(16);
    let losses = rows.map(|(row, &target)| {
        vectorised(
            #[inline(always)]
            || {
                let wanted = (1.0 - smoothing) * row[target as usize] + even * sum(row);
                let loss = softmax(row) - wanted;
                row[target as usize] -= 1.0 - smoothing;
                for value in row {
                    *value = share * (*value - even);
                }
                loss
            },
        )
    });
    // Summed in order, so that the threads' timing cannot change the result.
    losses.collect::<Vec<f32>>().iter().sum::<f32>() * share
}

/// Like [`cross_entropy`], it overwrites the logits.
pub fn cross_entropy_on_gpu(logits: &Tensor, targets: &[u32], smoothing: f32) -> Result<Tensor> {
    let ((rows, words), device) = (logits.dims2()?, logits.device());
    let (targets, losses) = (Tensor::new(targets, device)?, gpu::zeros(rows, device)?);
    gpu::for_rows("cross_entropy", rows, &[&words, &smoothing], &[&targets], &[logits, &losses])?;
    losses.sum_all()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    fn plain(states: &Tensor, table: &Tensor, targets: &[u32], smoothing: f32) -> Result<Tensor> {
        let logs = candle_nn::ops::log_softmax(&states.matmul(&table.t()?)?, 1)?;
        let own = candle_nn::loss::nll(&logs, &Tensor::new(targets, states.device())?)?;
        (own * f64::from(1.0 - smoothing))? - (logs.mean_all()? * f64::from(smoothing))?
    }

    #[test]
    fn the_fused_loss_equals_the_plain_one_also_on_a_gpu() {
        assert_same_on_a_gpu(|| {
            let mut parameters = new_parameters();
            let states = parameters.uniform("states", (5, 6), 2.0).unwrap();
            let table = parameters.uniform("table", (41, 6), 1.0).unwrap();
            let [fast, plain] = [word_loss, plain].map(|form| {
                (form(&states, &table, &[3, 0, 40, 3, 9], 0.1).unwrap() * 0.5).unwrap()
            });
            assert_same_loss_and_gradients(&parameters, &fast, &plain);
            loss_and_gradients(&parameters, &fast)
        });
    }
}
