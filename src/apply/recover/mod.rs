//! Mends what a command that was cut off has left. It touches only Helm's records of the release.
//!
//! `plan/decide/recovery.rs` says what may be mended.

pub(super) mod note;
pub mod pending;
pub(super) mod records;
