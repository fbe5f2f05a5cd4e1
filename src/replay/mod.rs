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
//! | Room | Job |
//! |---|---|
//! | `instrument/` | the chart's copy and its log |
//! | `render/` | runs Helm; which field depends on which draw |
//! | `record/` | every stored form of the record |
//! | `adopt/` | the record to start from; reads values back where there is none |
//! | `keep/` | the loop, and which value each draw gets |
//! | `account/` | what the plan is told of the settled render |
//! | `stateless/` | what `helm template` needs besides |
//!
//! Start with `run.rs`, which calls them in order. A draw or an object goes by its position in a `Render`.

mod account;
mod adopt;
mod check;
mod context;
mod deploy;
mod instrument;
mod interface;
mod keep;
mod record;
mod render;
mod run;
mod stamps;
mod stateless;
#[cfg(test)]
mod tests;

pub use adopt::replaced::by_rollback;
pub use check::{Cause, Effect, Finding, check};
pub use instrument::Product;
#[cfg(any(test, fuzzing))]
pub use instrument::properties;
pub use interface::{
    EarlierSecret, Generated, IdleRotation, Making, Rendered, Request, SecretField, SecretFields,
    Spot,
};
pub use keep::Reason;
pub use record::seal::seal;
pub use record::{Memory, Record, Successors, as_template_text, room_beside, secrets_of};
pub use render::{Audience, Paused};
pub use run::{Replay, Started};
pub use stateless::{Newcomer, may_look_up, newcomers};
