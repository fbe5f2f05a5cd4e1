//! The workloads and hooks that Helm will wait for.

use serde_json::Value;

use crate::helm::CommandLine;
use crate::k8s::{Id, Kind, Object, owners, readiness};
use crate::plan::Plan;

/// What Helm waits for besides hooks.
#[derive(Clone, Copy, Default)]
pub struct Waiting {
    pub workloads: bool,
    pub jobs: bool,
    /// Whether it waits as Helm 3 does: for a load balancer too, and not for every pod.
    pub is_legacy: bool,
}

impl Waiting {
    pub fn of(line: &CommandLine, is_helm_3: bool) -> Self {
        let workloads = line.is_on("wait") && line.value("wait") != Some("hookOnly");
        Self {
            workloads,
            jobs: workloads && line.is_on("wait-for-jobs"),
            is_legacy: workloads && (is_helm_3 || line.value("wait") == Some("legacy")),
        }
    }
}

pub struct Awaited<'p> {
    pub id: Id,
    /// As the manifest has it.
    pub object: &'p Value,
    /// For a hook, the UID of what an earlier deploy has left of it.
    last_run: Option<&'p str>,
}

impl<'p> Awaited<'p> {
    pub fn of(plan: &'p Plan, waiting: Waiting) -> Vec<Self> {
        let mut awaited = Vec::new();
        for object in &plan.manifest.objects {
            let is_awaited = if object.is_hook() {
                must_end(object) && plan.runs_hook(&plan.release.id(object))
            } else if object.known_kind() == Kind::Job {
                waiting.jobs
            } else if object.kind() == "Service" {
                waiting.is_legacy && object["spec"]["type"] == "LoadBalancer"
            } else {
                waiting.workloads && readiness::of(object).is_some()
            };
            if is_awaited {
                let id = plan.release.id(object);
                let hook = plan.running_hooks().find(|hook| hook.id == id);
                let last_run = hook.and_then(|hook| hook.last_run.as_deref());
                awaited.push(Self {
                    id,
                    object,
                    last_run,
                });
            }
        }
        awaited
    }

    /// Whether a live object or pod is from the hook's run in an earlier deploy, and so says nothing about this one.
    pub fn is_earlier(&self, live: &Value) -> bool {
        self.last_run.is_some_and(|uid| {
            live.uid() == uid || owners::references(live).any(|owner| owner["uid"] == uid)
        })
    }

    /// Whether Helm waits for it to finish, and not to be ready.
    pub fn must_end(&self) -> bool {
        must_end(self.object)
    }
}

fn must_end(object: &Value) -> bool {
    object.known_kind() == Kind::Job || object.kind() == "Pod" && object.is_hook()
}
