//! Gives the record that a deploy starts from, and makes one for a release that has none, as after plain Helm.
//!
//! The chart is rendered as it was deployed, as far as Helm has stored that. `values.rs` sees where each draw lands,
//! reads the deployed text in that place, and replays it to confirm. `fields.rs` then pins what still differs because
//! of a draw that cannot be read back. This room says what was deployed, and never whether it is kept.

mod fields;
mod reader;
mod reference;
pub mod replaced;
pub mod starting;
mod unrecorded;
mod values;
pub mod verify;

pub use reader::{Reader, Reading};
pub use reference::{adopt, with_stored_values};
pub use starting::StartingRecord;
pub use unrecorded::complete;
