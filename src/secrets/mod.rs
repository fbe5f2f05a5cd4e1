//! Keeps secret values out of whatever becalm shows.

mod redactor;

pub use redactor::{HIDDEN, Redactor, name_within};
