//! The loop of replay, and which value each draw gets.
//!
//! `settle.rs` renders until nothing changes. For each render `chooser.rs` asks `matching/` which earlier value is a
//! draw's, and `decide.rs` whether it is kept, by what `evidence/` has found. `pins/` keeps whole fields, and
//! `moments/` moves times and revisions on. This room reaches Helm only through the renderer, and the cluster only
//! through what is deployed.

mod chooser;
mod decide;
mod evidence;
mod matching;
mod moments;
pub mod pins;
mod reason;
pub mod settle;
pub mod versions;

pub use decide::is_expiring;
pub use pins::Pinning;
pub use reason::{Loss, Reason};
pub use settle::Settled;
