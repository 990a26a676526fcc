//! The output layer of a search, in two passes. Bytes give every word a rough logit, and a short
//! list of each row's likeliest words then get theirs in f32.
//!
//! No word is left out of the softmax. Those off the list have little probability, and their
//! errors mostly cancel, so a listed word's log-probability is usually within a thousandth.

use rayon::prelude::*;

use super::frozen::{Frozen, Numbers};
use super::kernels::{dot, largest, vectorised};
use super::matrix::Matrix;

/// The list has about this many words, and never fewer unless the rest are beyond the [`MARGIN`].
const LISTED: usize = 8;
/// A word further below the best logit is about a thousand times less likely, and stays off the list.
const MARGIN: f32 = 7.0;
/// The rows that a thread takes at once. Their logits stay in its cache for the second pass.
const PIECE: usize = 24;
/// Words are compared with the list's floor in blocks, with a bit for each.
const BLOCK: usize = u32::BITS as usize;

pub struct Shortlisting {
    rough: Frozen,
    /// (words, inputs)
    exact: Vec<f32>,
    bias: Vec<f32>,
    end: usize,
}

/// The least logit on the list. Sorting all would be slow, so only the best at each place in the
/// blocks are ranked.
#[inline(always)]
fn floor(logits: &[f32]) -> f32 {
    let mut best = [f32::NEG_INFINITY; BLOCK];
    for block in logits.as_chunks::<BLOCK>().0 {
        for (best, &logit) in best.iter_mut().zip(block) {
            *best = if *best > logit { *best } else { logit };
        }
    }
    let mut last = f32::NEG_INFINITY;
    for logit in best {
        let rank = best.iter().map(|&other| u32::from(other >= logit)).sum::<u32>();
        last = last.max(if rank >= LISTED as u32 { logit } else { f32::NEG_INFINITY });
    }
    last.max(largest(&best) - MARGIN)
}

impl Shortlisting {
    /// `weight` is (inputs, words). The word that ends a sentence is always on the list, since the
    /// longest sentences must take it, however unlikely it is.
    pub fn new(weight: Matrix, bias: Vec<f32>, end: usize) -> Self {
        let exact = weight.transposed().to_vec();
        let by_words = Matrix::new(&exact, weight.shape().0);
        Self { rough: Frozen::new(by_words.transposed(), Numbers::coarse()), exact, bias, end }
    }

    /// states · weight + bias. No row's result depends on another.
    pub fn logits(&self, states: &[f32]) -> Vec<f32> {
        let (words, inputs) = (self.bias.len(), self.exact.len() / self.bias.len());
        let mut logits = self.bias.repeat(states.len() / inputs);
        let pieces = logits.par_chunks_mut(PIECE * words).zip(states.par_chunks(PIECE * inputs));
        pieces.for_each(|(logits, states)| {
            self.rough.add_product_on_this_thread(states, logits);
            for (logits, state) in logits.chunks_exact_mut(words).zip(states.chunks_exact(inputs)) {
                vectorised(
                    #[inline(always)]
                    || self.rescore(state, logits),
                );
            }
        });
        logits
    }

    #[inline(always)]
    fn rescore(&self, state: &[f32], logits: &mut [f32]) {
        let floor = floor(logits);
        for (block, first) in logits.chunks_mut(BLOCK).zip((0..).step_by(BLOCK)) {
            let mut listed = 0_u32;
            for (place, &logit) in block.iter().enumerate() {
                listed |= u32::from(logit >= floor) << place;
            }
            while listed != 0 {
                let place = listed.trailing_zeros() as usize;
                block[place] = self.logit(state, first + place);
                listed &= listed - 1;
            }
        }
        logits[self.end] = self.logit(state, self.end);
    }

    #[inline(always)]
    fn logit(&self, state: &[f32], word: usize) -> f32 {
        self.bias[word] + dot(state, &self.exact[word * state.len()..][..state.len()])
    }
}

#[cfg(test)]
mod tests {
    use base::random;
    use rand::Rng;

    use super::*;
    use crate::kernels::{add_scaled, normaliser};

    const INPUTS: usize = 70;
    const END: usize = 2;

    /// A layer's weight and bias, and states for more than a piece of rows.
    fn drawn(words: usize, spread: f32) -> [Vec<f32>; 3] {
        let mut generator = random::stream(0, "shortlist", words);
        let mut draw = |(count, bound): (usize, f32)| {
            Vec::from_iter((0..count).map(|_| generator.random_range(-bound..bound)))
        };
        [(INPUTS * words, spread), (words, spread), ((PIECE + 5) * INPUTS, 1.0)].map(&mut draw)
    }

    #[test]
    fn the_likeliest_words_get_their_plain_logits_and_nearly_their_plain_probabilities() {
        // From less than a block of words to many blocks, and from a flat softmax to a sharp one.
        for (words, spread) in [(3, 0.1), (45, 0.1), (45, 2.0), (1003, 0.05), (1003, 1.0)] {
            let [weight, bias, states] = drawn(words, spread);
            let weight = Matrix::new(&weight, words);
            let found = Shortlisting::new(weight, bias.clone(), END).logits(&states);
            let mut plain = Matrix::new(&states, INPUTS).times(weight);
            for (found, plain) in found.chunks(words).zip(plain.chunks_mut(words)) {
                add_scaled(plain, 1.0, &bias);
                let mut ranked = Vec::from_iter(plain.iter().zip(found));
                ranked.sort_by(|a, b| b.0.total_cmp(a.0));
                for (rank, (logit, found)) in ranked.into_iter().enumerate() {
                    let is_listed = rank < LISTED / 2 && largest(plain) - logit < MARGIN - 1.0;
                    let bound = if is_listed { 1e-4 } else { 0.3 * spread };
                    assert!((logit - found).abs() < bound, "rank {rank} of {words}, at {spread}");
                }
                assert!((plain[END] - found[END]).abs() < 1e-4);
                assert!((normaliser(plain) - normaliser(found)).abs() < 0.02 * spread);
            }
        }
    }

    #[test]
    fn the_list_is_short_and_leaves_out_what_is_beyond_the_margin() {
        let listed = |logits: &[f32]| {
            let floor = floor(logits);
            logits.iter().filter(|&&logit| logit >= floor).count()
        };
        let [_, mut logits, _] = drawn(1003, 1.0);
        assert!((LISTED..2 * LISTED).contains(&listed(&logits)));
        logits[5] = MARGIN + 1.0;
        assert_eq!(listed(&logits), 1);
    }

    #[test]
    fn a_row_gets_the_same_logits_whatever_is_beside_it() {
        let [weight, bias, states] = drawn(100, 1.0);
        let layer = Shortlisting::new(Matrix::new(&weight, 100), bias, END);
        let alone = states.chunks(INPUTS).flat_map(|state| layer.logits(state));
        assert_eq!(layer.logits(&states), Vec::from_iter(alone));
    }
}
