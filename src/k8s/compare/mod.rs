//! Comparisons of two versions of an object, and what does not count in them.
//!
//! A new kind of noise is a row in `noise.rs`. Nothing here does I/O.

pub mod applied;
pub mod lists;
mod live;
mod noise;
mod reads;

pub use live::{Agreement, has_same_content, is_in_place, with_plain_content};
pub use noise::{Comparison, Holder};
pub use reads::{changed_keys, read_content};
