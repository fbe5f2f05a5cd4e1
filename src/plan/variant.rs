//! What makes an object part of a release's baseline or canary, and in which order such objects go.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde_json::Value;

use super::{Release, prune};
use crate::diagnostic::Diagnostic;
use crate::digest::{Digest, HashKey, NAME_DIGITS};
use crate::k8s::{Kind, Object, marks, pod};
use crate::yaml::path::items;

/// The kinds that a variant is made of, as API version and kind, and the longest name that each is given.
pub const KINDS: [(&str, &str, usize); 4] = [
    ("apps/v1", "Deployment", 63),
    ("v1", "Service", 63),
    ("v1", "ConfigMap", 253),
    ("v1", "Secret", 253),
];

/// By group, the kinds that are not searched: they record or mirror other objects, or make up the cluster itself.
const UNSEARCHED: [(&str, &[&str]); 12] = [
    (
        "",
        &[
            "Endpoints",
            "Event",
            "Namespace",
            "Node",
            "PersistentVolume",
        ],
    ),
    ("apiextensions.k8s.io", &["CustomResourceDefinition"]),
    ("apiregistration.k8s.io", &["APIService"]),
    ("apps", &["ControllerRevision"]),
    ("certificates.k8s.io", &["CertificateSigningRequest"]),
    ("discovery.k8s.io", &["EndpointSlice"]),
    ("events.k8s.io", &["Event"]),
    (
        "flowcontrol.apiserver.k8s.io",
        &["FlowSchema", "PriorityLevelConfiguration"],
    ),
    (
        "networking.k8s.io",
        &["IPAddress", "IngressClass", "ServiceCIDR"],
    ),
    ("node.k8s.io", &["RuntimeClass"]),
    ("resource.k8s.io", &["DeviceClass", "ResourceSlice"]),
    (
        "storage.k8s.io",
        &[
            "CSIDriver",
            "CSINode",
            "CSIStorageCapacity",
            "StorageClass",
            "VolumeAttachment",
            "VolumeAttributesClass",
        ],
    ),
];

/// Tells what `variant up` made from what a user has labelled to be cleaned with it.
const MANAGER: &str = "becalm";

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Variant {
    /// A fresh copy of what is deployed
    Baseline,
    /// A copy of what an upgrade would deploy
    Canary,
}

impl Variant {
    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Canary => "canary",
        }
    }

    /// `<base>-<variant>`. A name that is cut gets a hash of the whole, so that it stays distinct.
    pub fn name_for(self, kind: &str, base: &str) -> String {
        let limit = KINDS
            .iter()
            .find(|row| row.1 == kind)
            .map_or(usize::MAX, |row| row.2);
        let whole = format!("{base}-{self}");
        if whole.len() <= limit {
            return whole;
        }
        let suffix = format!(
            "-{}-{self}",
            &Digest::of_bytes(base.as_bytes()).mark(&HashKey::default())[..NAME_DIGITS]
        );
        base[..base.floor_char_boundary(limit - suffix.len())]
            .trim_end_matches(['-', '.'])
            .to_owned()
            + &suffix
    }
}

impl Display for Variant {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// One variant of a release, or both.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub release: &'a Release,
    pub variant: Option<Variant>,
}

impl Scope<'_> {
    fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        let Release { name, namespace } = self.release;
        let variant = self.variant.map(|variant| (marks::VARIANT, variant.name()));
        [
            (marks::VARIANT_RELEASE, name.as_str()),
            (marks::VARIANT_NAMESPACE, namespace),
        ]
        .into_iter()
        .chain(variant)
    }

    pub fn selector(&self) -> String {
        self.labels()
            .map(|(key, value)| format!("{key}={value}"))
            .collect::<Vec<_>>()
            .join(",")
    }

    pub fn mark(&self, object: &mut Value) {
        self.labels()
            .chain([(marks::MANAGED_BY, MANAGER)])
            .for_each(|(key, value)| object.set_label(key, value));
    }

    /// What a Helm release has taken over is that release's, whatever its labels say.
    pub fn contains(&self, live: &Value) -> bool {
        self.labels()
            .all(|(key, value)| live.label(key) == Some(value))
            && live.label(marks::VARIANT).is_some()
            && live.annotation(marks::RELEASE_NAME).is_none()
    }

    pub fn has_made(&self, live: &Value) -> bool {
        self.contains(live) && live.label(marks::MANAGED_BY) == Some(MANAGER)
    }
}

pub fn is_searched(api_version: &str, kind: &str) -> bool {
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    !UNSEARCHED
        .iter()
        .any(|row| row.0 == group && row.1.contains(&kind))
}

/// The objects in the stages in which they are deleted: traffic stops before pods do, and pods before what they need.
/// What one of them owns is left to the garbage collector.
pub fn deletion_stages(found: &[Value]) -> [Vec<&Value>; 4] {
    let is_found = |owner: &Value| {
        found
            .iter()
            .any(|other| other.metadata()["uid"] == owner["uid"])
    };
    let mut stages: [Vec<&Value>; 4] = Default::default();
    for live in found
        .iter()
        .filter(|live| !items(&live.metadata()["ownerReferences"]).any(is_found))
    {
        let stage = match (live.group(), live.kind()) {
            _ if live.namespace().is_empty() => 3,
            ("", "Service") => 0,
            (_, kind) if kind == "Pod" || !pod::templates(live).is_empty() => 1,
            _ => 2,
        };
        stages[stage].push(live);
    }
    stages
        .iter_mut()
        .for_each(|stage| stage.sort_by_key(|live| live.id()));
    stages
}

/// Whether the two differ in a field that no update can change.
pub fn needs_recreating(wanted: &Value, live: &Value) -> bool {
    let selector = |object: &Value| Digest::of_value(&object["spec"]["selector"]);
    let secret_type = |object: &Value| object.text("type").replace("Opaque", "");
    match wanted.known_kind() {
        Kind::Deployment => selector(wanted) != selector(live),
        _ => secret_type(wanted) != secret_type(live),
    }
}

/// Whether every pod of a live Deployment is available and of its latest template.
pub fn has_rolled_out(live: &Value) -> bool {
    let count = |field: &str| live["status"][field].as_u64().unwrap_or(0);
    prune::is_available(live) && count("replicas") == count("updatedReplicas")
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Replicas {
    Count(u16),
    Percent(u16),
}

impl Replicas {
    /// A share is rounded up, and is one pod even of a primary that has none.
    pub fn beside(self, primary: u64) -> u64 {
        match self {
            Self::Count(count) => count.into(),
            Self::Percent(percent) => primary.saturating_mul(percent.into()).div_ceil(100).max(1),
        }
    }
}

impl FromStr for Replicas {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let replicas = match text.strip_suffix('%') {
            Some(share) => share
                .parse()
                .ok()
                .filter(|percent| *percent > 0)
                .map(Self::Percent),
            None => text.parse().ok().map(Self::Count),
        };
        replicas.ok_or_else(|| {
            Diagnostic::new(format!(
                "--replicas takes a number such as 2 or a percentage such as 10%, not `{text}`"
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn long_names_are_cut_and_stay_distinct() {
        let [first, second] =
            ["a", "b"].map(|end| Variant::Canary.name_for("Service", &("x".repeat(62) + end)));
        assert_eq!((first.len(), second.len()), (63, 63));
        assert!(first != second && first.ends_with("-canary"));
        assert_eq!(
            Variant::Baseline.name_for("Secret", &"x".repeat(63)),
            "x".repeat(63) + "-baseline"
        );
    }

    #[test]
    fn a_share_of_the_primary_is_rounded_up() {
        for (text, primary, expected) in [
            ("10%", 11, 2),
            ("50%", 4, 2),
            ("1%", 0, 1),
            ("200%", 2, 4),
            ("0", 9, 0),
        ] {
            assert_eq!(
                text.parse::<Replicas>()
                    .map(|replicas| replicas.beside(primary)),
                Ok(expected),
                "{text}"
            );
        }
        for text in ["", "%", "0%", "-1", "1.5", "two", "99999999999"] {
            assert!(text.parse::<Replicas>().is_err(), "{text}");
        }
    }

    #[test]
    fn an_old_pod_that_is_available_does_not_end_a_rollout() {
        let status = |replicas| json!({"status": {"replicas": replicas, "updatedReplicas": 1, "availableReplicas": 1}});
        assert!(!has_rolled_out(&status(2)) && has_rolled_out(&status(1)));
    }
}
