//! What becalm knows about Kubernetes, mostly as tables.

pub mod config;
pub mod hook;
pub mod immutable;
pub mod job;
pub mod lists;
pub mod manifest;
pub mod marks;
mod object;
pub mod pod;
pub mod selector;

pub use object::{Id, Kind, Object};
