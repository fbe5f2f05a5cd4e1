//! Who has set a field of a live object, by its `managedFields`.

use serde_json::Value;

use super::Object;
use crate::yaml::path::{Path, Step, entries, items};

/// The managers that own this field, or a part of it.
pub fn of<'v>(live: &'v Value, path: &Path) -> Vec<&'v str> {
    items(&live.metadata()["managedFields"])
        .filter(|entry| owned(&entry["fieldsV1"], live, &path.0).is_some())
        .map(|entry| entry.text("manager"))
        .collect()
}

/// Only those that own it as one value. A mapping whose entries have owners of their own has none.
pub fn of_whole<'v>(live: &'v Value, path: &Path) -> Vec<&'v str> {
    items(&live.metadata()["managedFields"])
        .filter(|entry| owned(&entry["fieldsV1"], live, &path.0).is_some_and(is_whole))
        .map(|entry| entry.text("manager"))
        .collect()
}

fn is_whole(fields: &Value) -> bool {
    entries(fields).next().is_none()
}

/// Helm goes by the name of its program, such as `helm3`. The server makes up `before-first-apply` for earlier writers.
pub fn is_helm(manager: &str) -> bool {
    let manager = manager.to_lowercase();
    manager.contains("helm") || ["becalm", "before-first-apply"].contains(&manager.as_str())
}

/// In `fields`, `f:image` is a field and `k:{"name":"web"}` an item of a list. An empty mapping stands for a whole value.
fn owned<'f>(fields: &'f Value, value: &Value, steps: &[Step]) -> Option<&'f Value> {
    let Some((step, rest)) = steps.split_first() else {
        return Some(fields);
    };
    let (inner_fields, inner_value) = match step {
        Step::Key(key) => (fields.get(format!("f:{key}")), &value[key]),
        Step::Index(index) => {
            let found = entries(fields).find(|(key, _)| names_item(key, &value[index]));
            (found.map(|(_, inner)| inner), &value[index])
        }
    };
    match inner_fields? {
        inner if is_whole(inner) => Some(inner),
        inner => owned(inner, inner_value, rest),
    }
}

fn names_item(key: &str, item: &Value) -> bool {
    let keys = key.strip_prefix("k:").map(serde_json::from_str::<Value>);
    matches!(keys, Some(Ok(keys)) if entries(&keys).all(|(key, value)| item[key] == *value))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_item_is_found_by_its_keys_and_a_whole_list_covers_its_parts() {
        let owning = |manager: &str, name: &str, field: &str| {
            let item = format!("k:{}", json!({"name": name}));
            json!({"manager": manager, "fieldsV1": {"f:containers": {item: {field: {}}}}})
        };
        let live = json!({
            "metadata": {"managedFields": [owning("helm", "a", "f:args"), owning("kubectl-edit", "b", "f:args")]},
            "containers": [{"name": "a", "args": ["x"]}, {"name": "b", "args": ["y"], "image": "z"}],
        });
        let second = Path::keys(["containers"]).then(Step::Index(1));
        let argument = second.key("args").then(Step::Index(0));
        assert_eq!(of(&live, &argument), ["kubectl-edit"]);
        assert_eq!(of(&live, &second.key("image")), [""; 0]);
    }
}
