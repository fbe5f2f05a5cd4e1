//! The private copy of a chart, in which every draw goes through the runtime in `runtime.tpl`.

mod chart;
mod file;
mod lexer;
mod outline;
#[cfg(any(test, fuzzing))]
pub mod properties;
mod reach;
mod reporting;
mod rewrite;

pub use chart::{CallSite, ChartCopy, Setup, Versions};
pub use reporting::Reporting;
