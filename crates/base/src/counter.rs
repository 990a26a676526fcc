//! Counts whose order never depends on hashing.

use std::cmp::Reverse;
use std::collections::BTreeMap;

pub struct Counter<K>(BTreeMap<K, u32>);

impl<K> Default for Counter<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord> Counter<K> {
    pub fn add(&mut self, key: K, count: u32) {
        *self.0.entry(key).or_default() += count;
    }

    pub fn get(&self, key: &K) -> u32 {
        self.0.get(key).copied().unwrap_or(0)
    }

    pub fn total(&self) -> u32 {
        self.0.values().sum()
    }

    /// In the order of the keys.
    pub fn iter(&self) -> impl Iterator<Item = (&K, u32)> {
        self.0.iter().map(|(key, &count)| (key, count))
    }

    /// Commonest first; ties in the order of the keys.
    pub fn ranked(&self) -> Vec<(&K, u32)> {
        let mut entries: Vec<_> = self.iter().collect();
        entries.sort_by_key(|&(_, count)| Reverse(count));
        entries
    }

    pub fn commonest(&self) -> Option<(&K, u32)> {
        self.iter().min_by_key(|&(_, count)| Reverse(count))
    }
}

impl<K: Ord> FromIterator<K> for Counter<K> {
    fn from_iter<I: IntoIterator<Item = K>>(keys: I) -> Self {
        let mut counter = Self::default();
        keys.into_iter().for_each(|key| counter.add(key, 1));
        counter
    }
}
