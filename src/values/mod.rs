//! Says what became of the user's values. Nothing in here does any I/O: the caller renders the experiments.
//!
//! | Question | File |
//! |---|---|
//! | Which keys does the chart declare or read? | `known.rs` |
//! | Which of the user's keys may have no effect? | `suspects.rs` |
//! | Which key was meant? | `nearest.rs` |
//! | Which suspects really have none? | `experiment.rs` |
//! | Which values are dropped, and which defaults does `--reuse-values` hide? | `lost.rs` |
//! | How is that said? | `warnings.rs` |

mod experiment;
mod known;
mod lost;
mod nearest;
mod suspects;
#[cfg(test)]
mod tests;
mod tree;
mod warnings;

pub use experiment::Difference;
pub use tree::are_same;
pub use warnings::{Inputs, warnings};
