//! The pods that keep a StatefulSet from rolling out a fix.
//!
//! A StatefulSet waits for each pod to be ready before it replaces any. So after a bad image it waits for ever for the
//! crashing pod, whatever is deployed next. Kubernetes' own advice is to delete that pod, which keeps its volumes.

use serde_json::Value;

use crate::k8s::{Object, owners, pod_health, readiness};
use crate::plan::decide::jobs;

const REVISION_LABEL: &str = "controller-revision-hash";

pub struct StuckPod {
    pub pod: Value,
    /// As it was live before the deploy.
    pub stateful_set: Value,
    /// Whether the deploy changes the pod template. Deleted before that, the pod would come back as it is.
    pub awaits_new_template: bool,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Delete,
    Leave,
    /// The controller has yet to see the new template, or the pod may yet become ready.
    TooEarly,
}

/// Whether it is worth looking at this live StatefulSet's pods.
pub fn may_be_stuck(stateful_set: &Value) -> bool {
    let ready = stateful_set["status"]["readyReplicas"]
        .as_u64()
        .unwrap_or(0);
    ready < readiness::replicas(stateful_set) && !readiness::updates_on_delete(stateful_set)
}

pub fn find(stateful_set: &Value, pods: Vec<Value>, awaits_new_template: bool) -> Vec<StuckPod> {
    let mut stuck = Vec::new();
    for pod in pods {
        let is_outdated = awaits_new_template || !is_of(&pod, stateful_set, "updateRevision");
        if is_outdated
            && owners::is_owned_by(&pod, stateful_set)
            && is_in_the_way(&pod, stateful_set)
        {
            stuck.push(StuckPod {
                pod,
                stateful_set: stateful_set.clone(),
                awaits_new_template,
            });
        }
    }
    stuck
}

impl StuckPod {
    /// From the StatefulSet, and the pod of this name, as they are now.
    pub fn verdict(&self, stateful_set: &Value, pod: &Value) -> Verdict {
        let target = |live: &Value| live["status"].text("updateRevision").to_owned();
        let lacks_new_template =
            self.awaits_new_template && target(stateful_set) == target(&self.stateful_set);
        // A pod without a node goes at once. If the strategy has no `rollingUpdate` section, the controller may then make
        // it anew from the old revision.
        let is_back = pod.uid() != self.pod.uid()
            && pod.label(REVISION_LABEL) == self.pod.label(REVISION_LABEL)
            && may_go(pod, stateful_set)
            && !pod_health::is_starting(pod);
        if lacks_new_template || !readiness::is_observed(stateful_set) {
            Verdict::TooEarly
        } else if is_of(pod, stateful_set, "updateRevision") {
            Verdict::Leave
        } else if is_back {
            Verdict::Delete
        } else if !is_in_the_way(pod, stateful_set) {
            Verdict::Leave
        } else if pod_health::is_broken(pod) {
            Verdict::Delete
        } else {
            Verdict::TooEarly
        }
    }
}

/// `revision` is a field of the StatefulSet's status.
fn is_of(pod: &Value, stateful_set: &Value, revision: &str) -> bool {
    pod.label(REVISION_LABEL) == stateful_set["status"][revision].as_str()
}

/// A pod that has served and is down for now, say to recover its data, is not.
fn is_in_the_way(pod: &Value, stateful_set: &Value) -> bool {
    // Without a readiness probe, a container counts as ready for the moment between its start and its crash.
    let crashes_since_update =
        jobs::is_pod_stuck(pod) && !is_of(pod, stateful_set, "currentRevision");
    may_go(pod, stateful_set) && (pod_health::was_never_ready(pod) || crashes_since_update)
}

fn may_go(pod: &Value, stateful_set: &Value) -> bool {
    !pod.is_terminating() && !pod_health::is_ready(pod) && is_to_be_updated(pod, stateful_set)
}

/// Not so below the partition, or beyond the replicas, where deleting a pod can take its PVCs along.
fn is_to_be_updated(pod: &Value, stateful_set: &Value) -> bool {
    let first = stateful_set["spec"]["ordinals"]["start"]
        .as_u64()
        .unwrap_or(0);
    let ordinal = pod
        .name()
        .rsplit('-')
        .next()
        .and_then(|digits| digits.parse::<u64>().ok());
    let updated = readiness::partition(stateful_set)..readiness::replicas(stateful_set);
    !readiness::updates_on_delete(stateful_set)
        && ordinal
            .and_then(|ordinal| ordinal.checked_sub(first))
            .is_some_and(|position| updated.contains(&position))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn set(current: &str, update: &str) -> Value {
        json!({"metadata": {"uid": "db"}, "spec": {"replicas": 2}, "status": {"currentRevision": current, "updateRevision": update}})
    }

    /// It started at second 0, and has not been ready since `unready_since`.
    fn pod(revision: &str, unready_since: u8, waiting: Option<&str>) -> Value {
        let time = |second| format!("2030-01-01T00:00:{second:02}Z");
        json!({
            "metadata": {"name": "db-1", "labels": {REVISION_LABEL: revision}, "ownerReferences": [{"uid": "db"}]},
            "status": {
                "startTime": time(0),
                "conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": time(unready_since)}],
                "containerStatuses": [{"state": {"waiting": {"reason": waiting}}}],
            },
        })
    }

    fn is_found(stateful_set: &Value, pod: Value) -> bool {
        !find(stateful_set, vec![pod], true).is_empty()
    }

    #[test]
    fn a_pod_that_has_served_is_left_to_recover() {
        let crash = Some("CrashLoopBackOff");
        assert!(is_found(&set("a", "a"), pod("a", 0, None)));
        assert!(is_found(&set("a", "b"), pod("b", 40, crash)));
        assert!(!is_found(&set("a", "b"), pod("b", 40, None)));
        assert!(!is_found(&set("a", "b"), pod("a", 40, crash)));
    }

    #[test]
    fn a_pod_that_the_update_would_not_replace_is_left() {
        for (field, value) in [
            ("updateStrategy", json!({"rollingUpdate": {"partition": 2}})),
            ("updateStrategy", json!({"type": "OnDelete"})),
            ("replicas", json!(1)),
        ] {
            let mut stateful_set = set("a", "b");
            stateful_set["spec"][field] = value;
            assert!(!is_found(&stateful_set, pod("b", 0, None)), "{field}");
        }
        assert!(find(&set("a", "b"), vec![pod("b", 0, None)], false).is_empty());
    }

    #[test]
    fn it_goes_only_once_another_template_is_there() {
        let stuck = find(
            &set("a", "c"),
            vec![pod("b", 0, Some("ErrImagePull"))],
            true,
        )
        .remove(0);
        assert_eq!(stuck.verdict(&set("a", "c"), &stuck.pod), Verdict::TooEarly);
        assert_eq!(stuck.verdict(&set("a", "d"), &stuck.pod), Verdict::Delete);
        assert_eq!(stuck.verdict(&set("a", "b"), &stuck.pod), Verdict::Leave);
    }

    #[test]
    fn a_pod_that_may_only_be_slow_is_not_deleted() {
        let running = json!({"state": {"running": {}}, "ready": false});
        let waiting = |reason| json!({"state": {"waiting": {"reason": reason}}});
        for (containers, verdict) in [
            (json!([running]), Verdict::TooEarly),
            (json!([waiting("ContainerCreating")]), Verdict::TooEarly),
            (
                json!([running, waiting("CrashLoopBackOff")]),
                Verdict::TooEarly,
            ),
            (json!([waiting("CrashLoopBackOff")]), Verdict::Delete),
            (
                json!([{"state": {"terminated": {"exitCode": 1}}}]),
                Verdict::Delete,
            ),
        ] {
            let mut pod = pod("b", 0, None);
            pod["status"]["containerStatuses"] = containers.clone();
            let stuck = find(&set("a", "b"), vec![pod], true).remove(0);
            assert_eq!(
                stuck.verdict(&set("a", "c"), &stuck.pod),
                verdict,
                "{containers}"
            );
        }
    }

    #[test]
    fn one_that_comes_back_from_the_old_revision_goes_again() {
        let stuck = find(&set("a", "a"), vec![pod("a", 0, None)], true).remove(0);
        let fresh = |revision| json!({"metadata": {"name": "db-1", "uid": "new", "labels": {REVISION_LABEL: revision}}});
        assert_eq!(stuck.verdict(&set("a", "b"), &fresh("a")), Verdict::Delete);
        assert_eq!(stuck.verdict(&set("a", "b"), &fresh("b")), Verdict::Leave);
    }
}
