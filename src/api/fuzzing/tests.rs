use std::panic::catch_unwind;

use base::random::{self, Generator};
use rand::Rng;
use rand::seq::IndexedRandom;

use super::*;

const PIECES: [&[u8]; 14] = [
    b"0",
    b"-1",
    b"99",
    b"4294967295",
    b"1e39",
    b"nan",
    b"\0",
    b"\n",
    b"\t",
    b"\"",
    b",",
    b"[]",
    b"\xff",
    b"\xc3\xa9",
];

/// A few stretches, often a number, are replaced, repeated or removed.
fn mutated(seed: &[u8], generator: &mut Generator) -> Vec<u8> {
    let mut bytes = seed.to_vec();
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
            _ => PIECES.choose(generator).unwrap().to_vec(),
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
