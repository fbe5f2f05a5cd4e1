//! Where `helm template` gets its baseline from, since it has no release. A new source of values belongs here, with a
//! variant of `release::Source`.

mod discover;
pub mod file;
pub(super) mod guard;
pub mod live;
mod memory_secret;
pub mod patched;
pub mod stored;

pub(super) use discover::Discoverer;
