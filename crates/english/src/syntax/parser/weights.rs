//! Linear models on hashed features. All arithmetic is on integers, so every platform trains the
//! same model.
//!
//! A feature's hash picks an offset in one flat table, and the weights of the actions follow from
//! there. Rows overlap, which costs little, as most features bear on few actions.

/// The most actions that a model chooses between.
pub(super) const MAX_ACTIONS: usize = 64;
/// 2⁶⁴ divided by the golden ratio.
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

#[inline(always)]
pub(super) fn mix(hash: u64, value: u64) -> u64 {
    (hash.rotate_left(29) ^ value).wrapping_mul(MULTIPLIER)
}

pub(super) fn hash_bytes(bytes: &[u8]) -> u64 {
    let (blocks, rest) = bytes.as_chunks::<8>();
    let last = rest.iter().fold(1, |last, &byte| last << 8 | u64::from(byte));
    let blocks = blocks.iter().map(|&block| u64::from_le_bytes(block));
    blocks.chain([last]).fold(MULTIPLIER, mix)
}

/// An array with the hash of each list of values and of its position, counted from `$first`.
macro_rules! hash_each {
    ($first:literal; $([$($value:expr),*]),* $(,)?) => {{
        use $crate::syntax::parser::weights::mix;
        let mut template: u64 = $first;
        [$({
            template += 1;
            let hash = mix(0, template);
            $(let hash = mix(hash, $value as u64);)*
            (hash >> 32) as u32
        }),*]
    }};
}
pub(super) use hash_each;

/// A table of more than [`MAX_ACTIONS`] weights.
pub(super) struct Weights<W = i8>(Vec<W>);

impl<W: Copy + Into<i16>> Weights<W> {
    #[inline(always)]
    fn row(&self, feature: u32) -> usize {
        ((u64::from(feature) * (self.0.len() - MAX_ACTIONS) as u64) >> 32) as usize
    }

    /// `scores` plus the weights of the features.
    #[inline(always)]
    pub(super) fn add<const N: usize>(&self, mut scores: [i16; N], features: &[u32]) -> [i16; N] {
        for &feature in features {
            let start = self.row(feature);
            let row = &self.0[start..start + N];
            for action in 0..N {
                scores[action] = scores[action].wrapping_add(row[action].into());
            }
        }
        scores
    }
}

impl Weights {
    pub(super) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let weights = bytes.iter().map(|byte| byte.cast_signed());
        (bytes.len() > MAX_ACTIONS).then(|| Self(weights.collect()))
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().map(|weight| weight.cast_unsigned()).collect()
    }
}

/// An averaged perceptron in training.
pub(super) struct Perceptron {
    pub(super) weights: Weights<i16>,
    /// Σ change · time, from which the mean over time is weight − Σ / time.
    timed_changes: Vec<i64>,
    time: i64,
}

impl Perceptron {
    pub(super) fn new(size: usize) -> Self {
        let size = size.max(MAX_ACTIONS + 1);
        Self { weights: Weights(vec![0; size]), timed_changes: vec![0; size], time: 1 }
    }

    pub(super) fn update(&mut self, features: &[u32], action: u8, change: i16) {
        for &feature in features {
            let index = self.weights.row(feature) + usize::from(action);
            self.weights.0[index] = self.weights.0[index].saturating_add(change);
            self.timed_changes[index] += i64::from(change) * self.time;
        }
    }

    pub(super) fn end_example(&mut self) {
        self.time += 1;
    }

    /// The mean weights, scaled to fill a byte. The few largest are clipped, as they would
    /// otherwise leave no precision for the rest.
    pub(super) fn averaged(&self) -> Weights {
        let pairs = self.weights.0.iter().zip(&self.timed_changes);
        let sums: Vec<i64> =
            pairs.map(|(&weight, changes)| i64::from(weight) * self.time - changes).collect();
        let mut sizes: Vec<i64> = sums.iter().map(|sum| sum.abs()).collect();
        let rank = sizes.len() - 1 - sizes.len() / 100_000;
        let largest = (*sizes.select_nth_unstable(rank).1).max(1);
        let scaled = |sum: &i64| (sum * 254 + sum.signum() * largest) / (2 * largest);
        Weights(sums.iter().map(|sum| scaled(sum).clamp(-127, 127) as i8).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weight_counts_for_as_long_as_it_held() {
        let mut perceptron = Perceptron::new(1000);
        perceptron.update(&[7], 0, 1);
        (0..4).for_each(|_| perceptron.end_example());
        perceptron.update(&[7], 2, -1);
        (0..4).for_each(|_| perceptron.end_example());
        assert_eq!(perceptron.weights.add([0; 3], &[7, 7]), [2, 0, -2]);
        assert_eq!(perceptron.averaged().add([0; 3], &[7]), [127, 0, -64]);
    }
}
