//! The whole sequence's loss as one operation, differentiated by hand. Each weight's gradient is
//! a single product over all steps. `of_x` is the gradient of the loss with respect to x.

use candle_core::{Result, Tensor};
use nn::fused::{loss_with_gradients, with_values};
use nn::kernels::{add_scaled, sum_rows, vectorised};
use nn::matrix::Matrix;
use nn::{Mask, cross_entropy};
use rayon::prelude::*;

use super::cells::{AttentionGradients, lstm_backward};
use super::fused::{Layer, MIN_THREAD_ROWS, Recurrence, Step, packed, row, row_mut};
use super::{Decoder, Layout, Memory, Sizes};

pub(super) fn loss(
    decoder: &Decoder,
    memory: &Memory,
    sentences: &Layout,
    gates: &Tensor,
    mask: Mask,
) -> Result<Tensor> {
    let Sizes { hidden, vocabulary, feature, attention, .. } = decoder.sizes;
    let recurrence = Recurrence::new(decoder, memory)?;
    let mut steps = with_values([gates], |[gates]| forward(&recurrence, sentences, gates))?;
    let outputs = mask.apply_to(stacked(&steps, |step| &step.language.state));
    let (language, output) = (&decoder.language_gates, &decoder.output);
    let (loss, of_logits, of_outputs) =
        with_values([&output.weight, &output.bias], |[weight, bias]| {
            let weight = Matrix::new(weight, vocabulary);
            let mut logits = bias.repeat(sentences.targets.len());
            Matrix::new(&outputs, hidden).add_rough_product(weight, &mut logits);
            let loss = cross_entropy(&mut logits, &sentences.targets, 0.0);
            let of_outputs = Matrix::new(&logits, vocabulary).roughly_times(weight.transposed());
            (loss, logits, mask.apply_to(of_outputs))
        })?;
    let sums = backward(decoder, &recurrence, sentences, &mut steps, &of_outputs)?;

    let of_attention_gates = stacked(&steps, |step| &step.attention.gates);
    let of_language_gates = stacked(&steps, |step| &step.language.gates);
    let of_weight = |inputs: Vec<f32>, input_width, of_outputs: &[f32], output_width| {
        Matrix::new(&inputs, input_width)
            .transposed()
            .roughly_times(Matrix::new(of_outputs, output_width))
    };
    // The first step's inputs are zeros, and add nothing to the gradient.
    let attention_inputs = stacked(&steps[1..], |step| &step.attention.input);
    let of_later_gates = &of_attention_gates[steps[0].attention.gates.len()..];
    let attention_states = stacked(&steps, |step| &step.attention.state);
    let language_inputs = stacked(&steps, |step| &step.language.input);
    let of_language =
        of_weight(language_inputs, feature + 2 * hidden, &of_language_gates, 4 * hidden);
    let of_recurrent = of_weight(attention_inputs, 2 * hidden, of_later_gates, 4 * hidden);
    let gradients = [
        (&output.weight, of_weight(outputs, hidden, &of_logits, vocabulary)),
        (&output.bias, sum_rows(&of_logits, vocabulary)),
        (&language.weight, of_language),
        (&language.bias, sum_rows(&of_language_gates, 4 * hidden)),
        (&decoder.query, of_weight(attention_states, hidden, &sums.queries, attention)),
        (&decoder.relevance, sums.relevance),
        (&decoder.recurrent_gates, of_recurrent),
        (&memory.keys, sums.keys),
        (&memory.features, sums.features),
        (gates, of_attention_gates),
    ];
    loss_with_gradients(loss, gradients)
}

fn forward(recurrence: &Recurrence, sentences: &Layout, gates: &[f32]) -> Vec<Step> {
    let width = 4 * recurrence.sizes.hidden;
    let mut steps: Vec<Step> = Vec::new();
    for rows in &sentences.steps {
        let gates = gates[rows.start * width..rows.end * width].to_vec();
        steps.push(recurrence.advance(steps.last(), gates, &sentences.clips[rows.clone()]));
    }
    steps
}

fn stacked(steps: &[Step], part: impl Fn(&Step) -> &Vec<f32>) -> Vec<f32> {
    steps.iter().map(|step| part(step).as_slice()).collect::<Vec<_>>().concat()
}

/// Gradients of the attention's inputs.
struct AttentionSums {
    queries: Vec<f32>,
    keys: Vec<f32>,
    features: Vec<f32>,
    relevance: Vec<f32>,
}

/// Gradients that flow from a step to the one before, a row for each sentence.
#[derive(Clone)]
struct Carried {
    state: Vec<f32>,
    cell: Vec<f32>,
}

/// Walks back through the steps, leaving in each layer's `gates` their gradient.
fn backward(
    decoder: &Decoder,
    recurrence: &Recurrence,
    sentences: &Layout,
    steps: &mut [Step],
    of_outputs: &[f32],
) -> Result<AttentionSums> {
    let Sizes { hidden, feature, attention, .. } = recurrence.sizes;
    let recurrent_gates = packed(&decoder.recurrent_gates, true)?;
    let language_gates = packed(&decoder.language_gates.weight, true)?;
    let query = packed(&decoder.query, true)?;
    let mut sums = AttentionSums {
        queries: vec![0.0; sentences.inputs.len() * attention],
        keys: vec![0.0; recurrence.keys.len()],
        features: vec![0.0; recurrence.features.len()],
        relevance: vec![0.0; attention],
    };
    let zeros = vec![0.0; sentences.steps[0].len() * hidden];
    let mut of_attention = Carried { state: zeros.clone(), cell: zeros };
    let mut of_language = of_attention.clone();

    for (step, rows) in steps.iter_mut().zip(&sentences.steps).rev() {
        let of_output = &of_outputs[rows.start * hidden..rows.end * hidden];
        add_scaled(&mut of_language.state, 1.0, of_output);
        cells_backward(&mut step.language, &mut of_language, hidden);
        let of_input = language_gates.times(&step.language.gates);
        for (index, of_input) in of_input.chunks_exact(feature + 2 * hidden).enumerate() {
            let clip = sentences.clips[rows.start + index];
            let first = recurrence.spans[clip as usize].start;
            let targets = AttentionGradients {
                query: row_mut(&mut sums.queries, rows.start + index, attention),
                keys: &mut sums.keys[first * attention..],
                features: &mut sums.features[first * feature..],
                relevance: &mut sums.relevance,
            };
            let view = recurrence.attention(row(&step.queries, index, attention), clip);
            let weighted = &row(&step.language.input, index, feature + 2 * hidden)[..feature];
            vectorised(
                #[inline(always)]
                || view.backward(&step.weighings[index], weighted, &of_input[..feature], targets),
            );
            add_scaled(row_mut(&mut of_attention.state, index, hidden), 1.0, &of_input[feature..]);
            row_mut(&mut of_language.state, index, hidden)
                .copy_from_slice(&of_input[feature + hidden..]);
        }
        let of_queries = &sums.queries[rows.start * attention..rows.end * attention];
        query.add_product(of_queries, &mut of_attention.state[..rows.len() * hidden]);

        cells_backward(&mut step.attention, &mut of_attention, hidden);
        if rows.start == 0 {
            break;
        }
        let of_input = recurrent_gates.times(&step.attention.gates);
        for (index, of_input) in of_input.chunks_exact(2 * hidden).enumerate() {
            add_scaled(row_mut(&mut of_language.state, index, hidden), 1.0, &of_input[..hidden]);
            row_mut(&mut of_attention.state, index, hidden).copy_from_slice(&of_input[hidden..]);
        }
    }
    Ok(sums)
}

fn cells_backward(layer: &mut Layer, carried: &mut Carried, hidden: usize) {
    let Layer { gates, last_cell, cell, .. } = layer;
    let rows =
        gates.par_chunks_mut(4 * hidden).zip(carried.cell.par_chunks_mut(hidden)).enumerate();
    rows.with_min_len(MIN_THREAD_ROWS).for_each(|(index, (gates, of_cell))| {
        let [last_cell, cell, of_state] =
            [&*last_cell, &*cell, &carried.state].map(|all| row(all, index, hidden));
        vectorised(
            #[inline(always)]
            || lstm_backward(gates, last_cell, cell, of_state, of_cell),
        );
    });
}
