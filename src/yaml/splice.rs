//! Turns a changed value into the smallest edits to the document that it came from.

use std::ops::Range;

use serde_json::{Map, Value};

use super::tree::{Entry, Shape, SyntaxError, Tree};
use super::{emit, scalar};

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
    Block,
    Flow,
}

impl Tree<'_> {
    /// The document's text, changed to mean `wanted`; `None` if it already does.
    ///
    /// The result is parsed again and compared. Where a splice does not come out right, the whole document is
    /// written anew under its leading comments.
    pub fn rewrite(&self, wanted: &Value) -> Result<Option<String>, SyntaxError> {
        let Some(root) = self.nodes.first() else {
            return Ok(None);
        };
        let mut edits = self.edits(wanted);
        self.expand_aliases(&mut edits);
        if edits.is_empty() {
            return Ok(None);
        }
        let means_wanted = |text: &String| {
            Tree::parse(text)
                .is_ok_and(|tree| !tree.nodes.is_empty() && tree.edits(wanted).is_empty())
        };
        let anew =
            || self.text[..self.line_start(root.span.start)].to_owned() + &emit::document(wanted);
        let text = self
            .apply(edits)
            .filter(means_wanted)
            .or_else(|| Some(anew()).filter(means_wanted));
        text.map(Some).ok_or_else(|| {
            SyntaxError::new("the edited document does not read back as intended", 0)
        })
    }

    fn edits(&self, wanted: &Value) -> Vec<Edit> {
        let mut edits = Vec::new();
        self.compare(0, wanted, Slot::Block, &mut edits);
        edits
    }

    fn compare(&self, index: usize, wanted: &Value, slot: Slot, edits: &mut Vec<Edit>) {
        let settled = match (&self.nodes[index].shape, wanted) {
            (Shape::Plain(text), Value::String(wanted)) => {
                text == wanted && scalar::typed(text).is_none()
            }
            (Shape::Text(text), Value::String(wanted)) => {
                text == wanted || self.edit_lines(index, text, wanted, edits)
            }
            (Shape::Mapping { flow }, Value::Object(wanted))
                if self.edit_mapping(index, *flow, wanted, edits) =>
            {
                true
            }
            (Shape::Sequence { flow }, Value::Array(wanted))
                if self.children(index).count() == wanted.len() =>
            {
                let slot = if *flow { Slot::Flow } else { Slot::Block };
                self.children(index)
                    .zip(wanted)
                    .for_each(|(item, wanted)| self.compare(item, wanted, slot, edits));
                true
            }
            _ => self.value_at(index) == *wanted,
        };
        if !settled {
            edits.push(self.replacement(index, wanted, slot));
        }
    }

    /// Edits a mapping key by key, unless it loses a key or has a merge key.
    fn edit_mapping(
        &self,
        index: usize,
        flow: bool,
        wanted: &Map<String, Value>,
        edits: &mut Vec<Edit>,
    ) -> bool {
        let mut entries: Vec<Entry> = self.entries(index).collect();
        let Some(first_key) = entries
            .first()
            .map(|entry| self.nodes[entry.key_node].span.start)
        else {
            return false;
        };
        // Of duplicate keys, the last counts.
        entries.sort_unstable_by(|a, b| a.key.cmp(&b.key).then(b.key_node.cmp(&a.key_node)));
        entries.dedup_by(|later, kept| later.key == kept.key);
        if entries
            .iter()
            .any(|entry| self.is_merge(entry.key_node) || !wanted.contains_key(entry.key.as_ref()))
        {
            return false;
        }
        let mut entries = entries.iter().peekable();
        for (key, value) in wanted {
            if let Some(entry) = entries.next_if(|entry| entry.key == *key) {
                let slot = if flow {
                    Slot::Flow
                } else {
                    Slot::AfterKey(entry.key_node)
                };
                self.compare(entry.value_node, value, slot, edits);
            } else if flow {
                let text = format!(
                    "{}: {}, ",
                    emit::flow(&key.as_str().into()),
                    emit::flow(value)
                );
                edits.push(Edit {
                    span: first_key..first_key,
                    text,
                });
            } else {
                let newline = self.newline_to(first_key);
                edits.push(Edit {
                    span: first_key..first_key,
                    text: emit::entry(key, value, &newline) + &newline,
                });
            }
        }
        true
    }

    /// Edits a literal block line by line, so that a script stays readable.
    fn edit_lines(&self, index: usize, old: &str, new: &str, edits: &mut Vec<Edit>) -> bool {
        let span = &self.nodes[index].span;
        let written = &self.text[span.clone()];
        if !written.starts_with('|') || old.split('\n').count() != new.split('\n').count() {
            return false;
        }
        let mut written_lines = written.split_inclusive('\n').scan(span.start, |end, line| {
            *end += line.len();
            Some((*end - line.len(), line.trim_end_matches(['\r', '\n'])))
        });
        written_lines.next();
        let changed = old
            .split('\n')
            .zip(new.split('\n'))
            .map(|lines| (lines, written_lines.next()));
        let line_edits =
            changed
                .filter(|((old, new), _)| old != new)
                .map(|((old, new), written)| {
                    let (start, line) = written?;
                    let indent = line.strip_suffix(old)?.len();
                    Some(Edit {
                        span: start + indent..start + line.len(),
                        text: new.to_owned(),
                    })
                });
        line_edits
            .collect::<Option<Vec<Edit>>>()
            .map(|found| edits.extend(found))
            .is_some()
    }

    fn replacement(&self, index: usize, wanted: &Value, slot: Slot) -> Edit {
        let span = self.nodes[index].span.clone();
        let text = match slot {
            Slot::AfterKey(key_node) => {
                let key = &self.nodes[key_node].span;
                let colon = self.text[key.end..]
                    .find(':')
                    .map_or(key.end, |gap| key.end + gap + 1);
                return Edit {
                    span: colon..span.end,
                    text: emit::after_colon(wanted, &self.newline_to(key.start)),
                };
            }
            _ if span.is_empty() => format!(" {}", emit::flow(wanted)),
            Slot::Block if matches!(self.nodes[index].shape, Shape::Mapping { flow: false }) => {
                emit::block(wanted, &self.newline_to(span.start))
            }
            Slot::Block | Slot::Flow => emit::flow(wanted),
        };
        Edit { span, text }
    }

    /// Spells out each alias whose anchor is edited or lies in another document, so that it keeps its value.
    fn expand_aliases(&self, edits: &mut Vec<Edit>) {
        edits.sort_by_key(|edit| (edit.span.start, edit.span.end));
        let first_reaching = |span: &Range<usize>| {
            edits.get(edits.partition_point(|edit| edit.span.end < span.start))
        };
        let is_edited = |span: &Range<usize>| {
            first_reaching(span).is_some_and(|edit| edit.span.start <= span.end)
        };
        let mut expansions = Vec::new();
        for (index, node) in self.nodes.iter().enumerate().skip(1) {
            let needed = match node.shape {
                Shape::Alias(target) => is_edited(&self.nodes[target].span),
                Shape::Opaque(_) => true,
                _ => false,
            };
            let replaced = || {
                first_reaching(&node.span).is_some_and(|edit| edit.span.contains(&node.span.start))
            };
            if needed && !replaced() {
                expansions.push(Edit {
                    span: node.span.clone(),
                    text: emit::flow(&self.value_at(index)),
                });
            }
        }
        edits.extend(expansions);
        edits.sort_by_key(|edit| (edit.span.start, edit.span.end));
    }

    /// `None` if edits overlap.
    fn apply(&self, edits: Vec<Edit>) -> Option<String> {
        let mut text = String::with_capacity(
            self.text.len() + edits.iter().map(|edit| edit.text.len()).sum::<usize>(),
        );
        let mut done = 0;
        for edit in edits {
            text.push_str(self.text.get(done..edit.span.start)?);
            text.push_str(&edit.text);
            done = edit.span.end;
        }
        text.push_str(self.text.get(done..)?);
        Some(text)
    }

    fn line_start(&self, offset: usize) -> usize {
        self.text[..offset].rfind('\n').map_or(0, |at| at + 1)
    }

    /// The document's kind of line break, and the indentation that reaches the column of `offset`.
    fn newline_to(&self, offset: usize) -> String {
        let crlf = self
            .text
            .split_once('\n')
            .is_some_and(|(first_line, _)| first_line.ends_with('\r'));
        let column = self.text[self.line_start(offset)..offset]
            .trim_start_matches('\u{feff}')
            .chars()
            .count();
        format!(
            "{}{:column$}",
            if crlf { "\r\n" } else { "\n" },
            "",
            column = column.min(usize::from(u16::MAX))
        )
    }
}
