//! CustomResourceDefinitions: how two of them differ, and what their schemas make of an object.

use serde_json::Value;

use crate::k8s::{Object, compare};
use crate::yaml::path::{Path, Step, entries, items};

/// Every object has these, whatever its schema says.
const COMMON_FIELDS: [&str; 3] = ["apiVersion", "kind", "metadata"];
/// The parts of a schema that concern the fields inside it too.
const RULES_FOR_CHILDREN: [&str; 5] = [
    "x-kubernetes-validations",
    "x-kubernetes-preserve-unknown-fields",
    "oneOf",
    "anyOf",
    "allOf",
];

pub fn defines(definition: &Value, object: &Value) -> bool {
    let spec = &definition["spec"];
    spec.text("group") == object.group() && spec["names"].kind() == object.kind()
}

/// Each as GROUP/VERSION.
pub fn served_versions(definition: &Value) -> Vec<String> {
    let spec = &definition["spec"];
    let served = items(&spec["versions"]).filter(|version| version["served"] == true);
    served
        .map(|version| format!("{}/{}", spec.text("group"), version.text("name")))
        .collect()
}

/// What a definition adds to a chart's `.Capabilities.APIVersions`: each version, and its kind in each.
pub fn capabilities(definition: &Value) -> Vec<String> {
    let kind = definition["spec"]["names"].kind();
    let mut names = Vec::new();
    for version in served_versions(definition) {
        names.extend([format!("{version}/{kind}"), version]);
    }
    names
}

/// `None` if the definition does not serve the object's version.
pub fn schema_for<'d>(definition: &'d Value, object: &Value) -> Option<&'d Value> {
    let (_, name) = object.text("apiVersion").split_once('/')?;
    let mut versions = items(&definition["spec"]["versions"]);
    let version = versions.find(|version| version["name"] == name && version["served"] == true)?;
    Some(&version["schema"]["openAPIV3Schema"])
}

/// Whether the live definition has all that the other states, and no more in its versions.
pub fn is_in_place(wanted: &Value, live: &Value) -> bool {
    let [wanted, live] = [wanted, live].map(|it| without_empty_fields(&it["spec"]));
    wanted["versions"] == live["versions"] && compare::is_in_place(&wanted, &live)
}

/// The server leaves out what is false or empty. A default counts whatever it is.
fn without_empty_fields(value: &Value) -> Value {
    let is_empty = |value: &Value| {
        value.is_null() || *value == false || *value == "" || value.as_array() == Some(&Vec::new())
    };
    match value {
        Value::Object(map) => map
            .iter()
            .filter(|(key, child)| *key == "default" || !is_empty(child))
            .map(|(key, child)| (key.clone(), without_empty_fields(child)))
            .collect(),
        Value::Array(list) => list.iter().map(without_empty_fields).collect(),
        other => other.clone(),
    }
}

/// The versions in which objects may still be stored, and that the new definition lacks.
pub fn dropped_versions<'l>(wanted: &Value, live: &'l Value) -> Vec<&'l str> {
    let stored = items(&live["status"]["storedVersions"]).filter_map(Value::as_str);
    stored
        .filter(|name| !items(&wanted["spec"]["versions"]).any(|version| version["name"] == *name))
        .collect()
}

/// The fields of an object that a schema does not know. The server drops them, or refuses the object.
pub fn unknown_fields(object: &Value, schema: &Value) -> Vec<Path> {
    let mut found = Vec::new();
    collect_unknown(object, schema, &Path::default(), &mut found);
    found
}

fn collect_unknown(value: &Value, schema: &Value, path: &Path, found: &mut Vec<Path>) {
    for (index, item) in items(value).enumerate() {
        if schema["items"].is_object() {
            collect_unknown(
                item,
                &schema["items"],
                &path.then(Step::Index(index)),
                found,
            );
        }
    }
    let is_object = path.0.is_empty() || schema["x-kubernetes-embedded-resource"] == true;
    let takes_anything = schema["x-kubernetes-preserve-unknown-fields"] == true
        || schema["additionalProperties"] == true;
    for (key, child) in entries(value) {
        if child.is_null() || is_object && COMMON_FIELDS.contains(&key.as_str()) {
            continue;
        }
        match schema_of_field(schema, key) {
            Value::Null if takes_anything => {}
            Value::Null => found.push(path.key(key)),
            inner => collect_unknown(child, inner, &path.key(key), found),
        }
    }
}

fn schema_of_field<'s>(schema: &'s Value, key: &str) -> &'s Value {
    match (&schema["properties"][key], &schema["additionalProperties"]) {
        (Value::Null, general @ Value::Object(_)) => general,
        (own, _) => own,
    }
}

/// Whether two schemas have other rules for a field, which is spelled as in the server's messages: `spec.pools[0].size`.
pub fn rules_differ(old: &Value, new: &Value, field: &str) -> bool {
    let [old, new] = [old, new].map(without_empty_fields);
    let (mut old, mut new) = (&old, &new);
    for part in field.split('.').filter(|part| !part.is_empty()) {
        let key = part.split('[').next().unwrap_or(part);
        let requires = |schema: &Value| items(&schema["required"]).any(|name| name == key);
        if requires(old) != requires(new) || RULES_FOR_CHILDREN.iter().any(|it| old[it] != new[it])
        {
            return true;
        }
        let (old_field, new_field) = (schema_of_field(old, key), schema_of_field(new, key));
        if old_field.is_null() && new_field.is_null() {
            break;
        }
        (old, new) = (old_field, new_field);
        if part.contains('[') && old["items"].is_object() && new["items"].is_object() {
            (old, new) = (&old["items"], &new["items"]);
        }
    }
    old != new
}

#[cfg(test)]
mod tests {
    use super::*;

    fn yaml(text: &str) -> Value {
        serde_yaml::from_str(text).unwrap()
    }

    #[test]
    fn a_field_is_unknown_unless_the_schema_names_it_or_takes_anything() {
        let schema = yaml(
            "properties: {spec: {properties: {
                pools: {items: {properties: {size: {}}}},
                labels: {additionalProperties: {type: string}},
                raw: {x-kubernetes-preserve-unknown-fields: true}}}}",
        );
        let object = yaml(
            "{kind: Pool, metadata: {name: a}, spec: {
                pools: [{size: 1, zone: a}], labels: {a: b}, raw: {a: {b: c}}, unset: null, workers: 3}}",
        );
        let unknown: Vec<String> = (unknown_fields(&object, &schema).iter())
            .map(ToString::to_string)
            .collect();
        assert_eq!(unknown, ["spec.pools[0].zone", "spec.workers"]);
    }

    #[test]
    fn only_the_rules_on_the_way_to_a_field_count_for_it() {
        let schema = |size: &str, rest: &str| {
            let fields = format!("zone: {{type: string}}, size: {{maximum: {size}}}");
            yaml(&format!(
                "properties: {{spec: {{properties: {{{fields}}}, {rest}}}}}"
            ))
        };
        let old = schema("5", "");
        assert!(rules_differ(&old, &schema("9", ""), "spec.size"));
        assert!(!rules_differ(&old, &schema("9", ""), "spec.zone"));
        assert!(rules_differ(
            &old,
            &schema("5", "required: [zone]"),
            "spec.zone"
        ));
        assert!(!rules_differ(
            &old,
            &schema("5", "required: [zone]"),
            "spec.size"
        ));
    }
}
