//! Values as a tree of keys. A list is one value, as it is to Helm's merge.

use serde_json::Value;

use crate::yaml::path::{Path, entries};

/// The last key of a path.
pub fn name(path: &Path) -> &str {
    path.outward().next().unwrap_or_default()
}

/// Also if its value is null.
pub fn has(tree: &Value, path: &Path) -> bool {
    path.parent().get(tree).get(name(path)).is_some()
}

/// The paths above this one, innermost first and without the root.
pub fn ancestors(path: &Path) -> impl Iterator<Item = Path> {
    (1..path.0.len())
        .rev()
        .map(|length| Path(path.0[..length].to_vec()))
}

/// Every key, each before those inside it.
pub fn keys(tree: &Value) -> Vec<Path> {
    fn collect(value: &Value, path: &Path, found: &mut Vec<Path>) {
        for (key, child) in entries(value) {
            found.push(path.key(key));
            collect(child, &path.key(key), found);
        }
    }
    let mut found = Vec::new();
    collect(tree, &Path::default(), &mut found);
    found
}

/// The keys that hold something other than a mapping.
pub fn settings(tree: &Value) -> Vec<Path> {
    let mut paths = keys(tree);
    paths.retain(|path| !path.get(tree).is_object());
    paths
}

/// Whether the tree has this key, or replaces a mapping above it.
pub fn overrides(tree: &Value, path: &Path) -> bool {
    has(tree, path)
        || ancestors(path).any(|above| has(tree, &above) && !above.get(tree).is_object())
}

/// Helm's storage tells neither `1` from `1.0`, nor a null or an empty mapping from a missing key.
pub fn are_same(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| are_same(a, b))
        }
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) => {
            entries(ours).all(|(key, value)| are_same(value, &theirs[key]))
                && entries(theirs)
                    .all(|(key, value)| ours.get(key).is_some() || are_same(value, &Value::Null))
        }
        _ => ours == theirs,
    }
}
