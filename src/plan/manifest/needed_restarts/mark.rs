//! `becalm/restarted` on a pod template restarts its pods. No fingerprint counts that annotation, so the next deploy
//! without such a need keeps the template as it is.

use serde_json::Value;

use crate::digest::Digest;
use crate::k8s::hook::Operation;
use crate::k8s::{Object, marks, pod, readiness};
use crate::plan::{Intent, Manifest};
use crate::release::Baseline;
use crate::settings::{Restart, Settings};

/// Whether the object has running pods that a new template replaces, and the user allows that.
pub fn may_restart(object: &Value, baseline: &Baseline, settings: &Settings) -> bool {
    if object.is_hook() || pod::templates(object).is_empty() {
        return false;
    }
    let policy = settings.policy(object);
    !policy.ignore
        && policy.restart != Some(Restart::Never)
        && readiness::replaces_pods(object)
        && baseline.predecessor(object).is_some()
}

pub fn has_new_template(workload: &Value, baseline: &Baseline) -> bool {
    let deployed = baseline.predecessor(workload).unwrap_or(&Value::Null);
    pod::has_new_template(deployed, workload)
}

/// A rollback to another template restarts the pods by itself, and then restores that template exactly.
pub fn is_due(object: &Value, intent: Intent, manifest: &Manifest, baseline: &Baseline) -> bool {
    let id = baseline.release.base_id(object);
    manifest.needed_restarts.contains_key(&id)
        && !object.is_hook()
        && readiness::replaces_pods(object)
        && !(intent.operation == Operation::Rollback && has_new_template(object, baseline))
}

/// The mark is the revision's number. Without a release it is a hash of the earlier workload, which has the last mark.
pub fn restart(workload: &mut Value, baseline: &Baseline) {
    let mark = match baseline.predecessor(workload) {
        Some(earlier) if !baseline.is_release() => {
            Digest::of_value(&earlier["spec"]).mark(&Default::default())
        }
        _ => baseline.history.next_number().to_string(),
    };
    for template in pod::templates(workload) {
        let annotations = template.key("metadata").key("annotations");
        annotations
            .key(marks::RESTARTED)
            .set(workload, mark.as_str().into());
    }
}
