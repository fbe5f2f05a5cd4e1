//! Turns a changed value into the smallest edits to the document that it came from.

use std::ops::Range;

use serde_json::{Map, Value};

use super::error::SyntaxError;
use super::nodes::{Anchors, Entry, Parsed, ROOT, Shape};
use super::parse::parse;
use super::{emit, scalar};

/// The widest padding that `format!` takes without a panic. An edit further right than this is indented wrongly, which
/// `rewrite` notices when it reads the result.
const MAX_COLUMN: usize = u16::MAX as usize;

/// Replaces a range of the original text.
#[derive(Debug)]
struct Edit {
    span: Range<usize>,
    text: String,
}

/// Where a node stands, which decides how a replacement is spelled.
#[derive(Clone, Copy)]
enum Slot {
    /// In a block mapping, after this key node.
    AfterKey(usize),
    /// At the root, or after a dash.
    Block,
    /// Inside `[...]` or `{...}`.
    Flow,
}

/// The document's text, changed to mean `wanted`; `None` if it already does.
///
/// The result is parsed again and compared. Where a splice does not come out right, the whole document is written anew
/// under its leading comments.
pub fn rewrite(parsed: &Parsed, wanted: &Value) -> Result<Option<String>, SyntaxError> {
    let Some(root) = parsed.nodes.get(ROOT) else {
        return Ok(None);
    };
    let mut edits = differences(parsed, wanted);
    expand_aliases(parsed, &mut edits);
    if edits.is_empty() {
        return Ok(None);
    }
    if let Some(spliced) = apply(parsed.text, edits)
        && means(&spliced, wanted)
    {
        return Ok(Some(spliced));
    }

    let comments = &parsed.text[..line_start(parsed.text, root.span.start)];
    let written_anew = comments.to_owned() + &emit::document(wanted);
    if means(&written_anew, wanted) {
        return Ok(Some(written_anew));
    }
    let problem = "the edited document does not read back as intended";
    Err(SyntaxError::new(problem, 0))
}

fn means(text: &str, wanted: &Value) -> bool {
    parse(text, &Anchors::new())
        .is_ok_and(|parsed| !parsed.nodes.is_empty() && differences(&parsed, wanted).is_empty())
}

fn differences(parsed: &Parsed, wanted: &Value) -> Vec<Edit> {
    let mut comparison = Comparison {
        parsed,
        edits: Vec::new(),
    };
    comparison.compare(ROOT, wanted, Slot::Block);
    comparison.edits
}

/// Walks a document and the wanted value side by side, and collects the edits that make them agree.
struct Comparison<'p> {
    parsed: &'p Parsed<'p>,
    edits: Vec<Edit>,
}

impl Comparison<'_> {
    fn compare(&mut self, index: usize, wanted: &Value, slot: Slot) {
        if !self.try_edit_inside(index, wanted) {
            self.edits.push(self.replacement(index, wanted, slot));
        }
    }

    /// Makes the node agree by edits to its parts, or by none. False if it has to be replaced as a whole.
    fn try_edit_inside(&mut self, index: usize, wanted: &Value) -> bool {
        let parsed = self.parsed;
        match (&parsed.nodes[index].shape, wanted) {
            (Shape::Plain(text), Value::String(wanted)) => {
                text == wanted && scalar::typed(text).is_none()
            }
            (Shape::Text(text), Value::String(wanted)) => {
                text == wanted || self.try_edit_lines(index, text, wanted)
            }
            (Shape::Mapping { flow }, Value::Object(entries)) => {
                self.try_edit_mapping(index, *flow, entries) || parsed.value_at(index) == *wanted
            }
            (Shape::Sequence { flow }, Value::Array(wanted))
                if parsed.children(index).count() == wanted.len() =>
            {
                let slot = if *flow { Slot::Flow } else { Slot::Block };
                for (item, wanted) in parsed.children(index).zip(wanted) {
                    self.compare(item, wanted, slot);
                }
                true
            }
            _ => parsed.value_at(index) == *wanted,
        }
    }

    /// Edits a mapping key by key. False if it is empty, loses a key or has a merge key.
    fn try_edit_mapping(&mut self, index: usize, flow: bool, wanted: &Map<String, Value>) -> bool {
        let parsed = self.parsed;
        let mut entries: Vec<Entry> = parsed.entries(index).collect();
        let Some(first) = entries.first() else {
            return false;
        };
        let first_key = parsed.nodes[first.key_node].span.start;

        // Sorted, the entries come in the order of `wanted`. Of duplicate keys, the last counts.
        entries.sort_unstable_by(|a, b| a.key.cmp(&b.key).then(b.key_node.cmp(&a.key_node)));
        entries.dedup_by(|later, kept| later.key == kept.key);
        for entry in &entries {
            if parsed.is_merge(entry.key_node) || !wanted.contains_key(entry.key.as_ref()) {
                return false;
            }
        }

        let mut entries = entries.iter().peekable();
        for (key, value) in wanted {
            match entries.next_if(|entry| entry.key == *key) {
                Some(entry) if flow => self.compare(entry.value_node, value, Slot::Flow),
                Some(entry) => {
                    self.compare(entry.value_node, value, Slot::AfterKey(entry.key_node));
                }
                None => self.insert_entry(first_key, flow, key, value),
            }
        }
        true
    }

    /// A new entry goes before the first, where the indentation is known and no comment or block scalar is in the way.
    fn insert_entry(&mut self, first_key: usize, flow: bool, key: &str, value: &Value) {
        let text = if flow {
            format!("{}: {}, ", emit::flow(&key.into()), emit::flow(value))
        } else {
            let newline = newline_to(self.parsed.text, first_key);
            emit::entry(key, value, &newline) + &newline
        };
        self.edits.push(Edit {
            span: first_key..first_key,
            text,
        });
    }

    /// Edits a `|` block line by line, so that a script stays readable. False if its lines do not pair up.
    fn try_edit_lines(&mut self, index: usize, old: &str, new: &str) -> bool {
        let span = &self.parsed.nodes[index].span;
        let written = &self.parsed.text[span.clone()];
        if !written.starts_with('|') || old.split('\n').count() != new.split('\n').count() {
            return false;
        }

        let mut written_lines = written.split_inclusive('\n');
        let header = written_lines.next().unwrap_or_default();
        let mut offset = span.start + header.len();
        let mut edits = Vec::new();
        for (old_line, new_line) in old.split('\n').zip(new.split('\n')) {
            let written_line = written_lines.next();
            if old_line != new_line {
                let Some(indent) = written_line
                    .and_then(|line| line.trim_end_matches(['\r', '\n']).strip_suffix(old_line))
                else {
                    return false;
                };
                let start = offset + indent.len();
                edits.push(Edit {
                    span: start..start + old_line.len(),
                    text: new_line.to_owned(),
                });
            }
            offset += written_line.map_or(0, str::len);
        }
        self.edits.append(&mut edits);
        true
    }

    fn replacement(&self, index: usize, wanted: &Value, slot: Slot) -> Edit {
        let document = self.parsed.text;
        let node = &self.parsed.nodes[index];
        let mut span = node.span.clone();
        let text = match slot {
            Slot::AfterKey(key_node) => {
                let key = &self.parsed.nodes[key_node].span;
                span.start = match document[key.end..].find(':') {
                    Some(gap) => key.end + gap + 1,
                    None => key.end,
                };
                emit::after_colon(wanted, &newline_to(document, key.start))
            }
            // Nothing is written here yet, not even the space after a dash or colon.
            _ if span.is_empty() => format!(" {}", emit::flow(wanted)),
            Slot::Block if matches!(node.shape, Shape::Mapping { flow: false }) => {
                emit::block(wanted, &newline_to(document, span.start))
            }
            Slot::Block | Slot::Flow => emit::flow(wanted),
        };
        Edit { span, text }
    }
}

/// Spells out each alias whose anchor is edited or lies in another document, so that it keeps its value. Leaves the
/// edits sorted.
fn expand_aliases(parsed: &Parsed, edits: &mut Vec<Edit>) {
    edits.sort_by_key(|edit| (edit.span.start, edit.span.end));
    let first_edit_from =
        |offset: usize| edits.get(edits.partition_point(|edit| edit.span.end < offset));

    let mut expansions = Vec::new();
    for (index, node) in parsed.nodes.iter().enumerate().skip(ROOT + 1) {
        let would_change = match node.shape {
            Shape::Alias(anchor) => {
                let anchored = &parsed.nodes[anchor].span;
                first_edit_from(anchored.start).is_some_and(|edit| edit.span.start <= anchored.end)
            }
            Shape::Opaque(_) => true,
            _ => false,
        };
        if !would_change {
            continue;
        }
        let start = node.span.start;
        let is_replaced = first_edit_from(start).is_some_and(|edit| edit.span.contains(&start));
        if !is_replaced {
            expansions.push(Edit {
                span: node.span.clone(),
                text: emit::flow(&parsed.value_at(index)),
            });
        }
    }
    edits.extend(expansions);
    edits.sort_by_key(|edit| (edit.span.start, edit.span.end));
}

/// `None` if edits overlap.
fn apply(original: &str, edits: Vec<Edit>) -> Option<String> {
    let added: usize = edits.iter().map(|edit| edit.text.len()).sum();
    let mut text = String::with_capacity(original.len() + added);
    let mut copied = 0;
    for edit in edits {
        text.push_str(original.get(copied..edit.span.start)?);
        text.push_str(&edit.text);
        copied = edit.span.end;
    }
    text.push_str(original.get(copied..)?);
    Some(text)
}

fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |at| at + 1)
}

/// The document's kind of line break, and the indentation that reaches the column of `offset`.
fn newline_to(text: &str, offset: usize) -> String {
    let line_break = match text.split_once('\n') {
        Some((first_line, _)) if first_line.ends_with('\r') => "\r\n",
        _ => "\n",
    };
    let before = text[line_start(text, offset)..offset].trim_start_matches('\u{feff}');
    let column = before.chars().count().min(MAX_COLUMN);
    format!("{line_break}{:column$}", "")
}
