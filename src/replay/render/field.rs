//! Fields of rendered objects, and which of them differ between two objects.

use serde_json::Value;

use crate::digest;
use crate::k8s::compare::lists::counterpart_path;
use crate::k8s::{Kind, Object, config, pod};
use crate::settings::Stamps;
use crate::yaml::path::{Path, Step, entries, items};

/// Shorter hexadecimal words are too often something else.
const SHORTEST_CHECKSUM: usize = 6;

/// A place in one object of a render.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Field {
    /// The object's position in the render.
    pub object: usize,
    pub path: Path,
}

impl Field {
    /// Whether one of the two lies inside the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.object == other.object
            && (self.path.starts_with(&other.path) || other.path.starts_with(&self.path))
    }

    pub fn is_name(&self) -> bool {
        self.path.outward().eq(["name", "metadata"])
    }

    /// The key, if this is a label or an annotation.
    pub fn metadata_key(&self) -> Option<&str> {
        let mut keys = self.path.outward();
        match (keys.next(), keys.next(), keys.next()) {
            (key, Some("labels" | "annotations"), Some("metadata")) => key,
            _ => None,
        }
    }

    pub fn is_stamp(&self, stamps: &Stamps) -> bool {
        self.metadata_key().is_some_and(|key| stamps.contains(key))
    }

    /// The key, if this is content of a ConfigMap or Secret.
    pub fn content_key(&self) -> Option<&str> {
        match &self.path.0[..] {
            [Step::Key(section), Step::Key(key)]
                if config::SECTIONS.contains(&section.as_str()) =>
            {
                Some(key)
            }
            _ => None,
        }
    }

    /// What follows the colon in `--keep-value KIND/NAME:KEY`.
    pub fn key_in_requests(&self, object: &Value) -> String {
        match self.content_key() {
            Some(key) => key.into(),
            None => self.label(object).trim_end_matches('.').into(),
        }
    }

    pub fn is_in_pod_template(&self, object: &Value) -> bool {
        let templates = pod::templates(object);
        templates
            .iter()
            .any(|template| self.path.starts_with(template))
    }

    /// Whether this is a digest among a pod's labels, annotations or variables. Its key is no
    /// evidence: only an experiment shows what it covers.
    pub fn is_checksum(&self, object: &Value) -> bool {
        let is_digest = |text: &str| {
            text.len() >= SHORTEST_CHECKSUM && text.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        let Some(text) = self.path.get(object).as_str() else {
            return false;
        };
        let is_variable = self.path.outward().take(2).eq(["value", "env"]);
        (self.metadata_key().is_some() || is_variable)
            && (is_digest(text) || config::decode_text(text).is_some_and(|text| is_digest(&text)))
            && self.is_in_pod_template(object)
    }

    /// A name that outlasts the render: list items go by their names, and `stringData` is `data`.
    pub fn label(&self, object: &Value) -> String {
        if let Some(key) = self.content_key() {
            return format!("data.{key}");
        }
        let (mut label, mut value) = (Vec::new(), object);
        for step in &self.path.0 {
            match step {
                Step::Key(key) => {
                    value = &value[key];
                    label.push(key.as_str());
                }
                Step::Index(index) => {
                    value = &value[index];
                    label.push(value.text("name"));
                }
            }
        }
        label.join(".")
    }
}

/// When two lists are compared item by item, and not as a whole.
#[derive(Clone, Copy, PartialEq)]
pub enum Lists {
    /// If their items have the same names. Otherwise a position may mean another item.
    ByName,
    /// If they have the same length, as in two renders of one chart.
    ByPosition,
}

/// The places where two objects differ.
pub fn differences(new: &Value, old: &Value, lists: Lists) -> Vec<Path> {
    let mut found = Vec::new();
    if new != old {
        collect_differences(new, old, lists, Path::default(), &mut found);
    }
    found
}

fn collect_differences(new: &Value, old: &Value, lists: Lists, path: Path, found: &mut Vec<Path>) {
    let is_mapping = |value: &Value| value.is_object() || value.is_null();
    if is_mapping(new) && is_mapping(old) {
        let only_old = entries(old).filter(|(key, _)| new.get(key).is_none());
        for (key, _) in entries(new).chain(only_old) {
            let is_unset = |holder: &Value| digest::is_unset(key, &holder[key]);
            if new[key] != old[key] && !(is_unset(new) && is_unset(old)) {
                collect_differences(&new[key], &old[key], lists, path.key(key), found);
            }
        }
    } else if are_in_step(new, old, lists) {
        for (index, (new, old)) in items(new).zip(items(old)).enumerate() {
            if new != old {
                collect_differences(new, old, lists, path.then(Step::Index(index)), found);
            }
        }
    } else {
        found.push(path);
    }
}

fn are_in_step(new: &Value, old: &Value, lists: Lists) -> bool {
    let (Some(new), Some(old)) = (new.as_array(), old.as_array()) else {
        return false;
    };
    let fit = |(new, old): (&Value, &Value)| {
        new["name"] == old["name"] && (new["name"].is_string() || lists == Lists::ByPosition)
    };
    new.len() == old.len() && new.iter().zip(old).all(fit)
}

/// A scalar as text. Content that Kubernetes keeps in base64 is decoded.
pub fn text_at(object: &Value, path: &Path) -> Option<String> {
    let text = match path.get(object) {
        Value::String(text) => text,
        Value::Number(number) => return Some(number.to_string()),
        _ => return None,
    };
    match &path.0[..] {
        [Step::Key(section), _] if config::is_encoded(object.known_kind(), section) => {
            Some(config::decode_text(text).unwrap_or_else(|| text.clone()))
        }
        _ => Some(text.clone()),
    }
}

/// The same for the field of `other` that corresponds to this one of `object`.
pub fn text_in_other(object: &Value, field: &Field, other: &Value) -> Option<String> {
    match field.content_key() {
        Some(key) if object.known_kind().is_config() => {
            Some(config::as_text(&config::content_at(other, key)?))
        }
        _ => text_at(other, &counterpart_path(object, &field.path, other)?),
    }
}

/// The text of every scalar at or below a place, each on its own line.
pub fn all_text_at(object: &Value, path: &Path) -> String {
    let mut lines = Vec::new();
    for (inner, _) in crate::yaml::path::leaves(path.get(object)) {
        lines.extend(text_at(object, &Path([path.0.clone(), inner.0].concat())));
    }
    lines.join("\n")
}

/// Whether the API server refuses every real update to the object, so that only a new name helps.
/// The filter gives a Job one by itself.
pub fn needs_a_new_name_to_change(object: &Value) -> bool {
    let kind: Kind = object.known_kind();
    kind.is_config() && object["immutable"] == true || object.kind() == "Pod"
}
