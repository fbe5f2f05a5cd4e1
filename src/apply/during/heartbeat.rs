//! The *heartbeat*, by which any machine tells a dead deploy from a live one. This is a stored format.
//!
//! While Helm's record of a revision is pending, becalm counts up in the annotation `becalm/heartbeat` on that very
//! record. That takes only the rights that Helm needs, and leaves nothing behind: each write of Helm's removes it. A
//! listener compares no clocks. It only sees whether the record changes.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::helm_end::HelmEnd;
use crate::apply::own_revision::OwnRevision;
use crate::apply::waiter::{Progress, Waiter};
use crate::cluster::{Cluster, Sender, Write};
use crate::diagnostic::Result;
use crate::helm::storage::{self, RevisionStatus};
use crate::k8s::{Object, marks};

/// The annotation is this, a colon and the count.
const FORMAT_VERSION: &str = "1";
/// Each beat writes the whole record.
const BEAT_EVERY: Duration = Duration::from_secs(4);
/// Five beats, so that a slow API server is no death.
const SILENCE: Duration = Duration::from_secs(20);
/// How often to look for a record that has no heartbeat: at first, and if Helm writes it anew before each hook.
const LOOK_EVERY: Duration = Duration::from_millis(400);

/// Beats until Helm ends. A beat that fails is only a missed one.
pub fn keep(own: &OwnRevision, has_hooks: bool, end: &HelmEnd) {
    let Some(identity) = storage::identity(own.store.name, own.number) else {
        return;
    };
    let cluster = own.store.cluster;
    let (mut count, mut last_beat) = (0, Instant::now());
    loop {
        let pause = if count == 0 || has_hooks {
            LOOK_EVERY
        } else {
            BEAT_EVERY
        };
        if end.comes_within(pause) {
            return;
        }
        let Ok(Some(seen)) = cluster.get_metadata(&identity) else {
            continue;
        };
        let is_due =
            seen.annotation(marks::HEARTBEAT).is_none() || last_beat.elapsed() >= BEAT_EVERY;
        if !is_due || !is_pending(&seen) {
            continue;
        }
        let record = match count {
            0 => own.read().ok().flatten().map(|(record, _)| record),
            _ => cluster.get(&identity).ok().flatten(),
        };
        // The write is refused if Helm has written since the read, so it cannot undo anything of Helm's.
        if let Some(mut record) = record.filter(is_pending) {
            record.annotate(marks::HEARTBEAT, &format!("{FORMAT_VERSION}:{}", count + 1));
            if cluster
                .write(&record, Write::Replace, Sender::Becalm)
                .is_ok()
            {
                (count, last_beat) = (count + 1, Instant::now());
            }
        }
    }
}

fn is_pending(record: &Value) -> bool {
    RevisionStatus::of_record(record).is_pending()
}

/// What is known of the deploy behind a pending revision.
pub enum Pulse {
    Alive,
    Dead,
    /// It is no longer pending.
    Ended,
    /// It has no heartbeat that this becalm knows.
    NotBecalms,
}

pub fn listen(cluster: &Cluster, record: &Value, progress: Progress) -> Result<Pulse> {
    if !is_pending(record) {
        return Ok(Pulse::Ended);
    }
    let beat = record.annotation(marks::HEARTBEAT).unwrap_or_default();
    if beat.split(':').next() != Some(FORMAT_VERSION) {
        return Ok(Pulse::NotBecalms);
    }
    let version = |record: &Value| record.metadata()["resourceVersion"].clone();
    let ask = || {
        Ok(match cluster.get_metadata(record)? {
            Some(now) if version(&now) == version(record) => None,
            Some(now) if is_pending(&now) => Some(Pulse::Alive),
            _ => Some(Pulse::Ended),
        })
    };
    let revision = record.label("version").unwrap_or_default();
    let what = format!("a sign of life from the deploy of revision {revision}");
    Ok(Waiter::new(SILENCE, progress)
        .until(&what, ask)?
        .unwrap_or(Pulse::Dead))
}
