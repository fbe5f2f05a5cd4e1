//! becalm makes a Helm upgrade change exactly what you changed.
//!
//! The product is the command line, and this library has no other interface. Each module uses only those that are
//! declared before it.

mod diagnostic;

mod parallel;

mod yaml;

mod k8s;

mod digest;

mod secrets;

mod screen;

mod settings;

mod filter;

mod helm;

mod cluster;

mod registry;

mod release;

mod values;

mod replay;

mod plan;

mod apply;

mod variant;

mod commands;

mod report;

mod cli;

#[cfg(any(test, fuzzing))]
pub mod fuzzing;

pub use cli::main;
