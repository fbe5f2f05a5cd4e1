//! Notices another deploy, rollback or uninstall of the same release.
//!
//! A plan is only good for the revision that it was made from. Helm locks a release by storing a pending revision,
//! which it does after its post-renderer, so nothing keeps others out while becalm waits.

use crate::diagnostic::{Diagnostic, Result};
use crate::release::RevisionStatus;
use crate::release::{History, Revision, Store};

#[derive(Clone, Copy)]
pub struct Rivals<'a> {
    pub store: Store<'a>,
    /// The release as the plan saw it.
    pub history: &'a History,
}

impl Rivals<'_> {
    fn latest(&self) -> Result<Option<Revision>> {
        Ok(self.store.history()?.0.pop())
    }

    /// Before Helm is let go.
    pub(super) fn refuse_if_moved(&self) -> Result<()> {
        let state = |it: &Revision| (it.number, it.status, it.installation.clone());
        let now = self.latest()?;
        if now.as_ref().map(state) == self.history.latest().map(state) {
            return Ok(());
        }
        let what = match now {
            Some(now) => format!("revision {} is now {}", now.number, now.status),
            None => "it has been uninstalled".into(),
        };
        let name = self.store.name;
        Err(Diagnostic::new(format!(
            "release {name} changed after this deploy was planned: {what}"
        ))
        .hint("run the command again, if it is still the one that you want"))
    }

    /// After Helm has stored this revision: whether it is no longer the latest.
    pub(super) fn have_overtaken(&self, revision: u64) -> Result<bool> {
        Ok(self
            .latest()?
            .is_none_or(|latest| latest.number != revision))
    }

    /// After a failure: the revision that somebody else has deployed in place of this one. If Helm has run, a later
    /// revision may be its own rollback.
    pub(super) fn winner(&self, revision: u64, has_helm_run: bool) -> Result<Option<Revision>> {
        Ok(self.latest()?.filter(|latest| {
            let is_foreign = latest.number == revision || latest.number > revision && !has_helm_run;
            is_foreign && latest.status == RevisionStatus::Deployed
        }))
    }
}
