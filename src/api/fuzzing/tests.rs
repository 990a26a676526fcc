use std::panic::catch_unwind;

use base::random::{self, Generator};
use rand::Rng;
use rand::seq::IndexedRandom;

use super::*;

/// Separated by `|`.
const PIECES: &[u8] = b"0|-1|99|4294967295|1e39|nan|\0|\n|\t|\"|,|[]|\xff|\xc3\xa9";

/// One or two runs of bytes, often a number, are replaced, repeated or removed.
fn mutated(seed: &[u8], generator: &mut Generator) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    let pieces = Vec::from_iter(PIECES.split(|&byte| byte == b'|'));
    for _ in 0..generator.random_range(1..3) {
        let mut start = generator.random_range(0..=bytes.len());
        let mut end = bytes.len().min(start + generator.random_range(0..4));
        if generator.random() {
            start += bytes[start..].iter().take_while(|byte| !byte.is_ascii_digit()).count();
            end = start + bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        }
        let piece = match generator.random_range(0..5) {
            0 => bytes[start..end].repeat(generator.random_range(0..3)),
            1 => Vec::from_iter((start..end).map(|_| generator.random::<u8>())),
            _ => pieces.choose(generator).unwrap().to_vec(),
        };
        bytes.splice(start..end, piece);
    }
    bytes
}

#[test]
fn every_reader_survives_its_seeds_and_their_mutations() {
    for Target { name, run, seeds } in TARGETS {
        let (seeds, mut generator) = (seeds(), random::stream(1, name, 0));
        let mutations =
            (0..600).map(|_| mutated(seeds.choose(&mut generator).unwrap(), &mut generator));
        for input in seeds.iter().cloned().chain(mutations) {
            assert!(catch_unwind(|| run(&input)).is_ok(), "{name}: {}", input.escape_ascii());
        }
    }
}
