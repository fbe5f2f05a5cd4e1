//! From a release's manifest to the objects of its baseline or canary.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::identity::{Replicas, Variant, VariantSet};
use crate::diagnostic::{Diagnostic, Result, unknown};
use crate::digest::{Canonical, Digest, HashKey};
use crate::k8s::hook::{self, Operation};
use crate::k8s::{Id, Kind, Object, config, marks, pod};
use crate::release::Release;
use crate::yaml::path::{Path, entries, items, leaves};

/// Annotations that say how Helm or becalm manage the original.
const MANAGEMENT: [&str; 4] = [
    "meta.helm.sh/",
    "helm.sh/",
    "postrenderer.helm.sh/",
    "becalm/",
];
/// The cluster fills such a Secret in, and a copy would be a new credential.
const TOKEN_TYPE: &str = "kubernetes.io/service-account-token";
/// What a copy of a Service keeps of each port. A node port can belong to one Service only.
const PORT_FIELDS: [&str; 5] = ["name", "port", "targetPort", "protocol", "appProtocol"];

/// What the user asked for.
pub struct VariantSpec {
    pub variant: Variant,
    /// Names of Deployments. None stands for all.
    pub workloads: Vec<String>,
    pub replicas: Replicas,
    pub service: bool,
    pub share_volumes: bool,
}

pub struct Originals<'a> {
    pub release: &'a Release,
    /// The manifest to copy from, with hooks.
    pub objects: &'a [Value],
    /// The deployed manifest, and the live version of its objects.
    pub deployed: &'a [Value],
    pub live: &'a HashMap<Id, Value>,
    pub hash_key: &'a HashKey,
}

pub struct Copies {
    /// Config, then Deployments, then Services: the order in which to apply them.
    pub objects: Vec<Value>,
    pub warnings: Vec<Diagnostic>,
}

pub fn copies(originals: &Originals, spec: &VariantSpec) -> Result<Copies> {
    let copier = Copier { originals, spec };
    let (mut configs, mut deployments, mut services) =
        (BTreeMap::new(), Vec::new(), BTreeMap::new());
    let mut warnings = Vec::new();
    for original in copier.chosen()? {
        let deployment = copier.deployment(original, &mut configs)?;
        if spec.service {
            let own = copier.services(original, &deployment);
            if own.is_empty() {
                let warning = format!("{} gets no Service: it has no port", deployment.id());
                warnings.push(Diagnostic::new(warning));
            }
            for service in own {
                services.entry(service.id()).or_insert(service);
            }
        }
        deployments.push(deployment);
    }
    Ok(Copies {
        objects: configs
            .into_values()
            .chain(deployments)
            .chain(services.into_values())
            .collect(),
        warnings,
    })
}

struct Copier<'a> {
    originals: &'a Originals<'a>,
    spec: &'a VariantSpec,
}

impl<'a> Copier<'a> {
    fn manifest(&self) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.originals
            .objects
            .iter()
            .filter(|object| !object.is_hook())
    }

    fn chosen(&self) -> Result<Vec<&'a Value>> {
        let mut all: Vec<&Value> = self
            .manifest()
            .filter(|object| object.known_kind() == Kind::Deployment)
            .collect();
        let names = |asked: &String, object: &Value| {
            [
                object.base_name(),
                object.name(),
                &object.base_id().to_string(),
            ]
            .iter()
            .any(|name| asked.eq_ignore_ascii_case(name))
        };
        let asked = &self.spec.workloads;
        if all.is_empty() {
            let release = &self.originals.release.name;
            return Err(Diagnostic::new(format!(
                "release {release} has no Deployment to make a variant of"
            )));
        }
        if let Some(stray) = asked
            .iter()
            .find(|asked| !all.iter().any(|object| names(asked, object)))
        {
            return Err(unknown(
                "Deployment",
                stray,
                all.iter().map(|object| object.base_name()),
            ));
        }
        all.retain(|object| asked.is_empty() || asked.iter().any(|asked| names(asked, object)));
        Ok(all)
    }

    /// The deployed version of an object, and that one's live version.
    fn primary(&self, object: &Value) -> Option<(&'a Value, &'a Value)> {
        let Originals {
            release,
            deployed,
            live,
            ..
        } = self.originals;
        let stored = deployed
            .iter()
            .find(|stored| release.base_id(stored) == release.base_id(object))?;
        Some((stored, live.get(&release.id(stored))?))
    }

    /// An object with nothing but the variant's name for `original`, and the variant's labels on top of `labels`.
    fn blank(&self, api_version: &str, kind: &str, original: &Value, labels: &Value) -> Value {
        let (release, variant) = (self.originals.release, self.spec.variant);
        let labels: Value = entries(labels)
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        let (name, namespace) = (
            variant.name_for(kind, original.base_name()),
            release.id(original).namespace,
        );
        let metadata = json!({"name": name, "namespace": namespace, "labels": labels});
        let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
        object.remove_metadata("labels", marks::VERSION);
        VariantSet {
            release,
            variant: Some(variant),
        }
        .mark(&mut object);
        object
    }

    /// Adds the config that it reads to `configs`.
    fn deployment(&self, original: &Value, configs: &mut BTreeMap<Id, Value>) -> Result<Value> {
        let mut template = original["spec"]["template"].clone();
        if let Some(claim) = pod::writable_claim(&template)
            && !self.spec.share_volumes
        {
            let (id, variant) = (original.base_id(), self.spec.variant);
            return Err(Diagnostic::new(format!(
                "{id} writes to the PersistentVolumeClaim {claim}"
            ))
            .detail(format!(
                "Its {variant} would write to the same data. Nothing was changed."
            ))
            .hint("choose other Deployments with --workload, or insist with --share-volumes"));
        }
        self.follow_config(
            &mut template,
            &self.originals.release.id(original).namespace,
            configs,
        );
        // A variant keeps its name from one version to the next, so its selector must stay too.
        template.remove_metadata("labels", marks::VERSION);
        template.set_label(marks::VARIANT, self.spec.variant.name());
        let selector = &original["spec"]["selector"];
        let tests: Value = items(&selector["matchExpressions"])
            .filter(|t| t["key"] != marks::VARIANT)
            .cloned()
            .collect();
        let mut selector = json!({"matchLabels": self.narrowed(&selector["matchLabels"])});
        if items(&tests).next().is_some() {
            selector["matchExpressions"] = tests;
        }
        let primary = self
            .primary(original)
            .and_then(|(_, live)| live["spec"]["replicas"].as_u64());

        let mut copy = self.blank(
            "apps/v1",
            "Deployment",
            original,
            &original.metadata()["labels"],
        );
        for (key, value) in entries(&original.metadata()["annotations"]) {
            if !MANAGEMENT.iter().any(|prefix| key.starts_with(prefix)) {
                copy.annotate(key, value.as_str().unwrap_or_default());
            }
        }
        let rest = entries(&original["spec"]).filter(|(key, _)| *key != "paused");
        copy["spec"] = rest
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        copy["spec"]["replicas"] = self.spec.replicas.beside(primary.unwrap_or(0)).into();
        copy["spec"]["selector"] = selector;
        copy["spec"]["template"] = template;
        Ok(copy)
    }

    /// A selector's labels, for the variant's pods alone.
    fn narrowed(&self, labels: &Value) -> Value {
        let kept = entries(labels)
            .filter(|(key, _)| *key != marks::VERSION)
            .map(|(key, value)| (&**key, value.clone()));
        kept.chain([(marks::VARIANT, self.spec.variant.name().into())])
            .collect()
    }

    /// Points the template at copies of the release's config, and makes it change when they do.
    fn follow_config(
        &self,
        template: &mut Value,
        namespace: &str,
        configs: &mut BTreeMap<Id, Value>,
    ) {
        let named = |(path, name): (Path, &Value)| {
            let (key, holder) = (path.outward().next()?, path.outward().nth(1)?);
            let (kind, ..) = config::REFERENCES
                .iter()
                .find(|row| (row.1, row.2) == (key, holder))?;
            let original = self.own_config(*kind, namespace, name.as_str()?)?;
            Some((path, original))
        };
        let references: Vec<(Path, &Value)> =
            leaves(template).into_iter().filter_map(named).collect();
        let mut contents = Vec::new();
        for (path, original) in references {
            let copy = configs
                .entry(self.originals.release.id(original))
                .or_insert_with(|| self.config(original));
            path.set(template, copy.name().into());
            contents.push(Digest::of_value(copy));
        }
        if !contents.is_empty() {
            let inherited = template.annotation(marks::CONFIG_HASH).unwrap_or_default();
            let digest = Canonical::default().text(inherited).set(contents).finish();
            template.annotate(marks::CONFIG_HASH, &digest.mark(self.originals.hash_key));
        }
    }

    /// The config of this name, if an upgrade would write it. Any other is the same for every version, and is shared.
    fn own_config(&self, kind: Kind, namespace: &str, name: &str) -> Option<&'a Value> {
        self.originals.objects.iter().find(|object| {
            (object.known_kind(), object.name()) == (kind, name)
                && self.originals.release.id(object).namespace == namespace
                && (!object.is_hook()
                    || !hook::events_during(object, Operation::Upgrade).is_empty())
                && object["type"] != TOKEN_TYPE
        })
    }

    /// Content only: by the original's labels and annotations, a sidecar or a replicator would take the copy to the
    /// primary. The copy is mutable, so that it can be updated.
    fn config(&self, original: &Value) -> Value {
        let mut content = config::content(original);
        // A Job or a controller may have added keys that the pods need.
        if let Some((stored, live)) = self.primary(original) {
            let rendered = config::content(stored);
            for (key, bytes) in config::content(live)
                .into_iter()
                .filter(|(key, _)| !rendered.contains_key(key))
            {
                content.entry(key).or_insert(bytes);
            }
        }
        let is_secret = original.known_kind() == Kind::Secret;
        let mut copy = self.blank("v1", original.kind(), original, &Value::Null);
        for (key, bytes) in content {
            match str::from_utf8(&bytes) {
                _ if is_secret => copy["data"][key] = config::encode_bytes(&bytes).into(),
                Ok(text) if original["binaryData"][key].is_null() => {
                    copy["data"][key] = text.into()
                }
                _ => copy["binaryData"][key] = config::encode_bytes(&bytes).into(),
            }
        }
        if original["type"].is_string() {
            copy["type"] = original["type"].clone();
        }
        copy
    }

    /// A copy of each Service that selects the original's pods, or else one for the ports of its containers.
    fn services(&self, original: &Value, deployment: &Value) -> Vec<Value> {
        let template = &original["spec"]["template"];
        let service = |named_after: &Value, selector: &Value, ports: Vec<Value>| {
            let mut service = self.blank(
                "v1",
                "Service",
                named_after,
                &named_after.metadata()["labels"],
            );
            service["spec"] =
                json!({"type": "ClusterIP", "selector": self.narrowed(selector), "ports": ports});
            (!ports.is_empty()).then_some(service)
        };
        let selects = |object: &&Value| {
            let mut required = entries(&object["spec"]["selector"]).peekable();
            (object.group(), object.kind()) == ("", "Service")
                && self.originals.release.id(object).namespace == deployment.namespace()
                && required.peek().is_some()
                && required.all(|(key, value)| template.metadata()["labels"][key] == *value)
        };
        let inside = |port: &Value| {
            let fields = entries(port).filter(|(key, _)| PORT_FIELDS.contains(&key.as_str()));
            fields
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect()
        };
        let copy = |found: &Value| {
            service(
                found,
                &found["spec"]["selector"],
                items(&found["spec"]["ports"]).map(inside).collect(),
            )
        };
        let copies: Vec<Value> = self.manifest().filter(selects).filter_map(copy).collect();
        if !copies.is_empty() {
            return copies;
        }
        let exposed = |port: &Value| {
            let (number, protocol) = (
                &port["containerPort"],
                port["protocol"].as_str().unwrap_or("TCP"),
            );
            let name = port["name"].as_str().map_or(
                format!("{}-{number}", protocol.to_lowercase()),
                String::from,
            );
            (
                format!("{number}/{protocol}"),
                json!({"name": name, "port": number, "protocol": protocol}),
            )
        };
        let ports =
            items(&template["spec"]["containers"]).flat_map(|container| items(&container["ports"]));
        let ports: BTreeMap<String, Value> = ports.map(exposed).collect();
        // Without the expressions, the labels of the selector could pick another Deployment's pods.
        let selector = &original["spec"]["selector"];
        let has_tests = items(&selector["matchExpressions"]).next().is_some();
        let labels = if has_tests {
            &template.metadata()["labels"]
        } else {
            &selector["matchLabels"]
        };
        Vec::from_iter(service(original, labels, ports.into_values().collect()))
    }
}
