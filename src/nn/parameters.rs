//! Named, seeded, trainable tensors.

use std::collections::BTreeMap;

use candle_core::{Device, Shape, Tensor, Var};
use rand::Rng;

use crate::{Error, Result, random};

/// Tensors as they are saved and loaded.
pub(crate) type NamedTensors = BTreeMap<String, Tensor>;

/// A model's parameters. Each starts from the seed and its own name, whatever the order of
/// creation.
pub(crate) struct Parameters {
    variables: BTreeMap<String, Var>,
    seed: u64,
    device: Device,
}

impl Parameters {
    pub(crate) fn new(seed: u64, device: &Device) -> Self {
        Self { variables: BTreeMap::new(), seed, device: device.clone() }
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    /// A new parameter, uniform in ±`bound`.
    pub(crate) fn uniform(
        &mut self,
        name: &str,
        shape: impl Into<Shape>,
        bound: f32,
    ) -> Result<Tensor> {
        let shape = shape.into();
        let mut generator = random::stream(self.seed, name, 0);
        let values: Vec<f32> =
            (0..shape.elem_count()).map(|_| bound * generator.random_range(-1.0..1.0)).collect();
        let variable = Var::from_vec(values, shape, &self.device)?;
        let tensor = variable.as_tensor().clone();
        let replaced = self.variables.insert(name.to_owned(), variable);
        debug_assert!(replaced.is_none(), "two parameters are called {name}");
        Ok(tensor)
    }

    /// A new (inputs, outputs) matrix, uniform in ±1/√inputs. Products are fastest this way round.
    pub(crate) fn matrix(&mut self, name: &str, inputs: usize, outputs: usize) -> Result<Tensor> {
        self.uniform(name, (inputs, outputs), (inputs as f32).sqrt().recip())
    }

    /// Gives a parameter other starting values.
    pub(crate) fn set(&self, name: &str, values: Vec<f32>) -> Result<()> {
        let variable = &self.variables[name];
        Ok(variable.set(&Tensor::from_vec(values, variable.shape(), &self.device)?)?)
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = (&String, &Var)> {
        self.variables.iter()
    }

    /// A copy that later training leaves alone.
    pub(crate) fn snapshot(&self) -> Result<NamedTensors> {
        self.variables().map(|(name, value)| Ok((name.clone(), value.detach().copy()?))).collect()
    }

    /// Overwrites every parameter with the tensor of its name.
    pub(crate) fn restore(&self, saved: &NamedTensors) -> Result<()> {
        self.variables()
            .try_for_each(|(name, variable)| Ok(variable.set(&saved_like(saved, name, variable)?)?))
    }
}

/// The saved tensor called `name`, checked against `like` and moved to its device.
pub(super) fn saved_like(saved: &NamedTensors, name: &str, like: &Tensor) -> Result<Tensor> {
    match saved.get(name) {
        Some(tensor) if tensor.shape() == like.shape() && tensor.dtype() == like.dtype() => {
            Ok(tensor.to_device(like.device())?)
        }
        _ => Err(Error::Invalid(format!(
            "the saved weights hold no f32 tensor `{name}` of shape {:?}; \
             they are damaged or belong to another model",
            like.dims()
        ))),
    }
}
