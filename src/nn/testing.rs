//! Checks that every model's tests share.

use std::collections::BTreeMap;

use candle_core::{Device, Tensor};

use super::fused::values;
use super::{Optimiser, Parameters};

pub(crate) fn cpu_parameters() -> Parameters {
    Parameters::new(7, &Device::Cpu)
}

pub(crate) fn adam(parameters: &Parameters) -> Optimiser {
    Optimiser::adam(&[parameters], 5.0).unwrap()
}

/// Numbers that `scripts/reference_numbers.py` worked out with PyTorch.
pub(crate) fn reference(name: &str) -> Vec<f32> {
    let text = include_str!("../../tests/fixtures/reference-numbers.json");
    serde_json::from_str::<BTreeMap<String, Vec<f32>>>(text).unwrap()[name].clone()
}

/// The script's formula for weights and inputs: 0.5·sin(sum of the name's bytes + 0.7·i²).
pub(crate) fn reference_tensor(name: &str, shape: &[usize]) -> Tensor {
    let phase: f64 = name.bytes().map(f64::from).sum();
    let value = |index: usize| (0.5 * (phase + 0.7 * (index * index) as f64).sin()) as f32;
    let values: Vec<f32> = (0..shape.iter().product()).map(value).collect();
    Tensor::from_vec(values, shape, &Device::Cpu).unwrap()
}

pub(crate) fn set_reference_weights(parameters: &Parameters) {
    for (name, variable) in parameters.variables() {
        variable.set(&reference_tensor(name, variable.dims())).unwrap();
    }
}

pub(crate) fn assert_close(actual: &[f32], expected: &[f32], what: &str) {
    assert_eq!(actual.len(), expected.len(), "{what}");
    let scale = expected.iter().fold(0f32, |largest, value| largest.max(value.abs()));
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        let close = (actual - expected).abs() <= 1e-4 * scale + 1e-7;
        assert!(close, "{what}[{index}] is {actual}, not {expected}");
    }
}

/// The loss, then each parameter's gradient norm in the order of their names.
pub(crate) fn loss_and_gradient_norms(parameters: &Parameters, loss: &Tensor) -> Vec<f32> {
    let norm = |gradient: Vec<f32>| gradient.iter().map(|value| value * value).sum::<f32>().sqrt();
    let norms = gradients(parameters, loss).into_values().map(norm);
    std::iter::once(loss.to_scalar().unwrap()).chain(norms).collect()
}

pub(crate) fn assert_every_parameter_learns(parameters: &Parameters, loss: &Tensor) {
    for (name, gradient) in gradients(parameters, loss) {
        assert!(gradient.iter().all(|value| value.is_finite()), "{name}'s gradient is not finite");
        assert!(gradient.iter().any(|value| value.abs() > 1e-9), "{name}'s gradient is zero");
    }
}

pub(crate) fn assert_same_loss_and_gradients(
    parameters: &Parameters,
    fast: &Tensor,
    plain: &Tensor,
) {
    assert_close(&values(fast).unwrap(), &values(plain).unwrap(), "loss");
    let expected = gradients(parameters, plain);
    for (name, actual) in gradients(parameters, fast) {
        assert_close(&actual, &expected[&name], &name);
    }
}

fn gradients(parameters: &Parameters, loss: &Tensor) -> BTreeMap<String, Vec<f32>> {
    let store = loss.backward().unwrap();
    let gradient = |name: &String, variable: &Tensor| {
        values(store.get(variable).unwrap_or_else(|| panic!("{name} gets no gradient"))).unwrap()
    };
    parameters
        .variables()
        .map(|(name, variable)| (name.clone(), gradient(name, variable)))
        .collect()
}
