//! The graph network of sg2im. In each layer, an MLP maps every edge's [head; relation; tail] to a
//! message for the head, a new relation and a message for the tail. A node averages its messages,
//! and a second MLP gives its new vector.

use std::iter::repeat_n;

use base::Result;
use candle_core::{DType, Tensor};
use nn::{Linear, Parameters, rows};

pub(super) struct Gcn {
    layers: Vec<Layer>,
    width: usize,
    hidden: usize,
}

struct Layer {
    edge: [Linear; 2],
    node: [Linear; 2],
}

impl Gcn {
    pub(super) fn new(
        parameters: &mut Parameters,
        layers: usize,
        width: usize,
        hidden: usize,
    ) -> Result<Self> {
        let mut mlp = |name: String, inputs: usize, outputs: usize| -> Result<[Linear; 2]> {
            Ok([
                Linear::with_relu(parameters, &format!("{name}.0"), inputs, hidden)?,
                Linear::with_relu(parameters, &format!("{name}.1"), hidden, outputs)?,
            ])
        };
        let layers = (0..layers).map(|layer| {
            let edge = mlp(format!("gcn.{layer}.edge"), 3 * width, 2 * hidden + width)?;
            Ok(Layer { edge, node: mlp(format!("gcn.{layer}.node"), hidden, width)? })
        });
        Ok(Self { layers: layers.collect::<Result<_>>()?, width, hidden })
    }

    /// Each edge's final [head; relation; tail]. `relations` has a row for each edge.
    pub(super) fn forward(
        &self,
        mut nodes: Tensor,
        mut relations: Tensor,
        heads: &[u32],
        tails: &[u32],
    ) -> Result<Tensor> {
        let (count, device) = (nodes.dim(0)?, nodes.device().clone());
        let ends = [heads, tails].concat();
        let mut degrees = vec![0f32; count];
        ends.iter().for_each(|&node| degrees[node as usize] += 1.0);
        let (width, hidden) = (self.width, self.hidden);
        let shares = degrees.iter().flat_map(|degree| repeat_n(degree.max(1.0).recip(), hidden));
        let shares = Tensor::from_vec(shares.collect(), (count, hidden), &device)?;
        let ends = Tensor::new(ends, &device)?;
        let edges = |nodes: &Tensor, relations: &Tensor| {
            Tensor::cat(&[&rows(nodes, heads)?, relations, &rows(nodes, tails)?], 1)
        };
        let apply = |mlp: &[Linear; 2], input: &Tensor| mlp[1].forward(&mlp[0].forward(input)?);

        for layer in &self.layers {
            let output = apply(&layer.edge, &edges(&nodes, &relations)?)?;
            let part = |start: usize, width: usize| output.narrow(1, start, width)?.contiguous();
            let messages = Tensor::cat(&[part(0, hidden)?, part(hidden + width, hidden)?], 0)?;
            let totals = Tensor::zeros((count, hidden), DType::F32, &device)?;
            let totals = totals.index_add(&ends, &messages, 0)?;
            nodes = apply(&layer.node, &(totals * &shares)?)?;
            relations = part(hidden, width)?;
        }
        Ok(edges(&nodes, &relations)?.contiguous()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use nn::testing::*;

    #[test]
    fn loss_and_gradients_match_pytorch() {
        let mut parameters = new_parameters();
        let gcn = Gcn::new(&mut parameters, 2, 4, 6).unwrap();
        set_reference_weights(&parameters);
        let (nodes, relations) =
            (reference_tensor("nodes", &[4, 4]), reference_tensor("relations", &[5, 4]));
        let features = gcn.forward(nodes, relations, &[0, 1, 1, 2, 3], &[1, 2, 3, 3, 3]).unwrap();
        let loss = (features * reference_tensor("direction", &[5, 12])).unwrap().sum_all().unwrap();
        assert_close(&loss_and_gradient_norms(&parameters, &loss), &reference("gcn"), "gcn");
        assert_every_parameter_learns(&parameters, &loss);
    }
}
