//! What a manifest needs so that Argo CD treats its Jobs and old versions as the helper would.

use serde_json::Value;

use crate::k8s::{Kind, Object};
use crate::settings::{Rollout, Settings};

const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";
const OWN_HOOK: &str = "argocd.argoproj.io/hook";
const OWN_DELETE_POLICY: &str = "argocd.argoproj.io/hook-delete-policy";
const VERSIONED: &str = "becalm/versioned";
const PRUNE_LAST: &str = "PruneLast";

pub fn is_never_pruned(object: &Value) -> bool {
    let options = object.annotation(SYNC_OPTIONS).unwrap_or_default();
    options.split(',').any(|it| it.trim() == "Prune=false")
}

pub fn is_own_hook(object: &Value) -> bool {
    object.annotation(OWN_HOOK).is_some()
}

/// Argo CD never prunes one of its own hooks, so under a new name for each version they would pile up. One that it
/// deletes before each run needs none.
pub fn before_the_rules(object: &mut Value) {
    let deletes_first = object
        .annotation(OWN_DELETE_POLICY)
        .is_none_or(|policy| policy.contains("BeforeHookCreation"));
    if object.known_kind() == Kind::Job
        && object
            .annotation(OWN_HOOK)
            .is_some_and(|hook| hook != "Skip")
        && object.annotation(VERSIONED).is_none()
        && deletes_first
    {
        object.annotate(VERSIONED, "false");
    }
}

/// Hooks stay as they are: Argo CD never prunes one, and makes it anew in each sync.
pub fn after_the_rules(object: &mut Value, settings: &Settings) {
    let policy = settings.policy(object);
    if policy.ignore || object.is_hook() || is_own_hook(object) {
        return;
    }
    // Argo CD would take an expired Job for a missing one, and run it again. Pruning removes old Jobs anyway.
    if object.known_kind() == Kind::Job
        && let Some(Value::Object(spec)) = object.get_mut("spec")
    {
        spec.remove("ttlSecondsAfterFinished");
    }
    // Otherwise an old version goes as the sync starts: a Job while it runs, a ConfigMap while pods use it.
    let has_versions = object.name() != object.base_name() || object.known_kind() == Kind::Job;
    let options = object.annotation(SYNC_OPTIONS).unwrap_or_default().trim();
    if has_versions && policy.rollout != Some(Rollout::Immediate) && !options.contains(PRUNE_LAST) {
        let separator = if options.is_empty() { "" } else { "," };
        let options = format!("{options}{separator}{PRUNE_LAST}=true");
        object.annotate(SYNC_OPTIONS, &options);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn adapted_job(annotations: Value) -> Value {
        let mut job = json!({
            "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "migrate", "annotations": annotations},
            "spec": {"ttlSecondsAfterFinished": 60},
        });
        after_the_rules(&mut job, &Settings::default());
        job
    }

    #[test]
    fn the_charts_own_sync_options_stay() {
        for (stated, expected) in [
            ("", "PruneLast=true"),
            ("Delete=false", "Delete=false,PruneLast=true"),
            ("PruneLast=false", "PruneLast=false"),
        ] {
            let job = adapted_job(json!({SYNC_OPTIONS: stated}));
            assert_eq!(job.annotation(SYNC_OPTIONS), Some(expected));
            assert_eq!(job["spec"], json!({}));
        }
    }

    #[test]
    fn hooks_and_ignored_jobs_are_left_alone() {
        for (key, value) in [
            ("helm.sh/hook", "pre-upgrade"),
            (OWN_HOOK, "PreSync"),
            ("becalm/ignore", "true"),
        ] {
            let job = adapted_job(json!({key: value}));
            assert_eq!(job["metadata"]["annotations"], json!({key: value}));
            assert_eq!(job["spec"]["ttlSecondsAfterFinished"], 60);
        }
    }
}
