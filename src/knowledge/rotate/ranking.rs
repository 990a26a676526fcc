//! Filtered link ranking: the ranks of the true head and tail, with known triplets left out.

use base::{Error, Result};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::knowledge::triplets::{Side, Triplet};

/// Ranking figures from 0 to 1, over both the heads and the tails of the triplets.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Ranking {
    /// The mean of 1/rank.
    pub mrr: f64,
    /// The share ranked first.
    pub hits1: f64,
    /// The share ranked in the first three.
    pub hits3: f64,
    /// The share ranked in the first ten.
    pub hits10: f64,
    /// How many triplets were ranked.
    pub triplets: usize,
}

/// A tie counts as the mean of its best and worst rank. Of a noun–verb head, the noun is ranked.
pub(crate) fn rank(
    triplets: &[Triplet],
    known: &FxHashSet<Triplet>,
    entities: u32,
    score: impl Fn(Triplet) -> f32 + Sync,
) -> Result<Ranking> {
    let rank_of = |truth: Triplet, side: Side| {
        let target = score(truth);
        let rivals = (0..entities).map(|entity| truth.with(side, entity));
        let mut rivals = rivals.filter(|rival| *rival != truth && !known.contains(rival));
        rivals.try_fold(1.0, |rank, rival| {
            Some(rank + (f64::from(score(rival).partial_cmp(&target)? as i8) + 1.0) / 2.0)
        })
    };
    let both_ranks = |&truth: &Triplet| [rank_of(truth, Side::Head), rank_of(truth, Side::Tail)];
    let ranks: Option<Vec<f64>> = triplets.par_iter().flat_map_iter(both_ranks).collect();
    let problem = "a link's score is NaN, so nothing can be ranked; train the model again";
    let ranks = ranks.ok_or_else(|| Error::Compute(problem.into()))?;
    let mean = |value: &dyn Fn(f64) -> f64| {
        ranks.iter().map(|&rank| value(rank)).sum::<f64>() / ranks.len() as f64
    };
    let hits = |limit: f64| mean(&|rank| f64::from(rank <= limit));
    Ok(Ranking {
        mrr: mean(&f64::recip),
        hits1: hits(1.0),
        hits3: hits(3.0),
        hits10: hits(10.0),
        triplets: triplets.len(),
    })
}
