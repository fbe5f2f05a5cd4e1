//! The hashes that the rules write, and the names of versioned objects.
//!
//! A *fingerprint* is the hash of what an object really is. For a Deployment that is its selector, its pod template
//! without stamps, and the config that it reads. Two objects have the same fingerprint exactly when replacing one by
//! the other need restart or rerun nothing.
//!
//! These hashes are in users' names and annotations. A change to what goes into one restarts pods and reruns Jobs, so
//! `tests/filter/golden.rs` pins them.

mod config;
mod fingerprint;
mod partial;
mod stream;
mod versions;

pub use stream::Hashes;
pub use versions::{Obstacle, Version};
