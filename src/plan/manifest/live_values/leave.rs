//! Fields that another controller manages keep their live value while the chart's own value stays the same.
//!
//! The live value goes into the manifest, so the stored release no longer says what the chart's value was. A hash of
//! it goes into an annotation instead.

use serde_json::{Map, Value};

use crate::digest::{Digest, HashKey, is_unset};
use crate::k8s::compare::lists::{counterpart, counterpart_path};
use crate::k8s::kinds::{AUTOSCALERS, FILLED_IN};
use crate::k8s::{Object, config, marks};
use crate::yaml::path::{Path, Pattern, Step, entries, items};

pub fn replicas() -> Pattern {
    pattern_of(Path::keys(["spec", "replicas"]))
}

/// The places that the server or an injector fills in, and for which the chart has nothing or only a placeholder.
pub fn filled_in(object: &Value) -> Vec<Pattern> {
    let rows = FILLED_IN.iter().filter(|(kind, _)| *kind == object.kind());
    let recorded = record(object);
    let mut found = Vec::new();
    for pattern in rows.filter_map(|(_, field)| field.parse::<Pattern>().ok()) {
        for path in places(&pattern, object) {
            let is_left = recorded.get(path.to_string()).is_some();
            if path.parent().get(object).is_object() && (is_left || is_placeholder(&path, object)) {
                found.push(pattern_of(path));
            }
        }
    }
    found
}

pub fn pattern_of(path: Path) -> Pattern {
    Pattern(path.0.into_iter().map(Some).collect())
}

/// For a stored object that is to be created again: what was filled in belonged to the one that has gone.
pub fn forget_filled_in(object: &mut Value, key: &HashKey) {
    let recorded = record(object);
    for pattern in filled_in(object) {
        for path in places(&pattern, object) {
            if recorded[path.to_string()] == hash(&Value::Null, key) {
                path.set(object, Value::Null);
            }
        }
    }
}

/// A `caBundle` without a certificate in it is one, as `Cg==` is.
fn is_placeholder(path: &Path, object: &Value) -> bool {
    match path.get(object) {
        Value::Null => true,
        Value::String(text) if path.outward().next() == Some("caBundle") => {
            !config::decode_text(text).is_some_and(|text| text.contains("-----BEGIN"))
        }
        other => other == "",
    }
}

/// The kind and name of the workload that an object scales, if it is an autoscaler.
pub fn scale_target(object: &Value) -> Option<(&str, &str)> {
    let target = &object["spec"]["scaleTargetRef"];
    if !AUTOSCALERS.contains(&object.kind()) {
        return None;
    }
    Some((
        target["kind"].as_str().unwrap_or("Deployment"),
        target.text("name"),
    ))
}

/// The places in the object that a pattern stands for: one for each item where it has `[*]`.
fn places(pattern: &Pattern, object: &Value) -> Vec<Path> {
    let mut paths = vec![Path::default()];
    for step in &pattern.0 {
        let mut longer = Vec::new();
        for path in paths {
            match step {
                Some(step) => longer.push(path.then(step.clone())),
                None => {
                    for index in 0..items(path.get(object)).count() {
                        longer.push(path.then(Step::Index(index)));
                    }
                }
            }
        }
        paths = longer;
    }
    paths
}

/// A null counts, since it clears the field.
fn is_stated(path: &Path, object: &Value) -> bool {
    match path.0.last() {
        Some(Step::Key(key)) => path.parent().get(object).get(key).is_some(),
        _ => !path.get(object).is_null(),
    }
}

/// The annotation `becalm/left`: by field, the hash of the value that the chart had.
fn record(deployed: &Value) -> Value {
    deployed
        .annotation(marks::LEFT)
        .and_then(|record| serde_json::from_str(record).ok())
        .unwrap_or_default()
}

fn hash(value: &Value, key: &HashKey) -> Value {
    Digest::of_value(value).mark(key).into()
}

/// Turns a deployed object back into what the chart rendered, where `rendered` shows that this has not changed.
pub fn restore(deployed: &mut Value, rendered: &Value, key: &HashKey) {
    for (place, recorded) in entries(&record(deployed)) {
        let Ok(pattern) = place.parse() else {
            continue;
        };
        for path in places(&pattern, deployed) {
            let own = counterpart(deployed, &path, rendered);
            if hash(own, key) == *recorded {
                path.set(deployed, own.clone());
            }
        }
    }
}

/// Gives the fields that took their live value. `replaces` says that a field missing from the manifest would be lost.
pub fn apply(
    object: &mut Value,
    patterns: &[Pattern],
    deployed: &Value,
    live: &Value,
    replaces: bool,
    key: &HashKey,
) -> Vec<Path> {
    // In a rollback the object comes from an earlier revision, and has a record of its own.
    let (earlier, own_record, mut record) = (record(deployed), record(object), Map::new());
    let mut fields = Vec::new();
    let paths: Vec<Path> = patterns
        .iter()
        .flat_map(|pattern| places(pattern, object))
        .collect();
    for path in paths {
        let (own, theirs) = (path.get(object), counterpart(object, &path, live));
        let recorded = counterpart_path(object, &path, deployed)
            .and_then(|path| earlier.get(path.to_string()));
        let last_own = recorded
            .cloned()
            .unwrap_or_else(|| hash(counterpart(object, &path, deployed), key));
        let own_hash = own_record.get(path.to_string()).cloned();
        let own_hash = own_hash.unwrap_or_else(|| hash(own, key));
        // A chart that stops stating the replicas hands them over. The server would fall back to one, which is right
        // only for a workload at zero: no HPA scales that.
        let is_handed_over = own_hash == hash(&Value::Null, key)
            && places(&replicas(), object).contains(&path)
            && *theirs != 0;
        let is_unchanged = own_hash == last_own || is_handed_over;
        // An update leaves alone a field that no manifest has stated, unless it makes the object anew.
        let was_stated = !counterpart(object, &path, deployed).is_null();
        let would_be_reset = own != theirs
            && (is_stated(&path, object) || was_stated || replaces || object.name() != live.name());
        if is_unchanged && (would_be_reset || recorded.is_some()) && !is_unset("resources", theirs)
        {
            record.insert(path.to_string(), own_hash);
            if own != theirs {
                fields.push(path.clone());
            }
            path.set(object, theirs.clone());
        }
    }
    if !record.is_empty() {
        object.annotate(marks::LEFT, &Value::Object(record).to_string());
    }
    fields
}

pub fn is_left(deployed: &Value, path: &Path) -> bool {
    record(deployed).get(path.to_string()).is_some()
}

/// Gives one field another value than the chart's, and records that.
pub fn hold(object: &mut Value, path: &Path, value: Value, key: &HashKey) {
    let mut record = record(object).as_object().cloned().unwrap_or_default();
    record.insert(path.to_string(), hash(path.get(object), key));
    path.set(object, value);
    object.annotate(marks::LEFT, &Value::Object(record).to_string());
}

/// Whether a pattern covers a field as a conflict spells it: `.spec.containers[name="main"].resources`.
pub fn covers_conflict(pattern: &Pattern, field: &str) -> bool {
    let without_items: String = field
        .split('[')
        .map(|part| part.rsplit(']').next().unwrap_or(part))
        .collect();
    let mut keys = String::new();
    for step in &pattern.0 {
        if let Some(Step::Key(key)) = step {
            keys.extend([".", key]);
        }
    }
    format!("{without_items}.").starts_with(&format!("{keys}."))
}

/// The object's `managedFields`, in which no manager but Helm owns these fields.
pub fn disowned(live: &Value, fields: &[Pattern]) -> Value {
    fn remove(owned: &mut Value, steps: &[Option<Step>]) {
        let (Some(owned), Some((step, rest))) = (owned.as_object_mut(), steps.split_first()) else {
            return;
        };
        owned.retain(|name, inner| {
            let is_on_path = match step {
                Some(Step::Key(key)) => name.strip_prefix("f:") == Some(key),
                _ => entries(inner).next().is_some(),
            };
            if is_on_path {
                remove(inner, rest);
            }
            // A set that is left empty would stand for the whole field that held the removed ones.
            !is_on_path || !rest.is_empty() && entries(inner).next().is_some()
        });
    }
    let mut managers = live.metadata()["managedFields"].clone();
    for manager in managers.as_array_mut().into_iter().flatten() {
        if manager["manager"] != "helm"
            && let Some(owned) = manager.get_mut("fieldsV1")
        {
            for field in fields {
                remove(owned, &field.0);
            }
        }
    }
    managers
}
