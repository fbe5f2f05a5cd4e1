//! Takes out of an object what Helm would trip over. Nothing in here changes what the object means.

use serde_json::Value;

use crate::k8s::compare::lists;
use crate::k8s::marks;
use crate::yaml::path::{Path, Step, entries, leaves};

/// For an object that a chart prints whole from `lookup`. Server-side apply refuses these fields, or takes them for a
/// precondition.
pub fn drop_server_metadata(object: &mut Value) {
    if let Some(Value::Object(metadata)) = object.get_mut("metadata")
        && metadata.get("managedFields").is_some_and(Value::is_array)
    {
        metadata.retain(|key, _| !marks::SERVER_METADATA.contains(&key.as_str()));
    }
}

/// The rules of an aggregated role are the controller's, and may change during the very deploy. Under server-side apply,
/// any that the manifest states would be a conflict.
pub fn drop_aggregated_rules(object: &mut Value) {
    let is_aggregated = object["kind"] == "ClusterRole" && object["aggregationRule"].is_object();
    if is_aggregated && let Some(fields) = object.as_object_mut() {
        fields.remove("rules");
    }
}

/// In a label, an annotation or config, the server stores a null as an empty string. Helm's next patch would take the
/// same null for "remove it", which restarts pods, or is refused.
pub fn spell_out_empty_strings(object: &mut Value, live: &Value) {
    let mut paths: Vec<Path> = Vec::new();
    for (path, value) in leaves(live) {
        if *value == ""
            && let Some(path) = lists::counterpart_path(live, &path, object)
            && let Some(Step::Key(key)) = path.0.last()
            && path
                .parent()
                .get(object)
                .get(key)
                .is_some_and(Value::is_null)
        {
            paths.push(path);
        }
    }
    // Helm's patch would remove the key from `stringData`, and so leave the old value in `data`.
    for (key, value) in entries(&object["stringData"]) {
        if value.is_null() && live["data"].get(key).is_some() {
            paths.push(Path::keys(["stringData", key]));
        }
    }
    for path in paths {
        path.set(object, "".into());
    }
}
