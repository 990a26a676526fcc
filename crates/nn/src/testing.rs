//! Checks that every model's tests share.

use std::cell::RefCell;
use std::collections::BTreeMap;

use candle_core::{Device, Tensor, Var};

use super::fused::values;
use super::{Optimiser, Parameters, cosine_decay};

thread_local! {
    static DEVICE: RefCell<Device> = const { RefCell::new(Device::Cpu) };
}

/// The CPU, except in the second run of [`assert_same_on_a_gpu`].
pub fn device() -> Device {
    DEVICE.with_borrow(Device::clone)
}

/// Runs `work` on the CPU and then on a GPU or, without the `cuda` feature, on its emulator.
/// `scripts/check-gpu.sh` finds the tests that call this by the `gpu` in their names.
pub fn assert_same_on_a_gpu(work: impl Fn() -> Vec<Vec<f32>>) {
    let expected = work();
    #[cfg(feature = "cuda")]
    let found = {
        DEVICE.set(super::gpu::open(0).unwrap());
        let found = work();
        DEVICE.set(Device::Cpu);
        found
    };
    #[cfg(not(feature = "cuda"))]
    let found = super::gpu::emulating(work);
    assert!(!expected.is_empty() && found.len() == expected.len());
    for (index, (found, expected)) in found.iter().zip(&expected).enumerate() {
        assert_close(found, expected, &format!("on the GPU, result {index}"));
    }
}

pub fn new_parameters() -> Parameters {
    Parameters::new(7, &device())
}

pub fn waves(count: usize) -> Vec<f32> {
    (0..count).map(|index| (index as f32).sin()).collect()
}

/// A loss with a different gradient at each value.
pub fn wavy_sum(output: candle_core::Result<Tensor>) -> Tensor {
    output.unwrap().sin().unwrap().sum_all().unwrap()
}

pub fn loss_and_gradients(parameters: &Parameters, loss: &Tensor) -> Vec<Vec<f32>> {
    [values(loss).unwrap()].into_iter().chain(gradients(parameters, loss).into_values()).collect()
}

/// Trains to convergence. The rate falls, since at a constant rate Adam leaves the minimum again,
/// at a step that depends on how the CPU rounds.
pub fn overfit(parameters: &Parameters, rate: f32, loss: impl Fn() -> Tensor) {
    const STEPS: usize = 200;
    let mut optimiser = Optimiser::adam(&[parameters], 5.0).unwrap();
    for step in 0..STEPS {
        optimiser.step(&loss(), cosine_decay(rate, step, STEPS)).unwrap();
    }
}

/// Numbers that `scripts/reference_numbers.py` worked out with PyTorch.
pub fn reference(name: &str) -> Vec<f32> {
    let text = include_str!("../reference-numbers.json");
    serde_json::from_str::<BTreeMap<String, Vec<f32>>>(text).unwrap()[name].clone()
}

/// The script's formula for weights and inputs: 0.5·sin(sum of the name's bytes + 0.7·i²).
pub fn reference_tensor(name: &str, shape: &[usize]) -> Tensor {
    let phase: f64 = name.bytes().map(f64::from).sum();
    let value = |index: usize| (0.5 * (phase + 0.7 * (index * index) as f64).sin()) as f32;
    let values: Vec<f32> = (0..shape.iter().product()).map(value).collect();
    Tensor::from_vec(values, shape, &device()).unwrap()
}

pub fn set_reference_weights(parameters: &Parameters) {
    for (name, variable) in parameters.variables() {
        variable.set(&reference_tensor(name, variable.dims())).unwrap();
    }
}

pub fn assert_close(actual: &[f32], expected: &[f32], what: &str) {
    assert_eq!(actual.len(), expected.len(), "{what}");
    let scale = expected.iter().fold(0f32, |largest, value| largest.max(value.abs()));
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        let close = (actual - expected).abs() <= 1e-4 * scale + 1e-7;
        assert!(close, "{what}[{index}] is {actual}, not {expected}");
    }
}

/// The loss, then each parameter's gradient norm in the order of their names.
pub fn loss_and_gradient_norms(parameters: &Parameters, loss: &Tensor) -> Vec<f32> {
    let norm = |gradient: Vec<f32>| gradient.iter().map(|value| value * value).sum::<f32>().sqrt();
    let norms = gradients(parameters, loss).into_values().map(norm);
    std::iter::once(loss.to_scalar().unwrap()).chain(norms).collect()
}

pub fn assert_every_parameter_learns(parameters: &Parameters, loss: &Tensor) {
    for (name, gradient) in gradients(parameters, loss) {
        assert!(gradient.iter().all(|value| value.is_finite()), "{name}'s gradient is not finite");
        assert!(gradient.iter().any(|value| value.abs() > 1e-9), "{name}'s gradient is zero");
    }
}

pub fn assert_same_loss_and_gradients(parameters: &Parameters, fast: &Tensor, plain: &Tensor) {
    assert_close(&values(fast).unwrap(), &values(plain).unwrap(), "loss");
    let expected = gradients(parameters, plain);
    for (name, actual) in gradients(parameters, fast) {
        assert_close(&actual, &expected[&name], &name);
    }
}

fn gradients(parameters: &Parameters, loss: &Tensor) -> BTreeMap<String, Vec<f32>> {
    let store = loss.backward().unwrap();
    let gradient = |(name, variable): (&String, &Var)| {
        let gradient = store.get(variable).unwrap_or_else(|| panic!("{name} gets no gradient"));
        (name.clone(), values(gradient).unwrap())
    };
    parameters.variables().map(gradient).collect()
}
