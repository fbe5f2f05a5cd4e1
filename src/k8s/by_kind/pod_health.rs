//! What the status of a live pod says is wrong with it.

use serde_json::Value;

use crate::k8s::Object;
use crate::yaml::path::items;

/// Reasons for which every container waits on its way to running.
const STARTING: [&str; 2] = ["ContainerCreating", "PodInitializing"];
/// The kubelet sets a pod's start time and its first conditions together, and each is rounded to a second.
const SAME_MOMENT_SECONDS: i64 = 1;

#[derive(Debug, PartialEq)]
pub struct Trouble<'a> {
    /// `None` if it is about the whole pod.
    pub container: Option<&'a str>,
    /// Such as `CrashLoopBackOff`.
    pub reason: &'a str,
    /// Such as the exit code. It may quote anything.
    pub detail: String,
}

fn condition<'p>(pod: &'p Value, kind: &str) -> Option<&'p Value> {
    items(&pod["status"]["conditions"]).find(|condition| condition["type"] == kind)
}

fn statuses(pod: &Value) -> impl Iterator<Item = &Value> {
    let status = &pod["status"];
    items(&status["initContainerStatuses"]).chain(items(&status["containerStatuses"]))
}

pub fn is_ready(pod: &Value) -> bool {
    condition(pod, "Ready").is_some_and(|ready| ready["status"] == "True")
}

/// Whether the pod is known not to have been ready at any time: its `Ready` condition is as old as the pod's start, or
/// the scheduler has found no node for it.
pub fn was_never_ready(pod: &Value) -> bool {
    let seconds = |time: &Value| Some(time.as_str()?.parse::<jiff::Timestamp>().ok()?.as_second());
    let scheduled = condition(pod, "PodScheduled");
    let Some(ready) = condition(pod, "Ready") else {
        return scheduled.is_some_and(|scheduled| scheduled["status"] == "False");
    };
    let start = seconds(&pod["status"]["startTime"])
        .or_else(|| seconds(&scheduled?["lastTransitionTime"]))
        .or_else(|| seconds(&pod.metadata()["creationTimestamp"]));
    match (start, seconds(&ready["lastTransitionTime"])) {
        (Some(start), Some(since)) => !is_ready(pod) && since <= start + SAME_MOMENT_SECONDS,
        _ => false,
    }
}

/// What has gone wrong: each container that fails or cannot start, or else the pod as a whole.
pub fn failures(pod: &Value) -> Vec<Trouble<'_>> {
    let mut troubles = Vec::new();
    for status in statuses(pod) {
        let container = status["name"].as_str();
        let (waiting, ended) = (&status["state"]["waiting"], &status["state"]["terminated"]);
        if let Some(reason) = waiting["reason"].as_str()
            && !STARTING.contains(&reason)
        {
            let last = &status["lastState"]["terminated"];
            let detail = match last["exitCode"].as_i64() {
                Some(code) => format!("last exit code {code}, {}", reason_of(last)),
                None => waiting.text("message").into(),
            };
            troubles.push(Trouble {
                container,
                reason,
                detail,
            });
        } else if let Some(code) = ended["exitCode"].as_i64()
            && code != 0
        {
            let (reason, detail) = (reason_of(ended), format!("exit code {code}"));
            troubles.push(Trouble {
                container,
                reason,
                detail,
            });
        }
    }
    let unscheduled = condition(pod, "PodScheduled").filter(|it| it["status"] == "False");
    let failed = Some(&pod["status"]).filter(|status| status["phase"] == "Failed");
    if troubles.is_empty()
        && let Some(cause) = unscheduled.or(failed)
    {
        troubles.push(Trouble {
            container: None,
            reason: reason_of(cause),
            detail: cause.text("message").into(),
        });
    }
    troubles
}

/// Whether the pod is seen to fail, and none of its containers is on its way to being ready. An exporter may crash for
/// as long as the database beside it converts its data.
pub fn is_broken(pod: &Value) -> bool {
    !failures(pod).is_empty() && !is_starting(pod)
}

/// Whether a container runs that is not ready yet.
pub fn is_starting(pod: &Value) -> bool {
    statuses(pod).any(|status| status["state"]["running"].is_object() && status["ready"] != true)
}

/// Whether the container has been started, and so may have a log.
pub fn has_run(pod: &Value, container: &str) -> bool {
    statuses(pod).any(|status| {
        let waiting = &status["state"]["waiting"];
        let has_crashed =
            waiting["reason"] == "CrashLoopBackOff" || status["restartCount"].as_u64() > Some(0);
        status["name"] == container && (waiting.is_null() || has_crashed)
    })
}

fn reason_of(state: &Value) -> &str {
    state["reason"].as_str().unwrap_or("Error")
}

/// Why a wait for the pod has not ended: its failures, or else what has yet to start, be ready or finish. `must_end`
/// is for the pod of a Job or a hook.
pub fn obstacles(pod: &Value, must_end: bool) -> Vec<Trouble<'_>> {
    if pod["status"]["phase"] == "Succeeded" || is_ready(pod) && !must_end {
        return Vec::new();
    }
    let failures = failures(pod);
    if !failures.is_empty() {
        return failures;
    }
    let is_slow = |status: &&Value| {
        status["state"]["terminated"].is_null() && (must_end || status["ready"] != true)
    };
    // Init containers come first, and the others wait for them.
    let slow = statuses(pod).find(is_slow);
    let reason = match slow.map(|status| status["state"]["waiting"]["reason"].as_str()) {
        Some(Some(waiting)) => waiting,
        Some(None) if must_end => "still running",
        None if pod["status"]["phase"] == "Pending" => "Pending",
        _ => "not ready",
    };
    vec![Trouble {
        container: slow.and_then(|status| status["name"].as_str()),
        reason,
        detail: String::new(),
    }]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn described(status: Value, must_end: bool) -> Vec<String> {
        let pod = json!({"status": status});
        let words = |it: &Trouble| {
            format!(
                "{}|{}|{}",
                it.container.unwrap_or("-"),
                it.reason,
                it.detail
            )
        };
        obstacles(&pod, must_end).iter().map(words).collect()
    }

    #[test]
    fn the_container_that_fails_is_named_and_not_those_that_wait_for_it() {
        let status = json!({
            "initContainerStatuses": [
                {"name": "done", "state": {"terminated": {"exitCode": 0}}},
                {"name": "load", "state": {"waiting": {"reason": "CrashLoopBackOff"}},
                    "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}},
            ],
            "containerStatuses": [{"name": "app", "state": {"waiting": {"reason": "PodInitializing"}}}],
        });
        assert_eq!(
            described(status, false),
            ["load|CrashLoopBackOff|last exit code 137, OOMKilled"]
        );
    }

    #[test]
    fn a_pod_without_a_node_has_the_schedulers_words() {
        let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/3 nodes"});
        assert_eq!(
            described(json!({"conditions": [condition]}), false),
            ["-|Unschedulable|0/3 nodes"]
        );
    }

    #[test]
    fn a_ready_pod_is_in_the_way_only_if_it_has_to_end() {
        let status = json!({
            "conditions": [{"type": "Ready", "status": "True"}],
            "containerStatuses": [{"name": "app", "ready": true, "state": {"running": {}}}],
        });
        assert_eq!(described(status.clone(), false), [""; 0]);
        assert_eq!(described(status, true), ["app|still running|"]);
    }
}
