//! What `helm template` needs beyond replay, since it has no release: steady stamps, and a first look at the chart
//! that says which live objects to read.
//!
//! This room edits the printed objects, and never a record that a release stores.

pub mod constants;
mod survey;

pub use survey::{Newcomer, may_look_up, newcomers};
