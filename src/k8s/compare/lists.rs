//! Which item of one list corresponds to which item of another.

use serde_json::Value;

use crate::yaml::path::{Path, Step, items};

/// The lists that a patch merges item by item, each with the fields that may identify an item.
const MERGE_KEYS: [(&str, &[&str]); 11] = [
    ("containers", &["name"]),
    ("initContainers", &["name"]),
    ("env", &["name"]),
    ("volumes", &["name"]),
    ("imagePullSecrets", &["name"]),
    ("secrets", &["name"]),
    ("webhooks", &["name"]),
    ("volumeMounts", &["mountPath"]),
    ("hostAliases", &["ip"]),
    ("topologySpreadConstraints", &["topologyKey"]),
    ("ports", &["containerPort", "port"]),
];

/// The field by which a patch tells the items of this list apart, if the list is merged and they all have it.
pub fn merge_key(list_name: &str, list: &Value) -> Option<&'static str> {
    let (_, keys) = MERGE_KEYS.iter().find(|(name, _)| *name == list_name)?;
    let all_have = |key: &&str| items(list).all(|item| !item[*key].is_null());
    keys.iter().copied().find(all_have)
}

/// The item of a list that has the same value of the merge key, or null.
pub fn namesake<'l>(list: &'l Value, key: &str, item: &Value) -> &'l Value {
    let found = items(list).find(|other| other[key] == item[key]);
    found.unwrap_or(&Value::Null)
}

/// A value of the merge key that several items have, as a port does that is both TCP and UDP.
pub fn repeated<'l>(list: &'l Value, key: &str) -> Option<&'l Value> {
    let mut seen = std::collections::HashSet::new();
    let mut identities = items(list).map(|item| &item[key]);
    identities.find(|identity| !seen.insert(*identity))
}

/// The flag whose value this argument is, as in `--port=80` or `--port 80`.
fn flag_of(arguments: &Value, index: usize) -> Option<&str> {
    let own = arguments[index].as_str()?;
    if own.starts_with('-') {
        return own.split_once('=').map(|(flag, _)| flag);
    }
    let before = arguments[index.checked_sub(1)?].as_str()?;
    (before.starts_with('-') && !before.contains('=')).then_some(before)
}

/// Where in `theirs` this item of `ours` is: by name or by flag where it has one, else by position.
fn twin_index(ours: &Value, index: usize, theirs: &Value) -> Option<usize> {
    if let Some(flag) = flag_of(ours, index)
        && flag_of(theirs, index) != Some(flag)
    {
        let count = items(theirs).count();
        let by_flag = (0..count).find(|other| flag_of(theirs, *other) == Some(flag));
        return by_flag.or((count == items(ours).count()).then_some(index));
    }
    let (name, name_in_place) = (&ours[index]["name"], &theirs[index]["name"]);
    if name_in_place == name {
        return Some(index);
    }
    // The name itself may have changed, if nothing else about the list has.
    let is_renamed = || {
        items(ours).count() == items(theirs).count()
            && !items(ours).any(|own| own["name"] == *name_in_place)
    };
    let by_name = items(theirs).position(|item| !name.is_null() && item["name"] == *name);
    by_name.or_else(|| is_renamed().then_some(index))
}

/// The place in `other` that corresponds to `path` in `object`.
pub fn counterpart_path(object: &Value, path: &Path, other: &Value) -> Option<Path> {
    let (mut ours, mut theirs, mut found) = (object, other, Path::default());
    for step in &path.0 {
        let their_step;
        (ours, theirs, their_step) = match step {
            Step::Key(key) => (&ours[key], &theirs[key], step.clone()),
            Step::Index(index) => {
                let twin = twin_index(ours, *index, theirs)?;
                (&ours[index], &theirs[twin], Step::Index(twin))
            }
        };
        found.0.push(their_step);
    }
    Some(found)
}

/// What `other` has at the place that corresponds to `path` in `object`.
pub fn counterpart<'o>(object: &Value, path: &Path, other: &'o Value) -> &'o Value {
    counterpart_path(object, path, other).map_or(&Value::Null, |path| path.get(other))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_argument_goes_by_its_flag() {
        let old = json!(["--pass", "a", "--key=b", "run"]);
        let new = json!(["--log", "yes", "--pass", "c", "--key=d", "run"]);
        assert_eq!(
            [1, 3, 4].map(|index| twin_index(&new, index, &old)),
            [None, Some(1), Some(2)]
        );
    }
}
