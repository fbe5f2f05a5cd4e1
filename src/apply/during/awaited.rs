//! The workloads and hooks that Helm will wait for.

use serde_json::Value;

use crate::helm::CommandLine;
use crate::k8s::{Id, Kind, Object, readiness};
use crate::plan::Plan;

/// What Helm waits for besides hooks.
#[derive(Clone, Copy, PartialEq)]
pub enum Waiting {
    Nothing,
    Workloads,
    WorkloadsAndJobs,
}

impl Waiting {
    pub fn of(line: &CommandLine) -> Self {
        if !line.is_on("wait") || line.value("wait") == Some("hookOnly") {
            Self::Nothing
        } else if line.is_on("wait-for-jobs") {
            Self::WorkloadsAndJobs
        } else {
            Self::Workloads
        }
    }
}

pub struct Awaited<'p> {
    pub id: Id,
    /// As the manifest has it.
    pub object: &'p Value,
}

impl<'p> Awaited<'p> {
    pub fn of(plan: &'p Plan, waiting: Waiting) -> Vec<Self> {
        let mut awaited = Vec::new();
        for object in &plan.manifest.objects {
            let is_awaited = if object.is_hook() {
                must_end(object) && plan.runs_hook(&plan.release.id(object))
            } else if object.known_kind() == Kind::Job {
                waiting == Waiting::WorkloadsAndJobs
            } else {
                waiting != Waiting::Nothing && readiness::of(object).is_some()
            };
            if is_awaited {
                let id = plan.release.id(object);
                awaited.push(Self { id, object });
            }
        }
        awaited
    }

    /// Whether Helm waits for it to finish, and not to be ready.
    pub fn must_end(&self) -> bool {
        must_end(self.object)
    }
}

fn must_end(object: &Value) -> bool {
    object.known_kind() == Kind::Job || object.kind() == "Pod" && object.is_hook()
}
