//! The library's one error type.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// A result whose error is capsprout's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// What can go wrong. Each message gives the cause and, where there is one, the fix.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The system refused to read or write a file.
    #[error("{}: {cause}{}", path.display(), advice(cause))]
    #[non_exhaustive]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// A file's content is wrong.
    #[error("{}{}: {problem}", path.display(), line.map(|n| format!(":{n}")).unwrap_or_default())]
    #[non_exhaustive]
    Input {
        /// The file or folder.
        path: PathBuf,
        /// The line, counted from 1, if the error has one.
        line: Option<usize>,
        /// The cause and the fix.
        problem: String,
    },
    /// A setting is unknown or out of range, or the inputs do not fit together.
    #[error("{0}")]
    Invalid(String),
    /// A tensor operation failed, or training produced numbers that are not finite.
    #[error("{0}")]
    Compute(String),
    /// A GPU has too little memory.
    #[error("the GPU ran out of memory; lower {setting}, or use `--device cpu`")]
    #[non_exhaustive]
    OutOfMemory {
        /// The setting that decides how much this stage needs.
        setting: &'static str,
    },
    /// The job was cancelled, and has saved its work.
    #[error("interrupted; the same command goes on from whatever was saved")]
    Interrupted,
}

fn advice(cause: &std::io::Error) -> &'static str {
    match cause.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            "; make room and repeat the command, which keeps what was saved"
        }
        _ => "",
    }
}

impl Error {
    /// For `map_err`: ties a system error to its file.
    pub fn io(path: &Path) -> impl FnOnce(std::io::Error) -> Self + '_ {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    /// An error in the content of a file.
    pub fn in_file(path: &Path, problem: impl Into<String>) -> Self {
        Self::Input { path: path.to_owned(), line: None, problem: problem.into() }
    }

    /// An error on a line of a file, counted from 1, if the line is known.
    pub fn at_line(
        path: &Path,
        line: impl Into<Option<usize>>,
        problem: impl Into<String>,
    ) -> Self {
        Self::Input { path: path.to_owned(), line: line.into(), problem: problem.into() }
    }

    /// If a GPU ran out of memory, names `setting` as the one to lower.
    pub fn relieved_by(self, setting: &'static str) -> Self {
        if matches!(self, Self::OutOfMemory { .. }) { Self::OutOfMemory { setting } } else { self }
    }
}

#[cfg(feature = "tensors")]
impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        // How the CUDA driver and cuBLAS report a failed allocation.
        let codes = ["CUDA_ERROR_OUT_OF_MEMORY", "CUBLAS_STATUS_ALLOC_FAILED"];
        let cause = error.to_string();
        if codes.iter().any(|code| cause.contains(code)) {
            // Outside training and the backbone, beam search needs the most memory.
            return Self::OutOfMemory { setting: "captioner.beam" };
        }
        Self::Compute(format!("a tensor operation failed: {cause}"))
    }
}
