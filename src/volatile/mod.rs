//! Finds by experiment the values that differ between renders of the same input, and holds them.
//!
//! [`Experiment::fields`] compares the real render with extra ones and marks the *holes* in each field: the parts that
//! move. [`hold`] reads what filled each hole in the deployed objects, and puts it back where that is safe.

mod certificate;
mod checksum;
mod clock;
mod escape;
mod experiment;
mod finding;
mod hold;
mod hole;
mod ledger;
mod line_break;
mod opaque;
mod order;
mod past;
mod recall;
mod recalled;
mod salted;
#[cfg(test)]
mod tests;
mod text;
mod token;

pub use clock::Clock;
pub use experiment::{Experiment, Probe};
pub use finding::{CHECKSUM, Effect, Finding, findings, steady};
pub use hold::{Held, hold};
pub use past::Past;

/// How much an extra render adds to `.Release.Revision`.
pub const REVISION_SHIFT: u64 = 100;
/// How many seconds it adds to `now`: enough to move every part of a date and a time.
pub const CLOCK_SHIFT: i64 = ((397 * 24 + 5) * 60 + 7) * 60 + 11;
