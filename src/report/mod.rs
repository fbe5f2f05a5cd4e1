//! Turns results into text, JSON and Markdown. Secrets are masked before they get here.

pub mod check;
mod comment;
mod markdown;
pub mod plan;
pub mod prune;
pub mod releases;
pub mod targets;
pub mod variant;
pub mod why;

use serde_json::Value;

use crate::screen::printable;

/// The values of `--output`.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Json,
    Markdown,
    /// A becalm.yaml.
    Config,
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Json => "json",
            Self::Markdown => "markdown",
            Self::Config => "config",
        }
    }
}

pub fn json(value: &Value) -> String {
    format!("{value:#}\n")
}

/// "1 object", "2 objects".
fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a, b, c, d and 2 more`.
fn some(names: impl IntoIterator<Item = String>) -> String {
    const LISTED: usize = 4;
    let names: Vec<String> = names.into_iter().collect();
    if names.len() <= LISTED {
        return names.join(", ");
    }
    format!(
        "{} and {} more",
        names[..LISTED].join(", "),
        names.len() - LISTED
    )
}
