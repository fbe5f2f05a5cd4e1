//! One document as a flat list of nodes, each of which knows the bytes that it came from.
//!
//! A collection is followed by its descendants, and a key by its value. So `a: [1]` is four nodes: a mapping, `a`, a
//! sequence and `1`.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use serde_json::Value;

use super::scalar;

/// The index of the root. An empty document has no nodes at all.
pub const ROOT: usize = 0;

#[derive(Debug, PartialEq)]
pub enum Shape<'a> {
    /// A scalar whose text decides its type.
    Plain(Cow<'a, str>),
    /// A scalar that is a string whatever its text.
    Text(Cow<'a, str>),
    /// `flow` is true if it is written in braces, and for a sequence in brackets.
    Mapping {
        flow: bool,
    },
    Sequence {
        flow: bool,
    },
    /// With the index of the node that has the anchor.
    Alias(usize),
    /// A value that has no nodes here: an alias into another document, or JSON that YAML cannot read.
    Opaque(Box<Value>),
}

#[derive(Debug, PartialEq)]
pub struct Node<'a> {
    pub shape: Shape<'a>,
    pub span: Range<usize>,
    /// The index of the first node after this one's descendants.
    pub after: usize,
}

/// Anchors that earlier documents defined.
pub type Anchors = HashMap<String, Value>;

pub struct Entry<'t> {
    pub key: Cow<'t, str>,
    pub key_node: usize,
    pub value_node: usize,
}

#[derive(Debug)]
pub struct Parsed<'a> {
    pub text: &'a str,
    pub nodes: Vec<Node<'a>>,
    /// The node that each anchor stands on.
    pub anchors: HashMap<String, usize>,
}

impl<'a> Parsed<'a> {
    pub fn new(text: &'a str, nodes: Vec<Node<'a>>) -> Self {
        Self {
            text,
            nodes,
            anchors: HashMap::new(),
        }
    }

    pub fn value(&self) -> Value {
        if self.nodes.is_empty() {
            Value::Null
        } else {
            self.value_at(ROOT)
        }
    }

    pub fn value_at(&self, index: usize) -> Value {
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

    pub fn children(&self, index: usize) -> impl Iterator<Item = usize> {
        let end = self.nodes[index].after;
        let inside = move |child: usize| (child < end).then_some(child);
        std::iter::successors(inside(index + 1), move |child| {
            inside(self.nodes[*child].after)
        })
    }

    /// A mapping's entries as written, with duplicates and merge keys.
    pub fn entries(&self, index: usize) -> impl Iterator<Item = Entry<'_>> {
        self.children(index).step_by(2).map(|key_node| Entry {
            key: self.key(key_node),
            key_node,
            value_node: self.nodes[key_node].after,
        })
    }

    pub fn is_merge(&self, key_node: usize) -> bool {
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
        Value::Array(sources) => {
            for source in sources.into_iter().rev() {
                merge(map, source);
            }
        }
        _ => {}
    }
}
