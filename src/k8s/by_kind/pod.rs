//! Pod and claim templates, and the config that pods read.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::k8s::identity;
use crate::k8s::kinds::POD_MAKERS;
use crate::k8s::{Id, Kind, Object, immutable};
use crate::yaml::path::{Path, Step, find, items};

pub const CONTAINER_LISTS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];
pub const CLAIM_FIELDS: [&str; 2] = ["volumeClaimTemplate", "volumeClaimTemplates"];

/// Sources of environment variables: the field under `envFrom`, and the one under `valueFrom`.
pub const ENVIRONMENT: [(Kind, &str, &str); 2] = [
    (Kind::ConfigMap, "configMapRef", "configMapKeyRef"),
    (Kind::Secret, "secretRef", "secretKeyRef"),
];

/// Sources of files, in a volume or in a projection: the field, and its field for the name.
pub const FILES: [(Kind, &str, &str); 3] = [
    (Kind::ConfigMap, "configMap", "name"),
    (Kind::Secret, "secret", "secretName"),
    (Kind::Secret, "secret", "name"),
];

/// The place of every `template` that holds `spec.containers`, whatever the object's kind.
pub fn templates(object: &Value) -> Vec<Path> {
    if object.is_definition() {
        return Vec::new();
    }
    find(object, |key, value| {
        key == "template" && value["spec"]["containers"].is_array()
    })
}

/// Whether going from one version of an object to the other changes a pod template.
pub fn has_new_template(old: &Value, new: &Value) -> bool {
    templates(new)
        .iter()
        .any(|path| path.get(old) != path.get(new))
}

/// Whether the object is a pod, or has a template for some.
pub fn runs_pods(object: &Value) -> bool {
    object.kind() == "Pod" || !templates(object).is_empty()
}

/// The pod that a workload's controller would send to the server, or the Pod itself. `None` for a custom resource, since
/// an operator may make anything of its template.
pub fn made_by(workload: &Value, namespace: &str) -> Option<Value> {
    if !immutable::is_built_in(workload) {
        return None;
    }
    let mut metadata = json!({"name": workload.name(), "namespace": namespace});
    let mut template = workload;
    if workload.kind() != "Pod" {
        let (_, api_version, owner) = POD_MAKERS.iter().find(|row| row.0 == workload.kind())?;
        template = templates(workload).first()?.get(workload);
        // A policy may turn away a pod that no controller owns.
        metadata["ownerReferences"] = json!([
            {"apiVersion": api_version, "kind": owner, "name": workload.name(), "uid": "0", "controller": true}
        ]);
    }
    for key in ["labels", "annotations"] {
        metadata[key] = template.metadata()[key].clone();
    }
    let mut volumes: Vec<Value> = items(&template["spec"]["volumes"]).cloned().collect();
    for claim in items(&workload["spec"]["volumeClaimTemplates"]) {
        let source = json!({"claimName": format!("{}-{}-0", claim.name(), workload.name())});
        volumes.retain(|volume| volume["name"] != claim.name());
        volumes.push(json!({"name": claim.name(), "persistentVolumeClaim": source}));
    }
    let mut pod =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]});
    Path::keys(["spec", "volumes"]).set(&mut pod, volumes.into());
    Some(pod)
}

/// Empty for the namespace's default. `serviceAccount` is an older name of the same field.
pub fn account(template: &Value) -> &str {
    match template["spec"].text("serviceAccountName") {
        "" => template["spec"].text("serviceAccount"),
        name => name,
    }
}

/// An object without which a pod does not start.
#[derive(Debug, PartialEq)]
pub struct Need<'a> {
    pub kind: &'static str,
    pub name: &'a str,
    /// The key of a Secret or a ConfigMap, if it has to have one.
    pub key: Option<&'a str>,
}

impl Need<'_> {
    /// Enough of the object to ask the cluster for it.
    pub fn identity(&self, namespace: &str) -> Value {
        identity(self.kind, namespace, self.name)
    }
}

/// Without what is `optional`, and without the volumes that no container mounts, which the kubelet passes over.
pub fn needs<'a>(pod: &'a Value) -> Vec<Need<'a>> {
    let mut needs = Vec::new();
    let mut add = |kind, source: &'a Value, name: &str| {
        let name = source.text(name);
        if name.is_empty() || source["optional"] == true {
            return;
        }
        let keys = items(&source["items"]).map(|item| item["key"].as_str());
        for key in [source["key"].as_str()].into_iter().chain(keys) {
            needs.push(Need { kind, name, key });
        }
    };
    for container in containers(pod) {
        for (kind, whole, single) in ENVIRONMENT {
            for from in items(&container["envFrom"]) {
                add(kind.name(), &from[whole], "name");
            }
            for variable in items(&container["env"]) {
                add(kind.name(), &variable["valueFrom"][single], "name");
            }
        }
    }
    let mounts = mounts(pod);
    for volume in items(&pod["spec"]["volumes"]).filter(|it| mounts.contains_key(it.text("name"))) {
        add(
            "PersistentVolumeClaim",
            &volume["persistentVolumeClaim"],
            "claimName",
        );
        for holder in items(&volume["projected"]["sources"]).chain([volume]) {
            for (kind, field, name) in FILES {
                add(kind.name(), &holder[field], name);
            }
        }
    }
    if !account(pod).is_empty() {
        needs.push(Need {
            kind: "ServiceAccount",
            name: account(pod),
            key: None,
        });
    }
    needs
}

/// The place of every template for a volume claim: a StatefulSet's, an ephemeral volume's or an operator's.
pub fn claim_templates(value: &Value) -> Vec<Path> {
    let each = |path: Path| match path.get(value).as_array() {
        Some(list) => (0..list.len())
            .map(|index| path.then(Step::Index(index)))
            .collect(),
        None => vec![path],
    };
    find(value, |key, _| CLAIM_FIELDS.contains(&key))
        .into_iter()
        .flat_map(each)
        .collect()
}

pub fn containers(template: &Value) -> impl Iterator<Item = &Value> + Clone {
    CONTAINER_LISTS
        .iter()
        .flat_map(|list| items(&template["spec"][list]))
}

/// Whether a restart may give the container another image under the same name. That is so for `latest`, for no tag, and
/// for a tag that is always pulled and is neither a full version nor a commit, such as `main` or `16`.
pub fn floats(container: &Value) -> bool {
    let image = container.text("image");
    match split_image(image).1 {
        "" | ":latest" => !image.is_empty(),
        tag => container["imagePullPolicy"] == "Always" && !is_fixed(tag),
    }
}

/// `tag` starts with its `:` or `@`.
fn is_fixed(tag: &str) -> bool {
    /// As Git abbreviates one.
    const SHORTEST_COMMIT: usize = 7;
    let has_digit = |text: &str| text.contains(|it: char| it.is_ascii_digit());
    let starts_with_digit = |text: &str| text.starts_with(|it: char| it.is_ascii_digit());
    let parts = || tag.split([':', '-', '_']);
    let is_commit = |part: &str| {
        part.len() >= SHORTEST_COMMIT
            && has_digit(part)
            && part.bytes().all(|it| it.is_ascii_hexdigit())
    };
    // Only the first version counts: `1.25-alpine3.18.4` follows 1.25.
    let version = parts()
        .map(|part| part.trim_start_matches('v'))
        .find(|part| starts_with_digit(part));
    let numbers = version
        .unwrap_or_default()
        .split('.')
        .take_while(|it| starts_with_digit(it));
    let is_full_version = numbers.count() >= 3 && !tag.to_lowercase().contains("snapshot");
    tag.contains('@') || is_full_version || parts().flat_map(|part| part.split('.')).any(is_commit)
}

/// The containers of all of an object's pod templates.
pub fn all_containers(object: &Value) -> impl Iterator<Item = &Value> {
    let templates = templates(object).into_iter();
    templates.flat_map(|template| containers(template.get(object)))
}

pub fn images(object: &Value) -> BTreeSet<&str> {
    all_containers(object).map(|it| it.text("image")).collect()
}

pub fn floating_images(object: &Value) -> BTreeSet<&str> {
    let floating = all_containers(object).filter(|container| floats(container));
    floating.map(|container| container.text("image")).collect()
}

/// One use of a ConfigMap or Secret.
pub struct Read<'a> {
    pub kind: Kind,
    pub name: &'a str,
    pub keys: Keys<'a>,
    /// Whether a change reaches the running pod, as it does through a volume without `subPath`.
    pub refreshed: bool,
}

impl Read<'_> {
    /// Enough of the ConfigMap or Secret to ask the cluster for it.
    pub fn identity(&self, namespace: &str) -> Value {
        identity(self.kind.name(), namespace, self.name)
    }

    pub fn id(&self, namespace: &str) -> Id {
        Id::core(self.kind.name(), namespace, self.name)
    }

    pub fn is_of(&self, config: &Value) -> bool {
        self.kind == config.known_kind() && self.name == config.name()
    }

    pub fn covers(&self, key: &str) -> bool {
        match &self.keys {
            Keys::Only(keys) => keys.contains(&key),
            Keys::All | Keys::Volume => true,
        }
    }
}

pub enum Keys<'a> {
    /// Every key, read once at start.
    All,
    /// Every key, as files that the kubelet keeps up to date.
    Volume,
    Only(Vec<&'a str>),
}

/// What the pod templates of an object read.
pub fn all_reads(object: &Value) -> impl Iterator<Item = Read<'_>> {
    templates(object)
        .into_iter()
        .flat_map(|template| reads(template.get(object)))
}

pub fn reads_config(object: &Value, config: &Value) -> bool {
    all_reads(object).any(|read| read.is_of(config))
}

/// What the containers of a pod or pod template read.
pub fn reads(template: &Value) -> Vec<Read<'_>> {
    let mut reads = Vec::new();
    for container in containers(template) {
        for (kind, whole, single) in ENVIRONMENT {
            let named = |source: &&Value| source["name"].is_string();
            for source in items(&container["envFrom"])
                .map(|from| &from[whole])
                .filter(named)
            {
                reads.push(Read {
                    kind,
                    name: source.text("name"),
                    keys: Keys::All,
                    refreshed: false,
                });
            }
            for source in items(&container["env"])
                .map(|variable| &variable["valueFrom"][single])
                .filter(named)
            {
                let keys = Keys::Only(vec![source.text("key")]);
                reads.push(Read {
                    kind,
                    name: source.text("name"),
                    keys,
                    refreshed: false,
                });
            }
        }
    }
    let mounts = mounts(template);
    for volume in items(&template["spec"]["volumes"]) {
        let mounts = mounts
            .get(volume.text("name"))
            .map_or(&[][..], Vec::as_slice);
        for holder in [volume]
            .into_iter()
            .chain(items(&volume["projected"]["sources"]))
        {
            for (kind, field, name) in FILES {
                if let Some(name) = holder[field][name].as_str() {
                    let mounted = mounted_keys(&holder[field], mounts);
                    reads.extend(mounted.map(|(keys, refreshed)| Read {
                        kind,
                        name,
                        keys,
                        refreshed,
                    }));
                }
            }
        }
    }
    reads
}

/// By volume: how the containers mount it.
fn mounts(template: &Value) -> BTreeMap<&str, Vec<&Value>> {
    let mut by_volume: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for mount in containers(template).flat_map(|container| items(&container["volumeMounts"])) {
        by_volume.entry(mount.text("name")).or_default().push(mount);
    }
    by_volume
}

/// The keys that are refreshed, and those that `subPath` pins.
///
/// A volume that no container mounts counts as mounted whole, since a sidecar may be injected to read it.
fn mounted_keys<'a>(
    source: &'a Value,
    mounts: &[&'a Value],
) -> impl Iterator<Item = (Keys<'a>, bool)> {
    let sub_path = |mount: &&'a Value| {
        mount
            .text("subPath")
            .trim_start_matches("./")
            .trim_end_matches(['/', '.'])
    };
    let files: Vec<&str> = mounts
        .iter()
        .map(sub_path)
        .filter(|file| !file.is_empty())
        .collect();
    let whole = mounts.is_empty() || files.len() < mounts.len();
    let key = |item: &'a Value| item.text("key");
    let is_pinned = |item: &&Value| {
        let path = std::path::Path::new(item.text("path").trim_start_matches("./"));
        files.iter().any(|file| path.starts_with(file))
    };
    let listed = items(&source["items"]);
    let (all, pinned) = match listed.clone().next() {
        Some(_) => (
            Keys::Only(listed.clone().map(key).collect()),
            listed.filter(is_pinned).map(key).collect(),
        ),
        None => (Keys::Volume, files),
    };
    whole
        .then_some((all, true))
        .into_iter()
        .chain([(Keys::Only(pinned), false)])
}

/// An image reference without its tag, and the tag. A digest stays with the tag.
pub fn split_image(image: &str) -> (&str, &str) {
    let last_part = image.rfind('/').map_or(0, |slash| slash + 1);
    image.split_at(
        image[last_part..]
            .find([':', '@'])
            .map_or(image.len(), |at| last_part + at),
    )
}

/// The first claim that the pod may write to.
pub fn writable_claim(template: &Value) -> Option<&str> {
    let mounts = mounts(template);
    let mounted_read_only = |volume: &Value| {
        mounts
            .get(volume.text("name"))
            .is_some_and(|mounts| mounts.iter().all(|mount| mount["readOnly"] == true))
    };
    items(&template["spec"]["volumes"])
        .filter(|volume| {
            volume["persistentVolumeClaim"]["readOnly"] != true && !mounted_read_only(volume)
        })
        .find_map(|volume| volume["persistentVolumeClaim"]["claimName"].as_str())
}
