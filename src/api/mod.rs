//! The library's jobs, each put together from the modules before this one.

#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench;
mod demo;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;
pub mod kg;
mod labelling;
mod model;
pub mod parser;
mod scoring;
mod subtitles;
mod training;

pub use labelling::draw_labels;
pub use model::{CaptionOptions, CaptionRow, Captioned, Clips, Cut, Format, Model, Output};
pub use scoring::{score, score_files};
pub use subtitles::{Cue, srt, webvtt};
pub use training::{Outcome, Transferred, train, transfer};
