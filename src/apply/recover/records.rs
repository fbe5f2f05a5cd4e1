//! The writes that make Helm's history true again.

use crate::apply::heartbeat::REVOKED;
use crate::apply::helm_record::{self, Record};
use crate::apply::own_revision::OwnRevision;
use crate::apply::waiter::Progress;
use crate::diagnostic::{Context, Result};
use crate::k8s::{Object, marks};
use crate::plan::Recovery;
use crate::release::{RevisionStatus, Store, Undo};

pub fn recover(store: Store, recoveries: &[Recovery], progress: Progress) -> Result<()> {
    for &Recovery { revision } in recoveries {
        if let Some(mut record) = helm_record::read(store, revision)? {
            let attempt = format!("cannot put back Helm's record of revision {revision}");
            Undo::apply_own(&mut record.release).context(&attempt)?;
            record.object.remove_metadata("annotations", marks::EDITED);
            record.write(store).context(attempt)?;
            progress(&format!(
                "put back revision {revision}, which a rollback had edited when it was cut off"
            ));
        }
    }
    Ok(())
}

/// False if someone has written to the record since it was read.
pub(super) fn mark_failed(store: Store, mut record: Record) -> Result<bool> {
    record.set_failed("Helm was cut off");
    record.object.annotate(marks::HEARTBEAT, REVOKED);
    match record.write(store) {
        Ok(()) => Ok(true),
        Err(failure) if failure.is_conflict() => Ok(false),
        Err(failure) => Err(failure.into()),
    }
}

/// For a deploy that has lost its lease. Before it was stopped, its Helm may have stored its own revision or the one
/// before it as deployed.
pub fn after_lost_lease(store: Store, own: OwnRevision) -> Result<()> {
    if let Some(record) = own.read(store)?
        && (record.status().is_pending() || record.status() == RevisionStatus::Deployed)
    {
        mark_failed(store, record)?;
    }
    let mut deployed = store.list()?;
    deployed.retain(|it| it.status == RevisionStatus::Deployed);
    deployed.sort_by_key(|it| it.number);
    deployed.pop();
    for older in deployed {
        if let Some(mut record) = helm_record::read(store, older.number)? {
            record.set_status(RevisionStatus::Superseded);
            record.write(store)?;
        }
    }
    Ok(())
}
