//! One file per rule. `order` lists them, and `draft` is what they work on.

mod config_hash;
mod draft;
mod equivalent;
mod generation;
mod job;
mod notes;
mod order;
mod references;
mod stamps;
mod versioned;

pub use notes::Notes;
pub use order::apply;
