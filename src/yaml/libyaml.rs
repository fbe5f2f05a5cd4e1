//! The full reader: libyaml, from which Kubernetes' own parser descends.

use std::collections::HashMap;
use std::ops::Range;

use base64::prelude::*;

use super::error::SyntaxError;
use super::events::{Event, Events, Kind};
use super::limits::{ALIAS_LIMIT_IN_WORDS, MAX_DEPTH, MAX_NODES, MAX_REPAIRS, alias_allowance};
use super::nodes::{Anchors, Node, Parsed, Shape};
use super::path::{entries, items};

/// How many bytes a node counts for against the limit on aliases, beside its text. Aliases to empty lists cost memory
/// too.
const NODE_WEIGHT: usize = 16;

/// In libyaml's message for an unknown escape. It has no error codes.
const UNKNOWN_ESCAPE: &str = "escape";

pub fn parse<'a>(text: &'a str, earlier: &Anchors) -> Result<Parsed<'a>, SyntaxError> {
    let body = text.trim_start_matches('\u{feff}');
    let skipped = text.len() - body.len();
    // Kubernetes ends every document with a line break, which a final block scalar then includes.
    let mut input = body.to_owned();
    if !input.ends_with('\n') {
        input.push('\n');
    }

    let mut result = build(text, &input, skipped, earlier);
    for _ in 0..MAX_REPAIRS {
        let Err(error) = &result else { break };
        let repaired = error.problem.contains(UNKNOWN_ESCAPE)
            && unescape_apostrophes(&mut input, error.offset - skipped);
        if !repaired {
            break;
        }
        result = build(text, &input, skipped, earlier);
    }
    result
}

/// Kubernetes accepts `\'` in double quotes and libyaml does not. Drops those backslashes from `at` to the end of
/// the string, and pads after it so that later offsets hold. False if there is no such escape at `at`.
fn unescape_apostrophes(input: &mut String, at: usize) -> bool {
    let rest = input.get(at..).unwrap_or_default();
    if !rest.starts_with("\\'") {
        return false;
    }
    let Some(quote) = closing_quote(rest) else {
        return false;
    };
    let length = quote + 1;
    // In `\\'` the backslash is itself escaped, and stays.
    let parts: Vec<String> = rest[..length]
        .split("\\\\")
        .map(|part| part.replace("\\'", "'"))
        .collect();
    let mut repaired = parts.join("\\\\");
    repaired += &" ".repeat(length - repaired.len());
    input.replace_range(at..at + length, &repaired);
    true
}

/// The offset of the first `"` that is not escaped.
fn closing_quote(text: &str) -> Option<usize> {
    let mut escaped = false;
    for (offset, byte) in text.bytes().enumerate() {
        if byte == b'"' && !escaped {
            return Some(offset);
        }
        escaped = byte == b'\\' && !escaped;
    }
    None
}

/// Parses `input`, which is `text` without its first `skipped` bytes.
fn build<'a>(
    text: &'a str,
    input: &str,
    skipped: usize,
    earlier: &Anchors,
) -> Result<Parsed<'a>, SyntaxError> {
    let locate = |offset: usize| text.floor_char_boundary(offset + skipped);
    let mut events = Events::new(input);
    let mut builder = Builder {
        parsed: Parsed::new(text, Vec::new()),
        earlier,
        open: Vec::new(),
        sizes: HashMap::new(),
        allowance: alias_allowance(text),
    };
    loop {
        let mut event = events
            .next()
            .map_err(|(problem, offset)| SyntaxError::new(problem, locate(offset)))?;
        event.span = locate(event.span.start)..locate(event.span.end);
        if event.kind == Kind::StreamEnd {
            return Ok(builder.parsed);
        }
        builder.accept(event)?;
    }
}

/// A node's size once its aliases are expanded.
#[derive(Clone, Copy, Default)]
struct Size {
    /// Roughly, in bytes.
    weight: usize,
    /// Its levels of nesting: 0 for a scalar.
    height: usize,
}

/// A collection whose end has not been read yet.
struct Open {
    index: usize,
    inside: Size,
}

struct Builder<'a, 'e> {
    parsed: Parsed<'a>,
    earlier: &'e Anchors,
    /// The collections that have not ended yet, each with the size of what it holds so far.
    open: Vec<Open>,
    /// The size of each finished node that an alias could name.
    sizes: HashMap<usize, Size>,
    /// How much more weight aliases may add.
    allowance: usize,
}

impl<'a> Builder<'a, '_> {
    fn accept(&mut self, event: Event) -> Result<(), SyntaxError> {
        let Event {
            kind,
            span,
            anchor,
            tag,
            text,
        } = event;
        let start = span.start;
        match kind {
            Kind::DocumentStart if !self.parsed.nodes.is_empty() => {
                return Err(SyntaxError::new(
                    "a second document starts without a `---` line",
                    start,
                ));
            }
            Kind::Start { mapping, flow } => {
                let shape = if mapping {
                    Shape::Mapping { flow }
                } else {
                    Shape::Sequence { flow }
                };
                let index = self.push(shape, span, anchor);
                self.open.push(Open {
                    index,
                    inside: Size::default(),
                });
            }
            Kind::End => self.close(span.end),
            Kind::Scalar { plain } => {
                let size = Size {
                    weight: NODE_WEIGHT + text.len(),
                    height: 0,
                };
                let written = self.parsed.text.get(span.clone()).unwrap_or_default();
                let span = start..start + written.trim_end_matches([' ', '\t', '\r', '\n']).len();
                let index = self.push(scalar(text, plain, tag.as_deref()), span, anchor);
                self.finish(index, size);
            }
            Kind::Alias => self.alias(&text, span)?,
            Kind::DocumentStart | Kind::StreamEnd | Kind::Other => {}
        }
        let height = self.open.last().map_or(0, |open| open.inside.height);
        if self.open.len() + height > MAX_DEPTH {
            return Err(SyntaxError::limit(
                format!("nesting is deeper than the limit of {MAX_DEPTH} levels"),
                start,
            ));
        }
        if self.parsed.nodes.len() > MAX_NODES {
            return Err(SyntaxError::limit(
                format!("a document has more than {MAX_NODES} keys and values"),
                start,
            ));
        }
        Ok(())
    }

    fn push(&mut self, shape: Shape<'a>, span: Range<usize>, anchor: Option<String>) -> usize {
        let index = self.parsed.nodes.len();
        self.parsed.nodes.push(Node {
            shape,
            span,
            after: index + 1,
        });
        if let Some(anchor) = anchor {
            self.parsed.anchors.insert(anchor, index);
        }
        index
    }

    fn close(&mut self, end: usize) {
        let Some(Open { index, inside }) = self.open.pop() else {
            return;
        };
        self.parsed.nodes[index].after = self.parsed.nodes.len();
        let flow = matches!(
            self.parsed.nodes[index].shape,
            Shape::Mapping { flow: true } | Shape::Sequence { flow: true }
        );
        // A block collection's own end mark lies past any comments that follow it.
        let end = match self.parsed.children(index).last() {
            Some(child) if !flow => self.parsed.nodes[child].span.end,
            _ => end,
        };
        self.parsed.nodes[index].span.end = end;
        self.finish(
            index,
            Size {
                weight: inside.weight + NODE_WEIGHT,
                height: inside.height + 1,
            },
        );
    }

    fn finish(&mut self, index: usize, size: Size) {
        if !self.parsed.anchors.is_empty() {
            self.sizes.insert(index, size);
        }
        if let Some(Open { inside: parent, .. }) = self.open.last_mut() {
            parent.weight += size.weight;
            parent.height = parent.height.max(size.height);
        }
    }

    fn alias(&mut self, name: &str, span: Range<usize>) -> Result<(), SyntaxError> {
        // The name stays out of messages: it may be an unquoted password that starts with a star.
        let error = |problem| SyntaxError::new(problem, span.start);
        let (shape, size) = if let Some(&target) = self.parsed.anchors.get(name) {
            let Some(size) = self.sizes.get(&target) else {
                return Err(error("an anchor contains itself"));
            };
            (Shape::Alias(target), *size)
        } else if let Some(value) = self.earlier.get(name) {
            (Shape::Opaque(Box::new(value.clone())), measure(value))
        } else {
            return Err(SyntaxError {
                dangling_alias: true,
                ..error("an alias names no anchor")
            });
        };
        if size.weight > self.allowance {
            let problem = format!("aliases expand past {ALIAS_LIMIT_IN_WORDS} the document's size");
            return Err(SyntaxError::limit(problem, span.start));
        }
        self.allowance -= size.weight;
        let index = self.push(shape, span, None);
        self.finish(index, size);
        Ok(())
    }
}

fn measure(value: &serde_json::Value) -> Size {
    let mut total = Size {
        weight: NODE_WEIGHT + value.as_str().map_or(0, str::len),
        height: 0,
    };
    let items = items(value).map(|item| ("", item));
    let entries = entries(value).map(|(key, item)| (key.as_str(), item));
    for (key, child) in items.chain(entries) {
        let size = measure(child);
        total.weight += key.len() + size.weight;
        total.height = total.height.max(size.height + 1);
    }
    total
}

fn scalar<'a>(text: String, plain: bool, tag: Option<&str>) -> Shape<'a> {
    match tag.map(|tag| tag.trim_start_matches("tag:yaml.org,2002:")) {
        None | Some("!") if plain => Shape::Plain(text.into()),
        Some("int" | "float" | "bool" | "null" | "merge") => Shape::Plain(text.into()),
        Some("binary") => match BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")) {
            Ok(bytes) => Shape::Text(String::from_utf8_lossy(&bytes).into_owned().into()),
            Err(_) => Shape::Text(text.into()),
        },
        _ => Shape::Text(text.into()),
    }
}
