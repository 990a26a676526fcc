//! What every capsprout crate needs: the error type, the wording of messages, and seeded random numbers.

mod counter;
mod error;
mod messages;
pub mod random;
#[cfg(feature = "testing")]
pub mod testing;

pub use counter::Counter;
pub use error::{Error, Result};
pub use messages::{examples, nearest, quoted};
