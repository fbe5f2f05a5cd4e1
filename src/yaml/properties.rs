//! What must hold for any text. Each function panics if it does not.

use serde_json::{Value, json};

use super::nodes::Anchors;
use super::path::{Step, leaves};
use super::stream::split;
use super::tree::Tree;
use super::{emit, libyaml, quick};

/// YAML limits the length of a key, and escapes can make one several times longer.
const MAX_KEY_BYTES: usize = 100;
/// An edit adds levels of nesting, which must not take a document past the limit.
const MAX_EDITED_DEPTH: usize = 100;
/// Removing a key, adding an entry or item, editing a string, and replacing a scalar by a mapping.
const KINDS_OF_EDIT: usize = 4;

/// The documents are the stream, and none holds a separator.
pub fn splitter(stream: &str) {
    let Ok(documents) = split(stream) else { return };
    let mut joined = String::new();
    for document in documents {
        joined.push_str(document.separator);
        assert_eq!(document.offset, joined.len());
        assert!(!document.text.contains("\n---"));
        joined.push_str(document.text);
    }
    assert_eq!(joined, stream);
}

/// The text as a key, as a string and as whatever it means unquoted reads back as it was written.
pub fn scalar(text: &str) {
    let key = &text[..text.floor_char_boundary(MAX_KEY_BYTES)];
    let value = json!({key: [text, super::scalar::typed(text)]});
    for written in [emit::document(&value), emit::flow(&value)] {
        assert_eq!(
            libyaml::parse(&written, &Anchors::new()).map(|tree| tree.value()),
            Ok(value.clone())
        );
    }
}

/// The quick reader agrees with libyaml, or declines.
pub fn quick_reader(text: &str) {
    if let Some(nodes) = quick::parse(text) {
        assert_eq!(
            libyaml::parse(text, &Anchors::new()).map(|tree| tree.nodes),
            Ok(nodes),
            "{text}"
        );
    }
}

/// A rewritten document means the input plus the change. The text's bytes choose the change.
pub fn splice(text: &str) {
    let Ok(tree) = Tree::parse(text) else { return };
    let mut wanted = tree.value();
    let choice: usize = text.bytes().map(usize::from).sum();
    let places = leaves(&wanted);
    if !wanted.is_object()
        || places.is_empty()
        || places
            .iter()
            .any(|(path, _)| path.0.len() > MAX_EDITED_DEPTH)
    {
        return;
    }
    let (path, old) = places[choice / KINDS_OF_EDIT % places.len()].clone();
    let edited = old.as_str().unwrap_or_default().replacen('a', "a-1", 1);
    match (
        choice % KINDS_OF_EDIT,
        path.0.last(),
        path.parent().get_mut(&mut wanted),
    ) {
        (0, Some(Step::Key(key)), Some(Value::Object(parent))) => drop(parent.remove(key)),
        (1, _, Some(Value::Object(parent))) => {
            drop(parent.insert("added".into(), json!({"on": ["1e3"]})))
        }
        (1, _, Some(Value::Array(parent))) => parent.push("added".into()),
        (2, ..) => path.set(&mut wanted, edited.into()),
        _ => path.set(&mut wanted, json!({"a": "b\n"})),
    }
    // A refusal is safe. Keys too long to be written again are one cause.
    if let Ok(rewritten) = tree.rewrite(&wanted) {
        assert_eq!(
            Tree::parse(rewritten.as_deref().unwrap_or(text)).map(|tree| tree.value()),
            Ok(wanted)
        );
    }
}
