//! What each command does, as its stages in order.

pub mod check;
mod filter;
pub mod planned;
pub mod prune;
pub mod rollback;
mod task;
pub mod template;
pub mod uninstall;
pub mod upgrade;
pub mod variant;

pub use task::Task;
