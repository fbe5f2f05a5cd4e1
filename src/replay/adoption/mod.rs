//! Makes a record for a release that has none, as after plain Helm.
//!
//! The chart is rendered as it was deployed, as far as Helm has stored that. `values.rs` sees where
//! each draw lands, reads the deployed text in that place, and replays it to confirm. `fields.rs`
//! then pins what still differs because of a draw that cannot be read back.

mod fields;
mod reference;
mod unrecorded;
mod values;

pub use reference::adopt;
pub use unrecorded::complete;
