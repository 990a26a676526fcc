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

// Each module imports only those above it, which `tests/it/layers.rs` checks.
mod job;

mod inputs;

mod encoders;

mod knowledge;

mod retrieval;

mod concepts;

mod trees;

mod captioner;

mod model;

mod refine;

mod transfer;

mod run;

mod inspect;

mod api;

pub use api::*;
pub use base::{Error, Result};
pub use encoders::features::{Extraction, FeatureStore};
pub use inputs::media::Frame;
pub use inputs::{
    ConceptKind, Label, read_captions, read_hypotheses, read_ids, read_labels, read_sentences,
    write_labels,
};
pub use inspect::rating::{Preferences, RatingOptions, Tally, rating_page, tally};
pub use inspect::report::report;
pub use inspect::{
    ClassTable, Explanation, Inspection, Query, RoundEffect, export_sentences, inspect,
};
pub use job::cancel::{Cancel, interrupt};
pub use job::ranks::Ranks;
pub use job::{Device, Event, IterationSummary, allow_tf32};
pub use metrics::{ClipScores, SceneGraphScores, ScoreOptions, Scores, Specificity};
pub use model::{Candidate, Detail};
pub use run::{Check, Config, Inputs, KnownLabels, TransferInputs, check, extract, suggest_config};
pub use transfer::{Fidelity, Route};
