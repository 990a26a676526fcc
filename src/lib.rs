//! Trains a video captioner from one label a clip and a file of unrelated sentences.

mod error;

pub use error::{Error, Result};
