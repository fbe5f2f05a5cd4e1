//! A field as one text in which base64 is opened, so that a value reads the same wherever it is used.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::k8s::config;

/// Characters from a private-use area mark what was opened, and where a list item ends.
const OPEN: char = '\u{e000}';
const CLOSE: char = '\u{e001}';
const ITEM_END: &str = "\u{e002}\n";
const MARKERS: [char; 3] = [OPEN, CLOSE, '\u{e002}'];
const MAX_LAYERS: usize = 4;

/// Shorter words decode to text by chance too often.
static BASE64: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Za-z0-9+/]{14,}={0,2}"));
pub static PEM: LazyLock<Regex> =
    LazyLock::new(|| pattern("-----BEGIN [A-Z0-9 ]+-----[^-]+-----END [A-Z0-9 ]+-----"));
pub static BCRYPT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$2[aby]\$[0-9]{2}\$[./A-Za-z0-9]{53}"));

fn pattern(text: &'static str) -> Regex {
    Regex::new(text).expect("a pattern in the source is valid")
}

pub fn has_marker(text: &str) -> bool {
    text.contains(MARKERS)
}

pub fn without_markers(text: &str) -> &str {
    text.trim_matches(MARKERS)
}

/// A string, a number, or a list of strings with one on each line. `encoded` says that a string is base64 for sure.
pub fn unfold(value: &Value, encoded: bool) -> Option<String> {
    match value {
        Value::String(text) if has_marker(text) => None,
        Value::String(text) => {
            let decoded = encoded
                .then(|| config::decode_text(text))
                .flatten()
                .filter(|decoded| is_printable(decoded));
            Some(decoded.map_or_else(
                || open(text, 0),
                |decoded| format!("{OPEN}{}{CLOSE}", open(&decoded, 1)),
            ))
        }
        Value::Number(number) => Some(number.to_string()),
        Value::Array(items) if !items.is_empty() && items.iter().all(Value::is_string) => items
            .iter()
            .map(|item| Some(unfold(item, false)? + ITEM_END))
            .collect(),
        _ => None,
    }
}

fn is_printable(text: &str) -> bool {
    !has_marker(text)
        && text
            .chars()
            .all(|character| !character.is_control() || character.is_ascii_whitespace())
}

fn open(text: &str, layer: usize) -> String {
    let opened = |word: &Captures| match config::decode_text(&word[0]) {
        Some(decoded) if layer < MAX_LAYERS && is_printable(&decoded) => {
            format!("{OPEN}{}{CLOSE}", open(&decoded, layer + 1))
        }
        _ => word[0].to_owned(),
    };
    BASE64.replace_all(text, opened).into_owned()
}

/// The reverse of [`unfold`], to a value of the same type as `like`.
pub fn fold(text: &str, like: &Value) -> Value {
    match like {
        Value::Array(_) => text.split_terminator(ITEM_END).map(close).collect(),
        Value::Number(_) => text.parse().map_or_else(|_| like.clone(), Value::Number),
        _ => close(text).into(),
    }
}

fn close(text: &str) -> String {
    let (mut current, mut outer) = (String::new(), Vec::new());
    for character in text.chars() {
        match character {
            OPEN => outer.push(std::mem::take(&mut current)),
            CLOSE => current = outer.pop().unwrap_or_default() + &config::encode(&current),
            _ => current.push(character),
        }
    }
    current
}

/// The range of each line. A PEM block lies within one.
pub fn lines(text: &str) -> Vec<Range<usize>> {
    let mut blocks = PEM.find_iter(text).peekable();
    let (mut lines, mut start) = (Vec::new(), 0);
    for (at, _) in text.match_indices('\n') {
        while blocks.next_if(|block| block.end() <= at).is_some() {}
        if blocks.peek().is_none_or(|block| block.start() > at) {
            lines.push(start..at);
            start = at + 1;
        }
    }
    lines.push(start..text.len());
    lines
}

/// Splits into runs of characters of the same `class`. A character of class `None` stands alone.
pub fn runs<C: PartialEq>(text: &str, class: impl Fn(char) -> Option<C>) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    let mut previous = None;
    for (at, character) in text.char_indices() {
        let (current, end) = (class(character), at + character.len_utf8());
        match runs.last_mut() {
            Some(run) if current.is_some() && current == previous => run.end = end,
            _ => runs.push(at..end),
        }
        previous = current;
    }
    runs
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The text with each range replaced. The ranges are in order and do not overlap.
pub fn splice<'a>(
    text: &str,
    replacements: impl IntoIterator<Item = (Range<usize>, &'a str)>,
) -> String {
    let (mut result, mut done) = (String::new(), 0);
    for (range, replacement) in replacements {
        result.extend([&text[done..range.start], replacement]);
        done = range.end;
    }
    result + &text[done..]
}
