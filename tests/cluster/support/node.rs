//! The simulated node. No container runs: words in a pod's images decide what status it reports.
//!
//! | Word      | The pod                                                             |
//! |-----------|---------------------------------------------------------------------|
//! | `crash`   | is in CrashLoopBackOff                                              |
//! | `missing` | is in ImagePullBackOff                                              |
//! | `fail`    | fails at once                                                       |
//! | `slow`    | runs, not ready, until the test moves it on                         |
//! | `linger`  | besides, takes two seconds to go when deleted                       |
//! | none      | succeeds at once if it belongs to a Job, and otherwise becomes ready |

use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::api::{self, Api};
use super::objects::Object;

#[derive(Clone, Copy, Debug)]
pub enum PodState {
    Ready,
    Busy,
    Succeeded,
    Failed,
    Crashing,
    Unpullable,
}

impl PodState {
    fn first(pod: &Object) -> Self {
        let words = [
            ("crash", Self::Crashing),
            ("missing", Self::Unpullable),
            ("fail", Self::Failed),
            ("slow", Self::Busy),
        ];
        let usual = if pod.text("/metadata/ownerReferences/0/kind") == "Job" {
            Self::Succeeded
        } else {
            Self::Ready
        };
        words
            .into_iter()
            .find(|(word, _)| image_says(pod, word))
            .map_or(usual, |(_, state)| state)
    }

    /// The patch of a pod's status that reports this state.
    pub(super) fn report(self, pod: &Object) -> Value {
        let now = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
        let ended = |code: u8| json!({"terminated": {"exitCode": code, "startedAt": now, "finishedAt": now}});
        let (phase, state) = match self {
            Self::Ready | Self::Busy => ("Running", json!({"running": {"startedAt": now}})),
            Self::Succeeded => ("Succeeded", ended(0)),
            Self::Failed => ("Failed", ended(1)),
            Self::Crashing => (
                "Running",
                json!({"waiting": {"reason": "CrashLoopBackOff"}}),
            ),
            Self::Unpullable => (
                "Pending",
                json!({"waiting": {"reason": "ImagePullBackOff"}}),
            ),
        };
        let ready = matches!(self, Self::Ready);
        let container = |spec: &Value| {
            let (name, image) = (&spec["name"], &spec["image"]);
            json!({"name": name, "image": image, "imageID": "", "ready": ready, "restartCount": 0, "state": state})
        };
        let condition = |kind: &str, holds: bool| {
            let status = if holds { "True" } else { "False" };
            json!({"type": kind, "status": status, "lastTransitionTime": now})
        };
        json!({"status": {
            "phase": phase,
            "startTime": now,
            "conditions": [condition("PodScheduled", true), condition("Ready", ready)],
            "containerStatuses": pod.list("/spec/containers").iter().map(container).collect::<Vec<_>>(),
        }})
    }
}

/// Tends pods until it is dropped.
pub struct Node {
    _alive: Arc<()>,
}

impl Node {
    pub fn start(api: Api) -> Self {
        let alive = Arc::new(());
        let watched = Arc::downgrade(&alive);
        thread::spawn(move || run(&api, &watched));
        Self { _alive: alive }
    }
}

fn run(api: &Api, alive: &Weak<()>) {
    while alive.strong_count() > 0 {
        for mut event in api
            .watch("/api/v1/pods", "")
            .filter(|event| event["type"] != "DELETED")
        {
            tend(api, &Object(event["object"].take()));
        }
        thread::sleep(Duration::from_millis(200));
    }
}

/// Errors are passed over: the pod is gone, or the next watch shows it again.
fn tend(api: &Api, pod: &Object) {
    let path = api::path(
        pod.text("/metadata/namespace"),
        &format!("Pod/{}", pod.name()),
    );
    let on_node = !pod.text("/spec/nodeName").is_empty();
    if pod.is_terminating() && on_node {
        let (api, pod) = (api.clone(), pod.clone());
        thread::spawn(move || {
            thread::sleep(Duration::from_secs(2));
            let _ = api.try_call(
                "PATCH",
                &format!("{path}/status"),
                &PodState::Failed.report(&pod),
            );
            let at_once = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod.uid()}});
            let _ = api.try_call("DELETE", &path, &at_once);
        });
    } else if image_says(pod, "linger") && !on_node {
        // The API server gives a grace period only to a pod that is on a node.
        let binding = json!({"metadata": {"name": pod.name()}, "target": {"name": "simulated"}});
        let _ = api.try_call("POST", &format!("{path}/binding"), &binding);
    } else if !pod.has_started() {
        let _ = api.try_call(
            "PATCH",
            &format!("{path}/status"),
            &PodState::first(pod).report(pod),
        );
    }
}

fn image_says(pod: &Object, word: &str) -> bool {
    pod.list("/spec/containers")
        .iter()
        .any(|container| container["image"].to_string().contains(word))
}
