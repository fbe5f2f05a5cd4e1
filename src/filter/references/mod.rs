//! Finds where an object spells the name of a versioned object, so that the spelling can follow a rename.
//!
//! `search` looks for the names. `field` judges each find by where it stands, with the help of `command` for shell
//! commands and `variable` for environment variables. `mention` is the result, and rewrites it.

mod command;
mod field;
mod kinds;
mod mention;
mod pod_hosts;
mod search;
mod text;
mod variable;

pub use mention::{Meaning, Mention, rename, restore_base_names};
pub use search::{may_have_mentions, mentions};
pub use text::words;
