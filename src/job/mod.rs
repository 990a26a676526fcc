//! What every long job needs: events, cancelling, settings, stages that resume, MPI ranks and safe files.

pub(crate) mod cancel;
pub(crate) mod containment;
mod device;
mod events;
pub(crate) mod ranks;
mod settings;
mod stages;
pub(crate) mod storage;
#[cfg(feature = "bench")]
pub(crate) mod workload;

pub use device::{Device, allow_tf32};
pub(crate) use events::Events;
pub use events::{Event, IterationSummary};
pub(crate) use settings::{Setting, settings};
pub(crate) use stages::{
    BATCH, Checkpoints, Journal, Stage, StageId, Step, Validator, at_once, enough, in_batches,
    in_batches_of, overlapped,
};
