//! Keeps a chart's generated values, and lets Helm compute everything else.
//!
//! What becalm deploys is what Helm renders from the user's chart and values, for some outcome of the
//! chart's random calls. becalm chooses the outcome, and never edits inside a value.
//!
//! - A *draw* is one call of a function whose result is not decided by its arguments: `randAlphaNum`,
//!   `genCA`, `now` and the others in `call.rs`.
//! - Helm runs on a private *copy* of the chart (`copy/`), in which each draw is looked up in the last
//!   deploy's *record* (`record.rs`), or else made, and is logged (`log.rs`).
//! - A draw's *places* are the fields in which its value can be seen (`render.rs`).
//!
//! `run.rs` is the way in, `settle.rs` the loop, and `decide.rs` says whether a value is kept.

mod adoption;
mod call;
mod choice;
mod context;
mod copy;
mod decide;
mod earlier;
mod escape;
mod evidence;
mod field;
mod finding;
mod hole;
mod influence;
mod line_break;
mod log;
mod matching;
mod moments;
mod outcome;
mod pem;
mod pins;
mod previous;
mod read_back;
mod reason;
mod record;
mod render;
mod rendered;
mod renderer;
mod replaced;
mod run;
mod seal;
mod settle;
mod size;
mod stamps;
mod stateless;
mod verify;
mod versions;

pub use call::Product;
#[cfg(any(test, fuzzing))]
pub use copy::properties;
pub use finding::{Cause, Effect, Finding, check};
pub use rendered::{Generated, Rendered, Request};
pub use run::{Paused, Started, dry_run, start};
pub use seal::seal;
