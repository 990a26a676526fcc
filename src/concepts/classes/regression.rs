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
    let width = start.len() / classes;
    let clips = Matrix::new(vectors, width);
    // The loss's curvature is at most half of the largest eigenvalue of XᵀX.
    let rate = (largest_eigenvalue(clips, width) / 2.0 + INVERSE_PENALTY.recip()).recip();
    let (mut weights, mut ahead) = (start.to_vec(), start.to_vec());
    for step in 0..STEPS {
        cancel::check()?;
        let mut errors = clips.times(Matrix::new(&ahead, classes));
        errors.chunks_exact_mut(classes).for_each(|logits| _ = softmax(logits));
        add_scaled(&mut errors, -1.0, targets);
        let gradient = clips.transposed().times(Matrix::new(&errors, classes));
        let momentum = step as f32 / (step as f32 + 3.0);
        let pulls = gradient.iter().zip(start);
        for ((weight, ahead), (gradient, start)) in weights.iter_mut().zip(&mut ahead).zip(pulls) {
            let next = *ahead - rate * (gradient + (*ahead - start) / INVERSE_PENALTY);
            (*ahead, *weight) = (next + momentum * (next - *weight), next);
        }
    }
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
