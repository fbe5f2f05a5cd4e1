//! Lists of named items whose order varies, as from `range keys .Values.env`.

use serde_json::Value;

use crate::k8s::lists::counterpart;
use crate::yaml::path::{Path, Step, entries, items};

fn names(list: &Value) -> Option<Vec<&str>> {
    list.as_array()?
        .iter()
        .map(|item| item["name"].as_str())
        .collect()
}

fn is_reordering(ours: &Value, theirs: &Value) -> bool {
    let (Some(mut ours), Some(mut theirs)) = (names(ours), names(theirs)) else {
        return false;
    };
    let differs = ours != theirs;
    ours.sort_unstable();
    theirs.sort_unstable();
    differs && ours == theirs && ours.windows(2).all(|pair| pair[0] != pair[1])
}

/// The lists of `object` that `other` has with the same items in another order, the innermost first.
pub fn reordered(object: &Value, other: &Value) -> Vec<Path> {
    fn search(object: &Value, path: Path, other: &Value, found: &mut Vec<Path>) {
        let value = path.get(object);
        let steps = entries(value).map(|(key, child)| (Step::Key(key.clone()), child));
        for (step, child) in steps.chain(
            items(value)
                .enumerate()
                .map(|(index, item)| (Step::Index(index), item)),
        ) {
            if child.is_object() || child.is_array() {
                search(object, path.then(step), other, found);
            }
        }
        if value.is_array() && is_reordering(value, counterpart(object, &path, other)) {
            found.push(path);
        }
    }
    let mut found = Vec::new();
    if object != other {
        search(object, Path::default(), other, &mut found);
    }
    found
}

/// The list at `path`, in the order that `deployed` has it in.
pub fn as_deployed(object: &Value, path: &Path, deployed: &Value) -> Value {
    let order = names(counterpart(object, path, deployed)).unwrap_or_default();
    let mut list: Vec<Value> = items(path.get(object)).cloned().collect();
    list.sort_by_key(|item| order.iter().position(|name| item["name"] == *name));
    list.into()
}
