//! Keeps what is slow to load, for all threads.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use base::Result;

pub(super) struct Cache<T: ?Sized> {
    values: Mutex<BTreeMap<String, Arc<T>>>,
    loading: Mutex<()>,
}

impl<T: ?Sized> Default for Cache<T> {
    fn default() -> Self {
        Self { values: Mutex::default(), loading: Mutex::default() }
    }
}

impl<T: ?Sized> Cache<T> {
    pub(super) fn get(&self, key: String, load: impl FnOnce() -> Result<Arc<T>>) -> Result<Arc<T>> {
        let values = || self.values.lock().unwrap_or_else(PoisonError::into_inner);
        // Threads share one load. Rayon's must not wait: loading needs them, and would deadlock.
        let must_wait = !values().contains_key(&key) && rayon::current_thread_index().is_none();
        let _turn = must_wait.then(|| self.loading.lock());
        let known = values().get(&key).cloned();
        let value = known.map_or_else(load, Ok)?;
        Ok(values().entry(key).or_insert(value).clone())
    }
}
