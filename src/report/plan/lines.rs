//! Spells a changed field, or a whole object, as lines for people. They look like YAML, and no program reads them.

use std::sync::LazyLock;
use std::time::Duration;

use regex::{Captures, Regex};
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use crate::plan::{Detail, FieldChange, LineChange, SecretLine};
use crate::screen::printable;
use crate::secrets::HIDDEN;
use crate::yaml::path::entries;

/// What fits in this many columns stays on one line.
const WIDTH: usize = 110;
/// The shortest diff of two large files takes quadratic time. After this long, a longer one will do.
const DIFF_PATIENCE: Duration = Duration::from_secs(1);
/// Unchanged lines around a change in a file.
const CONTEXT_LINES: usize = 1;
/// Unchanged characters around a change in a line that is too long to search by eye.
const CONTEXT_CHARACTERS: usize = 40;

/// As in a CA bundle. Nobody reads that.
static LONG_BASE64: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"([A-Za-z0-9+/]{24})[A-Za-z0-9+/]{176,}=*").ok());

#[derive(Clone, PartialEq)]
pub(super) struct Line {
    /// `+`, `-` or a space.
    pub sign: char,
    pub text: String,
}

impl Line {
    pub fn new(sign: char, text: &str) -> Self {
        Self {
            sign,
            text: printable(text.trim_end()),
        }
    }

    pub fn without_long_base64(mut self) -> Self {
        if self.text.len() > WIDTH
            && let Some(pattern) = &*LONG_BASE64
        {
            let cut = |found: &Captures| format!("{}...({} characters)", &found[1], found[0].len());
            self.text = pattern.replace_all(&self.text, cut).into_owned();
        }
        self
    }
}

pub(super) fn of_field(field: &FieldChange) -> Vec<Line> {
    let FieldChange { before, after, .. } = field;
    let place = field.place.to_string();
    let whole = |sign, value: &Value| {
        let lines = entry(&place, &without_name(field, value));
        lines.iter().map(|text| Line::new(sign, text)).collect()
    };
    let mut lines: Vec<Line> = match &field.detail {
        Detail::Order => vec![Line::new(
            ' ',
            &format!("{place}: {}", moves(before, after)),
        )],
        Detail::SecretFile(lines) => under(&place, lines.iter().map(of_secret_line)),
        Detail::Values if before.is_null() => whole('+', after),
        Detail::Values if after.is_null() => whole('-', before),
        Detail::Values => changed(&place, before, after),
    };
    if let (Some(drift), Some(first)) = (&field.drift, lines.first_mut()) {
        first.text += &printable(&format!(" (drift: {})", drift.cause()));
    }
    lines
}

/// The fields of an object that its heading does not tell.
pub(super) fn of_content(content: &Value) -> Vec<Line> {
    let mut lines = Vec::new();
    let metadata = entries(&content["metadata"]).filter(|(key, _)| *key != "name");
    let others = entries(content)
        .filter(|(key, _)| !["apiVersion", "kind", "metadata"].contains(&key.as_str()));
    for (key, value) in metadata.chain(others) {
        if !value.is_null() && value.as_object().is_none_or(|map| !map.is_empty()) {
            lines.extend(entry(key, value).iter().map(|text| Line::new(' ', text)));
        }
    }
    lines
}

/// `env A: x` says as much as `env A: {name: A, value: x}`.
fn without_name(field: &FieldChange, value: &Value) -> Value {
    let mut value = value.clone();
    if field.place.is_named_item()
        && let Some(item) = value.as_object_mut().filter(|item| item.len() > 1)
    {
        if item.remove("mountPath").is_none() {
            item.remove("name");
        }
        if let (1, Some(only)) = (item.len(), item.get("value")) {
            return only.clone();
        }
    }
    value
}

/// Names only the items that have moved, since a list of variables is long.
fn moves(before: &Value, after: &Value) -> String {
    let [old, new] = [before, after].map(|names| {
        let names = names.as_array().into_iter().flatten();
        Vec::from_iter(names.filter_map(Value::as_str))
    });
    let diff = TextDiff::from_slices(&old, &new);
    let mut moved = Vec::new();
    for change in diff.iter_all_changes() {
        if change.tag() == ChangeTag::Insert && old.contains(&change.value()) {
            moved.push(change.value());
        }
    }
    if moved.is_empty() {
        return "in another order".into();
    }
    format!("in another order, which moves {}", moved.join(", "))
}

fn of_secret_line(line: &SecretLine) -> Line {
    let SecretLine { number, text, .. } = line;
    match line.change {
        LineChange::Added => Line::new('+', &format!("  line {number}: {text}")),
        LineChange::Removed => Line::new('-', &format!("  line {number}: {text}")),
        LineChange::Changed => Line::new(' ', &format!("  line {number} changes: {text}")),
    }
}

fn under(place: &str, lines: impl IntoIterator<Item = Line>) -> Vec<Line> {
    let heading = Line::new(' ', &format!("{place}:"));
    [heading].into_iter().chain(lines).collect()
}

fn changed(place: &str, before: &Value, after: &Value) -> Vec<Line> {
    let one_line = |text: String| vec![Line::new(' ', &format!("{place}: {text}"))];
    if before == after {
        return one_line(format!("changes {HIDDEN}"));
    }
    if let (Some(old), Some(new)) = (inline(before), inline(after)) {
        if old == new {
            // As from the number 1 to the string "1".
            return one_line(format!("{before} -> {after}"));
        }
        if place.len() + old.len() + new.len() <= WIDTH {
            return one_line(format!("{old} -> {new}"));
        }
    }
    let [old, new] = [before, after].map(|value| match value {
        Value::String(text) => Vec::from_iter(text.lines().map(String::from)),
        other => block(other),
    });
    if old == new {
        return one_line("changes only in its line breaks".into());
    }
    under(place, line_diff(&old, &new))
}

fn line_diff(old: &[String], new: &[String]) -> Vec<Line> {
    if let ([old], [new]) = (old, new) {
        return vec![
            Line::new('-', &format!("  {}", difference(old, new))),
            Line::new('+', &format!("  {}", difference(new, old))),
        ];
    }
    let [old, new] = [old, new].map(|lines| Vec::from_iter(lines.iter().map(String::as_str)));
    let diff = TextDiff::configure()
        .timeout(DIFF_PATIENCE)
        .diff_slices(&old, &new);
    let mut lines = Vec::new();
    for group in diff.grouped_ops(CONTEXT_LINES) {
        if !lines.is_empty() {
            lines.push(Line::new(' ', "  ..."));
        }
        for change in group.iter().flat_map(|it| diff.iter_changes(it)) {
            let sign = match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Insert => '+',
                ChangeTag::Delete => '-',
            };
            lines.push(Line::new(sign, &format!("  {}", change.value())));
        }
    }
    lines
}

/// A very long line without most of the start and the end that it shares with the other.
fn difference(line: &str, other: &str) -> String {
    if line.len().max(other.len()) <= 2 * WIDTH {
        return line.into();
    }
    let is_same = |(a, b): &(u8, u8)| a == b;
    let start = line.bytes().zip(other.bytes()).take_while(is_same).count();
    let ends = line.bytes().rev().zip(other.bytes().rev());
    let end = (line.len() - ends.take_while(is_same).count()).max(start);
    let start = line.floor_char_boundary(start.saturating_sub(CONTEXT_CHARACTERS));
    let end = line.floor_char_boundary(end + CONTEXT_CHARACTERS);
    let dots = |is_cut| if is_cut { "..." } else { "" };
    [dots(start > 0), &line[start..end], dots(end < line.len())].concat()
}

/// `key: value`, on one line if that fits.
fn entry(key: &str, value: &Value) -> Vec<String> {
    if let Some(text) = inline(value).filter(|text| fits(key, value, text)) {
        return vec![format!("{key}: {text}")];
    }
    let heading = format!("{key}:{}", if value.is_string() { " |" } else { "" });
    let inner = block(value).into_iter().map(|line| format!("  {line}"));
    [heading].into_iter().chain(inner).collect()
}

/// A scalar cannot be broken, however long it is.
fn fits(key: &str, value: &Value, text: &str) -> bool {
    key.len() + text.len() <= WIDTH || !value.is_object() && !value.is_array()
}

fn block(value: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    match value {
        Value::Object(map) if !map.is_empty() => {
            for (key, inner) in name_first(value) {
                lines.extend(entry(key, inner));
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                let own = match inline(item) {
                    Some(text) if fits("", item, &text) => vec![text],
                    _ => block(item),
                };
                for (position, line) in own.iter().enumerate() {
                    lines.push(format!("{} {line}", if position == 0 { '-' } else { ' ' }));
                }
            }
        }
        Value::String(text) if text.contains('\n') => lines.extend(text.lines().map(String::from)),
        other => lines.extend(inline(other)),
    }
    lines
}

fn name_first(mapping: &Value) -> Vec<(&String, &Value)> {
    let mut all = Vec::from_iter(entries(mapping).filter(|(_, value)| !value.is_null()));
    all.sort_by_key(|(key, _)| *key != "name");
    all
}

/// `None` if it holds a text of several lines.
fn inline(value: &Value) -> Option<String> {
    // Within brackets, these would be taken for structure.
    let inside = |value: &Value| match value {
        Value::String(text) if text.contains([',', '[', ']', '{', '}']) || text.contains(": ") => {
            inline(value).map(|_| value.to_string())
        }
        _ => inline(value),
    };
    match value {
        Value::String(text) if text.trim_end().contains('\n') => None,
        Value::String(text) if !text.is_empty() && text.trim() == text => Some(text.clone()),
        Value::Array(items) => {
            let items: Option<Vec<String>> = items.iter().map(inside).collect();
            Some(format!("[{}]", items?.join(", ")))
        }
        Value::Object(_) => {
            let mut parts = Vec::new();
            for (key, inner) in name_first(value) {
                parts.push(format!("{key}: {}", inside(inner)?));
            }
            Some(format!("{{{}}}", parts.join(", ")))
        }
        other => Some(other.to_string()),
    }
}
