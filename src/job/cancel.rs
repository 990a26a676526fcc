//! Asking a job to save its work and stop.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base::{Error, Result};

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static CURRENT: RefCell<Option<Cancel>> = const { RefCell::new(None) };
}

/// Stops one job, and leaves the others running. Its clones stop the same job.
///
/// ```no_run
/// # let (config, inputs) = Default::default();
/// let cancel = capsprout::Cancel::default();
/// let button = cancel.clone(); // Any thread may call `button.cancel()`.
/// cancel.run(|| capsprout::train(&config, &inputs, "run", capsprout::Device::Auto, |_| {}))?;
/// # Ok::<(), capsprout::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Calls `job` on this thread, where capsprout's functions now obey this handle alone.
    pub fn run<T>(&self, job: impl FnOnce() -> T) -> T {
        obeying(Some(self.clone()), job)
    }

    /// Makes the job save its work and return [`Error::Interrupted`] after its current step or batch.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Cancels the job that runs without a [`Cancel`] handle, or else the next. It is safe in a signal handler.
pub fn interrupt() {
    IS_INTERRUPTED.store(true, Ordering::Relaxed);
}

fn obeying<T>(handle: Option<Cancel>, work: impl FnOnce() -> T) -> T {
    /// Puts the outer handle back, also after a panic.
    struct Outer(Option<Cancel>);
    impl Drop for Outer {
        fn drop(&mut self) {
            CURRENT.set(self.0.take());
        }
    }
    let _outer = Outer(CURRENT.replace(handle));
    work()
}

/// Makes `work` obey this thread's handle on whichever thread it is called.
pub(crate) fn inherited<I, T>(work: impl Fn(I) -> T) -> impl Fn(I) -> T {
    let handle = CURRENT.with_borrow(Clone::clone);
    move |item| obeying(handle.clone(), || work(item))
}

/// Whether the job was cancelled. For work that stops early, and whose caller then calls [`check`].
pub(crate) fn is_asked() -> bool {
    CURRENT.with_borrow(|handle| {
        handle.as_ref().map_or(&IS_INTERRUPTED, |handle| &handle.0).load(Ordering::Relaxed)
    })
}

/// Fails with [`Error::Interrupted`] if the job was cancelled.
pub(crate) fn check() -> Result<()> {
    if !is_asked() {
        return Ok(());
    }
    // A job without a handle clears the global flag, so that an interruption ends only one job.
    IS_INTERRUPTED.fetch_and(CURRENT.with_borrow(Option::is_some), Ordering::Relaxed);
    Err(Error::Interrupted)
}
