//! Adopts single objects beside a record that has all the others.
//!
//! A sync can be cut off after it has applied a new Secret, and before it has applied the memory that knows of it. And
//! the record of a render with `lookup` lacks the values that the chart found in that way.

use wildmatch::WildMatch;

use super::reference::adopt;
use super::starting::StartingRecord;
use crate::diagnostic::Result;
use crate::k8s::Object;
use crate::replay::context::Context;
use crate::replay::record::{Record, name_of};

/// The stored record, with the values of the objects that it does not know.
pub fn complete(context: Context, record: Record) -> Result<StartingRecord> {
    let mut earlier = StartingRecord {
        record,
        ..StartingRecord::default()
    };
    let baseline = context.deploy.baseline;
    let unrecorded = baseline
        .render_in_cluster()
        .map_or(&[][..], |it| &it.unrecorded);
    if unrecorded.is_empty() || !context.copy.may_draw() {
        return Ok(earlier);
    }
    let is_unrecorded = |address: &str| {
        let pattern = WildMatch::new(address);
        unrecorded
            .iter()
            .any(|it| pattern.matches(&name_of(it, it.base_name(), &baseline.release.namespace)))
    };
    let known = earlier.record.clone();
    let is_known = |object: &str, field: &str| {
        let mut places = known.draws.values().flat_map(|entry| &entry.places);
        places.any(|place| place.object == object && place.field == field)
            || (known.pins.iter()).any(|pin| pin.object == object && pin.field == field)
    };
    let is_missing = |object: &str, field: &str| is_unrecorded(object) && !is_known(object, field);

    let mut adopted = adopt(context, None)?;
    for (key, entry) in adopted.record.draws {
        let mut places = entry.places.iter();
        if entry.places.is_empty() || !places.all(|it| is_missing(&it.object, &it.field)) {
            continue;
        }
        // Another call may have had this key before. The place finds the value all the same.
        let free_key = if known
            .draws
            .get(&key)
            .is_some_and(|it| !it.places.is_empty())
        {
            format!("{key}+")
        } else {
            key.clone()
        };
        if let Some(loss) = adopted.losses.remove(&key) {
            earlier.losses.insert(free_key.clone(), loss);
        }
        earlier.record.draws.insert(free_key, entry);
    }
    earlier.record.texts.extend(adopted.record.texts);
    Ok(earlier)
}
