//! What Helm will send for an object, so that preflight can send the same.

use serde_json::{Map, Value};

use super::Release;
use super::diff::with_plain_content;
use crate::k8s::{Object, immutable, lists, marks};
use crate::yaml::path::{entries, items};

/// Mappings that a patch leaves with only the keys that the chart sets.
const RETAIN_KEYS: [&str; 2] = ["strategy", "volumes"];

/// The object with the marks of ownership that Helm adds.
pub fn as_sent(object: &Value, release: &Release) -> Value {
    let mut sent = object.clone();
    sent.remove_metadata("annotations", marks::HELM_FILENAME);
    sent.set_label(marks::MANAGED_BY, "Helm");
    sent.annotate(marks::RELEASE_NAME, &release.name);
    sent.annotate(marks::RELEASE_NAMESPACE, &release.namespace);
    sent
}

/// How many of the object's values the live one has, and how many it lacks.
pub fn agreement(object: &Value, live: &Value) -> (usize, usize) {
    fn count(ours: &Value, theirs: &Value) -> (usize, usize) {
        let children = entries(ours)
            .map(|(key, child)| (child, &theirs[key]))
            .chain(
                items(ours)
                    .enumerate()
                    .map(|(index, item)| (item, &theirs[index])),
            );
        let own = match ours {
            Value::Null | Value::Object(_) | Value::Array(_) => (0, 0),
            _ => (usize::from(ours == theirs), usize::from(ours != theirs)),
        };
        children
            .map(|(ours, theirs)| count(ours, theirs))
            .fold(own, |sum, part| (sum.0 + part.0, sum.1 + part.1))
    }
    count(&with_plain_content(object), &with_plain_content(live))
}

/// Whether sending the object again is sure to leave the live one as it is. A null clears what the server filled in,
/// and a list may replace a longer one.
pub fn is_in_place(object: &Value, live: &Value) -> bool {
    fn fits(ours: &Value, theirs: &Value) -> bool {
        match ours {
            Value::Object(map) => map.iter().all(|(key, child)| fits(child, &theirs[key])),
            Value::Array(list) => {
                list.len() == items(theirs).count()
                    && list.iter().zip(items(theirs)).all(|(a, b)| fits(a, b))
            }
            _ => ours == theirs,
        }
    }
    fits(&with_plain_content(object), &with_plain_content(live))
}

/// A JSON merge patch with the effect of Helm's client-side update. For Kubernetes' own kinds that is a three-way
/// strategic merge; for others it only compares the two manifests.
pub fn client_side(stored: &Value, wanted: &Value, live: &Value) -> Value {
    let patch = if immutable::is_built_in(wanted) {
        between(live, &merge("", stored, wanted, live))
    } else {
        between(stored, wanted)
    };
    patch.unwrap_or_else(|| Map::new().into())
}

fn merge(key: &str, stored: &Value, wanted: &Value, live: &Value) -> Value {
    match (wanted, live) {
        (Value::Object(ours), Value::Object(theirs)) => {
            let is_foreign = |name: &String| {
                stored.get(name).is_none() && !(RETAIN_KEYS.contains(&key) && stored != wanted)
            };
            let foreign = theirs
                .iter()
                .filter(|(name, _)| is_foreign(name))
                .map(|(name, value)| (name.clone(), value.clone()));
            foreign
                .chain(ours.iter().map(|(name, value)| {
                    (name.clone(), merge(name, &stored[name], value, &live[name]))
                }))
                .collect()
        }
        (Value::Array(ours), Value::Array(theirs)) => match lists::merge_key(key, wanted) {
            Some(identity) => {
                let same = |list: &Value, item: &Value| {
                    items(list)
                        .find(|other| other[identity] == item[identity])
                        .cloned()
                        .unwrap_or_default()
                };
                let merged = ours
                    .iter()
                    .map(|item| merge(key, &same(stored, item), item, &same(live, item)));
                let foreign = theirs
                    .iter()
                    .filter(|item| same(stored, item).is_null() && same(wanted, item).is_null());
                merged.chain(foreign.cloned()).collect()
            }
            None => wanted.clone(),
        },
        _ => wanted.clone(),
    }
}

/// `None` if there is no difference.
fn between(from: &Value, to: &Value) -> Option<Value> {
    if !from.is_object() || !to.is_object() {
        return (from != to).then(|| to.clone());
    }
    let removed = entries(from)
        .filter(|(key, _)| to.get(key).is_none())
        .map(|(key, _)| (key.clone(), Value::Null));
    let changed =
        entries(to).filter_map(|(key, value)| Some((key.clone(), between(&from[key], value)?)));
    Some(removed.chain(changed).collect::<Map<_, _>>())
        .filter(|patch| !patch.is_empty())
        .map(Value::Object)
}
