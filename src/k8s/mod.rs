//! What becalm knows about Kubernetes, mostly as tables.

pub mod applied;
pub mod claim;
pub mod compare;
pub mod config;
pub mod definition;
pub mod deployment;
pub mod filled;
pub mod hook;
pub mod immutable;
pub mod job;
pub mod kinds;
pub mod lists;
pub mod managers;
pub mod manifest;
pub mod marks;
mod object;
pub mod owners;
pub mod placeholder;
pub mod pod;
pub mod pod_health;
pub mod readiness;
pub mod selector;
pub mod service;
mod status;

pub use kinds::Kind;
pub use object::{Id, Object};
pub use status::Status;
