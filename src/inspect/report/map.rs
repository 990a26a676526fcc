//! Lays vectors out on a plane by t-SNE, so that near ones stay near.

use base::random;
use bhtsne::{Neighbor, tSNE};
use nn::kernels::{dot, sum_rows, unit_length};
use rand::Rng;
use rayon::prelude::*;

const PERPLEXITY: usize = 15;
const EPOCHS: usize = 600;
/// Early exaggeration, as in t-SNE's paper. The crate's default, 12 for 250 epochs, collapses data
/// without clusters to one point.
const EXAGGERATION: f32 = 4.0;
const EXAGGERATED_EPOCHS: usize = 50;

/// A position in the unit square for each vector; none for fewer than four vectors. Neighbours are
/// found by the cosine of the centred vectors.
pub(super) fn positions(vectors: &[Vec<f32>]) -> Vec<[f32; 2]> {
    let perplexity = PERPLEXITY.min(vectors.len().saturating_sub(1) / 3);
    if perplexity == 0 || vectors.iter().flatten().any(|value| !value.is_finite()) {
        return vec![];
    }
    let neighbours = neighbours(vectors, 3 * perplexity);
    let mut generator = random::stream(0, "map", 0);
    let start: Vec<f32> =
        (0..2 * vectors.len()).map(|_| generator.random_range(-1e-4..1e-4)).collect();
    let fit = || {
        let mut fit = tSNE::<f32, _, 2>::new(vectors);
        fit.perplexity(perplexity as f32).epochs(EPOCHS).initial_embedding(start);
        fit.early_exaggeration(EXAGGERATION).stop_lying_epoch(EXAGGERATED_EPOCHS);
        fit.momentum_switch_epoch(EXAGGERATED_EPOCHS);
        fit.barnes_hut_with_neighbors(0.5, &neighbours).embedding()
    };
    // One thread fixes the order of the sums, which makes the report reproducible.
    let Ok(pool) = rayon::ThreadPoolBuilder::new().num_threads(1).build() else { return vec![] };
    let points = pool.install(fit);
    let scaled = |axis: usize, value: f32| {
        let along = || points.iter().skip(axis).step_by(2).copied();
        let (low, high) = (along().fold(f32::MAX, f32::min), along().fold(f32::MIN, f32::max));
        ((value - low) / (high - low).max(1e-9) * 1e3).round() / 1e3
    };
    points.chunks_exact(2).map(|point| [scaled(0, point[0]), scaled(1, point[1])]).collect()
}

fn neighbours(vectors: &[Vec<f32>], count: usize) -> Vec<Vec<Neighbor<f32>>> {
    let (width, mut values) = (vectors[0].len(), vectors.concat());
    let total = sum_rows(&values, width);
    for (value, total) in values.iter_mut().zip(total.iter().cycle()) {
        *value -= total / vectors.len() as f32;
    }
    let values = unit_length(values, width);
    let nearest = |(own, vector): (usize, &[f32])| {
        let others = values.chunks_exact(width).enumerate().filter(|other| other.0 != own);
        let distance = |other: &[f32]| (2.0 - 2.0 * dot(vector, other)).max(0.0).sqrt();
        let others = others.map(|(index, other)| Neighbor { index, distance: distance(other) });
        let mut others = Vec::from_iter(others);
        others.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        others.truncate(count);
        others
    };
    values.par_chunks_exact(width).enumerate().map(nearest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clusters_stay_apart_and_the_map_is_the_same_each_time() {
        let mut generator = random::stream(1, "", 0);
        let mut noise = || generator.random_range(-0.1f32..0.1);
        let mut vector =
            |point: usize| (0..8).map(|axis| f32::from(axis == point % 3) + noise()).collect();
        let vectors: Vec<Vec<f32>> = (0..60).map(&mut vector).collect();
        let map = positions(&vectors);
        for (point, [x, y]) in map.iter().enumerate() {
            let distance =
                |other: &usize| ((map[*other][0] - x).hypot(map[*other][1] - y) * 1e6) as u32;
            let nearest = (0..60).filter(|&other| other != point).min_by_key(distance).unwrap();
            assert_eq!(nearest % 3, point % 3);
        }
        assert!(map.len() == 60 && map == positions(&vectors));
        assert!(positions(&vectors[..3]).is_empty());
        let of_equal_vectors = positions(&vec![vec![1.0; 2]; 4]);
        assert!(of_equal_vectors.as_flattened().iter().all(|value| value.is_finite()));
    }

    #[test]
    fn vectors_without_clusters_keep_their_neighbours() {
        let mut generator = random::stream(1, "", 0);
        let mut vector = |_| (0..16).map(|_| generator.random_range(-1.0..1.0)).collect();
        let vectors: Vec<Vec<f32>> = (0..1000).map(&mut vector).collect();
        let map = positions(&vectors);
        let near = neighbours(&vectors, 1).into_iter().zip(&map).filter(|(nearest, [x, y])| {
            let [other_x, other_y] = map[nearest[0].index];
            (other_x - x).hypot(other_y - y) < 0.02
        });
        let near = near.count();
        assert!(near > 700, "{near}");
    }
}
