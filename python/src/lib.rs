//! `capsprout._native`: the library's jobs, for the Python package beside it. Requests and results
//! cross as JSON, so a row in Python is a line of `--format jsonl`.

#[path = "../../src/cli/mod.rs"]
mod cli;
mod jobs;
mod model;
mod running;

#[global_allocator]
static ALLOCATOR: cli::Allocator = cli::Allocator;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::jobs::{export, inspect, score, subtitles, train, transfer};
    #[pymodule_export]
    use crate::model::Model;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the command, and returns its exit status.
    #[pyfunction]
    fn main(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| crate::cli::main(arguments))
    }

    /// How many cores this process may use, also under a container's limit.
    #[pyfunction]
    fn cores() -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }
}
