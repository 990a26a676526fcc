//! Trains a video captioner from clips with one label each and a file of unrelated sentences.
//!
//! ```no_run
//! use capsprout::{Config, Device, FeatureStore, Inputs, Model};
//!
//! let mut inputs = Inputs::default();
//! inputs.features = Some("features".into());
//! inputs.labels = Some("labels.csv".into());
//! inputs.corpus.push("corpus.conllu".into());
//! capsprout::train(&Config::load("labels-only")?, &inputs, "run", Device::Auto, |_| {})?;
//!
//! let features = FeatureStore::open("features")?;
//! let captions = Model::load("run", Device::Auto)?.caption(&features, features.ids(), |_| {})?;
//! # Ok::<(), capsprout::Error>(())
//! ```
//!
//! Long jobs report [`Event`]s to a closure, and never print. They work on rayon's thread pool.

// What every stage may use.
mod config;
mod data;
mod error;
mod events;
mod nn;
mod random;
mod storage;

// The stages, each of which depends only on those above it.
mod text;

mod syntax;

mod metrics;

pub mod kg;

mod features;

mod concepts;

mod trees;

mod captioner;

mod model;

mod refine;

// Whole jobs.
mod demo;
mod labelling;
mod run;

pub use config::Config;
pub use data::{
    ConceptKind, Label, read_captions, read_hypotheses, read_ids, read_labels, read_sentences,
    write_labels,
};
pub use error::{Error, Result};
pub use events::{Event, IterationSummary};
pub use features::FeatureStore;
pub use labelling::draw_labels;
pub use metrics::{ClipScores, ScoreOptions, Scores, score};
pub use model::Model;
pub use nn::Device;
pub use run::{Inputs, Outcome, train};
