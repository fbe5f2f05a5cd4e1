//! Changes strings without changing how they are quoted.

use serde_json::Value;

use super::nodes::{Parsed, ROOT, Shape};

pub fn overwrite_strings(parsed: &Parsed, wanted: &Value) -> String {
    let mut text = String::new();
    let mut copied = 0;
    // Nodes with the values wanted for them. The next in the document is on top.
    let mut stack = Vec::new();
    if !parsed.nodes.is_empty() {
        stack.push((ROOT, wanted));
    }
    while let Some((index, wanted)) = stack.pop() {
        let node = &parsed.nodes[index];
        let first_child = stack.len();
        match (&node.shape, wanted.as_str()) {
            (Shape::Mapping { .. }, _) => {
                for entry in parsed.entries(index) {
                    stack.push((entry.value_node, &wanted[entry.key.as_ref()]));
                }
            }
            (Shape::Sequence { .. }, _) => {
                for (position, item) in parsed.children(index).enumerate() {
                    stack.push((item, &wanted[position]));
                }
            }
            (Shape::Plain(old) | Shape::Text(old), Some(new))
                if old != new && !old.is_empty() && !new.contains('\n') =>
            {
                // A string that is written with escapes is not found, and stays.
                if let Some(offset) = parsed.text[node.span.clone()].rfind(old.as_ref()) {
                    let start = node.span.start + offset;
                    text.push_str(&parsed.text[copied..start]);
                    text.push_str(new);
                    copied = start + old.len();
                }
            }
            _ => {}
        }
        stack[first_child..].reverse();
    }
    text + &parsed.text[copied..]
}
