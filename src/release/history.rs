//! The revisions of a release that still matter.

use serde_json::Value;

use super::revision::Revision;
use crate::helm::storage::RevisionStatus;
use crate::k8s::Object;

/// The revisions that the cluster's objects can have come from, oldest first: the deployed one and
/// the failed ones after it. Empty if there is no such release.
#[derive(Clone, Default)]
pub struct History(pub Vec<Revision>);

impl History {
    pub fn latest(&self) -> Option<&Revision> {
        self.0.last()
    }

    pub fn is_in_progress(&self) -> bool {
        self.latest()
            .is_some_and(|latest| latest.status.is_in_progress())
    }

    pub fn next_number(&self) -> u64 {
        self.latest().map_or(1, |latest| latest.number + 1)
    }

    /// The revision that Helm compares an upgrade with.
    pub fn current(&self) -> Option<&Revision> {
        self.0
            .iter()
            .find(|revision| revision.status == RevisionStatus::Deployed)
            .or(self.latest())
    }

    /// The objects of every revision, without hooks.
    pub fn objects(&self) -> impl Iterator<Item = &Value> + Clone {
        self.0
            .iter()
            .flat_map(|revision| &revision.objects)
            .filter(|object| !object.is_hook())
    }
}
