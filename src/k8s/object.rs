//! An object's identity and metadata.

use std::fmt::{self, Display};

use serde_json::{Value, json};

use super::{Kind, marks};
use crate::yaml::path::Path;

/// What tells one object of a cluster from another. It is shown as `KIND/NAME`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id {
    pub group: String,
    pub kind: String,
    /// Empty where the object does not state one.
    pub namespace: String,
    pub name: String,
}

impl Id {
    /// Of an object of the core API, such as a Secret.
    pub fn core(kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            group: String::new(),
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    pub fn known_kind(&self) -> Kind {
        Kind::of(&self.group, &self.kind)
    }

    /// The same identity with the namespace that Helm would fill in.
    pub fn or_in(mut self, namespace: &str) -> Self {
        if self.namespace.is_empty() {
            self.namespace = namespace.to_owned();
        }
        self
    }
}

impl Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.kind, self.name)
    }
}

/// Enough of an object of the core API, such as a Secret, to ask the cluster for it.
pub fn identity(kind: &str, namespace: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}})
}

/// Reads and writes the metadata of an object or of a template.
pub trait Object {
    /// The string under this key, or an empty one.
    fn text(&self, key: &str) -> &str;
    fn metadata(&self) -> &Value;
    fn set_metadata(&mut self, section: &str, key: &str, value: &str);
    fn remove_metadata(&mut self, section: &str, key: &str);

    fn kind(&self) -> &str {
        self.text("kind")
    }

    fn group(&self) -> &str {
        self.text("apiVersion")
            .split_once('/')
            .map_or("", |(group, _)| group)
    }

    fn known_kind(&self) -> Kind {
        Kind::of(self.group(), self.kind())
    }

    fn name(&self) -> &str {
        self.metadata().text("name")
    }

    fn namespace(&self) -> &str {
        self.metadata().text("namespace")
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata()["annotations"][key].as_str()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.metadata()["labels"][key].as_str()
    }

    fn annotate(&mut self, key: &str, value: &str) {
        self.set_metadata("annotations", key, value);
    }

    fn set_label(&mut self, key: &str, value: &str) {
        self.set_metadata("labels", key, value);
    }

    /// The name before versioning. A mark that was copied from another object does not count.
    fn base_name(&self) -> &str {
        let stem = self.name().rsplit_once('-').map(|(stem, _)| stem);
        self.annotation(marks::NAME)
            .filter(|base| stem.is_some_and(|stem| base.starts_with(stem)))
            .unwrap_or(self.name())
    }

    fn is_definition(&self) -> bool {
        self.kind() == "CustomResourceDefinition"
    }

    fn is_hook(&self) -> bool {
        self.annotation(marks::HOOK).is_some()
    }

    /// Whether Helm leaves the object in the cluster when it leaves the chart.
    fn is_kept(&self) -> bool {
        self.annotation(marks::RESOURCE_POLICY)
            .is_some_and(|policy| policy.trim() == "keep")
    }

    /// Whether becalm has had Helm leave the object in the cluster, to prune it later.
    fn is_retired(&self) -> bool {
        self.annotation(marks::RETIRED).is_some()
    }

    /// Whether the chart itself has Helm keep the object for good, with `helm.sh/resource-policy: keep`.
    fn is_kept_by_chart(&self) -> bool {
        self.is_kept() && !self.is_retired()
    }

    /// Whether becalm has marked the object as one generation among several. No other object is ever pruned.
    fn is_generation(&self) -> bool {
        self.name() != self.base_name()
            || self.annotation(marks::GENERATION).is_some()
            || self.is_retired()
    }

    /// Whether a live object is being deleted, and only waits for its finalizers.
    fn is_terminating(&self) -> bool {
        self.metadata()["deletionTimestamp"].is_string()
    }

    /// Empty unless the object is a live one.
    fn uid(&self) -> &str {
        self.metadata().text("uid")
    }

    fn id(&self) -> Id {
        Id {
            group: self.group().into(),
            kind: self.kind().into(),
            namespace: self.namespace().into(),
            name: self.name().into(),
        }
    }

    /// The identity that stays the same from one version of an object to the next.
    fn base_id(&self) -> Id {
        Id {
            name: self.base_name().into(),
            ..self.id()
        }
    }
}

impl Object for Value {
    fn text(&self, key: &str) -> &str {
        self[key].as_str().unwrap_or_default()
    }

    fn metadata(&self) -> &Value {
        &self["metadata"]
    }

    fn set_metadata(&mut self, section: &str, key: &str, value: &str) {
        Path::keys(["metadata", section, key]).set(self, value.into());
    }

    fn remove_metadata(&mut self, section: &str, key: &str) {
        if let Some(Value::Object(map)) = self
            .get_mut("metadata")
            .and_then(|metadata| metadata.get_mut(section))
        {
            map.remove(key);
        }
    }
}
