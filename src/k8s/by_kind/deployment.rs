//! How far the rollout of a live Deployment has come.

use serde_json::Value;

use crate::k8s::Object;
use crate::yaml::path::items;

/// The annotation in which the Deployment controller counts rollouts.
pub const REVISION: &str = "deployment.kubernetes.io/revision";

/// Of `maxUnavailable`.
const DEFAULT_PERCENT: u64 = 25;

fn count(live: &Value, field: &str) -> u64 {
    live["status"][field].as_u64().unwrap_or(0)
}

/// Whether as many replicas as it asks for are of its latest template, and as many are ready to serve.
pub fn is_available(live: &Value) -> bool {
    let wanted = live["spec"]["replicas"].as_u64().unwrap_or(1);
    live["status"]["observedGeneration"].as_u64() >= live.metadata()["generation"].as_u64()
        && count(live, "updatedReplicas") >= wanted
        && count(live, "availableReplicas") >= wanted
}

/// Whether it is available, and no pod of an earlier template is left.
pub fn has_rolled_out(live: &Value) -> bool {
    is_available(live) && count(live, "replicas") == count(live, "updatedReplicas")
}

/// Whether a pod of an earlier template is left.
pub fn has_older_pods(live: &Value) -> bool {
    count(live, "replicas") > count(live, "updatedReplicas")
}

/// How many pods a rolling update may be short of, as the controller rounds it.
pub fn max_unavailable(live: &Value) -> u64 {
    let strategy = &live["spec"]["strategy"];
    let replicas = live["spec"]["replicas"].as_u64().unwrap_or(1);
    let [unavailable, surge] =
        ["maxUnavailable", "maxSurge"].map(|it| &strategy["rollingUpdate"][it]);
    let percent = unavailable
        .as_str()
        .and_then(|it| it.strip_suffix('%')?.parse::<u64>().ok());
    let share = replicas.saturating_mul(percent.unwrap_or(DEFAULT_PERCENT)) / 100;
    match unavailable.as_u64().unwrap_or(share) {
        _ if strategy["type"] == "Recreate" => 0,
        0 if surge == 0 || surge == "0%" => 1,
        count => count,
    }
}

/// Whether the rollout of its latest template has passed `progressDeadlineSeconds`.
pub fn has_given_up(live: &Value) -> bool {
    let status = &live["status"];
    status["observedGeneration"] == live.metadata()["generation"]
        && items(&status["conditions"])
            .any(|condition| condition["reason"] == "ProgressDeadlineExceeded")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_old_pod_that_is_available_does_not_end_a_rollout() {
        let status = |replicas| json!({"status": {"replicas": replicas, "updatedReplicas": 1, "availableReplicas": 1}});
        assert!(!has_rolled_out(&status(2)) && has_rolled_out(&status(1)));
    }

    #[test]
    fn a_share_of_unavailable_pods_is_rounded_down() {
        for (replicas, rolling, expected) in [
            (3, json!({}), 0),
            (4, json!({}), 1),
            (3, json!({"maxUnavailable": "100%"}), 3),
            (1, json!({"maxUnavailable": 1}), 1),
            (1, json!({"maxSurge": 0}), 1),
        ] {
            let live =
                json!({"spec": {"replicas": replicas, "strategy": {"rollingUpdate": rolling}}});
            assert_eq!(max_unavailable(&live), expected, "{live}");
        }
    }

    #[test]
    fn the_deadline_of_an_earlier_template_does_not_count() {
        let late = |observed| {
            let conditions = json!([{"reason": "ProgressDeadlineExceeded"}]);
            json!({"metadata": {"generation": 2}, "status": {"observedGeneration": observed, "conditions": conditions}})
        };
        assert!(has_given_up(&late(2)) && !has_given_up(&late(1)));
    }
}
