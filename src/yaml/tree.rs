//! One parsed document, as the rest of becalm sees it.

use serde_json::Value;

use super::error::SyntaxError;
use super::nodes::{Anchors, Parsed, ROOT, Shape};
use super::parse::parse;
use super::{emit, fragile, restyle, splice};

#[derive(Debug)]
pub struct Tree<'a>(Parsed<'a>);

impl<'a> Tree<'a> {
    pub fn parse(text: &'a str) -> Result<Self, SyntaxError> {
        parse(text, &Anchors::new()).map(Self)
    }

    /// Null for an empty document.
    pub fn value(&self) -> Value {
        self.0.value()
    }

    /// Whether a key is written twice at the top or directly under `parent`.
    pub fn repeats_a_key(&self, parent: &str) -> bool {
        let parsed = &self.0;
        let repeats = |node: usize| {
            let mut seen = std::collections::HashSet::new();
            parsed.entries(node).any(|entry| !seen.insert(entry.key))
        };
        let is_mapping = |node: usize| {
            matches!(
                parsed.nodes.get(node).map(|it| &it.shape),
                Some(Shape::Mapping { .. })
            )
        };
        is_mapping(ROOT)
            && (repeats(ROOT)
                || parsed.entries(ROOT).any(|entry| {
                    entry.key == parent && is_mapping(entry.value_node) && repeats(entry.value_node)
                }))
    }

    /// The value with at least these of its top-level keys, which is quicker to build than all of it.
    pub fn excerpt(&self, keys: &[&str]) -> Value {
        let parsed = &self.0;
        let root = parsed.nodes.get(ROOT).map(|root| &root.shape);
        let is_mapping = matches!(root, Some(Shape::Mapping { .. }));
        // A merge key could bring in any of the keys.
        if !is_mapping
            || parsed
                .entries(ROOT)
                .any(|entry| parsed.is_merge(entry.key_node))
        {
            return self.value();
        }
        parsed
            .entries(ROOT)
            .filter(|entry| keys.contains(&entry.key.as_ref()))
            .map(|entry| (entry.key, parsed.value_at(entry.value_node)))
            .collect()
    }

    /// False if no key or other scalar of the document passes the test.
    pub fn may_hold(&self, test: impl Fn(&str) -> bool) -> bool {
        self.0.nodes.iter().any(|node| match &node.shape {
            Shape::Plain(text) | Shape::Text(text) => test(text),
            Shape::Opaque(_) => true,
            Shape::Mapping { .. } | Shape::Sequence { .. } | Shape::Alias(_) => false,
        })
    }

    /// The document's text, changed as little as possible to mean `wanted`; `None` if it already does.
    pub fn rewrite(&self, wanted: &Value) -> Result<Option<String>, SyntaxError> {
        splice::rewrite(&self.0, wanted)
    }

    /// The text with each string that differs from `wanted` overwritten in place, inside the quotes that it had. The
    /// result may not mean `wanted`, or even parse: it is a first draft for [`Tree::rewrite`].
    pub fn overwrite_strings(&self, wanted: &Value) -> String {
        restyle::overwrite_strings(&self.0, wanted)
    }
}

/// A document that means `value`, spelled so that Helm 4 can parse and print it without changing that.
pub fn without_fragile_scalars(text: &str, value: &Value) -> String {
    let quoted = Tree::parse(text).map(|tree| fragile::quote(&tree.0));
    match quoted {
        Ok(None) => text.into(),
        Ok(Some(quoted)) if Tree::parse(&quoted).is_ok_and(|tree| tree.value() == *value) => quoted,
        _ => emit::document(value),
    }
}
