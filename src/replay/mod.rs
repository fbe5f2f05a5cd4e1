//! Keeps a chart's generated values, and lets Helm compute everything else.
//!
//! What becalm deploys is what Helm renders from the user's chart and values, for some outcome of the
//! chart's random calls. becalm chooses the outcome, and never edits inside a value. The one exception
//! is a pin.
//!
//! | Word | Meaning |
//! |---|---|
//! | draw | one call of a function whose arguments do not decide its result: `randAlphaNum 16`, `genCA`, `now` |
//! | moment | a draw of the time or the revision |
//! | copy | the chart, rewritten so that each draw is looked up in the record, or else made, and is logged |
//! | record | the draws of a deploy, which Helm stores with the revision |
//! | place | a field in which a draw's value can be seen |
//! | experiment | a render that is only looked at, with some input changed |
//! | adoption | making a record for a release without one, by reading its values back |
//! | memory | a render with its record, for the next one to start from where no release stores them |
//! | stand-in | a made-up value for a draw that cannot be read back |
//! | pin | a whole field that keeps its deployed value although the chart computes another |
//!
//! Read in this order: `run.rs`, `settle.rs`, `choice.rs` (with `matching.rs`, `evidence.rs` and
//! `decide.rs`), `pins.rs`, `moments.rs`. A draw or an object goes by its position in a `Render`.

mod account;
mod adoption;
mod call;
mod choice;
mod context;
mod copy;
mod decide;
mod definitions;
mod earlier;
mod escape;
mod evidence;
mod field;
mod finding;
mod fixed;
mod hole;
mod hooks;
mod influence;
mod log;
mod matching;
mod memory;
mod moments;
mod paused;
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
mod reviewed;
mod run;
mod seal;
mod section;
mod settle;
mod size;
mod stamps;
mod stateless;
mod survey;
mod trace;
mod verify;
mod versions;

pub use call::Product;
#[cfg(any(test, fuzzing))]
pub use copy::properties;
pub use finding::{Cause, Effect, Finding, check};
pub use memory::Memory;
pub use paused::Paused;
pub use reason::Reason;
pub use record::{Record, as_template_text};
pub use rendered::{Generated, Rendered, Request};
pub use run::{Started, dry_run, start, start_in};
pub use seal::seal;
pub use size::room_beside;
pub use survey::{Newcomer, may_look_up, newcomers};
