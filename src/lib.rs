//! Trains a video captioner from clips with one label each and a file of unrelated sentences.
//!
//! ```no_run
//! use capsprout::{Config, Device, Inputs, Model};
//!
//! let mut inputs = Inputs::default();
//! inputs.videos = Some("hmdb51".into());
//! capsprout::train(&Config::default(), &inputs, "run", Device::Auto, |_| {})?;
//!
//! let model = Model::load("run", Device::Auto)?;
//! let captions = model.caption_files(&["new.mp4".into()], |_| {})?.captions;
//! # Ok::<(), capsprout::Error>(())
//! ```
//!
//! Long jobs report [`Event`]s to a closure, and never print. They work on rayon's thread pool.

// What every stage may use.
mod config;
mod containment;
mod data;
mod error;
mod events;
mod interruption;
mod nn;
mod random;
mod ranks;
mod stages;
mod storage;

// The stages, each of which depends only on those above it.
mod text;

mod syntax;

mod metrics;

pub mod kg;

mod media;

mod backbone;

mod features;

mod concepts;

mod classes;

mod steering;

mod trees;

mod captioner;

mod model;

mod refine;

mod transfer;

// Whole jobs.
#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench;
mod demo;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;
mod inspect;
mod labelling;
pub mod parser;
mod rating;
mod report;
mod run;
mod subtitles;

pub use config::Config;
pub use data::{
    ConceptKind, Label, read_captions, read_hypotheses, read_ids, read_labels, read_sentences,
    write_labels,
};
pub use error::{Error, Result};
pub use events::{Event, IterationSummary};
pub use features::{Extraction, FeatureStore, extract};
pub use inspect::{ClassTable, Explanation, Inspection, Query, export_sentences, inspect};
pub use interruption::interrupt;
pub use labelling::draw_labels;
pub use metrics::{ClipScores, SceneGraphScores, ScoreOptions, Scores, score};
pub use model::{Candidate, Model};
pub use nn::{Device, allow_tf32};
pub use ranks::Ranks;
pub use rating::{Preferences, RatingOptions, Tally, rating_page, tally};
pub use report::report;
pub use run::{
    CaptionRow, Captioned, Check, Inputs, KnownLabels, Outcome, TransferInputs, Transferred, check,
    suggest_config, train, transfer,
};
pub use subtitles::{Cue, srt, webvtt};
pub use transfer::Route;
