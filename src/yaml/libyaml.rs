//! The full parser: libyaml, from which Kubernetes' own parser descends. All unsafe code is in `events`.

use std::collections::HashMap;
use std::ops::Range;

use base64::prelude::*;

use super::tree::{Anchors, MAX_DEPTH, MAX_NODES, Node, Shape, SyntaxError, Tree};
use events::{Event, Events, Kind};

/// Aliases may add this much to a document, plus `ALIAS_FACTOR` times its own size.
const ALIAS_ALLOWANCE: usize = 1 << 20;
const ALIAS_FACTOR: usize = 20;
/// What a node counts for in that sum, beside its text.
const NODE_WEIGHT: usize = 16;

/// How many strings of one document may hold the escape `\'`, each of which costs another parse.
const MAX_REPAIRS: usize = 200;

pub fn parse<'a>(text: &'a str, earlier: &Anchors) -> Result<Tree<'a>, SyntaxError> {
    let body = text.trim_start_matches('\u{feff}');
    let skipped = text.len() - body.len();
    // Kubernetes ends every document with a line break, which a final block scalar then includes.
    let mut input = if body.ends_with('\n') {
        body.to_owned()
    } else {
        format!("{body}\n")
    };
    let mut result = build(text, &input, skipped, earlier);
    for _ in 0..MAX_REPAIRS {
        let Err(error) = &result else { break };
        if !error.problem.contains("escape")
            || unescape_apostrophes(&mut input, error.offset - skipped).is_none()
        {
            break;
        }
        result = build(text, &input, skipped, earlier);
    }
    result
}

/// Kubernetes accepts `\'` in double quotes and libyaml does not. Drops those backslashes from `at` to the end of
/// the string, and pads after it so that later offsets hold.
fn unescape_apostrophes(input: &mut String, at: usize) -> Option<()> {
    let rest = input.get(at..).filter(|rest| rest.starts_with("\\'"))?;
    let mut escaped = false;
    let length = 1 + rest.find(|character| {
        let closes = character == '"' && !escaped;
        escaped = character == '\\' && !escaped;
        closes
    })?;
    let parts: Vec<String> = rest[..length]
        .split("\\\\")
        .map(|part| part.replace("\\'", "'"))
        .collect();
    let repaired = parts.join("\\\\");
    input.replace_range(
        at..at + length,
        &(repaired.clone() + &" ".repeat(length - repaired.len())),
    );
    Some(())
}

/// Parses `input`, which is `text` without its first `skipped` bytes.
fn build<'a>(
    text: &'a str,
    input: &str,
    skipped: usize,
    earlier: &Anchors,
) -> Result<Tree<'a>, SyntaxError> {
    let locate = |offset: usize| text.floor_char_boundary(offset + skipped);
    let mut events = Events::new(input);
    let mut builder = Builder {
        tree: Tree {
            text,
            ..Tree::default()
        },
        earlier,
        open: Vec::new(),
        sizes: HashMap::new(),
        allowance: ALIAS_ALLOWANCE + ALIAS_FACTOR * text.len(),
    };
    loop {
        let mut event = events
            .next()
            .map_err(|(problem, offset)| SyntaxError::new(problem, locate(offset)))?;
        event.span = locate(event.span.start)..locate(event.span.end);
        if event.kind == Kind::StreamEnd {
            return Ok(builder.tree);
        }
        builder.accept(event)?;
    }
}

/// A node's weight and height once its aliases are expanded.
#[derive(Clone, Copy, Default)]
struct Size {
    weight: usize,
    height: usize,
}

struct Builder<'a, 'e> {
    tree: Tree<'a>,
    earlier: &'e Anchors,
    /// The collections that have not ended yet, each with the size of what it holds so far.
    open: Vec<(usize, Size)>,
    sizes: HashMap<usize, Size>,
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
            Kind::DocumentStart if !self.tree.nodes.is_empty() => {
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
                self.open.push((index, Size::default()));
            }
            Kind::End => self.close(span.end),
            Kind::Scalar { plain } => {
                let size = Size {
                    weight: NODE_WEIGHT + text.len(),
                    height: 0,
                };
                let written = self.tree.text.get(span.clone()).unwrap_or_default();
                let span = start..start + written.trim_end_matches([' ', '\t', '\r', '\n']).len();
                let index = self.push(scalar(text, plain, tag.as_deref()), span, anchor);
                self.finish(index, size);
            }
            Kind::Alias => self.alias(&text, span)?,
            Kind::DocumentStart | Kind::StreamEnd | Kind::Other => {}
        }
        let height = self.open.last().map_or(0, |(_, size)| size.height);
        if self.open.len() + height > MAX_DEPTH {
            return Err(SyntaxError::limit(
                format!("nesting is deeper than the limit of {MAX_DEPTH} levels"),
                start,
            ));
        }
        if self.tree.nodes.len() > MAX_NODES {
            return Err(SyntaxError::limit(
                format!("a document has more than {MAX_NODES} keys and values"),
                start,
            ));
        }
        Ok(())
    }

    fn push(&mut self, shape: Shape<'a>, span: Range<usize>, anchor: Option<String>) -> usize {
        let index = self.tree.nodes.len();
        self.tree.nodes.push(Node {
            shape,
            span,
            after: index + 1,
        });
        if let Some(anchor) = anchor {
            self.tree.anchors.insert(anchor, index);
        }
        index
    }

    fn close(&mut self, end: usize) {
        let Some((index, inside)) = self.open.pop() else {
            return;
        };
        self.tree.nodes[index].after = self.tree.nodes.len();
        let flow = matches!(
            self.tree.nodes[index].shape,
            Shape::Mapping { flow: true } | Shape::Sequence { flow: true }
        );
        // A block collection's own end mark lies past any comments that follow it.
        let last_child = self.tree.children(index).last().filter(|_| !flow);
        self.tree.nodes[index].span.end =
            last_child.map_or(end, |child| self.tree.nodes[child].span.end);
        self.finish(
            index,
            Size {
                weight: inside.weight + NODE_WEIGHT,
                height: inside.height + 1,
            },
        );
    }

    fn finish(&mut self, index: usize, size: Size) {
        if !self.tree.anchors.is_empty() {
            self.sizes.insert(index, size);
        }
        if let Some((_, parent)) = self.open.last_mut() {
            parent.weight += size.weight;
            parent.height = parent.height.max(size.height);
        }
    }

    fn alias(&mut self, name: &str, span: Range<usize>) -> Result<(), SyntaxError> {
        // The name stays out of messages: it may be an unquoted password that starts with a star.
        let error = |problem| SyntaxError::new(problem, span.start);
        let (shape, size) = if let Some(&target) = self.tree.anchors.get(name) {
            (
                Shape::Alias(target),
                *self
                    .sizes
                    .get(&target)
                    .ok_or_else(|| error("an anchor contains itself"))?,
            )
        } else if let Some(value) = self.earlier.get(name) {
            (Shape::Opaque(Box::new(value.clone())), measure(value))
        } else {
            return Err(SyntaxError {
                dangling_alias: true,
                ..error("an alias names no anchor")
            });
        };
        let past_limit = || {
            SyntaxError::limit(
                "aliases expand past 1 MiB plus 20 times the document's size",
                span.start,
            )
        };
        self.allowance = self
            .allowance
            .checked_sub(size.weight)
            .ok_or_else(past_limit)?;
        let index = self.push(shape, span, None);
        self.finish(index, size);
        Ok(())
    }
}

fn measure(value: &serde_json::Value) -> Size {
    let items = value.as_array().into_iter().flatten().map(|item| (0, item));
    let entries = value
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, item)| (key.len(), item));
    let own = Size {
        weight: NODE_WEIGHT + value.as_str().map_or(0, str::len),
        height: 0,
    };
    items.chain(entries).fold(own, |total, (key, item)| {
        let size = measure(item);
        Size {
            weight: total.weight + key + size.weight,
            height: total.height.max(size.height + 1),
        }
    })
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

#[allow(unsafe_code, clippy::unsafe_removed_from_name)]
mod events {
    use std::ffi::CStr;
    use std::marker::PhantomData;
    use std::mem::MaybeUninit;
    use std::ops::Range;

    use unsafe_libyaml as sys;

    #[derive(Clone, Copy, PartialEq)]
    pub enum Kind {
        DocumentStart,
        Start { mapping: bool, flow: bool },
        End,
        Scalar { plain: bool },
        Alias,
        StreamEnd,
        Other,
    }

    pub struct Event {
        pub kind: Kind,
        pub span: Range<usize>,
        pub anchor: Option<String>,
        pub tag: Option<String>,
        /// A scalar's value, or the anchor that an alias names.
        pub text: String,
    }

    pub struct Events<'a> {
        /// From `Box::into_raw`: the parser points at itself, so it must neither move nor be uniquely borrowed.
        parser: *mut sys::yaml_parser_t,
        input: PhantomData<&'a str>,
    }

    impl<'a> Events<'a> {
        pub fn new(input: &'a str) -> Self {
            let parser = Box::into_raw(Box::<sys::yaml_parser_t>::new_uninit()).cast();
            // SAFETY: initialisation writes the whole parser and cannot fail, and `input` outlives it.
            unsafe {
                let _ = sys::yaml_parser_initialize(parser);
                sys::yaml_parser_set_encoding(parser, sys::YAML_UTF8_ENCODING);
                sys::yaml_parser_set_input_string(parser, input.as_ptr(), input.len() as u64);
            }
            Self {
                parser,
                input: PhantomData,
            }
        }

        /// The next event, or the problem and its offset.
        pub fn next(&mut self) -> Result<Event, (String, usize)> {
            let mut raw = MaybeUninit::<sys::yaml_event_t>::uninit();
            // SAFETY: the parser is initialised. The event is read only on success, and deleted once copied.
            unsafe {
                if sys::yaml_parser_parse(self.parser, raw.as_mut_ptr()).fail {
                    let parser = &*self.parser;
                    let problem = string(parser.problem.cast()).unwrap_or_default();
                    return Err((
                        problem,
                        parser.problem_mark.index.max(parser.problem_offset) as usize,
                    ));
                }
                let event = copy(raw.assume_init_ref());
                sys::yaml_event_delete(raw.as_mut_ptr());
                Ok(event)
            }
        }
    }

    impl Drop for Events<'_> {
        fn drop(&mut self) {
            // SAFETY: the parser came from `new`, and nothing uses it after this.
            unsafe {
                sys::yaml_parser_delete(self.parser);
                drop(Box::from_raw(
                    self.parser.cast::<MaybeUninit<sys::yaml_parser_t>>(),
                ));
            }
        }
    }

    /// # Safety
    /// `raw` is a live event from the parser, so its type says which member of its union is set.
    unsafe fn copy(raw: &sys::yaml_event_t) -> Event {
        let span = raw.start_mark.index as usize..raw.end_mark.index as usize;
        let mut event = Event {
            kind: Kind::Other,
            span,
            anchor: None,
            tag: None,
            text: String::new(),
        };
        unsafe {
            match raw.type_ {
                sys::YAML_DOCUMENT_START_EVENT => event.kind = Kind::DocumentStart,
                sys::YAML_STREAM_END_EVENT => event.kind = Kind::StreamEnd,
                sys::YAML_MAPPING_END_EVENT | sys::YAML_SEQUENCE_END_EVENT => {
                    event.kind = Kind::End
                }
                sys::YAML_MAPPING_START_EVENT => {
                    let start = raw.data.mapping_start;
                    event.kind = Kind::Start {
                        mapping: true,
                        flow: start.style == sys::YAML_FLOW_MAPPING_STYLE,
                    };
                    event.anchor = string(start.anchor);
                }
                sys::YAML_SEQUENCE_START_EVENT => {
                    let start = raw.data.sequence_start;
                    event.kind = Kind::Start {
                        mapping: false,
                        flow: start.style == sys::YAML_FLOW_SEQUENCE_STYLE,
                    };
                    event.anchor = string(start.anchor);
                }
                sys::YAML_SCALAR_EVENT => {
                    let scalar = raw.data.scalar;
                    let bytes = std::slice::from_raw_parts(scalar.value, scalar.length as usize);
                    event.kind = Kind::Scalar {
                        plain: scalar.style == sys::YAML_PLAIN_SCALAR_STYLE,
                    };
                    event.text = String::from_utf8_lossy(bytes).into_owned();
                    event.anchor = string(scalar.anchor);
                    event.tag = string(scalar.tag);
                }
                sys::YAML_ALIAS_EVENT => {
                    event.kind = Kind::Alias;
                    event.text = string(raw.data.alias.anchor).unwrap_or_default();
                }
                _ => {}
            }
        }
        event
    }

    /// # Safety
    /// `pointer` is null or points at a NUL-terminated string.
    unsafe fn string(pointer: *const u8) -> Option<String> {
        (!pointer.is_null()).then(|| {
            unsafe { CStr::from_ptr(pointer.cast()) }
                .to_string_lossy()
                .into_owned()
        })
    }
}
