//! Arithmetic on slices, from which the fused CPU operations are built.
//!
//! The small functions have no branches or library calls, so that inside [`vectorised`] the
//! compiler turns their loops into the widest instructions that the CPU has.

/// Runs `work` compiled for AVX-512, AVX2 or neither, chosen at run time.
/// Mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

/// eˣ = 2ⁿ·eʳ with |r| ≤ ln 2 / 2, and eʳ from six terms of its series. Relative error < 1e-6.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding 1.5·2²³ rounds to an integer, which is left in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    // ln 2 in two parts, of which the first multiplies n exactly.
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - 355.0 / 512.0) as f32;
    // The floor keeps products of results out of the slow, subnormal range.
    let x = x.clamp(-40.0, 80.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let n = shifted - ROUNDER;
    let r = x - n * LN_2_HIGH - n * LN_2_LOW;
    let tail = 1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0));
    let series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * tail)));
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp((-x).min(40.0)))
}

#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    2.0 * sigmoid(2.0 * x) - 1.0
}

/// A fold with sixteen accumulators, which the compiler may keep in vector registers.
#[inline(always)]
fn reduce(values: &[f32], start: f32, combine: impl Fn(f32, f32) -> f32) -> f32 {
    let (blocks, rest) = values.as_chunks::<16>();
    let mut lanes = [start; 16];
    for block in blocks {
        for (lane, &value) in lanes.iter_mut().zip(block) {
            *lane = combine(*lane, value);
        }
    }
    lanes.iter().chain(rest).fold(start, |result, &value| combine(result, value))
}

#[inline(always)]
pub fn sum(values: &[f32]) -> f32 {
    reduce(values, 0.0, |a, b| a + b)
}

#[inline(always)]
pub fn dot(left: &[f32], right: &[f32]) -> f32 {
    let (left, left_rest) = left.as_chunks::<16>();
    let (right, right_rest) = right.as_chunks::<16>();
    let mut lanes = [0.0; 16];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..16 {
            lanes[lane] += left[lane] * right[lane];
        }
    }
    lanes.iter().sum::<f32>() + left_rest.iter().zip(right_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// total += factor · values
#[inline(always)]
pub fn add_scaled(total: &mut [f32], factor: f32, values: &[f32]) {
    for (total, value) in total.iter_mut().zip(values) {
        *total += factor * value;
    }
}

#[inline(always)]
pub fn largest(values: &[f32]) -> f32 {
    reduce(values, f32::NEG_INFINITY, |a, b| if a > b { a } else { b })
}

/// log Σ exp
pub fn normaliser(logits: &[f32]) -> f32 {
    vectorised(
        #[inline(always)]
        || {
            let (largest, mut total, mut block) = (largest(logits), 0.0, [0.0; 256]);
            for logits in logits.chunks(block.len()) {
                for (value, logit) in block.iter_mut().zip(logits) {
                    *value = exp(logit - largest);
                }
                total += sum(&block[..logits.len()]);
            }
            largest + total.ln()
        },
    )
}

/// Turns logits into probabilities, and returns log Σ exp of the logits.
#[inline(always)]
pub fn softmax(values: &mut [f32]) -> f32 {
    let largest = largest(values);
    for value in values.iter_mut() {
        *value = exp(*value - largest);
    }
    let total = sum(values);
    let scale = total.recip();
    for value in values.iter_mut() {
        *value *= scale;
    }
    largest + total.ln()
}

/// The sum of a matrix's rows.
pub fn sum_rows(values: &[f32], width: usize) -> Vec<f32> {
    let mut total = vec![0.0; width];
    values.chunks_exact(width).for_each(|row| add_scaled(&mut total, 1.0, row));
    total
}

/// Scales each row to length 1.
pub fn unit_length(mut vectors: Vec<f32>, width: usize) -> Vec<f32> {
    vectorised(
        #[inline(always)]
        || {
            for vector in vectors.chunks_exact_mut(width) {
                let scale = dot(vector, vector).sqrt().max(1e-12).recip();
                for value in vector {
                    *value *= scale;
                }
            }
        },
    );
    vectors
}

/// The values, in whole rows of this `width`, that are worth handing to another thread.
pub fn piece(width: usize) -> usize {
    (1usize << 13).next_multiple_of(width)
}

/// total += more
pub fn add_on_threads(total: &mut [f32], more: &[f32]) {
    use rayon::prelude::*;
    const CHUNK: usize = 1 << 14;
    let chunks = total.par_chunks_mut(CHUNK).zip(more.par_chunks(CHUNK));
    chunks.for_each(|(total, more)| add_scaled(total, 1.0, more));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_agree_with_the_standard_library() {
        for x in (-3900..3900).map(|step| step as f32 / 100.0) {
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-6, "exp({x})");
            assert!((tanh(x) - x.tanh()).abs() < 1e-6, "tanh({x})");
        }
        assert_eq!((tanh(1e30), tanh(-1e30)), (1.0, -1.0));
        assert!(exp(f32::NAN).is_nan());
    }

    #[test]
    fn softmax_survives_large_logits() {
        assert!((normaliser(&[1000.0; 300]) - 1000.0 - 300f32.ln()).abs() < 1e-3);
        let mut values = [1000.0, 1000.0 + 3f32.ln()];
        assert!((softmax(&mut values) - 1000.0 - 4f32.ln()).abs() < 1e-3);
        assert!((values[1] - 0.75).abs() < 1e-4);
    }
}
