//! The private copy of a chart, in which every draw goes through the runtime in `runtime.tpl`, and the log that the
//! runtime gives of a render.
//!
//! This room decides which calls are intercepted, and what each draw is called. It rewrites text and runs nothing.

mod call;
mod chart;
mod file;
mod lexer;
mod log;
mod outline;
#[cfg(any(test, fuzzing))]
pub mod properties;
mod reach;
mod reporting;
mod rewrite;

pub use call::{Call, Product};
pub use chart::{CallSite, ChartCopy, Setup, Versions};
pub use log::{Draw, Log};
pub use reporting::Reporting;
