//! Changes strings without changing how they are quoted.

use serde_json::Value;

use super::tree::{Shape, Tree};

impl Tree<'_> {
    /// The text with each string that differs from `wanted` overwritten in place. The result may not mean `wanted`,
    /// or even parse: it is a first draft for [`Tree::rewrite`].
    pub fn overwrite_strings(&self, wanted: &Value) -> String {
        let (mut text, mut done) = (String::new(), 0);
        let mut pending = Vec::from_iter((!self.nodes.is_empty()).then_some((0, wanted)));
        while let Some((index, wanted)) = pending.pop() {
            let (node, first_child) = (&self.nodes[index], pending.len());
            match (&node.shape, wanted.as_str()) {
                (Shape::Mapping { .. }, _) => pending.extend(
                    self.entries(index)
                        .map(|entry| (entry.value_node, &wanted[entry.key.as_ref()])),
                ),
                (Shape::Sequence { .. }, _) => pending.extend(
                    self.children(index)
                        .zip((0..).map(|position| &wanted[position])),
                ),
                (Shape::Plain(old) | Shape::Text(old), Some(new))
                    if old != new && !old.is_empty() && !new.contains('\n') =>
                {
                    if let Some(start) = self.text[node.span.clone()]
                        .rfind(old.as_ref())
                        .map(|at| node.span.start + at)
                    {
                        text.extend([&self.text[done..start], new]);
                        done = start + old.len();
                    }
                }
                _ => {}
            }
            pending[first_child..].reverse();
        }
        text + &self.text[done..]
    }
}
