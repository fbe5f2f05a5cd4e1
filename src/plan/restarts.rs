//! Why a workload restarts, or a Job runs.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{FieldChange, Situation, prune};
use crate::k8s::pod::{self, Keys};
use crate::k8s::{Object, config, job, marks};
use crate::settings::Restart;

/// These make only their next pods from a new template.
const LEAVE_PODS: [&str; 6] = [
    "Job",
    "CronJob",
    "ScaledJob",
    "ReplicaSet",
    "ReplicationController",
    "PodTemplate",
];

/// Whether the workload's controller replaces running pods when their template changes.
pub fn replaces_pods(object: &Value) -> bool {
    let spec = &object["spec"];
    !LEAVE_PODS.contains(&object.kind())
        && spec["updateStrategy"]["type"] != "OnDelete"
        && spec["paused"] != true
}

/// Pod labels and annotations whose change is an effect, not a cause.
fn is_derived(key: &str, situation: &Situation) -> bool {
    key.starts_with("becalm/")
        || job::NAME_LABELS.contains(&key)
        || job::UID_LABELS.contains(&key)
        || situation.settings.stamps.contains(key)
}

pub fn touches_pods(object: &Value, fields: &[FieldChange]) -> bool {
    pod::templates(object)
        .iter()
        .any(|template| fields.iter().any(|field| field.path.starts_with(template)))
}

/// The config keys and the fields of the pod template that changed.
pub fn reasons(object: &Value, fields: &[FieldChange], situation: &Situation) -> Vec<String> {
    let templates = pod::templates(object);
    let in_template = fields.iter().filter(|field| {
        templates
            .iter()
            .any(|template| field.path.starts_with(template))
    });
    let (derived, own): (Vec<_>, Vec<_>) = in_template.partition(|field| {
        field
            .path
            .outward()
            .next()
            .is_some_and(|key| is_derived(key, situation))
    });
    let mut reasons = Vec::from_iter(changed_keys(object, situation));
    let outside = situation
        .outside_changes
        .get(&situation.release.base_id(object))
        .into_iter()
        .flatten();
    reasons.extend(outside.map(|config| format!("{config}: changed outside the release")));
    let is_chart_label = |field: &&FieldChange| {
        field
            .path
            .outward()
            .next()
            .is_some_and(|key| marks::CHART_LABELS.contains(&key))
    };
    let (chart_labels, own): (Vec<_>, Vec<_>) = own.into_iter().partition(is_chart_label);
    reasons.extend(own.iter().map(|field| field.path.to_string()));
    if reasons.is_empty() {
        reasons.extend(
            derived
                .iter()
                .chain(&chart_labels)
                .map(|field| field.path.to_string()),
        );
    }
    reasons
}

fn changed_keys(object: &Value, situation: &Situation) -> BTreeSet<String> {
    let never = |object| situation.policy(object).restart == Some(Restart::Never);
    let namespace = situation.release.id(object).namespace;
    let mut reasons = BTreeSet::new();
    for read in pod::all_reads(object).filter(|_| !never(object)) {
        let new = situation
            .current
            .get(&prune::config_id(read.kind, &namespace, read.name));
        let Some((new, old)) = new
            .filter(|new| !never(new))
            .and_then(|new| Some((new, situation.predecessor(new)?)))
        else {
            continue;
        };
        let (after, before) = (config::content(new), config::content(old));
        let is_read = |key: &str| !matches!(&read.keys, Keys::Only(keys) if !keys.contains(&key));
        let changed = after
            .keys()
            .chain(before.keys())
            .filter(|key| is_read(key) && after.get(*key) != before.get(*key));
        reasons.extend(changed.map(|key| format!("{}: key {key}", new.base_id())));
    }
    reasons
}
