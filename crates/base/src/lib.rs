//! What every capsprout crate needs: errors, quoting for messages, counts and seeded randomness.

mod counter;
mod error;
mod messages;
pub mod random;
#[cfg(feature = "testing")]
pub mod testing;

pub use counter::Counter;
pub use error::{Error, Result};
pub use messages::{examples, nearest, quoted};
