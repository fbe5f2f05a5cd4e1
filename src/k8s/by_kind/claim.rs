//! PersistentVolumeClaims, and how workloads mount them.

use std::ops::Range;

use serde_json::Value;

use crate::k8s::{Id, Kind, Object, pod};
use crate::yaml::path::{Path, items};

pub const KIND: &str = "PersistentVolumeClaim";

/// One volume of a workload, at one place in a container.
#[derive(PartialEq)]
pub struct Mount<'a> {
    /// The volume's.
    pub name: &'a str,
    /// Empty if no container mounts it. A sidecar may be injected that does.
    pub path: &'a str,
    /// The folder of the volume that is mounted there. Empty for all of it.
    pub sub_path: &'a str,
    pub volume: Volume<'a>,
}

#[derive(Clone, PartialEq)]
pub enum Volume<'a> {
    Claim(&'a str),
    /// A StatefulSet's claim template, as what the names of its claims start with: `data-db` for `data-db-0`.
    Template(String),
    /// It starts empty with each pod.
    Scratch,
    Other,
}

impl Volume<'_> {
    pub fn of_template(template: &Value, stateful_set: &Value) -> Self {
        Self::Template(format!("{}-{}", template.name(), stateful_set.name()))
    }

    pub fn is_persistent(&self) -> bool {
        matches!(self, Self::Claim(_) | Self::Template(_))
    }

    /// Whether some pod gets the claim of this name.
    pub fn uses(&self, claim: &str) -> bool {
        match self {
            Self::Claim(name) => *name == claim,
            Self::Template(stem) => claim
                .rsplit_once('-')
                .is_some_and(|(start, ordinal)| start == stem && ordinal.parse::<u64>().is_ok()),
            Self::Scratch | Self::Other => false,
        }
    }
}

pub fn is_claim(object: &Value) -> bool {
    object.kind() == KIND && object.group().is_empty()
}

pub fn id(namespace: &str, name: &str) -> Id {
    Id::core(KIND, namespace, name)
}

pub fn size() -> Path {
    Path::keys(["spec", "resources", "requests", "storage"])
}

pub fn templates(workload: &Value) -> impl Iterator<Item = &Value> {
    items(&workload["spec"]["volumeClaimTemplates"])
}

pub fn mounts(workload: &Value) -> Vec<Mount<'_>> {
    let mut mounts = Vec::new();
    for template in pod::templates(workload) {
        let template = template.get(workload);
        let mut volumes: Vec<(&str, Volume)> = Vec::new();
        for claim in templates(workload) {
            volumes.push((claim.name(), Volume::of_template(claim, workload)));
        }
        for volume in items(&template["spec"]["volumes"]) {
            // A claim template takes the place of a volume of its name.
            if volumes.iter().all(|(name, _)| *name != volume.text("name")) {
                volumes.push((volume.text("name"), source_of(volume)));
            }
        }
        for (name, volume) in volumes {
            let unmounted = || Mount {
                name,
                path: "",
                sub_path: "",
                volume: volume.clone(),
            };
            let count = mounts.len();
            for container in pod::containers(template) {
                for (list, key) in [
                    ("volumeMounts", "mountPath"),
                    ("volumeDevices", "devicePath"),
                ] {
                    for mount in items(&container[list]).filter(|mount| mount["name"] == name) {
                        let (path, sub_path) = (
                            mount.text(key).trim_end_matches('/'),
                            mount.text("subPath").trim_end_matches('/'),
                        );
                        mounts.push(Mount {
                            path,
                            sub_path,
                            ..unmounted()
                        });
                    }
                }
            }
            if mounts.len() == count {
                mounts.push(unmounted());
            }
        }
    }
    mounts
}

fn source_of(volume: &Value) -> Volume<'_> {
    if let Some(name) = volume["persistentVolumeClaim"]["claimName"].as_str() {
        return Volume::Claim(name);
    }
    // A volume with no source is an `emptyDir`.
    let is_scratch = |(key, value): (&String, &Value)| {
        ["name", "emptyDir", "ephemeral"].contains(&key.as_str()) || value.is_null()
    };
    if volume
        .as_object()
        .is_some_and(|fields| fields.iter().all(is_scratch))
    {
        Volume::Scratch
    } else {
        Volume::Other
    }
}

pub fn has_any(workload: &Value) -> bool {
    mounts(workload)
        .iter()
        .any(|mount| mount.volume.is_persistent())
}

pub fn is_mounted_by(claim: &str, workload: &Value) -> bool {
    mounts(workload)
        .iter()
        .any(|mount| mount.volume.uses(claim))
}

/// Whether a claim that is yet to be made, or a template for some, starts without data.
pub fn starts_empty(claim: &Value) -> bool {
    let spec = &claim["spec"];
    spec.text("volumeName").is_empty()
        && ["dataSource", "dataSourceRef"]
            .iter()
            .all(|key| spec[key].is_null())
}

/// When a StatefulSet's controller deletes its claims.
#[derive(Clone, Copy)]
pub enum Retention {
    WhenDeleted,
    WhenScaled,
}

impl Retention {
    pub fn path(self) -> Path {
        let key = match self {
            Self::WhenDeleted => "whenDeleted",
            Self::WhenScaled => "whenScaled",
        };
        Path::keys(["spec", "persistentVolumeClaimRetentionPolicy", key])
    }

    pub fn deletes_claims_of(self, object: &Value) -> bool {
        object.known_kind() == Kind::StatefulSet && self.path().get(object) == "Delete"
    }
}

pub fn ordinals(stateful_set: &Value) -> Range<u64> {
    let spec = &stateful_set["spec"];
    let start = spec["ordinals"]["start"].as_u64().unwrap_or(0);
    start..start.saturating_add(spec["replicas"].as_u64().unwrap_or(1))
}

/// The names of a StatefulSet's claims for these of its pods.
pub fn names(stateful_set: &Value, ordinals: Range<u64>) -> Vec<String> {
    let mut names = Vec::new();
    for template in templates(stateful_set) {
        for ordinal in ordinals.clone() {
            names.push(format!(
                "{}-{}-{ordinal}",
                template.name(),
                stateful_set.name()
            ));
        }
    }
    names
}
