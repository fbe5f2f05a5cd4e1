//! What a workload sees. A *view* is one variable or one mounted file of one container, whatever fills it.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::k8s::pod::{self, CONTAINER_LISTS, ENVIRONMENT, FILES};
use crate::k8s::{Id, Kind, Object, config};
use crate::release::Baseline;
use crate::replay::SecretField;
use crate::yaml::path::{Path, Step, items};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct View {
    container: String,
    /// A variable's name, or a file's path.
    name: String,
}

/// The field that fills a view.
#[derive(PartialEq, Eq, Hash)]
pub struct Source {
    pub object: Id,
    pub place: Place,
}

#[derive(PartialEq, Eq, Hash)]
pub enum Place {
    /// Of a ConfigMap or a Secret.
    Key(String),
    /// The `value` of a variable, in the workload itself.
    Path(Path),
}

impl Source {
    pub fn of(field: &SecretField) -> Self {
        let place = if field.object.known_kind().is_config() {
            Place::Key(field.key.clone())
        } else {
            Place::Path(field.path.clone())
        };
        Self {
            object: field.object.clone(),
            place,
        }
    }
}

/// `side` has the objects that are deployed with the workload.
pub fn of(
    workload: &Value,
    side: &BTreeMap<Id, &Value>,
    baseline: &Baseline,
) -> BTreeMap<View, Source> {
    let viewer = Viewer {
        id: baseline.release.base_id(workload),
        side,
        baseline,
    };
    let mut views = BTreeMap::new();
    for template in pod::templates(workload) {
        let spec = template.key("spec");
        for list in CONTAINER_LISTS.map(|list| spec.key(list)) {
            for (index, container) in items(list.get(workload)).enumerate() {
                let mut seen = viewer.variables(container, &list.then(Step::Index(index)));
                seen.extend(viewer.files(container, spec.get(workload)));
                for (name, source) in seen {
                    let container = container.text("name").into();
                    views.insert(View { container, name }, source);
                }
            }
        }
    }
    views
}

/// A container may have been renamed with its workload.
pub fn same<'s>(view: &View, before: &'s BTreeMap<View, Source>) -> Option<&'s Source> {
    if before.keys().any(|other| other.container == view.container) {
        return before.get(view);
    }
    before
        .iter()
        .find(|(other, _)| other.name == view.name)
        .map(|(_, source)| source)
}

struct Viewer<'a> {
    id: Id,
    side: &'a BTreeMap<Id, &'a Value>,
    baseline: &'a Baseline,
}

impl Viewer<'_> {
    /// A workload names versioned config with its suffix.
    fn config(&self, kind: Kind, name: &str) -> Id {
        let id = Id::core(kind.name(), &self.id.namespace, name);
        let found = self.side.iter().find(|(base, object)| {
            (&base.kind, &base.namespace) == (&id.kind, &id.namespace) && object.name() == name
        });
        found.map_or(id, |(base, _)| base.clone())
    }

    fn keys(&self, kind: Kind, name: &str) -> Vec<&str> {
        let id = self.config(kind, name);
        let object = self.side.get(&id).copied().or(self.baseline.live.get(&id));
        object.map_or_else(Vec::new, |it| config::content(it).into_keys().collect())
    }

    fn key(&self, kind: Kind, name: &str, key: &str) -> Source {
        Source {
            object: self.config(kind, name),
            place: Place::Key(key.into()),
        }
    }

    /// Later ones override earlier ones, as in the pod.
    fn variables(&self, container: &Value, at: &Path) -> BTreeMap<String, Source> {
        let mut variables = BTreeMap::new();
        for source in items(&container["envFrom"]) {
            for (kind, whole, _) in ENVIRONMENT {
                let name = source[whole].text("name");
                for own in self.keys(kind, name) {
                    variables.insert(
                        format!("{}{own}", source.text("prefix")),
                        self.key(kind, name, own),
                    );
                }
            }
        }
        for (index, variable) in items(&container["env"]).enumerate() {
            let place = Place::Path(at.key("env").then(Step::Index(index)).key("value"));
            let mut origin = Source {
                object: self.id.clone(),
                place,
            };
            for (kind, _, single) in ENVIRONMENT {
                let source = &variable["valueFrom"][single];
                if source.is_object() {
                    origin = self.key(kind, source.text("name"), source.text("key"));
                }
            }
            variables.insert(variable.text("name").into(), origin);
        }
        variables
    }

    fn files(&self, container: &Value, pod: &Value) -> BTreeMap<String, Source> {
        let mut files = BTreeMap::new();
        for mount in items(&container["volumeMounts"]) {
            let Some(volume) =
                items(&pod["volumes"]).find(|volume| volume["name"] == mount["name"])
            else {
                continue;
            };
            let folder = mount.text("mountPath").trim_end_matches('/');
            for (file, origin) in self.files_of(volume) {
                match mount.text("subPath") {
                    "" => files.insert(format!("{folder}/{file}"), origin),
                    only if only == file => files.insert(folder.into(), origin),
                    _ => None,
                };
            }
        }
        files
    }

    fn files_of(&self, volume: &Value) -> BTreeMap<String, Source> {
        let mut files = BTreeMap::new();
        for holder in [volume]
            .into_iter()
            .chain(items(&volume["projected"]["sources"]))
        {
            for (kind, field, name) in FILES {
                let Some(name) = holder[field][name].as_str() else {
                    continue;
                };
                for item in items(&holder[field]["items"]) {
                    files.insert(
                        item.text("path").into(),
                        self.key(kind, name, item.text("key")),
                    );
                }
                if items(&holder[field]["items"]).next().is_none() {
                    for own in self.keys(kind, name) {
                        files.insert(own.into(), self.key(kind, name, own));
                    }
                }
            }
        }
        files
    }
}
