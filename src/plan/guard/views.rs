//! What a workload sees. A *view* is one variable or one mounted file of one container, whatever fills it.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::k8s::pod::{self, CONTAINER_LISTS, ENVIRONMENT, FILES};
use crate::k8s::{Kind, Object};
use crate::yaml::path::{Path, Step, items};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct View {
    pub container: String,
    /// A variable's name, or a file's path.
    pub name: String,
}

/// What fills a view.
#[derive(Clone, PartialEq)]
pub enum Origin {
    Key {
        kind: Kind,
        name: String,
        key: String,
    },
    /// The `value` of a variable, in the workload itself.
    Literal(Path),
}

/// The keys of the ConfigMap or Secret of a name.
pub type KeysOf<'a> = &'a dyn Fn(Kind, &str) -> Vec<String>;

pub fn of(workload: &Value, keys_of: KeysOf) -> BTreeMap<View, Origin> {
    let mut views = BTreeMap::new();
    for template in pod::templates(workload) {
        let spec = template.key("spec");
        for list in CONTAINER_LISTS.map(|list| spec.key(list)) {
            for (index, container) in items(list.get(workload)).enumerate() {
                let mut seen = variables(container, &list.then(Step::Index(index)), keys_of);
                seen.extend(files(container, spec.get(workload), keys_of));
                for (name, origin) in seen {
                    views.insert(
                        View {
                            container: container.text("name").into(),
                            name,
                        },
                        origin,
                    );
                }
            }
        }
    }
    views
}

fn key(kind: Kind, name: &str, key: &str) -> Origin {
    Origin::Key {
        kind,
        name: name.into(),
        key: key.into(),
    }
}

/// Later ones override earlier ones, as in the pod.
fn variables(container: &Value, at: &Path, keys_of: KeysOf) -> BTreeMap<String, Origin> {
    let mut variables = BTreeMap::new();
    for source in items(&container["envFrom"]) {
        for (kind, whole, _) in ENVIRONMENT {
            let name = source[whole].text("name");
            for own in keys_of(kind, name) {
                variables.insert(
                    format!("{}{own}", source.text("prefix")),
                    key(kind, name, &own),
                );
            }
        }
    }
    for (index, variable) in items(&container["env"]).enumerate() {
        let mut origin = Origin::Literal(at.key("env").then(Step::Index(index)).key("value"));
        for (kind, _, single) in ENVIRONMENT {
            let source = &variable["valueFrom"][single];
            if source.is_object() {
                origin = key(kind, source.text("name"), source.text("key"));
            }
        }
        variables.insert(variable.text("name").into(), origin);
    }
    variables
}

fn files(container: &Value, pod: &Value, keys_of: KeysOf) -> BTreeMap<String, Origin> {
    let mut files = BTreeMap::new();
    for mount in items(&container["volumeMounts"]) {
        let Some(volume) = items(&pod["volumes"]).find(|volume| volume["name"] == mount["name"])
        else {
            continue;
        };
        let folder = mount.text("mountPath").trim_end_matches('/');
        for (file, origin) in files_of(volume, keys_of) {
            match mount.text("subPath") {
                "" => files.insert(format!("{folder}/{file}"), origin),
                only if only == file => files.insert(folder.into(), origin),
                _ => None,
            };
        }
    }
    files
}

fn files_of(volume: &Value, keys_of: KeysOf) -> BTreeMap<String, Origin> {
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
                files.insert(item.text("path").into(), key(kind, name, item.text("key")));
            }
            if items(&holder[field]["items"]).next().is_none() {
                for own in keys_of(kind, name) {
                    files.insert(own.clone(), key(kind, name, &own));
                }
            }
        }
    }
    files
}
