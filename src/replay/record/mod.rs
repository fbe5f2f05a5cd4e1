//! Every stored form of the record: in the chart that Helm stores, in a memory, and sealed in the output of
//! `helm template`.
//!
//! These are in users' clusters, so each has a version, and every later becalm must read it. Nothing is decided here.

mod format;
mod memory;
mod remembered;
pub mod seal;
pub mod size;
mod successors;

pub use format::{
    Address, Entry, FILE, Key, NoRecord, Pin, PinCause, Record, Standing, as_template_text, name_of,
};
pub use memory::Memory;
pub use remembered::secrets_of;
pub use size::room_beside;
pub use successors::Successors;
