//! The record that a deploy starts from.

use std::collections::HashMap;

use serde_json::Value;

use crate::diagnostic::Diagnostic;
use crate::k8s::Object;
use crate::release::{Baseline, Revision, RevisionStatus, StoredRecord};
use crate::replay::keep::Loss;
use crate::replay::record::seal;
use crate::replay::record::{Address, Entry, Key, NoRecord, Record, Successors};

#[derive(Default)]
pub struct StartingRecord {
    pub record: Record,
    /// Whether it was read back from the deployed objects, for want of a stored one.
    pub is_adopted: bool,
    /// The entries that only mark where a value stood that could not be read back.
    pub losses: HashMap<Key, Loss>,
    /// Whether it went through Helm 4 as a post-renderer's plain output, as under the filter and the
    /// first release. Some blocks then gained or lost line breaks.
    pub may_have_other_line_breaks: bool,
    pub warnings: Vec<Diagnostic>,
}

/// Why there is no record to start from.
pub struct Unrecorded<'a> {
    /// `None` for an earlier render.
    pub revision: Option<&'a Revision>,
    pub cause: NoRecord,
}

/// The stored record.
///
/// After a failed upgrade the cluster has some objects from one revision and some from another.
/// Each value is then taken from the revision that its object came from.
pub fn stored(baseline: &Baseline) -> Result<Record, Unrecorded<'_>> {
    if let Some(earlier) = baseline.earlier_render() {
        let record = match &earlier.record {
            Some(StoredRecord::Json(json)) => Record::from_json(json.to_string().as_bytes()),
            Some(StoredRecord::Sealed(text)) => seal::open(text, &earlier.objects),
            None if earlier.objects.is_empty() => Ok(Record::default()),
            None => Err(NoRecord::Absent),
        };
        let mut record = record.map_err(|cause| Unrecorded {
            revision: None,
            cause,
        })?;
        record.leave_out(&baseline.release.namespace);
        return Ok(record);
    }
    let mut merged: Option<Record> = None;
    for revision in since_last_success(&baseline.history.0) {
        let mut applied = baseline.given_by(revision);
        applied.retain(|object| !object.is_hook() && baseline.live_of(object).is_some());
        let mut record = match Record::in_stored_chart(&revision.chart) {
            Ok(record) => record,
            Err(_) if merged.is_some() && applied.is_empty() => continue,
            Err(cause) => {
                return Err(Unrecorded {
                    revision: Some(revision),
                    cause,
                });
            }
        };
        record.leave_out(&baseline.release.namespace);
        Successors::of(revision).put_into(&mut record);
        match &mut merged {
            Some(merged) => merge(merged, record, revision, &applied),
            None => merged = Some(record),
        }
    }
    Ok(merged.unwrap_or_default())
}

/// After a failed rollback Helm calls no revision deployed, and the history has them all.
fn since_last_success(revisions: &[Revision]) -> &[Revision] {
    let last = |status| revisions.iter().rposition(|it| it.status == status);
    let first = last(RevisionStatus::Deployed).or(last(RevisionStatus::Superseded));
    &revisions[first.unwrap_or(0)..]
}

/// `applied` are the objects of the failed revision that have reached the cluster.
fn merge(merged: &mut Record, later: Record, revision: &Revision, applied: &[&Value]) {
    let mut hooks = Vec::from_iter(&revision.objects);
    hooks.retain(|object| object.is_hook() && revision.run_of(object).is_some());
    let is_decided_by_it = |entry: &Entry| {
        if entry.addresses().next().is_none() {
            return !applied.is_empty();
        }
        let lies_in =
            |address: &Address, objects: &[&Value]| objects.iter().any(|it| address.is_in(it));
        entry.addresses().any(|it| lies_in(it, applied))
            || entry.addresses().all(|it| lies_in(it, &hooks))
    };
    merged.draws.retain(|_, entry| !is_decided_by_it(entry));
    let standing = merged.draws.clone();
    for (key, entry) in later.draws {
        // A hook may have used any other value, so that stays too unless one in force has its place.
        let is_rival = |other: &Entry| {
            other
                .addresses()
                .any(|theirs| entry.addresses().any(|own| own.is_same_field(theirs)))
        };
        let is_contested = || {
            standing.contains_key(&key)
                || standing
                    .values()
                    .any(|other| is_rival(other) || other.value == entry.value)
        };
        if is_decided_by_it(&entry) || !is_contested() {
            merged.draws.insert(key, entry);
        }
    }
    merged.texts.extend(later.texts);
    merged.pins.extend(later.pins);
    merged.expiring_jobs.extend(later.expiring_jobs);
}
