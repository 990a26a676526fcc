//! Runs a job on a thread of its own, while the caller's thread shows its events and hears Ctrl-C.

use std::sync::OnceLock;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use capsprout::{Cancel, Error, Event};
use pyo3::exceptions::{PyKeyboardInterrupt, PyTypeError};
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

const POLL: Duration = Duration::from_millis(50);
/// As much as a program's main thread has.
const STACK_BYTES: usize = 8 << 20;

pub(crate) type Events<'a> = &'a mut dyn FnMut(&Event);

pub(crate) fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

pub(crate) fn request<T: DeserializeOwned>(text: &str) -> PyResult<T> {
    let without_place = |cause: serde_json::Error| {
        let cause = cause.to_string();
        format!("an argument has an {}", cause.split(" at line ").next().unwrap_or_default())
    };
    serde_json::from_str(text).map_err(|cause| PyTypeError::new_err(without_place(cause)))
}

/// `on_event` gets each event as JSON. If it raises, or Ctrl-C comes, the job saves its work and
/// stops, and that exception is raised. A second Ctrl-C does not wait for the job.
pub(crate) fn run<T: Send + 'static>(
    py: Python,
    on_event: Option<&Bound<PyAny>>,
    job: impl FnOnce(Events) -> capsprout::Result<T> + Send + 'static,
) -> PyResult<T> {
    refuse_fork().map_err(|error| exception(py, error))?;
    let (cancel, (sender, mut events)) = (Cancel::default(), channel());
    let handle = cancel.clone();
    let work = move || handle.run(|| job(&mut |event| drop(sender.send(json(event)))));
    let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work)?;
    if let Err(stop) = follow(py, &mut events, on_event) {
        cancel.cancel();
        return follow(py, &mut events, None).and(Err(stop));
    }
    let outcome =
        py.detach(|| worker.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    outcome.map_err(|error| exception(py, error))
}

/// Returns when the job has ended.
fn follow(
    py: Python,
    events: &mut Receiver<String>,
    on_event: Option<&Bound<PyAny>>,
) -> PyResult<()> {
    loop {
        let receiver = &mut *events;
        match (py.detach(move || receiver.recv_timeout(POLL)), on_event) {
            (Err(RecvTimeoutError::Disconnected), _) => return Ok(()),
            (Ok(event), Some(on_event)) => drop(on_event.call1((event,))?),
            _ => {}
        }
        py.check_signals()?;
    }
}

/// A forked process has none of its parent's worker threads, and would wait for them forever.
fn refuse_fork() -> capsprout::Result<()> {
    static FIRST: OnceLock<u32> = OnceLock::new();
    if *FIRST.get_or_init(std::process::id) == std::process::id() {
        return Ok(());
    }
    let fix = "use threads, which share a model, or multiprocessing's \"spawn\"";
    Err(Error::Invalid(format!(
        "capsprout cannot work in a fork of a process that has used it; {fix}"
    )))
}

/// One of the classes of `capsprout.errors`.
pub(crate) fn exception(py: Python, error: Error) -> PyErr {
    let message = error.to_string();
    let made = py.import("capsprout.errors").and_then(|errors| match error {
        Error::Io { path, cause, .. } if cause.kind() == std::io::ErrorKind::NotFound => {
            errors.call_method1("MissingFileError", (message, path))
        }
        Error::Io { path, .. } => errors.call_method1("FileError", (message, path)),
        Error::Input { path, line, .. } => errors.call_method1("InputError", (message, path, line)),
        Error::Invalid(_) => errors.call_method1("UsageError", (message,)),
        Error::OutOfMemory { .. } => errors.call_method1("OutOfMemoryError", (message,)),
        Error::Interrupted => Err(PyKeyboardInterrupt::new_err(message)),
        _ => errors.call_method1("ComputeError", (message,)),
    });
    made.map_or_else(|error| error, PyErr::from_value)
}
