//! The record that a deploy starts from.

use std::collections::{HashMap, HashSet};

use crate::diagnostic::Diagnostic;
use crate::k8s::Object;
use crate::release::Before;
use crate::release::history::Revision;
use crate::replay::keep::Loss;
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

/// The stored record, or the revision that has none and why.
///
/// After a failed upgrade the cluster has some objects from one revision and some from another.
/// Each value is then taken from the revision that its object came from.
pub fn stored<'b>(before: &Before<'b>) -> Result<Record, (&'b Revision, NoRecord)> {
    let mut merged: Option<Record> = None;
    for revision in &before.history.0 {
        let given = before
            .given
            .iter()
            .filter(|(from, object)| from.number == revision.number && !object.is_hook());
        let given: HashSet<String> = given
            .map(|(_, object)| format!("{}/{}", object.kind(), object.base_name()))
            .collect();
        let record = match &revision.printed {
            Some(text) => crate::replay::record::seal::open(text, &revision.objects),
            None => Record::in_stored_chart(&revision.chart),
        };
        match (&mut merged, record) {
            (Some(_), Err(_)) if given.is_empty() => {}
            (_, Err(cause)) => return Err((revision, cause)),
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
