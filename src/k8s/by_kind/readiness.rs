//! How far a live workload has come, in the terms by which Helm waits for it.

use serde_json::Value;

use crate::k8s::job::{self, State};
use crate::k8s::kinds::KEEP_RUNNING_PODS;
use crate::k8s::{Id, Object, deployment, owners, pod_health};
use crate::yaml::path::items;

#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    /// With a few words on how far it is.
    Waiting(String),
    Ready,
    Completed,
    Failed,
}

type Judge = fn(&Value) -> Readiness;

/// The kinds that Helm waits for, with their API version.
const AWAITED: [(&str, &str, Judge); 9] = [
    ("apps/v1", "ReplicaSet", of_replica_set),
    ("v1", "ReplicationController", of_replica_set),
    ("v1", "PersistentVolumeClaim", of_claim),
    ("v1", "Service", of_service),
    ("apps/v1", "Deployment", of_deployment),
    ("apps/v1", "StatefulSet", of_stateful_set),
    ("apps/v1", "DaemonSet", of_daemon_set),
    ("batch/v1", "Job", of_job),
    ("v1", "Pod", of_pod),
];

/// `None` for a kind that becalm cannot judge.
pub fn of(live: &Value) -> Option<Readiness> {
    let is_kind =
        |row: &&(&str, &str, Judge)| (row.0, row.1) == (live.text("apiVersion"), live.kind());
    AWAITED
        .iter()
        .find(is_kind)
        .map(|(_, _, judge)| judge(live))
}

/// Whether a pod is this workload's, or is this very object.
pub fn has_pod(workload: &Id, pod: &Value) -> bool {
    if workload.namespace != pod.namespace() {
        return false;
    }
    let (kind, name) = match workload.kind.as_str() {
        "Pod" => return workload.name == pod.name(),
        // A Deployment names each ReplicaSet after itself and the hash of the template.
        "Deployment" => {
            let hash = pod.label("pod-template-hash").unwrap_or_default();
            ("ReplicaSet", format!("{}-{hash}", workload.name))
        }
        kind => (kind, workload.name.clone()),
    };
    owners::references(pod).any(|owner| owner.kind() == kind && owner.text("name") == name)
}

/// The controller's word on why it cannot make pods, or has given up.
pub fn complaint(live: &Value) -> Option<&str> {
    let is_complaint = |condition: &&Value| {
        ["ReplicaFailure", "Failed"].contains(&condition.text("type"))
            && condition["status"] == "True"
    };
    items(&live["status"]["conditions"]).find(is_complaint)?["message"].as_str()
}

/// Whether the controller has seen the latest spec.
pub fn is_observed(live: &Value) -> bool {
    live["status"]["observedGeneration"].as_u64() >= live.metadata()["generation"].as_u64()
}

pub fn replicas(live: &Value) -> u64 {
    live["spec"]["replicas"].as_u64().unwrap_or(1)
}

/// The first ordinal of a StatefulSet that a rolling update replaces.
pub fn partition(live: &Value) -> u64 {
    let partition = &live["spec"]["updateStrategy"]["rollingUpdate"]["partition"];
    partition.as_u64().unwrap_or(0)
}

/// Whether the workload's controller replaces running pods when their template changes.
pub fn replaces_pods(object: &Value) -> bool {
    let spec = &object["spec"];
    !KEEP_RUNNING_PODS.contains(&object.kind())
        && spec["updateStrategy"]["type"] != "OnDelete"
        && spec["paused"] != true
}

/// Whether a StatefulSet or DaemonSet leaves it to the user to replace its pods.
pub fn updates_on_delete(workload: &Value) -> bool {
    workload["spec"]["updateStrategy"]["type"] == "OnDelete"
}

fn count(live: &Value, field: &str) -> u64 {
    live["status"][field].as_u64().unwrap_or(0)
}

fn of_deployment(live: &Value) -> Readiness {
    if deployment::has_rolled_out(live) || live["spec"]["paused"] == true {
        return Readiness::Ready;
    }
    let (wanted, updated) = (replicas(live), count(live, "updatedReplicas"));
    match count(live, "replicas").saturating_sub(updated) {
        0 => rolling(wanted, updated, count(live, "availableReplicas")),
        // The status does not say whether the available pods are old or new.
        old => Readiness::Waiting(format!("{updated}/{wanted} updated, {old} old left")),
    }
}

fn of_stateful_set(live: &Value) -> Readiness {
    let counts = [
        replicas(live),
        count(live, "updatedReplicas"),
        count(live, "readyReplicas"),
    ];
    of_set(live, counts, partition(live))
}

fn of_daemon_set(live: &Value) -> Readiness {
    let fields = [
        "desiredNumberScheduled",
        "updatedNumberScheduled",
        "numberReady",
    ];
    of_set(live, fields.map(|field| count(live, field)), 0)
}

/// `spared` pods are not to be updated.
fn of_set(live: &Value, [wanted, updated, ready]: [u64; 3], spared: u64) -> Readiness {
    let is_updated = updates_on_delete(live) || updated >= wanted.saturating_sub(spared);
    if is_observed(live) && is_updated && ready >= wanted {
        return Readiness::Ready;
    }
    rolling(wanted, updated, ready)
}

fn rolling(wanted: u64, updated: u64, ready: u64) -> Readiness {
    Readiness::Waiting(format!(
        "{updated}/{wanted} updated, {ready}/{wanted} ready"
    ))
}

fn of_replica_set(live: &Value) -> Readiness {
    let counts = [
        replicas(live),
        count(live, "replicas"),
        count(live, "readyReplicas"),
    ];
    of_set(live, counts, 0)
}

fn of_claim(live: &Value) -> Readiness {
    match live["status"].text("phase") {
        "Bound" => Readiness::Ready,
        _ => Readiness::Waiting("no volume is bound to it".into()),
    }
}

fn of_service(live: &Value) -> Readiness {
    let addresses = [
        &live["spec"]["externalIPs"],
        &live["status"]["loadBalancer"]["ingress"],
    ];
    if live["spec"]["type"] == "LoadBalancer" && addresses.iter().all(|it| it.is_null()) {
        return Readiness::Waiting("its load balancer has no address".into());
    }
    Readiness::Ready
}

/// Whether Helm 3 takes the workload for ready while none of its new pods is. It waits only for the pods that the
/// strategy does not allow to be unavailable, and with one replica that may be none.
pub fn runs_no_new_pod(live: &Value) -> bool {
    match live.kind() {
        "Deployment" if replicas(live) > 0 && live["spec"]["paused"] != true => {
            deployment::max_unavailable(live) >= replicas(live)
                && (deployment::has_older_pods(live) || count(live, "readyReplicas") == 0)
        }
        "DaemonSet" if !updates_on_delete(live) => {
            count(live, "desiredNumberScheduled") > 0 && count(live, "numberReady") == 0
        }
        _ => false,
    }
}

fn of_job(live: &Value) -> Readiness {
    match (job::state(live), count(live, "failed")) {
        (State::Succeeded, _) => Readiness::Completed,
        (State::Failed, _) => Readiness::Failed,
        (State::Running, 0) => Readiness::Waiting("running".into()),
        (State::Running, failed) => Readiness::Waiting(format!("running, {failed} failed")),
    }
}

fn of_pod(live: &Value) -> Readiness {
    match live["status"].text("phase") {
        "Succeeded" => Readiness::Completed,
        "Failed" => Readiness::Failed,
        _ if pod_health::is_ready(live) && !live.is_hook() => Readiness::Ready,
        phase => Readiness::Waiting(phase.to_lowercase()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_is_not_of_a_deployment_whose_name_only_starts_alike() {
        let pod = json!({"metadata": {
            "labels": {"pod-template-hash": "5d9"},
            "ownerReferences": [{"kind": "ReplicaSet", "name": "web-canary-5d9"}],
        }});
        let deployment =
            |name: &str| json!({"kind": "Deployment", "metadata": {"name": name}}).id();
        assert!(has_pod(&deployment("web-canary"), &pod));
        assert!(!has_pod(&deployment("web"), &pod));
    }

    #[test]
    fn a_stateful_set_is_ready_without_the_pods_that_its_strategy_spares() {
        let waiting = Readiness::Waiting("1/3 updated, 3/3 ready".into());
        for (strategy, expected) in [
            (json!({}), waiting),
            (json!({"rollingUpdate": {"partition": 2}}), Readiness::Ready),
            (json!({"type": "OnDelete"}), Readiness::Ready),
        ] {
            let live = json!({
                "apiVersion": "apps/v1", "kind": "StatefulSet",
                "spec": {"replicas": 3, "updateStrategy": strategy},
                "status": {"updatedReplicas": 1, "readyReplicas": 3},
            });
            assert_eq!(of(&live), Some(expected));
        }
    }
}
