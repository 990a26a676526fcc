//! Softmax regression: minimises Σ cross-entropy + ‖W − W₀‖² / 2C by Nesterov's gradient descent.

use base::Result;
use nn::kernels::{add_scaled, dot, softmax, unit_length};
use nn::matrix::Matrix;

use crate::job::cancel;

/// C. The vectors have about length 1, and accuracy hardly changes between 3 and 100.
const INVERSE_PENALTY: f32 = 30.0;
const STEPS: usize = 120;
const POWER_STEPS: usize = 12;

/// `vectors` has a row for each clip, and `targets` a row of class shares that add up to 1.
/// `start` is W₀. Returns W, as (width, classes).
pub(super) fn fit(
    vectors: &[f32],
    targets: &[f32],
    start: &[f32],
    classes: usize,
) -> Result<Vec<f32>> {
    // With fewer clips than inputs, the same steps cost less on the clips' products.
    let is_dual = targets.len() < start.len();
    descend(vectors, targets, start, classes, is_dual)
}

/// Seeks W − W₀ or, if `is_dual`, the A for which W − W₀ = XᵀA.
fn descend(
    vectors: &[f32],
    targets: &[f32],
    start: &[f32],
    classes: usize,
    is_dual: bool,
) -> Result<Vec<f32>> {
    let (width, count) = (start.len() / classes, targets.len() / classes);
    if count == 0 {
        return Ok(start.to_vec());
    }
    let clips = Matrix::new(vectors, width);
    let products = if is_dual { clips.times(clips.transposed()) } else { vec![] };
    let design = if is_dual { Matrix::new(&products, count) } else { clips };
    let of_clips = |values: &[f32]| clips.transposed().times(Matrix::new(values, classes));
    // The loss's curvature is at most half of the largest eigenvalue of XᵀX.
    let rate = (largest_eigenvalue(clips, width) / 2.0 + INVERSE_PENALTY.recip()).recip();
    let first_logits = clips.times(Matrix::new(start, classes));
    let mut found = vec![0.0; if is_dual { targets.len() } else { start.len() }];
    let mut ahead = found.clone();
    for step in 0..STEPS {
        cancel::check()?;
        let mut errors = first_logits.clone();
        design.add_product(Matrix::new(&ahead, classes), &mut errors);
        errors.chunks_exact_mut(classes).for_each(|logits| _ = softmax(logits));
        add_scaled(&mut errors, -1.0, targets);
        let gradient = if is_dual { errors } else { of_clips(&errors) };
        let momentum = step as f32 / (step as f32 + 3.0);
        for ((own, ahead), gradient) in found.iter_mut().zip(&mut ahead).zip(gradient) {
            let next = *ahead - rate * (gradient + *ahead / INVERSE_PENALTY);
            (*ahead, *own) = (next + momentum * (next - *own), next);
        }
    }
    let mut weights = if is_dual { of_clips(&found) } else { found };
    add_scaled(&mut weights, 1.0, start);
    Ok(weights)
}

/// Of XᵀX, by power iteration.
fn largest_eigenvalue(clips: Matrix, width: usize) -> f32 {
    let mut direction = Vec::from_iter((0..width).map(|index| 1.0 + (index as f32).sin()));
    for _ in 0..POWER_STEPS {
        let products = clips.times(Matrix::new(&unit_length(direction, width), 1));
        direction = clips.transposed().times(Matrix::new(&products, 1));
    }
    dot(&direction, &direction).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dual_form_equals_the_plain_one() {
        let values =
            |count: usize| Vec::from_iter((0..count).map(|at| ((at * at) as f32).sin() / 2.0));
        let targets = [1.0, 0.0, 0.0, 1.0, 0.5, 0.5];
        let [dual, plain] = [true, false]
            .map(|is_dual| descend(&values(15), &targets, &values(10), 2, is_dual).unwrap());
        assert!(dual.iter().zip(&plain).all(|(a, b)| (a - b).abs() < 1e-3), "{dual:?} {plain:?}");
    }

    #[test]
    fn every_weight_moves_and_the_gradient_vanishes_at_the_end() {
        let vectors = [1.0, 0.1, 0.3, 0.2, 0.9, 0.3, -0.8, -0.5, 0.3, 0.7, 0.6, 0.3];
        let targets = [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.5, 0.5, 0.0];
        let weights = fit(&vectors, &targets, &[0.0; 9], 3).unwrap();
        assert!(weights.iter().all(|weight| weight.abs() > 1e-3), "{weights:?}");
        let mut found = Matrix::new(&vectors, 3).times(Matrix::new(&weights, 3));
        found.chunks_exact_mut(3).for_each(|logits| _ = softmax(logits));
        assert!([0, 4, 8].iter().all(|&own| found[own] > 0.8), "{found:?}");
        add_scaled(&mut found, -1.0, &targets);
        let mut gradient = Matrix::new(&vectors, 3).transposed().times(Matrix::new(&found, 3));
        add_scaled(&mut gradient, INVERSE_PENALTY.recip(), &weights);
        assert!(gradient.iter().all(|value| value.abs() < 0.01), "{gradient:?}");
    }
}
