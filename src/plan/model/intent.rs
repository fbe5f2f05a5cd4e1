//! What Helm is about to do, as far as its command line and its version say.

use std::collections::HashMap;

use serde_json::Value;

use crate::k8s::hook::{self, Event, Operation};
use crate::k8s::{Id, Object};
use crate::release::{Baseline, Revision, RevisionStatus};
use crate::settings::{Options, Requests};

/// What the user asks for, beside the chart or the revision.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub intent: Intent,
    pub options: &'a Options,
    pub requests: &'a Requests,
}

#[derive(Clone, Copy, Debug)]
pub struct Intent {
    pub operation: Operation,
    pub method: Method,
    /// False under `--no-hooks`.
    pub runs_hooks: bool,
    /// Whether Helm updates an object that exists and is not the release's.
    pub takes_ownership: bool,
    pub is_helm_3: bool,
    /// Whether Helm 4 is told both to replace and to apply server-side, which it finds out only after its hooks.
    pub is_contradictory: bool,
    /// Whether Helm takes an object with another API version for a different one, as 4.0.0 to 4.1.0 do.
    pub confuses_versions: bool,
}

/// How Helm sends an update.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// A patch that Helm works out itself.
    Patch,
    /// The whole object, as under `--force`.
    Replace,
    /// Server-side apply.
    Apply { force: bool },
}

impl Intent {
    /// The revision that Helm compares the new manifest with.
    pub fn compared_revision<'a>(&self, baseline: &'a Baseline) -> Option<&'a Revision> {
        match self.operation {
            Operation::Rollback | Operation::Uninstall => baseline.history.latest(),
            Operation::Install | Operation::Upgrade => baseline.history.current(),
        }
    }

    /// Its objects, hooks included.
    pub fn stored_with_hooks<'a>(&self, baseline: &'a Baseline) -> &'a [Value] {
        let revision = self.compared_revision(baseline);
        revision.map_or(&[], |revision| &revision.objects)
    }

    /// The same without hooks, by identity.
    pub fn stored<'a>(&self, baseline: &'a Baseline) -> HashMap<Id, &'a Value> {
        self.stored_with_hooks(baseline)
            .iter()
            .filter(|object| !object.is_hook())
            .map(|object| (baseline.release.id(object), object))
            .collect()
    }

    /// The objects of the other revisions that may have reached the cluster, such as a failed upgrade.
    pub fn unknown_to_helm<'a>(&self, baseline: &'a Baseline) -> HashMap<Id, Vec<&'a Value>> {
        let compared = self.stored_with_hooks(baseline);
        let mut objects: HashMap<Id, Vec<&Value>> = HashMap::new();
        for revision in &baseline.history.0 {
            let has_arrived = matches!(
                revision.status,
                RevisionStatus::Deployed | RevisionStatus::Failed
            );
            if has_arrived && !std::ptr::eq(compared, &revision.objects[..]) {
                for object in revision.objects.iter().filter(|object| !object.is_hook()) {
                    objects
                        .entry(baseline.release.id(object))
                        .or_default()
                        .push(object);
                }
            }
        }
        objects
    }

    /// Whether Helm runs this hook, unless becalm keeps it from that.
    pub fn fires(&self, hook: &Value) -> bool {
        self.runs_hooks && !hook::events_during(hook, self.operation).is_empty()
    }

    /// The event whose hooks run before Helm sends any object.
    pub fn first_event(&self) -> Option<Event> {
        let [before, _] = self.operation.events();
        self.runs_hooks.then_some(before)
    }
}
