//! The record that a deploy starts from.

use std::collections::{HashMap, HashSet};

use crate::diagnostic::Diagnostic;
use crate::k8s::Object;
use crate::release::StoredRecord;
use crate::release::{Baseline, Revision};
use crate::replay::keep::Loss;
use crate::replay::record::seal;
use crate::replay::record::{Key, NoRecord, Record};

#[derive(Default)]
pub struct Earlier {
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
        return record.map_err(|cause| Unrecorded {
            revision: None,
            cause,
        });
    }
    let mut merged: Option<Record> = None;
    for revision in &baseline.history.0 {
        let given = baseline
            .given_by(revision)
            .into_iter()
            .filter(|object| !object.is_hook());
        let given: HashSet<String> = given
            .map(|object| format!("{}/{}", object.kind(), object.base_name()))
            .collect();
        match (&mut merged, Record::in_stored_chart(&revision.chart)) {
            (Some(_), Err(_)) if given.is_empty() => {}
            (_, Err(cause)) => {
                return Err(Unrecorded {
                    revision: Some(revision),
                    cause,
                });
            }
            (None, Ok(record)) => merged = Some(record),
            (Some(merged), Ok(record)) => merge(merged, record, &given),
        }
    }
    Ok(merged.unwrap_or_default())
}

/// `given` are the objects that came from the later revision, as KIND/NAME.
fn merge(merged: &mut Record, later: Record, given: &HashSet<String>) {
    for (key, entry) in later.draws {
        let is_given = |object: &str| match object.split('/').collect::<Vec<_>>()[..] {
            [_, kind, _, name] => {
                let pattern = wildmatch::WildMatch::new(&format!("{kind}/{name}"));
                given.iter().any(|object| pattern.matches(object))
            }
            _ => false,
        };
        let has_reached_the_cluster = match entry.places[..] {
            [] => !given.is_empty(),
            _ => entry.places.iter().any(|place| is_given(&place.object)),
        };
        if has_reached_the_cluster || !merged.draws.contains_key(&key) {
            merged.draws.insert(key, entry);
        }
    }
    merged.texts.extend(later.texts);
    merged.pins.extend(later.pins);
    merged.expiring_jobs.extend(later.expiring_jobs);
}
