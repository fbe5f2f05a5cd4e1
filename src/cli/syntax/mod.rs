//! Which commands and flags there are, and where each flag may stand. It runs no command.

pub mod flags;
pub mod global;
pub mod grammar;
pub mod help;
pub mod scope;
