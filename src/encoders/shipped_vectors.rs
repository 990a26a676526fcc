//! SigLIP's vectors of the shipped corpus and its concepts, so that a first run need not embed them.
//!
//! The file has each dimension's mean and then its step, in f32, and then records
//! `key, (value − mean) / step` with a signed byte for each value.

use half::f16;

use super::text_cache::Key;

const FILE: &[u8] = include_bytes!("../../corpora/siglip-vectors.bin");
const WIDTH: usize = 768;

/// Calls `each` with every record, as the cache does.
pub(super) fn read(each: impl FnMut(&Key, Vec<f16>)) {
    decode(FILE, WIDTH, each);
}

fn decode(file: &[u8], width: usize, mut each: impl FnMut(&Key, Vec<f16>)) {
    let (header, records) = file.split_at(2 * width * size_of::<f32>());
    let header = Vec::from_iter(header.as_chunks().0.iter().map(|&own| f32::from_le_bytes(own)));
    let (means, steps) = header.split_at(width);
    let records = records.chunks_exact(size_of::<Key>() + width);
    for (key, bytes) in records.filter_map(<[u8]>::split_first_chunk) {
        let value = |((&byte, mean), step): ((&u8, &f32), &f32)| {
            f16::from_f32(mean + step * f32::from(byte.cast_signed()))
        };
        each(key, bytes.iter().zip(means).zip(steps).map(value).collect());
    }
}

/// The file for these `vectors`, a row for each key.
#[cfg(test)]
pub(super) fn encode(keys: &[Key], vectors: &[f32]) -> Vec<u8> {
    let width = vectors.len() / keys.len();
    let column = |dimension: usize| vectors[dimension..].iter().step_by(width);
    let means = Vec::from_iter((0..width).map(|own| column(own).sum::<f32>() / keys.len() as f32));
    let step = |own: usize| {
        column(own).map(|value| (value - means[own]).abs()).fold(f32::MIN_POSITIVE, f32::max)
            / 127.0
    };
    let steps = Vec::from_iter((0..width).map(step));
    let mut file = Vec::from_iter(means.iter().chain(&steps).flat_map(|own| own.to_le_bytes()));
    for (key, vector) in keys.iter().zip(vectors.chunks_exact(width)) {
        let byte = |own: usize| ((vector[own] - means[own]) / steps[own]).round() as i8 as u8;
        file.extend(key.iter().copied().chain((0..width).map(byte)));
    }
    file
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vectors_come_back_to_within_half_a_step() {
        let (keys, vectors) = ([[1; 16], [2; 16], [3; 16]], [0.5, 0.1, 0.5, -0.2, 0.5, 0.03]);
        let mut found = Vec::new();
        decode(&encode(&keys, &vectors), 2, |key, vector| found.push((*key, vector)));
        assert_eq!(Vec::from_iter(found.iter().map(|own| own.0)), keys);
        let values = found.iter().flat_map(|own| &own.1);
        assert!(values.zip(vectors).all(|(found, given)| (found.to_f32() - given).abs() < 1e-3));
    }
}
