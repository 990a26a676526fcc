//! All randomness, derived from one seed.

use rand::SeedableRng;
use sha2::{Digest, Sha256};

/// ChaCha's output is fixed by its specification, so a seed means the same in every release.
pub(crate) type Generator = rand_chacha::ChaCha8Rng;

/// An independent stream for each purpose and index. Since no stream depends on how much of
/// another was used, work can run in parallel, or resume, with no generator state to save.
pub(crate) fn stream(seed: u64, purpose: &str, index: usize) -> Generator {
    let key = Sha256::new().chain_update(seed.to_le_bytes()).chain_update(purpose).finalize();
    let mut generator = Generator::from_seed(key.into());
    generator.set_stream(index as u64);
    generator
}

#[cfg(test)]
mod tests {
    use super::stream;
    use rand::Rng;

    #[test]
    fn streams_repeat_and_differ_by_seed_purpose_and_index() {
        let first = |seed, purpose, index| stream(seed, purpose, index).random::<u64>();
        assert_eq!(first(1, "a", 0), first(1, "a", 0));
        for other in [first(2, "a", 0), first(1, "b", 0), first(1, "a", 1)] {
            assert_ne!(first(1, "a", 0), other);
        }
    }
}
