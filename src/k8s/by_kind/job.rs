//! What the API server does with a Job's spec and status.

use serde_json::Value;

use crate::k8s::{Kind, Object};
use crate::yaml::path::items;

/// Fields of the spec that any Job accepts an update to.
pub const UPDATABLE: [&str; 7] = [
    "parallelism",
    "suspend",
    "activeDeadlineSeconds",
    "ttlSecondsAfterFinished",
    "backoffLimit",
    "maxFailedIndexes",
    "podReplacementPolicy",
];

/// The limit of Kubernetes for a label value, and of DNS for a host name.
const LONGEST_LABEL: usize = 63;

pub const NAME_LABEL: &str = "batch.kubernetes.io/job-name";
pub const NAME_LABELS: [&str; 2] = [NAME_LABEL, "job-name"];
pub const UID_LABELS: [&str; 2] = ["batch.kubernetes.io/controller-uid", "controller-uid"];

/// Kubernetes itself puts these on a Job's pods.
pub const GENERATED_LABELS: [&str; 4] =
    [NAME_LABELS[0], NAME_LABELS[1], UID_LABELS[0], UID_LABELS[1]];

/// Whether Kubernetes itself puts this label on a Job's pods.
pub fn adds_label(key: &str) -> bool {
    key.starts_with("batch.kubernetes.io/") || GENERATED_LABELS.contains(&key)
}

/// The subdomain under which the pods of an Indexed Job have the host names `<job>-<index>`.
pub fn peer_domain(spec: &Value) -> Option<&str> {
    if spec["completionMode"] != "Indexed" {
        return None;
    }
    spec["template"]["spec"]["subdomain"].as_str()
}

/// `completions` as the server defaults it: 1, but only while `parallelism` is unset too.
pub fn completions(spec: &Value) -> Value {
    if spec["completions"].is_null() && spec["parallelism"].is_null() {
        1.into()
    } else {
        spec["completions"].clone()
    }
}

/// A Job's name becomes a label value, and with `-<index>` the host name of an Indexed Job's pods.
pub fn name_limit(spec: &Value) -> usize {
    let last_index = spec["completions"].as_u64().unwrap_or(1).saturating_sub(1);
    if spec["completionMode"] == "Indexed" {
        LONGEST_LABEL - format!("-{last_index}").len()
    } else {
        LONGEST_LABEL
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    Succeeded,
    Failed,
}

pub fn state(live: &Value) -> State {
    let conditions =
        items(&live["status"]["conditions"]).filter(|condition| condition["status"] == "True");
    let mut ends = conditions.filter_map(|condition| match condition.text("type") {
        "Complete" => Some(State::Succeeded),
        "Failed" | "FailureTarget" => Some(State::Failed),
        _ => None,
    });
    ends.next().unwrap_or(State::Running)
}

/// Whether a live object is a Job that has neither succeeded nor failed.
pub fn is_running(live: &Value) -> bool {
    live.known_kind() == Kind::Job && state(live) == State::Running
}

/// Whether the object is a Job that Kubernetes deletes some time after its end. A hook is made anew anyway.
pub fn expires(object: &Value) -> bool {
    object.known_kind() == Kind::Job
        && !object.is_hook()
        && !object["spec"]["ttlSecondsAfterFinished"].is_null()
}

/// Like [`is_running`], for a hook, which may be a bare Pod too.
pub fn is_unfinished(live: &Value) -> bool {
    let has_ended = matches!(live["status"].text("phase"), "Succeeded" | "Failed");
    is_running(live) || live.kind() == "Pod" && !has_ended
}

/// A Job that has ended may have such pods for a while yet.
pub fn has_active_pods(live: &Value) -> bool {
    live["status"]["active"].as_u64() > Some(0)
}
