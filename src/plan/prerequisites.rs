//! What a deploy puts in place before it sends an object, such as a CRD or a larger quota.
//!
//! A dry run sees none of that, so an update that the server refuses now may pass when Helm sends it.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::facts::Doubt;
use crate::k8s::hook::{self, Event};
use crate::k8s::kinds::SHORT_NAMES;
use crate::k8s::{Id, Object, Status, pod};
use crate::release::Release;
use crate::yaml::path::items;

#[derive(Default)]
pub struct Prerequisites<'a> {
    /// The group and kind of each CRD that comes or changes.
    definitions: HashSet<(&'a str, &'a str)>,
    /// The names of the StorageClasses that come or change.
    classes: HashSet<&'a str>,
    /// The same for ResourceQuotas.
    quotas: HashSet<&'a str>,
    /// The hooks whose command deletes something, each with the words of that command.
    deleters: Vec<(Id, HashSet<&'a str>)>,
}

impl<'a> Prerequisites<'a> {
    /// `event` is the one whose hooks run before Helm sends anything, such as `pre-upgrade`.
    pub fn new(
        wanted: &'a [Value],
        stored: &HashMap<Id, &Value>,
        release: &Release,
        event: Option<Event>,
    ) -> Self {
        let mut prerequisites = Self::default();
        for object in wanted {
            let changes = |field: &str| {
                stored
                    .get(&release.id(object))
                    .is_none_or(|old| old[field] != object[field])
            };
            let spec = &object["spec"];
            match object.kind() {
                "CustomResourceDefinition" if changes("spec") => {
                    prerequisites
                        .definitions
                        .insert((spec.text("group"), spec["names"].kind()));
                }
                "StorageClass" if changes("allowVolumeExpansion") => {
                    prerequisites.classes.extend([object.name()])
                }
                "ResourceQuota" if changes("spec") => prerequisites.quotas.extend([object.name()]),
                _ if event.is_some_and(|event| hook::events(object).contains(&event)) => {
                    let words = command_words(object);
                    if words.contains("delete") {
                        prerequisites.deleters.push((object.id(), words));
                    }
                }
                _ => {}
            }
        }
        prerequisites
    }

    /// Why the refusal may no longer hold when Helm sends the object.
    pub fn doubt(&self, object: &Value, status: &Status) -> Option<Doubt> {
        let is_claim_of_class = object.kind() == "PersistentVolumeClaim"
            && self
                .classes
                .contains(object["spec"].text("storageClassName"))
            && !status.names_a_field();
        if self.definitions.contains(&(object.group(), object.kind())) {
            Some(Doubt::DefinitionChanges)
        } else if is_claim_of_class {
            Some(Doubt::StorageClassChanges)
        } else if status
            .exceeded_quota()
            .is_some_and(|quota| self.quotas.contains(quota))
        {
            Some(Doubt::QuotaChanges)
        } else {
            let (hook, _) = self
                .deleters
                .iter()
                .find(|(_, words)| names(words, object))?;
            Some(Doubt::HookDeletesIt(hook.clone()))
        }
    }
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

/// Whether the words of a command name both the kind and the name of the object.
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
