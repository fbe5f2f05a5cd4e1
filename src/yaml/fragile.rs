//! The scalars that change when Helm 4 parses a document and prints it again, and a spelling for them
//! that does not.

use super::emit;
use super::nodes::{Parsed, Shape};

/// The document with those scalars in double quotes; `None` if it has none. The caller has to check
/// that the result means the same, since a scalar may have an anchor or a tag.
pub fn quote(parsed: &Parsed) -> Option<String> {
    let (mut text, mut copied) = (String::new(), 0);
    // Where the outermost collection in braces or brackets ends.
    let mut flow_end = 0;
    for (index, node) in parsed.nodes.iter().enumerate() {
        let source = &parsed.text[node.span.clone()];
        let replacement = match &node.shape {
            Shape::Mapping { flow: true } | Shape::Sequence { flow: true } => {
                flow_end = flow_end.max(node.after);
                continue;
            }
            // `{x: }` would come back with an empty string.
            Shape::Plain(plain) if plain.is_empty() && index < flow_end => " null".into(),
            Shape::Plain(string) | Shape::Text(string) if is_fragile(source, string) => {
                let line_break = if source.ends_with('\n') { "\n" } else { "" };
                emit::flow(&string.as_ref().into()) + line_break
            }
            _ => continue,
        };
        text.extend([&parsed.text[copied..node.span.start], &replacement]);
        copied = node.span.end;
    }
    (copied > 0).then(|| text + &parsed.text[copied..])
}

/// A folded block gains a blank line before each indented one. Any block may lose what it starts or
/// ends with.
fn is_fragile(source: &str, string: &str) -> bool {
    let header = source.lines().next().unwrap_or_default();
    let is_folded = header.contains('>') && !source.starts_with(['"', '\'']);
    let is_quoted = source.starts_with('"');
    !is_quoted
        && string.contains('\n')
        && (is_folded && string.trim_end_matches('\n').contains('\n')
            || string.starts_with(char::is_whitespace)
            || string.ends_with("\n\n"))
}
