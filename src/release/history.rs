//! The revisions of a release that still matter.

use serde_json::Value;

use super::revision::Revision;
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::storage::RevisionStatus;
use crate::k8s::Object;

/// The revisions that the cluster's objects can have come from, oldest first: the deployed one and
/// the failed ones after it. Empty if there is no such release.
#[derive(Clone, Default)]
pub struct History(pub Vec<Revision>);

/// A revision as a list names it, without its content.
#[derive(Clone, Default)]
pub struct Listed {
    pub number: u64,
    pub status: RevisionStatus,
    /// Of Helm's record. Empty under the SQL storage driver.
    pub uid: String,
    /// Whether a rollback has edited the record, and not yet put it back.
    pub is_edited: bool,
}

impl History {
    /// A plan is only good for the revision that it was made from. `now` is every revision that there is by now.
    pub fn refuse_if_moved(&self, name: &str, now: &[Listed]) -> Result<()> {
        let now = (now.iter().max_by_key(|it| it.number))
            .filter(|it| it.status != RevisionStatus::Uninstalled);
        let planned = self.latest().map(|it| (it.number, it.status, &it.uid));
        let what = match now {
            _ if now.map(|it| (it.number, it.status, &it.uid)) == planned => return Ok(()),
            Some(now) => format!("revision {} is now {}", now.number, now.status),
            None => "it has been uninstalled".into(),
        };
        Err(Diagnostic::new(format!(
            "release {name} changed after this deploy was planned: {what}"
        ))
        .hint("run the command again, if it is still the one that you want"))
    }

    pub fn latest(&self) -> Option<&Revision> {
        self.0.last()
    }

    /// `None` while a deploy runs, and after one that failed.
    pub fn latest_if_deployed(&self) -> Option<&Revision> {
        self.latest()
            .filter(|latest| latest.status == RevisionStatus::Deployed)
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
