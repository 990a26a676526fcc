//! Asking a job to save its work and stop.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, Result};

static IS_ASKED: AtomicBool = AtomicBool::new(false);

/// Makes the job that is running, or else the next, save its work and return
/// [`Error::Interrupted`] after its current step or batch. It is safe in a signal handler.
pub fn interrupt() {
    IS_ASKED.store(true, Ordering::Relaxed);
}

/// For work that should stop early, and leave it to its caller to [`check`].
pub(crate) fn is_asked() -> bool {
    IS_ASKED.load(Ordering::Relaxed)
}

pub(crate) fn check() -> Result<()> {
    if IS_ASKED.swap(false, Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
}
