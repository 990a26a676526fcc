//! Attention by the kernels in `cuda/attention.cuh`.

use candle_core::{Result, Tensor};

use super::Pattern;
use crate::gpu;

impl Pattern {
    /// For each query row: its first key, how many keys it sees, and its position among them.
    fn views(&self, rows: usize) -> Vec<[u32; 3]> {
        let mut views = vec![[0; 3]; rows];
        for (queries, keys) in self.queries.iter().zip(&self.keys) {
            for (query, view) in views[queries.clone()].iter_mut().enumerate() {
                let position = (query + keys.len()) as i32 - queries.len() as i32;
                let seen = if self.causal { (position + 1).max(0) as usize } else { keys.len() };
                *view = [keys.start as u32, seen as u32, position as u32];
            }
        }
        views
    }

    pub(super) fn on_gpu(
        &self,
        queries: &Tensor,
        keys: &Tensor,
        values: &Tensor,
    ) -> Result<Tensor> {
        let inputs = [queries, keys, values];
        let [queries, keys, values] = inputs.map(Tensor::detach);
        let ((count, width), heads, device) = (queries.dims2()?, self.heads, inputs[0].device());
        let biases = self.bias.as_ref().map_or(vec![0.0; heads], |bias| bias.0.concat());
        let (rows, size, reach) = (count * heads, width / heads, biases.len() / heads / 2);
        gpu::check_indices(self.keys.iter().map(|span| span.end), keys.elem_count() / width)?;
        let views = Tensor::new(self.views(count).as_flattened(), device)?;
        let (biases, output) = (Tensor::new(biases, device)?, queries.zeros_like()?);
        let read = [&views, &biases, &queries, &keys, &values];
        gpu::for_rows("attend", rows, &[&heads, &size, &reach], &read, &[&output])?;
        gpu::differentiable(inputs, output.clone(), move |upstream| {
            let gradients = [queries.zeros_like()?, keys.zeros_like()?, values.zeros_like()?];
            let read = [&views, &biases, &queries, &keys, &values, &output, upstream];
            let written = gradients.each_ref();
            gpu::for_rows("attend_backward", rows, &[&heads, &size, &reach], &read, &written)?;
            Ok(gradients.map(Some))
        })
    }
}
