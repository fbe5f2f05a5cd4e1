//! Reads and writes Helm's own record of a revision, for what Helm has no command for.

use std::sync::mpsc::{self, Receiver};

use serde_json::Value;

use crate::cluster::{Answer, Sender, Watch, WatchEvent, Write};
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
    find(store, revision)?.map(Record::unpack).transpose()
}

/// Has the server send a revision's record as soon as Helm marks it as deployed, which spares asking for it afterwards.
pub struct Arrival {
    records: Receiver<Value>,
    _watch: Watch,
}

impl Arrival {
    pub fn expect(store: Store, revision: u64) -> Option<Self> {
        let release = storage::selector(store.name);
        let labels = format!("{release},version={revision},status=deployed");
        let (sender, records) = mpsc::channel();
        let report = move |event| {
            if let WatchEvent::Seen(record) = event {
                let _ = sender.send(record);
            }
        };
        let cluster = store.cluster;
        let watch = cluster.watch("v1", storage::kind()?, &cluster.namespace, &labels, report);
        Some(Self {
            records,
            _watch: watch.ok()?,
        })
    }

    /// `None` says nothing: the user may not be allowed to watch, or the record may be on its way.
    pub fn take(self) -> Option<Record> {
        Record::unpack(self.records.try_iter().last()?).ok()
    }
}

impl Record {
    fn unpack(object: Value) -> Result<Self> {
        let release = storage::unpack(&object)?;
        Ok(Self { object, release })
    }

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
