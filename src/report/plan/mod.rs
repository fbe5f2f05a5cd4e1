//! A plan for a terminal, for a pull request and for a program, and the summary with which a deploy ends.
//!
//! | Question | File |
//! |---|---|
//! | What is shown, in which order, and what is folded into a line? | `outline.rs`, `shared.rs` |
//! | What is said before the changes, and after them? | `frame.rs` |
//! | What is given as the cause of a restart? | `causes.rs` |
//! | How is a field or a whole object spelled? | `lines.rs` |
//! | What does each format add? | `text.rs`, `markdown.rs`, `json.rs` |

mod causes;
mod frame;
mod json;
mod lines;
mod markdown;
mod outline;
mod shared;
mod steps;
pub mod summary;
pub mod suppress;
#[cfg(test)]
mod tests;
mod text;
mod values;

pub use frame::headline;
pub use json::json;
pub use markdown::markdown;
pub(super) use markdown::page;
pub use outline::Depth;
pub use text::text;
