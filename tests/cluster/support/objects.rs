//! Objects as the API server returns them, and a namespace's objects at one moment.

use std::collections::BTreeMap;
use std::ops::{Deref, Index};
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::api::{self, Api};

#[derive(Clone, Debug, PartialEq)]
pub struct Object(pub Value);

impl Deref for Object {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl Object {
    /// The string at a JSON pointer, or an empty one.
    pub fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer)
            .and_then(Value::as_str)
            .unwrap_or_default()
    }

    pub fn list(&self, pointer: &str) -> &[Value] {
        self.pointer(pointer)
            .and_then(Value::as_array)
            .map_or(&[], Vec::as_slice)
    }

    pub fn kind(&self) -> &str {
        self.text("/kind")
    }

    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    pub fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    /// `Kind/name`.
    pub fn id(&self) -> String {
        format!("{}/{}", self.kind(), self.name())
    }

    /// The name that the chart gave it.
    pub fn chart_name(&self) -> &str {
        self.annotation("becalm/name").unwrap_or(self.name())
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self["metadata"]["labels"][key].as_str()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }

    /// One key of a ConfigMap, or of a Secret, decoded.
    #[track_caller]
    pub fn data(&self, key: &str) -> String {
        let value = self["data"][key]
            .as_str()
            .unwrap_or_else(|| panic!("{} has no key {key}", self.id()));
        match self.kind() {
            "Secret" => String::from_utf8(STANDARD.decode(value).unwrap()).unwrap(),
            _ => value.into(),
        }
    }

    pub fn pod_template(&self) -> &Value {
        match self.kind() {
            "CronJob" => &self["spec"]["jobTemplate"]["spec"]["template"],
            _ => &self["spec"]["template"],
        }
    }

    /// The first container of a pod or of a pod template.
    pub fn container(&self) -> &Value {
        let pod = if self.kind() == "Pod" {
            &self.0
        } else {
            self.pod_template()
        };
        &pod["spec"]["containers"][0]
    }

    pub fn image(&self) -> &str {
        self.container()["image"].as_str().unwrap_or_default()
    }

    /// Everything but its metadata and status.
    pub fn content(&self) -> Vec<(&String, &Value)> {
        let fields = self.as_object().into_iter().flatten();
        fields
            .filter(|(key, _)| !matches!(key.as_str(), "metadata" | "status"))
            .collect()
    }

    pub fn has_condition(&self, kind: &str) -> bool {
        self.list("/status/conditions")
            .iter()
            .any(|entry| entry["type"] == kind && entry["status"] == "True")
    }

    pub fn is_terminating(&self) -> bool {
        !self.text("/metadata/deletionTimestamp").is_empty()
    }

    /// Whether the node has reported on this pod.
    pub fn has_started(&self) -> bool {
        !self.list("/status/containerStatuses").is_empty()
    }

    /// Whether this pod has yet to succeed or fail.
    pub fn is_unfinished(&self) -> bool {
        matches!(self.text("/status/phase"), "Pending" | "Running")
    }

    /// Whether it comes from a release's manifest, as opposed to a hook, a controller or a test.
    pub fn is_released(&self) -> bool {
        self.annotation("meta.helm.sh/release-name").is_some() && self.kind() != "ReplicaSet"
    }
}

/// Objects by `Kind/name`.
#[derive(Clone, Debug, Default)]
pub struct Objects(pub(super) BTreeMap<String, Object>);

impl Objects {
    /// Those of the given kinds, less Helm's own records, now or at a past resource version. `None` if the API server is away.
    pub(super) fn read<'a>(
        api: &Api,
        namespace: &str,
        kinds: impl IntoIterator<Item = &'a str>,
        resource_version: Option<&str>,
    ) -> Option<Self> {
        let mut objects = Self::default();
        for kind in kinds {
            let mut query = Vec::new();
            if kind == "Secret" {
                query.push("fieldSelector=type!%3Dhelm.sh/release.v1".into());
            }
            if let Some(version) = resource_version {
                query.push(format!(
                    "resourceVersion={version}&resourceVersionMatch=Exact"
                ));
            }
            let path = format!("{}?{}", api::path(namespace, kind), query.join("&"));
            let mut reply = api.try_call("GET", &path, &Value::Null).ok()?;
            for item in reply["items"].as_array_mut()? {
                item["kind"] = kind.into();
                let object = Object(item.take());
                objects.0.insert(object.id(), object);
            }
        }
        Some(objects)
    }

    pub fn get(&self, id: &str) -> Option<&Object> {
        self.0.get(id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Object> {
        self.0.values()
    }

    pub fn of_kind<'a>(&'a self, kind: &str) -> impl Iterator<Item = &'a Object> {
        self.iter().filter(move |object| object.kind() == kind)
    }

    /// Every version of `Kind/name`, by the name that the chart gave it.
    pub fn versions(&self, id: &str) -> Vec<&Object> {
        let (kind, name) = id.split_once('/').expect("Kind/name");
        self.of_kind(kind)
            .filter(|object| object.chart_name() == name || object.name() == name)
            .collect()
    }
}

/// A namespace's objects at one moment. Most are never looked at, so they are read from etcd's history on first use.
pub type Snapshot = LazyLock<Objects, Box<dyn FnOnce() -> Objects + Send>>;

/// It is empty if the API server is away.
pub(super) fn snapshot(api: &Api, namespace: &str) -> Snapshot {
    let list = api.try_call("GET", &api::path(namespace, "CronJob"), &Value::Null);
    let list = list.ok().map(Object);
    let (api, namespace) = (api.clone(), namespace.to_owned());
    LazyLock::new(Box::new(move || {
        let Some(list) = list else {
            return Objects::default();
        };
        let moment = list.text("/metadata/resourceVersion");
        Objects::read(&api, &namespace, api::known_kinds(), Some(moment))
            .expect("a reply from the API server")
    }))
}

/// The one version of `Kind/name`.
impl Index<&str> for Objects {
    type Output = Object;

    #[track_caller]
    fn index(&self, id: &str) -> &Object {
        match self.versions(id)[..] {
            [only] => only,
            ref found => panic!("{} versions of {id} among {:?}", found.len(), self.0.keys()),
        }
    }
}
