//! The loop of replay, and which value each draw gets.
//!
//! `settle.rs` renders until nothing changes. For each render `chooser.rs` asks `matching/` which earlier value is a
//! draw's, and `decide.rs` whether it is kept. `in_force.rs` takes over what the cluster has instead, `lookups.rs`
//! leaves to the chart what it keeps by itself, `pins/` keeps whole fields, and `moments/` moves times and revisions
//! on. This room reaches Helm only through the renderer, and the cluster only through what is deployed.

mod chooser;
mod decide;
mod evidence;
mod in_force;
mod lookups;
mod matching;
mod moments;
mod on_request;
pub mod pins;
mod reason;
#[cfg(debug_assertions)]
mod sabotage;
pub mod settle;
mod trace;
pub mod versions;

pub use decide::is_expiring;
pub use pins::Pinning;
pub use reason::{Loss, Reason};
pub use settle::Settled;
