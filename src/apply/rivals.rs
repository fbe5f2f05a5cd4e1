//! Notices another deploy, rollback or uninstall of the same release.
//!
//! A plan is only good for the revision that it was made from. Helm locks a release by storing a pending revision,
//! which it does after its post-renderer, so nothing keeps others out while becalm waits.

use crate::diagnostic::Result;
use crate::release::{History, Revision, RevisionStatus, Store};

#[derive(Clone, Copy)]
pub struct Rivals<'a> {
    pub store: Store<'a>,
    /// The release as the plan saw it.
    pub history: &'a History,
}

impl Rivals<'_> {
    /// Before Helm is let go.
    pub(super) fn refuse_if_moved(&self) -> Result<()> {
        self.history
            .refuse_if_moved(self.store.name, &self.store.list()?)
    }

    /// After Helm has stored this revision: whether it is no longer the latest.
    pub(super) fn have_overtaken(&self, revision: u64) -> Result<bool> {
        let latest = self.store.list()?.iter().map(|it| it.number).max();
        Ok(latest != Some(revision))
    }

    /// After a failure: the revision that somebody else has deployed in place of this one, or after it.
    pub(super) fn winner(&self, revision: u64) -> Result<Option<Revision>> {
        let latest = self.store.history()?.0.pop();
        Ok(latest.filter(|it| it.number >= revision && it.status == RevisionStatus::Deployed))
    }
}
