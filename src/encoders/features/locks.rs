//! Keeps a store's rows from being replaced while they are read. Adding rows disturbs no reader.

use std::fs::{File, TryLockError};
use std::path::Path;

use base::{Error, Result};

use super::stacked::METADATA_FILE;

/// A lock on the store's metadata, which is never rewritten, and which a reader can lock
/// without the right to write.
pub(super) struct RowLock(File);

impl RowLock {
    pub(super) fn for_reading(store: &Path) -> Result<Self> {
        let path = store.join(METADATA_FILE);
        let file = File::open(&path).map_err(Error::io(&path))?;
        let problem = "another command is replacing clips in this store; wait for it to finish";
        Self::held(file, File::try_lock_shared).ok_or_else(|| Error::in_file(store, problem))
    }

    pub(super) fn for_replacing(store: &Path) -> Result<Self> {
        let path = store.join(METADATA_FILE);
        let file = File::options().write(true).open(&path).map_err(Error::io(&path))?;
        let problem = "some clips have changed, but another command is reading this store; wait \
                       for it to finish, or extract into another folder";
        Self::held(file, File::try_lock).ok_or_else(|| Error::in_file(store, problem))
    }

    /// Some network file systems have no locks, which is no reason to refuse to work.
    fn held(file: File, lock: fn(&File) -> std::result::Result<(), TryLockError>) -> Option<Self> {
        (!matches!(lock(&file), Err(TryLockError::WouldBlock))).then(|| Self(file))
    }
}

impl Drop for RowLock {
    /// Closing is not enough while a child process that is just starting shares the file.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
