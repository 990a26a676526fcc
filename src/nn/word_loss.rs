//! Scores a vocabulary by the products of states with its embeddings.

use candle_core::{D, Result, Tensor};
use rayon::prelude::*;

use super::fused::{loss_with_gradients, values, with_values};
use super::kernels::{Matrix, softmax, sum, vectorised};

/// Each row's log-probability of each word.
pub(crate) fn word_log_probabilities(states: &Tensor, table: &Tensor) -> Result<Vec<f32>> {
    let mut logits = values(&states.detach().matmul(&table.detach().t()?)?)?;
    logits.par_chunks_mut(table.dim(0)?).for_each(|row| {
        vectorised(
            #[inline(always)]
            || {
                let total = softmax(&mut row.to_vec());
                for logit in row {
                    *logit -= total;
                }
            },
        );
    });
    Ok(logits)
}

/// The mean cross-entropy, with a share `smoothing` of each target spread over all words.
pub(crate) fn word_loss(
    states: &Tensor,
    table: &Tensor,
    targets: &[u32],
    smoothing: f32,
) -> Result<Tensor> {
    let form = if states.device().is_cpu() { fused } else { plain };
    form(states, table, targets, smoothing)
}

fn plain(states: &Tensor, table: &Tensor, targets: &[u32], smoothing: f32) -> Result<Tensor> {
    let logs = candle_nn::ops::log_softmax(&states.matmul(&table.t()?)?, D::Minus1)?;
    let own = candle_nn::loss::nll(&logs, &Tensor::new(targets, states.device())?)?;
    (own * f64::from(1.0 - smoothing))? - (logs.mean_all()? * f64::from(smoothing))?
}

fn fused(states: &Tensor, table: &Tensor, targets: &[u32], smoothing: f32) -> Result<Tensor> {
    let ((words, width), share) = (table.dims2()?, (targets.len() as f32).recip());
    let (loss, gradients) = with_values([states, table], |[rows, embeddings]| {
        let (rows, embeddings) = (Matrix::new(rows, width), Matrix::new(embeddings, width));
        let (mut logits, mut loss) = (rows.times(embeddings.transposed()), 0.0);
        let even = smoothing / words as f32;
        vectorised(
            #[inline(always)]
            || {
                for (row, &target) in logits.chunks_exact_mut(words).zip(targets) {
                    let wanted = (1.0 - smoothing) * row[target as usize] + even * sum(row);
                    loss += share * (softmax(row) - wanted);
                    row[target as usize] -= 1.0 - smoothing;
                    for value in row {
                        *value = share * (*value - even);
                    }
                }
            },
        );
        let of_logits = Matrix::new(&logits, words);
        let of_table = table.track_op().then(|| (table, of_logits.transposed().times(rows)));
        (loss, [Some((states, of_logits.times(embeddings))), of_table])
    })?;
    loss_with_gradients(loss, gradients.into_iter().flatten())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::testing::{assert_same_loss_and_gradients, cpu_parameters};

    #[test]
    fn the_fused_loss_equals_the_plain_one() {
        let mut parameters = cpu_parameters();
        let states = parameters.uniform("states", (4, 6), 2.0).unwrap();
        let table = parameters.uniform("table", (21, 6), 1.0).unwrap();
        let [fast, plain] =
            [fused, plain].map(|form| form(&states, &table, &[3, 0, 20, 3], 0.1).unwrap());
        assert_same_loss_and_gradients(&parameters, &fast, &plain);
    }
}
