//! The values that planning passes on: a [`manifest::Manifest`], the cluster's [`answers::Facts`], and the [`plan::Plan`]
//! with its changes and steps. Nothing in here does any I/O.

pub mod answers;
pub mod change;
pub mod current;
pub mod diff;
pub mod explanation;
pub mod hook;
pub mod intent;
pub mod manifest;
pub mod plan;
pub mod prune;
pub mod reason;
pub mod review;
pub mod steps;
pub mod substitution;
