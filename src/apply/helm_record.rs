//! Reads and writes Helm's own record of a revision, for what Helm has no command for.

use serde_json::Value;

use crate::cluster::{Answer, Sender, Write};
use crate::diagnostic::Result;
use crate::helm::storage::{self, RevisionStatus};
use crate::release::Store;
use crate::yaml::path::Path;

pub struct Record {
    /// The Secret or the ConfigMap.
    pub object: Value,
    /// Helm's JSON in it, which [`Self::write`] packs again.
    pub release: Value,
}

pub fn find(store: Store, revision: u64) -> Answer<Option<Value>> {
    match storage::identity(store.name, revision) {
        Some(record) => store.cluster.get(&record),
        None => Ok(None),
    }
}

pub fn read(store: Store, revision: u64) -> Result<Option<Record>> {
    let Some(object) = find(store, revision)? else {
        return Ok(None);
    };
    let release = storage::unpack(&object)?;
    Ok(Some(Record { object, release }))
}

impl Record {
    pub fn status(&self) -> RevisionStatus {
        RevisionStatus::of_record(&self.object)
    }

    pub fn set_status(&mut self, status: RevisionStatus) {
        Path::keys(["info", "status"]).set(&mut self.release, status.to_string().into());
    }

    /// `helm history` shows the description.
    pub fn set_failed(&mut self, description: &str) {
        self.set_status(RevisionStatus::Failed);
        Path::keys(["info", "description"]).set(&mut self.release, description.into());
    }

    /// That is a conflict if the record has changed since it was read.
    pub fn write(mut self, store: Store) -> Answer<()> {
        tracing::debug!(revision = %self.release["version"], "editing Helm's record");
        storage::pack(&mut self.object, &self.release);
        (store.cluster).write(&self.object, Write::Replace, Sender::Helm)?;
        Ok(())
    }
}
