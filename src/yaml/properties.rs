//! What must hold for any text. Each function panics if it does not.

use serde_json::{Value, json};

use super::path::{Step, leaves};
use super::tree::Anchors;
use super::{Tree, emit, libyaml, quick, split};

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
    let key = &text[..text.floor_char_boundary(100)];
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
    if !wanted.is_object() || places.is_empty() || places.iter().any(|(path, _)| path.0.len() > 100)
    {
        return;
    }
    let (path, old) = places[choice / 4 % places.len()].clone();
    let edited = old.as_str().unwrap_or_default().replacen('a', "a-1", 1);
    match (
        choice % 4,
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
