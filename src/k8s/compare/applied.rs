//! Works out what a live object was last given, where no Helm release has stored that.
//!
//! ```text
//! rendered   containers: [{name: web, image: app:2}]
//! live       containers: [{name: web, image: app:1, imagePullPolicy: IfNotPresent, tty: true}]
//! applied    containers: [{name: web, image: app:1, tty: true}]
//! ```
//!
//! The render says which fields matter. Of the others, only those count that an apply has *claimed*, in kubectl's
//! annotation or in `managedFields`. The rest are the server's defaults, or belong to other controllers.

use serde_json::{Map, Value};

use crate::k8s::{Object, config};
use crate::yaml::path::{Path, entries, items};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// Argo CD may overwrite it, to mark the objects of an application.
pub const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";

/// The keys at or under which the server spells a number in its own way: `0.5` becomes `500m`.
const QUANTITY_KEYS: [&str; 4] = ["limits", "requests", "sizeLimit", "divisor"];
const QUANTITY_SUFFIXES: [(&str, f64); 13] = [
    ("Ki", 1024.0),
    ("Mi", (1u64 << 20) as f64),
    ("Gi", (1u64 << 30) as f64),
    ("Ti", (1u64 << 40) as f64),
    ("Pi", (1u64 << 50) as f64),
    ("n", 1e-9),
    ("u", 1e-6),
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
];
/// What the server makes of a pod's field that is given as null, `""` or 0, in JSON.
const DEFAULTS: [(&str, &str); 15] = [
    ("defaultMode", "420"),
    ("dnsPolicy", r#""ClusterFirst""#),
    ("failureThreshold", "3"),
    ("imagePullPolicy", r#""Always""#),
    ("imagePullPolicy", r#""IfNotPresent""#),
    ("periodSeconds", "10"),
    ("protocol", r#""TCP""#),
    ("restartPolicy", r#""Always""#),
    ("schedulerName", r#""default-scheduler""#),
    ("scheme", r#""HTTP""#),
    ("successThreshold", "1"),
    ("terminationGracePeriodSeconds", "30"),
    ("terminationMessagePath", r#""/dev/termination-log""#),
    ("terminationMessagePolicy", r#""File""#),
    ("timeoutSeconds", "1"),
];
/// Far below the smallest step of a quantity, and above the error of a float.
const ROUNDING: f64 = 1e-14;

/// The live object in the shape and spelling of the rendered one.
pub fn as_applied(rendered: &Value, live: &Value) -> Value {
    let claimed = claims(live);
    let mut applied = project(rendered, live, &claimed, Number::Plain);
    if !applied.is_object() {
        return applied;
    }
    applied["metadata"] = metadata(rendered, live);
    if rendered.get("status").is_none() {
        remove(&mut applied, "status");
    }
    if rendered.known_kind().is_config() {
        copy_content(rendered, live, &claimed, &mut applied);
    }
    applied
}

fn remove(object: &mut Value, key: &str) {
    if let Some(fields) = object.as_object_mut() {
        fields.remove(key);
    }
}

/// Tools add labels and annotations of their own on the way to the cluster, so a claim says nothing here.
fn metadata(rendered: &Value, live: &Value) -> Value {
    let mut metadata = project(
        rendered.metadata(),
        live.metadata(),
        &Value::Null,
        Number::Plain,
    );
    if !rendered.metadata()["namespace"].is_null() {
        Path::keys(["namespace"]).set(&mut metadata, rendered.metadata()["namespace"].clone());
    }
    if let Some(instance) = rendered.label(INSTANCE_LABEL) {
        Path::keys(["labels", INSTANCE_LABEL]).set(&mut metadata, instance.into());
    }
    metadata
}

/// A live Secret has only `data`, whichever section it was given a key in.
fn copy_content(rendered: &Value, live: &Value, claimed: &Value, applied: &mut Value) {
    let (wanted, kind) = (config::content(rendered), rendered.known_kind());
    for section in config::SECTIONS {
        remove(applied, section);
        // A key whose value is null never reaches the cluster.
        for (key, _) in entries(&rendered[section]).filter(|(_, value)| value.is_null()) {
            Path::keys([section, key]).set(applied, Value::Null);
        }
    }
    for (key, bytes) in config::content(live) {
        let has_key = |object: &Value| {
            let mut sections = config::SECTIONS.into_iter();
            sections.rfind(|section| object[section].get(key).is_some())
        };
        let Some(section) = has_key(rendered).or(has_key(claimed)) else {
            continue;
        };
        let value = if wanted.get(key) == Some(&bytes) {
            rendered[section][key].clone()
        } else if config::is_encoded(kind, section) {
            config::encode_bytes(&bytes).into()
        } else {
            String::from_utf8_lossy(&bytes).into()
        };
        Path::keys([section, key]).set(applied, value);
    }
}

/// What the last apply has set. Under server-side apply only the keys are known, and each leaf is an empty mapping.
fn claims(live: &Value) -> Value {
    let mut fields = Value::Null;
    for manager in items(&live.metadata()["managedFields"]) {
        let is_apply = manager["operation"] == "Apply" && manager["subresource"].is_null();
        if is_apply && manager["fieldsV1"].is_object() {
            json_patch::merge(&mut fields, &manager["fieldsV1"]);
        }
    }
    if !fields.is_null() {
        return shape_of(&fields);
    }
    last_applied(live)
}

/// What a client-side apply has noted on the object, or null.
pub fn last_applied(live: &Value) -> Value {
    let annotation = live.annotation(LAST_APPLIED).unwrap_or_default();
    serde_json::from_str(annotation).unwrap_or_default()
}

/// In `fieldsV1`, `f:image` is a field and `k:{"name":"web"}` is an item of a list.
fn shape_of(fields: &Value) -> Value {
    let (mut mapping, mut list) = (Map::new(), Vec::new());
    for (key, inner) in entries(fields) {
        if let Some(field) = key.strip_prefix("f:") {
            mapping.insert(field.into(), shape_of(inner));
        } else if let Some(item) = key.strip_prefix("k:")
            && let Ok(item) = serde_json::from_str::<Value>(item)
            && item["name"].is_string()
        {
            let mut shape = shape_of(inner);
            Path::keys(["name"]).set(&mut shape, item["name"].clone());
            list.push(shape);
        }
    }
    if list.is_empty() {
        mapping.into()
    } else {
        list.into()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Number {
    Plain,
    Quantity,
}

fn project(rendered: &Value, live: &Value, claimed: &Value, number: Number) -> Value {
    match live {
        // What differs then is not the chart's doing. An admission webhook may have changed an image.
        _ if claimed == rendered && !rendered.is_object() && !rendered.is_null() => {
            rendered.clone()
        }
        Value::Object(_) => project_mapping(rendered, live, claimed, number),
        Value::Array(_) if rendered.is_array() => project_list(rendered, live, claimed),
        _ if number == Number::Quantity && is_same_quantity(rendered, live) => rendered.clone(),
        _ => live.clone(),
    }
}

fn project_mapping(rendered: &Value, live: &Value, claimed: &Value, number: Number) -> Value {
    let mut mapping = Map::new();
    for (key, value) in entries(live) {
        let number = if QUANTITY_KEYS.contains(&key.as_str()) {
            Number::Quantity
        } else {
            number
        };
        let (wanted, claim) = (&rendered[key], &claimed[key]);
        let is_own = !wanted.is_null() || !claim.is_null() || key.starts_with("becalm/");
        if rendered.get(key).is_some() && is_default_for(key, wanted, value) {
            mapping.insert(key.clone(), wanted.clone());
        } else if is_own && wanted.is_null() && entries(claim).next().is_none() {
            // A claim without parts is on the whole value.
            mapping.insert(key.clone(), value.clone());
        } else if is_own {
            mapping.insert(key.clone(), project(wanted, value, claim, number));
        } else if ["metadata", "labels", "annotations"].contains(&key.as_str()) {
            // These may hold becalm's marks.
            let marks = project(wanted, value, claim, number);
            if entries(&marks).next().is_some() {
                mapping.insert(key.clone(), marks);
            }
        }
    }
    for (key, wanted) in entries(rendered) {
        let is_dropped = live.get(key).is_none() && is_zero(wanted);
        if is_dropped || wanted.is_null() && !mapping.contains_key(key) {
            mapping.insert(key.clone(), wanted.clone());
        }
    }
    mapping.into()
}

/// Items go by their names, or by their positions where those do not tell them apart.
fn project_list(rendered: &Value, live: &Value, claimed: &Value) -> Value {
    let named = |list: &Value, name: &Value| items(list).filter(|it| it["name"] == *name).count();
    let mut list = Vec::new();
    for (position, item) in items(live).enumerate() {
        let name = &item["name"];
        let goes_by_name = name.is_string() && named(live, name) == 1;
        let counterpart = |list: &'_ Value| -> Value {
            if goes_by_name {
                let found = items(list).find(|other| other["name"] == *name);
                found.cloned().unwrap_or_default()
            } else {
                list[position].clone()
            }
        };
        let (wanted, claim) = (counterpart(rendered), counterpart(claimed));
        if !wanted.is_null() {
            list.push(project(&wanted, item, &claim, Number::Plain));
        } else if !claim.is_null() || !claimed.is_array() {
            list.push(item.clone());
        }
    }
    list.into()
}

/// Whether the live value is what the server makes of a field that the chart leaves blank.
fn is_default_for(key: &str, wanted: &Value, live: &Value) -> bool {
    // For these two, 0 is a value like any other.
    let takes_zero = ["defaultMode", "terminationGracePeriodSeconds"].contains(&key);
    let is_blank = wanted.is_null() || wanted == "" || wanted == 0 && !takes_zero;
    let is_empty = live.as_object().is_some_and(Map::is_empty);
    is_blank && (is_empty || DEFAULTS.contains(&(key, &live.to_string())))
}

/// The server drops such a value from most fields.
fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(is_on) => !is_on,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(list) => list.is_empty(),
        Value::Object(mapping) => mapping.values().all(is_zero),
    }
}

fn is_same_quantity(a: &Value, b: &Value) -> bool {
    match (quantity(a), quantity(b)) {
        (Some(a), Some(b)) => (a - b).abs() <= a.abs() * ROUNDING,
        _ => false,
    }
}

pub fn quantity(value: &Value) -> Option<f64> {
    let Some(text) = value.as_str() else {
        return value.as_f64();
    };
    for (suffix, factor) in QUANTITY_SUFFIXES {
        if let Some(digits) = text.strip_suffix(suffix) {
            return Some(digits.parse::<f64>().ok()? * factor);
        }
    }
    text.parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(container: Value) -> Value {
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": {"containers": [container]}})
    }

    #[test]
    fn defaults_and_the_servers_spelling_are_no_difference() {
        let rendered = pod(json!({
            "name": "web", "tty": false, "env": [{"name": "A", "value": ""}], "args": null,
            "resources": {"limits": {"cpu": 0.5, "memory": "1024Mi"}},
        }));
        let mut live = pod(json!({
            "name": "web", "imagePullPolicy": "Always", "env": [{"name": "A"}],
            "resources": {"limits": {"cpu": "500m", "memory": "1Gi"}},
        }));
        live["status"] = json!({"phase": "Running"});
        live.annotate("argocd.argoproj.io/tracking-id", "shop");
        assert_eq!(as_applied(&rendered, &live), rendered);
    }

    #[test]
    fn a_field_that_left_the_chart_shows_under_either_kind_of_apply() {
        let rendered = pod(json!({"name": "web", "image": "app:2"}));
        let earlier = pod(json!({"name": "web", "image": "app:1", "tty": true}));
        let live =
            pod(json!({"name": "web", "image": "app:1", "tty": true, "imagePullPolicy": "Always"}));

        let mut client_side = live.clone();
        client_side.annotate(LAST_APPLIED, &earlier.to_string());
        assert_eq!(as_applied(&rendered, &client_side), earlier);

        let mut server_side = live;
        let container = json!({".": {}, "f:name": {}, "f:image": {}, "f:tty": {}});
        let fields = json!({"f:spec": {"f:containers": {"k:{\"name\":\"web\"}": container}}});
        server_side["metadata"]["managedFields"] =
            json!([{"operation": "Apply", "fieldsV1": fields}]);
        assert_eq!(as_applied(&rendered, &server_side), earlier);
    }

    #[test]
    fn a_blank_field_that_a_server_side_apply_claimed_is_no_difference() {
        let rendered = pod(json!({"name": "web", "resources": null, "imagePullPolicy": ""}));
        let container = json!({"f:name": {}, "f:resources": {}, "f:imagePullPolicy": {}});
        let fields = json!({"f:spec": {"f:containers": {"k:{\"name\":\"web\"}": container}}});
        let applied = |policy: &str| {
            let mut live = pod(json!({"name": "web", "resources": {}, "imagePullPolicy": policy}));
            live["metadata"]["managedFields"] = json!([{"operation": "Apply", "fieldsV1": fields}]);
            as_applied(&rendered, &live)
        };
        assert_eq!(applied("IfNotPresent"), rendered);
        assert_ne!(applied("Never"), rendered);
    }

    #[test]
    fn a_secret_has_its_live_values_in_the_charts_section() {
        let secret = |section: &str, content: Value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, section: content});
        let live = secret("data", json!({"password": "b2xk", "added": "eA=="}));
        assert_eq!(
            as_applied(
                &secret(
                    "stringData",
                    json!({"password": "new", "later": "y", "unset": null})
                ),
                &live
            ),
            secret("stringData", json!({"password": "old", "unset": null}))
        );
    }

    #[test]
    fn becalms_marks_stay() {
        let rendered = pod(json!({"name": "web"}));
        let mut live = rendered.clone();
        live.annotate("becalm/name", "web");
        assert_eq!(as_applied(&rendered, &live), live);
    }
}
