//! Sequences of unequal length, laid out row by row with no padding.

use std::ops::Range;

use candle_core::{Result, Tensor};

use super::rows;

pub type Spans = Vec<Range<usize>>;

#[derive(Clone)]
pub struct Sequences {
    /// (rows, width)
    pub rows: Tensor,
    /// Each sequence's rows. Several may share them, and one may have none.
    pub spans: Spans,
}

/// The spans of sequences of these lengths, one after another.
pub fn spans_of(lengths: impl IntoIterator<Item = usize>) -> Spans {
    let mut end = 0;
    let span = |length| {
        end += length;
        end - length..end
    };
    lengths.into_iter().map(span).collect()
}

impl Sequences {
    pub fn of_length(rows: Tensor, length: usize) -> Result<Self> {
        Ok(Self { spans: spans_of(vec![length; rows.dim(0)? / length]), rows })
    }

    /// The same sequences, with other values.
    pub fn with(&self, rows: Tensor) -> Self {
        Self { rows, spans: self.spans.clone() }
    }

    /// The sequences at `indices`. No row is copied.
    pub fn select(&self, indices: impl IntoIterator<Item = u32>) -> Self {
        let spans = indices.into_iter().map(|index| self.spans[index as usize].clone());
        Self { rows: self.rows.clone(), spans: spans.collect() }
    }

    /// Sequence i of the result is the concatenation of every part's sequence i.
    pub fn joined(parts: &[Self]) -> Result<Self> {
        let sizes = parts.iter().map(|part| part.rows.dim(0)).collect::<Result<Vec<_>>>()?;
        let (starts, mut order, mut lengths) = (spans_of(sizes), Vec::new(), Vec::new());
        for sequence in 0..parts[0].spans.len() {
            let before = order.len();
            for (part, all) in parts.iter().zip(&starts) {
                order.extend(part.spans[sequence].clone().map(|row| (all.start + row) as u32));
            }
            lengths.push(order.len() - before);
        }
        let all = Tensor::cat(&parts.iter().map(|part| &part.rows).collect::<Vec<_>>(), 0)?;
        Ok(Self { rows: rows(&all, &order)?, spans: spans_of(lengths) })
    }

    /// Each sequence as the means of `length` equal segments of it.
    pub fn resampled(&self, length: usize) -> Result<Self> {
        let all = self.rows.dim(0)?;
        let mut weights = vec![0f32; self.spans.len() * length * all];
        for (target, weights) in weights.chunks_exact_mut(all).enumerate() {
            let (span, segment) = (&self.spans[target / length], target % length);
            for (row, weight) in weights[span.clone()].iter_mut().enumerate() {
                let end = ((row + 1) * length).min((segment + 1) * span.len());
                let overlap = end.saturating_sub((row * length).max(segment * span.len()));
                *weight = overlap as f32 / span.len() as f32;
            }
        }
        let weights = Tensor::from_vec(weights, ((), all), self.rows.device())?;
        Self::of_length(weights.matmul(&self.rows)?, length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fused::values;
    use crate::testing::assert_close;

    fn column(values: &[f32], lengths: [usize; 2]) -> Sequences {
        let rows = Tensor::from_slice(values, ((), 1), &candle_core::Device::Cpu).unwrap();
        Sequences { rows, spans: spans_of(lengths) }
    }

    #[test]
    fn sequences_are_joined_and_resampled_each_by_itself() {
        let parts = [column(&[1.0, 2.0, 3.0], [2, 1]), column(&[6.0], [1, 0])];
        let joined = Sequences::joined(&parts).unwrap();
        assert_eq!(values(&joined.rows).unwrap(), [1.0, 2.0, 6.0, 3.0]);
        assert_eq!(joined.spans, [0..3, 3..4]);
        let halves = values(&joined.resampled(2).unwrap().rows).unwrap();
        assert_close(&halves, &[4.0 / 3.0, 14.0 / 3.0, 3.0, 3.0], "halves");
    }
}
