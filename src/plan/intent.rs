//! What Helm is about to do, as far as its command line and its version say.

use std::collections::HashMap;

use serde_json::Value;

use crate::k8s::hook::{Event, Operation};
use crate::k8s::{Id, Object};
use crate::release::Snapshot;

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
    /// The objects of the revision that Helm compares the new manifest with, hooks included.
    pub fn stored_with_hooks<'a>(&self, deployed: Snapshot<'a>) -> &'a [Value] {
        let revision = match self.operation {
            Operation::Rollback => deployed.history.latest(),
            Operation::Install | Operation::Upgrade => deployed.history.current(),
        };
        revision.map_or(&[], |revision| &revision.objects)
    }

    /// The same without hooks, by identity.
    pub fn stored<'a>(&self, deployed: Snapshot<'a>) -> HashMap<Id, &'a Value> {
        self.stored_with_hooks(deployed)
            .iter()
            .filter(|object| !object.is_hook())
            .map(|object| (deployed.release.id(object), object))
            .collect()
    }

    /// The objects of the other revisions that may have reached the cluster, such as a failed upgrade.
    pub fn unknown_to_helm<'a>(&self, deployed: Snapshot<'a>) -> HashMap<Id, Vec<&'a Value>> {
        let compared = self.stored_with_hooks(deployed);
        let mut objects: HashMap<Id, Vec<&Value>> = HashMap::new();
        for revision in &deployed.history.0 {
            let has_arrived = ["deployed", "failed"].contains(&revision.status.as_str());
            if has_arrived && !std::ptr::eq(compared, &revision.objects[..]) {
                for object in revision.objects.iter().filter(|object| !object.is_hook()) {
                    objects
                        .entry(deployed.release.id(object))
                        .or_default()
                        .push(object);
                }
            }
        }
        objects
    }

    /// The event whose hooks run before Helm sends any object.
    pub fn first_event(&self) -> Option<Event> {
        let [before, _] = self.operation.events();
        self.runs_hooks.then_some(before)
    }
}
