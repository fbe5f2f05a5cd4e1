//! What each command does, as its stages in order.

pub mod argocd;
mod atomic;
pub mod check;
mod consumer;
mod intent;
pub mod name;
mod pipeline;
pub mod planned;
mod printer;
pub mod prune;
pub mod rollback;
mod shortcuts;
mod sources;
mod task;
pub mod template;
pub mod terraform;
pub mod uninstall;
pub mod upgrade;
pub mod variant;
pub mod why;

pub use consumer::Consumer;
pub use task::{Task, Unmatched};
