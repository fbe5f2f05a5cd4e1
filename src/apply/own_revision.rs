//! Tells the revision that this deploy's Helm stores from one that another deploy has stored under the same number.

use serde_json::Value;

use super::helm_record;
use crate::diagnostic::Result;
use crate::helm::storage;
use crate::k8s::Object;
use crate::release::RevisionStatus;
use crate::release::{History, Store};

/// In seconds since the epoch.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

pub(super) struct OwnRevision<'a> {
    pub store: Store<'a>,
    pub number: u64,
    /// Helm dates the revision by this machine's clock, and no earlier than this.
    earliest: i64,
}

impl<'a> OwnRevision<'a> {
    /// Must come just before Helm is let go. Helm dates an install before it renders, and an upgrade after.
    pub fn expected(store: Store<'a>, history: &History, started_at: i64) -> Self {
        let (mut number, mut earliest) = (history.next_number(), now());
        let latest = history.latest();
        if latest.is_none_or(|latest| latest.status == RevisionStatus::Failed) {
            earliest = started_at;
        }
        // After `uninstall --keep-history`, Helm goes on counting.
        if latest.is_none()
            && let Ok(Some(uninstalled)) = store.highest_revision(RevisionStatus::Uninstalled)
        {
            number = uninstalled + 1;
        }
        Self {
            store,
            number,
            earliest,
        }
    }

    /// Helm's record of it, and the description in that. `None` if Helm has not stored it.
    pub fn read(&self) -> Result<Option<(Value, Value)>> {
        let Some(record) = helm_record::find(self.store, self.number)? else {
            return Ok(None);
        };
        let release = storage::unpack(&record)?;
        let date = release["info"]
            .text("last_deployed")
            .parse::<jiff::Timestamp>();
        let is_own = date.is_ok_and(|date| date.as_second() >= self.earliest);
        Ok(is_own.then_some((record, release)))
    }
}
