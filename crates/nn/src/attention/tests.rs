use candle_core::D;

use super::*;
use crate::testing::*;

impl Pattern {
    /// The reference: dense attention over all rows, with a mask.
    fn plain(&self, queries: &Tensor, keys: &Tensor, values: &Tensor) -> Result<Tensor> {
        let ((rows, width), columns) = (queries.dims2()?, keys.dim(0)?);
        let (mut offsets, mut seen) = (vec![MASKED; self.heads * rows * columns], vec![0f32; rows]);
        for block in self.blocks(width) {
            for (query, row) in block.queries.clone().enumerate() {
                seen[row] = 1.0;
                let start = (block.head * rows + row) * columns;
                for (key, offset) in offsets[start..][block.keys.clone()].iter_mut().enumerate() {
                    *offset = self.offset(&block, query, key);
                }
            }
        }
        let by_head = |all: &Tensor| {
            all.reshape(((), self.heads, width / self.heads))?.transpose(0, 1)?.contiguous()
        };
        let scores = by_head(queries)?.matmul(&by_head(keys)?.t()?)?;
        let offsets = Tensor::from_vec(offsets, scores.shape(), scores.device())?;
        let scores = ((scores / ((width / self.heads) as f64).sqrt())? + offsets)?;
        let attended = candle_nn::ops::softmax(&scores, D::Minus1)?.matmul(&by_head(values)?)?;
        let seen = Tensor::from_vec(seen, (rows, 1), scores.device())?;
        attended.transpose(0, 1)?.reshape((rows, width))?.broadcast_mul(&seen)
    }
}

#[test]
fn the_fused_attention_equals_the_plain_one_also_on_a_gpu() {
    let by_head = vec![vec![0.5, -1.0, 0.0, 2.0, 1.0], vec![1.0, 0.0, 0.3, 0.1, -0.4]];
    let bias = Arc::new(DistanceBias(by_head));
    for (width, keys, causal, bias) in [
        (6, vec![0..2, 2..20, 2..20], false, None),
        (80, vec![0..3, 3..3, 3..20], false, Some(bias.clone())),
        (32, vec![0..3, 3..8, 8..20], true, Some(bias)),
    ] {
        let pattern = Pattern { heads: 2, queries: vec![0..3, 3..4, 4..9], keys, causal, bias };
        assert_same_on_a_gpu(|| {
            let mut parameters = new_parameters();
            let [q, k, v] = [("q", 9), ("k", 20), ("v", 20)]
                .map(|(name, rows)| parameters.uniform(name, (rows, width), 1.5).unwrap());
            let fused = wavy_sum(pattern.attend(&q, &k, &v));
            let plain = wavy_sum(pattern.plain(&q, &k, &v));
            assert_same_loss_and_gradients(&parameters, &fused, &plain);
            loss_and_gradients(&parameters, &fused)
        });
    }
}
