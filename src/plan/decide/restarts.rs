//! Why a workload restarts, or a Job runs.

use std::collections::BTreeSet;

use serde_json::Value;

use super::situation::Situation;
use crate::diagnostic::Diagnostic;
use crate::k8s::compare::{self, Comparison, Holder};
use crate::k8s::{Id, Object, marks, pod, readiness};
use crate::plan::Change;
use crate::plan::model::diff::FieldChange;
use crate::plan::model::reason::ChangeReason;
use crate::settings::Restart;

/// Pod labels and annotations whose change is an effect, not a cause.
fn is_derived(key: &str, situation: &Situation) -> bool {
    situation
        .settings
        .is_noise(Comparison::RestartCause, key, Holder::PodTemplate)
}

/// Whether any of these fields lies in a pod template.
pub fn touches_pods(object: &Value, fields: &[FieldChange]) -> bool {
    pod::templates(object)
        .iter()
        .any(|template| fields.iter().any(|field| field.path.starts_with(template)))
}

/// The config keys and the fields of the pod template that changed. A hash or a chart version only follows from such a
/// change, and is given only if nothing else explains the restart.
pub(super) fn reasons(
    object: &Value,
    fields: &[FieldChange],
    situation: &Situation,
) -> Vec<ChangeReason> {
    let mut reasons = Vec::new();
    for (config, key) in changed_keys(object, situation) {
        reasons.push(ChangeReason::ConfigKey { config, key });
    }
    if let Some(configs) = situation
        .manifest
        .outside_changes
        .get(&situation.release.base_id(object))
    {
        reasons.extend(configs.iter().cloned().map(ChangeReason::OutsideConfig));
    }
    let needed = situation
        .manifest
        .needed_restarts
        .get(&situation.release.base_id(object));
    reasons.extend(needed.into_iter().flatten().cloned());
    let templates = pod::templates(object);
    let (mut derived, mut chart_labels) = (Vec::new(), Vec::new());
    for FieldChange { path, place, .. } in fields {
        if !templates.iter().any(|template| path.starts_with(template)) {
            continue;
        }
        let list = match path.outward().next() {
            Some(key) if is_derived(key, situation) => &mut derived,
            Some(key) if marks::CHART_LABELS.contains(&key) => &mut chart_labels,
            _ => &mut reasons,
        };
        list.push(ChangeReason::Field(place.clone()));
    }
    if reasons.is_empty() {
        return [derived, chart_labels].concat();
    }
    reasons
}

/// The keys of the release's own config that the workload reads and that change, each after its ConfigMap or Secret.
fn changed_keys(object: &Value, situation: &Situation) -> BTreeSet<(Id, String)> {
    let never_restarts = |object| situation.policy(object).restart == Some(Restart::Never);
    let mut changed = BTreeSet::new();
    if never_restarts(object) {
        return changed;
    }
    let namespace = situation.release.id(object).namespace;
    for read in pod::all_reads(object) {
        let Some(new) = situation.current.get(&read.id(&namespace)) else {
            continue;
        };
        let Some(old) = situation.baseline.predecessor(new) else {
            continue;
        };
        if never_restarts(new) {
            continue;
        }
        for key in compare::changed_keys(&read, old, new) {
            changed.insert((new.base_id(), key.to_string()));
        }
    }
    changed
}

/// No deploy restarts such pods.
pub(super) fn warn_of_on_delete(object: &Value, change: &Change) -> Option<Diagnostic> {
    if !readiness::updates_on_delete(object) || !touches_pods(object, &change.fields) {
        return None;
    }
    let warning = format!(
        "the pods of {} keep the old config and template, since its updateStrategy is OnDelete",
        change.id
    );
    Some(Diagnostic::new(warning).hint("delete its pods, one at a time, to update them"))
}
