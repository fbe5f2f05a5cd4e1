//! One document as a flat tree whose nodes know the bytes that they came from.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use serde_json::Value;

use super::{libyaml, quick, scalar};

pub const MAX_DEPTH: usize = 200;
/// Keys, values and collections in one document.
pub const MAX_NODES: usize = 4_000_000;

#[derive(Debug, PartialEq)]
pub struct SyntaxError {
    pub problem: String,
    /// A byte offset in the document.
    pub offset: usize,
    /// The cause is an alias whose anchor an earlier document may define.
    pub dangling_alias: bool,
    /// The text may be valid, but is more than becalm reads.
    pub past_limit: bool,
}

impl SyntaxError {
    pub(super) fn new(problem: impl Into<String>, offset: usize) -> Self {
        Self {
            problem: problem.into(),
            offset,
            dangling_alias: false,
            past_limit: false,
        }
    }

    pub(super) fn limit(problem: impl Into<String>, offset: usize) -> Self {
        Self {
            past_limit: true,
            ..Self::new(problem, offset)
        }
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Shape<'a> {
    /// A scalar whose text decides its type.
    Plain(Cow<'a, str>),
    /// A scalar that is a string whatever its text.
    Text(Cow<'a, str>),
    Mapping {
        flow: bool,
    },
    Sequence {
        flow: bool,
    },
    Alias(usize),
    /// A value that has no nodes here: an alias into another document, or JSON that YAML cannot read.
    Opaque(Box<Value>),
}

#[derive(Debug, PartialEq)]
pub(super) struct Node<'a> {
    pub shape: Shape<'a>,
    pub span: Range<usize>,
    /// The index of the first node after this one's descendants.
    pub after: usize,
}

/// Anchors that earlier documents defined.
pub(super) type Anchors = HashMap<String, Value>;

pub(super) struct Entry<'t> {
    pub key: Cow<'t, str>,
    pub key_node: usize,
    pub value_node: usize,
}

/// Nodes in document order; the root is the first, and an empty document has none.
#[derive(Debug, Default)]
pub struct Tree<'a> {
    pub(super) text: &'a str,
    pub(super) nodes: Vec<Node<'a>>,
    pub(super) anchors: HashMap<String, usize>,
}

impl<'a> Tree<'a> {
    pub fn parse(text: &'a str) -> Result<Self, SyntaxError> {
        Self::parse_after(text, &Anchors::new())
    }

    pub(super) fn parse_after(text: &'a str, earlier: &Anchors) -> Result<Self, SyntaxError> {
        if let Some(nodes) = quick::parse(text) {
            return Ok(Self {
                text,
                nodes,
                ..Self::default()
            });
        }
        libyaml::parse(text, earlier).or_else(|error| {
            let json = (!error.past_limit)
                .then(|| serde_json::from_str(text).ok())
                .flatten()
                .ok_or(error)?;
            let root = Node {
                shape: Shape::Opaque(json),
                span: 0..text.trim_end().len(),
                after: 1,
            };
            Ok(Self {
                text,
                nodes: vec![root],
                ..Self::default()
            })
        })
    }

    pub fn value(&self) -> Value {
        if self.nodes.is_empty() {
            Value::Null
        } else {
            self.value_at(0)
        }
    }

    /// The value with only these of its top-level keys, which is quicker to build.
    pub fn excerpt(&self, keys: &[&str]) -> Value {
        let mapping = matches!(
            self.nodes.first(),
            Some(Node {
                shape: Shape::Mapping { .. },
                ..
            })
        );
        if !mapping || self.entries(0).any(|entry| self.is_merge(entry.key_node)) {
            return self.value();
        }
        let chosen = self
            .entries(0)
            .filter(|entry| keys.contains(&entry.key.as_ref()));
        chosen
            .map(|entry| (entry.key, self.value_at(entry.value_node)))
            .collect()
    }

    /// False if no key or other scalar of the document passes the test.
    pub fn may_hold(&self, test: impl Fn(&str) -> bool) -> bool {
        self.nodes.iter().any(|node| match &node.shape {
            Shape::Plain(text) | Shape::Text(text) => test(text),
            shape => matches!(shape, Shape::Opaque(_)),
        })
    }

    pub(super) fn value_at(&self, index: usize) -> Value {
        match &self.nodes[index].shape {
            Shape::Plain(text) => scalar::typed(text).unwrap_or_else(|| text.as_ref().into()),
            Shape::Text(text) => text.as_ref().into(),
            Shape::Sequence { .. } => self
                .children(index)
                .map(|item| self.value_at(item))
                .collect(),
            Shape::Alias(target) => self.value_at(*target),
            Shape::Opaque(value) => (**value).clone(),
            Shape::Mapping { .. } => {
                let mut map = serde_json::Map::new();
                for entry in self.entries(index) {
                    let value = self.value_at(entry.value_node);
                    if self.is_merge(entry.key_node) {
                        merge(&mut map, value);
                    } else {
                        map.insert(entry.key.into_owned(), value);
                    }
                }
                Value::Object(map)
            }
        }
    }

    pub(super) fn children(&self, index: usize) -> impl Iterator<Item = usize> {
        let end = self.nodes[index].after;
        let inside = move |child: usize| (child < end).then_some(child);
        std::iter::successors(inside(index + 1), move |child| {
            inside(self.nodes[*child].after)
        })
    }

    /// A mapping's entries as written, with duplicates and merge keys.
    pub(super) fn entries(&self, index: usize) -> impl Iterator<Item = Entry<'_>> {
        self.children(index).step_by(2).map(|key_node| Entry {
            key: self.key(key_node),
            key_node,
            value_node: self.nodes[key_node].after,
        })
    }

    pub(super) fn is_merge(&self, key_node: usize) -> bool {
        matches!(&self.nodes[key_node].shape, Shape::Plain(key) if key == "<<")
    }

    fn key(&self, index: usize) -> Cow<'_, str> {
        match &self.nodes[index].shape {
            Shape::Text(key) => Cow::Borrowed(key),
            Shape::Plain(key) if scalar::typed(key).is_none() => Cow::Borrowed(key),
            _ => match self.value_at(index) {
                Value::String(key) => key.into(),
                other => other.to_string().into(),
            },
        }
    }
}

/// In Kubernetes a merge key overrides the keys before it, and of a list of mappings the first wins.
fn merge(map: &mut serde_json::Map<String, Value>, source: Value) {
    match source {
        Value::Object(entries) => map.extend(entries),
        Value::Array(sources) => sources
            .into_iter()
            .rev()
            .for_each(|source| merge(map, source)),
        _ => {}
    }
}
