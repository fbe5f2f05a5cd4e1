//! Tells the revision that this deploy's Helm stores from one that another deploy has stored under the same number.

use std::process::Output;

use super::helm_record::{self, Record};
use crate::diagnostic::Result;
use crate::k8s::Object;
use crate::release::{History, Revision, RevisionStatus, Store};

/// In seconds since the epoch.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

#[derive(Clone, Copy)]
pub struct OwnRevision {
    pub number: u64,
    /// Helm dates the revision by this machine's clock, and no earlier than this.
    earliest: i64,
}

impl OwnRevision {
    /// Must come just before Helm is let go. Helm dates an install before it renders, and an upgrade after.
    pub(super) fn expected(store: Store, history: &History, started_at: i64) -> Self {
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
        Self { number, earliest }
    }

    pub fn is(self, revision: &Revision) -> bool {
        revision.number == self.number && revision.deployed_at >= self.earliest
    }

    /// `None` if Helm has not stored it.
    pub(super) fn read(self, store: Store) -> Result<Option<Record>> {
        Ok(helm_record::read(store, self.number)?.filter(|record| self.is_in(record)))
    }

    pub(super) fn is_in(self, record: &Record) -> bool {
        let date = record.release["info"].text("last_deployed").parse();
        date.is_ok_and(|date: jiff::Timestamp| date.as_second() >= self.earliest)
    }
}

/// Whether another deploy stored the revision first. If both began in the same second, only Helm's error tells.
pub(super) fn was_beaten(helm: &Output) -> bool {
    String::from_utf8_lossy(&helm.stderr).contains("release: already exists")
}
