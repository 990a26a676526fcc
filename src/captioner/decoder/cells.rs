//! The LSTM cell and additive attention for one row, forward and backward.

use nn::kernels::{add_scaled, dot, sigmoid, softmax, tanh};

#[inline(always)]
fn quarters(gates: &mut [f32], hidden: usize) -> [&mut [f32]; 4] {
    let (input, rest) = gates.split_at_mut(hidden);
    let (forget, rest) = rest.split_at_mut(hidden);
    let (candidate, output) = rest.split_at_mut(hidden);
    [input, forget, candidate, &mut output[..hidden]]
}

/// c′ = σ(f)·c + σ(i)·tanh(g);  h = σ(o)·tanh(c′). Leaves the activated gates in `gates`.
#[inline(always)]
pub(super) fn lstm(gates: &mut [f32], last_cell: &[f32], cell: &mut [f32], state: &mut [f32]) {
    let hidden = last_cell.len();
    let [input, forget, candidate, output] = quarters(gates, hidden);
    for gate in [&mut *input, &mut *forget, &mut *output] {
        for value in gate {
            *value = sigmoid(*value);
        }
    }
    let (cell, state) = (&mut cell[..hidden], &mut state[..hidden]);
    for unit in 0..hidden {
        candidate[unit] = tanh(candidate[unit]);
        cell[unit] = forget[unit] * last_cell[unit] + input[unit] * candidate[unit];
        state[unit] = output[unit] * tanh(cell[unit]);
    }
}

/// Replaces the activated `gates` with the gradient of their inputs, and the gradient of this
/// step's cell with that of the last step's.
#[inline(always)]
pub(super) fn lstm_backward(
    gates: &mut [f32],
    last_cell: &[f32],
    cell: &[f32],
    of_state: &[f32],
    of_cell: &mut [f32],
) {
    let hidden = last_cell.len();
    let [input, forget, candidate, output] = quarters(gates, hidden);
    let (cell, of_state, of_cell) = (&cell[..hidden], &of_state[..hidden], &mut of_cell[..hidden]);
    for unit in 0..hidden {
        let (i, f, g, o) = (input[unit], forget[unit], candidate[unit], output[unit]);
        let squashed = tanh(cell[unit]);
        let total = of_cell[unit] + of_state[unit] * o * (1.0 - squashed * squashed);
        input[unit] = total * g * i * (1.0 - i);
        forget[unit] = total * last_cell[unit] * f * (1.0 - f);
        candidate[unit] = total * i * (1.0 - g * g);
        output[unit] = of_state[unit] * squashed * o * (1.0 - o);
        of_cell[unit] = total * f;
    }
}

/// Additive attention of one row's query over one clip's features.
pub(super) struct Attention<'a> {
    pub(super) query: &'a [f32],
    pub(super) keys: &'a [f32],
    pub(super) features: &'a [f32],
    pub(super) relevance: &'a [f32],
}

/// Sums to which [`Attention::backward`] adds.
pub(super) struct AttentionGradients<'a> {
    pub(super) query: &'a mut [f32],
    pub(super) keys: &'a mut [f32],
    pub(super) features: &'a mut [f32],
    pub(super) relevance: &'a mut [f32],
}

/// tanh(keyᵢ + query) for each feature, and the weights softmax(relevance · that).
pub(super) struct Weighing {
    matches: Vec<f32>,
    weights: Vec<f32>,
}

impl Attention<'_> {
    /// Adds the weighted feature to `weighted`.
    #[inline(always)]
    pub(super) fn forward(&self, weighted: &mut [f32]) -> Weighing {
        let mut matches = self.keys.to_vec();
        let mut weights = Vec::with_capacity(self.keys.len() / self.query.len());
        for row in matches.chunks_exact_mut(self.query.len()) {
            for (value, query) in row.iter_mut().zip(self.query) {
                *value = tanh(*value + query);
            }
            weights.push(dot(row, self.relevance));
        }
        softmax(&mut weights);
        for (&weight, feature) in weights.iter().zip(self.features.chunks_exact(weighted.len())) {
            add_scaled(weighted, weight, feature);
        }
        Weighing { matches, weights }
    }

    #[inline(always)]
    pub(super) fn backward(
        &self,
        Weighing { matches, weights }: &Weighing,
        weighted: &[f32],
        of_weighted: &[f32],
        sums: AttentionGradients,
    ) {
        let (width, attention) = (weighted.len(), self.query.len());
        let mean = dot(weighted, of_weighted);
        for (index, &weight) in weights.iter().enumerate() {
            add_scaled(&mut sums.features[index * width..][..width], weight, of_weighted);
            let of_logit =
                weight * (dot(&self.features[index * width..][..width], of_weighted) - mean);
            let matches = &matches[index * attention..][..attention];
            add_scaled(sums.relevance, of_logit, matches);
            let of_keys = &mut sums.keys[index * attention..][..attention];
            let targets = of_keys.iter_mut().zip(&mut *sums.query);
            let sources = matches.iter().zip(self.relevance);
            for ((of_key, of_query), (value, relevance)) in targets.zip(sources) {
                let gradient = of_logit * relevance * (1.0 - value * value);
                *of_key += gradient;
                *of_query += gradient;
            }
        }
    }
}
