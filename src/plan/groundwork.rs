//! What a deploy does before it sends an object, and a dry run cannot: an update that is refused now may pass then.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{Refusal, Release};
use crate::k8s::{Id, Object, marks, pod};
use crate::yaml::path::items;

/// What kubectl calls a kind, beside its name and its plural.
const SHORT_NAMES: [(&str, &str); 5] = [
    ("statefulset", "sts"),
    ("deployment", "deploy"),
    ("daemonset", "ds"),
    ("service", "svc"),
    ("configmap", "cm"),
];

#[derive(Default)]
pub struct Groundwork<'a> {
    /// The group and kind of each CRD that comes or changes.
    definitions: HashSet<(&'a str, &'a str)>,
    /// The names of the StorageClasses that come or change.
    classes: HashSet<&'a str>,
    /// The same for ResourceQuotas.
    quotas: HashSet<&'a str>,
    /// The hooks whose command deletes something, each with the words of that command.
    deleters: Vec<(Id, HashSet<&'a str>)>,
}

impl<'a> Groundwork<'a> {
    /// `event` is the one whose hooks run before Helm sends anything, such as `pre-upgrade`.
    pub fn new(
        wanted: &'a [Value],
        stored: &HashMap<Id, &Value>,
        release: &Release,
        event: Option<&str>,
    ) -> Self {
        let mut groundwork = Self::default();
        for object in wanted {
            let changes = |field: &str| {
                stored
                    .get(&release.id(object))
                    .is_none_or(|old| old[field] != object[field])
            };
            let spec = &object["spec"];
            match object.kind() {
                "CustomResourceDefinition" if changes("spec") => {
                    groundwork
                        .definitions
                        .insert((spec.text("group"), spec["names"].kind()));
                }
                "StorageClass" if changes("allowVolumeExpansion") => {
                    groundwork.classes.extend([object.name()])
                }
                "ResourceQuota" if changes("spec") => groundwork.quotas.extend([object.name()]),
                _ if event.is_some_and(|event| runs_on(object, event)) => {
                    let words = command_words(object);
                    groundwork
                        .deleters
                        .extend(words.contains("delete").then(|| (object.id(), words)));
                }
                _ => {}
            }
        }
        groundwork
    }

    /// Why the refusal may no longer hold when Helm sends the object.
    pub fn doubt(&self, object: &Value, refusal: &Refusal) -> Option<String> {
        let is_claim_of_class = object.kind() == "PersistentVolumeClaim"
            && self
                .classes
                .contains(object["spec"].text("storageClassName"))
            && !refusal.names_a_field();
        if self.definitions.contains(&(object.group(), object.kind())) {
            Some("its definition changes with this release".into())
        } else if is_claim_of_class {
            Some("its storage class changes with this release".into())
        } else if refusal
            .exceeded_quota()
            .is_some_and(|quota| self.quotas.contains(quota))
        {
            Some("its quota changes with this release".into())
        } else {
            let (hook, _) = self
                .deleters
                .iter()
                .find(|(_, words)| names(words, object))?;
            Some(format!(
                "the server refuses it now, but the hook {hook} seems to delete it first"
            ))
        }
    }
}

fn runs_on(object: &Value, event: &str) -> bool {
    object
        .annotation(marks::HOOK)
        .is_some_and(|events| events.split(',').any(|name| name.trim() == event))
}

fn command_words(hook: &Value) -> HashSet<&str> {
    let template = if hook.kind() == "Pod" {
        hook
    } else {
        &hook["spec"]["template"]
    };
    let parts =
        pod::containers(template).flat_map(|it| items(&it["command"]).chain(items(&it["args"])));
    parts
        .filter_map(Value::as_str)
        .flat_map(|part| part.split(|c: char| !c.is_alphanumeric() && c != '-'))
        .collect()
}

fn names(words: &HashSet<&str>, object: &Value) -> bool {
    let kind = object.kind().to_lowercase();
    let is_kind = |word: &&str| {
        let word = word.to_lowercase();
        word == kind
            || word.strip_suffix('s') == Some(&kind)
            || SHORT_NAMES.contains(&(&kind, &word))
    };
    words.contains(object.name()) && words.iter().any(is_kind)
}
