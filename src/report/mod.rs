//! Turns results into text, JSON and Markdown. Secrets are masked before they get here.

pub mod check;
mod markdown;
pub mod plan;
pub mod prune;
pub mod releases;
mod steps;
pub mod summary;
pub mod suppress;
pub mod targets;
mod values;
pub mod variant;

use serde_json::Value;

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

/// Users' text must not steer the terminal.
fn printable(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        if character.is_control() && character != '\t' {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
