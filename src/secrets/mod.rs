//! Keeps secret values out of whatever becalm shows.
//!
//! A secret is told in two ways. It is *known*, because a Secret holds it or the chart generated it, and is then hidden
//! in every spelling. Or its surroundings give it away, as in `--password x`.
//!
//! | Question | File |
//! |---|---|
//! | In which ways may a value be written? | `spelling.rs` |
//! | Does `DB_PASSWORD` hold a secret, and `passwordFile`? | `names.rs` |
//! | Which parts of a file or a log look like secrets? | `scan.rs` |
//! | Where does a known value stand in a text? | `known.rs` |
//! | What is learnt from a release, and what is hidden? | `redactor.rs` |
//! | What does all output pass? | `seen.rs`, which `screen` calls |

mod known;
mod names;
mod redactor;
mod scan;
pub mod seen;
pub mod spelling;

pub use names::{is_secret, name_within};
pub use redactor::{HIDDEN, Redactor};
