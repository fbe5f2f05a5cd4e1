//! What Helm will send for an object, so that preflight can send the same.

use serde_json::{Map, Value};

use super::repeats;
use crate::k8s::compare::lists;
use crate::k8s::{Object, immutable, marks};
use crate::release::Release;
use crate::yaml::path::entries;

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

/// What Helm's client-side update makes of the live object, before the server's defaults. For Kubernetes' own kinds
/// that is a three-way strategic merge; for others it only compares the two manifests.
pub fn client_side(stored: &Value, wanted: &Value, live: &Value) -> Value {
    if immutable::is_built_in(wanted) {
        return merge("", stored, wanted, live);
    }
    let mut patched = live.clone();
    json_patch::merge(&mut patched, &between(stored, wanted));
    patched
}

/// What the live value under `key` becomes: the wanted one, and whatever others added that was never stored.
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
        (Value::Array(ours), Value::Array(theirs)) => {
            if let Some(lists) = repeats::Lists::with_repeats(key, stored, wanted, live) {
                return lists.as_helm_merges();
            }
            let Some(identity) = lists::merge_key(key, wanted) else {
                return wanted.clone();
            };
            let same = |list, item| lists::namesake(list, identity, item);
            let merged = ours
                .iter()
                .map(|item| merge(key, same(stored, item), item, same(live, item)));
            let foreign = theirs
                .iter()
                .filter(|item| same(stored, item).is_null() && same(wanted, item).is_null());
            merged.chain(foreign.cloned()).collect()
        }
        _ => wanted.clone(),
    }
}

/// The JSON merge patch from one object to another.
pub fn between(from: &Value, to: &Value) -> Value {
    difference(from, to).unwrap_or_else(|| Map::new().into())
}

fn difference(from: &Value, to: &Value) -> Option<Value> {
    if !from.is_object() || !to.is_object() {
        return (from != to).then(|| to.clone());
    }
    let removed = entries(from)
        .filter(|(key, _)| to.get(key).is_none())
        .map(|(key, _)| (key.clone(), Value::Null));
    let changed =
        entries(to).filter_map(|(key, value)| Some((key.clone(), difference(&from[key], value)?)));
    let patch: Map<String, Value> = removed.chain(changed).collect();
    if patch.is_empty() {
        None
    } else {
        Some(patch.into())
    }
}
