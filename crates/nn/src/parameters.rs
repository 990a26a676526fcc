//! Named, seeded, trainable tensors.

use std::collections::BTreeMap;

use base::{Error, Result, random};
use candle_core::{Device, Shape, Tensor, Var};
use rand::Rng;

/// Tensors as they are saved and loaded.
pub type NamedTensors = BTreeMap<String, Tensor>;

/// A model's parameters. Initial values depend on the seed and the name, not on the order of creation.
pub struct Parameters {
    variables: BTreeMap<String, Var>,
    /// If set, parameters are these constants, and nothing is trained.
    fixed: Option<NamedTensors>,
    seed: u64,
    device: Device,
}

impl Parameters {
    pub fn new(seed: u64, device: &Device) -> Self {
        Self { variables: BTreeMap::new(), fixed: None, seed, device: device.clone() }
    }

    pub fn fixed(tensors: NamedTensors, device: &Device) -> Self {
        Self { fixed: Some(tensors), ..Self::new(0, device) }
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// A new parameter, uniform in ±`bound`.
    pub fn uniform(&mut self, name: &str, shape: impl Into<Shape>, bound: f32) -> Result<Tensor> {
        let mut generator = random::stream(self.seed, name, 0);
        self.add(name, shape.into(), || bound * generator.random_range(-1.0..1.0))
    }

    pub fn ones(&mut self, name: &str, width: usize) -> Result<Tensor> {
        self.add(name, width.into(), || 1.0)
    }

    /// A new (words, width) table whose rows have about length 1.
    pub fn embeddings(&mut self, name: &str, words: usize, width: usize) -> Result<Tensor> {
        self.uniform(name, (words, width), (3.0 / width as f32).sqrt())
    }

    fn add(&mut self, name: &str, shape: Shape, value: impl FnMut() -> f32) -> Result<Tensor> {
        if let Some(fixed) = &self.fixed {
            let zero = Tensor::new(0f32, &self.device)?;
            return saved_like(fixed, name, &zero.broadcast_as(shape)?);
        }
        let values = std::iter::repeat_with(value).take(shape.elem_count()).collect();
        let variable = Var::from_vec::<_, f32>(values, shape, &self.device)?;
        let tensor = variable.as_tensor().clone();
        let replaced = self.variables.insert(name.to_owned(), variable);
        debug_assert!(replaced.is_none(), "two parameters are called {name}");
        Ok(tensor)
    }

    /// A new (inputs, outputs) matrix, uniform in ±1/√inputs. Products are fastest this way round.
    pub fn matrix(&mut self, name: &str, inputs: usize, outputs: usize) -> Result<Tensor> {
        self.uniform(name, (inputs, outputs), (inputs as f32).sqrt().recip())
    }

    /// Gives a parameter other starting values.
    pub fn set(&self, name: &str, values: Vec<f32>) -> Result<()> {
        let variable = &self.variables[name];
        Ok(variable.set(&Tensor::from_vec(values, variable.shape(), &self.device)?)?)
    }

    pub fn variables(&self) -> impl Iterator<Item = (&String, &Var)> {
        self.variables.iter()
    }

    /// A copy that later training leaves alone.
    pub fn snapshot(&self) -> Result<NamedTensors> {
        let copies =
            self.variables().map(|(name, value)| Ok((name.clone(), value.detach().copy()?)));
        self.fixed.clone().map_or_else(|| copies.collect(), Ok)
    }

    /// Overwrites every parameter with the tensor of its name.
    pub fn restore(&self, saved: &NamedTensors) -> Result<()> {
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
