//! What the benchmarks of all models share.

use base::{Result, random};
use candle_core::Tensor;
use nn::{NamedTensors, Optimiser, Parameters};
use rand::Rng;

/// Work to be timed, once the peer (the same model in PyTorch) has given the same numbers for it.
pub struct Workload {
    /// What the peer must give too.
    pub numbers: Vec<f32>,
    /// Does the work once.
    pub turn: Box<dyn FnMut() -> Result<()>>,
    /// The weights and inputs, for the peer.
    pub(crate) tensors: NamedTensors,
}

impl Workload {
    /// Its numbers are the losses of three steps, which every gradient and update goes into. `step`
    /// is told whether it is being timed.
    pub(crate) fn training(
        parameters: &Parameters,
        mut optimiser: Optimiser,
        mut tensors: NamedTensors,
        step: impl Fn(&mut Optimiser, bool) -> Result<f32> + 'static,
    ) -> Result<Self> {
        tensors.extend(parameters.snapshot()?);
        let numbers = (0..3).map(|_| step(&mut optimiser, false)).collect::<Result<_>>()?;
        let device = parameters.device().clone();
        let turn = move || step(&mut optimiser, true).and_then(|_| Ok(device.synchronize()?));
        Ok(Self { numbers, turn: Box::new(turn), tensors })
    }
}

/// Rows of numbers from 2 up to `limit`, which leaves out the boundary and the unknown word.
pub(crate) fn drawn(name: &str, [rows, columns]: [usize; 2], limit: usize) -> Vec<Vec<u32>> {
    let mut generator = random::stream(0, name, 0);
    let mut row = |_| Vec::from_iter((0..columns).map(|_| generator.random_range(2..limit as u32)));
    (0..rows).map(&mut row).collect()
}

pub(crate) fn named(name: &str, rows: &[Vec<u32>]) -> Result<(String, Tensor)> {
    let integers = Tensor::new(rows.to_vec(), &candle_core::Device::Cpu)?;
    Ok((name.into(), integers.to_dtype(candle_core::DType::I64)?))
}
