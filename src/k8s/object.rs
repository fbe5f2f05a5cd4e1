//! An object's identity and metadata.

use std::fmt::{self, Display};

use serde_json::Value;

use super::marks;
use crate::yaml::path::Path;

/// The kinds that rules treat in a way of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    ConfigMap,
    Secret,
    Job,
    CronJob,
    Deployment,
    StatefulSet,
    Other,
}

const KINDS: [(Kind, &str, &str); 6] = [
    (Kind::ConfigMap, "", "ConfigMap"),
    (Kind::Secret, "", "Secret"),
    (Kind::Job, "batch", "Job"),
    (Kind::CronJob, "batch", "CronJob"),
    (Kind::Deployment, "apps", "Deployment"),
    (Kind::StatefulSet, "apps", "StatefulSet"),
];

impl Kind {
    fn of(group: &str, name: &str) -> Self {
        KINDS
            .iter()
            .find(|row| (row.1, row.2) == (group, name))
            .map_or(Self::Other, |row| row.0)
    }

    /// As manifests spell it; empty for `Other`.
    pub fn name(self) -> &'static str {
        KINDS
            .iter()
            .find(|row| row.0 == self)
            .map_or("", |row| row.2)
    }

    pub fn is_config(self) -> bool {
        matches!(self, Self::ConfigMap | Self::Secret)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id {
    pub group: String,
    pub kind: String,
    /// Empty where the object does not state one.
    pub namespace: String,
    pub name: String,
}

impl Id {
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
