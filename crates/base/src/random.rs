//! All randomness, derived from one seed.

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use sha2::{Digest, Sha256};

/// ChaCha's output is fixed by its specification, so a seed means the same in every release.
pub type Generator = rand_chacha::ChaCha8Rng;

/// An independent stream for each purpose and index. Since no stream depends on how much of
/// another was used, work can run in parallel, or resume, with no generator state to save.
pub fn stream(seed: u64, purpose: &str, index: usize) -> Generator {
    let key = Sha256::new().chain_update(seed.to_le_bytes()).chain_update(purpose).finalize();
    let mut generator = Generator::from_seed(key.into());
    generator.set_stream(index as u64);
    generator
}

pub fn shuffled<T>(items: impl IntoIterator<Item = T>, generator: &mut Generator) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.shuffle(generator);
    items
}

/// Weighted sampling without replacement: the `count` items with the least Exp(1) / weight.
pub fn draw<'a, T>(
    items: &'a [(T, f32)],
    count: usize,
    generator: &mut Generator,
) -> impl Iterator<Item = &'a T> + use<'a, T> {
    let clock =
        |(item, weight): &'a (T, f32)| (-(1.0 - generator.random::<f32>()).ln() / weight, item);
    let mut clocks: Vec<(f32, &T)> = items.iter().map(clock).collect();
    clocks.sort_by(|a, b| a.0.total_cmp(&b.0));
    clocks.into_iter().take(count).map(|(_, item)| item)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_are_drawn_by_weight_and_never_twice() {
        let (items, mut generator) = ([("rare", 1.0), ("common", 3.0)], stream(1, "", 0));
        let common = (0..2000).filter(|_| draw(&items, 1, &mut generator).eq([&"common"])).count();
        assert!((1420..1580).contains(&common), "{common}");
        assert_eq!(draw(&items, 5, &mut generator).count(), 2);
    }

    #[test]
    fn streams_repeat_and_differ_by_seed_purpose_and_index() {
        let first = |seed, purpose, index| stream(seed, purpose, index).random::<u64>();
        assert_eq!(first(1, "a", 0), first(1, "a", 0));
        for other in [first(2, "a", 0), first(1, "b", 0), first(1, "a", 1)] {
            assert_ne!(first(1, "a", 0), other);
        }
    }
}
