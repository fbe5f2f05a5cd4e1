//! Where `helm template` gets its baseline from, since it has no release. A new source of values belongs here, with a
//! variant of `release::Source`.

mod discover;
pub mod file;
pub mod live;
pub mod patched;
pub mod stored;
