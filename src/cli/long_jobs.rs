//! Signal handling and MPI set-up for long jobs.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use capsprout::Ranks;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::progress::say;

/// The exit status that shells use for Ctrl-C.
pub(super) const INTERRUPTED: u8 = 130;
/// How long a job gets to save before the process exits anyway, which is safe at any moment. Some
/// stages, such as a download, never check for an interrupt.
const TIME_TO_SAVE: Duration = Duration::from_secs(15);
const TIME_FOR_THE_LEADER: Duration = Duration::from_secs(2);

static IS_ASKED: AtomicBool = AtomicBool::new(false);

/// Whether a signal came within the last second.
pub(super) fn is_interrupted() -> bool {
    IS_ASKED.load(Ordering::Relaxed)
}

/// Ctrl-C and SIGTERM make the job save and stop. A second signal, over a second later, exits at once.
pub(super) fn save_on_signals() {
    let ask = || {
        capsprout::interrupt();
        IS_ASKED.store(true, Ordering::Relaxed);
    };
    for signal in [SIGINT, SIGTERM] {
        // SAFETY: the handler only stores atomic flags.
        let _ = unsafe { signal_hook::low_level::register(signal, ask) };
    }
    let wait = |limit: Duration| {
        let start = Instant::now();
        while !is_interrupted() && start.elapsed() < limit {
            std::thread::sleep(Duration::from_millis(100));
        }
    };
    std::thread::spawn(move || {
        wait(Duration::MAX);
        // `timeout` and shells send one request both to the process and to its group.
        std::thread::sleep(Duration::from_secs(1));
        IS_ASKED.store(false, Ordering::Relaxed);
        wait(TIME_TO_SAVE);
        say(&capsprout::Error::Interrupted.to_string());
        remove_temporary_stores();
        std::process::exit(INTERRUPTED.into())
    });
}

/// An exit from the middle of a job runs no destructors, so temporary feature stores would stay.
/// The library begins their names with `capsprout-` and the id of its process.
fn remove_temporary_stores() {
    let prefix = format!("capsprout-{}-", std::process::id());
    for entry in std::fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()) {
            let _ = std::fs::remove_dir_all(entry.path());
        }
    }
}

/// Joins the other ranks. A build without MPI only warns, since a launcher's processes may be
/// independent jobs.
pub(super) fn join() -> capsprout::Result<Option<Ranks>> {
    Ranks::join().or_else(|error| {
        if cfg!(feature = "mpi") {
            return Err(error);
        }
        say(&format!("warning: this process works alone: {error}"));
        Ok(None)
    })
}

/// Aborts all ranks. Most errors occur on every rank, so the others wait for the leader to print first.
pub(super) fn end_all(ranks: &Ranks, print_error: impl FnOnce() -> u8) -> ! {
    if !ranks.is_leader() {
        std::thread::sleep(TIME_FOR_THE_LEADER);
    }
    ranks.abort(print_error())
}
